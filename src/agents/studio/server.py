"""Puts the pages behind the servers' checks, and serves them."""

from __future__ import annotations

import getpass
import os
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any, Unpack

from fastapi import FastAPI
from nicegui import ui
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from typing_extensions import TypedDict

from agents._core.util import Json
from agents.agent import Agent
from agents.conversation import Fleet
from agents.conversation.core import ConfigFor, OnAttention
from agents.exceptions import UserError
from agents.lifecycle import RunHooks
from agents.models.default_models import get_default_model
from agents.run import check_options
from agents.run_config import RunConfig
from agents.run_error_handlers import RunErrorHandlers
from agents.serving import Guarded, guarded, running, serve
from agents.serving.lifespan import Hosting
from agents.stores import Store
from agents.studio.chat import chat_page
from agents.studio.conversations import conversations_page
from agents.studio.feedback import feedback_page
from agents.studio.inbox import inbox_page
from agents.studio.queue import queue_page
from agents.studio.routing import routing_page
from agents.studio.sign_in import SignIn
from agents.studio.state import STUDIO, Studio
from agents.studio.wording import dollars
from agents.usage import Usage, attributed

_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32"
rx="8" fill="#4f46e5"/><path d="M7 16h6l7-7h5M13 16l7 7h5" fill="none" stroke="#fff"
stroke-width="3" stroke-linecap="round"/></svg>"""
# Vue needs eval. No other site may supply anything, or put an Approve button in a frame.
_POLICY = (
    b"default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    b"style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self'; "
    b"base-uri 'none'; frame-ancestors 'none'"
)
_in_use = threading.Lock()


class StudioOptions(TypedDict, total=False):
    """From `run_config` on, these are the keywords of `Conversation`."""

    store: Store | None
    """With none, conversations are kept in memory."""

    token: str | None
    """The browser is asked for it. With none, only this machine may connect."""

    allowed_hosts: Sequence[str]
    """Names that the studio answers to besides localhost."""

    cases: str | os.PathLike[str] | None
    """The `.jsonl` file that "Save as a test" adds to. With none, the browser downloads a case."""

    context: Any
    """The context that each conversation begins with, or a sync or async function that makes it.

    Each conversation gets its own copy of the fields that are plain data.
    """

    recovery_context: Callable[[], Any] | None
    """Makes the context for a run that a crash cut off. With none, `context` does."""

    fleet: Fleet | None
    """Workers that run the agents in this process's place. They make their own context."""

    run_config: RunConfig | ConfigFor | None
    on_attention: OnAttention | None
    wait: bool | float
    restart: bool
    aliases: Mapping[str, Agent[Any]] | None
    max_turns: int | None
    hooks: RunHooks[Any] | None
    error_handlers: RunErrorHandlers[Any] | None


async def serve_studio(
    agent: Agent[Any],
    *,
    host: str = "127.0.0.1",
    port: int = 8300,
    **options: Unpack[StudioOptions],
) -> None:
    """Serve the studio until Ctrl-C, SIGTERM or a cancel. Its address goes to standard error.

    NiceGUI has one app for each process, so a process serves one studio at a time, and no NiceGUI
    pages of its own. At a stop, runs get 30 seconds to finish. Like any server, the studio finishes
    its team's runs that a crash or a shutdown cut off, whichever program began them.

    Args:
        host: Any but loopback needs a `token`.
        **options: `store`, `token`, `allowed_hosts`, `cases`, `context`, `recovery_context` (which
            makes the context of a run that was cut off), `fleet`, and `Conversation`'s
            `run_config`, `max_turns`, `restart`, `aliases`, `hooks`, `error_handlers`,
            `on_attention` and `wait`.
    """
    async with _studio(agent, options) as app:
        await serve(app, host, port)


@asynccontextmanager
async def running_studio(
    agent: Agent[Any], *, host: str = "127.0.0.1", port: int = 0, **options: Unpack[StudioOptions]
) -> AsyncIterator[str]:
    """`serve_studio` for the length of an `async with` block, on a free port. Gives its URL."""
    async with _studio(agent, options) as app, running(app, host, port) as url:
        yield url


@asynccontextmanager
async def _studio(agent: Agent[Any], options: StudioOptions) -> AsyncIterator[Guarded]:
    check_options("serve_studio", options, StudioOptions.__optional_keys__)
    given: Json = dict(options)
    token, hosts = given.pop("token", None), given.pop("allowed_hosts", ())
    app: ASGIApp = _hosted(studio := Studio(agent, **given))
    if token is not None:
        app = SignIn(app, token)
    else:  # Only this machine can connect.
        with suppress(KeyError, OSError):  # A container's user may have no name.
            studio.default_name = getpass.getuser()
    if not _in_use.acquire(blocking=False):  # NiceGUI's app is a global.
        raise UserError("This process serves a studio already. Stop it, or use another process.")
    try:
        _load_ahead()
        yield guarded(_with_policy(app), allowed_hosts=hosts, own_auth=token is not None)
    finally:
        _in_use.release()
        await studio.close()


def _load_ahead() -> None:
    """Showing a run loads these, which takes seconds that would be timed as part of that run."""
    import_module("openai.types.responses")
    one_token = Usage(requests=1, input_tokens=1, total_tokens=1)
    dollars(attributed(one_token, "", get_default_model(), "openai"))


@cache
def _pages() -> FastAPI:
    ui.page("/")(chat_page)
    ui.page("/conversations")(conversations_page)
    ui.page("/inbox")(inbox_page)
    ui.page("/queue")(queue_page)
    ui.page("/feedback")(feedback_page)
    ui.page("/routing")(routing_page)
    app = FastAPI(openapi_url=None)
    ui.run_with(
        app,
        title="Studio",
        favicon=_ICON,
        dark=None,
        language="en-US",
        tailwind=False,
        reconnect_timeout=10,
        show_welcome_message=False,
    )
    return app


def _hosted(studio: Studio) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope[STUDIO] = studio
        await _pages()(scope, receive, send)

    return Hosting(app, studio.host)


def _with_policy(inner: ASGIApp) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = (b"content-security-policy", _POLICY)
                message["headers"] = [*message.get("headers", ()), policy]
            await send(message)

        await inner(scope, receive, send_with_policy)

    return app
