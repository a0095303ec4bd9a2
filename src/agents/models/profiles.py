"""What each provider and each family of models needs, as data.

The facts come from providers' manuals, other libraries and users' reports.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from agents._core.util import Json
from agents.models.schemas import Dialect

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty")


@dataclass(frozen=True, kw_only=True)
class Profile:
    """How one model on one server differs from the plain form of its API."""

    dialect: Dialect = field(default_factory=Dialect)
    refuses: tuple[str, ...] = ()
    """Fields that are left out of the body."""

    body: Json = field(default_factory=dict)
    """Fields that are put into it."""

    forcing: Literal["by_name", "any_tool", "unless_thinking", "never"] = "by_name"
    """How a call can be forced. With "any_tool", one is forced by offering no other."""

    output: Literal["schema", "unseen_schema", "any_json"] = "schema"
    """What the server enforces. A schema that the model does not see is also put in the prompt."""

    enforces_output_with_tools: bool = True
    enforces_output_in_streams: bool = True

    efforts: tuple[str, ...] = ()
    """The reasoning efforts that it takes, if that is known, from the least."""

    usual_effort: str | None = None
    """The least that works with all of OpenAI's tools. A model given by name starts with it."""

    usual_verbosity: Literal["low"] | None = None
    thinks_unasked: bool = False
    thinks_by_budget: bool = False
    """It is a Claude with no adaptive thinking."""

    thinking_off: Json = field(default_factory=dict)
    """The fields that turn thinking off, in place of the effort "none"."""

    samples_while_thinking: bool = True
    chat_tools_while_thinking: bool = True
    thinks_in_tags: bool = False
    """A reply may begin with `<think>`."""

    history_rule: (
        Literal["signed_calls", "reasoned_replies", "short_ids", "no_reasoning"] | None
    ) = None
    """What it demands of Chat Completions messages. See `chat_rules`."""

    takes_only_messages_and_calls: bool = False
    """Of Responses items. Each message must then name its type."""

    own_origin: bool = False
    """The server's other models cannot be sent this one's reasoning, nor its form of history."""

    system_messages: Literal["as_given", "no_developer", "first_only"] = "as_given"
    orders_roles: bool = False
    """A user may not speak right after a tool, nor an assistant last."""

    def effort(self, asked: str | None) -> str | None:
        """The effort that was asked for, else the next one up that it takes, else its highest."""
        if not self.efforts or asked not in _EFFORTS:
            return asked
        higher = _EFFORTS[_EFFORTS.index(asked) :]
        return next((effort for effort in higher if effort in self.efforts), self.efforts[-1])

    def accepted(self, fields: Json, effort: str | None) -> Json:
        """A body's fields, without those that would have the request refused."""
        refused = self.refuses
        if not self.samples_while_thinking and (
            effort != "none" if effort else self.thinks_unasked
        ):
            refused += _SAMPLING
        if not (refused or self.body):
            return fields
        return {name: value for name, value in fields.items() if name not in refused} | self.body


def _rule(servers: str, models: str, **facts: Any) -> tuple[str, str, Json]:
    return servers, models, facts


def _efforts(names: str) -> tuple[str, ...]:
    return tuple(names.split())


_ANY = ".*"
_GPT = "openai|azure"
_LOCAL = "llamacpp|ollama|vllm"
_OPEN_HOSTS = f"cerebras|fireworks|groq|together|{_LOCAL}"
_OPEN_MODELS = "gpt-oss|qwen|qwq|(meta-)?llama|gemma|(zai-)?glm|kimi|minimax"
_CLAUDE = ".*claude-"
_CLAUDE_TO_5_0 = rf"{_CLAUDE}([a-z]+-)?([1-4]\b|5(?![-.]\d\b))"
_CLAUDE_TO_4_5 = rf"{_CLAUDE}([a-z]+-)?([1-3]\b|4(?![-.][6-9]\b))"
_CACHING = ("prompt_cache_retention", "prompt_cache_options")
_OPENAI_ONLY = ("store", "metadata", "verbosity", *_CACHING)
_INLINED = Dialect(sees_definitions=False)
_LOOSE = Dialect(sees_definitions=False, takes_strict=False)
_UP_TO_HIGH = _efforts("low medium high")
_FROM_LOW = _efforts("low medium high xhigh max")
_FROM_NONE = ("none", *_FROM_LOW)

