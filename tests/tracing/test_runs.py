"""Whole runs, as OpenTelemetry sees them."""

import asyncio
import json
import threading

import pytest

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    ModelSettings,
    RunConfig,
    Runner,
    ToolOutputImage,
    Usage,
    function_tool,
    input_guardrail,
    output_guardrail,
)
from agents.testing import FunctionModel, ScriptedModel, function_call
from agents.tracing import custom_span, get_current_trace, trace

RUN = "invoke_workflow Agent workflow"


class NamedModel(ScriptedModel):
    name = "m"


def scripted(*steps):
    return NamedModel(steps, default_usage=Usage(input_tokens=7, output_tokens=2))


async def streamed(*args, **options):
    result = Runner.run_streamed(*args, **options)
    async for _ in result.stream_events():
        assert get_current_trace() is None
    return result


async def in_sync(*args, **options):
    return Runner.run_sync(*args, **options)


@pytest.fixture(params=[Runner.run, streamed, in_sync])
def run(request):
    return request.param


@input_guardrail
def on_topic(context, agent, input):
    with custom_span("classify"):
        return GuardrailFunctionOutput(None, tripwire_triggered=input == "off topic")


@output_guardrail
async def polite(context, agent, output):
    return GuardrailFunctionOutput(None, tripwire_triggered=False)


async def test_a_handoff_with_guardrails(run, otel):
    billing = Agent(name="Billing", model=scripted("ok"), output_guardrails=[polite])
    model = scripted(function_call("transfer_to_billing"))
    triage = Agent(name="Triage", model=model, handoffs=[billing], input_guardrails=[on_topic])
    with otel.span("request"):
        await run(triage, "hi")
    assert [path.removeprefix(f"request > {RUN} > ") for path in otel.paths()[2:]] == [
        "invoke_agent Billing",
        "invoke_agent Billing > chat m",
        "invoke_agent Billing > guardrail polite",
        "invoke_agent Triage",
        "invoke_agent Triage > chat m",
        "invoke_agent Triage > guardrail on_topic",
        "invoke_agent Triage > guardrail on_topic > classify",
        "invoke_agent Triage > handoff Billing",
    ]
    assert otel["invoke_agent Triage"].attributes["agents.agent.handoffs"] == ("Billing",)
    chats = [span for span in otel.spans if span.name == "chat m"]
    assert [span.attributes["gen_ai.usage.input_tokens"] for span in chats] == [7, 7]
    assert all(span.status.is_ok for span in otel.spans)


async def test_concurrent_tools_and_a_nested_agent(run, otel):
    both_inside = threading.Barrier(2, timeout=30)

    @function_tool
    def blocking() -> None:
        with custom_span("disk"), otel.span("sql"):
            both_inside.wait()

    @function_tool
    async def waiting() -> None:
        with otel.span("http"), custom_span("parse"):
            await asyncio.to_thread(both_inside.wait)

    expert = Agent(name="Expert", model=scripted("42")).as_tool("ask", "Ask the expert.")
    calls = [function_call("blocking"), function_call("waiting", call_id="c2")]
    model = scripted([*calls, function_call("ask", {"input": "?"})], "ok")
    await run(Agent(name="A", model=model, tools=[blocking, waiting, expert]), "hi")
    tool = f"{RUN} > invoke_agent A > execute_tool"
    assert {
        f"{tool} blocking > disk > sql",
        f"{tool} waiting > http > parse",
        f"{tool} ask > invoke_agent Expert > chat m",
    } <= set(otel.paths())
    assert otel["execute_tool waiting"].attributes["gen_ai.tool.call.id"] == "c2"


async def test_a_tripped_guardrail(run, otel):
    agent = Agent(name="A", model=scripted("ok"), input_guardrails=[on_topic])
    with pytest.raises(InputGuardrailTripwireTriggered):
        await run(agent, "off topic")
    assert otel["guardrail on_topic"].attributes["agents.guardrail.triggered"] is True
    assert otel[RUN].attributes["error.type"] == "InputGuardrailTripwireTriggered"


