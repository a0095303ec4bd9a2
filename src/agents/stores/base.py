"""The contract that every store keeps."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from typing import Self

from agents._core.numbers import check_count
from agents.exceptions import ClaimLostError, ConversationBusyError, StoreError, UserError
from agents.stores.annotation import AnnotationStore
from agents.stores.backend import Backend
from agents.stores.cache import Cache
from agents.stores.summary import (
    MAX_COUNT,
    Append,
    ConversationInfo,
    DeferredCall,
    Grant,
    Match,
    PendingApproval,
    Snapshot,
    Status,
    Summary,
    Waiting,
    check_name,
    check_owner,
    check_page,
    check_status,
    exact_matches,
)
from agents.stores.summary import MAX_ID_CHARS as MAX_ID_CHARS
from agents.stores.turns import Turns

MAX_APPEND_CHARS = 100_000_000
MAX_SECONDS = 86_400
_PRUNE_BATCH = 200


class Claim:
    """The right to append to one conversation, until the block of `Store.claim` ends."""

    def __init__(self, store: Store, conversation_id: str, grant: Grant) -> None:
        self.conversation_id = conversation_id
        self.tail = grant.tail
        """What was read as the claim was taken, if anything."""

        self.had_mail = grant.has_mail
        """Letters were waiting then."""

        self._store = store
        self._token = grant.token
        self._ended = False

    async def append(
        self,
        position: int,
        records: Sequence[str],
        summary: Summary,
        rewrites: Mapping[int, str] | None = None,
        *,
        ends_claim: bool = False,
    ) -> None:
        """Add the records and replace the summary: all of it or none, and durably on return.

        `position` is the index of the first new record, which must be the length of the log.
        `rewrites` has records, by index, to take the place of earlier ones. With `ends_claim` this
        is the last write, which saves a wait when the block ends.
        """
        self._check_held()
        check_count("position", position, least=0, most=MAX_COUNT)
        if isinstance(records, str) or not all(isinstance(record, str) for record in records):
            raise UserError("Records are a list of strings, each of them JSON text.")
        for index in rewrites or ():
            check_count("The index of a rewrite", index, least=0, most=position - 1)
        if sum(map(len, records)) > MAX_APPEND_CHARS:
            raise StoreError(
                f"One append holds at most {MAX_APPEND_CHARS:,} characters. "
                "Keep large files elsewhere and refer to them."
            )
        append = Append(position, records, summary, rewrites or {}, ends_claim)
        await self._store._append(self.conversation_id, self._token, append)
        self._ended |= ends_claim

    async def save_snapshot(self, snapshot: Snapshot, messages: Mapping[str, int]) -> None:
        """Replace the snapshot, and add the position of each message id that it newly covers."""
        self._check_held()
        await self._store._save_snapshot(self.conversation_id, self._token, snapshot, messages)

    async def take_mail(self) -> list[str]:
        """Remove the letters that others have left for the writer, and give them, oldest first."""
        self._check_held()
        return await self._store._take_mail(self.conversation_id, self._token)

    @contextmanager
    def watching_mail(self, on_mail: Callable[[], None]) -> Iterator[None]:
        """Have a function called, from any thread, soon after a letter is left."""
        self._store._mail_watchers[self.conversation_id] = on_mail
        try:
            yield
        finally:
            del self._store._mail_watchers[self.conversation_id]

    def _check_held(self) -> None:
        if self._ended:
            raise claim_lost(self.conversation_id)
        self._store._check_open()


class Store(Backend, AnnotationStore):
    """Keeps an append-only log of JSON text, and a summary, for each conversation.

    One store may be used from any number of tasks, threads and event loops.
    """

    def __init__(self) -> None:
        self._turns = Turns()
        self._cache = Cache()
        self._closed = False
        self._mail_watchers: dict[str, Callable[[], None]] = {}

    @asynccontextmanager
    async def claim(
        self, conversation_id: str, wait: bool | float = True, *, read_from: int | None = None
    ) -> AsyncIterator[Claim]:
        """Be the conversation's only writer for the length of the block.

        If it has a writer, wait: without limit (`True`), for some seconds, or not at all
        (`False`), and then raise `ConversationBusyError`. Claims do not nest.

        Writers on one store object go in order of arrival, and others in no set order. A thread
        renews the claim. If it lapses, another writer may take over, and this one gets
        `ClaimLostError`. Append only under an id of your own: a `Conversation` cannot open a log
        that has anyone else's record in it.

        Args:
            read_from: The index from which the writer will first read, or 0 for the snapshot. A
                database reads that as it gives the claim, into `Claim.tail`.
        """
        check_id(conversation_id)
        self._check_open()
        patience = patience_for(wait)
        deadline = time.monotonic() + patience
        with self._turns.queued(conversation_id) as at_front:
            try:
                if not at_front.is_set():
                    async with asyncio.timeout(None if math.isinf(patience) else patience):
                        await at_front.wait()
            except TimeoutError:
                raise busy(conversation_id) from None
            self._check_open()
            async with self._exclusive(conversation_id, deadline, read_from) as grant:
                claim = Claim(self, conversation_id, grant)
                try:
                    yield claim
                finally:
                    claim._ended = True

    async def read(
        self, conversation_id: str, start: int = 0, stop: int | None = None
    ) -> list[str]:
        """The records from index `start` up to `stop`. An unknown conversation has none."""
        check_id(conversation_id)
        check_count("start", start, least=0, most=MAX_COUNT)
        stop = MAX_COUNT if stop is None else stop
        check_count("stop", stop, least=0, most=MAX_COUNT)
        self._check_open()
        return await self._read(conversation_id, start, stop)

    async def info(self, conversation_id: str) -> ConversationInfo | None:
        """Where a conversation stands, without reading its log. None if it is unknown."""
        check_id(conversation_id)
        self._check_open()
        return await self._info(conversation_id)

    async def conversations(
        self,
        status: Status | None = None,
        search: str | None = None,
        limit: int = 100,
        offset: int = 0,
        *,
        in_doubt: bool = False,
        owner: str | None = None,
        tenant: str | None = None,
        agent: str | None = None,
        taken_by: str | None = None,
        without_tenant: bool = False,
    ) -> list[ConversationInfo]:
        """A page of conversations, the last written first. Names are matched exactly.

        Args:
            search: Plain text to find in the id or the title, in any case.
            in_doubt: Only those with calls in doubt.
            without_tenant: Only those that have no tenant.
        """
        if status is not None:
            check_status(status)
        check_page(limit, offset)
        match = exact_matches(taken_by=taken_by, owner=owner, tenant=tenant, agent=agent)
        if without_tenant and tenant is not None:
            raise UserError("Give tenant= or without_tenant=True, and not both.")
        match |= {"tenant": None} if without_tenant else {}
        self._check_open()
        search = (search or "").casefold()
        return await self._conversations(status, search, in_doubt, match, limit, offset)

    async def queue(
        self,
        name: str | None = None,
        *,
        tenant: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[ConversationInfo]:
        """The conversations that wait for a human and that nobody has taken, the oldest first."""
        check_page(limit, offset)
        match = exact_matches(tenant=tenant, queue=name)
        self._check_open()
        return await self._queue(match, limit, offset)

    async def approvals(
        self,
        conversation_id: str | None = None,
        *,
        owner: str | None = None,
        tenant: str | None = None,
        agent: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[PendingApproval]:
        """The calls that wait for a decision and have not expired, the oldest first."""
        match = exact_matches(owner=owner, tenant=tenant, agent=agent)
        return await self._list_waits(PendingApproval, conversation_id, match, limit, offset)

    async def deferred(
        self,
        conversation_id: str | None = None,
        *,
        owner: str | None = None,
        tenant: str | None = None,
        agent: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[DeferredCall]:
        """The calls that wait for a result or an answer and have not expired, the oldest first."""
        match = exact_matches(owner=owner, tenant=tenant, agent=agent)
        return await self._list_waits(DeferredCall, conversation_id, match, limit, offset)

    async def check(self) -> None:
        """Raise `StoreError` unless the store can be written to."""
        self._check_open()
        await self._check()

    async def due(self, team: str, limit: int) -> list[str]:
        """The ids of a team's conversations that are due, have no writer, and are not in doubt."""
        self._check_open()
        return await self._due(team, limit)

    async def read_latest(self, conversation_id: str) -> tuple[Snapshot | None, list[str]]:
        """The snapshot if there is a sound one, and the records after it, as of one moment."""
        check_id(conversation_id)
        self._check_open()
        return await self._read_latest(conversation_id)

    async def find_message(self, conversation_id: str, message_id: str) -> int | None:
        """The position of a message id that a snapshot has covered."""
        self._check_open()
        return await self._find_message(conversation_id, message_id)

    async def post(self, conversation_id: str, letter_id: str, text: str) -> None:
        """Leave a letter for the conversation's writer. It needs no claim."""
        check_id(conversation_id)
        self._check_open()
        await self._post(conversation_id, letter_id, text)
        if on_mail := self._mail_watchers.get(conversation_id):
            on_mail()

    async def retract(self, conversation_id: str, letter_id: str) -> bool:
        """Take a letter back. False if a writer has taken it."""
        self._check_open()
        return await self._retract(conversation_id, letter_id)

    async def delete(self, conversation_id: str, wait: bool | float = True) -> None:
        """Remove the conversation, if it exists. This claims it, so `wait` is as for `claim`."""
        async with self.claim(conversation_id, wait) as claim:
            await self._remove(claim)

    async def _remove(self, claim: Claim) -> None:
        self._cache.take(claim.conversation_id)
        await self._delete(claim.conversation_id, claim._token)

    async def erase(
        self, *, owner: str, tenant: str | None = None, wait: bool | float = True
    ) -> int:
        """Remove all of an owner's conversations and annotations, and count the conversations.

        Without a `tenant`, only those that have none. Each is claimed, so `wait` is as for `claim`.
        One that stays busy raises `ConversationBusyError`, after the others are removed.
        """
        check_name("An owner", owner)
        check_owner(owner, tenant)
        patience_for(wait)
        self._check_open()
        count, left = 0, []
        for id in await self._owned(owner, tenant):
            try:
                async with self.claim(id, wait) as claim:
                    if await self._owned(owner, tenant, id):  # The id may be another's by now.
                        await self._remove(claim)
                        count += 1
            except ConversationBusyError:
                left.append(id)
        await self._erase_annotations(owner, tenant)
        await self._scrub()  # Even if none was found, as an earlier call may have failed here.
        if left:
            raise busy(left[0])
        return count

    async def prune(self, *, older_than: timedelta) -> int:
        """Remove the conversations last written longer ago than that, and give their number.

        One stays if it has a writer, mail, a call that waits or is in doubt, or if it is with a
        human or a host is to carry it on. Annotations as old that have no conversation go too.
        """
        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise UserError(f"older_than is an age such as timedelta(days=90), not {older_than!r}.")
        self._check_open()
        before = max(0.0, time.time() - older_than.total_seconds())
        await self._prune_annotations(before)
        count = 0
        while True:
            count_before = count
            for id in await self._unused(before, _PRUNE_BATCH):
                with suppress(ConversationBusyError):
                    async with self.claim(id, wait=False) as claim:
                        if await self._unused(before, 1, claimed=id):
                            await self._remove(claim)
                            count += 1
            if count == count_before:
                return count
            await asyncio.sleep(0)  # A store in memory never gives way by itself.

    async def close(self) -> None:
        """Give up this store's claims and connections. It cannot be used again."""
        self._closed = True

    @property
    def is_closed(self) -> bool:
        """Whether `close` has been called."""
        return self._closed

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise StoreError(f"{self!r} is closed. Make a new one.")

    async def _list_waits(
        self, kind: type[Waiting], id: str | None, match: Match, limit: int | None, offset: int
    ) -> list[Waiting]:
        if id is not None:
            check_id(id)
        limit = MAX_COUNT if limit is None else limit
        check_page(limit, offset)
        self._check_open()
        return await self._waits(kind, id, match, limit, offset)


def patience_for(wait: bool | float) -> float:
    patience = math.inf if wait is True else wait
    if not isinstance(patience, int | float) or not patience >= 0:
        raise UserError(f"wait is True, False or a number of seconds, not {wait!r}.")
    return patience


def busy(conversation_id: str) -> ConversationBusyError:
    return ConversationBusyError(
        f"Conversation {conversation_id!r} has another writer. Try again, or wait for longer."
    )


def claim_lost(conversation_id: str) -> ClaimLostError:
    return ClaimLostError(
        f"The claim on conversation {conversation_id!r} has ended, so this writer must stop. "
        "Claim it again and read where it stands."
    )


def wrong_position(conversation_id: str, position: int, length: int) -> StoreError:
    return StoreError(
        f"Cannot append at position {position}: conversation {conversation_id!r} has {length} "
        "records. Read it again under the claim."
    )


def check_id(conversation_id: str) -> None:
    check_name("A conversation's id", conversation_id)
