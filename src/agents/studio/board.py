"""Cards on which a person decides, and a list of them in which none takes another's place."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from nicegui import ui

from agents._core.unicode import encodable
from agents.exceptions import StoreError
from agents.studio import widgets as w
from agents.studio.actions import Actions
from agents.studio.state import explained
from agents.studio.wording import joined

_MOST_CARDS = 400
_RECHECK_SECONDS = 3


class Card:
    """A subclass draws its buttons in `choose`, and acts through `attempt`."""

    takes_over = False
    """It stands in the place of a finished card of its conversation, as what came of that."""

    def __init__(self, actions: Actions, conversation_id: str, *, links: bool) -> None:
        self.actions, self.conversation_id, self._links = actions, conversation_id, links
        self.is_finished = self.is_refused = self._is_filling_in = False

    def draw(self, kind: str, icon: str, title: str, facts: str, body: str = "") -> None:
        with w.box(f"card {kind}", "article") as self.element:
            with w.box("line"):
                ui.icon(icon)
                with w.box("grow"):
                    w.text(title, "strong wrap")
                    w.text(joined(facts, self.conversation_id * self._links), "muted small wrap")
                if self._links:
                    with w.link(w.chat_url(self.conversation_id), "button quiet"):
                        w.text("Open")
            with w.box("contents") as self._body:
                if body:
                    w.long_text(body, "code")
            with w.box("overlaid"):
                self._form = w.box("stack guarded")
                self._outcome = w.text("", "outcome strong wrap").props("role=status")
            self.problem = w.notice()
        self.back()

    def choose(self) -> None:
        raise NotImplementedError

    async def outcome(self) -> str | None:
        """What has become of it, now that it is not listed. None if it still waits."""
        raise NotImplementedError

    @property
    def is_in_use(self) -> bool:
        """Someone has typed in it, or has yet to read why they were refused."""
        return self._is_filling_in or self.is_refused or "inert" in self._form.props

    def back(self) -> None:
        with self.form(), w.box("actions"):
            self.choose()
        self._is_filling_in = False

    def form(self, *, shows_body: bool = True) -> ui.element:
        self.problem.text, self._body.visible = "", shows_body
        self._is_filling_in, self.is_refused = True, False
        return self._form.clear()

    def ask(self, label: str, verb: str, act: Callable[[str], Awaitable[None]]) -> None:
        """A form for text that must not be empty."""

        async def submit() -> None:
            if text := (field.value or "").strip():
                await self.attempt(lambda: act(text))
            else:
                self.problem.text = f"Fill in “{label}” first."

        with self.form():
            field = w.field(label, lines=True).props("autofocus")
            with w.box("actions"):
                w.button(verb, submit, "primary")
                w.button("Back", self.back)

    async def attempt(self, act: Callable[[], Awaitable[None]]) -> None:
        if "inert" in self._form.props:  # A decision is on its way.
            return
        self._form.props("inert")
        try:
            await act()
        except Exception as error:
            problem, self.is_refused = explained(error), True
        else:
            problem, self._is_filling_in, self.is_refused = "", False, False
        if not self._form.is_deleted:
            self.problem.text = encodable(f"Not done. {problem}" if problem else "")
            self._form.props(remove="inert")
            self.element.classes(**{"remove" if problem else "add": "accepted"})
        if not problem:
            problem = await self.actions.studio.finished(self.conversation_id)
            if not self._form.is_deleted:
                self.problem.text = encodable(problem)
                self.element.classes(remove="accepted")

    def finish(self, outcome: str) -> None:
        """It keeps its size, so that the cards below it stay where they are."""
        self.is_finished, self._outcome.text = bool(outcome), encodable(outcome)
        self.element.classes(**{"add" if outcome else "remove": "finished"})


Cards: TypeAlias = Mapping[Any, Callable[[], Card]]


class Board:
    """New cards go at the end. One that no longer waits says what became of it."""

    def __init__(self, *, keeps_finished: bool) -> None:
        """Without `keeps_finished`, only a card that is in use stays."""
        self._keeps_finished, self._box = keeps_finished, w.box("stack board")
        self._cards: dict[Hashable, Card] = {}
        self._next_check: dict[Card, float] = {}

    @property
    def has_finished(self) -> bool:
        return any(card.is_finished for card in self._cards.values())

    def clear(self, *, only_finished: bool = True) -> None:
        for key, card in list(self._cards.items()):
            if card.is_finished or not only_finished:
                self._remove(key)

    async def show(self, wanted: Cards) -> None:
        for key, card in list(self._cards.items()):
            if key in wanted:
                card.finish("") if card.is_finished else None
            elif len(self._cards) > _MOST_CARDS or not (self._keeps_finished or card.is_in_use):
                self._remove(key)
            elif not card.is_finished and time.monotonic() >= self._next_check.get(card, 0):
                self._next_check[card] = time.monotonic() + _RECHECK_SECONDS
                with suppress(StoreError):  # One damaged log is no reason to show nothing.
                    if (outcome := await card.outcome()) and not card.element.is_deleted:
                        card.finish(outcome)
                        self._next_check.pop(card, None)
        for key, make in wanted.items():
            if key not in self._cards:
                with self._box:
                    self._place(key, make())

    def _place(self, key: Hashable, new: Card) -> None:
        for old_key, old in self._cards.items() if new.takes_over else ():
            if (
                old.conversation_id == new.conversation_id
                and old.is_finished
                and not old.is_refused
            ):
                new.element.move(target_index=self._box.default_slot.children.index(old.element))
                self._remove(old_key)
                break
        self._cards[key] = new

    def _remove(self, key: Hashable) -> None:
        card = self._cards.pop(key)
        self._next_check.pop(card, None)
        card.element.delete()
