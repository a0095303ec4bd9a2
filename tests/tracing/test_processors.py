import json
import os
import queue
import subprocess
import sys

import pytest

from agents.tracing import add_trace_processor, custom_span, flush_traces, trace
from agents.tracing.processor_interface import TracingExporter
from agents.tracing.processors import BatchTraceProcessor


class Batches(TracingExporter):
    def __init__(self):
        self.received = queue.Queue()

    def export(self, items):
        names = [item.span_data.name if hasattr(item, "span_data") else item.name for item in items]
        if "poison" in names:
            raise OSError
        self.received.put(names)


@pytest.fixture
def batches():
    processors = []

    def start(**options):
        processors.append(BatchTraceProcessor(exporter := Batches(), **options))
        add_trace_processor(processors[-1])
        return exporter.received

    yield start
    for processor in processors:
        processor.shutdown()


def work(*names):
    with trace("w"):
        for name in names:
            with custom_span(name):
                pass


def test_flush_exports_in_batches_and_survives_a_failure(batches, caplog):
    received = batches(max_batch_size=2, schedule_delay=600)
    work("a", "poison", "b", "c")
    assert received.empty()
    flush_traces()
    assert list(received.queue) == [["w", "a"], ["c"]]
    assert "2 items were lost" in caplog.text


@pytest.mark.parametrize(
    "options", [{"schedule_delay": 0.01}, {"schedule_delay": 600, "max_queue_size": 1}]
)
def test_exports_by_itself_on_schedule_or_when_filling(batches, options):
    received = batches(**options)
    work()
    assert received.get(timeout=30) == ["w"]


def test_overflow_is_dropped_and_reported(batches, caplog):
    received = batches(max_queue_size=2, export_trigger_ratio=2, schedule_delay=600)
    work("a", "b", "c")
    flush_traces()
    assert list(received.queue) == [["w", "a"]]
    assert "Dropped 2" in caplog.text


def test_sizes_must_be_positive():
    with pytest.raises(ValueError, match="must be positive"):
        BatchTraceProcessor(Batches(), max_batch_size=0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_each_process_exports_its_own_items_at_exit():
    program = """
import os
from agents.tracing import add_trace_processor, trace
from agents.tracing.processors import BatchTraceProcessor, ConsoleSpanExporter
add_trace_processor(BatchTraceProcessor(ConsoleSpanExporter(), schedule_delay=600))
with trace("parent"): pass
if os.fork():
    os.wait()
else:
    with trace("child"): pass
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    names = [json.loads(line)["workflow_name"] for line in done.stdout.splitlines()]
    assert names == ["child", "parent"]
