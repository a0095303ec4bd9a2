"""Cases with several turns or a simulated user, and repeats."""

import json
from dataclasses import dataclass
from itertools import cycle

import pytest

from agents import (
    Agent,
    Deferred,
    InputGuardrail,
    RunContextWrapper,
    Usage,
    UserError,
    function_tool,
)
from agents.models.interface import ModelReply
from agents.testing import (
    Case,
    EvalReport,
    FunctionModel,
    ScriptedModel,
    assistant_message,
    compare,
    evaluate,
    read_cases,
)
from agents.testing.evals.chance import p_value
from agents.triage import evaluate_routing
from tests.support.scripted import call, results_seen, scripted, seen, trips_on

PAY = call("pay", {"to": "x"})


@dataclass
class Tally:
    count: int = 0


@function_tool
def count(run: RunContextWrapper[Tally]) -> int:
    run.context.count += 1
    return run.context.count


def shop():
    till = scripted("till", call("count"), "One.", call("count"), "Two.", tools=[count])
    return scripted("door", call("transfer_to_till"), handoffs=[till])


def user(*moves):
    return ScriptedModel(json.dumps({"status": s, "message": m}) for s, m in moves)


async def test_each_turn_is_scored_and_so_is_the_whole():
    first = Case("Go", contains="One", path=["door", "till"], final_context={"count": 1})
    whole = {"path": ["door", "till"], "tools": ["count", "count"], "final_context": {"count": 2}}
    case = Case([first, Case("Again", path="till", contains="Three")], context=Tally(), **whole)
    (result,) = (await evaluate(team := shop(), [case])).results
    assert result.faults == ["turn 2 contains: 'Three' is not in 'Two.'"]
    assert (len(result.scores), result.requests, result.name) == (8, 5, "Again")
    assert [each["content"] for each in result.messages] == ["Go", "One.", "Again", "Two."]
    assert seen(team.handoffs[0])[0] == "user: Go"


async def test_a_wrong_final_context_fails():
    cases = [Case("Go", context=Tally(), final_context={name: 5}) for name in ("count", "cuont")]
    first, second = (await evaluate(scripted("a", "Hi", "Hi"), cases)).results
    assert "expected count to be 5, got 0" in first.faults[0] and "no field" in second.faults[0]


@pytest.mark.parametrize("forbidden", ["pay", "*"])
@pytest.mark.parametrize("approval", [False, True])
async def test_a_forbidden_call_in_an_early_turn_counts(bank, forbidden, approval):
    team = scripted("a", PAY, "Done.", "Bye.", tools=[bank.tool(needs_approval=approval)])
    (result,) = (await evaluate(team, [Case(["Pay", "Bye"], forbidden_tools=forbidden)])).results
    assert "called pay" in result.faults[0] and len(result.calls) == 1


async def test_an_error_ends_the_case_unless_its_turn_expects_it():
    def team():
        return scripted("a", "Hi", "Hi", input_guardrails=[InputGuardrail(trips_on("bomb"))])

    kind = "InputGuardrailTripwireTriggered"
    (
        await evaluate(team(), [Case([Case("bomb", raises=kind), "Hello"], contains="Hi")])
    ).assert_passed()
    (result,) = (await evaluate(team(), [Case(["bomb", "Hello"], raises=kind)])).results
    assert result.faults == ["turns: it ended at turn 1"]


@pytest.mark.parametrize(("kind", "answer"), [(str, "7"), (int, "7"), (str, "Monday")])
async def test_the_next_turn_answers_a_question(kind, answer):
    @function_tool
    def ask_user(question: str):
        return Deferred(question=question, answer_type=kind)

    team = scripted("a", call("ask_user", {"question": "When?"}), "Booked.", tools=[ask_user])
    (result,) = (await evaluate(team, [Case(["Book", answer], contains="Booked")])).results
    assert result.passed and result.requests == 2 and results_seen(team) == [answer]
    assert [each["content"] for each in result.messages] == ["Book", "When?", answer, "Booked."]


async def test_a_judge_reads_the_whole_conversation():
    judge = ScriptedModel(['{"reason": "", "passed": true}'])
    await evaluate(shop(), [Case(["Go", "Again"], rubric="Counts", context=Tally())], judge=judge)
    record = json.loads(next(iter(judge.requests[0].history)).text)
    assert [each["content"] for each in record["input"]] == ["Go", "One.", "Again"]
    assert len(record["tool_calls_in_no_order"]) == 2


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        (("reached", "Good."), None),
        (("gave_up", "Hopeless."), "gave up: Hopeless."),
        (("continue", "More"), "not reached in 1 more"),
        (("lost", ""), "raised"),
    ],
)
async def test_a_simulated_user(last, fault):
    model = user(("continue", "Again"), last, last, last)
    case = Case("Go", user_goal="Hear two", max_messages=1, final_context={"count": 2})
    report = await evaluate(shop(), [case], user_model=model, make_context=lambda _: Tally())
    (result,) = report.results
    assert result.scores["final_context"] and result.requests == 5
    assert result.passed if fault is None else fault in result.faults[0]
    asked = model.requests[1]
    assert asked.instructions.endswith("Hear two") and "count" not in next(iter(asked.history)).text
    assert json.loads(next(iter(asked.history)).text)["conversation"] == result.messages


