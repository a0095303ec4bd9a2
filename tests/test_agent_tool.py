import json
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, Field

from agents import Agent, NestingTooDeepError, RunConfig, Runner, RunState, SQLiteSession
from agents.testing import FunctionModel
from agents.tool_context import ToolContext
from tests.support.scripted import call, results_seen, scripted, seen, text_of


def calling(inner, arguments=None, **options):
    asked = call("ask", arguments or {"input": "do it"})
    return scripted("outer", asked, "ok", tools=[inner.as_tool("ask", "Ask.", **options)])


async def test_the_agent_sees_only_its_input_and_shares_usage():
    inner = scripted("Inner One", call("final_output", {"response": [1]}), output_type=list[int])
    outer = calling(inner)
    result = await Runner.run(outer, "private")
    assert (seen(inner), results_seen(outer)) == (["user: do it"], ["[1]"])
    assert (result.last_agent, result.usage.requests, len(result.raw_responses)) == (outer, 3, 2)
    assert inner.as_tool().name == "inner_one"


async def test_an_extractor_and_a_session():
    inner, session = scripted("inner", "one", "two"), SQLiteSession("s")
    for _ in range(2):
        outer = calling(
            inner, session=session, custom_output_extractor=lambda r: r.final_output * 2
        )
        await Runner.run(outer, "hi")
    assert results_seen(outer) == ["twotwo"]
    assert seen(inner) == ["user: do it", "assistant: one", "user: do it"]


class Job(BaseModel):
    text: str = Field(description="What to translate.")


@dataclass
class Plain:
    text: str


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"parameters": Plain}, '{"text": "hola"}'),
        ({"parameters": Job}, "- text: What to translate."),
        ({"parameters": Job, "include_input_schema": True}, '"type": "string"'),
        (
            {"parameters": Job, "input_builder": lambda given: given["params"]["text"] + "!"},
            "hola!",
        ),
    ],
)
async def test_structured_parameters(options, shown):
    inner = scripted("inner", "hi", instructions=lambda context, _: json.dumps(context.tool_input))
    await Runner.run(calling(inner, {"text": "hola"}, **options), "hi")
    assert shown in seen(inner)[0]
    assert inner.model.requests[0].instructions == '{"text": "hola"}'


async def test_on_stream_sees_the_nested_run_and_cannot_break_it():
    given = []

    def watch(payload):
        given.append(payload)
        raise ValueError

    outer = calling(inner := scripted("inner", "one two"), on_stream=watch)
    await Runner.run(outer, "hi")
    assert text_of(payload["event"] for payload in given) == results_seen(outer)[0] == "one two"
    assert (given[0]["agent"], given[0]["tool_call"].name) == (inner, "ask")


@pytest.mark.parametrize("options", [{}, {"on_stream": lambda payload: None}])
async def test_approvals_two_levels_down_pause_the_whole_run(bank, options):
    tool = bank.tool(needs_approval=lambda context, given, id: given["to"] == "y")
    script = [call("pay", {"to": "x"}), call("pay", {"to": "y"}), "both paid"]
    middle = calling(inner := scripted("inner", *script, tools=[tool]), **options).clone(
        name="middle"
    )
    outer = calling(middle, needs_approval=True)
    result, asked = await Runner.run(outer, "hi"), []
    while result.interruptions:
        state = await RunState.from_json(outer, result.to_state().to_json())
        (waiting,) = state.get_interruptions()
        asked.append((waiting.agent, waiting.name))
        state.approve(waiting)
        result = await Runner.run(outer, state)
    assert asked == [(outer, "ask"), (inner, "pay")]
    assert (bank.paid, results_seen(middle), result.usage.requests) == (
        ["x", "y"],
        ["both paid"],
        7,
    )


async def test_a_nested_failure_tells_the_caller_what_was_already_done(bank):
    inner = scripted("inner", call("pay", {"to": "x"}), KeyError("s3cret"), tools=[bank.tool()])
    await Runner.run(outer := calling(inner), "hi")
    assert results_seen(outer) == [
        "The tool failed with an internal error. Before that, the agent had called: pay."
    ]


async def test_nesting_is_bounded():
    agent = Agent("a", model=FunctionModel(lambda request: call("a", {"input": "again"})))
    agent.tools.append(agent.as_tool())
    with pytest.raises(NestingTooDeepError, match="3 deep"):
        await Runner.run(agent, "hi", run_config=RunConfig(max_depth=3))
    assert len(agent.model.requests) == 4


async def test_the_tool_can_be_invoked_outside_a_run():
    context = ToolContext(None, tool_name="a", tool_call_id="c", tool_arguments="")
    assert await scripted("a", "ok").as_tool().on_invoke_tool(context, '{"input": "hi"}') == "ok"


async def test_a_tool_that_is_gone_at_resume_still_owns_up_to_what_it_did(bank):
    tool = bank.tool(needs_approval=lambda context, given, id: given["to"] == "y")
    inner = scripted("inner", [call("pay", {"to": to}) for to in "xy"], tools=[tool])
    state = (await Runner.run(outer := calling(inner), "hi")).to_state()
    state.approve(state.get_interruptions()[0])
    outer.tools[0].is_enabled = False
    await Runner.run(outer, state)
    assert ("had called: pay." in results_seen(outer)[0], bank.paid) == (True, ["x"])
