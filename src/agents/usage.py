"""Counts of requests and tokens, and what they cost."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agents._core.pricing import cost_of, in_dollars

__all__ = ["InputTokensDetails", "OutputTokensDetails", "RequestUsage", "Usage"]

_UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class InputTokensDetails:
    """The parts of `input_tokens` that are priced differently."""

    cached_tokens: int = 0
    """Read from the provider's prompt cache."""

    cache_write_tokens: int = 0
    """Written to it."""


@dataclass(frozen=True, slots=True)
class OutputTokensDetails:
    """The parts of `output_tokens` that are not in the answer."""

    reasoning_tokens: int = 0
    """Spent on thinking."""


@dataclass(slots=True)
class RequestUsage:
    """The tokens of one request, as described in `Usage`."""

    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_tokens_details: InputTokensDetails = InputTokensDetails()
    output_tokens_details: OutputTokensDetails = OutputTokensDetails()
    agent: str | None = None
    model: str | None = None
    provider: str | None = None
    at: float | None = field(default=None, compare=False)
    """When it was answered, in Unix time, since prices change."""

    @property
    def cost_usd(self) -> float | None:
        """Dollars, or None if the model has no price or its server reported no tokens."""
        return cost_of(self)


@dataclass(slots=True)
class Usage:
    """Totals over one or more model requests."""

    requests: int = 0
    """How many requests were answered."""

    input_tokens: int = 0
    """Tokens sent, cached ones included."""

    input_tokens_details: InputTokensDetails = InputTokensDetails()
    output_tokens: int = 0
    """Tokens generated, reasoning included."""

    output_tokens_details: OutputTokensDetails = OutputTokensDetails()
    total_tokens: int = 0
    request_usage_entries: list[RequestUsage] = field(default_factory=list)
    """Each request on its own, in order."""

    def __post_init__(self) -> None:
        # Custom models pass the like-named classes of `openai.types`, or None.
        sent, made = self.input_tokens_details, self.output_tokens_details
        if type(sent) is not InputTokensDetails:
            self.input_tokens_details = InputTokensDetails(
                _count(sent, "cached_tokens"), _count(sent, "cache_write_tokens")
            )
        if type(made) is not OutputTokensDetails:
            self.output_tokens_details = OutputTokensDetails(_count(made, "reasoning_tokens"))

    def add(self, other: Usage) -> None:
        """Add `other` to these totals."""
        self.requests += other.requests
        self._add_tokens(other)
        if other.request_usage_entries:
            self.request_usage_entries += other.request_usage_entries
        elif other.requests or other.input_tokens or other.output_tokens:
            self.request_usage_entries.append(other._as_request())

    @property
    def cost_usd(self) -> float | None:
        """Dollars for the requests that have a price. None if there were some, and none has.

        It is only part of the cost if there are `unpriced_models`.

        Prices are as of each request. They leave out service tiers and the higher price of
        Anthropic's one-hour cache.
        """
        costs = [request.cost_usd for request in self.request_usage_entries]
        known = [cost for cost in costs if cost is not None]
        return math.fsum(known) if known or not (costs or self.requests) else None

    @property
    def unpriced_models(self) -> list[str]:
        """The models that `cost_usd` leaves out, for want of a price or of token counts."""
        unpriced = (entry for entry in self.request_usage_entries if entry.cost_usd is None)
        return list(dict.fromkeys(entry.model or _UNKNOWN for entry in unpriced))

    @property
    def by_agent(self) -> dict[str, Usage]:
        """These totals, split by the agent that made each request."""
        return self._split(lambda request: request.agent)

    @property
    def by_model(self) -> dict[str, Usage]:
        """These totals, split by the model that answered."""
        return self._split(lambda request: request.model)

    def __str__(self) -> str:
        cost, unpriced = self.cost_usd, ", ".join(self.unpriced_models)
        dollars = "cost unknown" if cost is None else in_dollars(cost)
        if cost is not None and unpriced:
            dollars += f" plus the unknown cost of {unpriced}"
        requests = f"{self.requests} request{'' if self.requests == 1 else 's'}"
        return f"{requests}, {self.total_tokens:,} tokens, {dollars}"

    def _split(self, key: Callable[[RequestUsage], str | None]) -> dict[str, Usage]:
        parts: dict[str, Usage] = {}
        for request in self.request_usage_entries:
            part = parts.setdefault(key(request) or _UNKNOWN, Usage())
            part.requests += 1
            part._add_tokens(request)
            part.request_usage_entries.append(request)
        return parts

    def _add_tokens(self, other: Usage | RequestUsage) -> None:
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.total_tokens += other.total_tokens
        sent, made = other.input_tokens_details, other.output_tokens_details
        if sent.cached_tokens or sent.cache_write_tokens:
            self.input_tokens_details = InputTokensDetails(
                self.input_tokens_details.cached_tokens + sent.cached_tokens,
                self.input_tokens_details.cache_write_tokens + sent.cache_write_tokens,
            )
        if made.reasoning_tokens:
            self.output_tokens_details = OutputTokensDetails(
                self.output_tokens_details.reasoning_tokens + made.reasoning_tokens
            )

    def _as_request(self) -> RequestUsage:
        return RequestUsage(
            self.input_tokens,
            self.output_tokens,
            self.total_tokens,
            self.input_tokens_details,
            self.output_tokens_details,
        )


def whole_cost(usage: Usage) -> float | None:
    """None unless every request has a price, for where a part could pass for the whole."""
    return None if usage.unpriced_models else usage.cost_usd


def attributed(usage: Usage, agent: str, model: str | None, provider: str | None) -> Usage:
    """A model's account of one call, with what is needed to split and price it."""
    own = Usage()
    own.add(usage)
    own.request_usage_entries = [
        RequestUsage(
            entry.input_tokens,
            entry.output_tokens,
            entry.total_tokens,
            entry.input_tokens_details,
            entry.output_tokens_details,
            agent,
            entry.model or model,
            entry.provider if entry.model else provider,
            time.time(),
        )
        for entry in own.request_usage_entries
    ]
    return own


def _count(details: Any, name: str) -> int:
    return getattr(details, name, None) or 0
