"""What stands under each message of a chat: people's feedback, and the way to make it a test."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from nicegui import ui

from agents._core.unicode import encodable
from agents.conversation import Conversation, Event
from agents.conversation.feedback import Feedback, Rating
from agents.messages import Message
from agents.studio import widgets as w
from agents.studio.actions import Actions
from agents.studio.form import Form, listed
from agents.studio.saving import ask_for_case
from agents.studio.state import explained
from agents.timeline import Turn

_THUMBS: dict[Rating, str] = {"good": "thumb_up", "bad": "thumb_down"}


class Review:
    def __init__(self, actions: Actions, chat: Conversation[Any], sought: str) -> None:
        """`sought` is the id of the message that a link has led to."""
        self._actions, self._chat, self._sought = actions, chat, sought
        self._runs: list[list[Event]] = []
        """For each turn, the event that began it and then its messages."""

        self._cursor: str | None = None
        self._feedback: list[Feedback] = []
        self._marks: dict[str, tuple[ui.element, Callable[[], None]]] = {}
        self._form = Form()
        self.sought_turn: int | None = None

    async def follow(self, turns: Sequence[Turn]) -> None:
        """Feedback goes by the id of a message's event, which a timeline does not have."""
        if self._runs and not (turns and turns[0].start == self._runs[0][0].at):
            self._runs, self._cursor, self.sought_turn = [], None, None  # It was deleted.
        async for event in self._chat.events(self._cursor, follow=False):
            self._cursor = event.id
            if event.type == "run":
                self._runs.append([event])
            elif event.type == "message" and self._runs:
                self._runs[-1].append(event)
            if event.id == self._sought:
                self.sought_turn = len(self._runs)

    def messages_of(self, number: int) -> list[Event]:
        """Turns count from 1."""
        return self._runs[number - 1][1:] if number <= len(self._runs) else []

    async def refresh(self) -> None:
        self._feedback = await self._chat.feedback() if self._runs else []
        self._marks = {id: mark for id, mark in self._marks.items() if not mark[0].is_deleted}
        for _, update in self._marks.values():
            update()

    def draw(self, message: Event) -> None:
        id, is_users = message.id or "", message.data["role"] == "user"
        thumbs: dict[Rating, ui.element] = {}

        async def rate(rating: Rating) -> None:
            try:
                await self._rate(id, rating)
                problem.text = ""
            except Exception as error:
                problem.text = encodable(explained(error))

        def update() -> None:
            mine = self._mine(id)
            for rating, thumb in thumbs.items():
                thumb.props["aria-pressed"] = str(bool(mine and mine.rating == rating)).lower()
            about = [each for each in reversed(self._feedback) if each.message == id]
            said.show({each: partial(show_feedback, each) for each in about})

        classes = "review" + " of-user" * is_users + " sought" * (id == self._sought)
        with w.box(classes) as box:
            with w.box("line controls"):
                for rating, icon in () if is_users else _THUMBS.items():
                    with w.box(rating, "button").props(f"aria-label={rating.title()}") as thumb:
                        ui.icon(icon)
                    thumbs[rating] = thumb.on("click", partial(rate, rating), [])
                _control("Feedback", partial(self._ask, message))
                if is_users:
                    studio, about = self._actions.studio, text_in(message)
                    save = partial(ask_for_case, self._form, studio, self._chat, id, about)
                    _control("Save as a test", save)
            problem, said = w.notice(), w.Keyed()
        self._marks[id] = box, update
        update()

    def _mine(self, id: str) -> Feedback | None:
        name = self._actions.name()
        return next((f for f in self._feedback if (f.message, f.by) == (id, name)), None)

    async def _rate(self, id: str, rating: Rating) -> None:
        """A second press takes the rating back. The comment and the tags stay."""
        await self.refresh()
        mine = self._mine(id)
        comment, tags = (mine.comment, mine.tags) if mine else ("", ())
        await self._give(id, None if mine and mine.rating == rating else rating, comment, tags)

    async def _give(
        self, id: str, rating: Rating | None, comment: str, tags: Sequence[str]
    ) -> None:
        await self._actions.give_feedback(self._chat.id, id, rating, comment, tags)
        await self.refresh()

    async def _ask(self, message: Event) -> None:
        await self.refresh()
        mine = self._mine(id := message.id or "")
        had = mine.tags if mine else ()

        async def save() -> None:
            # A tag that came by the API may have a comma in it.
            names = had if tags.value == ", ".join(had) else listed(tags, ",")
            await self._give(id, rating.value or None, (comment.value or "").strip(), names)

        with self._form.asking("Feedback", text_in(message), "Save", save):
            choices = {"good": "Good", "bad": "Bad", "": "No rating"}
            rating = w.choices(choices, (mine and mine.rating) or "")
            comment = self._form.field("Comment", "", mine.comment if mine else "", lines=True)
            tags = self._form.field("Tags", "With commas between them", ", ".join(had))


def show_feedback(feedback: Feedback) -> None:
    with w.box("line wraps feedback"):
        if feedback.rating:
            w.text(feedback.rating, f"badge {feedback.rating}", "span")
        for tag in feedback.tags:
            with w.link(w.url("/feedback", tag=tag), "badge tag"):
                w.text(tag, "clip")
        w.text(feedback.by or "Someone", "muted small clip")
        if feedback.comment:
            w.text(feedback.comment, "lines comment")


def text_in(message: Event) -> str:
    return Message("user", message.data["content"]).text


def _control(label: str, action: Callable[[], Awaitable[None] | None]) -> None:
    w.text(label, "small", "button").on("click", action, [])
