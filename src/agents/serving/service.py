"""A team's conversations as a server sees them: opened for one request, if its caller may."""

from __future__ import annotations

import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send

from agents._util import Json, MaybeAwaitable, json_bytes, resolved
from agents.agent import Agent
from agents.conversation import Conversation, TurnOptions
from agents.engine.driver import Opening
from agents.engine.log import Log
from agents.engine.records import Input
from agents.exceptions import UserError
from agents.lifecycle import RunHooks
from agents.run import check_options
from agents.run_config import RunConfig, as_run_config
from agents.run_error_handlers import RunErrorHandlers
from agents.schema import InvalidValue
from agents.serving import trace_headers
from agents.serving.detached import AwaitingRuns
from agents.serving.guard import Guarded, GuardOptions, guarded
from agents.serving.refusal import Refusal
from agents.stored.log import StoredLog
from agents.stores import MemoryStore, Store
from agents.stores.base import MAX_ID_CHARS

Action: TypeAlias = Literal["list", "read", "send", "decide", "resolve", "delete"]

_WAIT_SECONDS = 10
_FOR_CONVERSATION = {"restart", "wait", "aliases", "max_turns", "hooks", "error_handlers"}


class ServiceOptions(GuardOptions, total=False):
    """The keywords of `create_app`. From `run_config` on, they are those of `Conversation`."""

    store: Store | None
    """With none, conversations are kept in memory."""

    context: Callable[[Request], Any] | None
    """Makes the context for a request that runs agents. Sync or async."""

    fresh_context: bool
    """Let each message's context replace the stored one, and not only supply what it lacks."""

    authorize: Callable[[Request, Action, str | None], MaybeAwaitable[bool]] | None
    """Whether the caller may do this to the conversation with this id."""

    run_config: RunConfig | None
    restart: bool
    wait: bool | float
    aliases: Mapping[str, Agent[Any]] | None
    max_turns: int | None
    hooks: RunHooks[Any] | None
    error_handlers: RunErrorHandlers[Any] | None


@dataclass(frozen=True)
class Decision:
    """A caller's answer to one request for approval."""

    call_id: str
    approved: bool
    by: str | None = None
    arguments: Json | str | None = None
    message: str | None = None
    always: bool = False


class Service:
    def __init__(self, agent: Agent[Any], options: ServiceOptions) -> None:
        check_options("create_app", options, ServiceOptions.__optional_keys__)
        given: Json = dict(options)
        for name in ("context", "authorize"):
            if given.get(name) is not None and not callable(given[name]):
                raise UserError(f"{name}= takes a function of the request, not a value.")
        self.agent, self.store = agent, options.get("store") or MemoryStore()
        self._options = options
        self._config = as_run_config(options.get("run_config"))
        self._guard: Json = {k: given[k] for k in given.keys() & GuardOptions.__optional_keys__}
        self._passed_on: Json = {"wait": _WAIT_SECONDS} | {
            k: given[k] for k in given.keys() & _FOR_CONVERSATION
        }
        self.conversation(new_id())  # A mistake in the options shows now, not at the first request.

    def app(self, routes: Sequence[BaseRoute], public_path: str) -> Guarded:
        handlers: dict[Any, Any] = {Refusal: _refused, HTTPException: _refused}
        routed = Starlette(routes=routes, exception_handlers=handlers)

        async def in_callers_trace(scope: Scope, receive: Receive, send: Send) -> None:
            headers = Request(scope).headers if scope["type"] == "http" else {}
            with trace_headers.joined(headers):
                await routed(scope, receive, send)

        options: Json = {"public_paths": [public_path], **self._guard}
        return guarded(AwaitingRuns(in_callers_trace), **options)

    async def permit(self, request: Request, action: Action, id: str | None = None) -> None:
        if id is not None and not (0 < len(id) <= MAX_ID_CHARS and id.isprintable()):
            shape = f"A conversation's id is 1 to {MAX_ID_CHARS} printable characters."
            raise Refusal(400, "invalid_request", shape)
        authorize = self._options.get("authorize")
        if authorize and not await resolved(authorize(request, action, id)):
            raise Refusal(403, "forbidden", f"You may not {action} here.")

    def conversation(self, id: str, **options: Any) -> Conversation[Any]:
        """To read or decide on. It has no context, and so is not for running agents."""
        return Conversation(self.agent, id, store=self.store, **self._passed_on, **options)

    async def for_running(self, request: Request, id: str) -> Conversation[Any]:
        make = self._options.get("context")
        config = replace(
            self._config,
            trace_id=trace_headers.trace_id_in(request.headers) or self._config.trace_id,
        )
        context = await resolved(make(request)) if make else None
        return self.conversation(id, context=context, run_config=config)

    @asynccontextmanager
    async def sending(
        self, conversation: Conversation[Any], message: Any, message_id: str | None
    ) -> AsyncIterator[TurnOptions[Any]]:
        """Gives the options for `send`, and tells a reused `message_id` from our own mistakes."""
        is_fresh = self._options.get("fresh_context")
        try:
            yield {"context": conversation.context} if is_fresh else {}
        except UserError:
            sent = Opening.of(message, "").input
            records = (await self.log(conversation.id)).records if message_id else []
            inputs = (record for record in records if isinstance(record, Input))
            if any(each.message_id == message_id and each.input != sent for each in inputs):
                raise message_id_reused() from None
            raise

    async def decide(self, request: Request, id: str, decision: Decision) -> None:
        user = request.scope.get("user")
        by = user.display_name if user and getattr(user, "is_authenticated", 0) else decision.by
        conversation, call_id, always = self.conversation(id), decision.call_id, decision.always
        if not decision.approved:
            await conversation.reject(call_id, by=by, message=decision.message, always=always)
            return
        try:
            await conversation.approve(call_id, by=by, arguments=decision.arguments, always=always)
        except UserError as error:
            # Any other error is the program's own mistake, and its text is not for the caller.
            if not isinstance(error.__cause__, InvalidValue):
                raise
            problem = f"Those arguments do not fit the tool: {error.__cause__}"
            raise Refusal(400, "invalid_arguments", problem) from None

    async def log(self, id: str) -> Log:
        return await StoredLog(self.store, id).read()


def message_id_reused() -> Refusal:
    problem = "That message id was used for another message. Choose a new one."
    return Refusal(409, "message_id_reused", problem)


def new_id() -> str:
    return uuid.uuid4().hex


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(json_bytes(body), status, headers, "application/json")


async def _refused(request: Request, error: Refusal | HTTPException) -> Response:
    if isinstance(error, Refusal):
        return json_response(error.body, error.status)
    codes = {401: "unauthorized", 403: "forbidden", 404: "not_found", 405: "method_not_allowed"}
    refusal = Refusal(error.status_code, codes.get(error.status_code, "refused"), error.detail)
    return json_response(refusal.body, refusal.status, error.headers)
