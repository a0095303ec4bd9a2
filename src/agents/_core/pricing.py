"""What tokens cost: the prices that a program sets, and otherwise those of `genai-prices`."""

from __future__ import annotations

import re
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from agents.exceptions import UserError

if TYPE_CHECKING:
    from agents.usage import RequestUsage

__all__ = ["Price", "set_price"]

_PREFIXES = {"google": "gemini", "x-ai": "xai"}
"""Providers whose id in genai-prices is not their prefix in a model's name."""

_SNAPSHOT_DATE = re.compile(r"-\d{4}-?\d\d-?\d\d$")


@dataclass(frozen=True, kw_only=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    """By default, as `input`."""

    cache_write: float | None = None
    """By default, as `input`."""

    def __post_init__(self) -> None:
        for field in fields(self):
            rate = getattr(self, field.name)
            if rate is not field.default and not (isinstance(rate, int | float) and rate >= 0):
                raise UserError(f"Price.{field.name} is a number from 0 up, not {rate!r}.")


_overrides: dict[str, Price] = {}


def set_price(model: str, price: Price | None) -> None:
    """Price a model, given as `name` or `provider/name`, for this whole process. None undoes it."""
    if price is None:
        _overrides.pop(model, None)
    else:
        _overrides[model] = price


def in_dollars(cost: float) -> str:
    """With enough places that a cheap call does not look free."""
    return f"${cost:.{7 if 0 < cost < 0.001 else 4}f}"


def cost_of(request: RequestUsage) -> float | None:
    """None if the model has no price, or its server reported no tokens."""
    if not request.model or not (request.input_tokens or request.output_tokens):
        return None
    read = request.input_tokens_details.cached_tokens
    written = request.input_tokens_details.cache_write_tokens
    provider = request.provider
    names = (request.model, _SNAPSHOT_DATE.sub("", request.model))
    keys = (*(f"{_PREFIXES.get(provider or '', provider)}/{name}" for name in names), *names)
    if price := next(filter(None, map(_overrides.get, keys)), None):
        return (
            max(request.input_tokens - read - written, 0) * price.input
            + read * (price.input if price.cache_read is None else price.cache_read)
            + written * (price.input if price.cache_write is None else price.cache_write)
            + request.output_tokens * price.output
        ) / 1e6
    tokens = (request.input_tokens, read, written, request.output_tokens)
    return _listed_cost(request.model, provider, request.at, tokens)


@lru_cache(maxsize=16_384)  # A budget adds up the same requests before every model call.
def _listed_cost(
    model: str, provider: str | None, at: float | None, tokens: tuple[int, ...]
) -> float | None:
    import genai_prices

    kinds = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
    usage = genai_prices.Usage(**dict(zip(kinds, tokens, strict=True)))
    when = None if at is None else datetime.fromtimestamp(at, UTC)
    try:
        listed = genai_prices.calc_price(
            usage, model, provider_id=provider, genai_request_timestamp=when
        )
    except (LookupError, ValueError):  # No such model, or counts that contradict each other.
        return None
    return float(listed.total_price)
