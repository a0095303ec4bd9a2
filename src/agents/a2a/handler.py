"""The methods of the A2A protocol, for the official SDK's dispatcher to call."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.server.routes import ServerCallContextBuilder
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size
from starlette.exceptions import HTTPException
from starlette.requests import Request

from agents.a2a import parts
from agents.a2a.desk import Desk
from agents.a2a.live import LiveTask, Update, status_update
from agents.serving.refusal import refusal_for

_PAGE_SIZE = 50
_POLL_SECONDS = 0.5


class WithRequest(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        return ServerCallContext(state={"headers": dict(request.headers), "request": request})


@contextmanager
def _answering(params: Any, context: ServerCallContext) -> Iterator[Request]:
    """The dispatcher would send the caller the text of any exception, so none reaches it."""
    validate_proto_required_fields(params)
    try:
        yield context.state["request"]
    except (errors.A2AError, HTTPException):
        raise
    except Exception as error:
        refusal = refusal_for(error)
        if refusal.status == 403:
            raise HTTPException(403, refusal.message) from None
        kind = errors.InternalError if refusal.status >= 500 else errors.InvalidParamsError
        raise kind(refusal.message, {"code": refusal.code}) from None


class Handler(RequestHandler):
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        live = await self._receive(params, context)
        if not params.configuration.return_immediately:
            await asyncio.shield(live.ending)
        return apply_history_length(live.as_task(), params.configuration)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Update]:
        live = await self._receive(params, context)
        async with aclosing(live.updates()) as updates:
            async for update in updates:
                yield update

    async def on_get_task(
        self, params: types.GetTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with _answering(params, context) as request:
            validate_history_length(params)
            key = await self._desk.key(request, "read", params.id)
            return apply_history_length(await self._desk.task(key), params)

    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with _answering(params, context) as request:
            key = await self._desk.key(request, "send", params.id)
            return await self._desk.cancel(request, key)

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Update]:
        with _answering(params, context) as request:
            key = await self._desk.key(request, "read", params.id)
            if live := self._desk.live(key):
                async with aclosing(live.updates()) as updates:
                    async for update in updates:
                        yield update
                return
            task = await self._desk.task(key)
            if task.status.state not in (*parts.UNDER_WAY, *parts.WAITING):
                raise errors.UnsupportedOperationError("That task has ended. Use GetTask.")
            yield task
            while task.status.state in parts.UNDER_WAY:  # In another process.
                await asyncio.sleep(_POLL_SECONDS)
                task = await self._desk.task(key)
                for artifact in task.artifacts:
                    yield types.TaskArtifactUpdateEvent(
                        task_id=task.id, context_id=task.context_id, artifact=artifact
                    )
                yield status_update(task)

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with _answering(params, context) as request:
            if not params.context_id:
                raise errors.InvalidParamsError("Tasks are listed by context. Give a contextId.")
            size = params.page_size if params.HasField("page_size") else _PAGE_SIZE
            validate_page_size(size)
            validate_history_length(params)
            since = params.status_timestamp_after.ToNanoseconds()
            tasks = [
                apply_history_length(task, params)
                for task in await self._desk.tasks(request, params.context_id)
                if params.status in (types.TaskState.TASK_STATE_UNSPECIFIED, task.status.state)
                and task.status.timestamp.ToNanoseconds() >= since
            ]
            ids = [task.id for task in tasks]
            if params.page_token and params.page_token not in ids:
                raise errors.InvalidParamsError("That pageToken is not from this listing.")
            start = ids.index(params.page_token) if params.page_token else 0
            page = tasks[start : start + size]
            for task in () if params.include_artifacts else page:
                task.ClearField("artifacts")
            following = next(iter(ids[start + size :]), "")
            return types.ListTasksResponse(
                tasks=page, next_page_token=following, page_size=size, total_size=len(tasks)
            )

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("This agent has only its public card.")

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def _receive(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> LiveTask:
        with _answering(params, context) as request:
            validate_history_length(params.configuration)
            if params.configuration.HasField("task_push_notification_config"):
                raise errors.PushNotificationNotSupportedError
            return await self._desk.receive(request, params.message)
