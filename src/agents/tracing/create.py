"""Open traces and spans.

Each is a context manager. A span goes under `parent`, or else under the current span or trace;
outside any trace it records nothing. `disabled=True` silences it and all that runs inside it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from agents.tracing.config import TracingConfig
from agents.tracing.context import current_scope
from agents.tracing.span_data import (
    AgentSpanData,
    CustomSpanData,
    FunctionSpanData,
    GenerationSpanData,
    GuardrailSpanData,
    HandoffSpanData,
)
from agents.tracing.spans import Span
from agents.tracing.traces import Trace


def trace(
    workflow_name: str,
    trace_id: str | None = None,
    group_id: str | None = None,
    metadata: dict[str, Any] | None = None,
    tracing: TracingConfig | None = None,
    disabled: bool = False,
) -> Trace:
    """Gather the runs and spans of a `with` block into one trace.

    `group_id` links the traces of one conversation. `tracing` is accepted and not used.

    A resumed run continues its own trace, unless it is resumed inside another or given another
    `trace_id`. Processors hear that trace start and end again, with `is_resumed` set.
    """
    return Trace(workflow_name, trace_id, group_id, metadata, disabled)


def get_current_trace() -> Trace | None:
    """The trace that the calling code runs in."""
    scope = current_scope()
    return scope._trace if scope else None


def get_current_span() -> Span[Any] | None:
    """The innermost span that the calling code runs in."""
    scope = current_scope()
    return scope._nearest_span() if scope else None


def custom_span(
    name: str,
    data: dict[str, Any] | None = None,
    span_id: str | None = None,
    parent: Trace | Span[Any] | None = None,
    disabled: bool = False,
) -> Span[CustomSpanData]:
    """A span for a step of your own. Add to `span.span_data.data` until it ends.

    Outside a trace it records nothing. Spans nest across tasks and `asyncio.to_thread`. In a thread
    of your own, pass the starting side's `get_current_span()` as `parent`. An exception that leaves
    the span marks it as failed, as do `record_exception` and `set_error`. Cancellation does not.
    """
    return Span(CustomSpanData(name, {} if data is None else data), span_id, parent, disabled)


def agent_span(
    name: str,
    handoffs: list[str] | None = None,
    tools: list[str] | None = None,
    output_type: str | None = None,
    span_id: str | None = None,
    parent: Trace | Span[Any] | None = None,
    disabled: bool = False,
) -> Span[AgentSpanData]:
    """A span for the time that one agent holds the conversation."""
    return Span(AgentSpanData(name, handoffs, tools, output_type), span_id, parent, disabled)


def generation_span(
    input: Sequence[Mapping[str, Any]] | None = None,
    output: Sequence[Mapping[str, Any]] | None = None,
    model: str | None = None,
    model_config: Mapping[str, Any] | None = None,
    usage: dict[str, Any] | None = None,
    span_id: str | None = None,
    parent: Trace | Span[Any] | None = None,
    disabled: bool = False,
    tools: Sequence[Mapping[str, Any]] | None = None,
) -> Span[GenerationSpanData]:
    """A span for one model call."""
    data = GenerationSpanData(input, output, model, model_config, usage, tools)
    return Span(data, span_id, parent, disabled)


def function_span(
    name: str,
    input: str | None = None,
    output: str | None = None,
    span_id: str | None = None,
    parent: Trace | Span[Any] | None = None,
    disabled: bool = False,
) -> Span[FunctionSpanData]:
    """A span for one tool call."""
    return Span(FunctionSpanData(name, input, output), span_id, parent, disabled)


def handoff_span(
    from_agent: str | None = None,
    to_agent: str | None = None,
    span_id: str | None = None,
    parent: Trace | Span[Any] | None = None,
    disabled: bool = False,
) -> Span[HandoffSpanData]:
    """A span for one handoff."""
    return Span(HandoffSpanData(from_agent, to_agent), span_id, parent, disabled)


def guardrail_span(
    name: str,
    triggered: bool = False,
    span_id: str | None = None,
    parent: Trace | Span[Any] | None = None,
    disabled: bool = False,
) -> Span[GuardrailSpanData]:
    """A span for one guardrail's check."""
    return Span(GuardrailSpanData(name, triggered), span_id, parent, disabled)
