"""Kinds of span that runs here never make, and that trace processors import to tell spans apart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agents.tracing.span_data import ResponseSpanData, SpanData
from agents.tracing.spans import Span
from agents.tracing.traces import Trace

if TYPE_CHECKING:
    from openai.types.responses import Response

__all__ = [
    "MCPListToolsSpanData",
    "SpeechGroupSpanData",
    "SpeechSpanData",
    "TaskSpanData",
    "TranscriptionSpanData",
    "TurnSpanData",
    "mcp_tools_span",
    "response_span",
]


@dataclass(slots=True)
class MCPListToolsSpanData(SpanData):
    """An MCP server listing its tools."""

    type = "mcp_tools"
    server: str | None = None
    result: list[str] | None = None


@dataclass(slots=True)
class TaskSpanData(SpanData):
    """One run of several in a trace."""

    type = "task"
    name: str
    usage: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


@dataclass(slots=True)
class TurnSpanData(SpanData):
    """A model call and the tool calls that it asked for."""

    type = "turn"
    turn: int
    agent_name: str
    usage: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


@dataclass(slots=True)
class TranscriptionSpanData(SpanData):
    """Speech to text."""

    type = "transcription"
    input: str | None = None
    input_format: str | None = "pcm"
    output: str | None = None
    model: str | None = None
    model_config: Mapping[str, Any] | None = None


@dataclass(slots=True)
class SpeechSpanData(SpanData):
    """Text to speech."""

    type = "speech"
    input: str | None = None
    output: str | None = None
    output_format: str | None = "pcm"
    model: str | None = None
    model_config: Mapping[str, Any] | None = None
    first_content_at: str | None = None


@dataclass(slots=True)
class SpeechGroupSpanData(SpanData):
    """The pieces of one spoken reply."""

    type = "speech_group"
    input: str | None = None


def response_span(
    response: Response | None = None,
    span_id: str | None = None,
    parent: Trace | Span[Any] | None = None,
    disabled: bool = False,
) -> Span[ResponseSpanData]:
    """A span for a call of your own to the Responses API."""
    return Span(ResponseSpanData(response), span_id, parent, disabled)


def mcp_tools_span(
    server: str | None = None,
    result: list[str] | None = None,
    span_id: str | None = None,
    parent: Trace | Span[Any] | None = None,
    disabled: bool = False,
) -> Span[MCPListToolsSpanData]:
    """A span for an MCP server listing its tools."""
    return Span(MCPListToolsSpanData(server, result), span_id, parent, disabled)
