"""A task that this process is working on, and those who are listening to it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable

from a2a.types import Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent

from agents.a2a.tasks import TaskKey, answer_artifact
from agents.engine.decisions import in_doubt
from agents.result import RunResultStreaming
from agents.serving.words import Words, words_of

Update = Task | TaskStatusUpdateEvent | TaskArtifactUpdateEvent

# The official client gives up after five silent seconds, unless it is told otherwise.
HEARTBEAT_SECONDS = 3.0
_TOOL_POLL_SECONDS = 0.02
_WORKING = TaskState.TASK_STATE_WORKING


class LiveTask:
    def __init__(
        self, key: TaskKey, message_id: str, input: object, calls_only: bool = False
    ) -> None:
        self.key, self.message_id, self.input = key, message_id, input
        self.calls_only = calls_only
        self.ending: asyncio.Future[Task] = asyncio.get_running_loop().create_future()
        self._was_cancelled = False
        self._message: list[str] = []
        self._listeners: list[asyncio.Queue[Words | None]] = []
        self._result: RunResultStreaming | None = None

    async def relay(self, start: Callable[[], RunResultStreaming]) -> None:
        """Run the agents, and pass their text on."""
        if self._was_cancelled:
            return
        self._result = start()
        if self.calls_only:
            self._result.cancel("after_turn")
        async for words in words_of(self._result):
            if words.begins_message:
                self._message.clear()
            self._message.append(words.text)
            for listener in self._listeners:
                listener.put_nowait(words)

    def end(self, task: Task) -> None:
        self._result = None
        self.ending.set_result(task)
        for listener in self._listeners:
            listener.put_nowait(None)

    async def cancel(self) -> None:
        """Stop now, but let tools that have begun finish: cut off, they would be left in doubt."""
        self._was_cancelled, self.calls_only = True, False
        if result := self._result:
            result.cancel("after_turn")
            while not result.is_complete and in_doubt(result._run.state):
                await asyncio.sleep(_TOOL_POLL_SECONDS)
            result.cancel()

    def as_task(self) -> Task:
        if self.ending.done():
            return self.ending.result()
        task = self.key.task(self.key.status(_WORKING))
        if self._message:
            task.artifacts.append(answer_artifact("".join(self._message)))
        return task

    async def updates(self) -> AsyncGenerator[Update, None]:
        """The task as it stands, then each change until it ends or has to wait."""
        if self.ending.done():
            yield self.as_task()
            return
        heard: asyncio.Queue[Words | None] = asyncio.Queue()
        self._listeners.append(heard)
        try:
            yield self.as_task()
            while True:
                try:
                    async with asyncio.timeout(HEARTBEAT_SECONDS):
                        words = await heard.get()
                except TimeoutError:
                    yield status_update(self.key.task(self.key.status(_WORKING)))
                    continue
                if words is None:
                    break
                yield self._artifact_update(words.text, append=not words.begins_message)
        finally:
            self._listeners.remove(heard)
        task = self.ending.result()
        for artifact in task.artifacts:
            answer = artifact.parts[0]
            is_sent = answer.media_type == "text/plain" and answer.text == "".join(self._message)
            if is_sent and answer.text:
                yield self._artifact_update("", append=True, last_chunk=True)
            else:
                yield self._artifact_update(answer.text, False, True, answer.media_type)
        yield status_update(task)

    def _artifact_update(
        self, text: str, append: bool, last_chunk: bool = False, media_type: str = "text/plain"
    ) -> TaskArtifactUpdateEvent:
        return TaskArtifactUpdateEvent(
            task_id=self.key.id,
            context_id=self.key.context_id,
            artifact=answer_artifact(text, media_type),
            append=append,
            last_chunk=last_chunk,
        )


def status_update(task: Task) -> TaskStatusUpdateEvent:
    return TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id, status=task.status)
