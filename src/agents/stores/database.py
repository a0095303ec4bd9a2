"""What the SQLite and PostgreSQL stores share: leases, and keeping work off the event loop."""

from __future__ import annotations

import asyncio
import os
import random
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from agents._numbers import check_seconds
from agents._util import logger, uninterrupted
from agents.exceptions import StoreError
from agents.stores.base import MAX_SECONDS, Store, busy
from agents.stores.renewal import Renewal
from agents.stores.summary import ConversationInfo, PendingApproval, Status, Summary
from agents.stores.tables import (
    Leases,
    Tables,
    approvals_from,
    infos_from,
    records_from,
    to_bytes,
)

T = TypeVar("T")

DEFAULT_LEASE = 10.0
_RENEWALS_PER_LEASE = 4
_FIRST_POLL, _SLOWEST_POLL = 0.01, 0.25


class DatabaseStore(Store):
    """A store on `Tables`. Its connections belong to its own threads, not to any event loop."""

    def __init__(self, tables: Tables, lease: float, threads: int) -> None:
        super().__init__()
        check_seconds("lease", lease, most=MAX_SECONDS)
        self._tables = tables
        self._renewal = Renewal(tables.renew, lease / _RENEWALS_PER_LEASE)
        # Not the loop's executor, which slow tools can fill.
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="agents-store")
        self._used_by: int | None = None

    async def close(self) -> None:
        await super().close()
        await uninterrupted(asyncio.to_thread(self._shut_down))

    def _shut_down(self) -> None:
        self._threads.shutdown()
        if leases := self._renewal.stop():
            self._release(leases)
        self._tables.close()

    @asynccontextmanager
    async def _exclusive(self, conversation_id: str, deadline: float) -> AsyncIterator[str]:
        token = uuid.uuid4().hex
        try:
            await self._acquire(conversation_id, token, deadline)
        except asyncio.CancelledError:
            await self._give_up(conversation_id, token)  # It may have been granted just then.
            raise
        try:
            with self._renewal.keeping(conversation_id, token):
                yield token
        finally:
            await self._give_up(conversation_id, token)

    async def _acquire(self, conversation_id: str, token: str, deadline: float) -> None:
        pause = _FIRST_POLL
        while not await self._write(lambda: self._tables.acquire(conversation_id, token)):
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise busy(conversation_id)
            await asyncio.sleep(min(remaining, random.uniform(pause / 2, pause)))
            pause = min(pause * 2, _SLOWEST_POLL)

    async def _give_up(self, conversation_id: str, token: str) -> None:
        if not self._closed:
            await self._write(lambda: self._release({token: conversation_id}))

    def _release(self, leases: Leases) -> None:
        # The writer's work is committed, or it has an error of its own, so this must not raise.
        try:
            self._tables.release(leases)
        except StoreError as error:
            logger.warning("A claim was not released, and will lapse instead: %s", error)

    async def _append(
        self,
        conversation_id: str,
        token: str,
        position: int,
        records: Sequence[str],
        summary: Summary,
    ) -> None:
        await self._write(
            lambda: self._tables.append(conversation_id, token, position, records, summary)
        )

    async def _read(self, conversation_id: str, start: int) -> list[str]:
        with self._reporting_damage(f"Conversation {conversation_id!r}"):
            return await self._start(
                lambda: records_from(self._tables.read(conversation_id, start), start)
            )

    async def _conversations(
        self, status: Status | None, search: str, limit: int, offset: int
    ) -> list[ConversationInfo]:
        term = to_bytes(search)
        with self._reporting_damage("The list of conversations"):
            return await self._start(
                lambda: infos_from(self._tables.conversations(status, term, limit, offset))
            )

    async def _approvals(self) -> list[PendingApproval]:
        with self._reporting_damage("The list of approvals"):
            return await self._start(lambda: approvals_from(self._tables.approvals()))

    async def _delete(self, conversation_id: str, token: str) -> None:
        await self._write(lambda: self._tables.delete(conversation_id, token))

    async def _write(self, work: Callable[[], T]) -> T:
        return await uninterrupted(self._start(work))

    def _start(self, work: Callable[[], T]) -> asyncio.Future[T]:
        self._check_open()
        self._used_by = self._used_by or os.getpid()
        if self._used_by != os.getpid():
            raise StoreError(
                f"{self!r} was in use when this process was forked, and its connections cannot "
                "be shared. Make a store in each process."
            )
        return asyncio.get_running_loop().run_in_executor(self._threads, work)

    @contextmanager
    def _reporting_damage(self, what: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise StoreError(
                f"{what} is damaged in {self!r}: {error}. Restore it from a backup."
            ) from error
