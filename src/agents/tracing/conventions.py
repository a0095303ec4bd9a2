"""Span names and attributes in OpenTelemetry's GenAI conventions; `agents.*` where it has none."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agents.tracing.genai_messages import input_messages, output_messages, text_part, tool_result
from agents.tracing.operation import Operation, SpanError
from agents.tracing.span_data import (
    AgentSpanData,
    CustomSpanData,
    EmbeddingSpanData,
    FunctionSpanData,
    GenerationSpanData,
    GuardrailSpanData,
    HandoffSpanData,
    SpanData,
)
from agents.tracing.spans import Span
from agents.tracing.traces import Trace
from agents.tracing.util import as_text

Attributes = dict[str, Any]

_USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_write.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "google": "gcp.gemini",
    "x-ai": "x_ai",
    "mistral": "mistral_ai",
    "aws": "aws.bedrock",
}
# Only these settings are copied: others, such as extra headers, may hold secrets.
_SETTINGS = (
    "max_tokens",
    "temperature",
    "top_p",
    "frequency_penalty",
    "presence_penalty",
    "stream",
)


def provider_name(provider: str | None) -> str | None:
    """Models report a provider by its id in genai-prices."""
    return _PROVIDERS.get(provider or "", provider)


def describe(operation: Operation) -> tuple[str, Attributes]:
    """The name and the attributes that hold no content."""
    if isinstance(operation, Span):
        name, attributes = _describe_span(operation.span_data)
        attributes["agents.cost_usd"] = operation.cost_usd
    else:
        assert isinstance(operation, Trace)
        name = f"invoke_workflow {operation.name}"
        attributes = {
            "gen_ai.operation.name": "invoke_workflow",
            "gen_ai.workflow.name": operation.name,
            "agents.trace_id": operation.trace_id,
            **_prefixed("agents.metadata", operation.metadata),
        }
    if operation._trace:
        attributes["gen_ai.conversation.id"] = operation._trace.group_id
    return _encodable(name), _legal(attributes)


def content(operation: Operation) -> Attributes:
    """The attributes that hold content, if it was asked for."""
    if not (operation.captures_content and isinstance(operation, Span)):
        return {}
    data = operation.span_data
    found: Attributes = {}
    if isinstance(data, FunctionSpanData):
        found["gen_ai.tool.call.arguments"] = data.input
        found["gen_ai.tool.call.result"] = tool_result(data.output)
    elif isinstance(data, GenerationSpanData):
        if data.instructions:
            found["gen_ai.system_instructions"] = [text_part(data.instructions)]
        system = {"role": "system", "content": data.instructions}
        if items := [item for item in data.input or () if item != system]:
            found["gen_ai.input.messages"] = input_messages(items)
        if data.output:
            found["gen_ai.output.messages"] = output_messages(data.output, data.finish_reason)
        found["gen_ai.tool.definitions"] = data.tools
    return _legal({key: as_text(value) for key, value in found.items() if value is not None})


def error_type(error: SpanError) -> str:
    return as_text((error.get("data") or {}).get("type", "_OTHER"))


def _describe_span(data: SpanData) -> tuple[str, Attributes]:
    match data:
        case AgentSpanData():
            return f"invoke_agent {data.name}", {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": data.name,
                "agents.agent.tools": data.tools,
                "agents.agent.handoffs": data.handoffs,
                "agents.agent.output_type": data.output_type,
                **_prefixed("agents.metadata", data.metadata),
            }
        case GenerationSpanData():
            settings, usage = data.model_config or {}, data.usage or {}
            return f"chat {data.model}" if data.model else "chat", {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": provider_name(data.provider),
                "gen_ai.request.model": data.model,
                "gen_ai.response.id": data.response_id,
                "gen_ai.response.model": data.response_model,
                "gen_ai.response.finish_reasons": data.finish_reason and [data.finish_reason],
                **{f"gen_ai.request.{key}": settings.get(key) for key in _SETTINGS},
                **{attribute: usage.get(key) for key, attribute in _USAGE.items()},
            }
        case FunctionSpanData():
            return f"execute_tool {data.name}", {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": data.name,
                "gen_ai.tool.type": "function",
                "gen_ai.tool.description": data.description,
                "gen_ai.tool.call.id": data.call_id,
            }
        case HandoffSpanData():
            return f"handoff {data.to_agent}" if data.to_agent else "handoff", {
                "agents.handoff.from": data.from_agent,
                "agents.handoff.to": data.to_agent,
            }
        case GuardrailSpanData():
            return f"guardrail {data.name}", {
                "agents.guardrail.name": data.name,
                "agents.guardrail.triggered": data.triggered,
            }
        case EmbeddingSpanData():
            return data.name, {
                "gen_ai.operation.name": "embeddings",
                "gen_ai.provider.name": provider_name(data.data.get("provider")),
                "gen_ai.request.model": data.data.get("model"),
                "gen_ai.usage.input_tokens": data.data.get("input_tokens"),
                "gen_ai.embeddings.dimension.count": data.data.get("dimensions"),
                "agents.embeddings.texts": data.data.get("texts"),
            }
        case CustomSpanData():
            return data.name, _prefixed("agents.data", data.data)
    return data.type, {}


def _prefixed(prefix: str, values: Mapping[str, Any] | None) -> Attributes:
    return {_encodable(f"{prefix}.{key}"): value for key, value in (values or {}).items()}


def _legal(attributes: Attributes) -> Attributes:
    return {key: _legal_value(value) for key, value in attributes.items() if value is not None}


def _legal_value(value: object) -> object:
    """What every exporter can send: a scalar, a list of text, or else JSON."""
    if isinstance(value, bool | float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        return [_encodable(item) for item in value]
    return _encodable(as_text(value))


def _encodable(text: str) -> str:
    # One lone surrogate would make an exporter drop its whole batch.
    return text if text.isascii() else text.encode(errors="replace").decode()
