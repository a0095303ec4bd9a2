import asyncio
import gc
import io
import subprocess
import sys
import tracemalloc
from datetime import datetime

import pytest

from agents.tracing import (
    SpanError,
    TracingProcessor,
    TreePrinter,
    add_trace_processor,
    agent_span,
    custom_span,
    flush_traces,
    function_span,
    get_current_span,
    get_current_trace,
    get_trace_processors,
    remove_trace_processor,
    set_trace_processors,
    set_tracing_disabled,
    set_tracing_export_api_key,
    trace,
)
from agents.tracing.processors import ConsoleSpanExporter
from agents.tracing.scope import run_scope, tracing_state

PEER_SWITCH = "OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA"
OTEL_SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def test_spans_nest_and_export(recorder):
    with trace("w", "trace_1", "chat-7", {"a": 1}) as workflow, agent_span("A") as agent:
        with function_span("f", "{}", {"n": 1}, span_id="span_f") as tool:
            assert (get_current_trace(), get_current_span()) == (workflow, tool)
            assert tool.ended_at is None
        assert get_current_span() is agent
    assert get_current_trace() is get_current_span() is None
    assert recorder.spans == [tool, agent]
    assert workflow.export() == {
        "object": "trace",
        "id": "trace_1",
        "workflow_name": "w",
        "group_id": "chat-7",
        "metadata": {"a": 1},
    }
    exported = tool.export()
    assert (exported["id"], exported["trace_id"]) == ("span_f", "trace_1")
    assert (exported["parent_id"], agent.parent_id) == (agent.span_id, None)
    assert exported["span_data"]["type"] == "function"
    assert exported["span_data"]["output"] == '{"n": 1}'
    assert datetime.fromisoformat(tool.started_at) <= datetime.fromisoformat(tool.ended_at)


def test_started_and_finished_by_hand_once(recorder):
    workflow = trace("w")
    workflow.start(mark_as_current=True)
    span = custom_span("s")
    span.start()
    assert get_current_span() is None
    for _ in range(2):
        span.finish(reset_current=True)
        workflow.finish(reset_current=True)
    assert (recorder.traces, recorder.spans, get_current_trace()) == ([workflow], [span], None)


def test_with_no_receiver_the_api_still_answers():
    with trace("w") as workflow, custom_span("s") as span:
        assert get_current_span() is span
        assert span.trace_id == workflow.trace_id
        assert workflow.trace_id.startswith("trace_")
        assert tracing_state() == (False, False)
    assert span.export() is workflow.export() is None


def test_a_span_outside_a_trace_records_nothing(recorder):
    with custom_span("lost"), run_scope(workflow_name="w"), custom_span("kept") as kept:
        pass
    assert recorder.spans == [kept]
    assert kept.parent_id is None


def test_a_run_joins_the_open_trace(recorder):
    with trace("w") as workflow, custom_span("outer") as outer, run_scope(workflow_name="x"):
        assert get_current_span() is outer
        with custom_span("inner") as inner:
            assert inner.parent_id == outer.span_id
    assert recorder.traces == [workflow]


@pytest.mark.parametrize(
    "silence",
    [
        lambda: run_scope(workflow_name="x", disabled=True),
        lambda: trace("x", disabled=True),
        lambda: custom_span("x", disabled=True),
    ],
)
def test_disabled_silences_all_inside_it(recorder, silence):
    def work():
        with silence(), run_scope(workflow_name="n", include_content=True), custom_span("a"):
            assert tracing_state() == (False, False)
            with trace("fresh"), custom_span("b"):
                pass

    work()
    with trace("w") as workflow:
        work()
        with custom_span("after") as after:
            pass
    assert (recorder.traces, recorder.spans) == ([workflow], [after])


def test_the_global_switch_beats_the_environment(recorder, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "True ")
    assert not trace("w").recording
    set_tracing_disabled(False)
    assert trace("w").recording
    monkeypatch.delenv("OPENAI_AGENTS_DISABLE_TRACING")
    with trace("already open"):
        set_tracing_disabled(True)
        assert not custom_span("s").recording
        assert tracing_state() == (False, False)
    assert not trace("w").recording


