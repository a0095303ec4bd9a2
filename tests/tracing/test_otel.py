import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.trace import SpanKind, StatusCode

from agents.tracing import (
    agent_span,
    custom_span,
    function_span,
    generation_span,
    get_current_span,
    get_current_trace,
    guardrail_span,
    handoff_span,
    set_tracing_disabled,
    trace,
)
from agents.tracing.scope import run_scope

W = "invoke_workflow w"


def test_model_call_attributes(otel):
    settings = {"temperature": 0.0, "max_tokens": 9, "extra_headers": {"key": "secret"}}
    with trace("w", group_id="chat-7"), generation_span(model="m", model_config=settings) as span:
        data = span.span_data
        data.provider, data.response_id, data.response_model = "openai", "r1", "m-2"
        data.finish_reason = "stop"
        data.usage = {
            "input_tokens": 5,
            "output_tokens": 4,
            "cached_tokens": 3,
            "cache_write_tokens": 2,
            "reasoning_tokens": 1,
        }
    assert (otel["chat m"].kind, otel[W].kind) == (SpanKind.CLIENT, SpanKind.INTERNAL)
    assert dict(otel["chat m"].attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": "chat-7",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.request.temperature": 0.0,
        "gen_ai.request.max_tokens": 9,
        "gen_ai.response.id": "r1",
        "gen_ai.response.model": "m-2",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 5,
        "gen_ai.usage.output_tokens": 4,
        "gen_ai.usage.cache_read.input_tokens": 3,
        "gen_ai.usage.cache_write.input_tokens": 2,
        "gen_ai.usage.reasoning.output_tokens": 1,
    }


def test_other_attributes(otel):
    with trace("w", metadata={"tenant": "t"}), agent_span("A", tools=["f"]):
        with guardrail_span("g") as check, handoff_span("A") as handoff:
            check.span_data.triggered = True
            handoff.span_data.to_agent = "B"
        with custom_span("triage", {"scores": {"B": 0.5}, "n": 2**70, "none": None}) as span:
            span.span_data.data["reason"] = "cut \ud83d"
    assert otel[W].attributes["agents.metadata.tenant"] == "t"
    assert otel["invoke_agent A"].attributes["agents.agent.tools"] == ("f",)
    assert otel["guardrail g"].attributes["agents.guardrail.triggered"] is True
    assert otel["handoff B"].attributes["agents.handoff.from"] == "A"
    assert dict(otel["triage"].attributes) == {
        "agents.data.scores": '{"B": 0.5}',
        "agents.data.n": str(2**70),
        "agents.data.reason": "cut ?",
    }


def converse(include_content):
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": '{"q": "secret"}'}
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    history = [
        {"role": "user", "content": [{"type": "input_text", "text": "secret"}, image]},
        call,
        {"type": "function_call_output", "call_id": "c", "output": "secret"},
    ]
    reply = [
        {"type": "reasoning", "summary": [{"text": "hm"}], "encrypted_content": "xx"},
        {"type": "message", "role": "assistant", "content": [{"text": "secret"}]},
    ]
    with run_scope(workflow_name="w", include_content=include_content):
        with generation_span(history, reply, "m") as span:
            span.span_data.instructions, span.span_data.finish_reason = "secret", "stop"
        with pytest.raises(ValueError), function_span("f", '"secret"', "secret"):
            raise ValueError("secret")


def test_no_content_by_default(otel):
    converse(None)
    assert "secret" not in otel.dump()
    tool = otel["execute_tool f"]
    assert tool.status.status_code is StatusCode.ERROR
    assert tool.attributes["error.type"] == "ValueError"


def test_content_on_request(otel):
    converse(True)
    chat, text = otel["chat m"].attributes, {"type": "text", "content": "secret"}
    call = {"type": "tool_call", "id": "c", "name": "f", "arguments": {"q": "secret"}}
    result = {"type": "tool_call_response", "id": "c", "response": "secret"}
    assert json.loads(chat["gen_ai.system_instructions"]) == [text]
    assert json.loads(chat["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [text, {"type": "input_image"}]},
        {"role": "assistant", "parts": [call]},
        {"role": "tool", "parts": [result]},
    ]
    parts = [{"type": "reasoning", "content": "hm"}, text]
    assert json.loads(chat["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": parts, "finish_reason": "stop"}
    ]
    tool = otel["execute_tool f"]
    assert tool.attributes["gen_ai.tool.call.result"] == "secret"
    assert tool.status.description == "ValueError: secret"


async def test_nests_with_the_users_spans_across_tasks_and_threads(otel):
    def in_thread(name):
        with otel.span(f"user {name}"), custom_span(f"inner {name}"):
            pass

    async def in_task(name):
        with custom_span(name):
            await asyncio.to_thread(in_thread, name)

    with otel.span("request"), trace("w"):
        await asyncio.gather(in_task("a"), in_task("b"))
    assert [path for path in otel.paths() if "inner" in path] == [
        f"request > {W} > a > user a > inner a",
        f"request > {W} > b > user b > inner b",
    ]


def test_an_explicit_parent_reaches_a_bare_thread(otel):
    def work(parent):
        with custom_span("child", parent=parent), otel.span("user"):
            return get_current_trace()

    with trace("w") as workflow, custom_span("parent") as parent, ThreadPoolExecutor() as pool:
        assert pool.submit(work, parent).result() is workflow
        work(workflow)
    assert {f"{W} > parent > child > user", f"{W} > child > user"} <= set(otel.paths())


async def test_a_task_that_outlives_its_parent_stays_under_it(otel):
    async def later():
        with custom_span("late"):
            pass

    with trace("w"), custom_span("parent"):
        task = asyncio.create_task(later())
    await task
    assert f"{W} > parent > late" in otel.paths()


async def test_a_generator_closed_by_another_task_leaves_nothing_behind(otel, caplog):
    async def stream():
        with trace("w"), custom_span("s"):
            yield

    with otel.span("request"):
        for _ in range(3):
            generator = stream()
            await anext(generator)
            await asyncio.ensure_future(generator.aclose())
            assert get_current_trace() is None
    assert otel.paths() == ["request", *[f"request > {W}"] * 3, *[f"request > {W} > s"] * 3]
    assert all(span.status.is_ok for span in otel.spans)
    assert not caplog.records


def test_a_generator_closed_late_does_not_disturb_the_next_trace(otel):
    def stream():
        with custom_span("s"):
            yield

    with trace("first"):
        next(generator := stream())
    assert get_current_span() is None
    with trace("w"):
        generator.close()
        with custom_span("next"):
            pass
    assert otel.paths() == ["invoke_workflow first", "invoke_workflow first > s", W, f"{W} > next"]


def test_disabled_tracing_leaves_the_users_spans_alone(otel):
    set_tracing_disabled(True)
    with otel.span("outer"), trace("w"), custom_span("s"), otel.span("inner"):
        pass
    assert otel.paths() == ["outer", "outer > inner"]


def test_a_failing_sampler_does_not_break_the_run(otel, recorder, caplog, monkeypatch):
    monkeypatch.setattr(otel.provider.sampler, "should_sample", lambda *args, **kwargs: 1 / 0)
    with trace("w"), custom_span("s") as span:
        pass
    assert recorder.spans == [span]
    assert "OpenTelemetry failed to start" in caplog.text


def test_a_span_with_malformed_data_still_ends(otel, caplog):
    with trace("w"), custom_span("s") as span:
        span.span_data.data = "not a dict"
    assert otel.paths() == [W, f"{W} > s"]
    assert "OpenTelemetry failed to end" in caplog.text
