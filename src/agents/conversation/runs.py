"""One run of a stored conversation, under the claim: its context, and the record of how it ends."""

from __future__ import annotations

import asyncio
import time
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Container,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import Any

from agents._core.failure import Failure, stored_error
from agents.agent import Agent
from agents.conversation.mailbox import reading_mail
from agents.engine import decisions, learning, staff
from agents.engine.driver import Opening, begin, drive, take_up
from agents.engine.handoff import asking_human, hand_off
from agents.engine.records import (
    Answered,
    Owned,
    Parked,
    Queued,
    Record,
    Resumed,
    RetryAllowed,
    Stopped,
    Yielded,
    innermost,
)
from agents.engine.rollback import give_up, owes_rollback
from agents.engine.run import Run, Writer
from agents.engine.state import State
from agents.engine.steps import next_step
from agents.engine.waits import can_be_parked, ready_wait
from agents.exceptions import CannotUndoError, RunCancelledError, StoreError, UserError
from agents.stored.context import ContextKeeper, UnstoredContext, as_given, set_fields
from agents.stored.log import LogWriter
from agents.stored.summary import messages_come_first

MAX_RECOVERIES = 5
RETRY_SECONDS = 5.0
"""Before the second attempt. It doubles after each."""


def cancellation() -> Stopped:
    return Stopped("cancelled", RunCancelledError.code, RunCancelledError.public_message)


def was_cancelled(state: State) -> bool:
    """By `cancel`, and not by the cancelling of a task."""
    stopped = state.run.stopped if state.progress else None
    return bool(stopped and stopped.code == RunCancelledError.code)


class ContextHolder:
    """The context of one `Conversation` object, from one run to the next."""

    def __init__(self, value: Any, is_stored: bool) -> None:
        self.value, self.keeper = value, (ContextKeeper if is_stored else UnstoredContext)(value)
        self.is_stored, self.is_users = is_stored, True
        """If not, staff are sending for the user, and theirs counts only for a first message."""

    @property
    def is_shared(self) -> bool:
        """Whether a message that is stored for later takes its sender's context along."""
        return self.is_stored and self.is_users


