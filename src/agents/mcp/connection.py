"""One connection to a server, held by a task of its own.

The SDK's client has to be entered and left in one task, and wraps whatever is raised inside it in
exception groups. With a task to itself, any task may open or close it, and no user code is inside.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Self, TypeAlias

import anyio
from mcp import Client

from agents._core.util import logger, uninterrupted
from agents.exceptions import UserError

Transport: TypeAlias = AbstractAsyncContextManager[Any]
"""Gives the SDK's read and write streams."""

_GOODBYE_SECONDS = 5


class MCPConnectionError(UserError):
    """An MCP server could not be reached, went away, or did not answer in time."""

    def __init__(self, problem: str, advice: str = "", *, may_have_run: bool = False) -> None:
        super().__init__(f"{problem} {advice}".rstrip())
        self.problem = problem
        """What happened, with none of the cause's text, and so fit for a model to read."""

        self.may_have_run = may_have_run
        """False if the request is known not to have reached the server."""


class Connection:
    def __init__(self, transport: Callable[[], Transport], **client_options: Any) -> None:
        self.client: Client | None = None
        self._error: BaseException | None = None
        self._settled, self._ended = asyncio.Event(), asyncio.Event()
        self._scope = anyio.CancelScope()
        self._task = asyncio.create_task(self._hold(transport, client_options))

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set() or self._task.done()

    async def opened(self) -> Client:
        """Raises whatever kept it from opening."""
        self._check_loop()
        await self._settled.wait()
        if self.client is None:
            raise self._error or ConnectionAbortedError("it was cleaned up while connecting")
        return self.client

    async def close(self) -> None:
        """Return only when the server's process, if it has one, is gone."""
        if self._task.done():
            return
        self._check_loop()
        self.end()
        with anyio.CancelScope(shield=True):
            await uninterrupted(asyncio.wait([self._task]))

    def end(self) -> None:
        if not self.has_ended:
            self._ended.set()
            self._scope.deadline = anyio.current_time() + (_GOODBYE_SECONDS if self.client else 0)

    def _check_loop(self) -> None:
        if self._task.get_loop() is not asyncio.get_running_loop():
            raise UserError(
                "An MCP server belongs to the event loop that connected it. Connect it and "
                "`await Runner.run(...)` in one async function, rather than using run_sync."
            )

    async def _hold(self, transport: Callable[[], Transport], options: dict[str, Any]) -> None:
        try:
            with self._scope:
                async with Client(self._watched(transport()), cache=None, **options) as client:
                    self.client = client
                    self._settled.set()
                    await self._ended.wait()
        except Exception as error:
            self._error = _first_cause(error)
            logger.debug("An MCP connection ended with an error.", exc_info=error)
        finally:
            self._ended.set()
            self._settled.set()

    @asynccontextmanager
    async def _watched(self, transport: Transport) -> AsyncIterator[Any]:
        async with transport as (incoming, outgoing, *_):
            yield _Incoming(incoming, self._ended.set), outgoing


class _Incoming:
    """A read stream that reports its end, so that no call is sent to a server known to be dead."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream, self._on_end = stream, on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            return await anext(self._stream)
        except (StopAsyncIteration, anyio.ClosedResourceError):
            self._on_end()
            raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stream.aclose()


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
