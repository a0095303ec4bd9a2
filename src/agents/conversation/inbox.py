"""Gets a message its run: in turn, after any that were stored while the conversation was busy."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from agents._core.failure import Failure
from agents._core.util import cancel_and_wait, logger
from agents.conversation.core import TurnOptions
from agents.conversation.letters import Enqueue
from agents.conversation.runs import ContextHolder, StoredRun, was_cancelled
from agents.conversation.staff import Staff
from agents.engine.driver import Opening, take_up
from agents.engine.log import Log
from agents.engine.records import Blocked, Queued, Stopped, Unqueued
from agents.engine.run import Hosting, Run
from agents.engine.state import State
from agents.engine.steps import next_step
from agents.exceptions import (
    ConversationBusyError,
    InputGuardrailTripwireTriggered,
    MessageIdReusedError,
    MessageQueuedError,
    RunCancelledError,
    StoreError,
    UserError,
)
from agents.messages import Item
from agents.stored.context import as_given, saved
from agents.stored.log import LogWriter
from agents.stored.summary import inbox_is_due, messages_come_first
from agents.stores.base import patience_for

IfBusy: TypeAlias = Literal["queue", "steer", "interrupt", "reject", "wait"]

_STORE_SECONDS = 5


class Inbox(Staff):
    _restart: bool

    async def _send(
        self, run: Run, opening: Opening, if_busy: IfBusy, options: TurnOptions[Any]
    ) -> None:
        await self._configure(run)
        if if_busy == "interrupt":
            await self._interrupt_for(opening.message_id)
        async with self._in_turn(opening, if_busy, options) as (writer, own):
            inbox = writer.log.state.inbox
            try:
                first = inbox.get(own.message_id, own)
                for earlier in [each for each in _in_order(inbox) if each.at < first.at]:
                    await self._run_queued(writer, earlier)
                is_known = own.message_id in inbox or own.message_id in writer.log.message_ids
                id = own.message_id if is_known else opening.message_id
                opening = replace(opening, message_id=id)
                await self._run(run, writer, opening, options, self._contexts, is_last=True)
            finally:
                if own.message_id in inbox and inbox[own.message_id] == own:
                    with suppress(StoreError):  # Its sender is being told why it had no run.
                        await writer.write([Unqueued(own.message_id)])

    async def _resume(self, run: Run, options: TurnOptions[Any]) -> None:
        await self._configure(run)
        asked_at = run.hosting.asked_at if run.hosting else None
        if asked_at is None:
            asked_at = info.record_count if (info := await self.info()) else 0
        async with self._writing(self._wait, self._needs_whole) as writer:
            state = writer.log.state
            run.check_cancelled()
            if not state.progress:
                raise UserError(f"Conversation {self.id!r} has nothing to resume. Send a message.")
            if (
                state.inbox
                and (state.run.stopped or not next_step(state))
                and not options.get("resolve")
            ):
                *earlier, last = _in_order(state.inbox)
                for queued in earlier:
                    await self._run_queued(writer, queued)
                if last.message_id in state.inbox:  # If not, it has joined one of those runs.
                    return await self._run_queued(writer, last, run)
            for queued in _in_order(state.inbox) if messages_come_first(state) else ():
                await self._run_queued(writer, queued)
            stored = self._stored_run(run, writer)
            stored.load_context(options, is_send=False)
            return await stored.resume(options, asked_at)

    async def _regenerate(
        self, run: Run, edited: str | tuple[Item, ...] | None, options: TurnOptions[Any]
    ) -> None:
        await self._configure(run)
        async with self._writing(self._wait, lambda state: True) as writer:
            state = writer.log.state
            last = state.progress
            since = state.transcript[last.before.transcript_length :] if last else []
            if not last or last.input.is_automatic or state.inbox or last.steered:
                raise UserError(
                    "Only the last message can be answered again, and only if nothing has followed "
                    "it. Send a new one, or use fork()."
                )
            if state.custody or last.has_news or any(entry.posted for entry in since):
                raise UserError(
                    "Staff have had the conversation since that message. Send a new one."
                )
            if (
                edited is None
                and isinstance(last.outcome, Blocked)
                and last.outcome.stage == "input"
            ):
                raise UserError("That message was blocked. Give another in its place.")
            if any(f.call.has_run and f.call.deferred for f in state.open_calls(parked=False)):
                raise UserError(
                    "A call for that message has begun, and would be made again. First give its "
                    "result and resume(), or withdraw() it."
                )
            input = last.input.input if edited is None else edited
            stored = self._stored_run(run, writer)
            stored.load_context(options, is_send=True)
            await stored.replace_last(Opening(input, last.input.agent, replaces_last=True), options)

    async def _recover(self, context: Callable[[], Awaitable[Any]]) -> None:
        self._hosting = Hosting()
        await self._configure(run := self._new_run({}))
        async with self._writing(False, self._needs_whole) as writer:
            state = writer.log.state
            await self._stored_run(run, writer).recover(context)
            try:
                for queued in _in_order(state.inbox) if inbox_is_due(state) else ():
                    self._contexts.value = await context()
                    await self._run_queued(writer, queued)
            except Exception as error:  # The message is kept, for the next send or resume.
                await writer.write([Stopped("failed", "recovery_failed", Failure.of(error).reason)])
                raise

    @asynccontextmanager
    async def _in_turn(
        self, opening: Opening, if_busy: IfBusy, options: TurnOptions[Any]
    ) -> AsyncIterator[tuple[LogWriter, Queued]]:
        """Take the claim. If that means waiting, have the writer store the message meanwhile."""
        wait = False if if_busy == "reject" else self._wait
        is_stored = bool(wait) and if_busy != "wait"
        id = uuid.uuid4().hex if opening.message_id is None else opening.message_id
        own = Queued(id, opening.input, if_busy == "steer", opening.drops_unanswered)

        def needs_whole(state: State) -> bool:
            return self._needs_whole(state, opening.drops_unanswered)

        async with AsyncExitStack() as claimed:

            def claim(wait: bool | float) -> Awaitable[LogWriter]:
                return claimed.enter_async_context(self._writing(wait, needs_whole, id))

            try:
                writer = await claim(False if is_stored else wait)
            except ConversationBusyError:
                if not is_stored:
                    raise
                writer = await self._wait_in_line(own := self._with_context(own, options), claim)
            yield writer, own

    async def _wait_in_line(
        self, own: Queued, claim: Callable[[bool | float], Awaitable[LogWriter]]
    ) -> LogWriter:
        had_begun = False

        async def store_it() -> None:
            nonlocal had_begun
            had_begun = bool(await self.store.info(self.id))
            await self._enqueue(own, max(patience_for(self._wait), _STORE_SECONDS))

        storing = asyncio.create_task(store_it())
        try:
            writer = await claim(self._wait)
        except ConversationBusyError:
            await storing
            raise MessageQueuedError(own.message_id) from None
        finally:
            await cancel_and_wait(storing)
        if had_begun and not writer.log.length:
            raise RunCancelledError("The conversation was deleted while this message waited.")
        return writer

    def _with_context(self, queued: Queued, options: TurnOptions[Any]) -> Queued:
        holder = self._contexts
        if (given := options.get("context", holder.value)) is None or not holder.is_shared:
            return queued
        context = saved(given)
        return replace(queued, context=context.data, context_type=context.type)

    async def _store_message(self, message: Any, message_id: str, drops: bool = False) -> None:
        """Offer a message to the run under way, before a fleet is asked to answer it in turn."""
        if (info := await self.info()) and info.has_writer:
            queued = Queued(message_id, Opening.of(message, "").input, True, drops)
            with suppress(ConversationBusyError):
                await self._enqueue(queued, _STORE_SECONDS)

    async def _enqueue(self, queued: Queued, wait: float) -> None:
        if await self._position_of(queued.message_id) is None:  # Or it could steer a second run.
            await Enqueue(self._log, queued).store(wait)

    async def _interrupt_for(self, message_id: str | None) -> None:
        """A message that is sent again must not cancel its own run, or a later one."""
        if message_id is None or await self._position_of(message_id) is None:
            await self._stop_agents()

    async def _run_queued(self, writer: LogWriter, queued: Queued, run: Run | None = None) -> None:
        """Nobody here is waiting for it, unless `run` is given. How it ends is in the log."""
        state, id = writer.log.state, queued.message_id
        if id not in state.inbox:  # It has joined the run before.
            return
        contexts = ContextHolder(self._contexts.value, self._contexts.is_stored)
        contexts.is_users = queued.context is not None
        if queued.context is not None:
            try:
                contexts.value = as_given(queued.context_type, queued.context, contexts.value)
            except UserError:
                if self._hosting or contexts.value is None:
                    raise  # Otherwise the same user has since sent a newer context, which will do.
        if not (own := run):
            await self._configure(own := self._new_run({}))
        opening = Opening(queued.input, own.entry.name, None, id, False, queued.drops_unanswered)
        try:
            await self._run(own, writer, opening, {}, contexts)
        except Exception as error:
            is_refused = isinstance(error, InputGuardrailTripwireTriggered | MessageIdReusedError)
            if id in state.inbox and is_refused:
                await writer.write([Unqueued(id)])
            if run or id in state.inbox or isinstance(error, StoreError):
                raise
            logger.warning("A queued message in conversation %r failed.", self.id, exc_info=error)
        if id in state.inbox:  # It had had its run long before.
            await writer.write([Unqueued(id)])

    async def _run(
        self,
        run: Run,
        writer: LogWriter,
        opening: Opening,
        options: TurnOptions[Any],
        contexts: ContextHolder,
        *,
        is_last: bool = False,
    ) -> None:
        stored, state = StoredRun(run, writer, contexts, is_last=is_last), writer.log.state
        earlier = await self._earlier_send(writer.log, opening)
        if earlier or (state.progress and not state.run.outcome):
            run.check_cancelled()  # It was withdrawn while it waited, so it displaces nothing.
        stored.load_context(options, is_send=True)
        if earlier is None:
            along = (self._owned,) if self._owned and not state.progress else ()
            await stored.send(replace(opening, along=along), options, self._restarts)
        elif earlier is state and not state.run.outcome:
            await stored.resume(options, run.hosting.asked_at if run.hosting else None)
        else:
            run.state, run.is_overtaken = earlier, earlier is not state
            run.context.usage.add(earlier.run.usage)
            take_up(run)

    def _restarts(self, state: State) -> bool:
        # A returning handoff is owed its return, so it holds even against `restart`.
        is_held = state.custody or (state.progress and state.run.holds_agent)
        return self._restart and not (is_held or any(frame.returns for frame in state.frames))

    def _needs_whole(self, state: State, drops: bool = False) -> bool:
        drops = drops or any(each.drops_unanswered for each in state.inbox.values())
        return state.needs_whole_log(
            self._restarts(state) or (self._restart and bool(state.inbox)), drops
        )

    async def _earlier_send(self, log: Log, opening: Opening) -> State | None:
        """If this message has been sent before, the state at the end of its run."""
        id, state = opening.message_id, log.state
        if id is None or not state.progress:
            return None
        if id in state.inbox and state.inbox[id].input != opening.input:
            raise _reused(id)
        if id not in _messages_of(state):
            position = log.message_ids.get(id)
            if position is None and log.start:
                position = await self.store.find_message(self.id, id)
            if position is None:
                return None
            state = (await self._log.read_whole(await self._end_of_run(position, log.length))).state
        if _messages_of(state)[id] != opening.input and not state.run.is_redacted:
            raise _reused(id)
        if was_cancelled(state):
            raise RunCancelledError(f"The run for message {id!r} was cancelled.")
        return state


def _in_order(inbox: dict[str, Queued]) -> list[Queued]:
    return sorted(inbox.values(), key=lambda each: each.at)


def _messages_of(state: State) -> dict[str | None, object]:
    run = state.run
    return {run.input.message_id: run.input.input} | {e.message_id: e.input for e in run.steered}


def _reused(id: str) -> MessageIdReusedError:
    return MessageIdReusedError(f"message_id {id!r} was used for another message.")
