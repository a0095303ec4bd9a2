"""The page that lists the store's conversations. It reads their summaries, and no log."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, get_args

from nicegui import ui

from agents._core.unicode import encodable
from agents.exceptions import UserError
from agents.stores import ConversationInfo, Store
from agents.stores.summary import MAX_ID_CHARS, Status
from agents.studio import widgets as w
from agents.studio.frame import Frame
from agents.studio.wording import ago, joined, whose

PAGE_SIZE = 25
_TITLE_CHARS = 200
_MOST_COMPARED = 2_000
_IN_DOUBT = "in doubt"
_LABELS = {"with_human": "with a person"}


@dataclass(frozen=True, slots=True)
class _Query:
    search: str
    status: str
    owner: str
    tenant: str
    agent: str

    async def find(
        self, store: Store, text: str, limit: int, offset: int = 0
    ) -> list[ConversationInfo]:
        in_doubt = self.status == _IN_DOUBT
        status: Any = None if in_doubt else self.status or None
        owner, tenant, agent = self.owner or None, self.tenant or None, self.agent or None
        return await store.conversations(
            status, text, limit, offset, in_doubt=in_doubt, owner=owner, tenant=tenant, agent=agent
        )

    async def best_matches(self, store: Store) -> list[str]:
        """The ids that go first: the one that was typed, then those whose message was pasted."""
        ids, wanted = [], _flat(self.search)
        with suppress(UserError):  # It cannot be an id.
            ids += [self.search] if await store.info(self.search) else []
        # A field turns line breaks into spaces, so the store is asked for one word.
        words = self.search[: _TITLE_CHARS // 2].split()
        found = await self.find(store, max(words, key=len), _MOST_COMPARED) if words else []
        titles = [(info, _flat(info.title)) for info in found]
        ids += [
            info.id
            for info, title in titles
            if title == wanted or (len(info.title) >= _TITLE_CHARS and wanted.startswith(title))
        ]
        typed = self.search.casefold()
        ids += [i.id for i, title in titles if wanted in title and typed not in i.title.casefold()]
        return list(dict.fromkeys(ids))[:PAGE_SIZE]


def _flat(text: str) -> str:
    return " ".join(text.casefold().split())


def conversations_page(
    search: str = "",
    status: str = "",
    owner: str = "",
    tenant: str = "",
    agent: str = "",
    page: int = 1,
) -> None:
    _Listing(_Query(search, status, owner, tenant, agent), max(page, 1))


class _Listing:
    def __init__(self, given: _Query, page: int) -> None:
        frame = Frame("Conversations")
        self._store, self._page = frame.studio.store, page
        self._best: dict[_Query, list[str]] = {}
        with w.box("page"):
            w.text("Conversations", tag="h1")
            with w.box("line wraps filters"):
                self._search = w.field("Search by id or first message", given.search).classes(
                    "grow"
                )
                self._owner = w.field("Owner", given.owner).classes("filter")
                self._tenant = w.field("Tenant", given.tenant).classes("filter")
                names = sorted(map(encodable, frame.studio.host.agent_names()))
                self._agent = w.field("Agent", given.agent).classes("filter")
                self._agent.set_autocomplete(names)
            filters = (*get_args(Status), _IN_DOUBT)
            choices = {"": "All"} | {each: _LABELS.get(each, each).capitalize() for each in filters}
            self._status = w.choices(choices, given.status)
            self._rows = w.Keyed("panel listing")
            with w.box("line"):
                self._place = w.text("", "muted grow")
                self._newer = w.button("Newer", lambda: self._turn_to(self._page - 1))
                self._older = w.button("Older", lambda: self._turn_to(self._page + 1))
        for field in (self._search, self._owner, self._tenant, self._agent):
            field.props("debounce=200 clearable").on_value_change(lambda: self._turn_to(1))
        self._status.on_value_change(lambda: self._turn_to(1))
        self._refresh = frame.every(2, self._show)

    def _query(self) -> _Query:
        controls = self._search, self._status, self._owner, self._tenant, self._agent
        return _Query(*(encodable(each.value or "").strip()[:MAX_ID_CHARS] for each in controls))

    async def _turn_to(self, page: int) -> None:
        self._page = max(page, 1)
        address = w.url("/conversations", **asdict(self._query()), page=self._page)
        ui.navigate.history.replace(address)  # For the Back button.
        await self._refresh()

    async def _show(self) -> None:
        store, query, page = self._store, self._query(), self._page
        if (best := self._best.get(query)) is None:
            best = await query.best_matches(store) if query.search else []
            self._best = {query: best}
        start = (page - 1) * PAGE_SIZE
        found = await query.find(store, query.search, PAGE_SIZE + 1, start)
        first = [info for id in best if page == 1 and (info := await store.info(id))]
        if (query, page) != (self._query(), self._page):
            return
        shown = [*first, *(info for info in found[:PAGE_SIZE] if info.id not in best)]
        rows = {(info, ago(info.updated_at)): partial(_row, info) for info in shown}
        if any(asdict(query).values()) or start:
            nothing = partial(w.empty, "search_off", "Nothing matches", "Try another search.")
        else:
            about = "Start a chat, or give your own program's Conversation this store."
            nothing = partial(w.empty, "forum", "No conversations yet", about)
        self._rows.show(rows or {nothing.args: nothing})
        self._place.text = f"Page {page:,}" if start or len(found) > PAGE_SIZE else ""
        w.set_enabled(self._newer, page > 1)
        w.set_enabled(self._older, len(found) > PAGE_SIZE)


def _row(info: ConversationInfo) -> None:
    why = "" if info.error_code == info.status else info.error_code or ""
    with w.link(w.chat_url(info.id), "entry"):
        with w.box("grow"):
            w.text(info.title or "(no message)", "clip")
            w.text(joined(info.id, whose(info), why), "muted small mono clip")
        w.text(info.taken_by or info.agent, "muted clip agent")
        with w.box("state"):
            w.badge(_IN_DOUBT if info.in_doubt else _LABELS.get(info.status, info.status))
        w.text(ago(info.updated_at), "muted small figure when")
