"""Anthropic's Messages API."""

from __future__ import annotations

from contextlib import aclosing
from itertools import takewhile
from typing import TYPE_CHECKING

from agents._core.util import Json, json_bytes
from agents.history import Exchange
from agents.messages import Message
from agents.model_settings import ModelSettings, plain
from agents.models.anthropic_history import Transcript
from agents.models.anthropic_messages import blocks, text_block
from agents.models.anthropic_reply import AnthropicReader
from agents.models.connection import Connection
from agents.models.encoding import (
    FunctionEncoder,
    adapted_format,
    asking_for_call,
    asking_for_json,
    forced_tool,
    functions,
    joined,
    refuse_responses_features,
    with_extras,
)
from agents.models.interface import ModelProvider, ModelReply, ModelRequest
from agents.models.profiles import Profile, profile_for
from agents.models.schemas import references
from agents.models.servers import SERVERS
from agents.models.wire_model import WireModel

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic

__all__ = ["AnthropicModel"]

DEFAULT_MAX_TOKENS = 16_000
# Anthropic asks that a longer reply be streamed, as an idle connection may be dropped.
_MOST_UNSTREAMED_TOKENS = 21_333
_LEAST_BUDGET, _LARGEST_BUDGET = 1024, 32000
_BUDGETS = {"minimal": _LEAST_BUDGET, "low": 2048, "medium": 8192, "high": 16384}

_encoded_function = FunctionEncoder(
    lambda function: {
        "name": function["name"],
        **({"description": function["description"]} if function["description"] else {}),
        "input_schema": function["parameters"],
    }
)


class AnthropicModel(WireModel[Connection]):
    """A model behind `/v1/messages`.

    - `reasoning`: an effort turns on adaptive thinking, or before Claude 4.6 a budget of tokens.
      "none" turns it off, or to low on Claude 5.5, Fable and Mythos. Thinking is signed with all
      that came before it, so after a handoff, an edit or new instructions it is not sent back.
    - `max_tokens` above 21,333 has the reply fetched as a stream, even for `Runner.run`.
    - Caching takes two of the four breakpoints, and `prompt_cache_retention="24h"` means an hour.
      In explicit mode, mark content parts with `cache_control` or `prompt_cache_breakpoint`.
    - Of the other settings, only `tool_choice`, `parallel_tool_calls`, `metadata["user_id"]` and
      the `extra_` ones are sent.
    - Tools are not strict, as strict ones share a small limit. Arguments are still validated.
    - Images, PDF and text files work in input and results. A `file_id` must be Anthropic's.
    - A later system message is sent as the user's, in `<system>` tags. A history that ends with the
      assistant gets a user's "Continue."

    Bedrock and Vertex AI clients are not taken. Use `LitellmModel` for those.
    """

    _path = "/v1/messages"

    def __init__(self, model: str, anthropic_client: AsyncAnthropic | None = None) -> None:
        """Without a client, the key and address in the environment are used."""
        self.model = model
        self._client = anthropic_client

    def destination(self, provider: ModelProvider | None = None) -> object:
        url = self._client.base_url if self._client else SERVERS["anthropic"].address()
        return "anthropic", str(url).rstrip("/")

    async def reply(self, request: ModelRequest) -> ModelReply:
        if _limits(request.settings, self._profile)["max_tokens"] <= _MOST_UNSTREAMED_TOKENS:
            return await super().reply(request)
        async with aclosing(self.stream(request)) as parts:
            (reply,) = [part async for part in parts if isinstance(part, ModelReply)]
        return reply

    @property
    def _profile(self) -> Profile:
        return profile_for("anthropic", self.model)

    async def _connect(self) -> Connection:
        from agents.models.anthropic_connection import connect

        return await connect(self._client)

    def _prepare(
        self, request: ModelRequest, connection: Connection, stream: bool
    ) -> tuple[bytes, AnthropicReader]:
        refuse_responses_features(request, "Anthropic's Messages API")
        settings, model = request.settings, self._profile
        exchanges = request.history.exchanges
        opening = list(takewhile(_is_system, exchanges))
        fields: Json = {"model": self.model, "stream": stream or None, **_limits(settings, model)}
        fields |= _prompt(request, model, opening, fields.pop("output_config"))
        tools, fields["tool_choice"], demand = _tools(request, model)
        fields = with_extras(fields, settings)

        origin = f"messages:{connection.host}"
        preamble = b"".join(
            [json_bytes([fields.get(name) for name in ("model", "system", "tools")]), *tools]
        )

        def written(with_thinking: bool) -> Transcript:
            transcript = Transcript(exchanges[len(opening) :], origin, preamble, with_thinking)
            if demand:
                transcript.say(demand)
            transcript.end_with_the_user()
            return transcript

        mode = _type_of(fields.get("thinking"))
        thinks = mode != "disabled" and bool(mode or not model.thinks_by_budget)
        transcript = written(thinks)
        # Thinking by budget must begin a turn, and rules out a forced tool.
        is_forced = _type_of(fields.get("tool_choice")) in ("any", "tool")
        if mode == "enabled" and (is_forced or transcript.turn_lacks_thinking):
            del fields["thinking"]
            transcript = written(False)
        body = joined(fields, tools=tools, messages=transcript.messages)
        return body, AnthropicReader(origin, transcript.fingerprint)


