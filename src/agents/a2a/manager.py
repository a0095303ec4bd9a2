"""Turns what callers ask of tasks into calls on the host."""

from __future__ import annotations

import asyncio
from typing import Any

from a2a.types import Message, Task, TaskState
from a2a.utils.errors import InvalidParamsError, TaskNotCancelableError, UnsupportedOperationError
from starlette.requests import Request

from agents.a2a import parts
from agents.a2a.tasks import TaskKey, digest, message_id_of, standing_of
from agents.a2a.watch import TaskWatch
from agents.conversation import Conversation, HostedRun
from agents.exceptions import MessageIdReusedError
from agents.serving.lifespan import detach
from agents.serving.refusal import Refusal, refusal_for
from agents.serving.service import Action, Decision, Service, new_id

_UUID_CHARS = 32
_CANCELED = TaskState.TASK_STATE_CANCELED
_NOT_WAITING = "That task is not waiting for input. Send the message with its contextId only."


class TaskManager:
    def __init__(self, service: Service, *, asks_caller: bool, queues: bool) -> None:
        """With `queues`, a task that nobody awaits is never turned away as busy."""
        self._service, self._host = service, service.host
        self._asks_caller, self._queues = asks_caller, queues

    async def find(self, request: Request, action: Action, task_id: str) -> TaskWatch:
        key = TaskKey.parse(task_id)
        await self._service.permit(request, action, key.context_id)
        return await self._watch(key)

    async def all(self, request: Request, context_id: str) -> list[Task]:
        """Newest first."""
        await self._service.permit(request, "read", context_id)
        tasks = []
        async for run in self._host.conversation(context_id).runs():
            key = TaskKey.of(context_id, message_id_of(run))
            standing = standing_of(run, has_writer=False, asks_caller=self._asks_caller)
            latest = await self._watch(key) if run.is_latest else None
            tasks.append(await latest.task() if latest else key.task(standing, run))
        return tasks

    async def receive(self, request: Request, message: Message, *, is_awaited: bool) -> TaskWatch:
        """Begin work on a message. If it is being worked on already, this is that work."""
        earlier = TaskKey.parse(message.task_id) if message.task_id else None
        if earlier and message.context_id not in ("", earlier.context_id):
            raise InvalidParamsError("That task belongs to another context.")
        if earlier and (decisions := parts.decisions_in(message.parts)) is not None:
            work = self._decide(request, message, decisions)
        else:
            work = self._send(request, message, earlier, self._queues and not is_awaited)
        return await asyncio.shield(detach(request.scope, work))

    async def cancel(self, request: Request, task_id: str) -> Task:
        watch = await self.find(request, "send", task_id)
        chat = await self._service.for_running(request, watch.chat.id)
        task = await asyncio.shield(detach(request.scope, _cancel(watch, chat)))
        if task.status.state != _CANCELED:
            raise TaskNotCancelableError
        return task

    async def _watch(self, key: TaskKey, message_id: str | None = None) -> TaskWatch:
        watch = TaskWatch(self._host.conversation(key.context_id), key, self._asks_caller)
        sent = self._hosted(key, is_latest=False)
        watch.message_id = sent.message_id if sent else message_id
        run = await watch.read()
        watch.hosted = self._hosted(key, is_latest=bool(run and run.is_latest)) or sent
        return watch

    def _hosted(self, key: TaskKey, *, is_latest: bool) -> HostedRun | None:
        for run in self._host.runs(key.context_id):
            resumes_it = is_latest and run.message is None
            is_ours = digest(run.message_id) == key.digest if run.message_id else resumes_it
            if is_ours and not run.task.done():
                return run
        return None

    async def _send(
        self, request: Request, message: Message, earlier: TaskKey | None, queues: bool
    ) -> TaskWatch:
        input, message_id = parts.as_input(message.parts), message.message_id
        context_id = earlier.context_id if earlier else message.context_id
        context_id = context_id or _first_context(request, message_id, input)
        await self._service.permit(request, "send", context_id)
        waits = {"wait": True} if queues else {}
        chat = await self._service.for_running(request, context_id, **waits)
        watch = await self._watch(TaskKey.of(context_id, message_id), message_id)
        if earlier and not (watch.run or watch.hosted):
            await self._make_approved_calls(chat, await self._watch(earlier))
            watch = await self._watch(watch.key, message_id)
        if not _is_same_message(watch, input):
            raise MessageIdReusedError(f"message_id {message_id!r} was used for another message.")
        if watch.hosted or watch.is_running or (watch.run and not watch.run.is_latest):
            return watch
        if watch.run and (await watch.task()).status.state == _CANCELED:
            if not parts.has_flag(message, parts.RESUME_CANCELLED):
                return watch
            return _started(request, watch, self._host.resume(chat, stream=True))
        drops = parts.has_flag(message, parts.DROP_UNANSWERED)
        options = {"message_id": message_id, "drop_unanswered": drops, "stream": True}
        return _started(request, watch, self._service.send(chat, input, **options))

    async def _decide(
        self, request: Request, message: Message, decisions: list[Decision]
    ) -> TaskWatch:
        if decisions and not self._asks_caller:
            raise Refusal(403, "forbidden", "This server takes no decisions from its callers.")
        watch = await self.find(request, "decide" if decisions else "send", message.task_id)
        chat = await self._service.for_running(request, watch.chat.id, wait=True)
        state = (await watch.task()).status.state
        if not decisions and state in parts.UNDER_WAY and (watch.hosted or watch.is_running):
            return watch
        goes_on = [*parts.WAITING]
        if not decisions and watch.run and watch.run.is_latest:
            goes_on += (*parts.UNDER_WAY, TaskState.TASK_STATE_FAILED)
            goes_on += [_CANCELED] if parts.has_flag(message, parts.RESUME_CANCELLED) else []
        if state not in goes_on:
            raise UnsupportedOperationError(_NOT_WAITING)
        asked_at = info.record_count if (info := await chat.info()) else None
        for decision in decisions:
            await self._service.decide(request, chat.id, decision)
        calls_only = parts.has_flag(message, parts.CALLS_ONLY)
        run = self._host.resume(chat, stream=True, calls_only=calls_only, asked_at=asked_at)
        return _started(request, watch, run)

    async def _make_approved_calls(self, chat: Conversation[Any], waiting: TaskWatch) -> None:
        """Staff may approve and not resume. A caller who asks for news must not undo that."""
        if (await waiting.task()).status.state not in parts.WAITING:
            raise UnsupportedOperationError(_NOT_WAITING)
        if waiting.run and waiting.run.approved:
            await self._host.resume(chat, calls_only=True).result()


