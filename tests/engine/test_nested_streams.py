"""What a stream says of tools at work, and of the agents inside them."""

import pytest

from agents import (
    Host,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    tool_output_guardrail,
)
from agents.patterns import Pipeline
from agents.tool_context import ToolContext
from tests.support.scripted import call, events_of, scripted, trips_on


@function_tool
def count(call: ToolContext) -> str:
    call.report_progress("Halfway", 0.5)
    return "7"


def team(**fields):
    inner = scripted("inner", call("count", {}, "n"), "Seven secret things.", tools=[count])
    steps = Pipeline("steps", steps=[inner, str.upper])
    return scripted(
        "outer", call("steps", {"input": "x"}, "s"), "Done.", tools=[steps.as_tool()], **fields
    )


def words_in(events):
    raw = (e.data for e in events if e.type == "raw_response_event")
    return "".join(data.delta for data in raw if data.type == "response.output_text.delta")


async def test_nested_events_come_in_order_with_their_source_and_apart_from_the_answer():
    events = await events_of(Runner.run_streamed(team(), "hi"))
    nested = [event for event in events if event.type == "nested_stream_event"]
    assert {(e.source, e.call_id, e.agent.name) for e in nested} == {
        (("steps", "steps"), "s", "inner")
    }
    assert (words_in(e.event for e in nested), words_in(events)) == (
        "Seven secret things.",
        "Done.",
    )
    inner = (getattr(event, "event", event) for event in events)
    names = [getattr(e, "name", None) or getattr(e, "message", None) for e in inner]
    assert list(filter(None, names)) == [
        *("tool_called", "tool_called", "Halfway", "tool_output", "message_output_created"),
        *("tool_output", "message_output_created"),
    ]


@pytest.mark.parametrize("where", ["pattern", "run", "tool"])
async def test_words_that_a_guardrail_has_yet_to_see_stay_inside(where):
    guards, member = [OutputGuardrail(trips_on("secret"))], scripted("m", "A secret.")
    agent = Pipeline("p", steps=[member], output_guardrails=guards * (where == "pattern"))

    @function_tool(
        tool_output_guardrails=[
            tool_output_guardrail(lambda _: ToolGuardrailFunctionOutput.reject_content("No."))
        ]
    )
    async def ask(call: ToolContext):
        return (await call.run(member, "x")).final_output

    if where == "tool":
        agent = scripted("a", call("ask"), "ok", tools=[ask])
    config = RunConfig(output_guardrails=guards * (where == "run"))
    events = []
    try:
        async for event in Runner.run_streamed(agent, "hi", run_config=config).stream_events():
            events.append(getattr(event, "event", event))
    except OutputGuardrailTripwireTriggered:
        assert where != "tool"
    assert "m" in [e.new_agent.name for e in events if e.type == "agent_updated_stream_event"]
    assert "secret" not in words_in(events) + str(
        [e.item.raw_item for e in events if hasattr(e, "item")]
    )


async def test_a_host_tells_the_user_of_progress_and_only_staff_of_the_rest():
    host = Host(team())
    run = host.send(host.conversation("c"), "hi", stream=True)
    updates = [event async for event in run.updates()]
    shown = [e.data for e in updates if e.audience == "everyone" and e.type == "progress"]
    assert shown == [{"call_id": "n", "message": "Halfway", "fraction": 0.5}]
    assert "secret" not in str([e for e in updates if e.audience == "everyone"])
    assert "secret" in str([e.data for e in updates if e.type == "nested"])
