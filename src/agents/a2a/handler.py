"""The methods of the A2A protocol, for the official SDK's dispatcher to call."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.server.routes import ServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from agents.a2a import parts
from agents.a2a.manager import TaskManager
from agents.a2a.watch import TaskWatch, Update
from agents.serving.refusal import refusal_for
from agents.serving.service import json_response

_PAGE_SIZE = 50
# The SDK would cut streams at the first sign of a shutdown. The server's own limit should decide.
_STREAM_GRACE_SECONDS = 86_400
_NOT_OBJECTS = ("google.protobuf.Value", "google.protobuf.Timestamp")


class Dispatcher(JsonRpcDispatcher):
    def __init__(self, tasks: TaskManager) -> None:
        super().__init__(
            Handler(tasks), _WithRequest(), shutdown_grace_period=_STREAM_GRACE_SECONDS
        )

    async def handle_requests(self, request: Request) -> Response:
        """Given text for an object, protobuf takes each of its characters for a field's name."""
        body = None
        with suppress(ValueError, RecursionError):  # The SDK says what is wrong with it.
            body = await request.json()
        if isinstance(body, dict) and isinstance(method := body.get("method"), str):
            kind: Any = self.METHOD_TO_MODEL.get(method)
            if kind and (name := _not_an_object(body.get("params"), kind.DESCRIPTOR, "params")):
                id = body.get("id") if isinstance(body.get("id"), str | int) else None
                error = errors.InvalidParamsError(f"{name} must be a JSON object.")
                return json_response(build_error_response(id, error))
        return await super().handle_requests(request)


def _not_an_object(value: object, kind: Any, name: str) -> str | None:
    """The name of the first thing in it that ought to be an object, and is not."""
    if value is None or kind.full_name in _NOT_OBJECTS:
        return None
    if not isinstance(value, dict):
        return name
    for field in () if kind.full_name == "google.protobuf.Struct" else kind.fields:
        for key in {field.json_name, field.name} & value.keys() if field.message_type else ():
            for each in value[key] if isinstance(value[key], list) else [value[key]]:
                if wrong := _not_an_object(each, field.message_type, f"{name}.{key}"):
                    return wrong
    return None


class _WithRequest(ServerCallContextBuilder):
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
        if refusal.status in (401, 403):
            raise HTTPException(refusal.status, refusal.message) from None
        kind = errors.InternalError if refusal.status >= 500 else errors.InvalidParamsError
        raise kind(refusal.message, {"code": refusal.code}) from None


class Handler(RequestHandler):
    def __init__(self, tasks: TaskManager) -> None:
        self._tasks = tasks

    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        with _answering(params, context) as request:
            at_once = params.configuration.return_immediately
            watch = await self._receive(request, params, is_awaited=not at_once)
            task = await (watch.accepted() if at_once else watch.settled())
            return apply_history_length(task, params.configuration)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Update]:
        with _answering(params, context) as request:
            watch = await self._receive(request, params, is_awaited=True)
            async with aclosing(watch.updates()) as updates:
                async for update in updates:
                    yield update

    async def on_get_task(
        self, params: types.GetTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with _answering(params, context) as request:
            validate_history_length(params)
            watch = await self._tasks.find(request, "read", params.id)
            return apply_history_length(await watch.task(), params)

    async def on_cancel_task(
        self, params: types.CancelTaskRequest, context: ServerCallContext
    ) -> types.Task:
        with _answering(params, context) as request:
            return await self._tasks.cancel(request, params.id)

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Update]:
        with _answering(params, context) as request:
            watch = await self._tasks.find(request, "read", params.id)
            if (await watch.task()).status.state not in (*parts.UNDER_WAY, *parts.WAITING):
                raise errors.UnsupportedOperationError("That task has ended. Use GetTask.")
            async with aclosing(watch.updates()) as updates:
                async for update in updates:
                    yield update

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
                for task in await self._tasks.all(request, params.context_id)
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
        self, request: Request, params: types.SendMessageRequest, *, is_awaited: bool
    ) -> TaskWatch:
        validate_history_length(params.configuration)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        return await self._tasks.receive(request, params.message, is_awaited=is_awaited)
