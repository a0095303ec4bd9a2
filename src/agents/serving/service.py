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
from agents.exceptions import UserError, WrongOwnerError
from agents.run import check_options
from agents.run_config import RunConfig, as_run_config
from agents.serving import trace_headers
from agents.serving.callers import IS_STAFF, Caller, authenticated
from agents.serving.guard import OWN_AUTH, Guarded, GuardOptions, guarded
from agents.serving.lifespan import Hosting
from agents.serving.live import is_fork
from agents.serving.refusal import Refusal, refusal_for
from agents.stores.base import MAX_ID_CHARS

Action: TypeAlias = Literal["list", "read", "send", "decide", "resolve", "delete"]
Authorize: TypeAlias = Callable[[Request, Action, str | None], MaybeAwaitable[bool]]
_CALLER = "agents.caller"


class ServiceOptions(GuardOptions, HostOptions, total=False):
    """The keywords of `create_app`: these, who may call, and those of `Host`."""

    context: Callable[[Request], Any] | None
    """Makes the context for a request that runs agents. Sync or async.

    It is joined with the stored one: a message's changed fields win, and staff supply only
    connections and secrets that are the same.
    """

    fresh_context: bool
    """Let each message's context replace the stored one, with all that tools changed in it."""

    identify: Callable[[Request], MaybeAwaitable[Caller | str | None]] | None
    """Who is calling. By default, the user that Starlette's authentication has found."""

    authorize: Authorize | None
    """Whether the caller may do this to the conversation with this id. Sync or async.

    To cancel or answer is to `send`, and what staff do to a conversation is `decide`. The id is
    None for `list`, and for erasing and pruning, which need both `list` and `delete`.
    """


@dataclass(frozen=True)
class Decision:
    """A caller's answer to one request for approval."""

    call_id: str
    approved: bool
    by: str | None = None
    arguments: Json | str | None = None
    message: str | None = None
    always: bool = False


class Denied(HTTPException):
    """From `identify`, `authorize` or `context`. One from a run was not worded for the caller."""


