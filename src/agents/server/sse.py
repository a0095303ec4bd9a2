"""Server-sent events from a run that does not depend on anyone reading them."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import StreamingResponse

from agents._core.util import json_bytes
from agents.serving.lifespan import detach
from agents.serving.refusal import Refusal, refusal_for

KEEP_ALIVE_SECONDS = 15.0


def frame(data: object, event: str | None = None) -> bytes:
    name = b"event: %s\n" % event.encode() if event else b""
    # Some clients split lines as Python does, which is at these characters too.
    text = json_bytes(data)
    for character in "\x85\u2028\u2029":
        text = text.replace(character.encode(), b"\\u%04x" % ord(character))
    return b"%sdata: %s\n\n" % (name, text)


async def streamed(
    request: Request,
    frames: AsyncIterator[bytes],
    error_event: str | None,
    headers: Mapping[str, str] | None = None,
) -> StreamingResponse:
    """The response waits for the first frame, so that an early error gets a status of its own."""
    relay = _Relay()
    detach(request.scope, relay.fill(frames)).add_done_callback(lambda _: relay.end())
    await relay.wait()
    if relay.refusal and not relay.ready:
        raise relay.refusal
    unbuffered = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return StreamingResponse(
        relay.drain(lambda refusal: frame(refusal.body, error_event)),
        headers={**unbuffered, **(headers or {})},
        media_type="text/event-stream",
    )


class _Relay:
    def __init__(self) -> None:
        self.ready: list[bytes] = []
        self.refusal: Refusal | None = None
        self._has_ended = False
        self._changed = asyncio.Event()

    async def fill(self, frames: AsyncIterator[bytes]) -> None:
        try:
            async for each in frames:
                self.ready.append(each)
                self._changed.set()
        except Exception as error:
            self.refusal = refusal_for(error)

    def end(self) -> None:
        self._has_ended = True
        self._changed.set()

    async def wait(self) -> None:
        if not self.ready and not self._has_ended:
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                    await self._changed.wait()

    async def drain(self, as_frame: Callable[[Refusal], bytes]) -> AsyncIterator[bytes]:
        while self.ready or not self._has_ended:
            batch, self.ready = self.ready, []
            yield b"".join(batch) or b": working\n\n"
            await self.wait()
        if self.refusal:
            yield as_frame(self.refusal)
