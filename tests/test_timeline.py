import json
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given

from agents import (
    Agent,
    Conversation,
    GuardrailFunctionOutput,
    HandoffLoopError,
    InputGuardrailTripwireTriggered,
    MaxTurnsExceeded,
    RollingSummary,
    RunConfig,
    Usage,
    UserError,
    Window,
    function_tool,
    handoff,
    input_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.messages import Message, ToolCall, ToolResult
from agents.patterns import Pipeline
from agents.run_config import ModelInputData
from agents.stores import MemoryStore
from agents.testing import FunctionModel, ScriptedModel, function_call
from agents.timeline import timeline
from tests.engine.test_properties import seeded
from tests.support.random_teams import Team, plans

TEN = Usage(input_tokens=7, output_tokens=3, total_tokens=10)


@function_tool
def look_up(order: str) -> str:
    """Find an order."""
    return f"{order} costs 20"


@function_tool(needs_approval=True)
def refund(order: str) -> str:
    """Refund an order."""
    return f"Refunded {order}"


@input_guardrail
def polite(context, agent, input):
    return GuardrailFunctionOutput(None, "rude" in str(input))


def script(*steps):
    return ScriptedModel(steps, default_usage=TEN)


async def turns(chat):
    return await timeline(chat.store, chat.id)


def outline(turn):
    return [(depth, step.kind, step.agent, step.status) for depth, step in turn.walk()]


def model_steps(found):
    return [step for turn in found for _, step in turn.walk() if step.has_request]


def desk():
    model = script(
        function_call("look_up", {"order": "A1"}),
        function_call("transfer_to_billing"),
        function_call("refund", {"order": "A1"}),
        "Done",
        "You're welcome",
    )
    billing = Agent("billing", instructions="Refund.", tools=[refund], model=model)
    route = handoff(billing, input_filter=remove_all_tools)
    triage = Agent(
        "triage", tools=[look_up], handoffs=[route], model=model, input_guardrails=[polite]
    )
    return Conversation(triage), model


async def test_an_unknown_conversation_has_no_turns():
    assert await timeline(MemoryStore(), "nobody") == []


async def test_a_turn_through_a_handoff_and_an_edited_approval():
    chat, _ = desk()
    await chat.send("Refund A1")
    [paused] = await turns(chat)
    assert (paused.status, paused.duration, paused.answer) == ("paused", None, None)
    assert outline(paused)[-1] == (0, "approval", "billing", "paused")

    [call] = await chat.pending()
    await chat.approve(call.call_id, by="supervisor", arguments={"order": "A2"})
    await chat.resume()
    await chat.send("Thanks")
    first, second = await turns(chat)
    assert outline(first) == [
        (0, "guardrail", "triage", "ok"),
        (0, "model", "triage", "ok"),
        (0, "tool", "triage", "ok"),
        (0, "model", "triage", "ok"),
        (0, "handoff", "triage", "ok"),
        (0, "model", "billing", "ok"),
        (0, "approval", "billing", "approved"),
        (0, "tool", "billing", "ok"),
        (0, "model", "billing", "ok"),
    ]
    moved, approval, tool = (first.steps[i] for i in (4, 6, 7))
    assert (moved.name, moved.details["filtered"]) == ("billing", True)
    assert json.loads(approval.details["arguments"]) == {"order": "A1"}
    assert approval.details["by"] == "supervisor"
    assert json.loads(tool.details["arguments"]) == {"order": "A2"}
    assert tool.details["result"] == "Refunded A2"
    assert (first.message, first.answer, first.agent) == ("Refund A1", "Done", "billing")
    assert (first.usage.total_tokens, second.usage.total_tokens) == (40, 10)
    assert all(step.duration is not None for step in first.steps)


async def test_a_request_is_what_the_model_got_and_names_what_a_filter_hid():
    chat, model = desk()
    await chat.send("Refund A1")
    requests = [step.request() for step in model_steps(await turns(chat))]
    assert [r.history for r in requests] == [list(r.history) for r in model.requests]
    assert [r.instructions for r in requests] == [r.instructions for r in model.requests]
    assert [tool["name"] for tool in requests[0].tools] == ["look_up", "transfer_to_billing"]
    assert requests[1].hidden == []
    hidden = requests[2].hidden
    assert [type(item) for item in hidden] == [ToolCall, ToolResult, ToolCall, ToolResult]
    assert (hidden[1].output, hidden[2].name) == ("A1 costs 20", "transfer_to_billing")


async def test_what_a_window_dropped_is_hidden():
    model = FunctionModel(lambda request: "yes")
    config = RunConfig(history_policy=Window(max_tokens=100))
    chat = Conversation(Agent("a", model=model), run_config=config)
    for number in range(6):
        await chat.send(f"{number} " * 40)
    last = model_steps(await turns(chat))[-1].request()
    assert last.history == list(model.requests[-1].history)
    assert last.hidden[0] == Message("user", "0 " * 40)
    assert len(last.hidden) + len(last.history) == 11


async def test_an_input_filter_applies_to_its_own_request_only():
    def redact(call):
        data = call.model_data
        items = [{"role": "user", "content": "***"}] if len(data.input) == 1 else data.input
        return ModelInputData(items, data.instructions)

    config = RunConfig(call_model_input_filter=redact)
    chat = Conversation(Agent("a", model=script("one", "two")), run_config=config)
    await chat.send("secret")
    await chat.send("more")
    first, second = (step.request() for step in model_steps(await turns(chat)))
    assert ([i.text for i in first.history], [i.text for i in first.hidden]) == (
        ["***"],
        ["secret"],
    )
    assert second.hidden == []


async def test_a_summary_counts_but_has_no_request():
    summariser = FunctionModel(lambda request: "Short.", default_usage=TEN)
    config = RunConfig(history_policy=RollingSummary(max_tokens=100, model=summariser))
    model = FunctionModel(lambda request: "yes", default_usage=TEN)
    chat = Conversation(Agent("a", model=model), run_config=config)
    for number in range(6):
        await chat.send(f"{number} " * 40)
    found = await turns(chat)
    summaries = [step for turn in found for step in turn.steps if not step.has_request]
    assert len(summaries) == len(summariser.requests) > 0
    assert sum(turn.usage.total_tokens for turn in found) == (await chat.usage()).total_tokens
    with pytest.raises(UserError, match="no request"):
        summaries[0].request()


async def test_a_nested_run_pauses_and_ends_inside_its_tool():
    inner = script(function_call("refund", {"order": "A1"}), "Refunded")
    clerk = Agent("clerk", tools=[refund], model=inner).as_tool("ask_clerk", "Ask the clerk.")
    outer = script(function_call("ask_clerk", {"input": "Refund A1"}), "Done")
    chat = Conversation(Agent("desk", tools=[clerk], model=outer))
    await chat.send("Go")
    assert outline((await turns(chat))[0])[1:] == [
        (0, "tool", "desk", "paused"),
        (1, "run", "clerk", "paused"),
        (2, "model", "clerk", "ok"),
        (2, "approval", "clerk", "paused"),
    ]
    await chat.approve((await chat.pending())[0].call_id)
    await chat.resume()
    [turn] = await turns(chat)
    assert {status for *_, status in outline(turn)} == {"ok", "approved"}
    tool = turn.steps[1]
    assert (turn.usage.total_tokens, tool.usage.total_tokens) == (40, 20)
    assert tool.steps[0].details == {"input": "Refund A1", "answer": "Refunded"}
    sent = tool.steps[0].steps[-1].request()
    assert (sent.history, sent.hidden) == (list(inner.requests[-1].history), [])


async def test_a_cancel_withdraws_what_a_turn_waited_for():
    chat, _ = desk()
    await chat.send("Refund A1")
    await chat.cancel()
    await chat.send("Never mind")
    first, second = await turns(chat)
    assert (first.status, second.status) == ("cancelled", "ok")
    assert [step.status for step in first.steps[-2:]] == ["withdrawn", "skipped"]


async def test_a_blocked_turn_and_one_that_failed():
    model = FunctionModel(lambda request: ConnectionError("down"))
    polite_first = input_guardrail(run_in_parallel=False)(polite.guardrail_function)
    chat = Conversation(Agent("a", model=model, input_guardrails=[polite_first]))
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat.send("rude")
    with pytest.raises(ConnectionError):
        await chat.send("hello")
    blocked, cut_off = await turns(chat)
    assert (blocked.status, outline(blocked)) == ("blocked", [(0, "guardrail", "a", "blocked")])
    assert (cut_off.status, cut_off.reason.partition(":")[0]) == ("failed", "ConnectionError")


async def test_queued_handoffs_belong_to_one_turn():
    a, b = Agent("a", model=script("From a")), Agent("b", model=script("From b"))
    both = script([function_call("transfer_to_a"), function_call("transfer_to_b")])
    chat = Conversation(Agent("triage", handoffs=[a, b], queue_handoffs=True, model=both))
    await chat.send("Both")
    [turn] = await turns(chat)
    moves = [(s.agent, s.name) for s in turn.steps if (s.kind, s.status) == ("handoff", "ok")]
    assert moves == [("triage", "a"), ("triage", "b")]
    assert (turn.status, turn.agent, turn.answer) == ("ok", "b", "From b")


async def test_a_pattern_shows_its_members_and_no_model_of_its_own():
    members = [Agent("draft", model=script("Rough")), Agent("edit", model=script("Smooth"))]
    chat = Conversation(Pipeline("writer", steps=members))
    await chat.send("Write")
    [turn] = await turns(chat)
    assert [(kind, agent) for _, kind, agent, _ in outline(turn)] == [
        ("tool", "writer"),
        ("run", "draft"),
        ("model", "draft"),
        ("run", "edit"),
        ("model", "edit"),
    ]
    assert (turn.answer, turn.usage.total_tokens) == ("Smooth", 20)


@pytest.mark.slow
@seeded(40)
@given(plans)
async def test_for_any_team_it_has_every_request_handoff_and_token(plan):
    sent = Counter()

    async def note(request):
        sent[repr(list(request.history))] += 1

    chat = Conversation(Team(plan, inspect=note).entry, max_turns=6)
    for message in ("one", "two"):  # What the first leaves waiting outlives the second.
        with suppress(MaxTurnsExceeded, HandoffLoopError):
            await chat.send(message)
    while pending := await chat.pending():
        waiting = [s for turn in await turns(chat) for _, s in turn.walk() if s.kind == "approval"]
        paused = {s.details["call_id"] for s in waiting if s.status == "paused"}
        assert paused == {call.call_id for call in pending}
        await chat.approve(pending[0].call_id)
        with suppress(MaxTurnsExceeded, HandoffLoopError):
            await chat.resume()

    found = await turns(chat)
    assert Counter(repr(step.request().history) for step in model_steps(found)) == sent
    moves = [s for turn in found for s in turn.steps if (s.kind, s.status) == ("handoff", "ok")]
    assert [(s.agent, s.name) for s in moves] == [
        (h.source, h.target) for h in await chat.handoffs()
    ]
    assert sum(turn.usage.total_tokens for turn in found) == (await chat.usage()).total_tokens
    assert not {"running", "paused"} & {step.status for _, step in found[0].walk()}


async def test_it_has_what_staff_did_and_the_cause_of_a_failure():
    @function_tool
    def look() -> str:
        raise KeyError("shelf")

    model = ScriptedModel([function_call("look"), "Sorry."])
    chat = Conversation(Agent("a", model=model, tools=[look]))
    await chat.send("Find it")
    await chat.post("I will look.", by="Ann")
    await chat.post("Lost again.", by="Bob", private=True)
    await chat.hand_back(note="Found.")
    [turn] = await timeline(chat.store, chat.id)
    assert [(each.kind, each.by, each.text) for each in turn.remarks[1:]] == [
        ("taken", "Ann", ""),
        ("posted", "Ann", "I will look."),
        ("note", "Bob", "Lost again."),
        ("handed_back", "Ann", "Found."),
    ]
    assert turn.steps[1].details["cause"] == "KeyError: 'shelf'"
    assert "shelf" not in str([list(model.requests[-1].history), await chat.transcript()])
