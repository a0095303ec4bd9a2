"""The page that lists the store's conversations. It reads their summaries, and no log."""

from __future__ import annotations

from functools import partial
from typing import Any, get_args
from urllib.parse import urlencode

from nicegui import ui

from agents.stores import ConversationInfo
from agents.stores.summary import Status
from agents.studio import widgets as w
from agents.studio.frame import Frame
from agents.studio.wording import ago, joined

PAGE_SIZE = 25
_IN_DOUBT = "in doubt"


def conversations_page(search: str = "", status: str = "", page: int = 1) -> None:
    _Listing(search, status, max(page, 1))


class _Listing:
    def __init__(self, search: str, status: str, page: int) -> None:
        frame = Frame("Conversations")
        self._store, self._page = frame.studio.store, page
        with w.box("page"):
            w.text("Conversations", tag="h1")
            with w.box("line wraps"):
                self._search = w.field("Search by id or first message", search)
                self._search.props("debounce=200 clearable").classes("grow")
                filters = (*get_args(Status), _IN_DOUBT)
                choices = {"": "All"} | {each: each.capitalize() for each in filters}
                self._status = ui.toggle(choices, value=status if status in choices else "")
                self._status.props("unelevated no-caps").classes("choices")
            self._rows = w.Keyed("panel listing")
            with w.box("line"):
                self._place = w.text("", "muted grow")
                self._newer = w.button("Newer", lambda: self._turn_to(self._page - 1))
                self._older = w.button("Older", lambda: self._turn_to(self._page + 1))
        for control in (self._search, self._status):
            control.on_value_change(lambda: self._turn_to(1))
        frame.every(2, self._refresh)

    def _query(self) -> tuple[str, Any, int]:
        return (self._search.value or "").strip(), self._status.value or None, self._page

    async def _turn_to(self, page: int) -> None:
        self._page = max(page, 1)
        search, status, _ = self._query()
        query = {"search": search, "status": status or "", "page": self._page}
        ui.navigate.history.replace(f"/conversations?{urlencode(query)}")  # For the Back button.
        await self._refresh()

    async def _refresh(self) -> None:
        search, status, page = asked = self._query()
        start = (page - 1) * PAGE_SIZE
        in_doubt = status == _IN_DOUBT
        found = await self._store.conversations(
            None if in_doubt else status, search, PAGE_SIZE + 1, start, in_doubt=in_doubt
        )
        if asked != self._query():
            return
        rows = {(info, ago(info.updated_at)): partial(_row, info) for info in found[:PAGE_SIZE]}
        if search or status or start:
            nothing = partial(w.empty, "search_off", "Nothing matches", "Try another search.")
        else:
            about = "Start a chat, or give your own program's Conversation this store."
            nothing = partial(w.empty, "forum", "No conversations yet", about)
        self._rows.show(rows or {nothing.args: nothing})
        self._place.text = f"{start + 1:,} to {start + len(rows):,}" if rows else ""
        w.set_enabled(self._newer, page > 1)
        w.set_enabled(self._older, len(found) > PAGE_SIZE)


def _row(info: ConversationInfo) -> None:
    why = "" if info.error_code == info.status else info.error_code or ""
    with w.link(w.chat_url(info.id), "entry"):
        with w.box("grow"):
            w.text(info.title or "(no message)", "clip")
            w.text(joined(info.id, why), "muted small mono clip")
        w.text(info.agent, "muted clip agent")
        with w.box("state"):
            w.badge(_IN_DOUBT if info.in_doubt else info.status)
        w.text(ago(info.updated_at), "muted small figure when")
