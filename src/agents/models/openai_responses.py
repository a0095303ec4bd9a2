"""OpenAI's Responses API."""

from __future__ import annotations

from typing import Any

from agents._core.hosted_tools import HostedTool
from agents._core.util import Json, json_bytes
from agents.messages import (
    Item,
    Message,
    ProviderItem,
    Reasoning,
    ToolCall,
    is_mcp_approval,
    to_dict,
)
from agents.models.chatcmpl_helpers import RESPONSES_HEADERS_OVERRIDE
from agents.models.connection import OpenAIConnection
from agents.models.encoding import (
    FunctionEncoder,
    Target,
    adapted_format,
    chosen,
    elements,
    functions,
    request_body,
)
from agents.models.interface import ModelRequest
from agents.models.openai_model import OpenAIModel
from agents.models.responses_reply import ResponsesReader

__all__ = ["OpenAIResponsesModel"]

_HEADERS_OVERRIDE = RESPONSES_HEADERS_OVERRIDE  # The name that ChatKit imports.

_SAME_NAMED_SETTINGS = (
    "temperature",
    "top_p",
    "truncation",
    "reasoning",
    "metadata",
    "store",
    "top_logprobs",
    "context_management",
    "prompt_cache_retention",
    "prompt_cache_options",
)
# What the OpenAI Agents SDK stores as the id of an item that came from Chat Completions.
_PLACEHOLDER_ID = "__fake_id__"

_encoded_function = FunctionEncoder(lambda function: {"type": "function", **function})


class OpenAIResponsesModel(OpenAIModel):
    """A model behind `/responses`.

    A reply that reached `max_tokens` counts as cut, even if the server calls it completed.
    llama.cpp gives no sign here of a cut at its own limit, so prefer `llamacpp/NAME`.
    """

    _api = "responses"
    _path = "/responses"

    def _body(self, request: ModelRequest, target: Target, connection: OpenAIConnection) -> bytes:
        settings, profile = request.settings, target.profile
        hosted = [tool for tool in request.tools if isinstance(tool, HostedTool)]
        tools = [_encoded_function(function, profile.dialect) for function in functions(request)]
        tools += [json_bytes(tool.definition()) for tool in hosted]
        include = [*(settings.response_include or ()), *(i for t in hosted for i in t.includes())]
        if settings.top_logprobs is not None:
            include.append("message.output_text.logprobs")
        text = chosen(settings, ["verbosity"])
        if schema := adapted_format(request, profile.dialect):
            text["format"] = {"type": "json_schema", **schema}
        fields: Json = chosen(settings, _SAME_NAMED_SETTINGS) | {
            "model": self.model,
            "instructions": request.instructions,
            "max_output_tokens": settings.max_tokens,
            "include": list(dict.fromkeys(include)) or None,
            "text": text or None,
            "previous_response_id": request.previous_response_id,
            "conversation": request.conversation_id,
            "prompt_cache_key": connection.cache_key(request),
            "stream": target.stream or None,
        }
        if tools:
            fields["tool_choice"] = _tool_choice(settings.tool_choice, hosted)
            fields["parallel_tool_calls"] = settings.parallel_tool_calls
        if effort := profile.effort(fields.get("reasoning", {}).get("effort")):
            fields["reasoning"]["effort"] = effort
        encode = _encoded_plainly if profile.takes_only_messages_and_calls else _encoded_items
        history = request.history.encoded(target.origin, encode)
        return request_body(profile.accepted(fields, effort), settings, tools=tools, input=history)

    def _reader(self, request: ModelRequest, target: Target) -> ResponsesReader:
        return ResponsesReader(target.origin, request.settings.max_tokens)


def _tool_choice(choice: Any, hosted: list[HostedTool]) -> Any:
    if not isinstance(choice, str) or choice in ("auto", "required", "none"):
        return choice
    if any(tool.name == choice for tool in hosted):
        return {"type": choice}
    return {"type": "function", "name": choice}


def _encoded_items(items: list[Item]) -> bytes:
    return elements(_as_sent(items))


def _encoded_plainly(items: list[Item]) -> bytes:
    kept: list[Item] = [item for item in items if not isinstance(item, Reasoning | ProviderItem)]
    return elements([{"type": "message"} | data for data in _as_sent(kept)])


def _as_sent(items: list[Item]) -> list[Json]:
    sent: list[Json] = []
    follows_reasoning = False
    for item in items:
        data = to_dict(item)
        data.pop("provider_data", None)
        # An id ties an item to the reasoning before it, and is refused without that reasoning.
        unbound = isinstance(item, Message | ToolCall) and not follows_reasoning
        if (unbound and not is_mcp_approval(item)) or item.id == _PLACEHOLDER_ID:
            data.pop("id", None)
        if isinstance(item, Message) and item.role == "assistant":
            data["type"] = "message"  # Optional for OpenAI, but llama.cpp insists.
        elif isinstance(item, Reasoning):
            if not (item.origin or data.get("id") or data.get("encrypted_content")):
                continue
            follows_reasoning = True
        sent.append(data)
    return sent
