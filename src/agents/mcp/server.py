"""The three ways to reach a server: a child process, streamable HTTP, and the older SSE."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar, Literal, NotRequired, TypeVar

import httpx2
from mcp import MCPError, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError
from pydantic import AfterValidator, ConfigDict, with_config
from typing_extensions import TypedDict

from agents.mcp.base import MCPServer
from agents.mcp.client import ConnectedServer
from agents.mcp.connection import Transport

__all__ = [
    "MCPServer",
    "MCPServerSse",
    "MCPServerSseParams",
    "MCPServerStdio",
    "MCPServerStdioParams",
    "MCPServerStreamableHttp",
    "MCPServerStreamableHttpParams",
]

# The SDK's own limit, 1 MiB, is less than a screenshot.
MAX_EVENT_BYTES = 32 * 1024 * 1024

_CHECKED = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


def _program(command: str | Path) -> str | Path:
    if not str(command).strip():
        raise ValueError("give the program to run")
    return command


def _http_url(url: str) -> str:
    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL:
        parsed = httpx2.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ValueError("give a whole URL, starting with http:// or https://")
    return url


def _header_value(value: str) -> str:
    # Left to the HTTP client, this would be refused in words that quote the value.
    if not (value.isascii() and value.strip().isprintable()):
        raise ValueError("a header is one line of ASCII")
    return value.strip()


@with_config(_CHECKED)
class MCPServerStdioParams(TypedDict):
    """How to start a server."""

    command: Annotated[str | Path, AfterValidator(_program)]
    args: NotRequired[list[str | Path]]
    env: NotRequired[dict[str, str] | None]
    """Added to the few variables that the server inherits, such as PATH and HOME."""

    cwd: NotRequired[str | Path | None]
    encoding: NotRequired[str]
    encoding_error_handler: NotRequired[Literal["strict", "ignore", "replace"]]


@with_config(_CHECKED)
class MCPServerSseParams(TypedDict):
    """How to reach a server over HTTP."""

    url: Annotated[str, AfterValidator(_http_url)]
    headers: NotRequired[dict[str, Annotated[str, AfterValidator(_header_value)]] | None]
    timeout: NotRequired[float | timedelta]
    """Seconds to connect and send. The default is 5."""

    sse_read_timeout: NotRequired[float | timedelta]
    """Seconds for which a response may be silent. The default is 300."""

    auth: NotRequired[Any]
    """An `httpx2.Auth`, such as the SDK's OAuth provider."""

    httpx_client_factory: NotRequired[Callable[..., Any]]
    """Makes an `httpx2.AsyncClient` from the keywords `headers`, `timeout` and `auth`."""


@with_config(_CHECKED)
class MCPServerStreamableHttpParams(MCPServerSseParams):
    """How to reach a server over streamable HTTP."""

    terminate_on_close: NotRequired[bool]
    """Tell the server when its session is over. The default is True."""

    ignore_initialized_notification_failure: NotRequired[Literal[True]]
    """Such a failure is always ignored."""


HttpParams = TypeVar("HttpParams", bound=MCPServerSseParams)


class MCPServerStdio(ConnectedServer[MCPServerStdioParams]):
    """A server that runs as a child process, from `connect` until `cleanup`.

    These hold for the HTTP servers too. If the connection is lost during a call, a tool marked
    read-only or idempotent is sent once more. A cached listing is dropped on a new connection, or
    on a notice from a server before protocol 2026-07-28.

    With `ask_user`, each question counts as a tool call in a budget, and a round that a crash cuts
    off is in doubt. Requests to open a URL, or for sampling or roots, are refused.
    """

    _params_type = MCPServerStdioParams

    def create_streams(self) -> Transport:
        command, *args = self._command_line()
        given = StdioServerParameters.model_validate(
            {**self.params, "command": command, "args": args}
        )
        # A notebook's sys.stderr is not a file that a child can write to.
        return stdio_client(given, errlog=sys.__stderr__ or sys.stderr)

    def _command_line(self) -> list[str]:
        return [str(word) for word in (self.params["command"], *self.params.get("args", ()))]

    def _default_name(self) -> str:
        return f"stdio: {PurePath(self.params['command']).name}"

    def _address(self) -> str:
        return repr(self._command_line()[1:])

    def _whereabouts(self) -> str:
        return repr((self._command_line(), str(self.params.get("cwd"))))

    def _advice(self) -> str:
        return "Check its command and args, and what it wrote to standard error."