class StoredRun:
    BECAUSE = "the run was cancelled"

    def __init__(
        self, run: Run, writer: LogWriter, contexts: ContextHolder, *, is_last: bool = False
    ) -> None:
        """`is_last` says that the writer finishes as soon as this run has ended."""
        self._run, self._writer, self._contexts = run, writer, contexts
        self._is_last, self._is_recovery = is_last, False
        run.state, run.write = writer.log.state, self.write
        run.in_earlier_context = self._in_earlier_context
        run.take_context_of = self._take_context_of
        run.change_context = lambda fields: set_fields(run.context.context, fields)
        run.roster.follow(run.state.arrivals.values())

    def load_context(self, options: Mapping[str, Any], *, is_send: bool) -> None:
        state, contexts = self._run.state, self._contexts
        if "context" in options:
            context = contexts.keeper.replacing(state, options["context"], is_send=is_send)
        else:
            is_send = is_send and (contexts.is_users or not state.progress)
            context = contexts.keeper.current(state, contexts.value, is_send=is_send)
        contexts.value = self._run.context.context = context

    async def send(
        self, opening: Opening, options: Mapping[str, Any], restarts: Callable[[State], bool]
    ) -> None:
        state = self._run.state
        if answers := await self._resolutions(options):
            if _retries(answers):
                raise UserError(
                    'A new message would withdraw a retry. Call resume(resolve="retry") first.'
                )
            await self.write(answers)
        await self._expire()
        if not restarts(state):
            opening = replace(opening, agent=state.holder or opening.agent)
        async with self._recording_the_end():
            await self._drive(replace(opening, restarts=restarts(state)), None)

    async def replace_last(self, opening: Opening, options: Mapping[str, Any]) -> None:
        if answers := await self._resolutions(options):
            await self.write(answers)
        async with self._recording_the_end():
            await self._drive(opening, None)

    async def resume(self, options: Mapping[str, Any], asked_at: int | None) -> None:
        """`asked_at` is the log's length when this was asked for."""
        run, state = self._run, self._run.state
        stopped = None if state.run.outcome else state.run.stopped
        if stopped and asked_at is not None and self._writer.log.stopped_at >= asked_at:
            self._refuse_to_revive(stopped)
        answers = await self._resolutions(options)
        if answers or "context" in options:  # That is stored even if there is nothing else to do.
            await self.write(answers)
        if was_cancelled(state) and answers and not _retries(answers):
            # They held up its rollback, and ask for no more.
            await self.cancel()
            take_up(run)
        elif was_cancelled(state) and not answers and ready_wait(state, may_have_effects=True):
            await self._make_calls(
                ()
            )  # It is for that call's sake, and not to take the cancel back.
        elif was_cancelled(state) and run.agent.turns_taken_by == "code":
            raise RunCancelledError("A pattern that was cancelled cannot go on. Send a message.")
        else:
            async with self._recording_the_end():
                await self._carry_on(Resumed())

    def _refuse_to_revive(self, stopped: Stopped) -> None:
        if stopped.status == "failed":
            raise stored_error(stopped.code, stopped.reason)
        if not (self._run.stop_after_turn and stopped.code == "stopped_after_turn"):
            raise RunCancelledError(stopped.reason)

    async def recover(self, context: Callable[[], Awaitable[Any]]) -> None:
        """Go on with a run that nobody is waiting for, unless it has been seen to meanwhile."""
        state, self._is_recovery = self._run.state, True
        if state.progress and state.run.stopped and not state.run.stopped.retry_at:
            if late := _expired(state):  # Its deadlines pass, and it stays as it is.
                await self._writer.write(late)
            return
        if not _needs_recovery(state) or messages_come_first(state):
            return
        if state.run.recoveries >= MAX_RECOVERIES:
            reason = f"Its process stopped during each of {MAX_RECOVERIES} attempts to finish it."
            await self._writer.write([Stopped("failed", "recovery_failed", reason)])
            return
        async with self._recording_the_end():
            await self._writer.write([Resumed(is_recovery=True)])  # First, so that it counts.
            self._contexts.value = await context()
            self.load_context({}, is_send=False)
            await self._carry_on(None)

    async def transfer(
        self, target: Agent[Any], by: str, owned: Owned | None, *, corrects: bool
    ) -> None:
        run, state = self._run, self._run.state
        if corrects and state.progress and run.agent is not target:
            await learning.tell_of_transfer(run, target)
        if not state.progress or not state.run.outcome:
            along: tuple[Record, ...] = (
                Yielded(),
                *([owned] if owned and not state.progress else []),
            )
            await begin(
                run, Opening((), state.holder or run.entry.name, is_automatic=True, along=along)
            )
        if run.agent is not target:
            await run.record(
                directed := staff.direction(state, run.roster.key(target), by, holds=True)
            )
            await hand_off(run, state.call(directed.call.call_id))
        if target.turns_taken_by == "human":
            await run.record(asking_human(run))

    async def undo(self, undos: Sequence[Record]) -> None:
        state = self._run.state
        if (
            not state.run.outcome
            and self._run.agent.turns_taken_by != "model"
            and not was_cancelled(state)
        ):
            raise CannotUndoError(
                "A pattern or a remote agent is at work. Resume or cancel it first."
            )
        await self._make_calls(undos)

    async def _make_calls(self, along: Sequence[Record]) -> None:
        """In a run of their own, in which no agent speaks."""
        holder = self._run.state.holder
        opening = Opening((), holder, is_automatic=True, is_silent=True, along=tuple(along))
        async with self._recording_the_end():
            await self._drive(opening, None)

    async def cancel(self) -> None:
        await end_as_cancelled(self._run.state, self.give_up, self.write)

    async def give_up(self, sparing: Container[str] = ()) -> list[Record]:
        self._run.is_cancelled = False  # Or a rollback could not begin.
        return await give_up(self._run, self.BECAUSE, sparing)

    async def _expire(self) -> None:
        if late := _expired(self._run.state):
            await self.write(late)

    async def _carry_on(self, resumed: Resumed | None) -> None:
        """If the last run is over and something has happened since, that gets a run of its own."""
        state = self._run.state
        if state.run.outcome:
            await self._expire()
        if state.run.outcome and (state.run.has_news or ready_wait(state, may_have_effects=True)):
            await self._drive(Opening((), state.agent, is_automatic=True), None)
        else:
            await self._drive(None, resumed)

    async def _drive(self, opening: Opening | None, resumed: Resumed | None) -> None:
        run = self._run
        if not opening:
            run.context.usage.add(run.state.run.usage)
        async with reading_mail(run, self._writer.claim, is_resumed=not opening):
            await drive(run, opening, resumed)
        if run.stop_after_turn and next_step(run.state):
            reason = "The program that began it stopped it after a turn."
            await self._stop(Stopped("cancelled", "stopped_after_turn", reason))

    @asynccontextmanager
    async def _recording_the_end(self) -> AsyncIterator[None]:
        hosting = self._run.hosting
        try:
            yield
        except asyncio.CancelledError:
            if not hosting:
                reason = "The task that was running it was cancelled."
                await self._stop(Stopped("cancelled", "interrupted", reason))
            raise
        except Exception as error:
            if self._run.is_cancelled and isinstance(error, RunCancelledError):
                await self.cancel()
            elif not (hosting and hosting.will_retry and Failure.of(error).is_retryable):
                await self._stop(self._failure(error))
            raise

    def _failure(self, error: Exception) -> Stopped:
        failure, progress = Failure.of(error), self._run.state.progress
        attempts = progress.recoveries if progress else 0
        # A caller who has been told of a failure does not expect the work to be done after all.
        is_retried = self._is_recovery and failure.is_retryable and attempts < MAX_RECOVERIES
        retry_at = time.time() + RETRY_SECONDS * 2 ** (attempts - 1) if is_retried else None
        code = "internal_error" if failure.code == RunCancelledError.code else failure.code
        return Stopped("failed", code, failure.reason, retry_at)

    async def _stop(self, record: Stopped) -> None:
        # A recovery may fail before it has begun the run that it was for.
        is_early = self._is_recovery and not self._run.has_begun
        if self._writer.is_under_way and (is_early or not self._run.state.run.outcome):
            with suppress(StoreError):  # It is kept, and saved if the store comes back.
                state = self._run.state
                aside = None if decisions.in_doubt(state) else state.aside
                await self._writer.write([*([Parked(aside.call_id)] if aside else []), record])

    async def _resolutions(self, options: Mapping[str, Any]) -> list[Record]:
        state, resolve = self._run.state, options.get("resolve")
        if callable(resolve):
            resolve = await decisions.looked_up(state, resolve)
        return [] if resolve is None else decisions.resolutions(state, resolve)

    async def write(self, records: Sequence[Record]) -> None:
        """The context is saved along with each step."""
        run, contexts = self._run, self._contexts
        contexts.value = run.context.context
        changes = contexts.keeper.changes(run.state, contexts.value)
        await self._writer.write([*records, *changes], is_last=self._ends_plainly(records))

    def _ends_plainly(self, records: Sequence[Record]) -> bool:
        """With an answer that nobody is waiting to be shown, and no work left but its commit."""
        run = self._run
        match records:
            case [Answered(form="text", is_reply=True, goes_on=False)] if self._is_last:
                is_held = run.is_guarded or run.capabilities
                return not (is_held or (run.sender and run.sender.once_checked))
        return False

    def _take_context_of(self, queued: Queued) -> bool:
        """So that a right which its sender has revoked is gone before the next step."""
        state, contexts = self._run.state, self._contexts
        if queued.context is None or queued.context == state.context_given:
            return True
        try:
            given = as_given(queued.context_type, queued.context, contexts.value)
            context = contexts.keeper.current(state, given, is_send=True)
        except UserError:
            return False
        contexts.value = self._run.context.context = context
        return True

    @contextmanager
    def _in_earlier_context(self) -> Iterator[None]:
        """An undo acts for whoever made the call, and not for whoever sends the next message."""
        run, contexts = self._run, self._contexts
        keeper, new = contexts.keeper, run.context.context
        earlier = type(keeper)(new)
        if owes_rollback(run.state):
            with suppress(UserError):  # Its secrets are gone, so the new ones must do.
                run.context.context = earlier.current(run.state, new, is_send=False)
        if run.context.context is not new:
            contexts.keeper = earlier
        try:
            yield
        finally:
            contexts.keeper, run.context.context = keeper, new


def _expired(state: State) -> list[Record]:
    return [*decisions.expiries(state), *([] if state.aside else staff.timed_out(state))]


def _retries(answers: Sequence[Record]) -> bool:
    return any(isinstance(innermost(answer), RetryAllowed) for answer in answers)


async def end_as_cancelled(
    state: State, give_up: Callable[[], Awaitable[list[Record]]], write: Writer
) -> None:
    """A result that has been given is kept for the next run, and so are earlier runs' waits."""
    if state.aside and not decisions.in_doubt(state):
        await write([Parked(state.aside.call_id)])
    if state.aside:
        return await write([cancellation()])
    calls = state.turn.unfinished() if state.turn else []
    if given := [Parked(call.id) for call in calls if call.given and can_be_parked(call)]:
        await write(given)
    return await write([*await give_up(), cancellation()])


def _needs_recovery(state: State) -> bool:
    if not state.progress or decisions.in_doubt(state):
        return False
    if stopped := state.run.stopped:
        return stopped.retry_at is not None and stopped.retry_at <= time.time()
    has_ready = state.run.outcome and ready_wait(state, may_have_effects=True)
    return bool(
        next_step(state) or has_ready or decisions.expiries(state) or staff.timed_out(state)
    )
