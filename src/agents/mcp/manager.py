"""Connects several servers, and carries on with those that answer."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import Self

from agents._core.util import logger, uninterrupted
from agents.exceptions import UserError
from agents.mcp.base import MCPServer
from agents.mcp.connection import MCPConnectionError


class MCPServerManager:
    """`async with` connects the servers, and `active_servers` are those to give an agent."""

    def __init__(
        self,
        servers: Iterable[MCPServer],
        *,
        connect_timeout_seconds: float | None = 10.0,
        cleanup_timeout_seconds: float | None = 10.0,
        drop_failed_servers: bool = True,
        strict: bool = False,
        suppress_cancelled_error: bool = True,
        connect_in_parallel: bool = False,
    ) -> None:
        """The timeouts are for each server.

        Args:
            drop_failed_servers: Leave a server that failed to connect out of `active_servers`.
            strict: If any server fails to connect, disconnect those just connected and raise.
            suppress_cancelled_error: Count a `CancelledError` that a server raises by itself as
                its failure. Cancelling the caller always cancels.
        """
        for seconds in (connect_timeout_seconds, cleanup_timeout_seconds):
            if seconds is not None and not seconds > 0:
                raise UserError("A timeout is a positive number of seconds, or None for no limit.")
        self.all_servers = list(dict.fromkeys(servers))
        self.connect_timeout_seconds = connect_timeout_seconds
        self.cleanup_timeout_seconds = cleanup_timeout_seconds
        self.drop_failed_servers = drop_failed_servers
        self.strict = strict
        self.suppress_cancelled_error = suppress_cancelled_error
        self.connect_in_parallel = connect_in_parallel
        self.errors: dict[MCPServer, BaseException] = {}
        """Why each of `failed_servers` failed."""

        self._held: dict[MCPServer, _Holder] = {}
        self._unclean: set[MCPServer] = set()
        """Those that may still be connected, as their clean-up failed."""

        self._lock = asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self.connect_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.cleanup_all()

    @property
    def active_servers(self) -> list[MCPServer]:
        """The servers that have not failed, in the order given."""
        dropped = self.errors if self.drop_failed_servers else {}
        return [server for server in self.all_servers if server not in dropped]

    @property
    def failed_servers(self) -> list[MCPServer]:
        """The servers whose latest attempt to connect failed."""
        return [server for server in self.all_servers if server in self.errors]

    async def connect_all(self) -> list[MCPServer]:
        """Connect those that are not connected, and give `active_servers`."""
        async with self._lock:
            servers = [server for server in self.all_servers if server not in self._held]
            batches = [servers] if self.connect_in_parallel else [[each] for each in servers]
            try:
                for batch in batches:
                    await self._connect(batch)
            except BaseException:
                await uninterrupted(self._release(servers))
                raise
        return self.active_servers

    async def reconnect(self, *, failed_only: bool = True) -> list[MCPServer]:
        """Try the failed servers again, or restart all of them. Gives `active_servers`.

        One that could not be disconnected counts as failed until it can be.
        """
        if not failed_only:
            await self.cleanup_all()
        return await self.connect_all()

    async def cleanup_all(self) -> None:
        """Disconnect them all. One that fails to is logged, and does not stop the rest."""
        async with self._lock:
            await uninterrupted(self._release(self.all_servers))

    async def _connect(self, servers: list[MCPServer]) -> None:
        for server in servers:
            server._failed_peers = self.errors
            self._held[server] = _Holder(
                server, self.connect_timeout_seconds, is_unclean=server in self._unclean
            )
        for server in servers:
            error = await asyncio.shield(self._held[server].connecting)
            if error is None:
                self.errors.pop(server, None)
                continue
            self.errors[server] = error
            await self._release([server])
            if self.strict or not (isinstance(error, Exception) or self.suppress_cancelled_error):
                raise error
            logger.warning("Going on without MCP server %r. %s", server._label, error)

    async def _release(self, servers: list[MCPServer]) -> None:
        """Last connected first, which after a retry is not the reverse of the order given."""
        for server in [each for each in reversed(self._held) if each in servers]:
            await self._held[server].release(self.cleanup_timeout_seconds)
            if self._held.pop(server).is_open:
                self._unclean.add(server)
            else:
                self._unclean.discard(server)


class _Holder:
    """Connects and cleans up in one task, as a subclass built directly on the SDK needs."""

    def __init__(self, server: MCPServer, timeout: float | None, *, is_unclean: bool) -> None:
        self.is_open = is_unclean
        """It has connected, and no clean-up has succeeded since."""

        self.connecting = asyncio.Future[BaseException | None]()
        """Ends with the error, or with None once connected."""

        self._server, self._timeout, self._released = server, timeout, asyncio.Event()
        self._task = asyncio.create_task(self._hold())

    async def release(self, timeout: float | None) -> None:
        if not (self.connecting.done() or self._released.is_set()):
            self._task.cancel()
        self._timeout = timeout
        self._released.set()
        await asyncio.wait([self._task])

    async def _hold(self) -> None:
        name = self._server._label
        try:
            async with asyncio.timeout(self._timeout) as limit:
                if self.is_open:  # Connecting over it would leak a process or a session.
                    await self._clean_up()
                await self._server.connect()
                self.is_open = True
        except (Exception, asyncio.CancelledError) as error:
            problem = f"MCP server {name!r} did not connect in time."
            late = MCPConnectionError(problem, "If it needs longer, raise connect_timeout_seconds.")
            self.connecting.set_result(late if limit.expired() else error)
        else:
            self.connecting.set_result(None)
        try:
            await self._released.wait()
        finally:
            try:
                async with asyncio.timeout(self._timeout):
                    await self._clean_up()
            except Exception:
                logger.exception("MCP server %r failed to clean up.", name)

    async def _clean_up(self) -> None:
        await self._server.cleanup()
        self.is_open = False
