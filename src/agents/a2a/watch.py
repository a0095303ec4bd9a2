"""Reads and follows one task, whichever process is running it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

from a2a.types import Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent
from a2a.utils.errors import TaskNotFoundError

from agents._core.failure import Failure
from agents._core.util import cancel_and_wait
from agents.a2a import parts
from agents.a2a.standing import WORKING, Course, Standing, ended_with, goes_on_later
from agents.a2a.tasks import TaskKey, answer_artifact, message_id_of
from agents.conversation import Conversation, HostedRun, RunInfo
from agents.serving.words import Words, words_of

Update = Task | TaskStatusUpdateEvent | TaskArtifactUpdateEvent

# The official client gives up after five silent seconds, unless it is told otherwise.
HEARTBEAT_SECONDS = 3.0
ACCEPT_SECONDS = 1.0
_POLL_SECONDS = 0.05
_STOPPED = (*parts.STOPPED, TaskState.TASK_STATE_REJECTED)


@dataclass
class TaskWatch:
    """It lasts for one request."""

    chat: Conversation[Any]
    key: TaskKey
    asks_caller: bool
    message_id: str | None = None
    """If it is known, the run need not be searched for."""

    hosted: HostedRun | None = None
    """This process's work on it."""

    course: Course | None = None
    """As last read. None until it has begun."""

    is_running: bool = False
    """Some process had begun it, and was still at work."""

    _has_writer: bool = False
    _is_with_staff: bool = False

    async def read(self) -> Course | None:
        before = await self.chat.info()
        runs = await self._find_runs() if before else []
        self.course = course = Course.of(runs) if runs else None
        self.is_running = False
        if before and course:
            # A writer may have come and gone while the run was read.
            may_change = course.is_running or course.current.status == "with_human"
            after = await self.chat.info() if may_change else before
            self._has_writer = before.has_writer or before != after
            self._is_with_staff = bool(after and after.status == "with_human")
            self.is_running = course.is_running and self._has_writer
        return course

    async def task(self) -> Task:
        """As the store has it, but for what this process has yet to put there."""
        hosted = self.hosted
        is_live = hosted and not (hosted.task.done() or hosted.is_withdrawn)
        failure = await _failure_of(hosted) if hosted and hosted.task.done() else None
        if (course := await self.read()) is None:
            if is_live:
                return self.key.task(Standing(TaskState.TASK_STATE_SUBMITTED))
            if hosted and hosted.is_withdrawn:
                return self.key.task(ended_with("cancelled"))
            if failure:
                return self.key.task(ended_with(failure.code, failure.public_message))
            raise TaskNotFoundError
        standing = course.standing(
            has_writer=self._has_writer,
            is_with_staff=self._is_with_staff,
            asks_caller=self.asks_caller,
        )
        if hosted and is_live and course.can_resume and course.current.answer is None:
            task = self.key.task(WORKING, course)
            task.artifacts.extend([answer_artifact(hosted.text)] if hosted.text else [])
            return task
        if failure and standing.state not in (*_STOPPED, *parts.UNDER_WAY):  # It was turned away.
            return self.key.task(ended_with(failure.code, failure.public_message))
        return self.key.task(standing, course)

    async def begun(self) -> None:
        """Wait until the work that was accepted here has begun, or is over."""
        while self.hosted and not self.hosted.task.done():
            if await self.read() and self.is_running:
                return
            await asyncio.wait([self.hosted.task], timeout=_POLL_SECONDS)

    async def accepted(self) -> Task:
        """A message that is turned away leaves no task, so its sender had best be told now."""
        with suppress(TimeoutError):
            async with asyncio.timeout(ACCEPT_SECONDS):
                await self.begun()
        return await self.task()

    async def settled(self) -> Task:
        """The task, once it ends or has to wait. A result or a person may take days."""
        while (hosted := self.hosted) and not (hosted.task.done() or hosted.is_withdrawn):
            await asyncio.wait([hosted.task], timeout=HEARTBEAT_SECONDS)
        if not _is_being_worked_on(task := await self.task()):
            return task
        async with aclosing(self.updates()) as updates:
            async for update in updates:
                if isinstance(update, TaskStatusUpdateEvent) and parts.awaited_in(update.status):
                    break
        return await self.task()

    async def updates(self) -> AsyncGenerator[Update, None]:
        """The task as it stands, then each change until it ends or needs the caller."""
        cursor, message = await self.chat.cursor(), list[str]()
        hosted, task = self.hosted, await self.task()
        if task.status.state not in parts.UNDER_WAY and not hosted:
            yield task
            return
        # All that a hosted run has said is to follow, even if it was quick enough to have ended.
        first = self.key.task(WORKING, self.course) if hosted and self.course else task
        if hosted:
            del first.artifacts[:]  # Or the answer would be given whole, and then begun again.
        yield first
        told = {each.message_id for each in (*first.history, first.status.message)}
        while hosted or task.status.state in parts.UNDER_WAY:
            is_own = bool(self.course and self.course.current.is_latest)
            source = _hosted_words(hosted) if hosted else self._stored_words(cursor, is_own)
            async with aclosing(_with_pauses(source)) as heard:
                async for words in heard:
                    if words:
                        message = [] if words.begins_message else message
                        message.append(words.text)
                        yield self._chunk(words.text, append=not words.begins_message)
                    elif (task := await self.task()).status.state in parts.UNDER_WAY:
                        for update in self._news(task, told) or [self._status(task)]:
                            yield update
                    else:
                        break
            cursor, task = await self.chat.cursor(), await self.task()
            for update in self._news(task, told):
                yield update
            if hosted and hosted.task.cancelled():
                break  # This process is stopping. The caller can follow the task through the next.
            hosted = None
        for answer in (artifact.parts[0] for artifact in task.artifacts):
            if answer.media_type == "text/plain" and message and answer.text == "".join(message):
                yield self._chunk("", append=True, is_last=True)
            else:
                yield self._chunk(answer.text, answer.media_type, append=False, is_last=True)
        yield self._status(task)

    def _news(self, task: Task, told: set[str]) -> list[TaskStatusUpdateEvent]:
        """An update for each message from staff, and for a wait that has begun."""
        updates = []
        waits = [task.status.message] if parts.awaited_in(task.status) else []
        for message in {m.message_id: m for m in (*parts.staff_messages(task), *waits)}.values():
            if message.message_id not in told:
                told.add(message.message_id)
                updates.append(update := self._status(task))
                update.status.state = TaskState.TASK_STATE_WORKING
                update.status.message.CopyFrom(message)
        return updates

    async def _find_runs(self) -> list[RunInfo]:
        """The task's run, and those after it if they matter."""
        if self.message_id and not self.course:
            if not (run := await self.chat.run(self.message_id)):
                return []
            if run.is_latest or not goes_on_later(run):
                return [run]
        found = []
        async with aclosing(self.chat.runs()) as runs:
            async for run in runs:
                found.append(run)
                if TaskKey.of(self.chat.id, message_id_of(run)) == self.key:
                    return found[::-1]
        return []

    async def _stored_words(self, cursor: str | None, is_own: bool) -> AsyncGenerator[Words, None]:
        """Another process's words come by way of the store, and so a message at a time.

        Unless the latest run `is_own`, they are another task's. It ends at what may be a change.
        """
        async with aclosing(self.chat.events(cursor)) as events:
            async for event in events:
                role = event.data["role"] if event.type == "message" else None
                if event.type in ("run", "status") and event.data.get("status") != "running":
                    return
                if role == "staff" or (event.type == "tool_result" and not is_own):
                    return
                if role == "assistant" and is_own:
                    yield Words(event.data["content"], True)

    def _status(self, task: Task) -> TaskStatusUpdateEvent:
        return TaskStatusUpdateEvent(task_id=task.id, context_id=self.chat.id, status=task.status)

    def _chunk(
        self, text: str, media_type: str = "text/plain", *, append: bool, is_last: bool = False
    ) -> TaskArtifactUpdateEvent:
        return TaskArtifactUpdateEvent(
            task_id=self.key.id,
            context_id=self.chat.id,
            artifact=answer_artifact(text, media_type),
            append=append,
            last_chunk=is_last,
        )


def _is_being_worked_on(task: Task) -> bool:
    return task.status.state in parts.UNDER_WAY and not parts.awaited_in(task.status)


async def _failure_of(run: HostedRun) -> Failure | None:
    try:
        await run.result()
    except Exception as error:
        return Failure.of(error)
    return None


async def _hosted_words(run: HostedRun) -> AsyncGenerator[Words, None]:
    with suppress(Exception):  # The task, read again, says what went wrong.
        async for words in words_of(run):
            yield words


async def _with_pauses(source: AsyncGenerator[Words, None]) -> AsyncGenerator[Words | None, None]:
    """Gives None after each silence."""
    hearing = asyncio.ensure_future(anext(source, None))
    try:
        while True:
            if not (await asyncio.wait([hearing], timeout=HEARTBEAT_SECONDS))[0]:
                yield None
            elif words := hearing.result():
                hearing = asyncio.ensure_future(anext(source, None))
                yield words
            else:
                return
    finally:
        await cancel_and_wait(hearing)
        await source.aclose()
