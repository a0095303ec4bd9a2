"""Keeps a session in step with a run."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from agents._util import resolved, uninterrupted
from agents.engine.records import Blocked, SessionSaved
from agents.engine.roster import name_in
from agents.engine.session_views import SessionViews
from agents.exceptions import UserError
from agents.items import as_input_items
from agents.memory.window import whole_exchanges
from agents.messages import Item, Message, Reasoning, from_dict, from_input

if TYPE_CHECKING:
    from agents.engine.run import Run
    from agents.engine.state import State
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
        self._count, self._ahead = state.session.count, list(state.session.ahead)
        self._is_narrowed = state.session.is_narrowed
        self._handoffs = len(state.handoffs)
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
            await uninterrupted(self._save(state))

    async def wind_up(self, run: Run) -> None:
        """The run has stopped, so save what finished even of a turn that is still open."""
        state = run.state
        open_turn = state.turn.entries_without_answer() if state.turn else []
        try:
            if _is_withdrawn(state) and self._count:
                await self._take_back(state)
            await self._save(state, [entry.item for entry in open_turn])
            if unsaved := self._views.carrier():
                await self._session.add_items(unsaved)
        finally:
            await run.write([SessionSaved(self._count, tuple(self._ahead), self._is_narrowed)])

    async def _take_back(self, state: State) -> None:
        """A later agent has blocked the input. Remove it, and all that was saved after it."""
        said = [_gist(item) for item in state.run.input_items]
        stored = [_gist(from_dict(item)) for item in await self._session.get_items()]
        starts = (at for at in reversed(range(len(stored))) if stored[at : at + len(said)] == said)
        for _ in stored[next(starts, len(stored)) :]:
            await self._session.pop_item()
        self._count, self._ahead, self._views = 0, [], SessionViews()
        self._handoffs = len(state.handoffs)

    async def _save(self, state: State, open_turn: Sequence[Item] = ()) -> None:
        async with self._lock:
            closed = [entry.item for entry in state.transcript[self._count :]]
            saved_before = list(self._ahead)
            fresh = []
            for item in (*closed, *open_turn):
                if item in saved_before:
                    saved_before.remove(item)
                else:
                    fresh.append(item)
            if self._ahead or open_turn:
                # The reply goes in pieces, and OpenAI refuses ids that are parted from reasoning.
                fresh = [replace(i, id=None) for i in fresh if not isinstance(i, Reasoning)]
            if fresh:
                await self._session.add_items(self._views.carried_by(as_input_items(fresh)))
                self._views.mark_saved()
            self._count += len(closed)
            self._ahead = list(open_turn)
            if len(state.handoffs) > self._handoffs:
                self._handoffs = len(state.handoffs)
                self._note_view(state)

    def _note_view(self, state: State) -> None:
        """A later run that starts at the new agent is to see no more than it does now."""
        if state.agent == state.run.input.agent and not self._is_narrowed:
            return  # As with a conversation's restart, where runs start is where all is seen.
        is_narrowed = self._is_narrowed or state.view.lineage is not state.run.before.view.lineage
        self._views.note(name_in(state.agent), state.view.items if is_narrowed else None)


def _is_withdrawn(state: State) -> bool:
    outcome = state.run.outcome
    return isinstance(outcome, Blocked) and outcome.stage == "input"


def _gist(item: Item) -> tuple[str, ...]:
    return (item.role, item.text) if isinstance(item, Message) else (item.kind,)
