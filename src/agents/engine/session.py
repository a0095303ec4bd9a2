"""Keeps a session in step with a run."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from agents._util import resolved, uninterrupted
from agents.engine.records import SessionSaved
from agents.exceptions import UserError
from agents.items import as_input_items
from agents.memory.window import whole_exchanges
from agents.messages import Item, Message, Reasoning, from_input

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
        self._lock = asyncio.Lock()

    async def history_with(self, input: str | Sequence[Item]) -> tuple[Item, ...]:
        settings = (self._config.session_settings, getattr(self._session, "session_settings", None))
        limit = next((s.limit for s in settings if s and s.limit is not None), None)
        stored = await self._stored(limit)
        new = [Message("user", input)] if isinstance(input, str) else input
        if combine := self._config.session_input_callback:
            return tuple(from_input(await resolved(combine(list(stored), as_input_items(new)))))
        return (*from_input(stored), *new)

    async def _stored(self, limit: int | None) -> list[Any]:
        if limit is None:
            return await self._session.get_items()
        latest: list[Any] = await self._session.get_items(limit=limit)
        window = whole_exchanges(latest)
        # The cut may have taken the reasoning that led to the first reply. OpenAI refuses an item
        # without its reasoning, but only if it is given the item's id.
        first = list(
            takewhile(lambda item: item.get("type") in ("message", "function_call"), window)
        )
        return [*({**item, "id": None} for item in first), *window[len(first) :]]

    async def catch_up(self, state: State) -> None:
        if len(state.transcript) > self._count:
            await uninterrupted(self._save(state))

    async def wind_up(self, run: Run) -> None:
        """The run has stopped, so save what finished even of a turn that is still open."""
        state = run.state
        open_turn = state.turn.entries_without_answer() if state.turn else []
        try:
            await self._save(state, [entry.item for entry in open_turn])
        finally:
            await run.write([SessionSaved(self._count, tuple(self._ahead))])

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
                await self._session.add_items(as_input_items(fresh))
            self._count += len(closed)
            self._ahead = list(open_turn)
