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
from agents.a2a.tasks import (
    WORKING,
    TaskKey,
    answer_artifact,
    ended_with,
    message_id_of,
    standing_of,
)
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

    run: RunInfo | None = None
    """As last read. None until it has begun."""

    is_running: bool = False
    """Some process had begun it, and was still at work."""

    async def read(self) -> RunInfo | None:
        before = await self.chat.info()
        self.run = run = await self._find_run() if before else None
        self.is_running = False
        if before and run and run.status == "running":
            # A writer may have come and gone while the run was read.
            self.is_running = before.has_writer or before != await self.chat.info()
        return run

    async def task(self) -> Task:
        """As the store has it, but for what this process has yet to put there."""
        hosted = self.hosted
        is_live = hosted and not (hosted.task.done() or hosted.is_withdrawn)
        failure = await _failure_of(hosted) if hosted and hosted.task.done() else None
        if (run := await self.read()) is None:
            if is_live:
                return self.key.task((TaskState.TASK_STATE_SUBMITTED,))
            if hosted and hosted.is_withdrawn:
                return self.key.task(ended_with("cancelled"))
            if failure:
                return self.key.task(ended_with(failure.code, failure.public_message))
            raise TaskNotFoundError
        standing = standing_of(run, has_writer=self.is_running, asks_caller=self.asks_caller)
        if hosted and is_live and run.is_latest and run.answer is None:
            task = self.key.task(WORKING, run)
            task.artifacts.extend([answer_artifact(hosted.text)] if hosted.text else [])
            return task
        if failure and standing[0] not in (*_STOPPED, *parts.UNDER_WAY):  # It was turned away.
            return self.key.task(ended_with(failure.code, failure.public_message))
        return self.key.task(standing, run)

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
        """The task, once it ends or has to wait."""
        while (hosted := self.hosted) and not (hosted.task.done() or hosted.is_withdrawn):
            await asyncio.wait([hosted.task], timeout=HEARTBEAT_SECONDS)
        if (task := await self.task()).status.state not in parts.UNDER_WAY:
            return task
        async for _ in self.updates():
            pass
        return await self.task()

    async def updates(self) -> AsyncGenerator[Update, None]:
        """The task as it stands, then each change until it ends or has to wait."""
        cursor, message = await self.chat.cursor(), list[str]()
        hosted, task = self.hosted, await self.task()
        if task.status.state not in parts.UNDER_WAY and not hosted:
            yield task
            return
        # All that a hosted run has said is to follow, even if it was quick enough to have ended.
        yield self.key.task(WORKING, self.run) if hosted and self.run else task
        while hosted or task.status.state in parts.UNDER_WAY:
            source = _hosted_words(hosted) if hosted else self._stored_words(cursor)
            async with aclosing(_with_pauses(source)) as heard:
                async for words in heard:
                    if words:
                        message = [] if words.begins_message else message
                        message.append(words.text)
                        yield self._chunk(words.text, append=not words.begins_message)
                    elif (task := await self.task()).status.state in parts.UNDER_WAY:
                        yield self._status(task)
                    else:
                        break
            cursor, task = await self.chat.cursor(), await self.task()
            if hosted and hosted.task.cancelled():
                break  # This process is stopping. The caller can follow the task through the next.
            hosted = None
        for answer in (artifact.parts[0] for artifact in task.artifacts):
            if answer.media_type == "text/plain" and message and answer.text == "".join(message):
                yield self._chunk("", append=True, is_last=True)
            else:
                yield self._chunk(answer.text, answer.media_type, append=False, is_last=True)
        yield self._status(task)

    async def _find_run(self) -> RunInfo | None:
        if self.message_id and not self.run:
            return await self.chat.run(self.message_id)
        async with aclosing(self.chat.runs()) as runs:
            async for run in runs:
                if TaskKey.of(self.chat.id, message_id_of(run)) == self.key:
                    return run
        return None

    async def _stored_words(self, cursor: str | None) -> AsyncGenerator[Words, None]:
        """Another process's words come by way of the store, and so a message at a time."""
        async with aclosing(self.chat.events(cursor)) as events:
            async for event in events:
                if event.type in ("run", "status") and event.data.get("status") != "running":
                    return
                if event.type == "message" and event.data["role"] == "assistant":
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
