"""Decisions, results, messages and cancels, left for whichever process is running the agents.

A letter holds a record for the writer to write. Its sender watches the log for that record, and
writes it itself if the claim comes free first. So a letter that is lost costs only time.
"""

from __future__ import annotations

import asyncio
import json
import math
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from agents._core.util import Json, cancel_and_wait, logger, uninterrupted
from agents.engine import decisions
from agents.engine.deferral import giving
from agents.engine.records import (
    ApprovalDecided,
    Posted,
    Queued,
    Record,
    ResultGiven,
    Stopped,
    innermost,
)
from agents.engine.run import Run
from agents.engine.state import State
from agents.exceptions import ConversationBusyError, StoreError, UserError
from agents.stored.log import LogWriter, StoredLog
from agents.stored.pages import records_in
from agents.stored.records import parsed, stored_form
from agents.stores.base import Claim, busy

_LOOK_SECONDS = 0.1
_REPOST_SECONDS = 2
_TOOL_POLL_SECONDS = 0.02


class Letter(ABC):
    """Gets a record into the log: by way of the live writer, or if there is none, directly."""

    def __init__(self, log: StoredLog, record: Record, **terms: float) -> None:
        self.log, self.record, self._terms = log, record, terms
        self.since: list[Record] = []
        """What has been written since it was first posted."""

        self._id = ""
        self._position: int | None = None
        self._posted: tuple[str, float] | None = None
        """For which run, and when."""

    @abstractmethod
    def is_due(self, state: State) -> bool:
        """Whether there is anything to tell a live writer yet. Raises `UserError` to give up."""

    @abstractmethod
    async def write(self, writer: LogWriter) -> None:
        """Do what the letter asks."""

    def is_mine(self, record: Record) -> bool:
        return record == self.record and record.at == self.record.at

    async def deliver(self, wait: float) -> None:
        """Return once the record is in the log."""
        deadline = time.monotonic() + wait
        try:
            while not await self._write_if_free(min(_LOOK_SECONDS, wait) if self._posted else 0):
                log = await self.log.read()
                length, state = log.length, log.state
                if await self._has_arrived():
                    return
                is_late = time.monotonic() >= deadline
                # If it cannot be taken back then the writer has it in hand, and gets a moment more.
                if is_late and (
                    await self._retract() or time.monotonic() > deadline + _REPOST_SECONDS
                ):
                    raise busy(self.log.id)
                if not is_late and self.is_due(state):
                    await self._post(state.run.input.run_id, length)
                elif not self._posted:
                    await asyncio.sleep(_TOOL_POLL_SECONDS)
        finally:
            with suppress(StoreError):
                await uninterrupted(self._retract())

    async def _write_if_free(self, wait: float) -> bool:
        async with AsyncExitStack() as claimed:
            try:
                writer = await claimed.enter_async_context(self.log.writing(wait))
            except ConversationBusyError:
                return False
            if not await self._has_arrived():
                await self.write(writer)
        return True

    async def _post(self, run_id: str, length: int) -> None:
        posted_for, at = self._posted or ("", -math.inf)
        # It is posted again from time to time, as whoever took it may have died.
        if posted_for != run_id or time.monotonic() - at >= _REPOST_SECONDS:
            await self._retract()
            self._id, self._posted = uuid.uuid4().hex, (run_id, time.monotonic())
            self._position = length if self._position is None else self._position
            letter = {"run": run_id, "terms": self._terms, "record": stored_form(self.record)}
            await self.log.store.post(self.log.id, self._id, json.dumps(letter))

    async def _retract(self) -> bool:
        return not self._posted or await self.log.store.retract(self.log.id, self._id)

    async def _has_arrived(self) -> bool:
        if self._position is None:
            return False
        position = self._position + len(self.since)
        new = records_in(self.log.id, await self.log.store.read(self.log.id, position), position)
        self.since += new
        return any(self.is_mine(innermost(record)) for record in new)