def secretive():
    @function_tool
    def lookup(query: str) -> str:
        raise ValueError("secret failure")

    expert = Agent(name="Expert", model=scripted("secret advice")).as_tool("ask", "Ask.")
    calls = [
        function_call("lookup", {"query": "secret"}),
        function_call("ask", {"input": "secret"}),
    ]
    model = scripted(calls, RuntimeError("secret outage"))
    return Agent(name="A", instructions="secret rules", model=model, tools=[lookup, expert])


async def test_failures_are_recorded_without_content(run, otel, recorder):
    with pytest.raises(RuntimeError):
        await run(secretive(), "secret question")
    assert "secret" not in otel.dump() + json.dumps([span.export() for span in recorder.spans])
    assert not otel["execute_tool lookup"].status.is_ok
    assert otel["invoke_agent A"].attributes["error.type"] == "RuntimeError"


async def test_content_on_request_reaches_nested_agents(otel):
    config = RunConfig(trace_include_sensitive_data=True)
    with pytest.raises(RuntimeError):
        await Runner.run(secretive(), "secret question", run_config=config)
    for text in ("secret rules", "secret question", "secret outage"):
        assert text in otel.dump()
    outputs = [span.attributes.get("gen_ai.output.messages", "") for span in otel.spans]
    assert "secret advice" in "".join(outputs)


async def test_request_headers_are_never_recorded(recorder):
    settings = ModelSettings(temperature=0.5, extra_headers={"x-key": "secret"})
    await Runner.run(Agent(name="A", model=scripted("ok"), model_settings=settings), "hi")
    assert recorder.spans[0].span_data.model_config["temperature"] == 0.5
    assert "secret" not in json.dumps([span.export() for span in recorder.spans])


async def test_an_image_is_named_without_its_bytes(otel):
    @function_tool
    def photo() -> ToolOutputImage:
        return ToolOutputImage(image_url="data:image/png;base64,PIXELS")

    agent = Agent(name="A", model=scripted(function_call("photo"), "ok"), tools=[photo])
    await Runner.run(agent, "hi", run_config=RunConfig(trace_include_sensitive_data=True))
    assert "input_image" in otel["execute_tool photo"].attributes["gen_ai.tool.call.result"]
    assert "PIXELS" not in otel.dump()


async def test_a_disabled_run_is_silent(run, otel):
    with pytest.raises(RuntimeError):
        await run(secretive(), "hi", run_config=RunConfig(tracing_disabled=True))
    assert otel.paths() == []


async def test_run_config_names_the_trace(run, recorder):
    config = RunConfig(workflow_name="w", trace_id="t", group_id="g", trace_metadata={"a": 1})
    await run(Agent(name="A", model=scripted("ok")), "hi", run_config=config)
    [found] = recorder.traces
    assert (found.name, found.trace_id, found.group_id, found.metadata) == ("w", "t", "g", {"a": 1})


async def test_parallel_runs_share_an_open_trace(otel):
    with trace("w"):
        await asyncio.gather(*(Runner.run(Agent(name=n, model=scripted("ok")), "hi") for n in "AB"))
    assert [path for path in otel.paths() if "chat" in path] == [
        "invoke_workflow w > invoke_agent A > chat m",
        "invoke_workflow w > invoke_agent B > chat m",
    ]


async def test_a_cancelled_stream_ends_its_spans_without_error(otel):
    asked = asyncio.Event()

    async def hang(request):
        asked.set()
        await asyncio.Event().wait()

    result = Runner.run_streamed(Agent(name="A", model=FunctionModel(hang)), "hi")
    await asked.wait()
    result.cancel()
    async for _ in result.stream_events():
        pass
    assert [span.status.is_ok for span in otel.spans] == [True] * 3
