"""The format of an agent's parts. Docstrings here become descriptions in the JSON Schema."""

from __future__ import annotations

from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import Annotated, Any, Literal, TypeAlias, Union

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from agents._core.util import Json
from agents.teams.document import YES_OR_NO


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any, info: ValidationInfo) -> Any:
        """An empty key in YAML, or a null column, means the default, unless None means more."""
        if not isinstance(data, dict):
            return data
        fields = cls.model_fields
        if info.context is not None:  # For suggesting keys, which pydantic's errors do not list.
            info.context[id(data)] = list(fields)
        optional = fields.keys() - {"failure_error_function"}
        return {k: value for k, value in data.items() if value is not None or k not in optional}


def is_object(value: Any) -> bool:
    """Whether a dict holds the tool, function or type itself, where a file would have its name."""
    return not isinstance(value, str | int | float | dict | list | None)


def _switch(value: Any) -> Any:
    return YES_OR_NO.get(value.lower(), value) if isinstance(value, str) else value


def whole(value: Any) -> Any:
    """To JSON, and to its schemas, 2.0 is a whole number."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _name_or_object(value: Any) -> Any:
    if is_object(value) or (isinstance(value, str) and value.strip()):
        return value
    raise ValueError("Expected a name, or an import reference such as pkg.module:name.")


def either(choose: Callable[[Any], str], **forms: Any) -> Any:
    """A union that is tried in one form only, so that a mistake gives one error."""
    tagged = tuple(Annotated[form, Tag(f"<{name}>")] for name, form in forms.items())
    return Annotated[Union[tagged], Discriminator(lambda value: f"<{choose(value)}>")]  # noqa: UP007


_nearest = lru_cache(get_close_matches)


def key_of(value: Any, *keys: str) -> str | None:
    """Which of the keys a mapping has or misspells, or else the last. None if it is no mapping."""
    if type(value) is not dict:
        return None
    meant = (near for own in islice(value, 20) for near in _nearest(str(own)[:50], keys))
    return next((key for key in keys if key in value), None) or next(meant, keys[-1])


Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=200)]
Flag: TypeAlias = Annotated[bool, BeforeValidator(_switch)]
Count: TypeAlias = Annotated[int, Field(ge=1), BeforeValidator(whole)]
CountOrZero: TypeAlias = Annotated[int, Field(ge=0), BeforeValidator(whole)]
Seconds: TypeAlias = Annotated[float, Field(gt=0)]
Amount: TypeAlias = Annotated[float, Field(ge=0)]
Pointer: TypeAlias = Annotated[
    Any, BeforeValidator(_name_or_object), WithJsonSchema({"type": "string", "minLength": 1})
]


class Use(Spec):
    """Something written in Python."""

    use: Pointer
    """A registered name, or an import reference such as pkg.module:name."""

    settings: Json | None = None
    """Keywords for a factory, or for an imported class or function, whose result is used."""


def _text_or(value: Any, *keys: str) -> str:
    return key_of(value, *keys, "use") or ("use" if is_object(value) else "text")


_Wrapped: TypeAlias = Annotated[
    Use, BeforeValidator(lambda value: value if type(value) is dict else {"use": value})
]

Reference: Any = either(lambda value: key_of(value, "use") or "name", name=Pointer, use=Use)
Switch: Any = either(
    lambda value: "flag" if isinstance(_switch(value), int) else "function",
    flag=Flag,
    function=Reference,
)
Instructions: Any = either(_text_or, text=str, use=_Wrapped)
LanguageModel: Any = either(_text_or, text=Name, use=_Wrapped)


class TriageOptions(Spec):
    """Routes without a language model when it is sure."""

    fallback: LanguageModel | None = None
    matcher: Reference | None = None
    """embeddings (the default), keywords, or a matcher of your own."""

    embedder: Reference | None = None
    threshold: Amount | None = None
    no_match_reply: str | None = None


class Triage(Spec):
    local_triage: TriageOptions = Field(default_factory=lambda: TriageOptions())


AnyModel: Any = either(
    lambda value: _text_or(value, "local_triage"), text=Name, use=_Wrapped, local_triage=Triage
)


class Backoff(Spec):
    initial_delay: Amount | None = None
    max_delay: Amount | None = None
    multiplier: Amount | None = None
    jitter: Flag | None = None


class Retry(Spec):
    max_retries: CountOrZero | None = None
    backoff: Backoff | None = None
    policy: Reference | None = None


class Settings(Spec):
    """The fields of ModelSettings."""

    temperature: Amount | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    tool_choice: Name | None = None
    parallel_tool_calls: Flag | None = None
    truncation: Literal["auto", "disabled"] | None = None
    max_tokens: Count | None = None
    reasoning: Json | None = None
    verbosity: Literal["low", "medium", "high"] | None = None
    metadata: dict[str, str] | None = None
    store: Flag | None = None
    prompt_cache_retention: Literal["in_memory", "24h"] | None = None
    include_usage: Flag | None = None
    response_include: list[str] | None = None
    top_logprobs: CountOrZero | None = None
    extra_query: Json | None = None
    extra_body: Json | None = None
    extra_headers: dict[str, str] | None = None
    extra_args: Json | None = None
    retry: Retry | None = None
    context_management: list[Json] | None = None
    prompt_cache_options: Json | None = None
    preserve_raw_usage: Flag | None = None
    timeout: Seconds | None = None
    idle_timeout: Seconds | None = None


class Offered(Spec):
    name: Name | None = None
    """The name that the model calls, in place of the usual one."""

    description: str | None = None
    """What the model is told, in place of the usual text."""

    is_enabled: Switch | None = None
    needs_approval: Switch | None = None
    failure_error_function: Reference | None = None
    """Words a failure for the model. With null, a failure ends the run."""


class OfferedTool(Offered):
    visible_to_user: Flag | None = None
    """A conversation's owner may see the call's arguments and result, and not only staff."""


class UsedTool(OfferedTool, Use):
    """A tool or a plain function, with options."""

    timeout: Seconds | None = None


class TaggedTools(Spec):
    tag: Name
    """Stands for every registered tool that has this tag."""


class AgentTool(OfferedTool):
    """An agent as a tool. The options are those of Agent.as_tool."""

    agent: Reference
    parameters: Reference | None = None
    input_builder: Reference | None = None
    include_input_schema: Flag | None = None
    custom_output_extractor: Reference | None = None
    on_stream: Reference | None = None
    max_turns: Count | None = None
    hooks: Reference | None = None
    run_config: Reference | None = None
    session: Reference | None = None


AnyTool: Any = either(
    lambda value: key_of(value, "agent", "tag", "use") or "name",
    name=Pointer,
    use=UsedTool,
    tag=TaggedTools,
    agent=AgentTool,
)


def _no_tag(value: Any) -> Any:
    if type(value) is dict and "tag" in value:
        raise ValueError("A tag is already a shared name, so list a tag under an agent's tools.")
    return value


SharedTool: Any = Annotated[
    either(
        lambda value: key_of(value, "agent", "use") or "name",
        name=Pointer,
        use=UsedTool,
        agent=AgentTool,
    ),
    BeforeValidator(_no_tag),
]
Step: Any = either(lambda value: key_of(value, "use") or "name", name=Pointer, use=UsedTool)


class LastTurns(Spec):
    last_turns: Count


class BriefOptions(Spec):
    model: LanguageModel | None = None
    instructions: str | None = None


class Brief(Spec):
    brief: BriefOptions = Field(default_factory=lambda: BriefOptions())


Sees: Any = either(
    lambda value: _text_or(value, "last_turns", "brief"),
    text=Literal["everything", "no_tools", "brief", "payload"],
    use=_Wrapped,
    last_turns=LastTurns,
    brief=Brief,
)


class Route(Offered):
    """A handoff with options."""

    to: Reference
    returns: Flag = False
    """The target gives the conversation back when it is done."""

    input_type: Reference | None = None
    """The type of a payload that the model must fill in."""

    on_handoff: Reference | None = None
    sees: Sees = "everything"
    """How much of the conversation the target gets."""


class StopAt(Spec):
    stop_at_tool_names: list[Name]


AnyHandoff: Any = either(
    lambda value: key_of(value, "use", "to") or "name", name=Pointer, use=Use, to=Route
)
Behavior: Any = either(
    lambda value: _text_or(value, "stop_at_tool_names"),
    text=Literal["run_llm_again", "stop_on_first_tool"],
    use=_Wrapped,
    stop_at_tool_names=StopAt,
)


class McpConfig(Spec):
    convert_schemas_to_strict: Flag | None = None
    failure_error_function: Reference | None = None
    include_server_in_tool_names: Flag | None = None
