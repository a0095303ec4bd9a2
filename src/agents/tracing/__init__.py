"""Traces of what agents do, for OpenTelemetry and for processors of your own."""

from typing import TYPE_CHECKING

from agents import compat
from agents.tracing.config import (
    TracingConfig,
    add_trace_processor,
    flush_traces,
    get_trace_processors,
    remove_trace_processor,
    set_trace_processors,
    set_tracing_disabled,
    set_tracing_export_api_key,
)
from agents.tracing.create import (
    agent_span,
    custom_span,
    function_span,
    generation_span,
    get_current_span,
    get_current_trace,
    guardrail_span,
    handoff_span,
    trace,
)
from agents.tracing.processor_interface import TracingProcessor
from agents.tracing.span_data import (
    AgentSpanData,
    CustomSpanData,
    EmbeddingSpanData,
    FunctionSpanData,
    GenerationSpanData,
    GuardrailSpanData,
    HandoffSpanData,
    ResponseSpanData,
    SpanData,
)
from agents.tracing.spans import Span, SpanError
from agents.tracing.traces import Trace
from agents.tracing.tree import TreePrinter
from agents.tracing.util import gen_span_id, gen_trace_id

if TYPE_CHECKING:
    from agents.compat.spans import *  # noqa: F403
    from agents.compat.trace_provider import *  # noqa: F403
else:
    __getattr__ = compat.tracing_name

__all__ = [
    "AgentSpanData",
    "CustomSpanData",
    "EmbeddingSpanData",
    "FunctionSpanData",
    "GenerationSpanData",
    "GuardrailSpanData",
    "HandoffSpanData",
    "ResponseSpanData",
    "Span",
    "SpanData",
    "SpanError",
    "Trace",
    "TracingConfig",
    "TracingProcessor",
    "TreePrinter",
    "add_trace_processor",
    "agent_span",
    "custom_span",
    "flush_traces",
    "function_span",
    "gen_span_id",
    "gen_trace_id",
    "generation_span",
    "get_current_span",
    "get_current_trace",
    "get_trace_processors",
    "guardrail_span",
    "handoff_span",
    "remove_trace_processor",
    "set_trace_processors",
    "set_tracing_disabled",
    "set_tracing_export_api_key",
    "trace",
]
