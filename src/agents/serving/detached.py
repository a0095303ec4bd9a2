"""Runs that outlive their caller's connection, but not the server."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agents._util import cancel_and_wait

T = TypeVar("T")
_STARTED = "agents.detached"


def detach(scope: Scope, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start work that goes on to its end whatever becomes of the request."""
    task = asyncio.create_task(work)
    for tasks in scope[_STARTED]:
        tasks.add(task)
        task.add_done_callback(tasks.discard)
    return task


class AwaitingRuns:
    """Keeps a request's ASGI call open, after its response, until what it detached has ended.

    Servers wait for open calls when they shut down. So they wait for runs too, even when the app
    is mounted in another and is sent no lifespan events.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._running: set[asyncio.Task[Any]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_lifespan() -> Message:
            message = await receive()
            if message["type"] == "lifespan.shutdown":  # The server has waited as long as it will.
                await cancel_and_wait(*self._running)
            return message

        if scope["type"] == "lifespan":
            return await self._app(scope, receive_lifespan, send)
        own: set[asyncio.Task[Any]] = set()
        scope[_STARTED] = (own, self._running)
        try:
            await self._app(scope, receive, send)
        except Exception:
            await _all_of(own)
            raise
        return await _all_of(own)


async def _all_of(tasks: set[asyncio.Task[Any]]) -> None:
    if tasks:
        await asyncio.wait(tasks)
