"""The contract that every store keeps."""

from __future__ import annotations

import asyncio
import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Self

from agents._core.numbers import check_count
from agents.exceptions import ClaimLostError, ConversationBusyError, StoreError, UserError
from agents.stores.summary import (
    ConversationInfo,
    PendingApproval,
    Snapshot,
    Status,
    Summary,
    check_status,
)
from agents.stores.turns import Turns

MAX_ID_CHARS = 512
MAX_APPEND_CHARS = 100_000_000
MAX_SECONDS = 86_400
_MAX_COUNT = 2**63 - 1
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Claim:
    """The right to append to one conversation, until the block of `Store.claim` ends."""

    def __init__(self, store: Store, conversation_id: str, token: str) -> None:
        self.conversation_id = conversation_id
        self._store = store
        self._token = token
        self._ended = False

    async def append(self, position: int, records: Sequence[str], summary: Summary) -> None:
        """Add the records and replace the summary: all of it or none, and durably on return.

        `position` is the index of the first new record, which must be the length of the log.
        """
        self._check_held()
        check_count("position", position, least=0, most=_MAX_COUNT)
        if isinstance(records, str) or not all(isinstance(record, str) for record in records):
            raise UserError("Records are a list of strings, each of them JSON text.")
        if sum(map(len, records)) > MAX_APPEND_CHARS:
            raise StoreError(
                f"One append holds at most {MAX_APPEND_CHARS:,} characters. "
                "Keep large files elsewhere and refer to them."
            )
        await self._store._append(self.conversation_id, self._token, position, records, summary)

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


class Store(ABC):
    """Keeps an append-only log of JSON text, and a summary, for each conversation.

    One store may be used from any number of tasks, threads and event loops.
    """

    def __init__(self) -> None:
        self._turns = Turns()
        self._closed = False
        self._mail_watchers: dict[str, Callable[[], None]] = {}

    @asynccontextmanager
    async def claim(self, conversation_id: str, wait: bool | float = True) -> AsyncIterator[Claim]:
        """Be the conversation's only writer for the length of the block.

        If it has a writer, wait: without limit (`True`), for some seconds, or not at all
        (`False`), and then raise `ConversationBusyError`. Claims do not nest.
        """
        check_id(conversation_id)
        self._check_open()
        patience = patience_for(wait)
        deadline = time.monotonic() + patience
        with self._turns.queued(conversation_id) as at_front:
            try:
                async with asyncio.timeout(None if math.isinf(patience) else patience):
                    await at_front.wait()
            except TimeoutError:
                raise busy(conversation_id) from None
            self._check_open()
            async with self._exclusive(conversation_id, deadline) as token:
                claim = Claim(self, conversation_id, token)
                try:
                    yield claim
                finally:
                    claim._ended = True

    async def read(
        self, conversation_id: str, start: int = 0, stop: int | None = None
    ) -> list[str]:
        """The records from index `start` up to `stop`. An unknown conversation has none."""
        check_id(conversation_id)
        check_count("start", start, least=0, most=_MAX_COUNT)
        stop = _MAX_COUNT if stop is None else stop
        check_count("stop", stop, least=0, most=_MAX_COUNT)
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
    ) -> list[ConversationInfo]:
        """A page of conversations, the last written first.

        Args:
            search: Plain text to find in the id or the title, in any case.
            in_doubt: Only those with calls in doubt.
        """
        if status is not None:
            check_status(status)
        check_count("limit", limit, least=0, most=_MAX_COUNT)
        check_count("offset", offset, least=0, most=_MAX_COUNT)
        self._check_open()
        return await self._conversations(status, (search or "").casefold(), in_doubt, limit, offset)

    async def approvals(
        self, conversation_id: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[PendingApproval]:
        """The calls that wait for a decision and have not expired, the oldest first."""
        if conversation_id is not None:
            check_id(conversation_id)
        limit = _MAX_COUNT if limit is None else limit
        check_count("limit", limit, least=0, most=_MAX_COUNT)
        check_count("offset", offset, least=0, most=_MAX_COUNT)
        self._check_open()
        return await self._approvals(conversation_id, limit, offset)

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
            await self._delete(conversation_id, claim._token)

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

    @abstractmethod
    def _exclusive(self, conversation_id: str, deadline: float) -> AbstractAsyncContextManager[str]:
        """Keep other store objects' writers out, and give the token that writes must show."""

    @abstractmethod
    async def _append(
        self,
        conversation_id: str,
        token: str,
        position: int,
        records: Sequence[str],
        summary: Summary,
    ) -> None: ...

    @abstractmethod
    async def _read(self, conversation_id: str, start: int, stop: int) -> list[str]: ...

    @abstractmethod
    async def _info(self, conversation_id: str) -> ConversationInfo | None: ...

    @abstractmethod
    async def _conversations(
        self, status: Status | None, search: str, in_doubt: bool, limit: int, offset: int
    ) -> list[ConversationInfo]: ...

    @abstractmethod
    async def _approvals(
        self, conversation_id: str | None, limit: int, offset: int
    ) -> list[PendingApproval]:
        """By the time of asking, then by conversation, then in the summary's order."""

    @abstractmethod
    async def _check(self) -> None: ...

    @abstractmethod
    async def _due(self, team: str, limit: int) -> list[str]:
        """The longest due first."""

    @abstractmethod
    async def _read_latest(self, conversation_id: str) -> tuple[Snapshot | None, list[str]]: ...

    @abstractmethod
    async def _save_snapshot(
        self, conversation_id: str, token: str, snapshot: Snapshot, messages: Mapping[str, int]
    ) -> None: ...

    @abstractmethod
    async def _find_message(self, conversation_id: str, message_id: str) -> int | None: ...

    @abstractmethod
    async def _post(self, conversation_id: str, letter_id: str, text: str) -> None: ...

    @abstractmethod
    async def _retract(self, conversation_id: str, letter_id: str) -> bool: ...

    @abstractmethod
    async def _take_mail(self, conversation_id: str, token: str) -> list[str]: ...

    @abstractmethod
    async def _delete(self, conversation_id: str, token: str) -> None: ...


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
    if (
        not isinstance(conversation_id, str)
        or not 0 < len(conversation_id) <= MAX_ID_CHARS
        or _UNSTORABLE.search(conversation_id)
    ):
        raise UserError(
            f"A conversation's id is text of 1 to {MAX_ID_CHARS} characters with no NUL or lone "
            f"surrogate, not {conversation_id!r:.80}."
        )
