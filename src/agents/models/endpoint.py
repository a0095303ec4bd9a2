"""Finds the `openai` client for a request: the right address and key, on the running loop."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from agents.exceptions import UserError
from agents.models.ban import refuse_if_banned
from agents.models.connection import OpenAIConnection, url_of
from agents.models.loop_local import LoopLocal, loop_local
from agents.models.pools import keep_own_pool, on_shared_pool, shared_pool
from agents.models.servers import OPENAI, Server, server_of

if TYPE_CHECKING:
    from openai import AsyncOpenAI


@dataclass
class OpenAIDefaults:
    """What `set_default_openai_client` and its kin have set."""

    client: AsyncOpenAI | None = None
    key: str | None = None
    api: Literal["responses", "chat_completions"] = "responses"


defaults = OpenAIDefaults()

# They tell a server which machine and Python call it, and each header slows every request.
_PLATFORM_HEADERS = [
    f"X-Stainless-{name}"
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
]


@dataclass(frozen=True, eq=False, repr=False)
class Endpoint:
    """Where requests go. What is not given is read from the environment at each call."""

    server: Server = OPENAI
    client: AsyncOpenAI | None = None
    api_key: str | None = None
    base_url: str | None = None
    organization: str | None = None
    project: str | None = None

    async def connect(self) -> OpenAIConnection:
        refuse_if_banned(self.server.name)
        local, server = await loop_local(), self.server
        if (client := self.client or self._default_client()) is not None:
            return _through(client, server, local)
        url = server.address(self.base_url)
        if self.base_url and server is OPENAI and url != server.address():
            server = server_of(url)  # Another provider's address takes that provider's key.
        key = server.key(self.api_key or (defaults.key if server is OPENAI else None))
        return local.get(self, lambda: self._connection(server, url, key, local), (url, key))

    def destination(self) -> tuple[str, str]:
        client = self.client or self._default_client()
        url = url_of(client) if client else self.server.address(self.base_url)
        return self.server.name, str(url).rstrip("/")

    def _default_client(self) -> AsyncOpenAI | None:
        given = self.api_key or self.base_url or self.organization or self.project
        return defaults.client if self.server is OPENAI and not given else None

    def _connection(self, server: Server, url: str, key: str, local: LoopLocal) -> OpenAIConnection:
        key, base_url = server.checked_key(key), server.checked_address(url)

        import openai

        headers: dict[str, Any] = dict.fromkeys(_PLATFORM_HEADERS, openai.omit)
        # An address that comes with a key of its own is not where the environment's secrets go.
        if server is not OPENAI or (
            self.api_key and url.rstrip("/") != server.address().rstrip("/")
        ):
            own = {"OpenAI-Organization": self.organization, "OpenAI-Project": self.project}
            headers |= _without_openai_secrets(key) | {k: v for k, v in own.items() if v}
        client = openai.AsyncOpenAI(
            api_key=key,
            base_url=base_url,
            organization=self.organization,
            project=self.project,
            default_headers=headers,
            http_client=shared_pool(local, openai, base_url, server.is_local),
        )
        return OpenAIConnection(client, server)


def _without_openai_secrets(key: str) -> dict[str, Any]:
    """The client adds these from the environment, whichever server it is pointed at."""
    from openai import omit

    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in custom if ":" in line]
    names = [name for name in names if name.lower() != "authorization"]
    omitted = dict.fromkeys([*names, "OpenAI-Organization", "OpenAI-Project"], omit)
    return {**omitted, "Authorization": f"Bearer {key}"}


def _through(client: AsyncOpenAI, server: Server, local: LoopLocal) -> OpenAIConnection:
    """A connection through a user's client."""
    import openai

    from agents.models.watched_client import is_customised

    if not is_customised(client):
        version = client.api_key, client.base_url, client.max_retries, client.timeout
        adopted = local.get(client, lambda: on_shared_pool(client, openai, local), version)
        return OpenAIConnection(adopted or client, server, own_client=True)
    has_an_api = hasattr(client, "chat") or hasattr(client, "responses")
    if isinstance(client, openai.OpenAI) or not has_an_api:
        raise UserError(f"Expected an openai.AsyncOpenAI client, not {type(client).__name__}.")
    keep_own_pool(client, openai, local)
    return OpenAIConnection(client, server, own_client=True, is_customised=True)
