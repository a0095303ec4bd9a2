"""The page of conversations that wait for a person, and of those that staff have taken."""

from __future__ import annotations

from functools import partial

from nicegui import ui

from agents.serving.live import live_conversations
from agents.stores import ConversationInfo
from agents.studio import widgets as w
from agents.studio.actions import Actions
from agents.studio.board import Board, Card
from agents.studio.frame import Frame
from agents.studio.wording import ago, clock, joined, whose

PAGE_SIZE = 50
_MOST_TAKEN = 100
_ABOUT = "When an agent hands off to a Human, the conversation waits here."


def queue_page(name: str = "") -> None:
    _Queue(name or None)


class _WaitingCard(Card):
    def __init__(self, actions: Actions, info: ConversationInfo) -> None:
        super().__init__(actions, info.id, links=True)
        self._info = info
        facts = joined(info.queue or "", whose(info), f"since {clock(info.queued_at)}")
        self.draw("waiting", "support_agent", (info.reason or info.title)[:300], facts)

    def choose(self) -> None:
        w.button("Take", lambda: self.attempt(self._take), "primary")

    async def outcome(self) -> str | None:
        now = await self.actions.studio.store.info(self.conversation_id)
        if now and now.taken_by:
            return f"Taken by {now.taken_by}."
        return None if now and now.queued_at == self._info.queued_at else "It has left the queue."

    async def _take(self) -> None:
        await self.actions.take(self.conversation_id)
        ui.navigate.to(w.chat_url(self.conversation_id))


class _Queue:
    def __init__(self, name: str | None) -> None:
        frame = Frame("Queue")
        self._store, self._actions, self._name = frame.studio.store, frame.actions, name
        with w.box("page"):
            with w.box("line wraps"):
                w.text("Queue", "grow", "h1")
                self._names = w.Keyed("line wraps tabs")
            with w.box("pair"):
                with w.box("stack", "section"):
                    with w.box("line section-top"):
                        w.text("Waiting, the oldest first", "grow", "h2")
                        self._tidy = w.button("Clear finished", self._clear, "quiet")
                    self._board, self._rest = Board(keeps_finished=True), w.Keyed()
                with w.box("stack", "section"):
                    with w.box("line section-top"):
                        w.text("Taken", tag="h2")
                    self._taken = w.Keyed("panel listing")
        self._tidy.visible, self._queues = False, {name} if name else set[str]()
        frame.every(1, self._refresh)

    def _clear(self) -> None:
        self._board.clear()

    async def _refresh(self) -> None:
        store, name, me = self._store, self._name, self._actions.name()
        waiting = await store.queue(name, limit=PAGE_SIZE + 1)
        cards = {
            (info.id, info.queued_at): partial(_WaitingCard, self._actions, info)
            for info in waiting[:PAGE_SIZE]
        }
        await self._board.show(cards)
        self._tidy.visible = self._board.has_finished
        if len(waiting) > PAGE_SIZE:
            self._rest.show({"more": partial(w.text, "More are waiting behind these.", "muted")})
        else:
            nobody = partial(w.empty, "support_agent", "Nobody is waiting", _ABOUT)
            self._rest.show({} if waiting else {"nobody": nobody})
        # One's own are asked for apart, so that a long queue cannot crowd them out.
        with_human = partial(live_conversations, store, status="with_human", limit=_MOST_TAKEN)
        held = await with_human(taken_by=me) if me else []
        held += await with_human()
        rows = {
            (info, me, ago(info.updated_at)): partial(_row, info, me)
            for info in held
            if info.taken_by and name in (None, info.queue)
        }
        self._taken.show(rows or {None: partial(w.text, "None.", "muted padded")})
        self._queues |= {info.queue for info in (*waiting, *held) if info.queue}
        tabs = ["", *sorted(self._queues)] if name or len(self._queues) > 1 else []
        self._names.show({each: partial(self._tab, each) for each in tabs})

    def _tab(self, name: str) -> None:
        w.tab(name or "All", w.url("/queue", name=name), name == (self._name or ""))


def _row(info: ConversationInfo, me: str) -> None:
    with w.link(w.chat_url(info.id), "entry"):
        with w.box("grow"):
            w.text(info.reason or info.title or "(no message)", "clip")
            w.text(joined(whose(info), info.id, ago(info.updated_at)), "muted small clip")
        is_mine = info.taken_by == me
        w.text("You" if is_mine else info.taken_by or "", f"badge clip {'busy' * is_mine}", "span")
