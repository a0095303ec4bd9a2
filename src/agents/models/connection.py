"""Posts encoded requests through a provider's client, which keeps its auth, retries and errors."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

from agents._core.util import Json
from agents.model_settings import ModelSettings
from agents.models.chatcmpl_helpers import HEADERS_OVERRIDE, RESPONSES_HEADERS_OVERRIDE
from agents.models.reading import refused_attempt
from agents.models.servers import OPENAI, SERVERS, Server, server_at

if TYPE_CHECKING:
    import httpx2
    from openai import AsyncOpenAI

    from agents.models.interface import ModelRequest

CLIENT_ARGUMENTS = ("timeout", "extra_headers", "extra_query", "extra_body")
"""Those of `extra_args` that are for the client, and are not fields of the body."""

_CLIENT_TIMEOUT = 600
_MOCK = "http://client.invalid"


class Connection(ABC):
    """A client that is safe to use on the running loop."""

    request_id_header: ClassVar[str]

    def __init__(self, server: Server, url: httpx2.URL, own_client: bool) -> None:
        self.server = server
        self.host = url.netloc.decode()
        self._url = url
        self.address_setting = "the client's base_url" if own_client else server.url_variable
        """What a user changes to reach another server."""

    @property
    def address(self) -> str:
        """The API's root, with nothing secret in it."""
        return str(self._url.copy_with(userinfo=b"", query=None)).rstrip("/")

    @abstractmethod
    async def post(
        self, path: str, model: str, body: bytes, settings: ModelSettings, *, stream: bool = False
    ) -> httpx2.Response:
        """The response, with a 2xx status. The caller closes one that is streamed."""

    @abstractmethod
    def reported(self, message: str, request: httpx2.Request, body: Json) -> Exception:
        """The client's error for a failure that came with status 200."""


class OpenAIConnection(Connection):
    request_id_header = "x-request-id"

    def __init__(
        self,
        client: AsyncOpenAI,
        server: Server,
        *,
        own_client: bool = False,
        is_customised: bool = False,
    ) -> None:
        import openai

        from agents.models import watched_client

        super().__init__(server, url_of(client), own_client)
        self._is_customised = is_customised
        self._watched = watched_client
        self.client = client
        self.is_azure = isinstance(client, openai.AsyncAzureOpenAI)
        if server is OPENAI:
            self.server = SERVERS["azure"] if self.is_azure else server_at(self.host)
        self._options: Json = {
            "security": {"bearer_auth": True},  # Or OPENAI_ADMIN_KEY would be offered too.
            "post_parser": openai.not_given,
        }
        self._root = ""
        if not own_client:
            self._root = str(client.base_url).removesuffix("/")  # Joining URLs is 6% of a call.
            self._options["idempotency_key"] = ""  # Or the client makes one, and never sends it.

    @property
    def is_openai(self) -> bool:
        """Whether this is OpenAI's service, as opposed to one that imitates it."""
        return self.server.name == "azure" or self.host.endswith(".openai.com")

    def cache_key(self, request: ModelRequest) -> str | None:
        """Only for OpenAI, as others may refuse it. Hashed, as an id may name a customer."""
        if request.cache_key and self.host == "api.openai.com":
            return hashlib.sha256(request.cache_key.encode(errors="replace")).hexdigest()[:32]
        return None

    async def post(
        self, path: str, model: str, body: bytes, settings: ModelSettings, *, stream: bool = False
    ) -> httpx2.Response:
        import httpx2
        import openai

        try:
            if self._is_customised or self._watched.is_library_patched():
                return await self._create(path, body, settings)
            options = _options(path, settings, self.client.max_retries, self.client.timeout)
            # The Azure client routes by the body's model, which it cannot see in bytes.
            routed = "/deployments" in self.client.base_url.path if self.is_azure else True
            if path == "/chat/completions" and not routed:
                path = f"/deployments/{quote(model, safe='')}{path}"
            return await self.client.post(
                self._root + path,
                cast_to=httpx2.Response,
                content=body,
                options=options | self._options,
                stream=stream,
            )
        except openai.APIError as error:
            from agents.models.errors import explained

            if path.endswith("/chat/completions") and refused_attempt(error.body) is not None:
                return httpx2.Response(200, json={"error": error.body}, request=error.request)
            if better := await explained(error, self, path, model):
                raise better from error
            raise

    async def _create(self, path: str, body: bytes, settings: ModelSettings) -> httpx2.Response:
        client = self.client
        # `create` cannot turn retries off, and a copy would lose what was done to the client.
        if settings.retry is not None and not self._is_customised:
            client = client.with_options(max_retries=0)
        options = _options(path, settings, 0, None)
        return await self._watched.create(client, path, self.address + path, body, options)

    def reported(self, message: str, request: httpx2.Request, body: Json) -> Exception:
        import openai

        return openai.APIError(message, request, body=body)


def url_of(client: object) -> httpx2.URL:
    """A client's address. A mock may have none."""
    import httpx2

    url = getattr(client, "base_url", None)
    return (
        url if isinstance(url, httpx2.URL) else httpx2.URL(url if isinstance(url, str) else _MOCK)
    )


def _options(path: str, settings: ModelSettings, max_retries: int, timeout: object) -> Any:
    options = request_options(settings, max_retries, timeout)
    if added := (RESPONSES_HEADERS_OVERRIDE if path == "/responses" else HEADERS_OVERRIDE).get():
        options["headers"] |= added
    return options


def request_options(settings: ModelSettings, max_retries: int, timeout: object) -> Any:
    """Every option is given, since the client makes a deep copy of each default."""
    arguments = settings.extra_args or {}
    options: Json = {
        "headers": {**(arguments.get("extra_headers") or {}), **(settings.extra_headers or {})},
        "params": {**(arguments.get("extra_query") or {}), **(settings.extra_query or {})},
        "max_retries": max_retries if settings.retry is None else 0,
        "timeout": timeout,
    }
    if "timeout" in arguments:
        options["timeout"] = arguments["timeout"]
    elif (longest := max(settings.timeout or 0, settings.idle_timeout or 0)) > _CLIENT_TIMEOUT:
        options["timeout"] = longest
    return options
