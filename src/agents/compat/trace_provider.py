"""The trace provider, through which add-ons list processors and wrap traces and spans.

Runs use no provider. One that is installed is asked to create each recorded trace and span, and is
handed the run's own by the default provider that it wraps. Its wrapper then starts and finishes
alongside. So a run never holds an add-on's object, and outlives its failures.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, Token
from typing import Any, cast

from agents.tracing import config, context, create, util
from agents.tracing.operation import Operation
from agents.tracing.processor_interface import TracingProcessor
from agents.tracing.spans import Span, TSpanData
from agents.tracing.traces import Trace

__all__ = ["TraceProvider", "get_trace_provider", "set_trace_provider"]

_being_wrapped: ContextVar[Operation | None] = ContextVar("agents_being_wrapped", default=None)


class TraceProvider:
    """The functions of `agents.tracing`, as methods."""

    register_processor = staticmethod(config.add_trace_processor)
    remove_processor = staticmethod(config.remove_trace_processor)
    set_processors = staticmethod(config.set_trace_processors)
    get_processors = staticmethod(config.get_trace_processors)
    set_disabled = staticmethod(config.set_tracing_disabled)
    is_disabled = staticmethod(config.tracing_disabled)
    force_flush = staticmethod(config.flush_traces)
    get_current_trace = staticmethod(create.get_current_trace)
    get_current_span = staticmethod(create.get_current_span)
    gen_trace_id = staticmethod(util.gen_trace_id)
    gen_span_id = staticmethod(util.gen_span_id)

    def create_trace(
        self,
        name: str,
        trace_id: str | None = None,
        group_id: str | None = None,
        metadata: dict[str, Any] | None = None,
        disabled: bool = False,
        tracing: config.TracingConfig | None = None,
    ) -> Trace:
        """A trace that has not started."""
        own = _being_wrapped.get()
        is_meant = isinstance(own, Trace) and own.trace_id == trace_id
        return cast(Trace, own) if is_meant else Trace(name, trace_id, group_id, metadata, disabled)

    def create_span(
        self,
        span_data: TSpanData,
        span_id: str | None = None,
        parent: Trace | Span[Any] | None = None,
        disabled: bool = False,
    ) -> Span[TSpanData]:
        """A span that has not started."""
        own = _being_wrapped.get()
        if isinstance(own, Span) and own.span_id == span_id:
            return own
        return Span(span_data, span_id, parent, disabled)

    def shutdown(self, timeout: float | None = None) -> None:
        """Shut every processor down."""
        config.notify(config.get_trace_processors(), "shutdown")

    # MLflow, OpenInference and Braintrust read `_multi_processor._processors`, and MLflow sets it.

    @property
    def _multi_processor(self) -> TraceProvider:
        return self

    @property
    def _processors(self) -> Sequence[TracingProcessor]:
        return config.get_trace_processors()

    @_processors.setter
    def _processors(self, processors: Sequence[TracingProcessor]) -> None:
        config.set_trace_processors(list(processors))

    @property
    def _disabled(self) -> bool:
        return config.tracing_disabled()


DefaultTraceProvider = TraceProvider
_DEFAULT = TraceProvider()


def get_trace_provider() -> TraceProvider:
    """The provider that was set, or else the default one."""
    return config.wrapper.provider if isinstance(config.wrapper, _Wrapper) else _DEFAULT


def set_trace_provider(provider: TraceProvider) -> None:
    """Let `provider`, which wraps or subclasses the default one, wrap each trace and span."""
    config.wrapper = None if type(provider) is TraceProvider else _Wrapper(provider)


class _Wrapper:
    def __init__(self, provider: TraceProvider) -> None:
        self.provider = provider

    def start(self, operation: Operation, mark_as_current: bool) -> Operation | None:
        with _wrapping(operation):
            wrapped = self._create(operation)
            if wrapped is operation:
                return None
            wrapped.start(mark_as_current)
            return wrapped

    def _create(self, own: Operation) -> Operation:
        if isinstance(own, Trace):
            return self.provider.create_trace(
                own.name, trace_id=own.trace_id, group_id=own.group_id, metadata=own.metadata
            )
        assert isinstance(own, Span)
        # As in that SDK, a parent is named only if it is not the current one.
        parent: Any = None
        if own._parent is not context.current_scope() and isinstance(own._parent, Operation):
            parent = own._parent._wrapped or own._parent
        return self.provider.create_span(own.span_data, own.span_id, parent)


@contextmanager
def _wrapping(operation: Operation) -> Iterator[None]:
    token = _being_wrapped.set(operation)
    try:
        yield
    finally:
        _being_wrapped.reset(token)


class NoOpTrace(Trace):
    """A trace that records nothing."""

    def __init__(self) -> None:
        super().__init__("no-op", "no-op", disabled=True)


class NoOpSpan(Span[TSpanData]):
    """A span that records nothing."""

    def __init__(self, span_data: TSpanData) -> None:
        super().__init__(span_data, "no-op", disabled=True)


_Token = Token[context.Scope | None] | None


class Scope:
    """Reads and sets the current trace or span by hand."""

    get_current_trace = staticmethod(create.get_current_trace)
    get_current_span = staticmethod(create.get_current_span)

    @staticmethod
    def set_current_trace(trace: Operation | None) -> _Token:
        # A wrapper is never current: what it wraps is about to be.
        return None if _being_wrapped.get() else context._current.set(trace)

    @staticmethod
    def set_current_span(span: Operation | None) -> _Token:
        return Scope.set_current_trace(span or create.get_current_trace())

    @staticmethod
    def reset_current_trace(token: _Token) -> None:
        if token:
            context._current.reset(token)

    reset_current_span = reset_current_trace
