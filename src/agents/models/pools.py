"""Pools of HTTP connections that live no longer than their event loop."""

from __future__ import annotations

import weakref
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit

from agents.exceptions import UserError
from agents.models.loop_local import LoopLocal

if TYPE_CHECKING:
    import ssl
    from types import ModuleType

    import httpx2

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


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