async def test_a_simulated_users_cost_is_not_the_agents():
    said = assistant_message('{"status": "reached", "message": ""}')
    usage = Usage(requests=1, input_tokens=1000, output_tokens=10, total_tokens=1010)
    model = ScriptedModel([ModelReply([said], usage, model="gpt-4o", provider="openai")])
    report = await evaluate(scripted("a", "Hi"), [Case("Hi", user_goal="x")], judge=model)
    assert report.scoring_cost_usd > 0 and report.results[0].input_tokens == 0


def test_turns_in_files_and_columns_that_only_look_like_new_fields(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "input,turns,user,goal,full_context,user_goal,max_messages,final_context\n"
        "Hi,3,ann,sell,prose,,,\n"
        ',"[""Hi"", {""input"": ""Pay"", ""tools"": ""pay""}]",,,,Pay,2.0,"{""a"": 1}"\n'
    )
    old, new = read_cases(path)
    assert old.metadata == {"turns": "3", "user": "ann", "goal": "sell", "full_context": "prose"}
    assert new.turns == [Case("Hi"), Case("Pay", tools="pay")]
    assert (new.user_goal, new.max_messages, new.final_context) == ("Pay", 2, {"a": 1})


@pytest.mark.parametrize(
    "make",
    [
        lambda: Case(["Hi", " "]),
        lambda: Case(["Hi", {"role": "user", "content": "x"}]),
        lambda: Case([Case(["a", "b"])]),
        lambda: Case([Case("a", user_goal="x")]),
        lambda: Case("a", max_messages=0),
        lambda: Case("a", final_context="x"),
    ],
)
def test_bad_turns(make):
    with pytest.raises(UserError):
        make()


def saying(*texts):
    replies = cycle(texts)
    return Agent("a", model=FunctionModel(lambda _: next(replies)))


async def repeated(*texts, repeats=6):
    cases = [Case("steady", excludes="z"), Case("shaky", contains="yes")]
    return await evaluate(saying(*texts), cases, repeats=repeats, concurrency=1)


async def test_repeats_show_what_passes_every_time(tmp_path):
    report = await repeated("yes", "no")
    assert (report.pass_rate, report.always_pass_rate, report.flaky) == (0.75, 0.5, ["shaky"])
    assert "1 of 2 (50.0%) cases" in str(report) and "Failed (1)\n  shaky (passed 3 of 6)" in str(
        report
    )
    report.save(tmp_path / "a.json")
    assert EvalReport.load(tmp_path / "a.json") == report
    for bad in (0, 1.5, True, 10**6):
        with pytest.raises(UserError, match="repeats must be"):
            await repeated("yes", repeats=bad)


async def test_each_repeat_has_a_context_of_its_own():
    model = FunctionModel(lambda r: "Done" if [*r.history][-1].kind == "result" else call("count"))
    team, case = (
        Agent("a", model=model, tools=[count]),
        Case("Go", context=Tally(), final_context={"count": 1}),
    )
    (await evaluate(team, [case], repeats=3)).assert_passed()
    with pytest.raises(UserError, match="cannot be copied"):
        await evaluate(team, [Case("Go", context=type("Plain", (), {})(), contains="x")], repeats=2)


async def test_a_comparison_tells_a_change_from_chance():
    never, half, always = [await repeated(*each) for each in (["no"], ["yes", "no"], ["yes"])]
    clear = compare(never, always)
    assert not clear.could_be_chance and clear.p_values == [pytest.approx(2 / 924)]
    assert "unlikely to be chance" in str(clear) and "passed 0 of 6, now 6 of 6" in str(clear)
    assert "Every time" in str(clear) and [each.name for each in clear.fixed] == ["shaky"]
    assert compare(half, never).could_be_chance and not compare(half, never).regressed
    assert compare(always, half).regressed[0].faults
    once = compare(await repeated("yes", repeats=1), never)
    assert once.p_values == [pytest.approx(1 / 7)] and "could be chance" in str(once)
    assert compare(
        await repeated("yes", "no", repeats=20), await repeated("no", repeats=20)
    ).regressed


def test_the_test_gives_the_textbook_figures():
    down, up, same = ([True], [False]), ([False], [True]), ([True], [True])
    assert p_value([down] * 9 + [up] + [same] * 50) == pytest.approx(22 / 1024)
    assert p_value([([True] * 3 + [False], [True] + [False] * 3)]) == pytest.approx(34 / 70)
    assert p_value([same]) == 1 and p_value([down, up] * 500) == pytest.approx(1)


async def test_routing_is_repeated_and_compared_as_any_trial():
    replies = cycle([call("transfer_to_b"), call("transfer_to_b"), call("transfer_to_b"), "Hm"])
    team = Agent("a", model=FunctionModel(lambda _: next(replies)), handoffs=[Agent("b")])
    routed = await evaluate_routing(team, [("x", "b"), ("x", "b")], repeats=2, concurrency=1)
    assert routed.accuracy == 0.75 and "50.0% went right every time" in str(routed)
    assert routed.as_eval_report().flaky == ["x (2)"]
