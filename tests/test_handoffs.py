import json
import re

import pytest
from pydantic import BaseModel

from agents import (
    Agent,
    Conversation,
    Handoff,
    HandoffLoopError,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    RunState,
    UserError,
    handoff,
    selection_rates,
)
from agents.extensions.handoff_filters import brief, last_turns, payload_only, remove_all_tools
from agents.testing import FunctionModel, ScriptedModel
from tests.support.scripted import call, events_of, results_seen, scripted, seen, trips_on


class Reason(BaseModel):
    why: str


def path(result):
    return " ".join([*(record.source for record in result.handoffs), result.last_agent.name])


async def test_tools_run_first_and_the_first_handoff_wins(bank):
    b, c = scripted("Billing Agent", "ok"), scripted("c")
    reply = [call("transfer_to_billing_agent"), call("pay", {"to": "x"}), call("transfer_to_c")]
    a = scripted("a", reply, tools=[bank.tool()], handoffs=[b, c])
    result = await Runner.run(a, "hi")
    ignored = "Multiple handoffs detected, ignoring this one."
    assert results_seen(b) == ['{"assistant": "Billing Agent"}', "paid x", ignored]
    made = result.new_items[-2]
    assert (made.type, made.source_agent, made.target_agent) == ("handoff_output_item", a, b)
    assert result.new_items[-3].output == ignored


async def test_names_that_are_foreign_long_or_alike_each_reach_their_own_agent():
    names = ["销售", "客服", "x" * 80 + "1", "x" * 80 + "2", "A b", "a-b", "a-b"]
    targets = [scripted(name, str(index)) for index, name in enumerate(names)]
    for index in range(len(names)):
        model = FunctionModel(lambda request, at=index: call(request.handoffs[at].tool_name))
        result = await Runner.run(Agent("triage", model=model, handoffs=targets), "hi")
        assert result.last_agent is targets[index]
        assert re.fullmatch(r"\w{1,64}", model.requests[0].handoffs[index].tool_name, re.ASCII)


async def test_a_payload_is_validated_and_given_to_the_callback():
    got = []

    async def note(context, reason):
        got.append(reason)

    route = handoff(scripted("b", "ok"), "escalate", input_type=Reason, on_handoff=note)
    a = scripted("a", call("escalate"), call("escalate", {"why": "angry"}), handoffs=[route])
    assert (await Runner.run(a, "hi")).final_output == "ok"
    assert "why: Field required" in results_seen(a)[0]
    assert got == [Reason(why="angry")]


def test_a_callback_that_does_not_fit_is_explained():
    with pytest.raises(UserError, match=r"\(context, payload\)"):
        handoff(Agent("b"), input_type=Reason, on_handoff=lambda context: None)


async def test_a_failing_callback_ends_the_run_unless_it_can_be_worded():
    def fail(context):
        raise ValueError("closed")

    route = handoff(Agent("b"), on_handoff=fail)
    a = scripted("a", call("transfer_to_b"), call("transfer_to_b"), "sorry", handoffs=[route])
    with pytest.raises(ValueError, match="closed"):
        await Runner.run(a, "hi")
    route.failure_error_function = lambda context, error: str(error)
    assert (await Runner.run(a, "hi")).last_agent is a
    assert results_seen(a) == ["closed"]


async def test_a_disabled_handoff_is_not_offered():
    route = handoff(Agent("b"), is_enabled=lambda context, agent: False)
    a = scripted("a", call("transfer_to_b"), "ok", handoffs=[route])
    assert (await Runner.run(a, "hi")).last_agent is a
    assert a.model.requests[0].handoffs == []


async def test_a_hand_built_handoff_chooses_its_target():
    b = scripted("b", "ok")

    async def choose(context, arguments):
        return b

    a = scripted("a", call("go"), handoffs=[Handoff("go", "Go", {}, choose, "someone")])
    assert (await Runner.run(a, "hi")).last_agent is b


