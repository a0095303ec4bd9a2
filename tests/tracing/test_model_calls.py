"""What a model call records, and how a resumed run finds its trace."""

import pytest
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from agents import Agent, Conversation, RunConfig, Runner, RunState, function_tool
from agents.testing import function_call
from agents.tracing import GenerationSpanData, ResponseSpanData, add_trace_processor, trace
from agents.tracing.processors import BatchTraceProcessor, ConsoleSpanExporter
from tests.support.scripted import scripted
from tests.support.wire import say


@function_tool(needs_approval=True)
def pay() -> str:
    """Pay the bill."""
    return "Paid."


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("content", [True, False])
async def test_a_model_call_is_a_generation_and_a_response(wire, recorder, api, content):
    wire.script(say("Private reply"))
    agent = Agent("a", instructions="Private rule", model=wire.model("m", api), tools=[pay])
    await Runner.run(agent, "Private", run_config=RunConfig(trace_include_sensitive_data=content))
    data = recorder.spans[0].span_data
    assert isinstance(data, GenerationSpanData) and isinstance(data, ResponseSpanData)
    assert data.response.usage.total_tokens == data.usage["total_tokens"] > 0
    assert data.export()["type"] == "generation"
    if content:
        assert [item["content"] for item in data.input] == ["Private rule", "Private"]
        assert (data.response.output_text, data.response.tools[0].name) == ("Private reply", "pay")
    else:
        assert "Private" not in f"{data.export()}{data.response.model_dump_json()}"


async def test_a_failed_call_is_measured(monkeypatch):
    reader = InMemoryMetricReader()
    provider = MeterProvider([reader], shutdown_on_exit=False)
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: provider)
    with pytest.raises(LookupError):
        await Runner.run(scripted("a", LookupError()), "hi")
    [duration] = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert duration.data.data_points[0].attributes["error.type"] == "LookupError"


async def paused():
    agent = scripted("a", function_call("pay"), "Done.", "Again.", tools=[pay])
    with trace("Bills", group_id="7"):
        result = await Runner.run(agent, "hi")
    state = await RunState.from_string(agent, result.to_state().to_string())
    state.approve(state.get_interruptions()[0])
    return agent, state


async def test_a_resumed_run_continues_its_trace(recorder, otel, capsys):
    add_trace_processor(batches := BatchTraceProcessor(ConsoleSpanExporter()))
    await Runner.run(*await paused())
    batches.shutdown()
    first, second = recorder.traces
    assert (second.trace_id, second.name, second.group_id) == (first.trace_id, "Bills", "7")
    assert (first.is_resumed, second.is_resumed) == (False, True)
    assert len({span.context.trace_id for span in otel.spans}) == 1
    assert capsys.readouterr().out.count('"object": "trace"') == 1


async def test_a_resumed_run_goes_to_another_trace_if_it_is_given_one(recorder):
    await Runner.run(*await paused(), run_config=RunConfig(trace_id="trace_new"))
    assert [each.trace_id == "trace_new" for each in recorder.traces] == [False, True]


async def test_a_conversation_has_one_trace_for_each_message(recorder):
    chat = Conversation(scripted("a", function_call("pay"), "Done.", "Again.", tools=[pay]))
    waiting = await chat.send("hi")
    await chat.approve(waiting.interruptions[0].call_id)
    await chat.resume()
    await chat.send("more")
    first, *resumed, last = (each.trace_id for each in recorder.traces)
    assert set(resumed) == {first} != {last}
