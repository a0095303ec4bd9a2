"""Pools of HTTP connections that live no longer than their event loop."""

from __future__ import annotations

import weakref
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from agents.models.loop_local import LoopLocal

if TYPE_CHECKING:
    import ssl

    import httpx2


def shared_pool(local: LoopLocal, kind: type[httpx2.AsyncClient]) -> httpx2.AsyncClient:
    """The loop's one pool for a provider's library, shared by every endpoint."""

    def make() -> httpx2.AsyncClient:
        client = kind(verify=_ssl_context())
        for name in ("Accept", "User-Agent", "Connection"):  # Replaced or implied in each request.
            del client.headers[name]
        local.cleanup.push_async_callback(client.aclose)
        return client

    return local.get(kind, make)


@cache
def _ssl_context() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def empty_when_the_loop_ends(client: httpx2.AsyncClient, local: LoopLocal) -> None:
    """Leave a pool that the user set up with no connection of this loop's, but usable."""
    for transport in filter(None, (client._transport, *client._mounts.values())):
        local.get(transport, partial(_empty_later, transport, local))


def _empty_later(transport: Any, local: LoopLocal) -> None:
    import httpx2

    # The aiohttp transport opens a session at its first request, and again if it has none.
    opens_session = getattr(transport, "client", False) is None
    if not (opens_session or isinstance(transport, httpx2.AsyncHTTPTransport)):
        return
    reference = weakref.ref(transport)

    async def empty() -> None:
        if (transport := reference()) is not None:
            await transport.aclose()
            if opens_session:
                transport.client = None

    local.cleanup.push_async_callback(empty)
