"""Tokens, cost and duration of model calls, as OpenTelemetry metrics."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from agents.tracing.config import logged_failure
from agents.tracing.conventions import provider_name
from agents.tracing.util import once_per_provider

if TYPE_CHECKING:
    from opentelemetry.metrics import Counter, Histogram, MeterProvider

    from agents.usage import RequestUsage, Usage

_USAGE = "gen_ai.client.inference.usage."
# A program that has not imported the SDK's metrics has nowhere to send them.
_SDK = "opentelemetry.sdk.metrics"
# The default buckets are for milliseconds. These are the conventions': 10 ms to 82 s.
_SECONDS = [0.01 * 2**power for power in range(14)]


def record_model_call(usage: Usage, requested_model: str, seconds: float) -> None:
    if _SDK not in sys.modules:
        return
    with logged_failure("OpenTelemetry failed to measure a model call"):
        if not (instruments := _current_instruments()):
            return
        duration, counters = instruments
        for request in usage.request_usage_entries:
            attributes = _attributes(requested_model, request.agent, request.provider)
            attributes["gen_ai.response.model"] = request.model or requested_model
            duration.record(seconds, attributes)
            for name, amount in _amounts(request).items():
                if amount:
                    counters[name].add(amount, attributes)


def record_failed_call(error: Exception, requested_model: str, agent: str, seconds: float) -> None:
    if _SDK not in sys.modules:
        return
    with logged_failure("OpenTelemetry failed to measure a model call"):
        if instruments := _current_instruments():
            attributes = _attributes(requested_model, agent, None)
            instruments[0].record(seconds, attributes | {"error.type": type(error).__name__})


def _attributes(requested_model: str, agent: str | None, provider: str | None) -> dict[str, str]:
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": requested_model,
        "gen_ai.provider.name": provider_name(provider) or "_OTHER",
        "gen_ai.agent.name": agent or "",
    }


def _current_instruments() -> tuple[Histogram, dict[str, Counter]] | None:
    from opentelemetry import metrics

    provider = metrics.get_meter_provider()
    # The API's placeholder has no force_flush.
    return _instruments(provider) if hasattr(provider, "force_flush") else None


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


@once_per_provider
def _instruments(provider: MeterProvider) -> tuple[Histogram, dict[str, Counter]]:
    meter = provider.get_meter("handoff-agents")
    kinds = ("input", "output", "cache_read.input", "cache_write.input", "reasoning.output")
    units = {f"{_USAGE}{kind}_tokens": "{token}" for kind in kinds}
    units |= {"agents.cost": "USD", "agents.unpriced_requests": "{request}"}
    counters = {name: meter.create_counter(name, unit=unit) for name, unit in units.items()}
    duration = meter.create_histogram(
        "gen_ai.client.inference.duration", unit="s", explicit_bucket_boundaries_advisory=_SECONDS
    )
    return duration, counters
