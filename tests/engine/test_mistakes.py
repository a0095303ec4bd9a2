"""Mistakes in callbacks and contexts, which the engine must explain."""

import threading
from dataclasses import dataclass

import pytest

from agents import (
    Agent,
    CallResult,
    Conversation,
    GuardrailFunctionOutput,
    Handoff,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    ModelBehaviorError,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    ToolContext,
    UserError,
    function_tool,
    handoff,
)
from agents.engine import decisions, records
from agents.engine.log import Log
from agents.extensions.handoff_filters import brief, remove_all_tools
from agents.messages import ToolCall
from agents.stored import context as stored_context
from agents.usage import Usage
from tests.support.scripted import call, scripted


async def nobody(context, arguments):
    return None


@pytest.mark.parametrize(
    ("route", "options", "complaint"),
    [
        (Handoff("transfer_to_b", "", {}, nobody, "b"), {}, "not an Agent"),
        (handoff(Agent("b"), input_filter=lambda data: None), {}, "data.clone"),
        (handoff(Agent("b"), input_filter=remove_all_tools), {"conversation_id": "c"}, "session"),
        (handoff(Agent("b"), input_filter=brief()), {}, "gave no text"),
        (Agent("b"), {"run_config": RunConfig(call_model_input_filter=print)}, "ModelInputData"),
    ],
)
async def test_a_callback_that_gives_the_wrong_thing(route, options, complaint):
    with pytest.raises((UserError, ModelBehaviorError), match=complaint):
        await Runner.run(
            scripted("a", call("transfer_to_b"), "", handoffs=[route]), "hi", **options
        )


async def test_a_context_that_is_kept_past_its_call_runs_nothing():
    kept = []

    @function_tool
    def keep(context: ToolContext) -> None:
        kept.append(context)

    await Runner.run(scripted("a", call("keep"), "ok", tools=[keep]), "hi")
    with pytest.raises(UserError, match="call is over"):
        await kept[0].run(scripted("b"), "hi")


def test_one_real_result_cannot_stand_for_several_calls():
    calls = (ToolCall("x", "pay", "{}"), ToolCall("y", "pay", "{}"))
    begun = [records.Input("r", "a", "hi"), records.ModelReplied("a", calls, Usage())]
    log = Log([*begun, *(records.CallStarted(each.call_id) for each in calls)])
    with pytest.raises(UserError, match="by id: x, y"):
        decisions.resolutions(log.state, CallResult("paid"))


async def test_a_rejection_that_was_never_resumed_still_reaches_the_model(bank):
    agent = scripted(
        "a", call("pay", {"to": "x"}, "p"), "ok", tools=[bank.tool(needs_approval=True)]
    )
    chat = Conversation(agent)
    await chat.send("pay")
    await chat.reject("p", message="Too much.")
    await chat.send("well?")
    assert (await chat.history())[2]["output"] == "Too much."


def test_what_cannot_be_stored_leaves_a_gap():
    endless = []
    endless += [endless, endless]
    stored = stored_context.saved({"locks": [threading.Lock()], "endless": endless, "n": 1})
    assert (stored.data["n"], stored_context.gaps_in(stored.data)) == (1, ["locks.0", "endless"])


async def test_a_context_that_cannot_come_back_says_why():
    @dataclass
    class Local:
        n: int

    for context, complaint in ((Local(1), "top of an imported module"), (object(), "not plain")):
        result = await Runner.run(agent := scripted("a", "ok"), "hi", context=context)
        with pytest.raises(UserError, match=complaint):
            await RunState.from_json(agent, result.to_state().to_json(), strict_context=True)


async def test_hooks_that_are_also_an_empty_list_are_called(bank):
    class Recorder(RunHooks, list):
        async def on_agent_start(self, context, agent):
            self.heard = ["start"]

        async def on_tool_start(self, context, agent, tool):
            self.heard.append("tool")

        async def on_handoff(self, context, from_agent, to_agent):
            self.before = [*self.heard, "handoff"]

        async def on_agent_end(self, context, agent, output):
            self.heard.append("end")

    replies = call("pay", {"to": "x"}), call("transfer_to_b")
    agent = scripted("a", *replies, tools=[bank.tool()], handoffs=[scripted("b", "Done.")])
    await Runner.run(agent, "go", hooks=(hooks := Recorder()))
    assert (hooks.before, hooks.heard) == (["start", "tool", "handoff"], ["start", "end"])


async def test_verdicts_that_came_along_with_a_block_are_kept():
    async def blocks(context, agent, input):
        return GuardrailFunctionOutput(None, True)

    async def passes(context, agent, input):
        return GuardrailFunctionOutput(None, False)

    agent = scripted("a", input_guardrails=[InputGuardrail(blocks), InputGuardrail(passes)])
    with pytest.raises(InputGuardrailTripwireTriggered) as blocked:
        await Runner.run(agent, "go")
    verdicts = blocked.value.run_data.input_guardrail_results
    assert [each.guardrail.get_name() for each in verdicts] == ["blocks", "passes"]
