"""A conversation's log in a store, and the copy of it that is kept in memory between uses."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

from agents._core.util import cancel_and_wait, logger, uninterrupted
from agents.engine.log import Log
from agents.engine.progress import NeedsWholeLog
from agents.engine.records import (
    HistoryShortened,
    Input,
    ModelReplied,
    Record,
    Resumed,
    innermost,
)
from agents.engine.state import State
from agents.exceptions import StoreError
from agents.messages import Message, Reasoning
from agents.stored.differences import Bases
from agents.stored.records import add_stored, as_text, parsed, stored_form
from agents.stored.snapshot import snapshot_of, state_in
from agents.stored.summary import summary_of
from agents.stores.base import Claim, Store
from agents.stores.summary import Snapshot, Tail

SNAPSHOT_AFTER_CHARS = 12_000
"""Or as many as the last snapshot had, so that snapshots cost no more than the log does."""

_RECORDS_BETWEEN_PAUSES = 200
_LAST_TRY_SECONDS = 3
_REDACTED = '"kind":"redacted"'


@dataclass(slots=True)
class _Copy:
    log: Log = field(default_factory=Log)
    bases: Bases = field(default_factory=Bases)
    stored: int = 0
    """How many of the log's records the store is known to have."""

    last_text: str = ""
    chars: int = 0
    chars_to_snapshot: int = field(default_factory=lambda: SNAPSHOT_AFTER_CHARS)


class LogWriter:
    """Applies records at once, and returns when the store has them."""

    def __init__(self, store: Store, copy: _Copy, claim: Claim, keeps_cost: bool) -> None:
        self.log, self.claim = copy.log, claim
        self._store, self._copy, self._keeps_cost = store, copy, keeps_cost
        self._unwritten: list[str] = []
        self._unconfirmed: list[str] = []
        """The first of those, if an append of them is under way, has failed or was cancelled."""

        self._rewrites: dict[int, str] = {}
        self._lock = asyncio.Lock()
        self.is_under_way = False
        """It has begun or resumed a run."""

        self._snapshot: Snapshot | None = None
        self._failure: StoreError | None = None

    async def write(
        self, records: Sequence[Record], *, is_copy: bool = False, is_last: bool = False
    ) -> None:
        """Commit the records, unless they can share the next commit.

        Args:
            is_copy: They are another log's, whose runs this writer has not begun.
            is_last: Leave them for `finish`, which is to follow at once.
        """
        copy, bases = self._copy, self._copy.bases.copy()
        texts = [as_text(stored_form(record, bases)) for record in records]
        for record, text in zip(records, texts, strict=True):
            self.log.add([record])
            copy.bases.note(record)
            self.is_under_way |= isinstance(record, Input | Resumed) and not is_copy
            is_due = copy.chars_to_snapshot <= 0 and not is_copy
            if isinstance(record, Input) and is_due and self._is_settled():
                saved = snapshot_of(self.log.state, copy.bases, with_cost=self._keeps_cost)
                self._snapshot = Snapshot(self.log.length - 1, saved)
            copy.chars_to_snapshot -= len(text)
            copy.chars += len(text)
            self._unwritten.append(text)
        while self.log.rewritten:
            position, record = self.log.rewritten.popitem()
            self._rewrites[position] = as_text(stored_form(record))
        if is_copy or not (is_last or any(map(_goes_with_the_next, records))):
            await self._commit()

    async def finish(self) -> None:
        """Commit what has waited for the next write. There is to be none."""
        if self._unwritten:
            await self._commit(ends_claim=not self._snapshot)

    def _is_settled(self) -> bool:
        """A parked call may have whole runs inside it, and a queued message may yet be redacted."""
        state = self.log.state
        return not (state.waits or state.inbox or state.run.was_queued or state.fork)

    async def close(self) -> bool:
        """Whether the copy is worth keeping."""
        if self._unwritten:
            # The caller is being told of a failure, and has waited for the store once already.
            last_try = asyncio.create_task(self._append())
            await uninterrupted(asyncio.wait([last_try], timeout=_LAST_TRY_SECONDS))
            await cancel_and_wait(last_try)
            return False
        if self._snapshot:
            try:
                await self.claim.save_snapshot(self._snapshot, self.log.message_ids)
            except StoreError as error:
                logger.warning("A snapshot was not saved, which costs only time: %s", error)
        return not self._snapshot

    async def _commit(self, *, ends_claim: bool = False) -> None:
        """A cancel is passed on only once the records are stored."""
        try:
            await self._flush(ends_claim)
        except asyncio.CancelledError:
            with suppress(StoreError):
                await uninterrupted(self._flush())
            raise

    async def _flush(self, ends_claim: bool = False) -> None:
        """Append all that is unwritten, so that calls which finish together share one commit."""
        async with self._lock:
            if self._failure:
                raise self._failure
            try:
                await self._append(ends_claim)
            except StoreError as error:
                self._failure = error
                raise

    async def _append(self, ends_claim: bool = False) -> None:
        copy, id = self._copy, self.claim.conversation_id
        if self._unconfirmed:  # That append may have lost only its reply.
            stop = copy.stored + len(self._unconfirmed)
            if await self._store.read(id, copy.stored, stop) == self._unconfirmed:
                self._confirm()
        if texts := list(self._unwritten):
            summary = summary_of(id, self.log.state, is_under_way=self.is_under_way)
            sent, rewrites = dict(self._rewrites), dict(self._rewrites)
            for position in [each for each in rewrites if each >= copy.stored]:
                index = position - copy.stored
                texts[index] = self._unwritten[index] = rewrites.pop(position)
            self._unconfirmed = texts
            await self.claim.append(copy.stored, texts, summary, rewrites, ends_claim=ends_claim)
            self._rewrites = {
                at: new for at, new in self._rewrites.items() if new is not sent.get(at)
            }
            self._confirm()

    def _confirm(self) -> None:
        copy, texts, self._unconfirmed = self._copy, self._unconfirmed, []
        copy.stored, copy.last_text = copy.stored + len(texts), texts[-1]
        del self._unwritten[: len(texts)]


