"""Starts, finds and stops the tasks of a served agent."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from a2a.types import Message, Task, TaskState, TaskStatus
from a2a.utils.errors import (
    InvalidParamsError,
    TaskNotCancelableError,
    TaskNotFoundError,
    UnsupportedOperationError,
)
from starlette.requests import Request

from agents.a2a import parts
from agents.a2a.live import LiveTask
from agents.a2a.tasks import CANCELLED, DECIDED, TaskKey, digest, tasks_in
from agents.conversation import Conversation
from agents.exceptions import ApprovalNotPendingError, ConversationBusyError
from agents.serving.lifespan import detach
from agents.serving.refusal import Refusal, refusal_for
from agents.serving.service import Action, Decision, Service, message_id_reused, new_id
from agents.stored.log import approvals_of

_ENDINGS_KEPT = 10_000
_UUID_CHARS = 32
_STOPPED = Refusal(500, "stopped", "The run stopped early. Send the same message to carry on.")


class Desk:
    def __init__(self, service: Service, asks_caller: bool) -> None:
        self._service, self._asks_caller = service, asks_caller
        self._live: dict[TaskKey, LiveTask] = {}
        self._endings: dict[TaskKey, TaskStatus] = {}
        """Why recent runs stopped early. The log shows only that they did."""

    async def key(self, request: Request, action: Action, task_id: str) -> TaskKey:
        key = TaskKey.parse(task_id)
        await self._service.permit(request, action, key.context_id)
        return key

    def live(self, key: TaskKey) -> LiveTask | None:
        return self._live.get(key)

    async def task(self, key: TaskKey) -> Task:
        if live := self._live.get(key):
            return live.as_task()
        for task in await self._stored(key.context_id, key):
            return task
        if ending := self._endings.get(key):
            return key.task(ending)
        raise TaskNotFoundError

    async def tasks(self, request: Request, context_id: str) -> list[Task]:
        """Newest first."""
        await self._service.permit(request, "read", context_id)
        return (await self._stored(context_id))[::-1]

    async def receive(self, request: Request, message: Message) -> LiveTask:
        """Begin work on a message. If it is being worked on already, this is that work."""
        earlier = TaskKey.parse(message.task_id) if message.task_id else None
        if earlier and message.context_id not in ("", earlier.context_id):
            raise InvalidParamsError("That task belongs to another context.")
        if earlier and (decisions := parts.decisions_in(message.parts)) is not None:
            return await self._decide(request, earlier, message, decisions)
        input = parts.as_input(message.parts)
        context_id = earlier.context_id if earlier else message.context_id
        context_id = context_id or _first_context(request, message.message_id, input)
        await self._service.permit(request, "send", context_id)
        key = TaskKey.of(context_id, message.message_id)
        if earlier and key not in self._live:
            await self._check_waiting(earlier)
        conversation = await self._service.for_running(request, context_id)
        if live := self._live.get(key):
            if live.input not in (None, input):
                raise message_id_reused()
            return live

        async def work(live: LiveTask) -> None:
            if earlier:
                await self._make_approved_calls(conversation)
            async with self._service.sending(conversation, input, message.message_id) as options:
                send = partial(conversation.send_streamed, input, message_id=message.message_id)
                drops = parts.has_flag(message, parts.DROP_UNANSWERED)
                await live.relay(partial(send, drop_unanswered=drops, **options))

        return self._start(request, LiveTask(key, message.message_id, input), work)

    async def cancel(self, request: Request, key: TaskKey) -> Task:
        if live := self._live.get(key):
            detach(request.scope, live.cancel())
            await asyncio.shield(live.ending)
        task = await self.task(key)
        if task.status.state in parts.WAITING:
            state = (await self._service.log(key.context_id)).state
            for call in approvals_of(key.context_id, state):
                refused = Decision(call.call_id, approved=False, message=CANCELLED)
                with suppress(ApprovalNotPendingError):
                    await self._service.decide(request, key.context_id, refused)
            task = await self.task(key)
        if task.status.state in parts.UNDER_WAY:
            raise TaskNotCancelableError("Another process of this server is working on the task.")
        if task.status.state != TaskState.TASK_STATE_CANCELED:
            raise TaskNotCancelableError
        return task

    async def _decide(
        self, request: Request, key: TaskKey, message: Message, decisions: list[Decision]
    ) -> LiveTask:
        if decisions and not self._asks_caller:
            raise Refusal(403, "forbidden", "This server takes no decisions from its callers.")
        await self._service.permit(request, "decide" if decisions else "send", key.context_id)
        if (live := self._live.get(key)) and live.message_id == message.message_id:
            return live
        logged = [] if decisions else await self._logged(key.context_id, key)
        if not any(task.status.state in parts.UNDER_WAY for task in logged):
            await self._check_waiting(key)
        elif live := self._live.get(key):
            return live
        conversation = await self._service.for_running(request, key.context_id)
        for decision in decisions:
            await self._service.decide(request, key.context_id, decision)

        async def work(live: LiveTask) -> None:
            await live.relay(conversation.resume_streamed)

        if live := self._live.get(key):
            # Another caller decided another of the calls. That run may have missed this decision.
            await asyncio.shield(live.ending)
        begun = LiveTask(key, message.message_id, None, parts.has_flag(message, parts.CALLS_ONLY))
        return self._live.get(key) or self._start(request, begun, work)

    async def _make_approved_calls(self, conversation: Conversation[Any]) -> None:
        """Staff may approve and not resume. A caller who asks for news must not undo that."""
        calls = [
            each.call for each in (await self._service.log(conversation.id)).state.open_calls()
        ]
        if any(call.decision and call.decision.approved and not call.started for call in calls):
            result = conversation.resume_streamed()
            result.cancel("after_turn")
            async for _ in result.stream_events():
                pass

    async def _check_waiting(self, key: TaskKey) -> None:
        if (await self.task(key)).status.state not in parts.WAITING:
            raise UnsupportedOperationError(
                "That task is not waiting for input. Send the message with its contextId only."
            )

    def _start(
        self, request: Request, live: LiveTask, work: Callable[[LiveTask], Awaitable[None]]
    ) -> LiveTask:
        key = live.key

        def finish(done: asyncio.Task[Task]) -> None:
            del self._live[key]
            live.end(key.task(key.failure(_STOPPED)) if done.cancelled() else done.result())

        self._endings.pop(key, None)
        self._live[key] = live
        detach(request.scope, self._carry_out(live, work)).add_done_callback(finish)
        return live

    async def _carry_out(self, live: LiveTask, work: Callable[[LiveTask], Awaitable[None]]) -> Task:
        key = live.key
        stopped = key.status(TaskState.TASK_STATE_CANCELED)
        try:
            await work(live)
            if live.calls_only:
                stopped = key.status(TaskState.TASK_STATE_INPUT_REQUIRED, parts.text_part(DECIDED))
        except Refusal as refusal:  # It is about this message, whatever the log says of the task.
            return key.task(key.failure(refusal))
        except Exception as error:
            stopped = key.failure(refusal_for(error))
        try:
            task = next(iter(await self._logged(key.context_id, key)), None)
        except Exception as error:
            task, stopped = None, key.failure(refusal_for(error))
        has_failed = stopped.state == TaskState.TASK_STATE_FAILED
        untrue = (*parts.UNDER_WAY, *parts.WAITING) if has_failed else parts.UNDER_WAY
        if task and task.status.state not in untrue:
            return task
        self._endings[key] = stopped
        if len(self._endings) > _ENDINGS_KEPT:
            del self._endings[next(iter(self._endings))]
        return _with_status(task or key.task(stopped), stopped)

    async def _logged(self, context_id: str, only: TaskKey | None) -> list[Task]:
        log = await self._service.log(context_id)
        return list(tasks_in(context_id, log, only, self._asks_caller))

    async def _stored(self, context_id: str, only: TaskKey | None = None) -> list[Task]:
        """A run with no ending is working if someone holds its conversation, and else stopped."""
        tasks = await self._logged(context_id, only)
        if tasks and tasks[-1].status.state in parts.UNDER_WAY:
            with suppress(ConversationBusyError):
                async with self._service.store.claim(context_id, wait=False):
                    tasks = await self._logged(context_id, only)
                return [self._stopped(task) for task in tasks]
        return tasks

    def _stopped(self, task: Task) -> Task:
        key = TaskKey.parse(task.id)
        if task.status.state not in parts.UNDER_WAY or key in self._live:
            return task
        return _with_status(task, self._endings.get(key) or key.failure(_STOPPED))


def _with_status(task: Task, status: TaskStatus) -> Task:
    task.status.CopyFrom(status)
    return task


def _first_context(request: Request, message_id: str, input: object) -> str:
    """A first message sent again by its caller finds its conversation, if the id is long."""
    if len(message_id) < _UUID_CHARS:
        return new_id()
    user = request.scope.get("user")
    caller = f"{user.display_name!r} " if user and getattr(user, "is_authenticated", False) else ""
    return digest(f"{caller}{message_id} {input}")
