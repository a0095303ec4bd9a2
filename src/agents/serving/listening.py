"""Running a guarded app on uvicorn."""

from __future__ import annotations

import asyncio
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Unpack

from agents._core.util import needs_extra, uninterrupted
from agents.exceptions import UserError
from agents.serving.guard import Guarded, GuardOptions, guarded

with needs_extra("server"):
    import uvicorn
    from sse_starlette.sse import AppStatus
    from starlette.types import ASGIApp, Receive, Scope, Send

    from agents.serving.lifespan import SHUTDOWN, Shutdown


async def serve(
    app: ASGIApp,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    shutdown_seconds: int = 30,
    **options: Unpack[GuardOptions],
) -> None:
    """Serve `app` until Ctrl-C, SIGTERM or a cancel. Its address is printed to standard error.

    Args:
        host: Any address but loopback needs `token=` or `own_auth=True`.
        port: 0 picks a free one.
        shutdown_seconds: How long requests under way are given to finish, when it is time to stop.
    """
    server = _Server(guarded(app, **options), host, port, shutdown_seconds)
    with server.stopping_on_signals():
        async with server.alive() as task:
            print(f"Serving on {server.url}", file=sys.stderr, flush=True)
            await asyncio.wait([task])


@asynccontextmanager
async def running(
    app: ASGIApp,
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    shutdown_seconds: int = 30,
    **options: Unpack[GuardOptions],
) -> AsyncIterator[str]:
    """`serve` for the length of an `async with` block, on a free port. Gives the server's URL."""
    server = _Server(guarded(app, **options), host, port, shutdown_seconds)
    async with server.alive():
        yield server.url


class _Server(uvicorn.Server):
    def __init__(self, app: Guarded, host: str, port: int, shutdown_seconds: int) -> None:
        app.rules.check_address(host)
        # With no log_config, uvicorn leaves the program's logging as it is.
        self._shutdown = Shutdown(shutdown_seconds)

        async def told_of_shutdown(scope: Scope, receive: Receive, send: Send) -> None:
            scope[SHUTDOWN] = self._shutdown
            await app(scope, receive, send)

        # A moment more, so that the callers of runs that are cut off can be told.
        limit = shutdown_seconds + 1
        config = uvicorn.Config(told_of_shutdown, log_config=None, timeout_graceful_shutdown=limit)
        super().__init__(config)
        self._address, self._listening = (host, port), asyncio.Event()
        self.url = ""

    stopping_on_signals = uvicorn.Server.capture_signals

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """A server that is only part of a program leaves the program's signals alone."""
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        AppStatus.should_exit = False  # A signal to an earlier server would end all our streams.
        try:
            await super().startup(sockets)
        except SystemExit:
            self.should_exit = True
        finally:
            self._listening.set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._shutdown.has_begun.set()
        await super().shutdown(sockets)

    @asynccontextmanager
    async def alive(self) -> AsyncIterator[asyncio.Task[None]]:
        with self._bound() as listener:
            task = asyncio.create_task(self.serve([listener]))
            task.add_done_callback(lambda _: self._listening.set())
            try:
                await self._listening.wait()
                if not self.started:
                    raise UserError("The app failed to start. The log uvicorn.error says why.")
                yield task
            finally:
                self.should_exit = True
                await uninterrupted(task)

    def _bound(self) -> socket.socket:
        host, port = self._address
        family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
        try:
            listener = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            # The rest of create_server's text repeats the address.
            why = str(getattr(error, "strerror", error)).partition(" (")[0]
            raise UserError(
                f"Cannot listen on {shown}:{port}: {why}. Choose another host or port."
            ) from error
        # Connections inherit this. Without it each small write waits on the last one's ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{shown}:{listener.getsockname()[1]}"
        return listener
