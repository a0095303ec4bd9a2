"""OpenAI's Chat Completions API, which most other servers imitate."""

from __future__ import annotations

from functools import partial
from typing import Any

from agents._core.util import Json
from agents.model_settings import ModelSettings, plain
from agents.models.chat_reply import ChatReader
from agents.models.chat_rules import arranged, encoded_for
from agents.models.connection import OpenAIConnection
from agents.models.encoding import (
    Function,
    FunctionEncoder,
    Target,
    adapted_format,
    asking_for_call,
    asking_for_json,
    chosen,
    extra_fields,
    forced_tool,
    functions,
    refuse_responses_features,
    request_body,
)
from agents.models.interface import ModelRequest
from agents.models.openai_model import OpenAIModel
from agents.models.profiles import Profile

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
    """A model behind `/chat/completions`.

    An image must be an `image_url`, and a file `file_data` or `file_id`. Those in a tool's result
    follow it in a user message.

    Servers that bend the format are put up with: missing or repeated call ids, arguments as an
    object, blank calls, finish reasons of their own, a whole reply in place of a stream, and
    `<think>` at the start of an open model's reply. A reply with no usage counts 0 tokens.
    Reasoning and thought signatures are echoed only to the same API, host and port.
    """

    _api = "chat"
    _path = "/chat/completions"

    def _body(self, request: ModelRequest, target: Target, connection: OpenAIConnection) -> bytes:
        # OpenAI's reasoning models refuse the old name, and many other servers the new one.
        settings = request.settings
        is_new = settings.max_tokens is not None and connection.is_openai and _takes_new(settings)
        own = {
            "max_completion_tokens" if is_new else "max_tokens": settings.max_tokens,
            "prompt_cache_key": connection.cache_key(request),
        }
        return chat_body(request, target, own)

    def _reader(self, request: ModelRequest, target: Target) -> ChatReader:
        return ChatReader(
            target.origin, target.profile.thinks_in_tags, request.settings.tool_choice
        )


def _takes_new(settings: ModelSettings) -> bool:
    """Not beside the old name or a prediction, which OpenAI refuses, nor if it is switched off."""
    if not (settings.extra_args or settings.extra_body):
        return True
    extras = extra_fields(settings)
    if "max_completion_tokens" in extras:
        return plain(extras["max_completion_tokens"]) is not None
    return not (extras.get("max_tokens") or extras.get("prediction"))


def chat_body(request: ModelRequest, target: Target, own_fields: Json) -> bytes:
    refuse_responses_features(request, "Chat Completions")
    settings, profile, stream = request.settings, target.profile, target.stream
    effort = profile.effort((plain(settings.reasoning) or {}).get("effort"))
    offered, choice, demand = _tools(request, profile, effort)
    if offered and not (effort or profile.chat_tools_while_thinking):
        effort = profile.effort("none")
    response_format, wish = _output(request, target, bool(offered))
    wants_usage = stream and settings.include_usage is not False
    fields = chosen(settings, _SAME_NAMED_SETTINGS) | {
        "model": target.model,
        **own_fields,
        "reasoning_effort": effort,
        "logprobs": settings.top_logprobs is not None or None,
        "response_format": response_format,
        "stream": stream or None,
        "stream_options": {"include_usage": True} if wants_usage else None,
    }
    if offered:
        fields |= {"tool_choice": choice, "parallel_tool_calls": settings.parallel_tool_calls}
    if profile.thinking_off and (effort == "none" or choice not in (None, "auto", "none")):
        fields |= {"reasoning_effort": None, **profile.thinking_off}
    exchanges = request.history.encoded(target.origin, partial(encoded_for, profile))
    messages = arranged(profile, [request.instructions, wish, demand], exchanges)
    tools = [_encoded_function(function, profile.dialect) for function in offered]
    return request_body(profile.accepted(fields, effort), settings, tools=tools, messages=messages)


def _tools(
    request: ModelRequest, profile: Profile, effort: str | None
) -> tuple[list[Function], Any, str | None]:
    """The tools, the `tool_choice`, and what to tell a model that cannot be forced."""
    offered, choice = list(functions(request)), request.settings.tool_choice
    name, forcing = forced_tool(request.settings), profile.forcing
    if choice == "none" and forcing == "never":  # It may ignore that too.
        return [], None, None
    if not (offered and (name or choice == "required")):
        return offered, choice if offered else None, None
    alone = [function for function in offered if function.name == name]
    if forcing == "never" or (forcing == "unless_thinking" and effort not in (None, "none")):
        return alone or offered, None, asking_for_call(name)
    if not name or (alone and forcing == "any_tool"):
        return alone or offered, "required", None
    return offered, {"type": "function", "function": {"name": name}}, None


def _output(
    request: ModelRequest, target: Target, has_tools: bool
) -> tuple[Json | None, str | None]:
    """The `response_format`, and what the prompt must say in its place."""
    profile = target.profile
    if (output := adapted_format(request, profile.dialect)) is None:
        return None, None
    if (has_tools and not profile.enforces_output_with_tools) or (
        target.stream and not profile.enforces_output_in_streams
    ):
        return None, asking_for_json(output)
    if profile.output == "any_json":
        return {"type": "json_object"}, asking_for_json(output)
    wish = asking_for_json(output) if profile.output == "unseen_schema" else None
    return {"type": "json_schema", "json_schema": output}, wish
