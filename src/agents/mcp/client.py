"""A server reached through the official SDK: its requests, and what is done when they fail."""

from __future__ import annotations

import asyncio
import hashlib
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from types import EllipsisType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, Unpack, cast

import httpx2
from mcp import Client, ClientSession, MCPError, types
from mcp.client.session import IncomingMessage, MessageHandlerFnT
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from agents._core.numbers import check_count, check_seconds
from agents._core.schema import explained
from agents._core.util import Json, T, logger
from agents.exceptions import UserError
from agents.mcp.base import MCPServer, MCPToolMetaResolver
from agents.mcp.connection import Connection, MCPConnectionError, Transport
from agents.mcp.elicitation import call_with_questions, refuse
from agents.mcp.policies import RequireApproval, ToolFilter, checked_lists, filtered
from agents.mcp.repairs import repair
from agents.mcp.rule_names import remember_names, statically_filtered
from agents.run_context import RunContextWrapper

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.tool import ToolErrorFunction
    from agents.tool_context import ToolContext
    from agents.tool_guardrails import ToolInputGuardrail, ToolOutputGuardrail

Params = TypeVar("Params")
Page = TypeVar("Page", bound=types.PaginatedResult)

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_FORMS_ONLY = types.ElicitationCapability(form=types.FormElicitationCapability())
_WAIT_LONGER = "If it needs longer, raise client_session_timeout_seconds."


class ToolOptions(TypedDict, total=False):
    """The keywords of `MCPServer`."""

    use_structured_content: bool
    include_instructions: bool
    require_approval: RequireApproval
    failure_error_function: ToolErrorFunction | EllipsisType | None
    tool_meta_resolver: MCPToolMetaResolver | None
    tool_input_guardrails: list[ToolInputGuardrail[Any]] | None
    tool_output_guardrails: list[ToolOutputGuardrail[Any]] | None


def is_idempotent(tool: types.Tool) -> bool:
    """Whether the server says that calling the tool twice does no more than calling it once."""
    hints = tool.annotations
    return bool(hints and (hints.read_only_hint or hints.idempotent_hint))


