"""The page that finds what people have said about messages, across all conversations."""

from __future__ import annotations

from functools import partial
from typing import Any

from nicegui import ui

from agents._core.unicode import encodable
from agents.conversation import find_feedback
from agents.conversation.feedback import Feedback
from agents.stores.summary import MAX_ID_CHARS
from agents.studio import widgets as w
from agents.studio.frame import Frame
from agents.studio.review import show_feedback
from agents.studio.wording import ago, joined

PAGE_SIZE = 25
_RATINGS = {"": "All", "good": "Good", "bad": "Bad"}


def feedback_page(search: str = "", tag: str = "", rating: str = "", page: int = 1) -> None:
    _Listing(search, tag, rating, max(page, 1))


class _Listing:
    def __init__(self, search: str, tag: str, rating: str, page: int) -> None:
        frame = Frame("Feedback")
        self._store, self._page = frame.studio.store, page
        with w.box("page"):
            w.text("Feedback", tag="h1")
            with w.box("line wraps filters"):
                self._search = w.field("Search comments and tags", search).classes("grow")
                self._tag = w.field("Tag", tag).classes("filter")
                self._rating = w.choices(_RATINGS, rating)
            self._rows = w.Keyed("panel listing")
            with w.box("line"):
                self._place = w.text("", "muted grow")
                self._newer = w.button("Newer", lambda: self._turn_to(self._page - 1))
                self._older = w.button("Older", lambda: self._turn_to(self._page + 1))
        for field in (self._search, self._tag):
            field.props("debounce=200 clearable").on_value_change(lambda: self._turn_to(1))
        self._rating.on_value_change(lambda: self._turn_to(1))
        self._refresh = frame.every(2, self._show)

    def _query(self) -> dict[str, Any]:
        controls = {"search": self._search, "tag": self._tag, "rating": self._rating}
        typed = {name: encodable(each.value or "").strip() for name, each in controls.items()}
        return {name: text[:MAX_ID_CHARS] for name, text in typed.items() if text}

    async def _turn_to(self, page: int) -> None:
        self._page = max(page, 1)
        ui.navigate.history.replace(w.url("/feedback", **self._query(), page=self._page))
        await self._refresh()

    async def _show(self) -> None:
        query, page = self._query(), self._page
        start = (page - 1) * PAGE_SIZE
        found = await find_feedback(self._store, **query, limit=PAGE_SIZE + 1, offset=start)
        shown = found[:PAGE_SIZE]
        ids = {each.conversation_id for each in shown}
        titles = {id: info.title for id in ids if (info := await self._store.info(id))}
        if (query, page) != (self._query(), self._page):
            return
        rows = {
            (each, ago(each.at)): partial(_row, each, titles.get(each.conversation_id, ""))
            for each in shown
        }
        if query or start:
            nothing = partial(w.empty, "search_off", "Nothing matches", "Try another search.")
        else:
            about = "Rate a message in a chat, or call give_feedback in your own program."
            nothing = partial(w.empty, "thumbs_up_down", "No feedback yet", about)
        self._rows.show(rows or {nothing.args: nothing})
        self._place.text = f"Page {page:,}" if start or len(found) > PAGE_SIZE else ""
        w.set_enabled(self._newer, page > 1)
        w.set_enabled(self._older, len(found) > PAGE_SIZE)


def _row(feedback: Feedback, title: str) -> None:
    with w.box("entry hit"):
        with w.box("stack grow"):
            show_feedback(feedback)
            w.text(title and f"The conversation began: {title}", "muted small clip")
            w.text(joined(feedback.conversation_id, feedback.trace_id or ""), "muted mono wrap")
        w.text(ago(feedback.at), "muted small figure when")
        with w.link(w.url("/", id=feedback.conversation_id, at=feedback.message), "button"):
            w.text("Open")