class Service:
    def __init__(
        self, agent: Agent[Any], options: ServiceOptions, *, owners_decide: bool = False
    ) -> None:
        """With `owners_decide`, callers who are not staff may approve their own calls."""
        check_options("create_app", options, ServiceOptions.__optional_keys__)
        given: Json = dict(options)
        for name in ("context", "identify", "authorize"):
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
        self._for_staff = ("resolve",) if owners_decide else ("decide", "resolve")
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

    async def caller(self, request: Request) -> Caller | None:
        """None if the server does not keep callers apart: all are staff, or `authorize` decides."""
        if _CALLER not in request.scope:
            caller = request.scope[_CALLER] = await self._identified(request)
            is_trusted = not self._options.get("authorize")  # If not, `permit` finds out.
            request.scope[IS_STAFF] = caller.is_staff if caller else is_trusted
        known: Caller | None = request.scope[_CALLER]
        return known

    async def _identified(self, request: Request) -> Caller | None:
        identify, scope = self._options.get("identify"), request.scope
        if not identify and self._options.get("authorize"):
            return None
        found = await _ask(identify or authenticated, request)
        # Even with the token, or to sign out would turn an owner into staff.
        if not found and (identify or scope[OWN_AUTH] or "user" in scope):
            problem = "This server needs to know who is calling. Sign in, or give it identify=."
            raise Refusal(401, "unauthorized", problem)
        if not isinstance(found, Caller | str | None):
            raise UserError(f"identify= gives a Caller, a name or None, not {found!r:.100}.")
        return Caller(found) if isinstance(found, str) else found

    async def permit(self, request: Request, action: Action, id: str | None = None) -> None:
        caller = await self.caller(request)
        if id is not None:
            self.check_name(id)
        authorize = self._options.get("authorize")
        if authorize and not await _ask(authorize, request, action, id):
            raise Refusal(403, "forbidden", f"You may not {action} here.")
        if authorize and not caller:
            is_for_staff = id is None or action in ("decide", "resolve")
            request.scope[IS_STAFF] = is_for_staff or await _may_decide(authorize, request, id)
        if action in self._for_staff:
            await self.require_staff(request)
        if caller and id is not None:
            try:
                info = await (await self.conversation(request, id)).info()
            except WrongOwnerError as error:
                raise refusal_for(error) from None
            # A fork keeps its owner, so that it is erased with them, but is the team's own trial.
            if info and is_fork(info) and not caller.is_staff:
                raise refusal_for(WrongOwnerError(f"Conversation {id!r} is a fork."))

    async def require_staff(self, request: Request) -> None:
        await self.caller(request)
        if not request.scope[IS_STAFF]:
            raise Refusal(403, "forbidden", "Only staff may do that.")

    async def within_reach(self, request: Request, **asked: str | None) -> Json:
        """An `owner` or a `tenant` that was asked for, or else the caller's own."""
        caller = await self.caller(request)
        for name, own in caller.scope.items() if caller else ():
            is_bound = own is not None or not request.scope[IS_STAFF]
            if is_bound and asked.get(name) not in (None, own):
                raise Refusal(403, "forbidden", f"That {name} is not yours.")
            asked[name] = own or asked.get(name)
        return dict(asked)

    def check_name(self, name: str) -> None:
        if not (0 < len(name) <= MAX_ID_CHARS and name.isprintable()):
            shape = f"An id is 1 to {MAX_ID_CHARS} printable characters."
            raise Refusal(400, "invalid_request", shape)

    async def name_for_record(self, request: Request, claimed: str | None) -> str | None:
        """A name from the body counts only if nobody has been authenticated."""
        caller = await self.caller(request) or authenticated(request)
        return caller.name if caller else claimed

    async def conversation(self, request: Request, id: str, **options: Any) -> Conversation[Any]:
        """To read or decide on. It raises if it turns out to be another caller's."""
        caller, whose = await self.caller(request), ("owner", "tenant")
        options |= await self.within_reach(request, **{name: options.get(name) for name in whose})
        return self.host.conversation(id, by_staff=bool(caller and caller.is_staff), **options)

    async def for_running(self, request: Request, id: str, **options: Any) -> Conversation[Any]:
        """With the caller's context and trace too."""
        make, given = self._options.get("context"), self._options.get("run_config")

        async def in_callers_trace(owner: str | None, tenant: str | None) -> RunConfig:
            config = await resolved(given(owner, tenant)) if callable(given) else given
            return replace(as_run_config(config), trace_id=trace_id)

        if trace_id := trace_headers.trace_id_in(request.headers):
            options["run_config"] = in_callers_trace
        context = await _ask(make, request) if make else None
        return await self.conversation(request, id, context=context, **options)

    def send(self, conversation: Conversation[Any], message: Any, **options: Any) -> HostedRun:
        if self._options.get("fresh_context") and conversation.is_for_user:
            options["context"] = conversation.context
        return self.host.send(conversation, message, **options)

    async def decide(self, request: Request, id: str, decision: Decision) -> None:
        by = await self.name_for_record(request, decision.by)
        chat = await self.conversation(request, id)
        call_id, always = decision.call_id, decision.always
        if decision.approved:
            await chat.approve(call_id, by=by, arguments=decision.arguments, always=always)
        else:
            await chat.reject(call_id, by=by, message=decision.message, always=always)


async def _ask(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return await resolved(function(*arguments))
    except HTTPException as error:
        raise Denied(error.status_code, error.detail, error.headers) from error


async def _may_decide(authorize: Authorize, request: Request, id: str | None) -> bool:
    """Where `authorize` is all there is to go by, those who may decide are the staff."""
    try:
        return bool(await resolved(authorize(request, "decide", id)))
    except HTTPException:
        return False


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
