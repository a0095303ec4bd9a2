"""A trace: the record of one workflow."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from agents import compat
from agents.tracing import config
from agents.tracing.context import current_scope
from agents.tracing.operation import Operation
from agents.tracing.util import gen_trace_id


class Trace(Operation):
    """One workflow, made of spans. Create it with `trace()`.

    Who receives it is settled when it is created, so no receiver sees half a trace.
    """

    _start_event = "on_trace_start"
    _end_event = "on_trace_end"

    is_resumed = False
    """Whether this is a later part of a trace, opened by a run that had paused."""
    tracing_api_key = None
    """Always None, as traces are never sent to OpenAI."""
    _traceparent: str | None = None

    def __init__(
        self,
        name: str,
        trace_id: str | None = None,
        group_id: str | None = None,
        metadata: dict[str, Any] | None = None,
        disabled: bool = False,
        include_content: bool | None = None,
    ) -> None:
        self.name = name
        self.group_id = group_id
        self.metadata = metadata
        outer = current_scope()
        self._silenced = disabled or (outer is not None and outer._silenced)
        self._processors = config.get_trace_processors()
        self._uses_otel = config.otel_wanted()
        self._wrapper = config.wrapper
        if (self._processors or self._uses_otel or self._wrapper) and not self._silenced:
            self.recording = not config.tracing_disabled()
        if self.recording:
            if include_content is not None:
                self.captures_content = include_content
            elif outer is not None and outer.recording:
                self.captures_content = outer.captures_content
            else:
                self.captures_content = config.content_requested()
        if trace_id or self.recording:
            self.trace_id = trace_id or gen_trace_id()

    @property
    def _trace(self) -> Trace:  # type: ignore[override]
        # Not stored: a trace that referred to itself would wait for the garbage collector.
        return self

    @cached_property
    def trace_id(self) -> str:
        """Its id, made on demand if the trace is not recorded."""
        return gen_trace_id()

    def export(self) -> dict[str, Any] | None:
        """The trace as a dict, or None if it is not recorded."""
        if not self.recording:
            return None
        return {
            "object": "trace",
            "id": self.trace_id,
            "workflow_name": self.name,
            "group_id": self.group_id,
            "metadata": self.metadata,
        }


if not TYPE_CHECKING:
    __getattr__ = compat.tracing_name
