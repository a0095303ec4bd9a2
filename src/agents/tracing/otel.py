"""Mirror traces and spans as OpenTelemetry spans. Loaded only once the user has loaded it."""

from __future__ import annotations

from contextvars import Token
from functools import lru_cache

from opentelemetry import context, trace

from agents._util import logger
from agents.tracing import conventions
from agents.tracing.context import current_scope, stale_scopes
from agents.tracing.operation import Operation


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
        self.outer = _current_span()
        self._token = context.attach(trace.set_span_in_context(self.span))

    def detach(self) -> None:
        if self._token:
            context.detach(self._token)
            self._token = None

    def end(self, operation: Operation) -> None:
        try:
            try:
                if self.span.is_recording():
                    self._describe(operation)
            finally:
                self.span.end()
        except Exception:
            logger.exception("OpenTelemetry failed to end a span")

    def _describe(self, operation: Operation) -> None:
        name, attributes = conventions.describe(operation)
        self.span.update_name(name)
        self.span.set_attributes(attributes | conventions.content(operation))
        if operation.error:
            self.span.set_attribute("error.type", conventions.error_type(operation.error))
            self.span.set_status(trace.StatusCode.ERROR, operation.error.get("message"))


def start_otel_span(operation: Operation) -> OtelSpan | None:
    try:
        name, attributes = conventions.describe(operation)
        is_request = attributes.get("gen_ai.operation.name") == "chat"
        span = _tracer(trace.get_tracer_provider()).start_span(
            name,
            trace.set_span_in_context(_parent_span(operation)),
            trace.SpanKind.CLIENT if is_request else trace.SpanKind.INTERNAL,
            attributes,
        )
    except Exception:
        logger.exception("OpenTelemetry failed to start a span")
        return None
    return OtelSpan(span)


@lru_cache(maxsize=1)
def _tracer(provider: trace.TracerProvider) -> trace.Tracer:
    return provider.get_tracer("handoff-agents")


def _parent_span(operation: Operation) -> trace.Span:
    """The current OpenTelemetry span, which may be the user's, unless the parent is elsewhere."""
    parent = operation._parent
    if parent is not current_scope():
        while parent is not None:
            if parent._otel:
                return parent._otel.span
            parent = parent._parent
    return _current_span()


def _current_span() -> trace.Span:
    span = trace.get_current_span()
    for scope in stale_scopes():
        if scope._otel and scope._otel.span is span:
            span = scope._otel.outer
    return span
