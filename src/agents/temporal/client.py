"""A conversation that runs on Temporal workers, from a process that has none of its agents."""

from __future__ import annotations

import asyncio
import random
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Unpack, cast

from temporalio.client import (
    Client,
    WithStartWorkflowOperation,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode
from typing_extensions import TypedDict

from agents._numbers import check_count, check_seconds
from agents._resolution import Resolve, arguments_json
from agents._util import Json
from agents.exceptions import UnresolvedCall, UserError
from agents.items import as_input_items
from agents.messages import from_input
from agents.run import check_options
from agents.stores import PendingApproval
from agents.stores.base import MAX_SECONDS, check_id
from agents.temporal import protocol
from agents.temporal.errors import WorkerError, error_from
from agents.temporal.protocol import Command, Method, Outcome, TemporalResult

if TYPE_CHECKING:
    from agents.items import TResponseInputItem
    from agents.stores.summary import Status

_MAX_WORKFLOW_ID_BYTES = 1_000
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
# The workflow has too many commands waiting, or closed as this one arrived.
_NOT_TAKEN = (RPCStatusCode.RESOURCE_EXHAUSTED, RPCStatusCode.ABORTED)


class RunOptions(TypedDict, total=False):
    """The keywords of `send` and `resume`."""

    resolve: Resolve | None
    """For calls left in doubt. Only the first attempt uses it. A function goes on the worker."""

    max_turns: int | None
    """In place of the conversation's."""


class TemporalConversation:
    """The methods of a `Conversation`, carried out in order by the workers of a task queue."""

    def __init__(
        self,
        client: Client,
        id: str | None = None,
        *,
        task_queue: str = protocol.DEFAULT_TASK_QUEUE,
        attempts: int = 10,
        heartbeat_timeout: float = 15,
    ) -> None:
        """Nothing is sent until it is needed.

        Args:
            attempts: How often to try a command, if its faults are the kind that pass.
            heartbeat_timeout: Seconds of silence after which a worker counts as dead.
        """
        self.id = uuid.uuid4().hex if id is None else id
        check_id(self.id)
        check_count("attempts", attempts, most=2**31 - 1)
        check_seconds("heartbeat_timeout", heartbeat_timeout, most=MAX_SECONDS)
        self.workflow_id = f"{task_queue}/{self.id}"
        """For finding the conversation in Temporal's own tools."""

        if len(self.workflow_id.encode()) > _MAX_WORKFLOW_ID_BYTES:
            raise UserError(
                f"The task queue and the id come to more than {_MAX_WORKFLOW_ID_BYTES:,} bytes, "
                "which is Temporal's limit. Use a shorter id."
            )
        self._client, self._task_queue = client, task_queue
        self._attempts, self._heartbeat_timeout = attempts, heartbeat_timeout

    async def send(
        self,
        message: str | list[TResponseInputItem],
        *,
        message_id: str | None = None,
        drop_unanswered: bool = False,
        **options: Unpack[RunOptions],
    ) -> TemporalResult:
        """Run the agents on the user's message. It withdraws any approvals that are pending.

        A second message with the same `message_id` is not added: it gets the result of the first.
        """
        said = message if isinstance(message, str) else as_input_items(from_input(message))
        message_id = uuid.uuid4().hex if message_id is None else message_id
        drops = {"drop_unanswered": True} if drop_unanswered else {}
        return await self._run("send", options, message=said, message_id=message_id, **drops)

    async def resume(self, **options: Unpack[RunOptions]) -> TemporalResult:
        """Carry on after an approval or an error. If all is done, give the last result."""
        return await self._run("resume", options)

    async def approve(
        self,
        call_id: str,
        *,
        by: str | None = None,
        arguments: Mapping[str, Any] | str | None = None,
        always: bool = False,
    ) -> None:
        """Let a call run at the next `resume`, perhaps with other arguments."""
        edited = arguments_json(arguments)
        await self._call("approve", call_id=call_id, by=by, arguments=edited, always=always)

    async def reject(
        self,
        call_id: str,
        *,
        by: str | None = None,
        message: str | None = None,
        always: bool = False,
    ) -> None:
        """Refuse a call. At the next `resume` the model is given `message` as its result."""
        await self._call("reject", call_id=call_id, by=by, message=message, always=always)

    async def pending(self) -> list[PendingApproval]:
        """The calls that wait for a decision, and have not expired."""
        return protocol.APPROVALS.validate_python(await self._call("pending"))

    async def unresolved(self) -> list[UnresolvedCall]:
        """The calls that a crash left in doubt. This waits for the commands before it."""
        return list(protocol.DOUBTS.validate_python(await self._call("unresolved")))

    async def status(self) -> Status:
        """`"idle"`, `"paused"` for approvals, or `"running"`: under way, or cut off."""
        return cast("Status", await self._call("status"))

    async def _run(self, method: Method, options: RunOptions, **keywords: Any) -> TemporalResult:
        check_options("TemporalConversation", options, RunOptions.__optional_keys__)
        keywords |= options
        if (resolve := options.get("resolve")) is not None:
            keywords["resolve"] = protocol.plain_resolve(resolve)
        return protocol.RESULT.validate_python(await self._call(method, **keywords))

    async def _call(self, method: Method, **keywords: Any) -> Any:
        _check_size(method, keywords)
        command: Command = {
            "conversation_id": self.id,
            "method": method,
            "keywords": keywords,
            "attempts": self._attempts,
            "heartbeat_timeout": self._heartbeat_timeout,
        }
        command_id, pause = uuid.uuid4().hex, _FIRST_PAUSE
        while (outcome := await self._offer(command, command_id)) is None:
            await asyncio.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, _LONGEST_PAUSE)
        if "fault" in outcome:
            raise error_from(outcome["fault"])
        return outcome["value"]

    async def _offer(self, command: Command, command_id: str) -> Outcome | None:
        """The command's outcome, or None if the workflow cannot take it yet."""
        is_read = command["method"] in protocol.READS
        start = WithStartWorkflowOperation[Any, None](
            protocol.WORKFLOW,
            None,
            # A read has a workflow to itself, so that it does not wait behind a long run.
            id=f"read-{command_id}" if is_read else self.workflow_id,
            task_queue=self._task_queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
        try:
            outcome: Outcome = await self._client.execute_update_with_start_workflow(
                protocol.UPDATE, command, start_workflow_operation=start, id=command_id
            )
        except WorkflowUpdateFailedError as error:
            cause = error.cause
            if isinstance(cause, ApplicationError) and cause.type == protocol.RUN_IS_FULL:
                return None
            raise WorkerError("WorkflowEnded", f"{cause}. Call resume() to carry on.") from error
        except WorkflowUpdateRPCTimeoutOrCancelledError as error:
            if isinstance(error.__cause__, asyncio.CancelledError):
                raise error.__cause__ from None  # As it is, it would defeat asyncio.timeout.
            raise
        except RPCError as error:
            # The SDK puts the error in this future too, and asyncio logs one that nobody reads.
            with suppress(RPCError, TimeoutError):
                async with asyncio.timeout(0):
                    await start.workflow_handle()
            if error.status in _NOT_TAKEN:
                return None
            raise
        return outcome


def _check_size(method: Method, keywords: Json) -> None:
    try:
        size = protocol.size_of(keywords)
    except (TypeError, ValueError) as error:
        raise UserError(f"The arguments of {method}() must be plain data: {error}.") from error
    if size > protocol.MAX_PAYLOAD_BYTES:
        raise UserError(
            f"The arguments of {method}() are {size:,} bytes as JSON, and at most "
            f"{protocol.MAX_PAYLOAD_BYTES:,} go through Temporal. Keep large files elsewhere and "
            "refer to them."
        )
