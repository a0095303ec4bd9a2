"""Pipelines, and through them what all patterns share."""

from dataclasses import replace
from datetime import date

import pytest

from agents import (
    Budget,
    BudgetExceededError,
    CallResult,
    Capability,
    Conversation,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    ModelBehaviorError,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RollingSummary,
    RunConfig,
    RunHooks,
    Runner,
    Usage,
    UserError,
    function_tool,
    handoff,
)
from agents._core.pricing import Price, set_price
from agents._core.schema import InvalidValue
from agents.patterns import PatternError, Pipeline, Swarm
from agents.stores import MemoryStore
from agents.testing import ScriptedModel
from tests.patterns.cast import Ticket, approve_all, echo, intake, payer
from tests.support.scripted import call, events_of, results_seen, scripted, seen, text_of, trips_on


def escalate(ticket) -> Ticket:
    ticket.priority += 1
    return ticket


def dates(text) -> list[date]:
    return [date(2030, 1, 2)]


def awkward(text) -> dict[str, str]:
    return {"response": text, "type": "text"}


def line(*steps, **fields):
    return Pipeline("line", steps=steps, **fields)


async def test_each_step_gets_the_output_of_the_one_before():
    result = await Runner.run(line(str.upper, echo("a"), len, echo("b")), "hi")
    assert result.final_output == "b(5)"
    assert (result.usage.requests, list(result.usage.by_agent)) == (2, ["a", "b"])


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (escalate, Ticket(title="Fire", priority=4)),
        (lambda ticket: ticket.title, "Fire"),
        (lambda ticket: "", ""),
        (dates, [date(2030, 1, 2)]),
        (line(lambda text: "x", awkward), {"response": "x", "type": "text"}),
    ],
)
async def test_values_keep_their_types_across_a_pause_and_once_stored(reopen, last, expected):
    @function_tool(needs_approval=True)
    def confirm(ticket: Ticket) -> Ticket:
        return ticket

    pipeline = line(intake(), confirm, last)
    (waiting,) = (await reopen(pipeline).send("hi")).interruptions
    assert waiting.arguments == '{"ticket": {"title": "Fire", "priority": 3}}'
    assert (await approve_all(reopen(pipeline))).final_output == expected
    assert (await reopen(pipeline).resume()).final_output == expected


async def test_a_pause_in_a_nested_pattern_repeats_nothing(bank, reopen):
    ran = []
    inner = Swarm("inner", members=[payer("a", bank), payer("b", bank, needs_approval=True)])
    pipeline = line(intake(), escalate, lambda t: ran.append(t.priority), inner, echo("last"))
    await reopen(pipeline).send("hi")
    result = await approve_all(reopen(pipeline))
    assert result.final_output == 'last({"a": "paid a", "b": "paid b"})'
    assert (ran, bank.paid, result.usage.requests) == ([4], ["a", "b"], 6)


async def test_long_values_are_not_cut(bank, reopen):
    first = line(lambda text: text * 600_000)
    pipeline = line(first, lambda text: text, scripted("a", "ok"))
    config = RunConfig(max_tool_result_chars=10)
    await reopen(pipeline, run_config=config).send("hi")
    assert len(seen(pipeline.steps[-1])[0]) == len("user: ") + 1_200_000
    assert len((await Runner.run(first, "hi", run_config=config)).final_output) == 1_200_000


async def test_the_first_step_sees_the_conversation_without_the_plumbing(reopen):
    first = echo("a")
    await reopen(line(first, echo("b"))).send("one")
    assert (await reopen(line(first, echo("b"))).send("two")).final_output == "b(a(two))"
    assert seen(first) == ["user: one", "assistant: b(a(one))", "user: two"]


async def test_a_long_conversation_is_summarised_by_a_real_model(reopen):
    model = ScriptedModel(["Short."] * 9)
    config = RunConfig(model=model, history_policy=RollingSummary(max_tokens=50))
    for text in ("a" * 90, "b" * 90, "c" * 90):
        result = await reopen(line(str.upper), run_config=config).send(text)
        assert result.final_output == text.upper()
    assert model.requests


async def test_a_new_message_withdraws_a_paused_pattern(bank, reopen):
    pipeline = line(payer("a", bank, needs_approval=True))
    await reopen(pipeline).send("one")
    await reopen(pipeline).send("two")
    assert (await approve_all(reopen(pipeline))).final_output == "paid a"
    assert bank.paid == ["a"]


