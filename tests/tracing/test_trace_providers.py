"""Trace providers, and OpenTelemetry's, including ones that fail."""

import pytest
from opentelemetry import metrics
from opentelemetry import trace as otel_api
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from agents import Runner, Usage
from agents.tracing import (
    TraceProvider,
    TracingProcessor,
    add_trace_processor,
    config,
    custom_span,
    get_current_span,
    get_trace_provider,
    set_trace_provider,
    trace,
)
from agents.tracing.metrics import record_model_call
from agents.usage import attributed
from tests.support.scripted import scripted


@pytest.fixture(autouse=True)
def default_provider(monkeypatch):
    monkeypatch.setattr(config, "wrapper", None)


class Broken:
    def __getattr__(self, name):
        def fail(*_, **__):
            raise RuntimeError(f"{name} is broken")

        return fail


class Unhashable:
    __hash__ = None

    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


def test_a_provider_wraps_spans_that_the_program_never_sees(recorder):
    heard = []

    class Wrapper:
        def __init__(self, span):
            self.span = span

        def start(self, mark_as_current):
            heard.append(("start", self.span.span_data.name))
            self.span.start()

        def finish(self, reset_current):
            heard.append(("finish", self.span.span_data.data))
            self.span.finish()

    class Wrapping(TraceProvider):
        def create_span(self, *arguments):
            return Wrapper(super().create_span(*arguments))

    set_trace_provider(provider := Wrapping())
    with trace("t"), custom_span("step") as span:
        get_current_span().span_data.data["rows"] = 2
    assert get_trace_provider() is provider
    assert heard == [("start", "step"), ("finish", {"rows": 2})]
    assert recorder.spans == [span]


async def test_broken_providers_fail_no_run(recorder, monkeypatch, caplog):
    set_trace_provider(Broken())
    monkeypatch.setattr(otel_api, "_TRACER_PROVIDER", Broken())
    monkeypatch.setattr(metrics, "get_meter_provider", Broken)
    assert (await Runner.run(scripted("a", "ok"), "hi")).final_output == "ok"
    assert len(recorder.spans) == 2
    for method in ("create_trace", "create_span", "get_tracer", "get_meter"):
        assert f"{method} is broken" in caplog.text


async def test_a_tracer_provider_that_cannot_be_loaded_fails_no_run(monkeypatch, caplog):
    monkeypatch.setattr(otel_api, "_TRACER_PROVIDER", None)
    monkeypatch.setenv("OTEL_PYTHON_TRACER_PROVIDER", "not_installed")
    assert (await Runner.run(scripted("a", "ok"), "hi")).final_output == "ok"
    assert "could not be loaded" in caplog.text


async def test_providers_need_no_hash_and_durations_fall_in_buckets_of_seconds(otel, monkeypatch):
    reader = InMemoryMetricReader()
    meters = Unhashable(MeterProvider([reader], shutdown_on_exit=False))
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: meters)
    monkeypatch.setattr(otel_api, "_TRACER_PROVIDER", Unhashable(otel.provider))
    with trace("t"):
        for seconds in (0.3, 3):
            record_model_call(attributed(Usage(1, 5), "a", "m", None), "m", seconds)
    duration = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics[0]
    assert [n for n in duration.data.data_points[0].bucket_counts if n] == [1, 1]
    assert otel["invoke_workflow t"].attributes["gen_ai.workflow.name"] == "t"


async def test_a_processor_that_makes_its_own_span_current_leaves_none_behind(otel):
    class Attaching(TracingProcessor):
        def on_span_start(self, span):
            blocks[span] = otel.span("theirs")
            blocks[span].__enter__()

        def on_span_end(self, span):
            blocks.pop(span).__exit__(None, None, None)

    blocks = {}
    add_trace_processor(Attaching())
    with trace("t"):
        before = otel_api.get_current_span()
        with custom_span("step"):
            pass
        assert otel_api.get_current_span() is before
