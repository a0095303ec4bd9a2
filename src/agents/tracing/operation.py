"""What traces and spans share: a start, an end, and perhaps an error."""

from __future__ import annotations

import time
from types import TracebackType
from typing import Any, ClassVar, Self, TypedDict

from agents._core.util import printable
from agents.tracing.config import logged_failure, notify
from agents.tracing.context import Scope
from agents.tracing.util import iso_time


class SpanError(TypedDict):
    """Why a span failed. `data["type"]`, if present, names the kind of failure."""

    message: str
    data: dict[str, Any] | None


class Operation(Scope):
    """A timed scope that is reported to the receivers of its trace."""

    error: SpanError | None = None
    duration: float | None = None
    """Seconds from start to finish, once it has finished and if it was recorded."""

    _start_event: ClassVar[str]
    _end_event: ClassVar[str]
    _start_time: float | None = None
    _start_tick = 0.0
    _wrapped: Operation | None = None

    @property
    def started_at(self) -> str | None:
        """When it started, in ISO 8601."""
        return iso_time(self._start_time)

    @property
    def ended_at(self) -> str | None:
        """When it finished, in ISO 8601."""
        if self._start_time is None or self.duration is None:
            return None
        return iso_time(self._start_time + self.duration)

    def set_error(self, error: SpanError) -> None:
        """Mark it as failed. The message is recorded even when content is not."""
        self.error = error

    def record_exception(self, error: BaseException) -> None:
        """Mark it as failed by an exception you caught: its type, and with content its text."""
        name = type(error).__name__
        text = printable(error) if self.captures_content else ""
        self.error = SpanError(message=f"{name}: {text}" if text else name, data={"type": name})

    def start(self, mark_as_current: bool = False) -> None:
        """Start it by hand. A `with` block does this for you."""
        if self.recording and self._start_time is None:
            self._report_start(mark_as_current)
        if mark_as_current and self._token is None:
            self._make_current()

    def finish(self, reset_current: bool = False) -> None:
        """Finish it by hand. Only the first call counts."""
        # Leave first: a processor may have made a span of its own current before this one was.
        if reset_current:
            self._restore_outer()
        if self._start_time is not None and self.duration is None:
            self._report_end(reset_current and not self._stale)

    def __enter__(self) -> Self:
        self.start(True)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # Cancellation and a generator's closing are not Exceptions, and not failures.
        if error is not None and isinstance(error, Exception) and self.error is None:
            self.record_exception(error)
        self.finish(True)

    def _report_start(self, mark_as_current: bool) -> None:
        assert self._trace
        self._start_time, self._start_tick = time.time(), time.perf_counter()
        if self._trace._uses_otel:
            from agents.tracing.otel import start_otel_span

            self._otel = start_otel_span(self)
        if wrapper := self._trace._wrapper:
            with logged_failure("The trace provider failed to start a span"):
                self._wrapped = wrapper.start(self, mark_as_current)
        notify(self._trace._processors, self._start_event, self)

    def _report_end(self, reset_current: bool) -> None:
        assert self._trace
        self.duration = time.perf_counter() - self._start_tick
        notify(self._trace._processors, self._end_event, self)
        if self._otel:
            self._otel.end(self)
        if wrapped := self._wrapped:
            self._wrapped = None
            with logged_failure("The trace provider failed to finish a span"):
                wrapped.finish(reset_current)
