"""Tools that OpenAI runs on its own servers. They need the Responses API."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from agents._util import Json

__all__ = ["CodeInterpreterTool", "FileSearchTool", "HostedTool", "WebSearchTool"]


class HostedTool(ABC):
    """A tool that is passed through to the provider."""

    name: ClassVar[str]

    @abstractmethod
    def definition(self) -> Json:
        """The tool's entry in a request."""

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


def _given(**values: Any) -> Json:
    return {
        name: value.model_dump(exclude_none=True) if hasattr(value, "model_dump") else value
        for name, value in values.items()
        if value is not None
    }
