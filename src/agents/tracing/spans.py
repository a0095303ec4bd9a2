"""A span: one timed step of a trace."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from agents import compat
from agents.tracing.config import switched_off
from agents.tracing.context import Scope, current_scope
from agents.tracing.operation import Operation, SpanError
from agents.tracing.span_data import SpanData
from agents.tracing.util import gen_span_id
from agents.usage import Usage, whole_cost

__all__ = ["Span", "SpanError"]

TSpanData = TypeVar("TSpanData", bound=SpanData)


class Span(Operation, Generic[TSpanData]):
    """One step of a trace. Create it with `custom_span()` or one of its siblings."""

    _start_event = "on_span_start"
    _end_event = "on_span_end"
    _usage: Usage | None = None

    def __init__(
        self,
        span_data: TSpanData,
        span_id: str | None = None,
        parent: Scope | None = None,
        disabled: bool = False,
    ) -> None:
        self.span_data = span_data
        self._parent = parent = parent or current_scope()
        self._silenced = disabled
        if parent is not None:
            self._trace = parent._trace
            self._silenced = disabled or parent._silenced
            if parent.recording and not (disabled or switched_off()):
                self.recording = True
                self.captures_content = parent.captures_content
        if span_id or self.recording:
            self.span_id = span_id or gen_span_id()

    @cached_property
    def span_id(self) -> str:
        """Its id, made on demand if the span is not recorded."""
        return gen_span_id()

    @property
    def trace_id(self) -> str:
        """The id of its trace, or "no-op" outside any."""
        return self._trace.trace_id if self._trace else "no-op"

    @property
    def trace_metadata(self) -> dict[str, Any] | None:
        """The metadata of its trace."""
        return self._trace.metadata if self._trace else None

    @property
    def parent_id(self) -> str | None:
        """The id of the enclosing span, or None directly under the trace."""
        parent = super()._nearest_span()
        return parent.span_id if parent else None

    @property
    def cost_usd(self) -> float | None:
        """Dollars for this span's own call to a model, if it made one that has a price."""
        # Worked out on demand, since the prices take a while to load.
        return None if self._usage is None else whole_cost(self._usage)

    def export(self) -> dict[str, Any] | None:
        """The span as a dict, or None if it is not recorded."""
        if not self.recording:
            return None
        return {
            "object": "trace.span",
            "id": self.span_id,
            "trace_id": self.trace_id,
            "parent_id": self.parent_id,
            "started_at": self.started_at,
            "ended_at": self.ended_at,
            "span_data": self.span_data.export(),
            "error": self.error,
            **({} if (cost := self.cost_usd) is None else {"cost_usd": cost}),
        }

    def _nearest_span(self) -> Span[Any]:
        return self


if not TYPE_CHECKING:
    __getattr__ = compat.tracing_name
