"""Finds the `anthropic` client for a request, and posts through it."""

from __future__ import annotations

import httpx2

from agents._core.util import Json, needs_extra
from agents.exceptions import UserError
from agents.model_settings import ModelSettings
from agents.models.ban import refuse_if_banned
from agents.models.connection import Connection, request_options
from agents.models.loop_local import LoopLocal, loop_local
from agents.models.pools import keep_own_pool, on_shared_pool, shared_pool
from agents.models.servers import SERVERS

with needs_extra("anthropic"):
    import anthropic

_SERVER = SERVERS["anthropic"]


class NoServerError(anthropic.APIConnectionError, UserError):
    """Nothing answers at the address."""


class AnthropicConnection(Connection):
    request_id_header = "request-id"

    def __init__(self, client: anthropic.AsyncAnthropic, *, own_client: bool = False) -> None:
        super().__init__(_SERVER, client.base_url, own_client)
        self._client = client

    async def post(
        self, path: str, model: str, body: bytes, settings: ModelSettings, *, stream: bool = False
    ) -> httpx2.Response:
        client = self._client
        options = request_options(settings, client.max_retries, client.timeout)
        try:
            return await client.post(
                path, cast_to=httpx2.Response, content=body, options=options, stream=stream
            )
        except anthropic.APIConnectionError as error:
            from agents.models.network import broken, unreachable

            if message := unreachable(error, self):
                raise NoServerError(message=message, request=error.request) from error
            if message := broken(error, self):
                raise anthropic.APIConnectionError(
                    message=message, request=error.request
                ) from error
            raise

    def reported(self, message: str, request: httpx2.Request, body: Json) -> Exception:
        return anthropic.APIError(message, request, body=body)


async def connect(client: anthropic.AsyncAnthropic | None) -> AnthropicConnection:
    """Through the user's client, or one made from the environment as it is now."""
    refuse_if_banned("anthropic")
    local = await loop_local()
    if client is None:
        url, key = _SERVER.address(), _SERVER.key()
        return local.get(AnthropicConnection, lambda: _connection(url, key, local), (url, key))
    if not isinstance(client, anthropic.AsyncAnthropic):
        raise UserError(
            f"Expected an anthropic.AsyncAnthropic client, not {type(client).__name__}. "
            "For Bedrock or Vertex AI, use a litellm/ name."
        )
    if type(client) is not anthropic.AsyncAnthropic:
        keep_own_pool(client, anthropic, local)
        return AnthropicConnection(client, own_client=True)
    version = client.api_key, client.auth_token, client.base_url, client.max_retries, client.timeout
    adopted = local.get(client, lambda: on_shared_pool(client, anthropic, local), version)
    return AnthropicConnection(adopted or client, own_client=True)


def _connection(url: str, key: str, local: LoopLocal) -> AnthropicConnection:
    key = _SERVER.checked_key(key)
    # Every other provider's address ends in /v1, so this one is often given that way too.
    url = _SERVER.checked_address(url).rstrip("/").removesuffix("/v1")
    client = anthropic.AsyncAnthropic(
        api_key=key,
        base_url=url,
        http_client=shared_pool(local, anthropic, url),
        open_telemetry=False,  # The run has a span for the call already.
    )
    return AnthropicConnection(client)
