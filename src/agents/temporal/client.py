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
    WorkflowFailureError,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode
from typing_extensions import TypedDict

from agents._core.numbers import check_count, check_seconds
from agents._core.resolution import Resolve, arguments_json
from agents._core.tool_output import to_plain
from agents._core.util import Json
from agents.agent import Agent
from agents.conversation.door import check_if_busy
from agents.conversation.view import owned_by
from agents.exceptions import UnresolvedCall, UserError
from agents.items import as_input_items
from agents.messages import from_input
from agents.run import check_options
from agents.stores import DeferredCall, PendingApproval
from agents.stores.base import MAX_SECONDS, check_id
from agents.temporal import protocol
from agents.temporal.errors import WorkerError, error_from
from agents.temporal.protocol import Command, Method, Outcome, Owned, TemporalResult

if TYPE_CHECKING:
    from agents.conversation.inbox import IfBusy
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
    """The methods of a `Conversation`, carried out in order by the workers of a task queue.

    `send`, `resume`, `unresolved`, `hand_back` and `transfer` run one at a time. Temporal lets 10
    commands wait in a workflow, and further ones wait in their clients, in no set order. Decisions
    and `post` need only a free activity slot, and `cancel`, `take` and reads not even that. Two
    identical posts at the same moment count as one.

    A message to a busy conversation reaches the store in its turn, or at once with
    `if_busy="steer"`. A cancel leaves alone the messages that have not begun. A run that is
    cancelled between two attempts keeps its client waiting until the next is due.

    Temporal may run a command twice, which is safe. `resolve=` is used by the first attempt only,
    so if its retry is cut off too, the client is asked again.

    The workflow's id is `workflow_id`, which is `TASK_QUEUE/ID`. It closes when it has no command
    and no timer, and continues as new after 100 commands.
    """

    def __init__(
        self,
        client: Client,
        id: str | None = None,
        *,
        owner: str | None = None,
        tenant: str | None = None,
        metadata: Json | None = None,
        task_queue: str = protocol.DEFAULT_TASK_QUEUE,
        attempts: int = 10,
        heartbeat_timeout: float = 15,
    ) -> None:
        """Nothing is sent until it is needed.

        Args:
            owner: Whose it is. It is stored with the first message, along with `tenant` and
                `metadata`, and every method raises for another owner or tenant.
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
        self._owned: Owned | None = None
        if owned := owned_by(owner, tenant, metadata):
            self._owned = {"owner": owner, "tenant": tenant, "metadata": owned.metadata}
        self._client, self._task_queue = client, task_queue
        self._attempts, self._heartbeat_timeout = attempts, heartbeat_timeout

    async def send(
        self,
        message: str | list[TResponseInputItem],
        *,
        message_id: str | None = None,
        if_busy: IfBusy = "queue",
        drop_unanswered: bool = False,
        **options: Unpack[RunOptions],
    ) -> TemporalResult:
        """Run the agents on the user's message. The keywords are those of `Conversation.send`."""
        check_if_busy(if_busy)
        said = message_keywords(message, message_id, if_busy, drop_unanswered)
        _check_size("send", keywords := run_keywords(options) | said)
        if if_busy in ("steer", "interrupt", "reject"):
            first = {name: said[name] for name in ("message", "message_id", "drop_unanswered")}
            await self._call("make_way", if_busy=if_busy, **first)
        return protocol.RESULT.validate_python(await self._call("send", **keywords))

    async def resume(self, **options: Unpack[RunOptions]) -> TemporalResult:
        """Carry on after an approval or an error. If all is done, give the last result."""
        result = await self._call_once("resume", **run_keywords(options))
        return protocol.RESULT.validate_python(result)

    async def approve(
        self,
        call_id: str,
        *,
        by: str | None = None,
        arguments: Mapping[str, Any] | str | None = None,
        always: bool = False,
    ) -> None:
        """Let a call run, in the run under way or at the next `resume`."""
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
        """Refuse a call. The model is given `message` as its result."""
        await self._call("reject", call_id=call_id, by=by, message=message, always=always)

    async def complete(self, call_id: str, result: Any, *, by: str | None = None) -> None:
        """Give the result of a call that is deferred, awaits approval or is in doubt, once only."""
        await self._call("complete", call_id=call_id, value=to_plain(result, redact=True), by=by)

    async def answer(self, call_id: str, answer: Any, *, by: str | None = None) -> None:
        """As `complete`, but only for a question to the user, and so safe to offer to users."""
        await self._call("answer", call_id=call_id, value=to_plain(answer, redact=True), by=by)

    async def take(self, by: str, *, force: bool = False) -> None:
        """Have the conversation until you hand it back. A run under way is cancelled."""
        await self._call("take", by=by, force=bool(force))

    async def post(self, text: str, *, by: str, private: bool = False) -> None:
        """Write to the user, which takes the conversation, or leave a note for other staff."""
        await self._call_once("post", text=text, by=by, private=bool(private))

    async def hand_back(
        self, *, note: str = "", to: Agent[Any] | str | None = None, by: str | None = None
    ) -> None:
        """Give the conversation back to the agents. They speak at the next `send` or `resume`."""
        await self._call_once("hand_back", note=note, to=None if to is None else _name(to), by=by)

    async def transfer(self, agent: Agent[Any] | str, *, by: str = "program") -> None:
        """Hand the conversation to an agent or a `Human`, by name. No model is asked."""
        await self._call_once("transfer", to=_name(agent), by=by)

    async def cancel(self, *, grace: float = 30) -> bool:
        """Stop the latest run, and withdraw what waits. False if it is over.

        Args:
            grace: Seconds for a tool that has begun to finish. One that is cut off is in doubt.
        """
        check_seconds("grace", grace, may_be_zero=True, most=MAX_SECONDS)
        run_id = await self._call("open_run")
        if run_id and await self._call("cancel", grace=grace, run_id=run_id):
            return True
        return bool(await self._call("withdraw", grace=grace))

    async def pending(self) -> list[PendingApproval]:
        """The calls that wait for a decision, and have not expired."""
        return protocol.APPROVALS.validate_python(await self._call("pending"))

    async def deferred(self) -> list[DeferredCall]:
        """The calls that wait for a result or for the user's answer, and have not expired."""
        return protocol.DEFERRED.validate_python(await self._call("deferred"))

    async def unresolved(self) -> list[UnresolvedCall]:
        """The calls that a crash left in doubt. This waits for the commands before it."""
        return list(protocol.DOUBTS.validate_python(await self._call("unresolved")))

    async def status(self) -> Status:
        """`"idle"`, `"running"`, `"paused"`, `"with_human"`, `"failed"` or `"cancelled"`."""
        return cast("Status", await self._call("status"))

    async def _call_once(self, method: Method, **keywords: Any) -> Any:
        """It may wait or be tried again, so the worker needs to know what has happened since."""
        _check_size(method, keywords)
        return await self._call(method, **keywords, asked_at=await self._call("length"))

    async def _call(self, method: Method, **keywords: Any) -> Any:
        _check_size(method, keywords)
        command: Command = {
            "conversation_id": self.id,
            "method": method,
            "keywords": keywords,
            "attempts": self._attempts,
            "heartbeat_timeout": self._heartbeat_timeout,
        }
        if self._owned:
            command["owned"] = self._owned
        command_id, pause = uuid.uuid4().hex, _FIRST_PAUSE
        offer = self._offer if method in protocol.QUEUED else self._pass_queue
        while (outcome := await offer(command, command_id)) is None:
            await asyncio.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, _LONGEST_PAUSE)
        if "fault" in outcome:
            raise error_from(outcome["fault"])
        return outcome["value"]

    async def _pass_queue(self, command: Command, command_id: str) -> Outcome | None:
        try:
            outcome: Outcome = await self._client.execute_workflow(
                protocol.DIRECT_WORKFLOW,
                command,
                id=f"{command['method']}-{command_id}",
                task_queue=self._task_queue,
            )
        except WorkflowFailureError as error:
            raise WorkerError("WorkflowEnded", f"{error.cause}. Ask again.") from error
        return outcome

    async def _offer(self, command: Command, command_id: str) -> Outcome | None:
        """The command's outcome, or None if the workflow cannot take it yet."""
        start = WithStartWorkflowOperation[Any, None](
            protocol.WORKFLOW,
            None,
            id=self.workflow_id,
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


def message_keywords(
    message: str | list[TResponseInputItem],
    message_id: str | None,
    if_busy: IfBusy,
    drop_unanswered: bool,
) -> Json:
    return {
        "message": message if isinstance(message, str) else as_input_items(from_input(message)),
        "message_id": uuid.uuid4().hex if message_id is None else message_id,
        "drop_unanswered": bool(drop_unanswered),
        # It has interrupted by now, and must spare a run that begins while it is in the queue.
        "if_busy": "queue" if if_busy == "interrupt" else if_busy,
    }


def _name(agent: Agent[Any] | str) -> str:
    if not isinstance(agent, Agent | str):
        raise UserError(f"Give an agent or its name, not {agent!r:.100}.")
    return agent if isinstance(agent, str) else agent.name


def run_keywords(options: Mapping[str, Any]) -> Json:
    check_options("TemporalConversation", options, RunOptions.__optional_keys__)
    resolve = options.get("resolve")
    return {**options, "resolve": None if resolve is None else protocol.plain_resolve(resolve)}


def _check_size(method: Method, keywords: Json) -> None:
    try:
        size = protocol.size_of(keywords)
    except (TypeError, ValueError) as error:
        raise UserError(f"The arguments of {method}() must be plain data: {error}.") from error
    if size > protocol.MAX_PAYLOAD_BYTES:
        too_large = UserError(
            f"The arguments of {method}() are {size:,} bytes as JSON, and at most "
            f"{protocol.MAX_PAYLOAD_BYTES:,} go through Temporal. Keep large files elsewhere and "
            "refer to them."
        )
        too_large.code = "body_too_large"
        too_large.public_message = f"A message may have {protocol.MAX_PAYLOAD_BYTES} bytes as JSON."
        raise too_large
