"""Tools that OpenAI runs on its own servers. They need the Responses API."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NotRequired, TypeAlias, TypedDict

from agents._core.util import Json, MaybeAwaitable
from agents.exceptions import UserError

if TYPE_CHECKING:
    from openai.types.responses.response_output_item import McpApprovalRequest

    from agents.run_context import RunContextWrapper

__all__ = [
    "CodeInterpreterTool",
    "FileSearchTool",
    "HostedMCPTool",
    "HostedTool",
    "ImageGenerationTool",
    "MCPToolApprovalFunction",
    "MCPToolApprovalFunctionResult",
    "MCPToolApprovalRequest",
    "WebSearchTool",
]


class HostedTool(ABC):
    """A tool that is passed through to the provider."""

    name: ClassVar[str]

    @abstractmethod
    def definition(self) -> Json:
        """The tool's entry in a request."""

    def public_definition(self) -> Json:
        """`definition`, less whatever must not be stored or traced."""
        return self.definition()

    def includes(self) -> list[str]:
        """What the request must ask to have included in the response."""
        return []


@dataclass
class WebSearchTool(HostedTool):
    """Searches the web. The fields are those of OpenAI's `web_search` tool."""

    name = "web_search"
    user_location: Any = None
    filters: Any = None
    search_context_size: Literal["low", "medium", "high"] = "medium"
    external_web_access: bool | None = None
    search_content_types: list[str] | None = None
    image_settings: Mapping[str, Any] | None = None

    def definition(self) -> Json:
        return _given(type=self.name, **vars(self))

    def includes(self) -> list[str]:
        return ["web_search_call.results"] if "image" in (self.search_content_types or ()) else []


@dataclass
class FileSearchTool(HostedTool):
    """Searches vector stores. The fields are those of OpenAI's `file_search` tool."""

    name = "file_search"
    vector_store_ids: list[str]
    max_num_results: int | None = None
    include_search_results: bool = False
    ranking_options: Any = None
    filters: Any = None

    def definition(self) -> Json:
        return _given(type=self.name, **vars(self) | {"include_search_results": None})

    def includes(self) -> list[str]:
        return ["file_search_call.results"] if self.include_search_results else []


@dataclass
class CodeInterpreterTool(HostedTool):
    """Runs code in a container. `tool_config` is OpenAI's `code_interpreter` tool, whole."""

    name = "code_interpreter"
    tool_config: Mapping[str, Any]

    def definition(self) -> Json:
        return {"type": self.name, **self.tool_config}


@dataclass
class ImageGenerationTool(HostedTool):
    """Draws and edits images. `tool_config` is OpenAI's `image_generation` tool, whole."""

    name = "image_generation"
    tool_config: Mapping[str, Any]

    def definition(self) -> Json:
        return {"type": self.name, **self.tool_config}


@dataclass
class MCPToolApprovalRequest:
    """A call that OpenAI will make to a remote MCP server, if it is approved."""

    ctx_wrapper: RunContextWrapper[Any]
    data: McpApprovalRequest
    """Its `server_label`, `name` and `arguments`."""


class MCPToolApprovalFunctionResult(TypedDict):
    """A decision on an `MCPToolApprovalRequest`."""

    approve: bool
    reason: NotRequired[str]
    """What the model is told of a refusal."""


MCPToolApprovalFunction: TypeAlias = Callable[
    [MCPToolApprovalRequest], MaybeAwaitable[MCPToolApprovalFunctionResult]
]


@dataclass
class HostedMCPTool(HostedTool):
    """A remote MCP server that OpenAI calls. `tool_config` is OpenAI's `mcp` tool, whole."""

    name = "hosted_mcp"
    tool_config: Mapping[str, Any] = field(repr=False)  # It may hold a token.
    on_approval_request: MCPToolApprovalFunction | None = None
    """Decides on the calls that need approval. Without it, they pause the run like any other.

    OpenAI makes the call as the model wrote it, so an approval with edited arguments refuses it.
    """

    def __post_init__(self) -> None:
        if not isinstance(self.tool_config, Mapping) or not self.tool_config.get("server_label"):
            raise UserError(
                "A HostedMCPTool's tool_config needs a label, as in "
                '{"server_label": "docs", "server_url": "https://example.com/mcp"}.'
            )

    def definition(self) -> Json:
        return {"type": "mcp", **self.tool_config}

    def public_definition(self) -> Json:
        # The address is left out along with the headers, as some servers take their key in it.
        return {"type": "mcp", "server_label": self.tool_config["server_label"]}


def _given(**values: Any) -> Json:
    return {
        name: value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else value
        for name, value in values.items()
        if value is not None
    }
