"""Ties a host to its server: runs outlive their caller's connection, but not the server."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agents._core.util import cancel_and_wait

if TYPE_CHECKING:
    from agents.conversation import Host

T = TypeVar("T")
SHUTDOWN = "agents.shutdown"
"""The key of a `Shutdown` in the scopes of our own server."""

_STARTED = "agents.detached"


@dataclass
class Shutdown:
    """ASGI tells an app of a shutdown only once the time for it is up. This tells it at once."""

    seconds: float
    has_begun: asyncio.Event = field(default_factory=asyncio.Event)


def is_stopping(scope: Scope) -> bool:
    """Whether our own server has begun to shut down."""
    return SHUTDOWN in scope and bool(scope[SHUTDOWN].has_begun.is_set())


def detach(scope: Scope, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start work that goes on to its end whatever becomes of the request."""
    task = asyncio.create_task(work)
    for tasks in scope[_STARTED]:
        tasks.add(task)
        task.add_done_callback(tasks.discard)
    return task


class Hosting:
    """Keeps a request's ASGI call open, after its response, until what it detached has ended.

    Servers wait for open calls when they shut down. So they wait for runs too, even when the app
    is mounted in another and is sent no lifespan events.
    """

    def __init__(self, app: ASGIApp, host: Host) -> None:
        self._app, self._host, self._has_started = app, host, False
        self._running: set[asyncio.Task[Any]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not self._has_started:
            self._has_started = True
            self._host.start()
        if scope["type"] == "lifespan":
            return await self._live(scope, receive, send)
        own: set[asyncio.Task[Any]] = set()
        scope[_STARTED] = (own, self._running)
        try:
            await self._app(scope, receive, send)
        except Exception:
            await _all_of(own)
            raise
        return await _all_of(own)

    async def _live(self, scope: Scope, receive: Receive, send: Send) -> None:
        shutdown: Shutdown | None = scope.get(SHUTDOWN)
        closing = [asyncio.create_task(self._close_at(shutdown))] if shutdown else []

        async def receive_lifespan() -> Message:
            message = await receive()
            if message["type"] == "lifespan.shutdown":  # The server has waited as long as it will.
                if shutdown and shutdown.has_begun.is_set():
                    await asyncio.wait(closing)
                await self._host.close(0)
                await cancel_and_wait(*self._running)
            return message

        try:
            await self._app(scope, receive_lifespan, send)
        finally:
            await cancel_and_wait(*closing)

    async def _close_at(self, shutdown: Shutdown) -> None:
        await shutdown.has_begun.wait()
        await self._host.close(shutdown.seconds)


async def _all_of(tasks: set[asyncio.Task[Any]]) -> None:
    if tasks:
        await asyncio.wait(tasks)
