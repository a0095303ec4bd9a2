"""One conversation's queue of commands, and the timer for its approvals.

Open workflows are replayed through this code. A change to what it schedules needs
`workflow.patched`, or a new name in `protocol`.
"""

from __future__ import annotations

import asyncio
from collections import deque
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from agents.temporal.protocol import (
    ACTIVITY,
    RUN_IS_FULL,
    UPDATE,
    WORKFLOW,
    Command,
    Outcome,
    Timer,
)

COMMANDS_PER_RUN = 100
SNOOZE_SECONDS = 600
_MAX_SNOOZES = 144
_LONGEST_BACKOFF = timedelta(minutes=1)
_LONGEST_ATTEMPT = timedelta(days=30)  # Temporal needs a limit. Heartbeats find the dead.


# No user code runs here, and the sandbox would import this package afresh for every run.
@workflow.defn(name=WORKFLOW, sandboxed=False)
class ConversationWorkflow:
    @workflow.init
    def __init__(self, timer: Timer | None) -> None:
        self._timer = timer
        self._queue: deque[tuple[Command, asyncio.Future[Outcome]]] = deque()
        self._taken = 0

    @workflow.run
    async def run(self, timer: Timer | None) -> None:
        """Ends once there is nothing to do or to wait for. The next command starts another."""
        try:
            while self._timer or not workflow.all_handlers_finished():
                await self._step()
        except asyncio.CancelledError:
            for _, answer in self._queue:
                answer.set_result(_failure("Cancelled", "The workflow was cancelled."))
            self._queue.clear()
            self._taken = COMMANDS_PER_RUN
            await workflow.wait_condition(workflow.all_handlers_finished)
            raise

    @workflow.update(name=UPDATE)
    async def submit(self, command: Command) -> Outcome:
        self._taken += 1
        answer: asyncio.Future[Outcome] = asyncio.Future()
        self._queue.append((command, answer))
        return await answer

    @submit.validator
    def _has_room(self, command: Command) -> None:
        # A caller can be answered only by the run that took its command, so a full run takes no
        # more and finishes those that it has. The client offers this one to the next run.
        if self._is_full():
            raise ApplicationError("This run of the workflow is ending.", type=RUN_IS_FULL)

    async def _step(self) -> None:
        timer = self._timer
        if timer and timer["at"] <= workflow.time():
            await self._expire(timer)
        elif self._queue:
            command, answer = self._queue[0]
            answer.set_result(await self._perform(command))
            self._queue.popleft()
        elif not workflow.all_handlers_finished():
            await workflow.wait_condition(
                lambda: bool(self._queue) or workflow.all_handlers_finished()
            )
        elif timer and self._is_full():
            workflow.continue_as_new(timer)
        elif timer:
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: bool(self._queue), timeout=timer["at"] - workflow.time()
                )

    def _is_full(self) -> bool:
        return self._taken >= COMMANDS_PER_RUN or workflow.info().is_continue_as_new_suggested()

    async def _expire(self, timer: Timer) -> None:
        self._timer = None
        fault = (await self._perform(timer["command"])).get("fault")
        # Nobody is waiting to be told and to try again, so the workflow has to.
        if fault and fault["transient"] and timer["failures"] < _MAX_SNOOZES:
            at, failures = workflow.time() + SNOOZE_SECONDS, timer["failures"] + 1
            self._timer = {**timer, "at": at, "failures": failures}

    async def _perform(self, command: Command) -> Outcome:
        outcome = await _attempts_at(command)
        if workflow.cancellation_reason() is not None:
            raise asyncio.CancelledError
        if (seconds := outcome.get("expires_in")) is not None:
            expire: Command = {**command, "method": "expire", "keywords": {}}
            self._timer = {"at": workflow.time() + seconds, "command": expire, "failures": 0}
        elif "expires_in" in outcome:
            self._timer = None
        return outcome


async def _attempts_at(command: Command) -> Outcome:
    try:
        outcome: Outcome = await workflow.execute_activity(
            ACTIVITY,
            command,
            summary=command["method"],
            start_to_close_timeout=_LONGEST_ATTEMPT,
            heartbeat_timeout=timedelta(seconds=command["heartbeat_timeout"]),
            retry_policy=RetryPolicy(
                maximum_attempts=command["attempts"], maximum_interval=_LONGEST_BACKOFF
            ),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
    except ActivityError as error:
        if isinstance(error.cause, ApplicationError) and error.cause.details:
            outcome = error.cause.details[0]
        else:
            outcome = _failure("WorkerLost", f"The last attempt did not finish ({error.cause}).")
    return outcome


def _failure(kind: str, what: str) -> Outcome:
    message = f"{what} What was done is in the store, and resume() carries on from there."
    return {"fault": {"type": kind, "message": message, "fields": {}, "transient": True}}