def _started(request: Request, watch: TaskWatch, run: HostedRun) -> TaskWatch:
    async def log_any_failure() -> None:
        try:
            await run.result()
        except Exception as error:
            refusal_for(error)

    detach(request.scope, log_any_failure())
    watch.hosted = run
    return watch


async def _cancel(watch: TaskWatch, chat: Conversation[Any]) -> Task:
    hosted = watch.hosted
    is_withdrawn = hosted and hosted.withdraw()
    if not is_withdrawn:
        await watch.begun()  # A fleet's worker would otherwise take it up after the cancel.
    task = await watch.task()
    if not (
        watch.run and (is_withdrawn or task.status.state in (*parts.UNDER_WAY, *parts.WAITING))
    ):
        return task
    if await chat.cancel(run_id=watch.run.id) and hosted and not is_withdrawn:
        await asyncio.wait([hosted.task])
    watch.hosted = None
    return await watch.task()


def _is_same_message(watch: TaskWatch, input: Any) -> bool:
    if watch.run:
        sent = [{"role": "user", "content": input}] if isinstance(input, str) else input
        return watch.run.messages == sent
    return not watch.hosted or watch.hosted.message == input


def _first_context(request: Request, message_id: str, input: object) -> str:
    """A first message sent again by its caller finds its conversation, if the id is long."""
    if len(message_id) < _UUID_CHARS:
        return new_id()
    user = request.scope.get("user")
    caller = f"{user.display_name!r} " if user and getattr(user, "is_authenticated", False) else ""
    return digest(f"{caller}{message_id} {input}")
