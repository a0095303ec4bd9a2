"""Counts of requests and tokens."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

__all__ = ["InputTokensDetails", "OutputTokensDetails", "RequestUsage", "Usage"]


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
    input_tokens_details: InputTokensDetails
    output_tokens_details: OutputTokensDetails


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
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.total_tokens += other.total_tokens
        sent, made = other.input_tokens_details, other.output_tokens_details
        self.input_tokens_details = InputTokensDetails(
            self.input_tokens_details.cached_tokens + sent.cached_tokens,
            self.input_tokens_details.cache_write_tokens + sent.cache_write_tokens,
        )
        self.output_tokens_details = OutputTokensDetails(
            self.output_tokens_details.reasoning_tokens + made.reasoning_tokens
        )
        if other.request_usage_entries:
            self.request_usage_entries += other.request_usage_entries
        elif other.requests == 1:
            self.request_usage_entries.append(
                RequestUsage(
                    other.input_tokens, other.output_tokens, other.total_tokens, sent, made
                )
            )


def _count(details: Any, name: str) -> int:
    return getattr(details, name, None) or 0