class _HttpServer(ConnectedServer[HttpParams]):
    _transport_name: ClassVar[str]
    _status = 200
    _session_id: str | None = None

    def _http_client(self, **_: Any) -> httpx2.AsyncClient:
        params: MCPServerSseParams = self.params
        read = _seconds(params.get("sse_read_timeout", 300))
        client: httpx2.AsyncClient = params.get("httpx_client_factory", httpx2.AsyncClient)(
            headers=params.get("headers"),
            timeout=httpx2.Timeout(_seconds(params.get("timeout", 5)), read=read),
            auth=params.get("auth"),
        )
        client.event_hooks["response"].append(self._on_response)
        self._status, self._session_id = 200, None
        return client

    async def _on_response(self, response: httpx2.Response) -> None:
        """The SDK tells neither the status of a refusal nor the id of its session."""
        self._status = response.status_code
        if response.is_success:
            self._session_id = response.headers.get(MCP_SESSION_ID, self._session_id)

    def _default_name(self) -> str:
        url = httpx2.URL(self.params["url"]).copy_with(userinfo=b"", query=None, fragment=None)
        return f"{self._transport_name}: {url}"

    @property
    def _label(self) -> str:
        if self.name != self._default_name():
            return self.name
        # Some services put their key in the path.
        return httpx2.URL(self.params["url"]).netloc.decode()

    def _whereabouts(self) -> str:
        return self.params["url"]

    def _advice(self) -> str:
        if self._status in (401, 403):
            return f"It answered HTTP {self._status}: check the headers or auth in its params."
        if self._status >= 300:
            return f"It answered HTTP {self._status}: check the URL, and which transport it uses."
        return "Check its URL, and that it is running."


class MCPServerSse(_HttpServer[MCPServerSseParams]):
    """A server on the HTTP transport that came before streamable HTTP."""

    _params_type = MCPServerSseParams
    _transport_name = "sse"

    def create_streams(self) -> Transport:
        factory: Any = self._http_client
        return sse_client(
            self.params["url"], httpx_client_factory=factory, max_sse_event_size=MAX_EVENT_BYTES
        )


class MCPServerStreamableHttp(_HttpServer[MCPServerStreamableHttpParams]):
    """A server at a URL."""

    _params_type = MCPServerStreamableHttpParams
    _transport_name = "streamable_http"

    def __init__(
        self,
        params: MCPServerStreamableHttpParams,
        *args: Any,
        renew_expired_session: bool = True,
        **options: Any,
    ) -> None:
        """The other arguments are those of `MCPServerStdio`.

        Args:
            renew_expired_session: Start a new session when the server no longer knows this one.
        """
        super().__init__(params, *args, **options)
        self.renew_expired_session = renew_expired_session

    @property
    def session_id(self) -> str | None:
        """The id of the session, if the server keeps sessions."""
        return self._session_id if self.session else None

    @asynccontextmanager
    async def create_streams(self) -> AsyncIterator[Any]:
        async with (
            self._http_client() as client,
            streamable_http_client(
                self.params["url"],
                http_client=client,
                terminate_on_close=self.params.get("terminate_on_close", True),
                max_sse_event_size=MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    def _is_fatal(self, error: MCPError) -> bool:
        # Each request has its own HTTP exchange, so one that breaks says nothing of the others.
        return isinstance(error, SessionNotFoundError) and self.renew_expired_session


def _seconds(span: float | timedelta) -> float:
    return span.total_seconds() if isinstance(span, timedelta) else span
