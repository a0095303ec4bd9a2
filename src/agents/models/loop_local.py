"""What is kept for each event loop, and closed when the loop ends.

A connection belongs to the loop that opened it, so a client that outlives its loop fails on the
next one. `asyncio.run` closes a loop's async generators on its way out, which gives us the moment
to clean up without leaving a task running.
"""

from __future__ import annotations

import asyncio
import atexit
from collections.abc import AsyncGenerator, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")


class LoopLocal:
    """One loop's values."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.cleanup = AsyncExitStack()
        self._loop = loop
        self._values: WeakKeyDictionary[object, tuple[object, Any]] = WeakKeyDictionary()
        self._lifetime = self._until_the_loop_ends()
        with suppress(StopIteration):
            anext(self._lifetime).send(None)  # Starting it makes the loop responsible for it.

    def get(self, owner: object, make: Callable[[], T], version: object = None) -> T:
        """The value kept while `owner` lives, made anew whenever `version` changes."""
        kept = self._values.get(owner)
        if kept is None or kept[0] != version:
            kept = self._values[owner] = version, make()
        value: T = kept[1]
        return value

    async def _until_the_loop_ends(self) -> AsyncGenerator[None, None]:
        try:
            yield
        finally:
            _by_loop.pop(self._loop, None)
            await self.cleanup.aclose()

    async def _close(self) -> None:
        # The connections of a loop that was closed under them cannot be closed in good order.
        with suppress(RuntimeError):
            await self._lifetime.aclose()

    def _close_abandoned(self) -> None:
        """For a loop that was run by hand, and never told to close its generators."""
        loop = self._loop
        if loop.is_running():
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(self._close(), loop).result(timeout=1)
        elif loop.is_closed():
            asyncio.run(self._close())
        else:
            loop.run_until_complete(self._close())


_by_loop: dict[asyncio.AbstractEventLoop, LoopLocal] = {}


async def loop_local() -> LoopLocal:
    """The running loop's values."""
    loop = asyncio.get_running_loop()
    local = _by_loop.get(loop)
    if local is None:
        local = _by_loop[loop] = LoopLocal(loop)
        for other in list(_by_loop):
            if other.is_closed() and (abandoned := _by_loop.pop(other, None)):
                await abandoned._close()
    return local


@atexit.register
def _close_all() -> None:
    for local in list(_by_loop.values()):
        local._close_abandoned()
