"""Keeps a session in step with a run."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from agents._core.team import name_in
from agents._core.util import Json, resolved, uninterrupted
from agents.engine.records import Blocked, SessionSaved
from agents.engine.records.fields import Entry
from agents.engine.session_views import SessionViews
from agents.engine.state import State
from agents.engine.view import tool_use_in
from agents.exceptions import UserError
from agents.items import as_input_items
from agents.memory.window import whole_exchanges
from agents.messages import Item, Message, Reasoning, from_dict, from_input

if TYPE_CHECKING:
    from agents.engine.run import Run
    from agents.memory.session import Session
    from agents.run_config import RunConfig


class SessionKeeper:
    """Saves the input once it is accepted, and each turn once it is closed."""

    def __init__(self, session: Session, config: RunConfig, state: State) -> None:
        if not hasattr(session, "add_items"):
            raise UserError(
                f"session= takes a Session such as SQLiteSession, not {session!r:.100}."
            )
        self._session, self._config = session, config
        self.id: str | None = getattr(session, "session_id", None)
        self._count, self._ahead = state.session.count, list(state.session.ahead)
        self._is_narrowed, self._is_unsure = state.session.is_narrowed, state.session.is_unsure
        self._saved = [*(entry.item for entry in state.transcript[: self._count]), *self._ahead]
        is_untold = bool(state.progress and state.run.is_unchecked and state.handoffs)
        self._handoffs = len(state.handoffs) - is_untold
        self._views = SessionViews()
        self._lock = asyncio.Lock()

    async def history_with(self, input: str | Sequence[Item], agent: str) -> tuple[Item, ...]:
        stored = await self._stored(agent)
        new = [Message("user", input)] if isinstance(input, str) else input
        if combine := self._config.session_input_callback:
            return tuple(from_input(await resolved(combine(list(stored), as_input_items(new)))))
        return (*from_input(stored), *new)

    async def _stored(self, agent: str) -> list[Any]:
        session = self._session
        settings = (self._config.session_settings, getattr(session, "session_settings", None))
        limit = next((s.limit for s in settings if s and s.limit is not None), None)
        items = await (session.get_items() if limit is None else session.get_items(limit=limit))
        seen = self._views.read(items, agent, is_whole=limit is None)
        self._is_narrowed = self._views.is_narrowed(agent)
        if limit is None:
            return seen
        window = whole_exchanges(seen[max(len(seen) - limit, 0) :])
        # The cut may have taken the reasoning that led to the first reply. OpenAI refuses an item
        # without its reasoning, but only if it is given the item's id.
        first = list(
            takewhile(lambda item: item.get("type") in ("message", "function_call"), window)
        )
        return [*({**item, "id": None} for item in first), *window[len(first) :]]

    async def catch_up(self, state: State) -> None:
        is_behind = len(state.transcript) > self._count or len(state.handoffs) > self._handoffs
        if is_behind and not _is_withdrawn(state):
            await uninterrupted(self._save(state, state.transcript))

    async def wind_up(self, run: Run) -> None:
        """The run has stopped, so save what finished even of a turn that is still open."""
        state = run.state
        closed, ahead = state.transcript, state.turn.entries_without_answer() if state.turn else []
        try:
            if state.run.is_unchecked or _is_withdrawn(state):
                await self._take_back(state)
            if state.run.is_unchecked:  # Until it passes, only what was done about it is kept.
                closed, ahead = [], tool_use_in(closed)
            await self._save(state, closed, ahead)
        finally:
            flags = self._is_narrowed, self._is_unsure
            await run.write([SessionSaved(self._count, tuple(self._ahead), *flags)])

    async def start_over(self, state: State) -> None:
        """The input is about to be masked, so all that this run has saved is to be saved again."""
        await self._take_back(state)
        self._handoffs = state.run.handoffs_before

    async def _take_back(self, state: State) -> None:
        """A later agent has not passed the input. Remove it, and all that this run has saved."""
        own, others = Counter(map(_gist, self._saved)), []
        while own.total() and (item := await self._pop()) is not None:
            if own[gist := _gist(from_dict(item))]:
                own[gist] -= 1
            else:
                others.append(item)  # Another run has added it meanwhile.
        if others:
            await self._session.add_items(others[::-1])
        self._count, self._ahead, self._saved, self._views = 0, [], [], SessionViews()
        self._handoffs = len(state.handoffs)

    async def _save(self, state: State, closed: list[Entry], ahead: Sequence[Entry] = ()) -> None:
        async with self._lock:
            count, open_turn = len(closed), [entry.item for entry in ahead]
            saved_before = list(self._ahead)
            fresh = []
            for item in (*(entry.item for entry in closed[self._count :]), *open_turn):
                if item in saved_before:
                    saved_before.remove(item)
                else:
                    fresh.append(item)
            if self._ahead or open_turn:
                # The reply goes in pieces, and OpenAI refuses ids that are parted from reasoning.
                fresh = [replace(i, id=None) for i in fresh if not isinstance(i, Reasoning)]
            items: list[Any] = as_input_items(fresh)
            has_moved, self._handoffs = len(state.handoffs) > self._handoffs, len(state.handoffs)
            if has_moved and closed and (view := self._view_to_save(state)):
                # If a filter took out the handoff itself, the item before it carries the view.
                items = items or list(filter(None, [await self._pop()]))
                for item in items[-1:]:
                    item["provider_data"] = (item.get("provider_data") or {}) | {"view": view}
            if items:
                await self._add(items)
            self._saved += fresh
            self._count, self._ahead = count, open_turn

    async def _add(self, items: list[Any]) -> None:
        if self._is_unsure:
            tail = [_gist(from_dict(each)) for each in await self._session.get_items(len(items))]
            head = [_gist(from_dict(each)) for each in items]
            kept = (count for count in range(len(tail), 0, -1) if tail[-count:] == head[:count])
            items = items[next(kept, 0) :]
        self._is_unsure = True
        if items:
            await self._session.add_items(items)
        self._is_unsure = False

    async def _pop(self) -> Any:
        pop = getattr(self._session, "pop_item", None)  # One that only grows has none.
        return await pop() if pop else None

    def _view_to_save(self, state: State) -> Json | None:
        """A later run that starts at the new agent is to see no more than it does now."""
        if state.agent == state.run.input.agent and not self._is_narrowed:
            return None  # As with a conversation's restart, where runs start is where all is seen.
        is_narrowed = self._is_narrowed or state.view.lineage is not state.run.before.view.lineage
        view = state.view.items if is_narrowed else None
        return self._views.change_to(name_in(state.agent), view)


def _is_withdrawn(state: State) -> bool:
    outcome = state.run.outcome
    return isinstance(outcome, Blocked) and outcome.stage == "input"


def _gist(item: Item) -> tuple[str, ...]:
    if isinstance(item, Message):
        return item.role, item.text
    return item.kind, getattr(item, "call_id", "")
