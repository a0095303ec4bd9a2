"""A conversation's log in a store, and the copy of it that is kept in memory between uses."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from agents._util import uninterrupted
from agents.engine.decisions import awaiting_approval
from agents.engine.log import Log
from agents.engine.records import Record
from agents.engine.state import State
from agents.engine.steps import next_step
from agents.exceptions import StoreError
from agents.messages import Message, is_from_user
from agents.stored.records import add_stored, stored_form
from agents.stores.base import Claim, Store
from agents.stores.summary import PendingApproval, Status, Summary

_TITLE_CHARS = 200


@dataclass(slots=True)
class _Copy:
    log: Log = field(default_factory=Log)
    stored: int = 0
    """How many of its records the store is known to have."""

    last_text: str = ""


class LogWriter:
    def __init__(self, copy: _Copy, claim: Claim) -> None:
        self.log = copy.log
        self._copy, self._claim = copy, claim
        self._unwritten: list[str] = []
        self._lock = asyncio.Lock()

    async def write(self, records: Sequence[Record]) -> None:
        texts = [json.dumps(stored_form(record)) for record in records]
        self.log.add(records)
        self._unwritten += texts
        await uninterrupted(self.flush())

    async def flush(self) -> None:
        """Append all that is unwritten, so that calls which finish together share one commit."""
        copy = self._copy
        async with self._lock:
            if texts := list(self._unwritten):
                summary = summary_of(self._claim.conversation_id, self.log.state)
                await self._claim.append(copy.stored, texts, summary)
                copy.stored, copy.last_text = copy.stored + len(texts), texts[-1]
                del self._unwritten[: len(texts)]


class StoredLog:
    def __init__(self, store: Store, conversation_id: str) -> None:
        self._store, self._id = store, conversation_id
        self._spare: list[_Copy] = []

    async def read(self) -> Log:
        """The log as committed. Be done with it before the next `await`."""
        copy = await self._borrow()
        self._spare[:] = [copy]
        return copy.log

    @asynccontextmanager
    async def writing(self, wait: bool | float) -> AsyncIterator[LogWriter]:
        async with self._store.claim(self._id, wait) as claim:
            copy = await self._borrow()
            writer = LogWriter(copy, claim)
            try:
                yield writer
            finally:
                if copy.stored < len(copy.log.records):
                    # A write failed, and the caller is being told. The store may be back by now.
                    with suppress(StoreError):
                        await uninterrupted(writer.flush())
                else:
                    self._spare[:] = [copy]

    async def _borrow(self) -> _Copy:
        """An up-to-date copy that nobody else holds, at the cost of what is new in the store."""
        copy = self._spare.pop() if self._spare else _Copy()
        texts = await self._store.read(self._id, max(copy.stored - 1, 0))
        if copy.stored:
            if texts[:1] != [copy.last_text]:  # It was deleted, and perhaps begun again.
                return await self._borrow()
            texts = texts[1:]
        try:
            add_stored(copy.log, map(json.loads, texts))
        except ValueError as error:
            raise StoreError(f"Conversation {self._id!r} cannot be read: {error}.") from error
        if texts:
            copy.stored, copy.last_text = len(copy.log.records), texts[-1]
        return copy


def summary_of(conversation_id: str, state: State) -> Summary:
    said = (entry.item for entry in state.transcript if is_from_user(entry.item))
    title = next((item.text[:_TITLE_CHARS] for item in said if isinstance(item, Message)), "")
    return Summary(state.agent, status_of(state), title, approvals_of(conversation_id, state))


def status_of(state: State) -> Status:
    if not state.progress or state.run.outcome:
        return "idle"
    return "running" if next_step(state) else "paused"


def approvals_of(conversation_id: str, state: State) -> list[PendingApproval]:
    return [
        PendingApproval(
            conversation_id,
            found.call.id,
            found.agent,
            found.call.name,
            found.call.arguments,
            datetime.fromtimestamp(asked.at, UTC),
            None if asked.expires_at is None else datetime.fromtimestamp(asked.expires_at, UTC),
        )
        for found in awaiting_approval(state)
        if (asked := found.call.approval)
    ]
