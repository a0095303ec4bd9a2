"""OpenAI's Chat Completions API, which most other servers imitate."""

from __future__ import annotations

from functools import partial
from typing import Any

from agents._util import Json, json_bytes
from agents.exceptions import UserError
from agents.model_settings import plain
from agents.models.chat_reply import ChatReader
from agents.models.chat_rules import encoded_for, with_ordered_roles
from agents.models.connection import OpenAIConnection
from agents.models.encoding import (
    FunctionEncoder,
    adapted_format,
    chosen,
    forced_tool,
    functions,
    refuse_responses_features,
    request_body,
)
from agents.models.interface import ModelRequest
from agents.models.openai_model import OpenAIModel
from agents.models.schemas import Dialect
from agents.models.servers import Server

__all__ = ["OpenAIChatCompletionsModel"]

_SAME_NAMED_SETTINGS = (
    "temperature",
    "top_p",
    "frequency_penalty",
    "presence_penalty",
    "verbosity",
    "metadata",
    "store",
    "top_logprobs",
    "prompt_cache_retention",
    "prompt_cache_options",
)

_encoded_function = FunctionEncoder(lambda function: {"type": "function", "function": function})


class OpenAIChatCompletionsModel(OpenAIModel):
    """A model behind `/chat/completions`."""

    _api = "chat"
    _path = "/chat/completions"

    def _body(
        self, request: ModelRequest, connection: OpenAIConnection, origin: str, stream: bool
    ) -> bytes:
        # OpenAI's reasoning models refuse the old name, and many other servers the new one.
        limit_field = "max_completion_tokens" if connection.is_openai else "max_tokens"
        own = {
            limit_field: request.settings.max_tokens,
            "prompt_cache_key": connection.cache_key(request),
        }
        return chat_body(request, self.model, connection.server, origin, stream, own)

    def _reader(self, request: ModelRequest, origin: str) -> ChatReader:
        return ChatReader(origin)


def chat_body(
    request: ModelRequest, model: str, server: Server, origin: str, stream: bool, own_fields: Json
) -> bytes:
    refuse_responses_features(request, "Chat Completions")
    settings = request.settings
    schema = adapted_format(request, Dialect())
    wants_usage = stream and settings.include_usage is not False and server.takes_stream_options
    fields = chosen(settings, _SAME_NAMED_SETTINGS) | {
        "model": model,
        **own_fields,
        "reasoning_effort": (plain(settings.reasoning) or {}).get("effort"),
        "logprobs": settings.top_logprobs is not None or None,
        "response_format": schema and {"type": "json_schema", "json_schema": schema},
        "stream": stream or None,
        "stream_options": {"include_usage": True} if wants_usage else None,
    }
    offered = list(functions(request))
    if offered and not server.takes_tools:
        raise UserError(
            f"{server.name} takes no tools, which handoffs and output types also need. Use "
            f'agents.wrappers.TextToolsModel("{server.name}/{model}").'
        )
    choice: Any = settings.tool_choice
    if name := forced_tool(settings):
        forced = [function for function in offered if function.name == name]
        if forced and not server.obeys_named_tool_choice:
            offered, choice = forced, "required"
        else:
            choice = {"type": "function", "function": {"name": name}}
    if offered:
        fields |= {"tool_choice": choice, "parallel_tool_calls": settings.parallel_tool_calls}
    messages = request.history.encoded(origin, partial(encoded_for, server))
    if server.orders_roles:
        messages = with_ordered_roles(messages)
    if request.instructions:
        messages.insert(0, json_bytes({"role": "system", "content": request.instructions}))
    tools = [_encoded_function(function, Dialect()) for function in offered]
    return request_body(fields, settings, tools=tools, messages=messages)
