"""A browser cannot add a bearer token to its requests, so it trades the token for a cookie."""

from __future__ import annotations

import hmac
import secrets
from urllib.parse import parse_qs

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agents.serving.rules import Rules
from agents.studio.widgets import STYLE

_FORM = """<!doctype html><html lang="en"><title>Sign in · Studio</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<style>{style}</style><form method="post" class="sign-in panel"><h1>Studio</h1>
<label for="token">Token</label>
<input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
{problem}<button class="button primary">Sign in</button></form></html>"""
_FORM_TYPE = "application/x-www-form-urlencoded"
_WRONG = '<p class="notice bad" role="alert">That is not the token.</p>'


class SignIn:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._rules = app, Rules(token=token)
        # A cookie goes to every port of its host, so it holds a pass that dies with this server.
        self._pass = secrets.token_urlsafe()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif self._is_known(caller := HTTPConnection(scope)):
            # Another tab may have signed in since this one was shown the form.
            is_form = (
                scope.get("method") == "POST" and caller.headers.get("content-type") == _FORM_TYPE
            )
            await (_back_to_page(caller) if is_form else self._app)(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            response = await self._ask(Request(scope, receive))
            await response(scope, receive, send)

    def _is_known(self, caller: HTTPConnection) -> bool:
        has_pass = _same(caller.cookies.get(_cookie_name(caller), ""), self._pass)
        return has_pass or self._rules.caller_refusal(caller.scope) is None

    async def _ask(self, request: Request) -> Response:
        given = parse_qs((await request.body()).decode(errors="replace")).get("token", [""])[0]
        if request.method != "POST" or not _same(given.strip(), self._rules.token or ""):
            page = _FORM.format(style=STYLE, problem=_WRONG if given else "")
            return HTMLResponse(page, 401, {"www-authenticate": "Bearer"})
        response = _back_to_page(request)
        is_secure = request.url.scheme == "https"
        response.set_cookie(
            _cookie_name(request), self._pass, httponly=True, samesite="strict", secure=is_secure
        )
        return response


def _back_to_page(caller: HTTPConnection) -> Response:
    return RedirectResponse(f"?{caller.url.query}", 303)


def _cookie_name(caller: HTTPConnection) -> str:
    return f"agents-studio-{caller.scope['server'][1]}"


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