class StoredLog:
    def __init__(
        self, store: Store, conversation_id: str, check: Callable[[State], None] = lambda _: None
    ) -> None:
        """`check` raises if the conversation is not for this reader."""
        self.store, self.id, self._check = store, conversation_id, check
        self.keeps_cost = False
        """For a budget in dollars, which needs the cost of every request."""

        self._spare: list[_Copy] = []

    async def read(self) -> Log:
        """The log as committed, from its snapshot on. Be done with it before the next `await`."""
        copy = await self._borrow()
        self._spare[:] = [copy]
        self._check(copy.log.state)
        return copy.log

    async def read_whole(self, stop: int | None = None) -> Log:
        log = (await self._from_the_start(stop)).log
        self._check(log.state)
        return log

    async def follow_whole(self) -> Log:
        """As `read`, but from the first record."""
        if not self._spare or (copy := await self._borrow()).log.start:
            copy = await self._from_the_start()
        self._spare[:] = [copy]
        return copy.log

    @asynccontextmanager
    async def writing(
        self,
        wait: bool | float,
        needs_whole: Callable[[State], bool] | None = None,
        message_id: str | None = None,
        on_mail: Callable[[LogWriter], Awaitable[None]] | None = None,
    ) -> AsyncIterator[LogWriter]:
        """With the id of a message to send, the copy may be that of whoever sent the last one.

        That holds the objects which its last run gave out, so it serves only to begin another.

        Args:
            on_mail: Called first of all, if letters are waiting.
        """
        guess = self.store._cache.peek(self.id) if message_id is not None else None
        guess = guess or next(iter(self._spare), None)
        read_from = max(guess.stored - 1, 0) if guess else 0
        async with self.store.claim(self.id, wait, read_from=read_from) as claim:
            shared = None if message_id is None else self.store._cache.take(self.id)
            if shared and not shared.log.state.has_message(message_id):
                self._spare[:] = [shared]
            copy = await self._borrow(claim.tail)
            self._check(copy.log.state)
            if on_mail and claim.had_mail:
                await on_mail(LogWriter(self.store, copy, claim, self.keeps_cost))
            lacks_cost = self.keeps_cost and copy.log.state.skipped.cost_usd is None
            if lacks_cost or (needs_whole and needs_whole(copy.log.state)):
                copy = await self._from_the_start()
            writer = LogWriter(self.store, copy, claim, self.keeps_cost)
            try:
                yield writer
                await writer.finish()
            finally:
                self._spare[:] = [copy] if await writer.close() else []
                state = copy.log.state
                is_over = (
                    state.progress and state.run.outcome and not (state.waits or state.custody)
                )
                if self._spare and message_id is not None and is_over:
                    self.store._cache.put(self.id, self._spare.pop(), copy.chars)

    async def _borrow(self, tail: Tail | None = None) -> _Copy:
        """An up-to-date copy that nobody else holds, at the cost of what is new in the store.

        Args:
            tail: What has just been read, to be used if it reaches far enough back.
        """
        with suppress(NeedsWholeLog):
            if self._spare and (copy := self._spare.pop()).stored:
                if tail and tail.start < copy.stored:
                    texts = tail.records[copy.stored - 1 - tail.start :]
                else:
                    texts = await self.store.read(self.id, copy.stored - 1)
                # If not it was deleted, and perhaps begun again, or has had text taken out.
                if texts[:1] == [copy.last_text] and not any(_REDACTED in t for t in texts[1:]):
                    return await self._with(copy, texts[1:])
            if tail and (tail.snapshot or not tail.start):
                snapshot, texts = tail.snapshot, tail.records
            else:
                snapshot, texts = await self.store.read_latest(self.id)
            if snapshot:
                return await self._with(_from_snapshot(snapshot, texts), texts[1:])
            return await self._with(_Copy(), texts)
        return await self._from_the_start()

    async def _from_the_start(self, stop: int | None = None) -> _Copy:
        return await self._with(_Copy(), await self.store.read(self.id, 0, stop))

    async def _with(self, copy: _Copy, texts: list[str]) -> _Copy:
        for start in range(0, len(texts), _RECORDS_BETWEEN_PAUSES):
            if start:
                await asyncio.sleep(0)
            page = texts[start : start + _RECORDS_BETWEEN_PAUSES]
            with reading(self.id):
                add_stored(copy.log, map(json.loads, page), copy.bases)
            copy.stored, copy.last_text = copy.log.length, page[-1]
            copy.chars_to_snapshot -= (chars := sum(map(len, page)))
            copy.chars += chars
        return copy


def _goes_with_the_next(record: Record) -> bool:
    """Nothing outside the run comes of it: a reply with no call, or a cut that can be redone."""
    if isinstance(record, HistoryShortened):
        return not record.items
    if not isinstance(reply := innermost(record), ModelReplied) or reply.is_guarded:
        return False
    return all(isinstance(item, Message | Reasoning) for item in reply.items)


@contextmanager
def reading(conversation_id: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise StoreError(f"Conversation {conversation_id!r} cannot be read: {error}.") from error


def _from_snapshot(snapshot: Snapshot, texts: list[str]) -> _Copy:
    try:
        state, bases = state_in(snapshot.text)
        opening = parsed(json.loads(texts[0]), snapshot.position) if texts else None
    except ValueError as error:
        raise NeedsWholeLog from error
    if not isinstance(opening, Input):
        raise NeedsWholeLog
    log, chars = Log.from_snapshot(state, snapshot.position, opening), len(snapshot.text)
    return _Copy(log, bases, log.length, texts[0], chars, max(chars, SNAPSHOT_AFTER_CHARS))
