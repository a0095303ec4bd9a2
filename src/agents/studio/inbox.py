"""The page of what waits for a decision, across all conversations."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from agents.exceptions import StoreError
from agents.serving.live import live_conversations
from agents.stores import ConversationInfo
from agents.studio import widgets as w
from agents.studio.actions import standing
from agents.studio.board import Board, Card
from agents.studio.calls import Doubt, doubts_in
from agents.studio.cards import ApprovalCard, DeferredCard, DoubtCard, UnfinishedCard, is_abandoned
from agents.studio.frame import Frame

PAGE_SIZE = 50
"""Of each kind."""

_KINDS = {
    "": "All",
    "doubt": "In doubt",
    "approval": "Approvals",
    "failed": "Failed",
    "deferred": "Deferred",
}
_ABOUT = "Calls that need approval, a result or a look, and turns that failed, appear here."


def inbox_page(page: int = 1, kind: str = "") -> None:
    _Inbox(min(max(page, 1), 10**9), kind if kind in _KINDS else "")


class _Inbox:
    def __init__(self, page: int, kind: str) -> None:
        frame = Frame("Inbox")
        self._studio, self._actions = frame.studio, frame.actions
        self._page, self._kind = page, kind
        self._doubts: dict[ConversationInfo, list[Doubt]] = {}
        self._notices: dict[Any, Callable[[], object]] = {}
        self._has_more = False
        with w.box("page narrow"):
            with w.box("line section-top"):
                w.text("Inbox", "grow", "h1")
                self._tidy = w.button("Clear finished", self._clear, "quiet")
            with w.box("line wraps tabs"):
                for each, label in _KINDS.items():
                    w.tab(label, w.url("/inbox", kind=each), each == kind)
            self._board, self._rest = Board(keeps_finished=True), w.Keyed("stack")
        self._tidy.visible = False
        frame.every(0.5, self._refresh)

    def _clear(self) -> None:
        self._board.clear()

    async def _refresh(self) -> None:
        self._notices, self._has_more = {}, False
        wanted = await self._cards()
        await self._board.show(wanted)
        self._tidy.visible = self._board.has_finished
        if not (wanted or self._notices):
            heading = "Nothing is waiting" + " on this page" * (self._page > 1)
            self._notices["none"] = partial(w.empty, "task_alt", heading, _ABOUT)
        if self._has_more or self._page > 1:
            self._notices["pager", self._has_more] = self._pager
        self._rest.show(self._notices)

    async def _listed(self, kind: str, fetch: Callable[..., Any], **how: Any) -> list[Any]:
        if self._kind not in ("", kind):
            return []
        offset = (self._page - 1) * PAGE_SIZE
        found: list[Any] = await fetch(limit=PAGE_SIZE + 1, offset=offset, **how)
        self._has_more |= len(found) > PAGE_SIZE
        return found[:PAGE_SIZE]

    async def _cards(self) -> dict[object, Callable[[], Card]]:
        studio, store = self._studio, self._studio.store
        cards: dict[object, Callable[[], Card]] = {}

        def add(key: object, kind: Callable[..., Card], subject: object) -> None:
            cards[key] = partial(kind, self._actions, subject, links=True)

        live = partial(live_conversations, store)
        doubted = await self._listed("doubt", store.conversations, in_doubt=True)
        for doubt in await self._doubts_of(doubted):
            add(doubt, DoubtCard, doubt)
        for call in await self._listed("approval", store.approvals):
            add(call, ApprovalCard, call)
        for info in await self._listed("failed", live, status="running"):
            if is_abandoned(studio, info):
                add(standing(info), UnfinishedCard, info)
        for info in await self._listed("failed", live, status="failed"):
            if not (info.in_doubt or info.has_writer or studio.is_running(info.id)):
                add(standing(info), UnfinishedCard, info)
        for call in await self._listed("deferred", store.deferred):
            add((call.conversation_id, call.call_id), DeferredCard, call)
        return cards

    async def _doubts_of(self, doubted: list[ConversationInfo]) -> list[Doubt]:
        known, self._doubts = self._doubts, {}
        for info in (info for info in doubted if not self._studio.is_running(info.id)):
            try:
                self._doubts[info] = known.get(info) or await doubts_in(self._studio.store, info)
            except StoreError as error:  # One damaged log is no reason to show nothing.
                self._notices[info] = partial(w.notice, str(error))
        return [doubt for doubts in self._doubts.values() for doubt in doubts]

    def _pager(self) -> None:
        with w.box("line"):
            w.text(f"Page {self._page:,}", "muted grow")
            for label, step, exists in (
                ("Previous", -1, self._page > 1),
                ("Next", 1, self._has_more),
            ):
                if exists:
                    with w.link(w.url("/inbox", kind=self._kind, page=self._page + step), "button"):
                        w.text(label)
