"""The desk on the web: a page for customers, and the studio for staff, on one store."""

import hashlib
import secrets
from pathlib import Path

from shop import Shop
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from team import triage

from agents.server import create_app, serve
from agents.stores import Store
from agents.studio import running_studio

PAGE = Path(__file__).with_name("page")
COOKIE = "desk_visitor"
POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
YEAR = 365 * 24 * 3600


def identify(request: Request) -> str | None:
    """A real shop would ask its own sign-in. Staff see this name, so it is not the cookie."""
    secret = request.cookies.get(COOKIE)
    return f"visitor-{hashlib.sha256(secret.encode()).hexdigest()[:16]}" if secret else None


async def home(request: Request) -> FileResponse:
    headers = {"content-security-policy": POLICY, "cache-control": "no-store"}
    response = FileResponse(PAGE / "index.html", headers=headers)
    secret = request.cookies.get(COOKIE) or secrets.token_urlsafe()
    response.set_cookie(COOKIE, secret, max_age=YEAR, httponly=True, samesite="lax")
    return response


async def serve_desk(store: Store, shop: Shop, port: int) -> None:
    api = create_app(
        triage,
        store=store,
        identify=identify,
        context=lambda request: shop,
        recovery_context=lambda: shop,
    )
    routes = [Route("/", home), Mount("/page", StaticFiles(directory=PAGE)), Mount("/api", api)]
    async with running_studio(triage, store=store, context=shop, port=port and port + 1) as studio:
        print(f"Staff work in the studio, at {studio}/queue. Customers go here:", flush=True)
        await serve(Starlette(routes=routes), port=port)
