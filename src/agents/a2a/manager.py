"""Turns what callers ask of tasks into calls on the host."""

from __future__ import annotations

import asyncio
from typing import Any
from weakref import WeakKeyDictionary

from a2a.types import Message, Task, TaskState
from a2a.utils.errors import InvalidParamsError, TaskNotCancelableError, UnsupportedOperationError
from starlette.requests import Request

from agents._core.util import Json
from agents.a2a import parts
from agents.a2a.standing import Course, goes_on_later
from agents.a2a.tasks import TaskKey, message_id_of
from agents.a2a.watch import TaskWatch
from agents.conversation import Conversation, HostedRun
from agents.exceptions import MessageIdReusedError, WrongOwnerError
from agents.serving.callers import Caller, authenticated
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
        self._senders = WeakKeyDictionary[HostedRun, Caller | None]()

    async def find(self, request: Request, action: Action, task_id: str) -> TaskWatch:
        key = TaskKey.parse(task_id)
        await self._service.permit(request, action, key.context_id)
        return await self._watch(request, key)

    async def all(self, request: Request, context_id: str) -> list[Task]:
        """Newest first."""
        await self._service.permit(request, "read", context_id)
        chat = await self._service.conversation(request, context_id)
        runs = [run async for run in chat.runs()][::-1]
        tasks, continued = [], set[str]()
        for place, run in enumerate(runs):
            course = Course.of(runs[place:] if goes_on_later(run) else [run])
            # A run that nobody asked for is a task only if it has something of its own to tell.
            has_news = run.status != "completed" or run.answer is not None or run.extras
            if run.messages or (has_news and run.id not in continued):
                tasks.append(await self._listed(request, context_id, course))
            continued.update(each.id for each in course.runs)
        return tasks[::-1]

    async def receive(self, request: Request, message: Message, *, is_awaited: bool) -> TaskWatch:
        """Begin work on a message. If it is being worked on already, this is that work."""
        earlier = TaskKey.parse(message.task_id) if message.task_id else None
        if earlier and message.context_id not in ("", earlier.context_id):
            raise InvalidParamsError("That task belongs to another context.")
        decisions = parts.decisions_in(message.parts) if earlier else None
        answers = await self._answers_in(request, message) if earlier else None
        if decisions is None and answers is None:
            work = self._send(request, message, earlier, self._queues and not is_awaited)
        else:
            work = self._carry_on(request, message, decisions or [], answers or [])
        return await asyncio.shield(detach(request.scope, work))

    async def cancel(self, request: Request, task_id: str) -> Task:
        watch = await self.find(request, "send", task_id)
        chat = await self._service.for_running(request, watch.chat.id)
        task = await asyncio.shield(detach(request.scope, _cancel(watch, chat)))
        if task.status.state != _CANCELED:
            raise TaskNotCancelableError
        return task

    async def _listed(self, request: Request, context_id: str, course: Course) -> Task:
        key = TaskKey.of(context_id, message_id_of(course.runs[0]))
        if course.can_resume:
            return await (await self._watch(request, key)).task()
        now = {"has_writer": False, "is_with_staff": False, "asks_caller": self._asks_caller}
        return key.task(course.standing(**now), course)

    async def _watch(
        self, request: Request, key: TaskKey, message_id: str | None = None
    ) -> TaskWatch:
        chat = await self._service.conversation(request, key.context_id)
        watch = TaskWatch(chat, key, self._asks_caller)
        sent = self._hosted(key, is_latest=False)
        watch.message_id = sent.message_id if sent else message_id
        course = await watch.read()
        watch.hosted = (
            self._hosted(key, is_latest=bool(course and course.current.is_latest)) or sent
        )
        # Until a conversation's first message is stored, only this process knows whose it is.
        caller = await self._service.caller(request)
        is_anothers = watch.hosted and not course and self._senders.get(watch.hosted) != caller
        if is_anothers and await chat.info() is None:
            raise WrongOwnerError(f"Conversation {chat.id!r} is being begun by another caller.")
        return watch

    def _hosted(self, key: TaskKey, *, is_latest: bool) -> HostedRun | None:
        for run in self._host.runs(key.context_id):
            resumes_it = is_latest and run.message is None
            is_ours = parts.digest(run.message_id) == key.digest if run.message_id else resumes_it
            if is_ours and not run.task.done():
                return run
        return None

    async def _send(
        self, request: Request, message: Message, earlier: TaskKey | None, queues: bool
    ) -> TaskWatch:
        input, message_id = parts.as_input(message.parts), message.message_id
        caller = await self._service.caller(request)
        context_id = earlier.context_id if earlier else message.context_id
        context_id = context_id or _first_context(
            caller or authenticated(request), message_id, input
        )
        await self._service.permit(request, "send", context_id)
        waits = {"wait": True} if queues else {}
        chat = await self._service.for_running(request, context_id, **waits)
        watch = await self._watch(request, TaskKey.of(context_id, message_id), message_id)
        if earlier and not (watch.course or watch.hosted):
            await self._make_approved_calls(chat, await self._watch(request, earlier))
            watch = await self._watch(request, watch.key, message_id)
        if not _is_same_message(watch, input):
            raise MessageIdReusedError(f"message_id {message_id!r} was used for another message.")
        course = watch.course
        if watch.hosted or watch.is_running or (course and not course.current.is_latest):
            return watch
        is_cancelled = course and (await watch.task()).status.state == _CANCELED
        if is_cancelled and not parts.has_flag(message, parts.RESUME_CANCELLED):
            return watch
        if is_cancelled or (course and len(course.runs) > 1):
            return _started(request, watch, self._host.resume(chat, stream=True))
        options: Json = {"if_busy": "wait", "stream": True, "message_id": message_id}
        options["drop_unanswered"] = parts.has_flag(message, parts.DROP_UNANSWERED)
        run = self._service.send(chat, input, **options)
        self._senders[run] = caller
        return _started(request, watch, run)

    async def _answers_in(self, request: Request, message: Message) -> list[parts.Answer] | None:
        """A plain reply to a task that has asked questions answers the first."""
        answers = parts.answers_in(message.parts)
        if answers is not None or parts.decisions_in(message.parts) is not None:
            return answers
        watch = await self.find(request, "send", message.task_id)
        if not (watch.course and (asked := next(iter(watch.course.questions), None))):
            return None
        if await watch.chat.run(message.message_id):  # It was sent before, as a message.
            return None
        answer = parts.as_answer(message.parts, asked.answer_schema or {})
        return [parts.Answer(call_id=asked.call_id, answer=answer)]

    async def _carry_on(
        self,
        request: Request,
        message: Message,
        decisions: list[Decision],
        answers: list[parts.Answer],
    ) -> TaskWatch:
        if decisions and not self._asks_caller:
            raise Refusal(403, "forbidden", "This server takes no decisions from its callers.")
        watch = await self.find(request, "decide" if decisions else "send", message.task_id)
        if decisions and answers:
            await self._service.permit(request, "send", watch.chat.id)
        chat = await self._service.for_running(request, watch.chat.id, wait=True)
        state, gives = (await watch.task()).status.state, bool(decisions or answers)
        if not gives and state in parts.UNDER_WAY and (watch.hosted or watch.is_running):
            return watch
        goes_on = [*parts.WAITING]
        if not decisions and watch.course and watch.course.can_resume:
            goes_on += (*parts.UNDER_WAY, TaskState.TASK_STATE_FAILED)
            goes_on += [_CANCELED] if parts.has_flag(message, parts.RESUME_CANCELLED) else []
        if state not in goes_on:
            raise UnsupportedOperationError(_NOT_WAITING)
        asked_at = info.record_count if (info := await chat.info()) else None
        by = await self._service.name_for_record(request, None)
        for each in answers:
            await chat.answer(each.call_id, each.answer, by=by)
        for decision in decisions:
            await self._service.decide(request, chat.id, decision)
        calls_only = parts.has_flag(message, parts.CALLS_ONLY)
        run = self._host.resume(chat, stream=True, calls_only=calls_only, asked_at=asked_at)
        return _started(request, watch, run)

    async def _make_approved_calls(self, chat: Conversation[Any], waiting: TaskWatch) -> None:
        """Staff may approve and not resume. A caller who asks for news is to get the outcome."""
        status = (await waiting.task()).status
        if status.state not in parts.WAITING and not parts.awaited_in(status):
            raise UnsupportedOperationError(_NOT_WAITING)
        if waiting.course and waiting.course.has_approved_calls:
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
    task, course = await watch.task(), watch.course
    if not (course and (is_withdrawn or task.status.state in (*parts.UNDER_WAY, *parts.WAITING))):
        return task
    for call in course.parked:
        await chat.withdraw(call.call_id)
    has_stopped = not course.parked and await chat.cancel(run_id=course.current.id)
    if has_stopped and hosted and not is_withdrawn:
        await asyncio.wait([hosted.task])
    watch.hosted = None
    return await watch.task()


def _is_same_message(watch: TaskWatch, input: Any) -> bool:
    if watch.course:
        sent = [{"role": "user", "content": input}] if isinstance(input, str) else input
        run = watch.course.runs[0]
        return run.is_redacted or run.messages == sent
    return not watch.hosted or watch.hosted.message == input


def _first_context(caller: Caller | None, message_id: str, input: object) -> str:
    """A first message sent again by its caller finds its conversation, if the id is long."""
    if len(message_id) < _UUID_CHARS:
        return new_id()
    whose = f"{caller.name!r} {caller.tenant!r} " if caller else ""
    return parts.digest(f"{whose}{message_id} {input}")