async def test_members_are_told_what_a_withdrawn_attempt_had_done(bank, reopen):
    tools = [bank.tool(), bank.tool(name_override="wire", needs_approval=True)]
    clerk = scripted("a", call("pay", {"to": "x"}), call("wire", {"to": "y"}), "ok", tools=tools)
    await reopen(line(clerk)).send("one")
    await reopen(line(clerk)).send("two")
    first, told, second = seen(clerk)
    assert (first, second) == ("user: one", "user: two")
    assert "was not finished" in told and told.endswith("had called: pay.")


async def test_a_correction_from_the_engine_is_not_taken_for_the_task():
    replies = ["No ticket.", call("transfer_to_line")]
    triage = scripted("t", *replies, handoffs=[line(str.upper)], output_type=Ticket)
    assert (await Runner.run(triage, "hi")).final_output == "HI"


async def test_as_a_tool_and_as_the_target_of_a_handoff():
    pipeline = line(str.upper, echo("a"))
    caller = scripted("c", call("line", {"input": "x"}), "ok", tools=[pipeline.as_tool()])
    await Runner.run(caller, "hi")
    assert results_seen(caller) == ["a(X)"]
    triage = scripted("t", call("transfer_to_line"), handoffs=[pipeline])
    assert (await Runner.run(triage, "hi")).final_output == "a(HI)"


@pytest.mark.parametrize(("step", "told"), [(str.upper, '"HI"'), (dates, '["2030-01-02"]')])
async def test_it_returns_from_a_returning_handoff_each_time(step, told):
    go = call("transfer_to_line")
    triage = scripted("t", go, go, "ok", handoffs=[handoff(line(step), returns=True)])
    assert (await Runner.run(triage, "hi")).final_output == "ok"
    assert sum(told in result for result in results_seen(triage) if "returned_from" in result) == 2


async def test_a_handoff_added_later_is_not_taken_for_the_way_back():
    pipeline = line(str.upper)
    pipeline.handoffs.append(echo("other"))
    assert (await Runner.run(pipeline, "hi")).final_output == "HI"
    route = handoff(pipeline, returns=True)
    triage = scripted("t", call("transfer_to_line"), "ok", handoffs=[route])
    assert (await Runner.run(triage, "hi")).final_output == "ok"


async def test_a_stream_ends_with_the_output():
    result = Runner.run_streamed(line(echo("a"), echo("b")), "hi")
    assert text_of(await events_of(result)) == result.final_output == "b(a(hi))"


async def test_a_budget_in_dollars_stops_it_between_steps_and_it_resumes(request):
    set_price("FunctionModel", Price(input=1_000_000, output=0))
    request.addfinalizer(lambda: set_price("FunctionModel", None))
    pipeline = line(*(echo(name, default_usage=Usage(input_tokens=1)) for name in "abc"))
    with pytest.raises(BudgetExceededError) as spent:
        await Runner.run(pipeline, "hi", run_config=RunConfig(budgets=[Budget(usd=2)]))
    state, larger = spent.value.run_data.to_state(), RunConfig(budgets=[Budget(usd=4)])
    result = await Runner.run(pipeline, state, run_config=larger)
    assert (result.final_output, result.usage.cost_usd) == ("c(b(a(hi)))", 3)


async def test_the_runs_guardrails_check_only_its_own_input_and_output():
    config = RunConfig(
        input_guardrails=[InputGuardrail(trips_on("a("))],
        output_guardrails=[OutputGuardrail(trips_on("a("))],
    )
    pipeline = line(echo("a"), scripted("b", "fine", "a("))
    assert (await Runner.run(pipeline, "hi", run_config=config)).final_output == "fine"
    with pytest.raises(OutputGuardrailTripwireTriggered):
        await Runner.run(pipeline, "hi", run_config=config)
    with pytest.raises(InputGuardrailTripwireTriggered):
        await Runner.run(pipeline, "a(", run_config=config)
    assert len(pipeline.steps[0].model.requests) == 2


async def test_the_runs_model_hooks_and_filter_reach_only_the_members():
    asked = []

    class Watch(RunHooks):
        async def on_llm_start(self, context, agent, *_):
            asked.append(agent.name)

    def first_only(data):
        return replace(data.model_data, input=data.model_data.input[:1])

    config = RunConfig(model=ScriptedModel(["swapped"]), call_model_input_filter=first_only)
    result = await Runner.run(line(echo("a"), str.upper), "hi", run_config=config, hooks=Watch())
    assert (result.final_output, asked) == ("SWAPPED", ["a"])