@pytest.mark.parametrize(
    ("environment", "asked", "expected"),
    [
        ({}, None, False),
        ({}, True, True),
        ({PEER_SWITCH: "1"}, None, True),
        ({PEER_SWITCH: "1"}, False, False),
        ({OTEL_SWITCH: "SPAN_ONLY"}, None, True),
        ({OTEL_SWITCH: "SPAN_AND_EVENT"}, None, True),
        ({OTEL_SWITCH: "true"}, None, True),
        ({OTEL_SWITCH: "EVENT_ONLY"}, None, False),
        ({OTEL_SWITCH: "NO_CONTENT"}, None, False),
        ({OTEL_SWITCH: "SPAN_ONLY", PEER_SWITCH: "false"}, None, False),
    ],
)
def test_content_only_on_request(recorder, monkeypatch, environment, asked, expected):
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    with run_scope(workflow_name="w", include_content=asked), run_scope(workflow_name="nested"):
        assert tracing_state() == (True, expected)
    with trace("w"), run_scope(workflow_name="joined", include_content=asked):
        assert custom_span("s").captures_content is expected


@pytest.mark.parametrize(("content", "message"), [(False, "KeyError"), (True, "KeyError: 'pin'")])
def test_an_exception_fails_its_spans(recorder, content, message):
    scope = run_scope(workflow_name="w", include_content=content)
    with pytest.raises(KeyError), scope, custom_span("s") as span:
        raise KeyError("pin")
    assert span.error == scope.error == {"message": message, "data": {"type": "KeyError"}}


def test_an_error_set_by_hand_is_kept(recorder):
    with pytest.raises(KeyError), trace("w"), custom_span("s") as span:
        span.set_error(SpanError(message="mine", data=None))
        raise KeyError
    assert span.error["message"] == "mine"


def test_an_unprintable_exception_passes_through(recorder):
    class Unprintable(Exception):
        def __str__(self):
            raise RuntimeError

    with pytest.raises(Unprintable), run_scope(workflow_name="w", include_content=True):
        raise Unprintable
    assert recorder.traces[0].error["data"] == {"type": "Unprintable"}


async def test_cancellation_is_not_an_error(recorder):
    async def work():
        with trace("w"), custom_span("s"):
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    await asyncio.wait([asyncio.create_task(work())])
    assert [item.error for item in recorder.traces + recorder.spans] == [None, None]


def test_a_failing_processor_harms_nobody(recorder, caplog):
    class Broken(TracingProcessor):
        def fail(self, *_):
            raise RuntimeError

        on_trace_start = on_trace_end = on_span_start = on_span_end = force_flush = fail

    set_trace_processors([Broken(), recorder])
    with trace("w"), custom_span("s") as span:
        flush_traces()
    assert recorder.spans == [span]
    assert caplog.text.count("Trace processor Broken failed") == 5


def test_a_removed_processor_sees_its_open_traces_through(recorder):
    with trace("first") as first:
        remove_trace_processor(recorder)
    with trace("second"):
        assert get_trace_processors() == ()
    assert recorder.traces == [first]


@pytest.mark.parametrize("mistake", [TreePrinter, ConsoleSpanExporter(), print])
def test_what_is_not_a_processor_is_refused(mistake):
    with pytest.raises(TypeError, match="not a trace processor"):
        add_trace_processor(mistake)


def test_the_export_key_is_discarded_with_a_warning(caplog):
    set_tracing_export_api_key("sk-secret")
    assert "never sent to OpenAI" in caplog.text
    assert "sk-secret" not in caplog.text


def test_opentelemetry_is_not_loaded():
    program = """
import sys, agents
from agents.tracing import *
add_trace_processor(TreePrinter())
with trace("w"), agent_span("A"): pass
assert "opentelemetry" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert b"agent A" in done.stdout


@pytest.mark.slow
def test_memory_stays_flat_without_the_garbage_collector():
    class Sink(io.StringIO):
        def write(self, text):
            pass

    def runs(count):
        for _ in range(count):
            with run_scope(workflow_name="w"), agent_span("A"):
                pass
            trace("never finished").start()
        return tracemalloc.get_traced_memory()[0]

    add_trace_processor(TreePrinter(Sink()))
    gc.disable()
    tracemalloc.start()
    try:
        before = runs(200)
        assert runs(2000) - before < 20_000
    finally:
        tracemalloc.stop()
        gc.enable()
