"""What the SQLite and PostgreSQL stores share: leases, and keeping work off the event loop."""

from __future__ import annotations

import asyncio
import os
import random
import time
import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar

from agents._core.numbers import check_seconds
from agents._core.util import uninterrupted
from agents.exceptions import ConversationBusyError, StoreError, UserError
from agents.stores import annotation_tables
from agents.stores.annotation import Annotation, Encoded, Selection
from agents.stores.base import MAX_SECONDS, Store, busy
from agents.stores.renewal import Renewal
from agents.stores.rotation import rotation
from agents.stores.rows import digest
from agents.stores.summary import (
    Append,
    ConversationInfo,
    Grant,
    Match,
    Snapshot,
    Status,
    Waiting,
)
from agents.stores.tables import Tables
from agents.stores.threads import Threads

T = TypeVar("T")

DEFAULT_LEASE = 10.0
_RENEWALS_PER_LEASE = 4
_FIRST_POLL, _SLOWEST_POLL = 0.01, 0.25
_DAMAGE = ValueError, TypeError, AttributeError, OverflowError


class DatabaseStore(Store):
    """A store on `Tables`. Its connections belong to its own threads, not to any event loop."""

    def __init__(self, tables: Tables, lease: float, threads: int) -> None:
        super().__init__()
        check_seconds("lease", lease, most=MAX_SECONDS)
        self._tables = tables
        self._renewal = Renewal(tables, lease / _RENEWALS_PER_LEASE, self._mail_watchers)
        self._threads = Threads(threads)
        self._released: set[str] = set()
        """The tokens that an append has given up, until their blocks end."""

        self._used_by: int | None = None

    async def rotate(self) -> None:
        """Encrypt all that the store holds with the first key. The others can then be dropped.

        It is safe beside writers. If it is cut short, call it again.
        """
        if not self._tables.keys.first:
            raise UserError(f"{self!r} has no key to encrypt with. Give it keys=.")
        steps = rotation(self._tables)
        while await self._write(lambda: next(steps, False)):
            pass
        await self._scrub()

    async def close(self) -> None:
        await super().close()
        await uninterrupted(asyncio.to_thread(self._shut_down))

    def _shut_down(self) -> None:
        self._threads.stop()
        if leases := self._renewal.stop():
            self._tables.give_up(leases)
        self._tables.close()

    @asynccontextmanager
    async def _exclusive(
        self, conversation_id: str, deadline: float, read_from: int | None
    ) -> AsyncIterator[Grant]:
        if failure := self._turns.failure(conversation_id):
            raise StoreError(failure)
        token = uuid.uuid4().hex
        try:
            grant = await self._acquire(conversation_id, token, deadline, read_from)
        except asyncio.CancelledError:
            await self._give_up(conversation_id, token)  # It may have been granted just then.
            raise
        except ConversationBusyError:
            raise
        except StoreError as error:
            # Or each writer in the queue would wait for the database in its turn.
            self._turns.fail_waiters(conversation_id, str(error))
            raise
        try:
            with self._renewal.keeping(conversation_id, token):
                yield grant
        finally:
            await self._give_up(conversation_id, token)

    async def _acquire(
        self, conversation_id: str, token: str, deadline: float, read_from: int | None
    ) -> Grant:
        def attempt() -> Grant | None:
            grant = self._tables.acquire(conversation_id, token)
            if grant and read_from is not None:
                with suppress(StoreError, *_DAMAGE):  # The writer then reads, and is told why.
                    return grant._replace(tail=self._tables.read_tail(conversation_id, read_from))
            return grant

        pause = _FIRST_POLL
        while not (grant := await self._write(attempt)):
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise busy(conversation_id)
            await asyncio.sleep(min(remaining, random.uniform(pause / 2, pause)))
            pause = min(pause * 2, _SLOWEST_POLL)
        return grant

    async def _give_up(self, conversation_id: str, token: str) -> None:
        if token in self._released:
            self._released.remove(token)
        elif not self._closed:
            await self._write(lambda: self._tables.give_up({token: conversation_id}))

    async def _append(self, conversation_id: str, token: str, append: Append) -> None:
        await self._write(lambda: self._tables.append(conversation_id, token, append))
        if append.ends_claim:
            self._released.add(token)

    async def _read(self, conversation_id: str, start: int, stop: int) -> list[str]:
        return await self._query(
            f"Conversation {conversation_id!r}",
            lambda: self._tables.read(conversation_id, start, stop),
        )

    async def _read_latest(self, conversation_id: str) -> tuple[Snapshot | None, list[str]]:
        return await self._query(
            f"Conversation {conversation_id!r}", lambda: self._tables.read_latest(conversation_id)
        )

    async def _info(self, conversation_id: str) -> ConversationInfo | None:
        return await self._query(
            f"Conversation {conversation_id!r}", lambda: self._tables.info(conversation_id)
        )

    async def _conversations(
        self,
        status: Status | None,
        search: str,
        in_doubt: bool,
        match: Match,
        limit: int,
        offset: int,
    ) -> list[ConversationInfo]:
        return await self._query(
            "The list of conversations",
            lambda: self._tables.conversations(status, search, in_doubt, match, limit, offset),
        )

    async def _queue(self, match: Match, limit: int, offset: int) -> list[ConversationInfo]:
        return await self._query("The queue", lambda: self._tables.queue(match, limit, offset))

    async def _waits(
        self, kind: type[Waiting], id: str | None, match: Match, limit: int, offset: int
    ) -> list[Waiting]:
        return await self._query(
            "The list of approvals and deferred calls",
            lambda: self._tables.waits(kind, id, match, limit, offset),
        )

    async def _due(self, team: str, limit: int) -> list[str]:
        return await self._start(lambda: self._tables.due(team, limit))

    async def _find_message(self, conversation_id: str, message_id: str) -> int | None:
        return await self._start(lambda: self._tables.find_message(conversation_id, message_id))

    async def _save_snapshot(
        self, conversation_id: str, token: str, snapshot: Snapshot, messages: Mapping[str, int]
    ) -> None:
        await self._write(
            lambda: self._tables.save_snapshot(conversation_id, token, snapshot, messages)
        )

    async def _post(self, conversation_id: str, letter_id: str, text: str) -> None:
        await self._write(lambda: self._tables.post(conversation_id, letter_id, text))

    async def _retract(self, conversation_id: str, letter_id: str) -> bool:
        return await self._write(lambda: self._tables.retract(conversation_id, letter_id))

    async def _take_mail(self, conversation_id: str, token: str) -> list[str]:
        return await self._write(lambda: self._tables.take_mail(conversation_id, token))

    async def _check(self) -> None:
        await self._start(self._tables.check)
        self._tables.keys.admitted(await self._start(self._tables.ledger))

    async def _delete(self, conversation_id: str, token: str) -> None:
        await self._write(lambda: self._tables.delete(conversation_id, token))

    async def _owned(self, owner: str, tenant: str | None, only: str | None = None) -> list[str]:
        return await self._start(lambda: self._tables.owned(owner, tenant, only))

    async def _unused(self, before: float, limit: int, claimed: str | None = None) -> list[str]:
        return await self._start(lambda: self._tables.unused(before, limit, claimed))

    async def _annotate(self, encoded: Sequence[Encoded], keep: int | None) -> None:
        tables = self._tables
        await self._write(
            lambda: tables.annotate(annotation_tables.annotation_rows(tables.keys, encoded), keep)
        )

    async def _annotations(self, selection: Selection, limit: int, offset: int) -> list[Annotation]:
        what = f"Collection {selection.collection!r}"
        if not selection.search:
            return await self._query(
                what, lambda: annotation_tables.page(self._tables, selection, limit, offset)
            )
        # A batch at a time, so that a long search keeps no writer waiting for the thread.
        batches = annotation_tables.search(self._tables, selection, offset)
        found: list[Annotation] = []
        while len(found) < limit:
            if (batch := await self._query(what, lambda: next(batches, None))) is None:
                break
            found += batch
        return found[:limit]

    async def _count_annotations(self, collection: str) -> int:
        return await self._start(lambda: annotation_tables.count(self._tables, collection))

    async def _remove_annotations(self, collection: str, keys: Sequence[str]) -> None:
        await self._write(lambda: self._tables.remove_annotations(collection, [*map(digest, keys)]))

    async def _erase_annotations(self, owner: str, tenant: str | None) -> None:
        await self._write(lambda: annotation_tables.erase(self._tables, owner, tenant))

    async def _prune_annotations(self, before: float) -> None:
        while await self._write(lambda: annotation_tables.prune(self._tables, before)):
            pass

    async def _scrub(self) -> None:
        await self._write(self._tables.scrub)

    def _write(self, work: Callable[[], T]) -> asyncio.Future[T]:
        return self._start(work, is_write=True)

    def _start(self, work: Callable[[], T], *, is_write: bool = False) -> asyncio.Future[T]:
        self._check_open()
        self._used_by = self._used_by or os.getpid()
        if self._used_by != os.getpid():
            raise StoreError(
                f"{self!r} was in use when this process was forked, and its connections cannot "
                "be shared. Make a store in each process."
            )
        queued = partial(self._tables.run_queued, time.monotonic(), work)
        return self._threads.start(queued, to_the_end=is_write)

    async def _query(self, what: str, work: Callable[[], T]) -> T:
        try:
            return await self._start(work)
        except _DAMAGE as error:
            raise StoreError(
                f"{what} is damaged in {self!r}: {error}. Restore it from a backup."
            ) from error
