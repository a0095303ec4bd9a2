"""Pools of HTTP connections that live no longer than their event loop."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit
from weakref import WeakKeyDictionary, WeakSet, ref

from agents.exceptions import UserError
from agents.models.loop_local import LoopLocal, loop_local

if TYPE_CHECKING:
    import ssl
    from types import ModuleType

    import httpx2

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_homes: WeakKeyDictionary[object, ref[LoopLocal]] = WeakKeyDictionary()
"""The loop on which each of the user's aiohttp pools was first used."""


def shared_pool(
    local: LoopLocal, library: ModuleType, url: str, is_local: bool = False
) -> httpx2.AsyncClient:
    """The loop's pool for one server. Servers share none, since a pool also keeps cookies."""
    address = urlsplit(url)
    # A proxy would be shown what was meant to stay on this machine, and could not deliver it.
    is_direct = is_local and address.hostname in _LOOPBACK
    pools: dict[object, httpx2.AsyncClient] = local.get(library, dict)
    key = address.scheme, address.netloc, is_direct
    if key not in pools:
        client = pools[key] = _new_pool(library, address, is_direct)
        for name in ("Accept", "User-Agent", "Connection"):  # Replaced or implied in each request.
            del client.headers[name]
        local.cleanup.push_async_callback(client.aclose)
    return pools[key]


def _new_pool(library: ModuleType, address: SplitResult, is_direct: bool) -> httpx2.AsyncClient:
    from urllib.request import getproxies, proxy_bypass

    fast: type[httpx2.AsyncClient] = library.DefaultAioHttpClient
    proxies = getproxies()
    if not (is_direct or any(proxy.lower().startswith("socks") for proxy in proxies.values())):
        return fast(verify=_ssl_context())
    # Left to read a SOCKS setting itself, the client fails even for a server that is exempt.
    variable = address.scheme if proxies.get(address.scheme) else "all"
    proxy = proxies.get(variable)
    if is_direct or not proxy or proxy_bypass(address.netloc.rpartition("@")[2]):
        return fast(verify=_ssl_context(), trust_env=False)
    scheme, _, host = proxy.rpartition("://")
    if not scheme.lower().startswith("socks"):
        return fast(verify=_ssl_context(), trust_env=False, proxy=f"{scheme or 'http'}://{host}")
    remedy = f"set {address.scheme.upper()}_PROXY to an HTTP proxy, or add the host to NO_PROXY"
    problem = f"{variable.upper()}_PROXY sends {address.hostname} through a {scheme} proxy"
    if scheme.lower() not in ("socks", "socks5", "socks5h"):
        raise UserError(f"{problem}, which cannot be used. Use SOCKS5, {remedy}.")
    plain: type[httpx2.AsyncClient] = library.DefaultAsyncHttpxClient  # aiohttp has no SOCKS.
    try:
        return plain(verify=_ssl_context(), trust_env=False, proxy=f"socks5h://{host}")
    except ImportError as error:
        raise UserError(f"{problem}. Run `pip install socksio`, {remedy}.") from error


@cache
def _ssl_context() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def on_shared_pool(client: Any, library: ModuleType, local: LoopLocal) -> Any:
    """A copy of a user's client on this loop's pool, or None if they gave it an `http_client`."""
    if type(_pool_of(client)).__name__ == "AsyncHttpxClientWrapper":  # The library's default.
        return client.copy(http_client=shared_pool(local, library, str(client.base_url)))
    keep_own_pool(client, library, local)
    return None


def keep_own_pool(client: object, library: ModuleType, local: LoopLocal) -> None:
    """Let a user's pool serve one loop after another, by closing each loop's connections."""
    import httpx2

    pool = _pool_of(client)
    if not issubclass(type(pool), httpx2.AsyncClient):  # A mock would pass `isinstance`.
        return
    if isinstance(pool, library.DefaultAioHttpClient):
        if _homes.setdefault(pool, ref(local))() is not local:
            raise UserError(
                "This client's http_client is a DefaultAioHttpClient, which works only on the "
                "event loop that first used it. Make a client for each loop, or leave http_client "
                "out: requests then go through aiohttp, on any loop."
            )
    elif _close_with_loop not in pool.event_hooks["response"]:
        pool.event_hooks["response"].append(_close_with_loop)


def _pool_of(client: object) -> Any:
    # Nothing public says whether a client was given an `http_client`, and to replace one would
    # bypass its proxy or certificates. Should this member go, every client keeps its own pool.
    return getattr(client, "_client", None)


async def _close_with_loop(response: httpx2.Response) -> None:
    """The pool drops a connection that it finds closed, and opens another."""
    if (connection := response.extensions.get("network_stream")) is not None:
        local = await loop_local()
        local.get(_close_with_loop, lambda: _closed_at_the_end(local)).add(connection)


def _closed_at_the_end(local: LoopLocal) -> WeakSet[Any]:
    connections: WeakSet[Any] = WeakSet()

    async def close() -> None:
        for connection in list(connections):
            await connection.aclose()

    local.cleanup.push_async_callback(close)
    return connections
