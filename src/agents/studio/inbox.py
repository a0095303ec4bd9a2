"""The page of calls that wait for a person, across all conversations."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from nicegui import ui

from agents.exceptions import StoreError
from agents.stores import ConversationInfo
from agents.studio import widgets as w
from agents.studio.actions import Actions, Doubt, doubts_in
from agents.studio.cards import ApprovalCard, DoubtCard
from agents.studio.frame import Frame

PAGE_SIZE = 50
"""Approvals, and as many conversations with calls in doubt."""

_ABOUT = "Calls that need approval, or that a crash left in doubt, appear here."


def inbox_page(page: int = 1) -> None:
    _Inbox(max(page, 1))


class _Inbox:
    def __init__(self, page: int) -> None:
        frame = Frame("Inbox")
        self._host, self._actions, self._page = frame.studio.host, Actions(frame.studio), page
        self._doubts: dict[ConversationInfo, list[Doubt]] = {}
        with w.box("page narrow"):
            w.text("Inbox", tag="h1")
            w.text("A conversation carries on once all its calls are decided.", "muted")
            self._cards = w.Keyed("stack")
            with w.box("line") as self._pager:
                self._place = w.text("", "muted grow")
                self._previous = w.button("Previous", lambda: self._turn_to(self._page - 1))
                self._next = w.button("Next", lambda: self._turn_to(self._page + 1))
            self._pager.visible = False
        frame.every(0.5, self._refresh)

    def _turn_to(self, page: int) -> None:
        self._page = max(page, 1)
        ui.navigate.history.replace(f"/inbox?page={self._page}")

    async def _refresh(self) -> None:
        store, actions, page = self._host.store, self._actions, self._page
        limit, offset = PAGE_SIZE + 1, (page - 1) * PAGE_SIZE
        doubted = await store.conversations(limit=limit, offset=offset, in_doubt=True)
        approvals = await store.approvals(limit=limit, offset=offset)
        if page > 1 and not (doubted or approvals):  # All that was on it has been decided.
            return self._turn_to(1)
        shown = await self._doubt_cards(doubted[:PAGE_SIZE])
        for call in approvals[:PAGE_SIZE]:
            shown[call] = partial(ApprovalCard, actions, call, links=True)
        if not (doubted or approvals):
            shown["none"] = partial(w.empty, "task_alt", "Nothing is waiting", _ABOUT)
        for id in list(actions.unfinished):
            if outcome := await self._outcome(id):
                shown[id, outcome] = partial(_linked_notice, id, *outcome)
        self._cards.show(shown)
        has_more = max(len(doubted), len(approvals)) > PAGE_SIZE
        self._pager.visible, self._place.text = has_more or page > 1, f"Page {page:,}"
        w.set_enabled(self._previous, page > 1)
        return w.set_enabled(self._next, has_more)

    async def _doubt_cards(
        self, doubted: list[ConversationInfo]
    ) -> dict[object, Callable[[], object]]:
        cards: dict[object, Callable[[], object]] = {}
        known = self._doubts = {
            info: self._doubts[info] for info in doubted if info in self._doubts
        }
        for info in (info for info in doubted if not self._host.runs(info.id)):
            try:
                if info not in known:
                    known[info] = await doubts_in(self._host.conversation(info.id), info)
            except StoreError as error:  # One damaged log is no reason to show nothing.
                cards[info] = partial(_linked_notice, info.id, str(error), "bad")
            for doubt in known.get(info, ()):
                cards[doubt] = partial(DoubtCard, self._actions, doubt, links=True)
        return cards

    async def _outcome(self, id: str) -> tuple[str, str] | None:
        """What has come of a decision that was made on this page, and its tone."""
        if refusal := self._actions.refusals.get(id):
            return refusal, "bad"
        if self._host.runs(id):
            return "carrying on…", "busy"
        info = await self._host.store.info(id)
        return (info.reason, "bad") if info and info.reason else None


def _linked_notice(id: str, message: str, tone: str) -> None:
    with w.link(w.chat_url(id), "plain"):
        w.notice(f"{id}: {message}", tone)
