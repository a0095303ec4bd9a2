"""Server-sent events. `sse-starlette` frames them, keeps them alive and notices a disconnect."""

from __future__ import annotations

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from typing import Literal

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agents._core.util import json_bytes
from agents.serving.callers import IS_STAFF
from agents.serving.lifespan import detach
from agents.serving.refusal import Refusal, refusal_for
from agents.serving.service import Denied

KEEP_ALIVE_SECONDS = 15.0
# Some clients split lines as Python does, which is at these characters too.
_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
DONE = ServerSentEvent("[DONE]", sep="\n").encode()


def frame(data: object, event: str | None = None, id: str | None = None) -> bytes:
    text = json_bytes(data).decode().translate(_LINE_ENDS)
    return ServerSentEvent(text, event=event, id=id, sep="\n").encode()


async def streamed(
    request: Request,
    frames: AsyncIterator[bytes],
    error_frame: Callable[[Refusal], bytes],
    headers: Mapping[str, str] | None = None,
    *,
    until: Literal["end", "disconnect", "shutdown"] = "end",
) -> Response:
    """The response waits for the first frame, so that an early error gets a status of its own.

    Args:
        until: How long `frames` is read: to its end whatever happens, or only while the caller
            is there, or also only until the server is told to stop.
    """
    relay = _Relay(request.scope.get(IS_STAFF, False))
    filling = detach(request.scope, relay.fill(frames))
    filling.add_done_callback(lambda _: relay.end())
    with suppress(TimeoutError):
        async with asyncio.timeout(KEEP_ALIVE_SECONDS):
            await relay.wait()
    if relay.refusal and not relay.ready:
        raise relay.denial or relay.refusal
    response = _Stream(
        relay.drain(error_frame),
        headers=headers,
        ping=KEEP_ALIVE_SECONDS,
        sep="\n",
        # The server has a limit of its own for the runs under way.
        shutdown_grace_period=0 if until == "shutdown" else math.inf,
    )
    response.stops = None if until == "end" else filling
    return response


class _Stream(EventSourceResponse):
    stops: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            if self.stops:
                self.stops.cancel()


class _Relay:
    """Frames are made in a task of their own, which no slow or absent reader holds up."""

    def __init__(self, for_staff: bool) -> None:
        self._for_staff = for_staff
        self.ready: list[bytes] = []
        self.refusal: Refusal | None = None
        self.denial: Denied | None = None
        self._has_ended = False
        self._changed = asyncio.Event()

    async def fill(self, frames: AsyncIterator[bytes]) -> None:
        try:
            async for each in frames:
                self.ready.append(each)
                self._changed.set()
        except Denied as denial:
            self.denial = denial
            self.refusal = Refusal(denial.status_code, "refused", denial.detail)
        except Exception as error:
            self.refusal = refusal_for(error, for_staff=self._for_staff)

    def end(self) -> None:
        self._has_ended = True
        self._changed.set()

    async def wait(self) -> None:
        if not self.ready and not self._has_ended:
            self._changed.clear()
            await self._changed.wait()

    async def drain(self, error_frame: Callable[[Refusal], bytes]) -> AsyncIterator[bytes]:
        while self.ready or not self._has_ended:
            batch, self.ready = self.ready, []
            yield b"".join(batch)
            await self.wait()
        if self.refusal:
            yield error_frame(self.refusal)