def _type_of(field: object) -> str | None:
    return field.get("type") if isinstance(field, dict) else None


def _is_system(exchange: Exchange) -> bool:
    return all(isinstance(i, Message) and i.role in ("system", "developer") for i in exchange.items)


def _thinking(reasoning: Json, model: Profile) -> tuple[Json | None, str | None]:
    """`thinking` and `output_config.effort`, for OpenAI's `reasoning`."""
    effort = model.effort(reasoning.get("effort"))
    if effort == "none":
        return {"type": "disabled"}, None
    if reasoning.get("effort") == "none" or not (effort or reasoning.get("summary")):
        return None, effort
    if model.thinks_by_budget:
        budget = _BUDGETS.get(effort or "medium", _LARGEST_BUDGET)
        return {"type": "enabled", "budget_tokens": budget}, None
    shown = {"display": "summarized"} if reasoning.get("summary") else {}
    return {"type": "adaptive", **shown}, "low" if effort == "minimal" else effort


def _limits(settings: ModelSettings, model: Profile) -> Json:
    """How much the model may say, and how hard it thinks. Thinking counts toward `max_tokens`."""
    thinking, effort = _thinking(plain(settings.reasoning) or {}, model)
    budget = thinking.get("budget_tokens", 0) if thinking else 0
    max_tokens = DEFAULT_MAX_TOKENS + budget if settings.max_tokens is None else settings.max_tokens
    if budget:
        budget = min(budget, max(max_tokens // 2, _LEAST_BUDGET))
        if settings.max_tokens is not None:
            thinking = {"type": "enabled", "budget_tokens": budget} if budget < max_tokens else None
    config = {"effort": effort} if effort else {}
    return {"max_tokens": max_tokens, "thinking": thinking, "output_config": config}


def _prompt(request: ModelRequest, model: Profile, opening: list[Exchange], config: Json) -> Json:
    """The system prompt, the output's format, and where the prompt is cached."""
    settings = request.settings
    system = blocks(request.instructions or "")
    for exchange in opening:
        system += [b for i in exchange.items if isinstance(i, Message) for b in blocks(i.content)]
    if output := adapted_format(request, model.dialect):
        if output["strict"] and not _is_recursive(output["schema"]):
            from anthropic import transform_schema

            schema = transform_schema(output["schema"])
            config = config | {"format": {"type": "json_schema", "schema": schema}}
        else:
            system.append(text_block(asking_for_json(output)))
    caching = None
    if (settings.prompt_cache_options or {}).get("mode") != "explicit":
        longer = {"ttl": "1h"} if settings.prompt_cache_retention == "24h" else {}
        caching = {"type": "ephemeral", **longer}
        if system:  # With a mark of their own, the tools and prompt serve other conversations too.
            system[-1] = {"cache_control": caching} | system[-1]
    user = (settings.metadata or {}).get("user_id")
    return {
        "system": system or None,
        "output_config": config or None,
        "cache_control": caching,
        "metadata": {"user_id": user} if user else None,
    }


def _tools(request: ModelRequest, model: Profile) -> tuple[list[bytes], Json | None, str | None]:
    """The tools, the `tool_choice`, and what to tell a model that cannot be forced."""
    settings, offered = request.settings, list(functions(request))
    if not offered:
        return [], None, None
    name, demand = forced_tool(settings), None
    choice: Json = {"type": "auto"}
    if settings.tool_choice == "none":
        choice = {"type": "none"}
    elif model.forcing != "never" and (name or settings.tool_choice == "required"):
        choice = {"type": "tool", "name": name} if name else {"type": "any"}
    elif name or settings.tool_choice == "required":
        offered = [function for function in offered if function.name == name] or offered
        demand = f"<system>{asking_for_call(name)}</system>"
    if settings.parallel_tool_calls is False and choice["type"] != "none":
        choice["disable_parallel_tool_use"] = True
    tools = [_encoded_function(function, model.dialect) for function in offered]
    return tools, None if choice == {"type": "auto"} else choice, demand


def _is_recursive(schema: Json) -> bool:
    needs = {
        f"#/$defs/{name}": set(references(sub)) for name, sub in schema.get("$defs", {}).items()
    }
    while leaves := [name for name, needed in needs.items() if not needed & needs.keys()]:
        for name in leaves:
            del needs[name]
    return bool(needs) or "#" in references(schema)
