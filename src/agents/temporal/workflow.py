"""One conversation's queue of commands and its timer, and the commands that pass that queue.

Open workflows are replayed through this code. A change to what it schedules needs
`workflow.patched`, or a new name in `protocol`.
"""

from __future__ import annotations

import asyncio
from collections import deque
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from agents.exceptions import AgentsException, ConversationBusyError, RunCancelledError
from agents.temporal.protocol import (
    ACTIVITY,
    DIRECT_WORKFLOW,
    LOCAL,
    RUN_IS_FULL,
    UPDATE,
    WORKFLOW,
    Command,
    Method,
    Outcome,
    Timer,
)

COMMANDS_PER_RUN = 100
SNOOZE_SECONDS = 600
_MAX_SNOOZES = 144
_LONGEST_BACKOFF = timedelta(minutes=1)
_LONGEST_LOCAL_BACKOFF = timedelta(seconds=1)  # A longer one gives up the workflow task.
_LONGEST_ATTEMPT = timedelta(days=30)  # Temporal needs a limit. Heartbeats find the dead.
_BUSY: Outcome = {
    "fault": {
        "type": ConversationBusyError.__name__,
        "message": "The conversation has a run under way. Try again, or let the message queue.",
        "fields": {},
        "transient": True,
    }
}


# No user code runs here, and the sandbox would import this package afresh for every run.
@workflow.defn(name=WORKFLOW, sandboxed=False)
class ConversationWorkflow:
    @workflow.init
    def __init__(self, timer: Timer | None) -> None:
        self._timer = timer
        self._queue: deque[tuple[Command, asyncio.Future[Outcome]]] = deque()
        self._taken = 0
        self._latest = timer["command"] if timer else None

    @workflow.run
    async def run(self, timer: Timer | None) -> None:
        """Ends once there is nothing to do or to wait for. The next command starts another."""
        try:
            while self._timer or not workflow.all_handlers_finished():
                await self._step()
        except asyncio.CancelledError:
            self._taken = COMMANDS_PER_RUN
            if self._latest and workflow.patched("record-cancel"):
                await _attempts_at(_own_command(self._latest, "cancel", grace=0), is_local=True)
            cancelled = _failure("Cancelled", "The workflow was cancelled.", RunCancelledError)
            for _, answer in self._queue:
                answer.set_result(cancelled)
            self._queue.clear()
            await workflow.wait_condition(workflow.all_handlers_finished)
            raise

    @workflow.update(name=UPDATE)
    async def submit(self, command: Command) -> Outcome:
        self._taken, self._latest = self._taken + 1, command
        if command["keywords"].get("if_busy") == "reject" and self._has_run():
            return _BUSY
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

    def _has_run(self) -> bool:
        return any(command["method"] in ("send", "resume") for command, _ in self._queue)

    def _is_full(self) -> bool:
        return self._taken >= COMMANDS_PER_RUN or workflow.info().is_continue_as_new_suggested()

    async def _expire(self, timer: Timer) -> None:
        self._timer = None
        will_snooze = timer["failures"] < _MAX_SNOOZES
        keywords = {"has_snoozed": timer["failures"] > 0, "will_snooze": will_snooze}
        fault = (await self._perform({**timer["command"], "keywords": keywords})).get("fault")
        # Nobody is waiting to be told and to try again, so the workflow has to.
        if fault and fault["transient"] and will_snooze:
            at, failures = workflow.time() + SNOOZE_SECONDS, timer["failures"] + 1
            self._timer = {**timer, "at": at, "failures": failures}

    async def _perform(self, command: Command) -> Outcome:
        # Clients of version 1 sent reads here too, and their histories have plain activities.
        outcome = await _attempts_at(command, is_local=False)
        if workflow.cancellation_reason() is not None:
            raise asyncio.CancelledError
        if (seconds := outcome.get("expires_in")) is not None:
            expire = _own_command(command, "expire")
            self._timer = {"at": workflow.time() + seconds, "command": expire, "failures": 0}
        elif "expires_in" in outcome:
            self._timer = None
        return outcome


@workflow.defn(name=DIRECT_WORKFLOW, sandboxed=False)
class DirectWorkflow:
    """One command that does not wait for the conversation's run."""

    @workflow.run
    async def run(self, command: Command) -> Outcome:
        return await _attempts_at(command, is_local=command["method"] in LOCAL)


def _own_command(like: Command, method: Method, **keywords: Any) -> Command:
    """With a client's settings, but not its owner, which may be the wrong one."""
    command: Command = {**like, "method": method, "keywords": keywords}
    command.pop("owned", None)
    return command


async def _attempts_at(command: Command, *, is_local: bool) -> Outcome:
    options: dict[str, Any] = {
        "summary": command["method"],
        "start_to_close_timeout": _LONGEST_ATTEMPT,
        "retry_policy": RetryPolicy(
            maximum_attempts=command["attempts"], maximum_interval=_LONGEST_BACKOFF
        ),
        "cancellation_type": workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    }
    outcome: Outcome
    try:
        if is_local:
            options["local_retry_threshold"] = _LONGEST_LOCAL_BACKOFF
            outcome = await workflow.execute_local_activity(ACTIVITY, command, **options)
        else:
            options["heartbeat_timeout"] = timedelta(seconds=command["heartbeat_timeout"])
            outcome = await workflow.execute_activity(ACTIVITY, command, **options)
    except (ActivityError, ApplicationError) as error:  # A local activity's comes unwrapped.
        cause = error.cause if isinstance(error, ActivityError) else error
        if isinstance(cause, ApplicationError) and cause.details:
            outcome = cause.details[0]
        else:
            outcome = _failure("WorkerLost", f"The last attempt did not finish ({cause}).")
    return outcome


def _failure(kind: str, what: str, like: type[AgentsException] = AgentsException) -> Outcome:
    return {
        "fault": {
            "type": kind,
            "message": f"{what} What was done is in the store, and resume() carries on from there.",
            "fields": {},
            "transient": like is not RunCancelledError,
            "code": like.code,
            "public_message": like.public_message,
        }
    }
