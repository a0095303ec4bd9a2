"""The process-wide switches: who receives traces, and what they may hold."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol, TypedDict

from agents._core.util import logger
from agents.tracing.processor_interface import TracingProcessor

if TYPE_CHECKING:
    from agents.tracing.operation import Operation

_YES = ("1", "true", "yes", "on")
# Add-ons in these packages write a run's spans to OpenTelemetry themselves.
_OTEL_WRITERS = ("logfire.", "openinference.", "opentelemetry.instrumentation.")

_lock = threading.Lock()
_processors: tuple[TracingProcessor, ...] = ()
_disabled: bool | None = None


class Wrapper(Protocol):
    """Gives a trace or span a wrapper, which starts and finishes with it."""

    @property
    def provider(self) -> object: ...

    def start(self, operation: Operation, mark_as_current: bool) -> Operation | None: ...


wrapper: Wrapper | None = None
"""Set by `set_trace_provider`."""


class TracingConfig(TypedDict, total=False):
    """Accepted so that programs written for the OpenAI Agents SDK run. Neither key is used."""

    api_key: str
    include_task_and_turn_spans: bool


def add_trace_processor(span_processor: TracingProcessor) -> None:
    """Send the traces that start from now on to this processor as well."""
    global _processors
    with _lock:
        _processors = (*_processors, _checked(span_processor))


def remove_trace_processor(processor: TracingProcessor) -> None:
    """Send no new traces to this processor. It still sees the open ones through."""
    global _processors
    with _lock:
        _processors = tuple(other for other in _processors if other is not processor)


def set_trace_processors(processors: list[TracingProcessor]) -> None:
    """Replace all processors. OpenTelemetry is not one of them, and is unaffected."""
    global _processors
    with _lock:
        _processors = tuple(map(_checked, processors))


def get_trace_processors() -> tuple[TracingProcessor, ...]:
    """The processors that a new trace would go to."""
    return _processors


def set_tracing_disabled(disabled: bool) -> None:
    """Switch tracing off, at once, or on, whatever OPENAI_AGENTS_DISABLE_TRACING says."""
    global _disabled
    _disabled = disabled


def set_tracing_export_api_key(api_key: str) -> None:
    """Discard the key and log a warning: traces are never sent to OpenAI."""
    logger.warning(
        "set_tracing_export_api_key has no effect, as traces are never sent to OpenAI. "
        "To collect them, set up OpenTelemetry or call add_trace_processor."
    )


def flush_traces() -> None:
    """Make every processor deliver what it is holding back."""
    notify(_processors, "force_flush")


def notify(processors: Iterable[TracingProcessor], method: str, *args: object) -> None:
    for processor in processors:
        try:
            getattr(processor, method)(*args)
        except Exception:
            logger.exception("Trace processor %s failed in %s", type(processor).__name__, method)


@contextmanager
def logged_failure(message: str) -> Iterator[None]:
    """Telemetry never fails a run."""
    try:
        yield
    except Exception:
        logger.exception(message)


def switched_off() -> bool:
    """The quick half of `tracing_disabled`, for the spans of a trace that is already open."""
    return bool(_disabled)


def tracing_disabled() -> bool:
    if _disabled is None:
        return _setting("OPENAI_AGENTS_DISABLE_TRACING") in _YES
    return _disabled


def content_requested() -> bool:
    if answer := _setting("OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA"):
        return answer in _YES
    answer = _setting("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
    return answer in ("span_only", "span_and_event", *_YES)


def otel_wanted() -> bool:
    """It is set up, and no add-on writes the same calls to it, which would count tokens twice."""
    # A program that never imported OpenTelemetry has not set it up, and need not pay to load it.
    if "opentelemetry.trace" not in sys.modules:
        return False
    receivers = (*_processors, wrapper and wrapper.provider)
    if any(type(each).__module__.startswith(_OTEL_WRITERS) for each in receivers):
        return False
    with logged_failure("OpenTelemetry's tracer provider could not be loaded"):
        from agents.tracing.otel import has_provider

        return has_provider()
    return False


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def _checked(processor: TracingProcessor) -> TracingProcessor:
    if isinstance(processor, type) or not hasattr(processor, "on_span_end"):
        raise TypeError(
            f"{processor!r} is not a trace processor. Pass an instance of a TracingProcessor, "
            "such as TreePrinter(), or wrap an exporter in BatchTraceProcessor(exporter)."
        )
    return processor


atexit.register(lambda: notify(_processors, "shutdown"))
