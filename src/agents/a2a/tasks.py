"""A task is one run of a conversation, read from its log. So tasks need no store of their own."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeAlias

from a2a.helpers import new_data_part
from a2a.types import Artifact, Message, Part, Role, Task, TaskState, TaskStatus
from a2a.utils.errors import TaskNotFoundError

from agents.a2a import parts
from agents.a2a.briefing import SCOPE
from agents.engine.decisions import awaiting_approval
from agents.engine.log import Log
from agents.engine.progress import OpenCall
from agents.engine.records import ApprovalDecided, Blocked, Input, Record, innermost
from agents.engine.state import State
from agents.messages import Message as Said
from agents.serving.refusal import Refusal
from agents.serving.words import answer_text
from agents.stored.log import status_of

Standing: TypeAlias = tuple[TaskState, *tuple[Part, ...]]

CANCELLED = "Not run: the caller cancelled the task."
ANSWER = "answer"
DECIDED = "Decided, and waiting to resume. Send an empty list of decisions to carry on."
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

    def status(self, state: TaskState, *said: Part, at: float | None = None) -> TaskStatus:
        status = TaskStatus(state=state)
        moment = datetime.now(UTC) if at is None else datetime.fromtimestamp(at, UTC)
        status.timestamp.FromDatetime(moment)
        if said:
            message_id = digest(f"{self.id} {moment}")
            status.message.CopyFrom(self.message(message_id, Role.ROLE_AGENT, said))
        return status

    def message(self, message_id: str, role: Role, said: Sequence[Part]) -> Message:
        return Message(
            message_id=message_id,
            context_id=self.context_id,
            task_id=self.id,
            role=role,
            parts=said,
        )

    def task(self, status: TaskStatus) -> Task:
        return Task(id=self.id, context_id=self.context_id, status=status)

    def failure(self, refusal: Refusal) -> TaskStatus:
        said = parts.text_part(refusal.message), new_data_part({"error": {"code": refusal.code}})
        return self.status(TaskState.TASK_STATE_FAILED, *said)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def tasks_in(context_id: str, log: Log, only: TaskKey | None, asks_caller: bool) -> Iterator[Task]:
    """Oldest first. A run that has no ending in the log is given as working."""
    state, records = State(), log.records
    starts = [index for index, record in enumerate(records) if isinstance(record, Input)]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        for record in records[start:end]:
            state.apply(record)
        opening = state.run.input
        key = TaskKey.of(context_id, opening.message_id or opening.run_id)
        if only in (None, key):
            last = records[-1 if end is None else end - 1]
            standing = _standing(state, last, end is None, asks_caller)
            yield _task(key, state, standing, at=last.at)


def _task(key: TaskKey, state: State, standing: Standing, at: float | None) -> Task:
    task = key.task(key.status(*standing, at=at))
    opening = state.run.input
    text = "\n\n".join(item.text for item in state.run.input_items if isinstance(item, Said))
    message_id = opening.message_id or opening.run_id
    task.history.append(key.message(message_id, Role.ROLE_USER, [parts.text_part(text)]))
    if (answer := answer_text(state)) is not None:
        media_type = "text/plain" if state.run.answers[-1].form == "text" else "application/json"
        task.artifacts.append(answer_artifact(answer, media_type))
    return task


def answer_artifact(text: str, media_type: str = "text/plain") -> Artifact:
    return Artifact(artifact_id=ANSWER, name=ANSWER, parts=[parts.text_part(text, media_type)])


def _standing(state: State, record: Record, is_latest: bool, asks_caller: bool) -> Standing:
    outcome, last = state.run.outcome, innermost(record)
    if isinstance(outcome, Blocked):
        what = "message" if outcome.stage == "input" else "answer"
        return TaskState.TASK_STATE_REJECTED, parts.text_part(f"The {what} was blocked.")
    if outcome:
        return (TaskState.TASK_STATE_COMPLETED,)
    if not is_latest:
        return TaskState.TASK_STATE_CANCELED, parts.text_part("A later message took over.")
    if isinstance(last, ApprovalDecided) and last.message == CANCELLED:
        return (TaskState.TASK_STATE_CANCELED,)
    if status_of(state) != "paused" and not isinstance(last, ApprovalDecided):
        return (TaskState.TASK_STATE_WORKING,)
    waiting = list(map(_approval, awaiting_approval(state)))
    if waiting and not asks_caller:  # The calls are the staff's business, so they are not shown.
        return TaskState.TASK_STATE_AUTH_REQUIRED, parts.text_part(_FOR_STAFF)
    listed = "; ".join(f"{each.tool_name} {each.arguments}" for each in waiting)
    text = f"Waiting for approval of: {listed}" if waiting else DECIDED
    return TaskState.TASK_STATE_INPUT_REQUIRED, parts.text_part(text), parts.approvals_part(waiting)


def _approval(found: OpenCall) -> parts.Approval:
    call = found.call
    # This agent may itself be passing on another's request.
    scope = digest(repr((found.agent, call.name, call.asked.extra.get(SCOPE))))
    return parts.Approval(
        call_id=call.id, tool_name=call.name, arguments=call.arguments, scope=scope
    )