async def test_the_runs_capabilities_reach_members_and_tool_steps(bank):
    class DryRun(Capability):
        async def on_call(self, turn, call):
            return CallResult("dry")

    @function_tool
    def wire(text: str) -> str:
        raise AssertionError

    pipeline = line(payer("a", bank), wire, str.upper)
    result = await Runner.run(pipeline, "hi", run_config=RunConfig(capabilities=[DryRun()]))
    assert (result.final_output, bank.paid) == ("DRY", [])


async def test_max_turns_holds_for_each_member(bank):
    busy = scripted("busy", *[call("pay", {"to": "x"})] * 11, "ok", tools=[bank.tool()])
    assert (await Runner.run(line(busy), "hi", max_turns=12)).final_output == "ok"


@pytest.mark.parametrize("error", [OSError("down"), InvalidValue("down")])
async def test_a_failed_agent_is_resumed_where_it_stopped(bank, reopen, error):
    pipeline = line(payer("a", bank), scripted("flaky", error, "up"))
    with pytest.raises((OSError, ModelBehaviorError), match="down"):
        await reopen(pipeline).send("hi")
    assert ((await reopen(pipeline).resume()).final_output, bank.paid) == ("up", ["a"])


@pytest.mark.parametrize("idempotent", [False, True])
async def test_a_failed_function_is_run_again_only_if_idempotent(reopen, idempotent):
    tries = []

    def flaky(text: str) -> float:
        tries.append(text)
        return 1 / (len(tries) - 1)

    pipeline = line(function_tool(flaky, idempotent=True) if idempotent else flaky)
    with pytest.raises(ZeroDivisionError):
        await reopen(pipeline).send("hi")
    if idempotent:
        assert (await reopen(pipeline).resume()).final_output == 1
    else:
        with pytest.raises(PatternError, match="not idempotent"):
            await reopen(pipeline).resume()
    assert len(tries) == 1 + idempotent


@pytest.mark.parametrize(
    ("pipeline", "problem"),
    [
        (line(str.upper, output_type=Ticket), "output of Pipeline line is not a valid Ticket"),
        (line(lambda text: object()), "must return what JSON can hold"),
        (line(function_tool(lambda n: n, name_override="t", is_enabled=False)), "gave no result"),
    ],
)
async def test_a_value_that_does_not_fit_is_explained(pipeline, problem):
    with pytest.raises((PatternError, UserError), match=problem):
        await Runner.run(pipeline, "hi")


async def test_a_clone_runs_its_own_steps_and_takes_their_type():
    original = line(intake())
    assert (await Runner.run(original.clone(steps=[str.upper]), "hi")).final_output == "HI"
    assert (await Runner.run(original.clone(name="other"), "hi")).final_output.title == "Fire"


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"steps": []}, "at least 1"),
        ({"steps": ["a"]}, "a step is"),
        ({"steps": [function_tool(lambda a, b: a, name_override="t")]}, "one parameter"),
        ({"steps": [len], "instructions": "Be brief."}, "Set instructions on the agents inside"),
        ({"steps": [len], "model": "gpt-4.1"}, "Set model"),
    ],
)
def test_what_cannot_work_is_refused_at_once(fields, problem):
    with pytest.raises(UserError, match=problem):
        Pipeline("line", **fields)


async def test_an_edit_to_a_members_call_is_checked_in_a_process_that_did_not_run_it(bank):
    clerk = scripted(
        "clerk", call("pay", {"to": "x"}), "ok", tools=[bank.tool(needs_approval=True)]
    )
    pipeline, store = Pipeline("outer", steps=[Pipeline("inner", steps=[clerk])]), MemoryStore()
    (waiting,) = (await Conversation(pipeline, "c", store=store).send("Pay")).interruptions
    elsewhere = Conversation(pipeline, "c", store=store)
    with pytest.raises(UserError, match="do not fit pay"):
        await elsewhere.approve(waiting.call_id, arguments={"to": 5})
    await elsewhere.approve(waiting.call_id, arguments={"to": "y"})
    await elsewhere.resume()
    assert bank.paid == ["y"]
