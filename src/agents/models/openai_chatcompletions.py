"""OpenAI's Chat Completions API, which most other servers imitate."""

from __future__ import annotations

from typing import Any

from agents._util import json_bytes
from agents.exceptions import UserError
from agents.hosted_tools import HostedTool
from agents.model_settings import plain
from agents.models.chat_messages import encoded_messages
from agents.models.chat_reply import ChatReader
from agents.models.connection import Connection
from agents.models.encoding import FunctionEncoder, chosen, functions, output_format, request_body
from agents.models.interface import ModelRequest
from agents.models.wire_model import WireModel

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


class OpenAIChatCompletionsModel(WireModel):
    """A model behind `/chat/completions`."""

    _api = "chat"
    _path = "/chat/completions"

    def _body(
        self, request: ModelRequest, connection: Connection, origin: str, stream: bool
    ) -> bytes:
        _refuse_responses_features(request)
        settings = request.settings
        schema = output_format(request)
        wants_usage = stream and settings.include_usage is not False
        fields = chosen(settings, _SAME_NAMED_SETTINGS) | {
            "model": self.model,
            # OpenAI's reasoning models refuse the old name, and many other servers the new one.
            "max_completion_tokens" if connection.is_openai else "max_tokens": settings.max_tokens,
            "reasoning_effort": (plain(settings.reasoning) or {}).get("effort"),
            "logprobs": settings.top_logprobs is not None or None,
            "response_format": schema and {"type": "json_schema", "json_schema": schema},
            "stream": stream or None,
            "stream_options": {"include_usage": True} if wants_usage else None,
        }
        offered = list(functions(request))
        choice: Any = settings.tool_choice
        if isinstance(choice, str) and choice not in ("auto", "required", "none"):
            forced = [function for function in offered if function.name == choice]
            if forced and not connection.server.obeys_named_tool_choice:
                offered, choice = forced, "required"
            else:
                choice = {"type": "function", "function": {"name": choice}}
        if offered:
            fields |= {"tool_choice": choice, "parallel_tool_calls": settings.parallel_tool_calls}
        messages = request.history.encoded(origin, encoded_messages)
        if request.instructions:
            messages.insert(0, json_bytes({"role": "system", "content": request.instructions}))
        tools = [_encoded_function(function) for function in offered]
        return request_body(fields, settings, tools=tools, messages=messages)

    def _reader(self, request: ModelRequest, origin: str) -> ChatReader:
        return ChatReader(origin)


def _refuse_responses_features(request: ModelRequest) -> None:
    if request.previous_response_id or request.conversation_id:
        raise UserError(
            "Chat Completions keeps no history on the server, so previous_response_id and "
            "conversation_id cannot work. Use a session, or an OpenAIResponsesModel."
        )
    for tool in request.tools:
        if isinstance(tool, HostedTool):
            raise UserError(
                f"{type(tool).__name__} needs the Responses API, and this model uses Chat "
                "Completions. Use an OpenAIResponsesModel, or a function tool."
            )