async def store_waiting_messages(writer: LogWriter) -> None:
    """Those that the last writer left unread, which are to be answered before a later one."""
    state = writer.log.state
    if state.progress:
        for record, _, _ in filter(None, map(_opened, await writer.claim.take_mail())):
            if isinstance(record, Queued) and not state.has_message(record.message_id):
                await writer.write([record])


def _opened(text: str) -> tuple[Record, str, Json] | None:
    """A letter's record, the id of the run that it is for, and its terms."""
    try:
        letter = json.loads(text)
        return parsed(letter["record"], 0), letter["run"], letter["terms"]
    except (ValueError, LookupError, TypeError):
        logger.warning("A letter that this release cannot read was dropped.")
        return None


@asynccontextmanager
async def reading_mail(run: Run, claim: Claim, *, is_resumed: bool) -> AsyncIterator[None]:
    """Act on letters while a run is driven. A cancel ends the block with `RunCancelledError`."""
    interrupter = asyncio.timeout(None)
    mailbox = _Mailbox(run, claim, interrupter, is_resumed)
    try:
        async with interrupter:
            try:
                with claim.watching_mail(mailbox.on_mail):
                    yield
            finally:
                mailbox.is_open = False
    except TimeoutError:
        if not interrupter.expired():
            raise
    finally:
        await cancel_and_wait(*mailbox.tasks)
    if not run.state.run.outcome:
        run.check_cancelled()


class _Mailbox:
    def __init__(
        self, run: Run, claim: Claim, interrupter: asyncio.Timeout, is_resumed: bool
    ) -> None:
        self.is_open = True
        self.tasks: list[asyncio.Task[None]] = []
        self._run, self._claim, self._interrupter = run, claim, interrupter
        self._is_resumed, self._is_reading = is_resumed, False
        self._loop = asyncio.get_running_loop()

    def on_mail(self) -> None:
        self._loop.call_soon_threadsafe(self._start_reading)

    def _start_reading(self) -> None:
        if self.is_open and not self._is_reading:
            self._is_reading = True
            self.tasks.append(asyncio.create_task(self._read()))

    async def _read(self) -> None:
        try:
            while self.is_open and (letters := await self._claim.take_mail()):
                for letter in filter(None, map(_opened, letters)):
                    await self._act_on(*letter)
        except StoreError as error:  # The run meets it too, at its next write.
            logger.debug("The mail could not be read: %s", error)
        finally:
            self._is_reading = False

    async def _act_on(self, record: Record, run_id: str, terms: Json) -> None:
        run = self._run
        is_driving = self.is_open and (run.has_begun or self._is_resumed)
        if isinstance(record, Queued) and self.is_open and run.state.progress:
            if not run.state.has_message(record.message_id):
                await run.write([record])
            return
        if not is_driving or run_id != run.state.run.input.run_id:
            return
        if isinstance(record, ApprovalDecided):
            with suppress(UserError):  # Its sender finds out from the log.
                await run.write(decisions.decide(run.state, run.roster, record))
        elif isinstance(record, ResultGiven):
            with suppress(UserError):
                await run.write(giving(run.state, record))
        elif isinstance(record, Posted):
            await run.write([record])
        elif isinstance(record, Stopped):
            run.is_cancelled |= not (terms["keeps_message"] and run.state.run.is_unchecked)
            self.tasks.append(asyncio.create_task(self._interrupt(terms["grace"])))

    async def _interrupt(self, grace: float) -> None:
        """Nothing new begins now. Cut off what goes on, once that would leave no call in doubt."""
        run, deadline = self._run, time.monotonic() + grace
        while not run.is_cancelled and time.monotonic() < deadline and run.state.run.is_unchecked:
            await asyncio.sleep(_TOOL_POLL_SECONDS)
        run.is_cancelled = True
        while time.monotonic() < deadline and any(
            not (nest.can_be_entered_again and nest.is_running_agents)
            for nest in self._run.tools_at_work
        ):
            await asyncio.sleep(_TOOL_POLL_SECONDS)
        if self.is_open and not self._interrupter.expired():
            self._interrupter.reschedule(0)
