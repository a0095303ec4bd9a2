"""A team's conversations as a server sees them: opened for one request, if its caller may."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send

from agents._core.util import Json, MaybeAwaitable, json_bytes, resolved
from agents.agent import Agent
from agents.conversation import Conversation, Host, HostedRun
from agents.conversation.host import HostOptions
from agents.exceptions import UserError
from agents.run import check_options
from agents.run_config import as_run_config
from agents.serving import trace_headers
from agents.serving.guard import Guarded, GuardOptions, guarded
from agents.serving.lifespan import Hosting
from agents.serving.refusal import Refusal
from agents.stores.base import MAX_ID_CHARS

Action: TypeAlias = Literal["list", "read", "send", "decide", "resolve", "delete"]


class ServiceOptions(GuardOptions, HostOptions, total=False):
    """The keywords of `create_app`: these, who may call, and those of `Host`."""

    context: Callable[[Request], Any] | None
    """Makes the context for a request that runs agents. Sync or async."""

    fresh_context: bool
    """Let each message's context replace the stored one, and not only supply what it lacks."""

    authorize: Callable[[Request, Action, str | None], MaybeAwaitable[bool]] | None
    """Whether the caller may do this to the conversation with this id."""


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
        if given.get("fleet") and (given.get("context") or given.get("fresh_context")):
            raise UserError(
                "A request's context cannot reach a fleet's workers. Leave context= out, and make "
                "it from the conversation's id in the function that the workers are given."
            )
        self.host = Host(
            agent, **{k: given[k] for k in given.keys() & HostOptions.__optional_keys__}
        )
        self.agent, self.store, self._options = agent, self.host.store, options
        self._config = as_run_config(options.get("run_config"))
        self._guard: Json = {k: given[k] for k in given.keys() & GuardOptions.__optional_keys__}

    def app(self, routes: Sequence[BaseRoute], public_path: str) -> Guarded:
        handlers: dict[Any, Any] = {Refusal: _refused, HTTPException: _refused}
        routed = Starlette(routes=routes, exception_handlers=handlers)

        async def in_callers_trace(scope: Scope, receive: Receive, send: Send) -> None:
            headers = Request(scope).headers if scope["type"] == "http" else {}
            with trace_headers.joined(headers):
                await routed(scope, receive, send)

        options: Json = {"public_paths": [public_path], **self._guard}
        return guarded(Hosting(in_callers_trace, self.host), **options)

    async def permit(self, request: Request, action: Action, id: str | None = None) -> None:
        if id is not None and not (0 < len(id) <= MAX_ID_CHARS and id.isprintable()):
            shape = f"A conversation's id is 1 to {MAX_ID_CHARS} printable characters."
            raise Refusal(400, "invalid_request", shape)
        authorize = self._options.get("authorize")
        if authorize and not await resolved(authorize(request, action, id)):
            raise Refusal(403, "forbidden", f"You may not {action} here.")

    async def for_running(self, request: Request, id: str, **options: Any) -> Conversation[Any]:
        """With the caller's context and trace. To read or decide, `host.conversation` will do."""
        make = self._options.get("context")
        config = replace(
            self._config,
            trace_id=trace_headers.trace_id_in(request.headers) or self._config.trace_id,
        )
        context = await resolved(make(request)) if make else None
        return self.host.conversation(id, context=context, run_config=config, **options)

    def send(self, conversation: Conversation[Any], message: Any, **options: Any) -> HostedRun:
        if self._options.get("fresh_context"):
            options["context"] = conversation.context
        return self.host.send(conversation, message, **options)

    async def decide(self, request: Request, id: str, decision: Decision) -> None:
        user = request.scope.get("user")
        by = user.display_name if user and getattr(user, "is_authenticated", 0) else decision.by
        chat, call_id, always = self.host.conversation(id), decision.call_id, decision.always
        if decision.approved:
            await chat.approve(call_id, by=by, arguments=decision.arguments, always=always)
        else:
            await chat.reject(call_id, by=by, message=decision.message, always=always)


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
