"""How a model is asked: sampling, limits, timeouts and retries."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from agents._core.util import Json
from agents.exceptions import UserError
from agents.retry import ModelRetrySettings, coerced, overlaid

if TYPE_CHECKING:
    from openai.types.shared import Reasoning
else:
    Reasoning = Any  # So that pydantic can read the annotations, without openai being imported.

__all__ = ["ModelSettings", "ToolChoice"]

ToolChoice: TypeAlias = Literal["auto", "required", "none"] | str | None

DEFAULT_IDLE_TIMEOUT = 300.0


@dataclass
class ModelSettings:
    """What is left as None is left to the provider. Not every provider takes every setting.

    The `extra_` settings may hold secrets, so they go to one server only, and are never printed.

    Requests to `api.openai.com` carry one `prompt_cache_key` throughout a conversation. Set your
    own in `extra_args`.
    """

    temperature: float | None = None
    top_p: float | None = None
    frequency_penalty: float | None = None
    """Chat Completions only."""

    presence_penalty: float | None = None
    """Chat Completions only."""

    tool_choice: ToolChoice = None
    """One of "auto", "required" and "none", or the name of the tool that must be called."""

    parallel_tool_calls: bool | None = None
    """Whether one reply may hold several calls."""

    truncation: Literal["auto", "disabled"] | None = None
    """Whether the server drops old input that does not fit. Responses only."""

    max_tokens: int | None = None
    """The most tokens in one reply."""

    reasoning: Reasoning | Mapping[str, Any] | None = None
    """Such as `{"effort": "low"}`. Chat Completions takes the effort alone."""

    verbosity: Literal["low", "medium", "high"] | None = None
    metadata: dict[str, str] | None = None
    """Labels that the provider stores with the response."""

    store: bool | None = None
    """Whether the provider keeps the response."""

    prompt_cache_retention: Literal["in_memory", "24h"] | None = None
    include_usage: bool | None = None
    """Whether a Chat Completions stream is asked for its usage. True if unset."""

    response_include: Sequence[str] | None = None
    """Further data to return, such as "web_search_call.action.sources". Responses only."""

    top_logprobs: int | None = None
    """Return log probabilities, with this many alternatives for each token."""

    extra_query: Mapping[str, Any] | None = field(default=None, repr=False)
    """Added to the request's URL."""

    extra_body: Mapping[str, Any] | None = field(default=None, repr=False)
    """Added to the request's body, in place of any field of the same name."""

    extra_headers: Mapping[str, Any] | None = field(default=None, repr=False)
    """Added to the request's headers."""

    extra_args: dict[str, Any] | None = field(default=None, repr=False)
    """Further arguments of the provider's API, such as `seed`. `resolve` merges these."""

    retry: ModelRetrySettings | None = None
    """If unset, the HTTP client retries twice, and a broken stream is not retried."""

    context_management: Sequence[Mapping[str, Any]] | None = None
    """How the server compacts a long history. Responses only."""

    prompt_cache_options: Mapping[str, Any] | None = None
    preserve_raw_usage: bool | None = None
    """Keep the usage as the provider sent it, in `ModelResponse.raw_usage`."""

    timeout: float | None = None
    """The most seconds that one attempt at a call may take."""

    idle_timeout: float | None = None
    """The most seconds that a stream may be silent. 300 if unset, since models pause to think."""

    def __post_init__(self) -> None:
        if self.retry is not None:
            self.retry = coerced(ModelRetrySettings, self.retry)
        for name in ("timeout", "idle_timeout"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
                raise UserError(f"ModelSettings.{name} is a positive number, not {value!r}.")

    def resolve(self, override: ModelSettings | Mapping[str, Any] | None) -> ModelSettings:
        """These settings, with whatever `override` sets in their place."""
        if override is None:
            return self
        override = coerced(ModelSettings, override)
        merged = overlaid(self, override)
        if self.extra_args and override.extra_args is not None:
            merged.extra_args = self.extra_args | override.extra_args
        if self.retry and override.retry:
            merged.retry = self.retry.resolve(override.retry)
        return merged

    def to_json_dict(self) -> Json:
        """Every field as plain data. Mind that `extra_headers` may hold a secret."""
        return {name: plain(value) for name, value in vars(self).items()}

    def to_traceable_dict(self) -> Json:
        """`to_json_dict` without the `extra_` fields, so that it is safe to record."""
        return {k: plain(v) for k, v in vars(self).items() if not k.startswith("extra_")}


def has_extras(settings: ModelSettings) -> bool:
    return bool(
        settings.extra_headers or settings.extra_query or settings.extra_body or settings.extra_args
    )


def without_extras(settings: ModelSettings) -> ModelSettings:
    """The settings as a server that they were not written for may see them."""
    return replace(settings, extra_headers=None, extra_query=None, extra_body=None, extra_args=None)


def plain(value: Any) -> Any:
    """A setting as JSON can hold it. Programs pass `openai.types` objects as well as dicts."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {name: plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, ModelRetrySettings):
        return value.to_json_dict()
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, by_alias=True)
    return str(value) if value else None  # `openai.omit` is false.
