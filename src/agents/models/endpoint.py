"""Finds the `openai` client for a request: the right address and key, on the running loop."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from agents.exceptions import UserError
from agents.models.connection import Connection
from agents.models.loop_local import LoopLocal, loop_local
from agents.models.servers import OPENAI, Server

if TYPE_CHECKING:
    import ssl

    import httpx2
    from openai import AsyncOpenAI


@dataclass
class OpenAIDefaults:
    """What `set_default_openai_client` and its kin have set."""

    client: AsyncOpenAI | None = None
    key: str | None = None
    api: Literal["responses", "chat_completions"] = "responses"


defaults = OpenAIDefaults()


@dataclass(frozen=True, eq=False, repr=False)
class Endpoint:
    """Where requests go. What is not given is read from the environment at each call."""

    server: Server = OPENAI
    client: AsyncOpenAI | None = None
    api_key: str | None = None
    base_url: str | None = None
    organization: str | None = None
    project: str | None = None

    async def connect(self) -> Connection:
        local, server = await loop_local(), self.server
        if (client := self.client or self._default_client()) is not None:
            version = client.api_key, client.base_url, client.max_retries, client.timeout
            adopted = local.get(client, lambda: _adopted(client, local), version)
            return Connection(adopted or client, server, own_client=True)
        url = self.base_url or os.environ.get(server.url_variable, "").strip() or server.base_url
        key = self.api_key or (defaults.key if server is OPENAI else None)
        key = (key or os.environ.get(server.key_variable, "")).strip()
        return local.get(self, lambda: self._connection(url, key, local), (url, key))

    def _default_client(self) -> AsyncOpenAI | None:
        given = self.api_key or self.base_url or self.organization or self.project
        return defaults.client if self.server is OPENAI and not given else None

    def _connection(self, url: str, key: str, local: LoopLocal) -> Connection:
        server = self.server
        if server.needs_key and not key:
            raise UserError(
                f"No API key: set {server.key_variable}, or use a local server by setting "
                "AGENTS_MODEL to ollama/NAME, llamacpp/NAME or vllm/NAME."
            )
        if not (key.isascii() and key.isprintable()):
            raise UserError(
                f"The API key has a character that no key has: check {server.key_variable}."
            )
        base_url = _checked(url, server)

        import openai

        key = key or "none"
        client = openai.AsyncOpenAI(
            api_key=key,
            base_url=base_url,
            organization=self.organization,
            project=self.project,
            default_headers=None if server is OPENAI else _without_openai_secrets(key),
            http_client=_http_client(local),
        )
        return Connection(client, server)


def _checked(url: str, server: Server) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise UserError(
            f"The base URL is not valid: set {server.url_variable} to one like {server.base_url}."
        )
    if server is not OPENAI and not parts.path.strip("/"):
        return parts._replace(path=urlsplit(server.base_url).path).geturl()
    return url


def _without_openai_secrets(key: str) -> dict[str, Any]:
    """The client adds these from the environment, whichever server it is pointed at."""
    from openai import omit

    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in custom if ":" in line]
    names = [name for name in names if name.lower() != "authorization"]
    omitted = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], omit)
    return {**omitted, "Authorization": f"Bearer {key}"}


def _http_client(local: LoopLocal) -> httpx2.AsyncClient:
    """The loop's one pool of connections, shared by every endpoint."""

    def make() -> httpx2.AsyncClient:
        import openai

        client = openai.DefaultAioHttpClient(verify=_ssl_context())
        local.cleanup.push_async_callback(client.aclose)
        return client

    return local.get(local, make)


@cache
def _ssl_context() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def _adopted(client: AsyncOpenAI, local: LoopLocal) -> AsyncOpenAI | None:
    """A copy of a user's client on this loop's connections, or None to use the client itself."""
    import openai
    from openai._base_client import AsyncHttpxClientWrapper

    if not isinstance(client, openai.AsyncOpenAI):
        raise UserError(f"Expected an openai.AsyncOpenAI client, not {type(client).__name__}.")
    stock = type(client) in (openai.AsyncOpenAI, openai.AsyncAzureOpenAI)
    if stock and type(client._client) is AsyncHttpxClientWrapper:
        return client.copy(http_client=_http_client(local))
    for transport in _transports(client._client):
        local.get(transport, lambda: _empty_when_the_loop_ends(transport, local))  # noqa: B023
    return None


def _transports(client: httpx2.AsyncClient) -> Iterator[Any]:
    return filter(None, (client._transport, *client._mounts.values()))


def _empty_when_the_loop_ends(transport: Any, local: LoopLocal) -> None:
    """Leave a transport that the user set up with no connection of this loop's, but usable."""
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
