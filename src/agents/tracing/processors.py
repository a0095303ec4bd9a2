"""Deliver traces to an exporter in batches, away from the run."""

from __future__ import annotations

import json
import os
import threading
from collections import deque
from typing import Any

from agents._core.util import logger, printable
from agents.tracing.processor_interface import TracingExporter, TracingProcessor
from agents.tracing.spans import Span
from agents.tracing.traces import Trace

__all__ = ["BatchTraceProcessor", "ConsoleSpanExporter"]


class ConsoleSpanExporter(TracingExporter):
    """Prints each trace and span as a line of JSON."""

    def export(self, items: list[Trace | Span[Any]]) -> None:
        for item in items:
            print(json.dumps(item.export(), default=printable, skipkeys=True), flush=True)


class BatchTraceProcessor(TracingProcessor):
    """Queues started traces and finished spans, and exports them from a thread of its own.

    It exports every `schedule_delay` seconds, when the queue is `export_trigger_ratio` full, on
    `flush_traces()` and at exit. What does not fit in the queue is dropped, with a warning.
    """

    def __init__(
        self,
        exporter: TracingExporter,
        max_queue_size: int = 8192,
        max_batch_size: int = 128,
        schedule_delay: float = 5.0,
        export_trigger_ratio: float = 0.7,
    ) -> None:
        if min(max_queue_size, max_batch_size) < 1 or schedule_delay <= 0:
            raise ValueError("max_queue_size, max_batch_size and schedule_delay must be positive.")
        self._exporter = exporter
        self._max_queue_size = max_queue_size
        self._max_batch_size = max_batch_size
        self._schedule_delay = schedule_delay
        self._trigger_size = max_queue_size * export_trigger_ratio
        self._closed = False
        self._start_empty()

    def _start_empty(self) -> None:
        self._pid = os.getpid()
        self._queue: deque[Trace | Span[Any]] = deque()
        self._dropped = 0
        self._queue_lock = threading.RLock()
        self._export_lock = threading.Lock()
        self._wake = threading.Event()
        self._worker: threading.Thread | None = None

    def on_trace_start(self, trace: Trace) -> None:
        if not trace.is_resumed:  # An exporter may keep traces by id.
            self._enqueue(trace)

    def on_span_end(self, span: Span[Any]) -> None:
        self._enqueue(span)

    def force_flush(self) -> None:
        """Export all that is queued, and wait for it."""
        self._leave_parent_process()
        with self._export_lock:
            waiting = len(self._queue)
            while waiting:
                size = min(waiting, self._max_batch_size)
                waiting -= size
                try:
                    self._exporter.export([self._queue.popleft() for _ in range(size)])
                except Exception:
                    logger.exception("The trace exporter failed, and %d items were lost", size)
        with self._queue_lock:
            dropped, self._dropped = self._dropped, 0
        if dropped:
            logger.warning("Dropped %d trace items: raise max_queue_size to keep them", dropped)

    def shutdown(self, timeout: float | None = None) -> None:
        """Export what is left, waiting at most `timeout` seconds, and accept nothing more."""
        self._leave_parent_process()
        with self._queue_lock:
            self._closed = True
        self._wake.set()
        if self._worker:
            self._worker.join(timeout)

    def _leave_parent_process(self) -> None:
        """A forked server worker inherits the queue, which is not its to export, but no thread."""
        if self._pid != os.getpid():
            self._start_empty()

    def _enqueue(self, item: Trace | Span[Any]) -> None:
        self._leave_parent_process()
        with self._queue_lock:
            if self._closed:
                return
            if len(self._queue) < self._max_queue_size:
                self._queue.append(item)
            else:
                self._dropped += 1
            if self._worker is None:
                self._worker = threading.Thread(target=self._work, name="traces", daemon=True)
                self._worker.start()
        if len(self._queue) >= self._trigger_size:
            self._wake.set()

    def _work(self) -> None:
        closed = False
        while not closed:
            self._wake.wait(self._schedule_delay)
            self._wake.clear()
            closed = self._closed
            self.force_flush()