HISTORY = [
    {"role": "user", "content": "one"},
    {"type": "function_call", "call_id": "c", "name": "pay", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": "paid"},
    {"role": "user", "content": "two"},
]
THIS_RUN = ["call: pay", "result: paid x", "call: transfer_to_b", 'result: {"assistant": "b"}']
BRIEF = "user: [Automatic note] Brief from the agent who passed this conversation on:\nThey want x."


@pytest.mark.parametrize(
    ("view", "shown"),
    [
        (None, ["user: one", "call: pay", "result: paid", "user: two", *THIS_RUN]),
        (remove_all_tools, ["user: one", "user: two"]),
        (last_turns(1), ["user: two", *THIS_RUN]),
        (payload_only, ['user: {"why": "x"}']),
        (brief(), [BRIEF, "user: two"]),
        (lambda data: data.clone(input_history=data.input_history[2:]), ["user: two", *THIS_RUN]),
    ],
)
async def test_what_the_target_sees(bank, view, shown):
    b = scripted("b", "ok")
    script = [call("pay", {"to": "x"}), call("transfer_to_b", {"why": "x"}), "They want x."]
    route = handoff(b, input_type=Reason, input_filter=view)
    await Runner.run(scripted("a", *script, tools=[bank.tool()], handoffs=[route]), HISTORY)
    assert seen(b) == shown


async def test_a_brief_counts_in_usage_but_is_no_turn():
    writer = ScriptedModel(["They want x."])
    route = handoff(scripted("b", "ok"), input_filter=brief(writer))
    result = await Runner.run(scripted("a", call("transfer_to_b"), handoffs=[route]), "refund")
    assert (result.usage.requests, len(result.raw_responses)) == (3, 2)
    assert "user: refund" in next(iter(writer.requests[0].history)).text


async def test_a_filter_shapes_only_its_own_turn_in_results(bank):
    a = scripted("a", call("pay", {"to": "x"}), call("transfer_to_b"), tools=[bank.tool()])
    a.handoffs = [scripted("b", "ok")]
    result = await Runner.run(a, "hi", run_config=RunConfig(handoff_input_filter=remove_all_tools))
    kept = ["function_call", "function_call_output", "message"]
    assert [item.get("type") for item in result.to_input_list()] == [None, *kept]
    assert [item.get("type") for item in result.to_input_list(mode="normalized")] == [
        None,
        "message",
    ]


async def test_a_second_filter_is_given_what_the_first_left():
    given = []

    def spy(data):
        given.append((data.input_history, [item.type for item in data.pre_handoff_items]))
        return data

    b = scripted(
        "b", call("transfer_to_c"), handoffs=[handoff(scripted("c", "ok"), input_filter=spy)]
    )
    route = handoff(b, input_filter=remove_all_tools)
    await Runner.run(scripted("a", ["Hello", call("transfer_to_b")], handoffs=[route]), "hi")
    assert given == [("hi", ["message_output_item"])]


def bouncing(bank, *first):
    a = scripted("a", *first, *[call("transfer_to_b")] * 6, tools=[bank.tool()])
    b = scripted("b", *[call("transfer_to_a")] * 3, "ok", handoffs=[a])
    a.handoffs = [b]
    return a


async def test_bouncing_is_refused_and_then_raises(bank):
    a = bouncing(bank)
    with pytest.raises(HandoffLoopError, match="a -> b -> a"):
        await Runner.run(a, "hi")
    assert "Handoff refused" in results_seen(a)[-1]


async def test_going_round_again_is_fine_after_progress_or_by_consent(bank):
    working = [[call("pay", {"to": "x"}), call("transfer_to_b")]] * 4
    assert (await Runner.run(bouncing(bank, *working), "hi")).final_output == "ok"
    config = RunConfig(allow_handoff_loops=True)
    assert (await Runner.run(bouncing(bank), "hi", run_config=config)).final_output == "ok"


async def test_a_handoff_can_need_approval_and_the_audit_says_who_gave_it():
    b = scripted("b", "ok")
    route = handoff(
        b, input_type=Reason, needs_approval=lambda c, payload, id: payload["why"] == "x"
    )
    a = scripted("a", ["Moving you.", call("transfer_to_b", {"why": "x"})], handoffs=[route])
    paused = await Runner.run(a, "help")
    assert (paused.last_agent, paused.interruptions[0].name) == (a, "transfer_to_b")
    state = paused.to_state()
    state.approve(paused.interruptions[0], by="lead", arguments={"why": "y"})
    (record,) = (await Runner.run(a, await RunState.from_json(a, state.to_json()))).handoffs
    assert (record.source, record.target, record.approved_by) == ("a", "b", "lead")
    assert (record.request, record.said, record.payload) == ("help", "Moving you.", {"why": "y"})


async def test_a_rejected_handoff_stays_with_its_source():
    route = handoff(Agent("b"), needs_approval=True)
    a = scripted("a", call("transfer_to_b"), "I will do it", handoffs=[route])
    state = (await Runner.run(a, "hi")).to_state()
    state.reject(state.get_interruptions()[0])
    assert path(await Runner.run(a, state)) == "a"


async def test_returning_handoffs_nest_and_span_user_turns_and_processes(store):
    def team():
        c = scripted("c", output_type=Reason)
        b = scripted("b", handoffs=[handoff(c, returns=True)])
        return scripted("a", handoffs=[handoff(b, returns=True)]), b, c

    a, b, c = team()
    a.model.enqueue(call("transfer_to_b"))
    b.model.enqueue(call("transfer_to_c"))
    c.model.enqueue("Why?")
    first = await Conversation(a, "chat", store=store).send("hi")
    assert (first.final_output, path(first)) == ("Why?", "a b c")
    assert [route.tool_name for route in c.model.requests[0].handoffs] == ["return_to_b"]

    a, b, c = team()
    c.model.extend([call("return_to_b"), call("return_to_b", {"why": "moving"})])
    b.model.enqueue(call("return_to_a", {"result": "closed"}))
    a.model.enqueue("All done")
    second = await Conversation(a, "chat", store=store, restart=True).send("I am moving")
    assert (second.final_output, path(second)) == ("All done", "c b a")
    assert json.loads(results_seen(b)[-1])["result"] == {"why": "moving"}
    assert json.loads(results_seen(a)[-1]) == {
        "assistant": "a",
        "returned_from": "b",
        "result": "closed",
    }
    assert [route.tool_name for route in a.model.requests[0].handoffs] == ["transfer_to_b"]


async def test_the_caller_gets_back_what_a_filter_hid_from_the_specialist():
    c = scripted("c", call("return_to_a", {"result": "done"}))
    b = scripted("b", call("transfer_to_c"), handoffs=[c])
    route = handoff(b, input_type=Reason, input_filter=payload_only, returns=True)
    a = scripted("a", call("transfer_to_b", {"why": "x"}), "ok", handoffs=[route])
    assert path(await Runner.run(a, "private")) == "a b c a"
    assert "private" not in str(seen(c))
    assert (seen(a)[0], seen(a)[-2]) == ("user: private", "call: return_to_a")


async def test_a_plain_handoff_to_the_caller_settles_the_return():
    a = scripted("a", call("transfer_to_b"), "ok")
    a.handoffs = [handoff(scripted("b", call("transfer_to_a"), handoffs=[a]), returns=True)]
    await Runner.run(a, "hi")
    assert len(a.model.requests[-1].handoffs) == 1


async def test_queued_handoffs_are_served_in_turn_and_each_answer_is_kept():
    b, c = scripted("b", "Refunded."), scripted("c", "Reset.")
    asked = [call("transfer_to_b", {"why": "x"}), call("transfer_to_c"), call("transfer_to_c")]
    routes = [handoff(b, input_type=Reason, input_filter=payload_only), c]
    result = Runner.run_streamed(scripted("a", asked, handoffs=routes, queue_handoffs=True), "both")
    events = await events_of(result)
    assert (result.final_output, result.last_agent) == ("Refunded.\n\nReset.", c)
    assert [(r.source, r.target) for r in result.handoffs] == [("a", "b"), ("a", "c")]
    assert {"user: both", "assistant: Refunded."} <= set(seen(c))
    assert [e.new_agent.name for e in events if hasattr(e, "new_agent")] == ["a", "b", "a", "c"]


async def test_a_queued_answer_must_pass_its_own_agents_guardrails():
    b = scripted("b", "bad", output_guardrails=[OutputGuardrail(trips_on("bad"))])
    asked = [call("transfer_to_b"), call("transfer_to_c")]
    a = scripted("a", asked, handoffs=[b, scripted("c")], queue_handoffs=True)
    with pytest.raises(OutputGuardrailTripwireTriggered):
        await Runner.run(a, "hi")


async def test_queued_returning_handoffs_all_report_before_the_caller_speaks():
    routes = [handoff(scripted(n, call("return_to_a", {"result": n})), returns=True) for n in "bc"]
    asked = [call("transfer_to_b"), call("transfer_to_c")]
    a = scripted("a", asked, "Both done", handoffs=routes, queue_handoffs=True)
    result = await Runner.run(a, "hi")
    assert (result.final_output, path(result), len(a.model.requests)) == (
        "Both done",
        "a b a c a",
        2,
    )


@pytest.mark.parametrize(("choices", "skew"), [("bc", 0), ("bb", 1), ("bbbc", 0.1887), ("", 0)])
async def test_selection_rates(choices, skew):
    targets = [Agent(name, model=FunctionModel(lambda _: "ok")) for name in "bc"]
    a = scripted("a", *(call(f"transfer_to_{name}") for name in choices), handoffs=targets)
    chat = Conversation(a, restart=True)
    for _ in choices:
        await chat.send("hi")
    rates = selection_rates(a, await chat.handoffs())
    assert rates.counts == {name: choices.count(name) for name in "bc"}
    assert rates.skew == pytest.approx(skew, abs=1e-4)
    assert f"skew {skew:.2f}" in str(rates)


@pytest.mark.parametrize("restart", [False, True])
async def test_a_new_message_withdraws_what_was_queued_for_the_last(bank, restart):
    b = scripted("b", call("pay", {"to": "x"}), "Stopped.", tools=[bank.tool(needs_approval=True)])
    asked = [call("transfer_to_b"), call("transfer_to_c")]
    a = scripted("a", asked, "Stopped.", handoffs=[b, scripted("c")], queue_handoffs=True)
    chat = Conversation(a, restart=restart)
    await chat.send("both")
    result = await chat.send("neither")
    assert result.final_output == "Stopped."
    assert "withdrawn" in seen(result.last_agent)[-2]


async def test_a_typed_specialists_guardrails_check_the_result_that_it_returns():
    guard = OutputGuardrail(lambda context, agent, output: trips_on("bad")(None, None, output.why))
    script = ["Why?", call("return_to_a", {"why": "bad"})]
    b = scripted("b", *script, output_type=Reason, output_guardrails=[guard])
    chat = Conversation(scripted("a", call("transfer_to_b"), handoffs=[handoff(b, returns=True)]))
    await chat.send("hi")
    with pytest.raises(OutputGuardrailTripwireTriggered):
        await chat.send("because")
    assert "bad" not in str(await chat.history())


async def test_on_a_restart_the_entry_agent_sees_what_a_filter_hid_from_others():
    route = handoff(scripted("b", "ok"), input_type=Reason, input_filter=payload_only)
    a = scripted("a", call("transfer_to_b", {"why": "x"}), "ok", handoffs=[route])
    chat = Conversation(a, restart=True)
    await chat.send("one")
    await chat.send("two")
    assert (seen(a)[0], *seen(a)[-2:]) == ("user: one", "assistant: ok", "user: two")


async def test_a_reminder_is_not_one_of_the_users_turns():
    b = scripted("b", "ok")
    route = handoff(b, input_filter=last_turns(2))
    chat = Conversation(
        scripted("a", "Hm.", "1", call("transfer_to_b"), output_type=int, handoffs=[route])
    )
    await chat.send("one")
    await chat.send("two")
    assert seen(b)[0] == "user: one"


async def test_a_call_with_invalid_arguments_is_no_progress(bank):
    a = bouncing(bank, *[[call("pay", {}), call("transfer_to_b")]] * 4)
    with pytest.raises(HandoffLoopError):
        await Runner.run(a, "hi")
