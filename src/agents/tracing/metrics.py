"""Tokens, cost and duration of model calls, as OpenTelemetry metrics."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import TYPE_CHECKING

from agents.tracing.conventions import provider_name

if TYPE_CHECKING:
    from opentelemetry.metrics import Counter, Histogram, MeterProvider

    from agents.usage import RequestUsage, Usage

_USAGE = "gen_ai.client.inference.usage."


def record_model_call(usage: Usage, requested_model: str, seconds: float) -> None:
    # A program that has not imported the SDK's metrics has nowhere to send them.
    if "opentelemetry.sdk.metrics" not in sys.modules:
        return
    from opentelemetry import metrics

    provider = metrics.get_meter_provider()
    if not hasattr(provider, "force_flush"):  # It is still the API's placeholder.
        return
    duration, counters = _instruments(provider)
    for request in usage.request_usage_entries:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": requested_model,
            "gen_ai.response.model": request.model or requested_model,
            "gen_ai.provider.name": provider_name(request.provider) or "_OTHER",
            "gen_ai.agent.name": request.agent or "",
        }
        duration.record(seconds, attributes)
        for name, amount in _amounts(request).items():
            if amount:
                counters[name].add(amount, attributes)


def _amounts(request: RequestUsage) -> dict[str, float | None]:
    return {
        f"{_USAGE}input_tokens": request.input_tokens,
        f"{_USAGE}output_tokens": request.output_tokens,
        f"{_USAGE}cache_read.input_tokens": request.input_tokens_details.cached_tokens,
        f"{_USAGE}cache_write.input_tokens": request.input_tokens_details.cache_write_tokens,
        f"{_USAGE}reasoning.output_tokens": request.output_tokens_details.reasoning_tokens,
        "agents.cost": request.cost_usd,
        "agents.unpriced_requests": int(request.cost_usd is None),
    }


@lru_cache(maxsize=1)
def _instruments(provider: MeterProvider) -> tuple[Histogram, dict[str, Counter]]:
    meter = provider.get_meter("handoff-agents")
    kinds = ("input", "output", "cache_read.input", "cache_write.input", "reasoning.output")
    units = {f"{_USAGE}{kind}_tokens": "{token}" for kind in kinds}
    units |= {"agents.cost": "USD", "agents.unpriced_requests": "{request}"}
    counters = {name: meter.create_counter(name, unit) for name, unit in units.items()}
    return meter.create_histogram("gen_ai.client.inference.duration", "s"), counters