class ConnectedServer(MCPServer, Generic[Params]):
    """What the transports share. A connection that is lost is opened again by the next request."""

    _params_type: ClassVar[type]

    def __init__(
        self,
        params: Params,
        cache_tools_list: bool = False,
        name: str | None = None,
        client_session_timeout_seconds: float | None = 60,
        tool_filter: ToolFilter = None,
        *,
        max_retry_attempts: int = 0,
        retry_backoff_seconds_base: float = 1.0,
        retry_backoff_seconds_max: float | None = None,
        max_list_pages: int | None = 1000,
        message_handler: MessageHandlerFnT | None = None,
        ask_user: bool = False,
        **options: Unpack[ToolOptions],
    ) -> None:
        """Nothing is started until `connect`.

        Args:
            cache_tools_list: List the tools once, and not before each model call.
            client_session_timeout_seconds: How long to wait for each answer. None or 0: for ever.
            max_retry_attempts: Repeat a failed request so many times, even a call that may have
                run. -1 means until it succeeds.
            message_handler: Is given the server's notifications.
            ask_user: When a tool asks for input, pause the run with a question to the user.
            tool_filter: A function, or from `create_static_tool_filter`. Only True offers a tool.
        """
        super().__init__(**options)
        try:
            self.params: Params = TypeAdapter(self._params_type).validate_python(params)
        except ValidationError as error:  # Its own text would quote headers and variables.
            raise UserError(f"{type(self).__name__} params: {explained(error)}.") from None
        for setting, seconds in (
            ("client_session_timeout_seconds", client_session_timeout_seconds),
            ("retry_backoff_seconds_base", retry_backoff_seconds_base),
            ("retry_backoff_seconds_max", retry_backoff_seconds_max),
        ):
            check_seconds(setting, seconds or 0, may_be_zero=True)
        check_count("max_retry_attempts", max_retry_attempts or 0, least=-1, also=int | float)
        if max_list_pages is not None:
            check_count("max_list_pages", max_list_pages, also=int | float)
        self.cache_tools_list = cache_tools_list
        self.client_session_timeout_seconds = client_session_timeout_seconds
        self.tool_filter = tool_filter
        self.max_retry_attempts = max_retry_attempts
        self.retry_backoff_seconds_base = retry_backoff_seconds_base or 0
        self.retry_backoff_seconds_max = retry_backoff_seconds_max
        self.max_list_pages = max_list_pages
        self.message_handler = message_handler
        self._asks_user = ask_user
        self._name = name or self._default_name()
        self._connection: Connection | None = None
        self._tools: list[types.Tool] | None = None
        self._tools_version, self._cached_version = 0, -1

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self._label!r})"

    @property
    def name(self) -> str:
        return self._name

    @property
    def session(self) -> ClientSession | None:
        """The SDK's session, while there is a connection."""
        connection = self._connection
        if connection and connection.client and not connection.has_ended:
            return connection.client.session
        return None

    @property
    def cached_tools(self) -> list[types.Tool] | None:
        return None if self._tools is None else list(self._tools)

    @abstractmethod
    def create_streams(self) -> Transport:
        """The SDK's transport for one connection."""

    async def connect(self) -> None:
        """Start or reach the server. If it is connected already, this does nothing."""
        is_first = self._connection is None
        self._connection = self._connection or self._new_connection()
        try:
            await self._open()
        except BaseException:
            if is_first:
                await self.cleanup()
            raise

    async def cleanup(self) -> None:
        """Disconnect, and end the server's process if it has one. Any task may call this."""
        connection, self._connection = self._connection, None
        try:
            if connection:
                await connection.close()
        except UserError:  # This is the wrong event loop, so leave it for the right one.
            self._connection = connection
            raise

    def invalidate_tools_cache(self) -> None:
        """Have the next `list_tools` ask the server."""
        self._tools_version += 1

    async def list_tools(
        self, run_context: RunContextWrapper[Any] | None = None, agent: Agent[Any] | None = None
    ) -> list[types.Tool]:
        self._current()
        if not self.cache_tools_list or self._cached_version != self._tools_version:
            version = self._tools_version
            pages = await self._pages(_tools_page)
            self._tools = [tool for page in pages for tool in page.tools]
            self._cached_version = version
            remember_names(self, self._tools)
        return await self._last_listed(run_context, agent)

    async def _last_listed(
        self, run_context: RunContextWrapper[Any] | None, agent: Agent[Any] | None
    ) -> list[types.Tool]:
        tools, tool_filter = self._tools or [], self.tool_filter
        if tool_filter is None or self._tools is None:
            return list(tools)
        if callable(tool_filter):
            return await filtered(tools, tool_filter, self.name, run_context, agent)
        return statically_filtered(self, tools, checked_lists(tool_filter))

    def _blocked_names(self) -> list[str]:
        if self.tool_filter is None or callable(self.tool_filter):
            return []
        return checked_lists(self.tool_filter).get("blocked_tool_names", [])

    async def call_tool(
        self, tool_name: str, arguments: Json | None, meta: Json | None = None
    ) -> types.CallToolResult:
        return await self._request(
            lambda client: client.call_tool(tool_name, arguments, meta=cast(Any, meta)),
            repeatable=self._is_idempotent(tool_name),
        )

    async def _call_for_user(
        self, context: ToolContext[Any], tool_name: str, arguments: Json, meta: Json | None
    ) -> types.CallToolResult:
        repeatable = self._is_idempotent(tool_name)

        def send(answers: types.InputResponses | None, state: str | None) -> Awaitable[Any]:
            options: Json = {"input_responses": answers, "request_state": state, "meta": meta}
            return self._request(
                lambda client: client.session.call_tool(
                    tool_name, arguments, allow_input_required=True, **options
                ),
                repeatable=repeatable,
            )

        return await call_with_questions(context, send, is_idempotent=repeatable)

    def _is_idempotent(self, tool_name: str) -> bool:
        return any(t.name == tool_name and is_idempotent(t) for t in self._tools or ())

    async def list_prompts(self) -> types.ListPromptsResult:
        pages = await self._pages(Client.list_prompts)
        prompts = [prompt for page in pages for prompt in page.prompts]
        return pages[-1].model_copy(update={"prompts": prompts})

    async def get_prompt(self, name: str, arguments: Json | None = None) -> types.GetPromptResult:
        return await self._request(lambda client: client.get_prompt(name, arguments))

    async def list_resources(self, cursor: str | None = None) -> types.ListResourcesResult:
        return await self._request(lambda client: client.list_resources(cursor=cursor))

    async def list_resource_templates(
        self, cursor: str | None = None
    ) -> types.ListResourceTemplatesResult:
        return await self._request(lambda client: client.list_resource_templates(cursor=cursor))

    async def read_resource(self, uri: str) -> types.ReadResourceResult:
        return await self._request(lambda client: client.read_resource(str(uri)))

    @property
    def _identity(self) -> str:
        if self.name != self._default_name():
            return self.name
        return f"{self._label} {hashlib.sha256(self._address().encode()).hexdigest()[:8]}"

    def _address(self) -> str:
        """Where it is, less what may change while it stays the same server."""
        return self._default_name()

    @abstractmethod
    def _default_name(self) -> str:
        """The name of a server that is given none."""

    @abstractmethod
    def _advice(self) -> str:
        """What to check when the server cannot be reached."""

    def _is_fatal(self, error: MCPError) -> bool:
        """Whether a request that broke off in this way leaves the connection of no further use."""
        return True

    async def _pages(self, fetch: Callable[..., Awaitable[Page]]) -> list[Page]:
        """An empty cursor is valid, but servers that mean the end by it refuse it or start over."""
        pages: dict[str | None, Page] = {}
        cursor = None
        while True:
            try:
                page = await self._request(partial(fetch, cursor=cursor))
            except MCPError:
                if cursor == "":
                    return list(pages.values())
                raise
            repeats = page.next_cursor is not None and page.next_cursor in (cursor, *pages)
            if repeats and cursor == "":
                return list(pages.values())
            if repeats:
                raise MCPConnectionError(
                    f"MCP server {self._label!r} repeats a cursor without end."
                )
            if len(pages) == self.max_list_pages:
                raise MCPConnectionError(
                    f"MCP server {self._label!r} lists more than {len(pages)} pages.",
                    "If that is meant, raise max_list_pages.",
                )
            pages[cursor] = page
            if (cursor := page.next_cursor) is None:
                return list(pages.values())

    async def _request(
        self, send: Callable[[Client], Awaitable[T]], *, repeatable: bool = True
    ) -> T:
        retries, has_resent, may_have_run = count(), False, False
        delay = self.retry_backoff_seconds_base
        while True:
            try:
                return await self._attempt(send)
            except (MCPConnectionError, MCPError) as error:
                if isinstance(error, MCPConnectionError):
                    may_have_run = error.may_have_run = may_have_run or error.may_have_run
                    is_harmless = repeatable or not may_have_run
                    if is_harmless and _was_cut_off(error.__cause__) and not has_resent:
                        has_resent = True
                        continue
                elif error.code != types.INTERNAL_ERROR:
                    raise
                if next(retries) == (self.max_retry_attempts or 0):
                    raise
            longest = self.retry_backoff_seconds_max
            await asyncio.sleep(delay if longest is None else min(delay, longest))
            delay *= 2

    async def _attempt(self, send: Callable[[Client], Awaitable[T]]) -> T:
        connection, client = await self._open()
        try:
            return await send(client)
        except RequestTimeoutError as error:
            problem = f"MCP server {self._label!r} did not answer in time."
            raise MCPConnectionError(problem, _WAIT_LONGER, may_have_run=True) from error
        except MCPError as error:
            if not _was_cut_off(error):
                raise
            if self._is_fatal(error):
                connection.end()
            if isinstance(error, SessionNotFoundError):
                problem = f"MCP server {self._label!r} has ended the session."
                raise MCPConnectionError(problem, "Clean up, then connect again.") from error
            raise MCPConnectionError(
                f"The connection to MCP server {self._label!r} was lost.",
                f"{_sentence(error)} {self._advice()}",
                may_have_run=not isinstance(error.__cause__, _NEVER_SENT),
            ) from error

    def _current(self) -> Connection:
        if self._connection is None:
            raise UserError(
                f"MCP server {self._label!r} is not connected. "
                "Use it inside `async with server:`, or `await server.connect()` first."
            )
        return self._connection

    async def _open(self) -> tuple[Connection, Client]:
        if (lost := self._current()).has_ended:
            await lost.close()
            if self._current() is lost:  # Otherwise another request got here first.
                logger.warning("Connecting again to MCP server %r.", self._label)
                self._connection = self._new_connection()
        connection = self._current()
        try:
            client = await connection.opened()
        except UserError:
            raise
        except Exception as error:
            advice = _WAIT_LONGER if isinstance(error, RequestTimeoutError) else self._advice()
            raise MCPConnectionError(
                f"Could not connect to MCP server {self._label!r}.", f"{_sentence(error)} {advice}"
            ) from error
        self.instructions = client.instructions
        return connection, client

    def _new_connection(self) -> Connection:
        self.invalidate_tools_cache()
        return Connection(
            self.create_streams,
            read_timeout_seconds=self.client_session_timeout_seconds or None,
            message_handler=self._on_message,
            elicitation_callback=refuse if self._asks_user else None,
            elicitation_capabilities=_FORMS_ONLY,
            middleware=[repair],
            validate_tool_results=False,  # By then the tool has run, so its result is wanted as is.
        )

    async def _on_message(self, message: IncomingMessage) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.invalidate_tools_cache()
        if self.message_handler:
            await self.message_handler(message)


async def _tools_page(client: Client, cursor: str | None) -> types.ListToolsResult:
    try:
        return await client.list_tools(cursor=cursor)
    except MCPError as error:
        # A server may have prompts or resources alone.
        if error.code == types.METHOD_NOT_FOUND and client.server_capabilities.tools is None:
            return types.ListToolsResult(tools=[])
        raise


def _was_cut_off(error: BaseException | None) -> bool:
    return isinstance(error, ConnectionClosedError | SessionNotFoundError)


def _sentence(error: BaseException) -> str:
    if isinstance(error, httpx2.HTTPStatusError):  # Its text has the whole URL.
        return "The request was refused."
    return f"{str(error).rstrip('.') or type(error).__name__}."
