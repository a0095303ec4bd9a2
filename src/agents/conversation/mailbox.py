"""Decisions and cancels, left for whoever is running the agents, in whichever process.

A letter holds a record for the writer to write. Its sender watches the log for that record, and
writes it itself if the claim comes free first. So a letter that is lost costs only time.
"""

from __future__ import annotations

import asyncio
import json
import math
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from agents._util import cancel_and_wait, logger, uninterrupted
from agents.engine import decisions
from agents.engine.records import ApprovalDecided, Record, Stopped, innermost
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


class Letter:
    def __init__(self, log: StoredLog, record: ApprovalDecided | Stopped, grace: float = 0) -> None:
        self.run_id: str | None = None
        """The run that it is about, once there is one."""

        self._log, self._record, self._grace = log, record, grace
        self._id, self._posted_at = uuid.uuid4().hex, -math.inf
        self._looked_to = 0

    async def deliver(
        self,
        wait: float,
        is_due: Callable[[State], bool],
        write: Callable[[LogWriter], Awaitable[None]],
    ) -> None:
        """Return once the record is in the log.

        Args:
            is_due: Whether there is anything to tell a live writer yet. It raises to give up.
            write: Does what the letter asks, if there is no live writer.
        """
        deadline = time.monotonic() + wait
        try:
            while not await self._write_if_free(min(_LOOK_SECONDS, wait), write):
                log = await self._log.read()
                length, state = log.length, log.state
                try:
                    run_id = state.run.input.run_id if is_due(state) else None
                except UserError:  # That may be because the letter has had its effect.
                    if await self._has_arrived():
                        return
                    raise
                if await self._has_arrived():
                    return
                if time.monotonic() >= deadline:
                    if await self._retract():
                        raise busy(self._log.id)
                    deadline = time.monotonic() + _REPOST_SECONDS  # The writer has it in hand.
                    self._posted_at, self._id = math.inf, ""
                elif run_id:
                    await self._post(run_id, length)
        finally:
            with suppress(StoreError):
                await uninterrupted(self._retract())

    async def _write_if_free(
        self, wait: float, write: Callable[[LogWriter], Awaitable[None]]
    ) -> bool:
        async with AsyncExitStack() as claimed:
            try:
                writer = await claimed.enter_async_context(self._log.writing(wait))
            except ConversationBusyError:
                return False
            if not await self._has_arrived():
                await write(writer)
        return True

    async def _post(self, run_id: str, length: int) -> None:
        if self.run_id is None:
            self.run_id, self._looked_to = run_id, length
        if time.monotonic() - self._posted_at >= _REPOST_SECONDS:  # Whoever took it may have died.
            await self._retract()
            self._posted_at = time.monotonic()
            letter = {"run": self.run_id, "grace": self._grace, "record": stored_form(self._record)}
            await self._log.store.post(self._log.id, self._id, json.dumps(letter))

    async def _retract(self) -> bool:
        is_posted = self.run_id and self._id
        return not is_posted or await self._log.store.retract(self._log.id, self._id)

    async def _has_arrived(self) -> bool:
        if self.run_id is None:
            return False
        texts = await self._log.store.read(self._log.id, self._looked_to)
        records = map(innermost, records_in(self._log.id, texts, self._looked_to))
        self._looked_to += len(texts)
        return any(self._is_mine(record) for record in records)

    def _is_mine(self, record: Record) -> bool:
        # Two people may cancel together, but only one of two like decisions was taken.
        is_cancel = isinstance(record, Stopped)
        return record == self._record and (is_cancel or record.at == self._record.at)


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
        self._loop, self._is_resumed, self._is_reading = (
            asyncio.get_running_loop(),
            is_resumed,
            False,
        )

    def on_mail(self) -> None:
        self._loop.call_soon_threadsafe(self._start_reading)

    def _start_reading(self) -> None:
        if self.is_open and not self._is_reading:
            self._is_reading = True
            self.tasks.append(asyncio.create_task(self._read()))

    async def _read(self) -> None:
        try:
            while self.is_open and (letters := await self._claim.take_mail()):
                for letter in letters:
                    await self._act_on(letter)
        except StoreError as error:  # The run meets it too, at its next write.
            logger.debug("The mail could not be read: %s", error)
        finally:
            self._is_reading = False

    async def _act_on(self, text: str) -> None:
        run = self._run
        try:
            letter = json.loads(text)
            record, run_id, grace = parsed(letter["record"], 0), letter["run"], letter["grace"]
        except (ValueError, LookupError, TypeError):
            logger.warning("A letter that this release cannot read was dropped.")
            return
        is_driving = self.is_open and (run.has_begun or self._is_resumed)
        if not is_driving or run_id != run.state.run.input.run_id:
            return
        if isinstance(record, ApprovalDecided):
            with suppress(UserError):  # Its sender finds out from the log.
                await run.write(decisions.decide(run.state, run.roster, record))
        elif not run.is_cancelled:
            run.is_cancelled = True
            self.tasks.append(asyncio.create_task(self._interrupt(grace)))

    async def _interrupt(self, grace: float) -> None:
        """Nothing new begins now. Cut off what goes on, once that would leave no call in doubt."""
        deadline = time.monotonic() + grace
        while time.monotonic() < deadline and any(
            not (nest.can_be_entered_again and nest.call.nested) for nest in self._run.tools_at_work
        ):
            await asyncio.sleep(_TOOL_POLL_SECONDS)
        if self.is_open:
            self._interrupter.reschedule(0)
