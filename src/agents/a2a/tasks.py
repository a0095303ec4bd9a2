"""A task is one run of a conversation. So tasks need no store of their own."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeAlias

from a2a.helpers import new_data_part
from a2a.types import Artifact, Message, Part, Role, Task, TaskState, TaskStatus
from a2a.utils.errors import TaskNotFoundError

from agents._core.failure import public_message_for
from agents.a2a import parts
from agents.conversation import RunInfo
from agents.exceptions import UnresolvedToolCallError
from agents.messages import text_of

Standing: TypeAlias = tuple[TaskState, *tuple[Part, ...]]

WORKING: Standing = (TaskState.TASK_STATE_WORKING,)
_DECIDED = "Decided, and waiting to resume. Send an empty list of decisions to carry on."
_STOPPED = "The run stopped early. Send the same message to carry on."
_FOR_STAFF = (
    "This needs the approval of our staff, and has not been done yet. "
    "A new message before they decide withdraws it."
)


@dataclass(frozen=True)
class TaskKey:
    context_id: str
    digest: str

    @classmethod
    def of(cls, context_id: str, message_id: str) -> TaskKey:
        return cls(context_id, digest(message_id))

    @classmethod
    def parse(cls, task_id: str) -> TaskKey:
        context_id, _, last = task_id.rpartition(":")
        if not context_id:
            raise TaskNotFoundError
        return cls(context_id, last)

    @property
    def id(self) -> str:
        return f"{self.context_id}:{self.digest}"

    def task(self, standing: Standing, run: RunInfo | None = None) -> Task:
        (state, *said), at = standing, run.updated_at if run else datetime.now(UTC)
        task = Task(id=self.id, context_id=self.context_id, status=TaskStatus(state=state))
        task.status.timestamp.FromDatetime(at)
        if said:
            message = self._message(digest(f"{self.id} {at}"), Role.ROLE_AGENT, said)
            task.status.message.CopyFrom(message)
        if run:
            sent = parts.text_part("\n\n".join(text_of(each["content"]) for each in run.messages))
            task.history.append(self._message(message_id_of(run), Role.ROLE_USER, [sent]))
        if run and run.answer is not None:
            media_type = "application/json" if run.is_json else "text/plain"
            task.artifacts.append(answer_artifact(run.answer, media_type))
        return task

    def _message(self, id: str, role: Role, said: Sequence[Part]) -> Message:
        return Message(
            message_id=id, context_id=self.context_id, task_id=self.id, role=role, parts=said
        )


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def message_id_of(run: RunInfo) -> str:
    """A message that came some other way may have had none."""
    return run.message_id or run.id


def answer_artifact(text: str, media_type: str = "text/plain") -> Artifact:
    return Artifact(artifact_id="answer", name="answer", parts=[parts.text_part(text, media_type)])


def standing_of(run: RunInfo, *, has_writer: bool, asks_caller: bool) -> Standing:
    if run.status == "completed":
        return (TaskState.TASK_STATE_COMPLETED,)
    is_held = run.error_code == "stopped_after_turn"  # As `calls_only` leaves it.
    if run.status == "superseded" or (is_held and not run.is_latest):
        return ended_with("cancelled", "A later message took over.")
    if run.status == "running" and has_writer:
        return WORKING
    if run.status == "running" and run.open_calls:
        return ended_with(UnresolvedToolCallError.code)
    is_decided = run.status == "running" and (run.approved or run.rejected)
    if run.status == "paused" or is_decided or is_held:
        return _waiting(run, asks_caller)
    if run.is_recoverable and not run.open_calls:
        return WORKING
    if run.status == "cancelled":
        return ended_with("cancelled")
    return ended_with(run.error_code) if run.error_code else ended_with("stopped", _STOPPED)


def ended_with(code: str, words: str | None = None) -> Standing:
    said = words or public_message_for(code)
    told = parts.text_part(said), new_data_part({"error": {"code": code}})
    if code in ("input_blocked", "output_blocked"):
        return TaskState.TASK_STATE_REJECTED, *told
    if code == "cancelled":
        return TaskState.TASK_STATE_CANCELED, *told
    return TaskState.TASK_STATE_FAILED, *told


def _waiting(run: RunInfo, asks_caller: bool) -> Standing:
    if run.approvals and not asks_caller:  # The calls are the staff's business.
        return TaskState.TASK_STATE_AUTH_REQUIRED, parts.text_part(_FOR_STAFF)
    waiting = [
        parts.Approval(
            call_id=call.call_id,
            tool_name=call.tool_name,
            arguments=call.arguments,
            scope=digest(run.approval_scopes[call.call_id]),
        )
        for call in run.approvals
    ]
    listed = "; ".join(f"{each.tool_name} {each.arguments}" for each in waiting)
    text = f"Waiting for approval of: {listed}" if waiting else _DECIDED
    return TaskState.TASK_STATE_INPUT_REQUIRED, parts.text_part(text), parts.approvals_part(waiting)