# Every rule that fits applies, the later over the earlier. The first pattern is for a server's
# whole name. The second is for the start of a model's name, after any slash, in lower case.
_RULES = (
    # OpenAI's models that reason.
    _rule(_GPT, r"gpt-[5-9]|o[134]\b", thinks_unasked=True, samples_while_thinking=False),
    _rule(_GPT, r"gpt-([5-9]|[12]\d)(\.\d+)?(?!-chat-latest)(-|$)", usual_verbosity="low"),
    _rule(_GPT, r"o[134]\b", efforts=_UP_TO_HIGH),
    _rule(_GPT, r"gpt-5(-mini|-nano)?(-\d|$)", efforts=("minimal", *_UP_TO_HIGH)),
    _rule(_GPT, r"gpt-5(-\d|$)|gpt-5\.2-codex", usual_effort="low"),
    _rule(_GPT, r"gpt-5\.[1-4](?!-pro|-chat)|gpt-5-chat", thinks_unasked=False),
    _rule(_GPT, r"gpt-5\.[1-6](-mini|-nano)?(-\d|$)|gpt-5\.3-codex", usual_effort="none"),
    _rule(_GPT, r"gpt-5\.[1-5]", efforts=_efforts("none low medium high xhigh")),
    _rule(_GPT, r"gpt-5\.[12]-codex", efforts=(*_UP_TO_HIGH, "xhigh"), thinks_unasked=True),
    _rule(_GPT, r"gpt-5\.\d-pro", efforts=_efforts("medium high xhigh"), usual_effort="medium"),
    _rule(_GPT, r"gpt-5-pro", efforts=("high",)),
    _rule(_GPT, r"gpt-5\.\d-chat", efforts=("medium",)),
    _rule(_GPT, r"gpt-5\.6|gpt-6", chat_tools_while_thinking=False),
    _rule(_GPT, r"gpt-6", efforts=_FROM_LOW, usual_effort="low"),
    _rule(
        _GPT,
        r"gpt-5\.6(?!.*-pro)|gpt-6-(luna|sol)|gpt-6\.1-terra",
        efforts=_FROM_NONE,
        usual_effort="none",
    ),
    # Open models, and their hosts. Chat templates show no definitions, and one system message.
    _rule(_OPEN_HOSTS, _ANY, dialect=_INLINED, system_messages="first_only", thinks_in_tags=True),
    _rule(_ANY, _OPEN_MODELS, dialect=_INLINED, system_messages="first_only", thinks_in_tags=True),
    _rule(_ANY, "deepseek-r1", thinks_in_tags=True),
    _rule(_ANY, "gpt-oss", efforts=_UP_TO_HIGH),
    _rule(f"cerebras|together|{_LOCAL}", "gpt-oss", forcing="never"),
    _rule(
        "vllm",
        "(mi[sx]|magis|minis|devs|codes)tral",
        history_rule="short_ids",
        orders_roles=True,
        own_origin=True,
    ),
    # A grammar that holds the reply to a schema leaves no way to call a tool.
    _rule(_LOCAL, _ANY, output="unseen_schema", enforces_output_with_tools=False),
    _rule("llamacpp", _ANY, forcing="any_tool"),
    _rule("ollama", _ANY, dialect=_LOOSE, forcing="never"),
    # Cerebras refuses strict tools beside others.
    _rule("cerebras", _ANY, dialect=_LOOSE, refuses=_OPENAI_ONLY, enforces_output_with_tools=False),
    _rule("cerebras", r"kimi-k3|zai-glm-5\.3", efforts=_efforts("low high max")),
    _rule("cerebras", "qwen-3-coder", forcing="never"),
    _rule(
        "groq",
        _ANY,
        dialect=Dialect(sees_definitions=False, takes_strict=False, takes_empty_required=False),
        refuses=_OPENAI_ONLY,
        output="any_json",
        enforces_output_with_tools=False,
        enforces_output_in_streams=False,
    ),
    _rule("groq", r"gpt-oss|qwen3\.8", output="schema"),
    _rule("together", "deepseek-v4", forcing="never"),
    # Other providers.
    _rule(
        "deepseek",
        _ANY,
        history_rule="reasoned_replies",
        system_messages="no_developer",
        output="any_json",
    ),
    _rule(
        "deepseek",
        "deepseek-(v4|flash)",
        forcing="unless_thinking",
        thinking_off={"thinking": {"type": "disabled"}},
    ),
    _rule("deepseek", "deepseek-reasoner", forcing="never"),
    _rule(
        "gemini",
        _ANY,
        dialect=_INLINED,
        refuses=(*_OPENAI_ONLY, "frequency_penalty", "presence_penalty"),
        history_rule="signed_calls",
        system_messages="no_developer",
    ),
    _rule("gemini", "gemini-2", enforces_output_with_tools=False),
    _rule(
        "mistral",
        _ANY,
        refuses=(*_OPENAI_ONLY, "stream_options"),
        history_rule="short_ids",
        system_messages="no_developer",
        orders_roles=True,
    ),
    _rule("mistral", "mistral-(small|medium)", efforts=("none", "high")),
    _rule("mistral", "mistral-large", efforts=_UP_TO_HIGH),
    _rule("xai", _ANY, system_messages="no_developer"),
    _rule("xai", r"grok-4\.3", efforts=("none", *_UP_TO_HIGH)),
    _rule("xai", r"grok-4\.[56]", efforts=_UP_TO_HIGH),
    _rule("azure", "grok", dialect=_INLINED),
    _rule("openrouter", _ANY, own_origin=True),
    _rule("openrouter", "gemini", dialect=_INLINED),
    _rule("openrouter", r"qwen3\.8-flash", forcing="never"),
    # Sonar's old names stand for presets, which search the web as those models did.
    _rule("perplexity", _ANY, takes_only_messages_and_calls=True, refuses=_CACHING),
    _rule("perplexity", "sonar$", body={"preset": "fast", "model": "perplexity/sonar"}),
    _rule("perplexity", "sonar-pro$", body={"preset": "low", "model": None}),
    _rule("perplexity", "sonar-reasoning", body={"preset": "medium", "model": None}),
    _rule("perplexity", "sonar-deep-research$", body={"preset": "high", "model": None}),
    # Claude, wherever it is served. One that is not listed is taken to be like the newest, which
    # signs its thinking together with the prompt and tools. Only `AnthropicModel` tracks those.
    _rule(_ANY, _CLAUDE, forcing="never", efforts=_FROM_LOW),
    _rule(_ANY, _CLAUDE, history_rule="no_reasoning", own_origin=True),
    _rule(_ANY, _CLAUDE_TO_5_0, forcing="by_name", efforts=_FROM_NONE, history_rule=None),
    _rule(_ANY, f"{_CLAUDE}(fable|mythos)", efforts=_FROM_LOW),
    _rule(_ANY, rf"{_CLAUDE}haiku-5[-.]5", forcing="by_name"),
    _rule(_ANY, rf"{_CLAUDE}[a-z]+-4[-.]6", efforts=_efforts("none low medium high max")),
    _rule(_ANY, _CLAUDE_TO_4_5, thinks_by_budget=True, efforts=()),
    # A request's strict tools share one small grammar there, and past it the request is refused.
    _rule("anthropic", _ANY, dialect=Dialect(takes_strict=False)),
)


@lru_cache(maxsize=1024)
def profile_for(server: str, model: str) -> Profile:
    """The profile of a model on the server of that name."""
    name = model.rpartition("/")[2].lower()
    facts: Json = {}
    for servers, models, given in _RULES:
        if re.fullmatch(servers, server) and re.match(models, name):
            facts |= given
    return Profile(**facts)
