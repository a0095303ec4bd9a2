"""How a streamed run tells its reader that it failed, and where."""

import asyncio

import pytest

from agents import (
    Agent,
    AgentHooks,
    AgentsException,
    InputGuardrail,
    OutputGuardrail,
    Runner,
    function_tool,
)
from agents.testing import function_call
from tests.support.scripted import events_of, scripted, trips_on


def broken(*_):
    raise OSError("down")


async def asks_a_broken_model(*_):
    await Runner.run(scripted("judge", OSError("down")), "Is it fine?")


class BrokenHooks(AgentHooks):
    on_llm_start = broken


@function_tool(failure_error_function=None)
async def consult() -> None:
    await asks_a_broken_model()


@pytest.mark.parametrize(
    ("reply", "fields", "stage"),
    [
        (OSError("down"), {}, "model"),
        ("Hi", {"input_guardrails": [InputGuardrail(broken)]}, "input_guardrail"),
        ("Hi", {"input_guardrails": [InputGuardrail(trips_on("Go"))]}, "input_guardrail"),
        ("Hi", {"output_guardrails": [OutputGuardrail(trips_on("Hi"))]}, "output_guardrail"),
        ("Hi", {"output_guardrails": [OutputGuardrail(asks_a_broken_model)]}, "output_guardrail"),
        ("Hi", {"hooks": BrokenHooks()}, None),
        (function_call("consult"), {"tools": [consult]}, None),
    ],
)
async def test_the_stage_of_a_failure(reply, fields, stage):
    result = Runner.run_streamed(scripted("desk", reply, **fields), "Go")
    assert result.failure_stage is None
    with pytest.raises((OSError, AgentsException)):
        await events_of(result)
    assert result.failure_stage == stage


async def test_an_error_that_is_false_is_still_raised():
    class Problems(Exception):
        def __len__(self):
            return 0

    def check(*_):
        raise Problems

    with pytest.raises(Problems):
        await events_of(
            Runner.run_streamed(Agent("desk", input_guardrails=[InputGuardrail(check)]), "Go")
        )


async def test_a_run_whose_dependency_is_cancelled_does_not_seem_to_have_ended_well():
    lookup = asyncio.Future()
    lookup.cancel()
    agent = scripted("desk", "Hi", input_guardrails=[InputGuardrail(lambda *_: lookup)])
    with pytest.raises(asyncio.CancelledError):
        await events_of(Runner.run_streamed(agent, "Go"))
