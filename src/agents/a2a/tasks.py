"""A task is read from its conversation. So tasks need no store of their own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from a2a.helpers import new_data_part
from a2a.types import Artifact, Message, Part, Role, Task, TaskStatus
from a2a.utils.errors import TaskNotFoundError

from agents._core.unicode import encodable
from agents.a2a import parts
from agents.a2a.parts import digest
from agents.a2a.standing import COMPLETED, Course, Standing, posts_in
from agents.conversation import Event, RunInfo
from agents.messages import text_of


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

    def task(self, standing: Standing, course: Course | None = None) -> Task:
        at = course.current.updated_at if course else datetime.now(UTC)
        status = TaskStatus(state=standing.state)
        status.timestamp.FromDatetime(at)
        if standing.said:
            id = digest(f"{self.id} {at} {parts.as_text(standing.said)}")
            status.message.CopyFrom(self._message(id, Role.ROLE_AGENT, standing.said))
        task = Task(id=self.id, context_id=self.context_id, status=status)
        if course:
            self._fill_in(task, standing, course)
        return task

    def _fill_in(self, task: Task, standing: Standing, course: Course) -> None:
        first, run = course.runs[0], course.current
        if sent := [text_of(each["content"]) for each in first.messages if each["role"] == "user"]:
            said = [parts.text_part("\n\n".join(sent))]
            task.history.append(self._message(message_id_of(first), Role.ROLE_USER, said))
        task.history.extend(self._extra(event) for each in course.runs for event in each.extras)
        if run.answer is not None:
            media_type = "application/json" if run.is_json else "text/plain"
            task.artifacts.append(answer_artifact(run.answer, media_type))
        elif (posts := posts_in(run)) and standing.state == COMPLETED.state:
            task.artifacts.append(answer_artifact("\n\n".join(p.data["content"] for p in posts)))
        elif posts and standing.waits_for == "staff":
            task.status.message.CopyFrom(self._extra(posts[-1]))
            task.status.message.parts.append(parts.awaited_part("staff"))

    def _extra(self, event: Event) -> Message:
        id = digest(f"{self.context_id} {event.id}")
        if event.type != "message":
            data = {name: encodable(value) for name, value in event.data.items()}
            return self._message(id, Role.ROLE_AGENT, [new_data_part({event.type: data})])
        message = self._message(id, Role.ROLE_AGENT, [parts.text_part(event.data["content"])])
        message.metadata[parts.STAFF] = encodable(event.author or "")
        return message

    def _message(self, id: str, role: Role, said: Sequence[Part]) -> Message:
        return Message(
            message_id=id, context_id=self.context_id, task_id=self.id, role=role, parts=said
        )


def message_id_of(run: RunInfo) -> str:
    """A message that came some other way may have had none."""
    return run.message_id or run.id


def answer_artifact(text: str, media_type: str = "text/plain") -> Artifact:
    return Artifact(artifact_id="answer", name="answer", parts=[parts.text_part(text, media_type)])
