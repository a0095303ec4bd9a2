"""Mirror traces and spans as OpenTelemetry spans. Loaded only once the user has loaded it."""

from __future__ import annotations

from contextvars import Token

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from agents.tracing import conventions
from agents.tracing.config import logged_failure
from agents.tracing.context import current_scope, stale_scopes
from agents.tracing.operation import Operation
from agents.tracing.traces import Trace
from agents.tracing.util import once_per_provider

_W3C = TraceContextTextMapPropagator()


def has_provider() -> bool:
    placeholders = trace.ProxyTracerProvider, trace.NoOpTracerProvider
    return not isinstance(trace.get_tracer_provider(), placeholders)


class OtelSpan:
    """The OpenTelemetry twin of one trace or span."""

    def __init__(self, span: trace.Span) -> None:
        self.span = span
        self.outer: trace.Span = trace.INVALID_SPAN
        self._token: Token[context.Context] | None = None

    def attach(self) -> None:
        with logged_failure("OpenTelemetry failed to make a span current"):
            self.outer = _current_span()
            self._token = context.attach(trace.set_span_in_context(self.span))

    def detach(self) -> None:
        if self._token:
            context.detach(self._token)
            self._token = None

    def end(self, operation: Operation) -> None:
        with logged_failure("OpenTelemetry failed to end a span"):
            try:
                if self.span.is_recording():
                    self._describe(operation)
            finally:
                self.span.end()

    def traceparent(self) -> str | None:
        headers: dict[str, str] = {}
        with logged_failure("OpenTelemetry failed to name a span"):
            _W3C.inject(headers, trace.set_span_in_context(self.span))
        return headers.get("traceparent")

    def _describe(self, operation: Operation) -> None:
        name, attributes = conventions.describe(operation)
        self.span.update_name(name)
        self.span.set_attributes(attributes | conventions.content(operation))
        if operation.error:
            self.span.set_attribute("error.type", conventions.error_type(operation.error))
            self.span.set_status(trace.StatusCode.ERROR, operation.error.get("message"))


def start_otel_span(operation: Operation) -> OtelSpan | None:
    with logged_failure("OpenTelemetry failed to start a span"):
        name, attributes = conventions.describe(operation)
        is_request = attributes.get("gen_ai.operation.name") in ("chat", "embeddings")
        span = _tracer(trace.get_tracer_provider()).start_span(
            name,
            trace.set_span_in_context(_parent_span(operation)),
            trace.SpanKind.CLIENT if is_request else trace.SpanKind.INTERNAL,
            attributes,
        )
        return OtelSpan(span)
    return None


@once_per_provider
def _tracer(provider: trace.TracerProvider) -> trace.Tracer:
    return provider.get_tracer("handoff-agents")


def _parent_span(operation: Operation) -> trace.Span:
    """The current OpenTelemetry span, which may be the user's, unless the parent is elsewhere."""
    if isinstance(operation, Trace) and operation._traceparent and not _is_in_a_span():
        return trace.get_current_span(_W3C.extract({"traceparent": operation._traceparent}))
    parent = operation._parent
    if parent is not current_scope():
        while parent is not None:
            if parent._otel:
                return parent._otel.span
            parent = parent._parent
    return _current_span()


def _is_in_a_span() -> bool:
    return _current_span().get_span_context().is_valid


def _current_span() -> trace.Span:
    span = trace.get_current_span()
    for scope in stale_scopes():
        if scope._otel and scope._otel.span is span:
            span = scope._otel.outer
    return span
