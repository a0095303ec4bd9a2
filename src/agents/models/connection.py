"""Posts encoded requests through an `openai` client, which keeps its auth, retries and errors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from agents._util import Json
from agents.model_settings import ModelSettings
from agents.models.servers import Server

if TYPE_CHECKING:
    import httpx2
    from openai import AsyncOpenAI

CLIENT_ARGUMENTS = ("timeout", "extra_headers", "extra_query", "extra_body")
"""Those of `extra_args` that are for the client, and are not fields of the body."""

_CLIENT_TIMEOUT = 600


class Connection:
    """A client that is safe to use on the running loop."""

    def __init__(self, client: AsyncOpenAI, server: Server, *, own_client: bool = False) -> None:
        import openai

        self.client = client
        self.server = server
        self.host = client.base_url.netloc.decode()
        self.is_azure = isinstance(client, openai.AsyncAzureOpenAI)
        self.provider = "azure.ai.openai" if self.is_azure else server.name
        self.address_setting = "the client's base_url" if own_client else server.url_variable
        """What a user changes to reach another server."""

        # The client would join the two at every call. A user's own may route by the bare path.
        self._root = "" if own_client or client.base_url.query else str(client.base_url).rstrip("/")

    @property
    def is_openai(self) -> bool:
        """Whether this is OpenAI's service, as opposed to one that imitates it."""
        return self.is_azure or self.host.endswith((".openai.com", ".openai.azure.com"))

    async def post(
        self, path: str, model: str, body: bytes, settings: ModelSettings, *, stream: bool = False
    ) -> httpx2.Response:
        """The response, with a 2xx status. The caller closes one that is streamed."""
        import httpx2
        import openai

        # The Azure client routes by the body's model, which it cannot see in bytes.
        routed = "/deployments" in self.client.base_url.path if self.is_azure else True
        if path == "/chat/completions" and not routed:
            path = f"/deployments/{quote(model, safe='')}{path}"
        try:
            return await self.client.post(
                self._root + path,
                cast_to=httpx2.Response,
                content=body,
                options=_options(settings, self.client),
                stream=stream,
            )
        except openai.APIError as error:
            from agents.models.errors import explained

            if better := explained(error, self, path):
                raise better from error
            raise


def _options(settings: ModelSettings, client: AsyncOpenAI) -> Any:
    """Every option is given, since the client makes a deep copy of each default."""
    arguments = settings.extra_args or {}
    options: Json = {
        "security": {"bearer_auth": True},  # Or the client would also offer OPENAI_ADMIN_KEY.
        "headers": {**(arguments.get("extra_headers") or {}), **(settings.extra_headers or {})},
        "params": {**(arguments.get("extra_query") or {}), **(settings.extra_query or {})},
        "max_retries": client.max_retries if settings.retry is None else 0,
        "timeout": client.timeout,
    }
    if "timeout" in arguments:
        options["timeout"] = arguments["timeout"]
    elif (longest := max(settings.timeout or 0, settings.idle_timeout or 0)) > _CLIENT_TIMEOUT:
        options["timeout"] = longest
    return options
