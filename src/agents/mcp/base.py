"""What an agent needs of an MCP server."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from mcp import types

from agents._core.absent import absent
from agents._core.util import Json, MaybeAwaitable
from agents.mcp.policies import ApprovalRule, RequireApproval, approval_rule
from agents.run_context import RunContextWrapper

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.tool import ToolErrorFunction
    from agents.tool_guardrails import ToolInputGuardrail, ToolOutputGuardrail


@dataclass(frozen=True)
class MCPToolMetaContext:
    """The call for which a `tool_meta_resolver` is asked."""

    run_context: RunContextWrapper[Any]
    server_name: str
    tool_name: str
    arguments: Json | None


MCPToolMetaResolver: TypeAlias = Callable[[MCPToolMetaContext], MaybeAwaitable[Json | None]]


class MCPServer(ABC):
    """A source of tools for `Agent(mcp_servers=...)`. `async with` connects and cleans up.

    To write one, give it `name`, `connect`, `cleanup`, `list_tools` and `call_tool`.

    In a `require_approval` dict, tools that are not named need none, unless it has only "never"
    entries. `{"always": {"tool_names": [...]}}` also serves. From a function, only False spares a
    call. Use a function for a tool that is only sometimes listed. While a server's tools are
    unknown, those that may need approval are named `mcp_SERVER__TOOL`, so that no approval passes
    to a namesake.

    An argument that a tool's schema does not list goes back to the model, unless the schema allows
    others or lists none. A result that does not fit its schema is shown all the same, and a tool
    whose definition cannot be mended is left out, with a warning.
    """

    instructions: str | None = None
    """What the server says about how to use its tools, once it is connected."""

    # These hold for a subclass whose `__init__` does not call this one.
    use_structured_content = False
    include_instructions = True
    tool_meta_resolver: MCPToolMetaResolver | None = None
    tool_input_guardrails: list[ToolInputGuardrail[Any]] | None = None
    tool_output_guardrails: list[ToolOutputGuardrail[Any]] | None = None
    _approval: ApprovalRule = False
    _warned_of: frozenset[tuple[str, str]] = frozenset()
    _failure_error_function: ToolErrorFunction | EllipsisType | None = ...
    _known_names: frozenset[str] | None = None
    """Every tool that it has listed. None until it first answers."""

    _failed_peers: Mapping[MCPServer, BaseException] | None = None
    """The servers that its manager is going on without."""

    _loaded_with: Sequence[MCPServer] = ()
    _shared_names: frozenset[str] = frozenset()
    """Names in restrictions that were given at once to all the servers in `_loaded_with`."""

    def __init__(
        self,
        use_structured_content: bool = False,
        require_approval: RequireApproval = None,
        failure_error_function: ToolErrorFunction | EllipsisType | None = ...,
        tool_meta_resolver: MCPToolMetaResolver | None = None,
        custom_data_extractor: None = None,
        *,
        include_instructions: bool = True,
        tool_input_guardrails: list[ToolInputGuardrail[Any]] | None = None,
        tool_output_guardrails: list[ToolOutputGuardrail[Any]] | None = None,
    ) -> None:
        """The guardrails apply to each of the server's tools.

        Args:
            use_structured_content: Show the model only a result's structured form, if it has one.
            require_approval: `"always"`, `"never"`, a dict of those by tool name, or a function of
                the context, the agent and the tool.
            failure_error_function: In place of the one in the agent's `mcp_config`.
            tool_meta_resolver: Makes the `_meta` of each call, which the model never sees.
            include_instructions: Show the model the server's instructions, along with its tools.
        """
        if custom_data_extractor is not None:
            raise TypeError(absent("custom_data_extractor"))
        self.use_structured_content = use_structured_content
        self.include_instructions = include_instructions
        self.tool_meta_resolver = tool_meta_resolver
        self.tool_input_guardrails = tool_input_guardrails
        self.tool_output_guardrails = tool_output_guardrails
        self.require_approval = require_approval
        self._failure_error_function = failure_error_function

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.cleanup()

    @property
    @abstractmethod
    def name(self) -> str:
        """Names the server in errors, and in the names of tools that would otherwise clash."""

    @property
    def require_approval(self) -> RequireApproval:
        """Which tools need approval. A change applies from the next model call."""
        return self._approval

    @require_approval.setter
    def require_approval(self, setting: RequireApproval) -> None:
        self._approval = approval_rule(setting)

    @property
    def cached_tools(self) -> list[types.Tool] | None:
        """The latest listing, before any filter."""
        return None

    @abstractmethod
    async def connect(self) -> None:
        """Make the server ready for use, until `cleanup`."""

    @abstractmethod
    async def cleanup(self) -> None:
        """Release whatever `connect` took."""

    @abstractmethod
    async def list_tools(
        self, run_context: RunContextWrapper[Any] | None = None, agent: Agent[Any] | None = None
    ) -> list[types.Tool]:
        """The tools to offer. This is asked before each model call."""

    @abstractmethod
    async def call_tool(
        self, tool_name: str, arguments: Json | None, meta: Json | None = None
    ) -> types.CallToolResult:
        """Call a tool directly. Filters, approvals and guardrails apply only to agents' calls."""

    async def list_prompts(self) -> types.ListPromptsResult:
        """All the server's prompts."""
        raise NotImplementedError(f"MCP server {self.name!r} has no prompts.")

    async def get_prompt(self, name: str, arguments: Json | None = None) -> types.GetPromptResult:
        """A prompt, filled in."""
        raise NotImplementedError(f"MCP server {self.name!r} has no prompts.")

    async def list_resources(self, cursor: str | None = None) -> types.ListResourcesResult:
        """One page of resources. Pass its `next_cursor` for the next."""
        raise NotImplementedError(f"MCP server {self.name!r} has no resources.")

    async def list_resource_templates(
        self, cursor: str | None = None
    ) -> types.ListResourceTemplatesResult:
        """One page of resource templates. Pass its `next_cursor` for the next."""
        raise NotImplementedError(f"MCP server {self.name!r} has no resources.")

    async def read_resource(self, uri: str) -> types.ReadResourceResult:
        """A resource's contents."""
        raise NotImplementedError(f"MCP server {self.name!r} has no resources.")

    @property
    def _label(self) -> str:
        """The name, as a model may be shown it."""
        return self.name

    @property
    def _identity(self) -> str:
        """What an approval is tied to. It is stored, and so holds no secret."""
        return self.name

    async def _last_listed(
        self, run_context: RunContextWrapper[Any] | None, agent: Agent[Any] | None
    ) -> list[types.Tool]:
        """What `list_tools` would give if the server's answer were the same as last time."""
        return []

    def _blocked_names(self) -> list[str]:
        return []

    def _whereabouts(self) -> str:
        """Tells apart servers of one name, in the same way in every process. Never shown."""
        return ""
