import pytest
from opentelemetry import trace as otel_api
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agents.tracing import TracingProcessor, add_trace_processor, config


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    monkeypatch.setattr(config, "_processors", ())
    monkeypatch.setattr(config, "_disabled", None)
    for variable in (
        "OPENAI_AGENTS_DISABLE_TRACING",
        "OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA",
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
    ):
        monkeypatch.delenv(variable, raising=False)


class Recorder(TracingProcessor):
    def __init__(self):
        self.traces, self.spans = [], []

    def on_trace_end(self, trace):
        self.traces.append(trace)

    def on_span_end(self, span):
        self.spans.append(span)


@pytest.fixture
def recorder(default_settings):
    add_trace_processor(recorder := Recorder())
    return recorder


class Otel:
    """The real SDK, exporting to memory."""

    def __init__(self):
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.span = self.provider.get_tracer("user").start_as_current_span

    @property
    def spans(self):
        return self.exporter.get_finished_spans()

    def __getitem__(self, name):
        [span] = [span for span in self.spans if span.name == name]
        return span

    def paths(self):
        """Every span as "root > child > span", sorted."""
        by_id = {span.context.span_id: span for span in self.spans}

        def path(span):
            return f"{path(by_id[span.parent.span_id])} > {span.name}" if span.parent else span.name

        return sorted(map(path, self.spans))

    def dump(self):
        return "".join(span.to_json() for span in self.spans)


@pytest.fixture
def otel(monkeypatch):
    otel = Otel()
    # set_tracer_provider works only once in a process.
    monkeypatch.setattr(otel_api, "_TRACER_PROVIDER", otel.provider)
    return otel
