"""What each kind of span records. Fields marked "content" are filled only on request."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from agents import compat
from agents.tracing.util import as_text

if TYPE_CHECKING:
    from openai.types.responses import Response


@dataclass(slots=True, eq=False)
class SpanData:
    """The facts of one span."""

    type: ClassVar[str]

    def export(self) -> dict[str, Any]:
        """Its type and fields as a dict."""
        return {"type": self.type} | {f.name: getattr(self, f.name) for f in fields(self)}


@dataclass(slots=True)
class AgentSpanData(SpanData):
    """The time for which one agent held the conversation."""

    type = "agent"
    name: str
    handoffs: list[str] | None = None
    """The agents it could hand off to."""
    tools: list[str] | None = None
    """The tools it could call."""
    output_type: str | None = None
    metadata: dict[str, Any] | None = None


@dataclass(slots=True)
class GenerationSpanData(SpanData):
    """One model call."""

    type = "generation"
    input: Sequence[Mapping[str, Any]] | None = None
    """Content: the system prompt and the items sent, in the Responses format."""
    output: Sequence[Mapping[str, Any]] | None = None
    """Content: the items received."""
    model: str | None = None
    """The model that was asked for."""
    model_config: Mapping[str, Any] | None = None
    """The request's settings."""
    usage: dict[str, Any] | None = None
    """As the Responses API gives it, with cached_tokens, cache_write_tokens and reasoning_tokens
    at the top as well."""
    tools: Sequence[Mapping[str, Any]] | None = None
    """Content: the definitions of the tools on offer."""
    instructions: str | None = None
    """Content: the system prompt."""
    provider: str | None = None
    response_id: str | None = None
    response_model: str | None = None
    """The model that the server says answered."""
    finish_reason: str | None = None


class ResponseSpanData(SpanData):
    """One model call, as an `openai.types` response. The model calls of a run are these too."""

    type = "response"

    def __init__(
        self,
        response: Response | None = None,
        input: Any = None,
        usage: dict[str, Any] | None = None,
    ) -> None:
        self.response = response
        self.input = input
        self.usage = usage

    def export(self) -> dict[str, Any]:
        response_id = self.response.id if self.response else None
        return {"type": self.type, "response_id": response_id, "usage": self.usage}


@dataclass(slots=True)
class FunctionSpanData(SpanData):
    """One tool call."""

    type = "function"
    name: str
    input: str | None = None
    """Content: the arguments, as JSON."""
    output: Any | None = None
    """Content: the result."""
    mcp_data: dict[str, Any] | None = None
    call_id: str | None = None
    description: str | None = None

    def export(self) -> dict[str, Any]:
        output = None if self.output is None else as_text(self.output)
        return SpanData.export(self) | {"output": output}


@dataclass(slots=True)
class HandoffSpanData(SpanData):
    """The conversation moving from one agent to another."""

    type = "handoff"
    from_agent: str | None
    to_agent: str | None


@dataclass(slots=True)
class GuardrailSpanData(SpanData):
    """One guardrail's check."""

    type = "guardrail"
    name: str
    triggered: bool = False


@dataclass(slots=True)
class CustomSpanData(SpanData):
    """A step of your own."""

    type = "custom"
    name: str
    data: dict[str, Any]
    """Recorded whether or not content is."""


class EmbeddingSpanData(CustomSpanData):
    """One call of an embedder. It is a custom span, which every processor knows how to show.

    `data` has `model` and `texts`, a count, then `dimensions`, and from a server `provider` and
    `input_tokens`.

    It never holds the texts. Its cost is not part of a run's usage, budgets or metrics.
    """

    __slots__ = ()


if not TYPE_CHECKING:
    __getattr__ = compat.tracing_name
