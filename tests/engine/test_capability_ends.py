"""A capability's start, its end, and its say in the history."""

from dataclasses import replace

import pytest

from agents import (
    Capability,
    Conversation,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    SQLiteSession,
    StopRun,
    function_tool,
)
from agents.messages import Message
from tests.engine.test_nested_streams import words_in
from tests.support.scripted import call, events_of, scripted, seen, trips_on


class Signs(Capability):
    def __init__(self):
        self.started = []

    def on_start(self, turn):
        self.started.append(turn.agent.name)

    async def on_end(self, turn, output):
        return f"{output} From {turn.agent.name}."


async def test_each_starts_once_in_a_run_through_handoffs_and_a_pause(bank):
    shared, own = Signs(), Signs()
    b = scripted(
        "b",
        call("pay", {"to": "x"}, "p"),
        "Paid.",
        "Hi.",
        tools=[bank.tool(needs_approval=True)],
        capabilities=[own],
    )
    a = scripted("a", call("transfer_to_b"), handoffs=[b])
    chat = Conversation(a, run_config=RunConfig(capabilities=[shared]))
    await chat.send("Pay")
    await chat.approve("p")
    assert (await chat.resume()).final_output == "Paid. From b. From b."
    assert (shared.started, own.started) == (["a"], ["b"])
    await chat.send("Again")
    assert (shared.started, seen(b)[-2]) == (["a", "b"], "assistant: Paid. From b. From b.")


async def test_a_stream_and_the_guardrails_get_what_the_end_gives():
    agent = scripted("a", "Hello there.", "Again.", capabilities=[Signs()])
    assert words_in(await events_of(Runner.run_streamed(agent, "hi"))) == "Hello there. From a."
    agent.output_guardrails = [OutputGuardrail(trips_on("From"))]
    with pytest.raises(OutputGuardrailTripwireTriggered):
        await Runner.run(agent, "hi")


async def test_a_start_can_stop_the_run():
    class Closed(Capability):
        def on_start(self, turn):
            raise StopRun("We are closed.")

    agent = scripted("a", capabilities=[Closed()])
    assert (await Runner.run(agent, "hi")).final_output == "We are closed."


@pytest.mark.parametrize("drops", [False, True])
async def test_the_history_keeps_what_it_says_and_the_caller_gets_all(drops):
    class Short(Capability):
        def on_history(self, turn, item):
            if drops:
                return None
            return (
                replace(item, content="short")
                if isinstance(item, Message)
                else replace(item, output="short")
            )

    tool, session = function_tool(lambda: "long result", name_override="t"), SQLiteSession("s")
    agent = scripted(
        "a", ["long aside", call("t")], "long answer", tools=[tool], capabilities=[Short()]
    )
    result = await Runner.run(agent, "hi", session=session)
    assert (result.final_output, result.calls[0].output) == ("long answer", "long result")
    kept = str([await session.get_items(), seen(agent)])
    assert ("long" in kept, str(await session.get_items()).count("short")) == (
        False,
        0 if drops else 3,
    )
