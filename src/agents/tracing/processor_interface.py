"""What to subclass in order to receive traces."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agents.tracing.spans import Span
    from agents.tracing.traces import Trace


__all__ = ["TracingExporter", "TracingProcessor"]


class TracingProcessor:
    """Is told when traces and spans start and end. Override the methods you need.

    They are called inline, from any thread, so keep them quick. An exception is logged and the
    run goes on.
    """

    def on_trace_start(self, trace: Trace) -> None:
        """A trace has started."""

    def on_trace_end(self, trace: Trace) -> None:
        """A trace has ended."""

    def on_span_start(self, span: Span[Any]) -> None:
        """A span has started. Most of its data is not filled in yet."""

    def on_span_end(self, span: Span[Any]) -> None:
        """A span has ended."""

    def force_flush(self) -> None:
        """Deliver whatever is being held back."""

    def shutdown(self) -> None:
        """The program is exiting."""


class TracingExporter(ABC):
    """Where a `BatchTraceProcessor` delivers its batches."""

    @abstractmethod
    def export(self, items: list[Trace | Span[Any]]) -> None:
        """Write out started traces and finished spans. This may block."""
