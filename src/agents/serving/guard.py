"""The ASGI middleware that stands in front of each of our servers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from typing_extensions import TypedDict

from agents._core.util import json_bytes, logger, needs_extra
from agents.exceptions import UserError
from agents.serving.refusal import Refusal, failed
from agents.serving.rules import Rules, header, shape_refusal

with needs_extra("server"):
    from starlette.middleware.cors import CORSMiddleware
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

NEEDS_TOKEN = "agents.needs_token"
"""The key in a scope that tells the app whether its callers need our token."""

OWN_AUTH = "agents.own_auth"
"""Likewise, whether the application is trusted to say who its callers are."""


class GuardOptions(TypedDict, total=False):
    """Who may call a server."""

    token: str | None
    """Callers must send it as a bearer token. With none, only this machine may call.

    A test client in the same process then needs `base_url="http://localhost"`.
    """

    allowed_hosts: Sequence[str]
    """Names that the server answers to besides localhost: `example.com`, `*.example.com`, `*`."""

    allowed_origins: Sequence[str]
    """Other sites whose pages may call the server. They are sent CORS headers."""

    max_body_bytes: int
    """The largest request body, 4 MiB by default."""

    own_auth: bool
    """You authenticate callers yourself, so other machines may call without our token."""

    public_paths: Sequence[str]
    """Paths that anyone may GET, such as a health check."""


class Guarded:
    """An ASGI app behind the checks. `guarded` makes one."""

    def __init__(self, app: ASGIApp, rules: Rules) -> None:
        self.app, self.rules = app, rules
        self._past_site_check: ASGIApp = self._admit
        if rules.allowed_origins:
            # A browser sends its preflight request without the token.
            self._past_site_check = CORSMiddleware(
                self._admit,
                allow_origins=rules.allowed_origins,
                allow_methods=["*"],
                allow_headers=["*"],
                expose_headers=["*"],
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif refusal := self.rules.site_refusal(scope):
            await _refuse(refusal, scope, send)
        else:
            await self._past_site_check(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[NEEDS_TOKEN] = bool(self.rules.token) or scope.get(NEEDS_TOKEN, False)
        scope[OWN_AUTH] = self.rules.own_auth or scope.get(OWN_AUTH, False)
        if refusal := self.rules.caller_refusal(scope):
            await _refuse(refusal, scope, send)
        elif scope["type"] != "http":
            await self.app(scope, receive, send)
        elif isinstance(body := await self._read_body(scope, receive), Refusal):
            await _refuse(body, scope, send)
        elif body is not None:
            await self._answer(scope, body, receive, send)

    async def _read_body(self, scope: Scope, receive: Receive) -> bytes | Refusal | None:
        """Read it all first, so that the app acts on no part of a body that is too big or cut."""
        limit = self.rules.max_body_bytes
        too_large = Refusal(413, "body_too_large", f"A request body may have {limit} bytes.")
        declared = header(scope, b"content-length")
        if declared.isdecimal() and int(declared) > limit:
            return too_large
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > limit:
                return too_large
            if not message.get("more_body"):
                whole = bytes(body)
                return shape_refusal(whole, header(scope, b"content-type")) or whole
        return None

    async def _answer(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]
        started = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def watch(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            await self.app(scope, replay, watch)
        except Exception:
            if started:
                raise
            logger.exception("%s %r failed.", scope["method"], scope["path"])
            await _refuse(failed(), scope, send)


def guarded(app: ASGIApp, **options: Unpack[GuardOptions]) -> Guarded:
    """Check each request's Host, Origin, token and size, and keep exception text from callers.

    If `app` is guarded already, it keeps those of its options that are not given again.
    A token of None counts as not given.
    """
    if unknown := sorted(options.keys() - GuardOptions.__optional_keys__):
        known = ", ".join(GuardOptions.__annotations__)
        raise UserError(f"A server has no option {unknown[0]}=. Who may call is set by: {known}.")
    app, earlier = (app.app, app.rules) if isinstance(app, Guarded) else (app, Rules())
    given = {name: value for name, value in options.items() if value is not None}
    return Guarded(app, Rules(**{**vars(earlier), **given}))


async def _refuse(refusal: Refusal, scope: Scope, send: Send) -> None:
    if scope["type"] == "websocket":
        return await send({"type": "websocket.close", "code": 1008})
    body = json_bytes(refusal.body)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    if refusal.status == 401:
        headers.append((b"www-authenticate", b"Bearer"))
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    return await send({"type": "http.response.body", "body": body})
