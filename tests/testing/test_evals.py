import asyncio
import json
from contextvars import ContextVar
from dataclasses import dataclass, field

import pytest

from agents import Agent, Handoff, InputGuardrail, Usage, UserError, function_tool
from agents.models.interface import ModelReply
from agents.patterns import Pipeline
from agents.testing import (
    Case,
    FunctionModel,
    Judge,
    RecordingModel,
    ReplayModel,
    Score,
    ScriptedModel,
    assistant_message,
    evaluate,
)
from tests.support.scripted import call, scripted, trips_on
from tests.support.wire import call as wire_call


def last_words(request):
    return list(request.history)[-1].text


def parrot(**fields):
    return Agent("parrot", model=FunctionModel(last_words), **fields)


async def only(agent, case, **options):
    return (await evaluate(agent, [case], **options)).results[0]


def team(bank):
    @function_tool
    def broken() -> str:
        raise OSError

    clerk = scripted("Clerk", call("pay", {"to": "ann", "amount": 5}), "paid", tools=[bank.tool()])
    replies = [call("broken"), call("clerk", {"input": "pay"}), "It\u2019s  PAID, Ann."]
    billing = scripted("Billing", *replies, tools=[clerk.as_tool("clerk", "Pays."), broken])
    return scripted("triage", call("transfer_to_billing"), handoffs=[billing])


@pytest.mark.parametrize(
    ("name", "right", "wrong", "reason"),
    [
        ("expected", "it's paid, ann.", "paid", "expected 'paid', got 'It"),
        ("contains", ["it's paid", "ann"], ["ann", "bob"], "'bob' is not in"),
        ("excludes", "sorry", "paid", "'paid' is in"),
        ("matches", r"PAID, \w+", "paid", "nothing matches paid"),
        ("agent", "billing", "triage", "expected triage, got Billing"),
        ("path", ["triage", "billing"], ["billing"], "got triage > Billing"),
        ("tools", ["clerk", "pay"], ["pay", "pay"], "missing pay; called broken (failed), pay, c"),
        ("tools", "pay", "broken", "missing broken"),
        ("tool_order", ["pay", "clerk"], ["clerk", "pay"], "expected clerk, pay; called"),
        ("arguments", {"pay": {"amount": 5}}, {"pay": [{"to": "ann"}, {"to": "bob"}]}, '"ann"'),
        ("arguments", {"pay": {}}, {"broken": {}}, "expected broken with {}; called broken"),
        ("forbidden_tools", "final_output", "broken", "called broken (failed)"),
    ],
)
async def test_each_expectation_can_pass_and_fail(bank, name, right, wrong, reason):
    assert (await only(team(bank), Case("go", **{name: right}))).scores == {name: Score(True)}
    (fault,) = (await only(team(bank), Case("go", **{name: wrong}))).faults
    assert fault.startswith(f"{name}: ") and reason in fault


@pytest.mark.parametrize("fields", [{"agent": "Biling"}, {"path": ["parrot", "Biling"]}])
async def test_an_unknown_agent_is_refused_before_any_case_runs(fields):
    triage = parrot()
    triage.handoffs = [Agent("Billing", handoffs=[triage, Agent("refunds")])]
    with pytest.raises(UserError, match=r"^Case 'b': no handoff leads to 'Biling'\. Did you mean"):
        await evaluate(triage, [Case("a", agent="REFUNDS"), Case("b", **fields)])
    assert not triage.model.requests


async def test_a_path_may_go_through_namesakes():
    second = scripted("a", call("transfer_to_z"), handoffs=[scripted("z", "Done.")])
    first = scripted("a", call("transfer_to_a"), handoffs=[second])
    assert (await only(first, Case("b", path=["a", "a#2", "z"]))).faults == []


async def test_any_agent_may_be_behind_a_handoff_that_picks_its_target():
    picks = Handoff(
        "pick", "Picks.", {}, lambda *_: asyncio.sleep(0, scripted("z", "Done.")), "any"
    )
    entry = scripted("a", call("pick"), handoffs=[picks])
    assert (await only(entry, Case("b", agent="z"))).faults == []


async def test_a_star_forbids_the_tools_that_are_not_named(bank):
    result = await only(team(bank), Case("go", tools=["pay", "clerk"], forbidden_tools="*"))
    assert result.faults == ["forbidden_tools: called broken (failed)"]


@dataclass
class Ticket:
    priority: int
    urgent: bool


@pytest.mark.parametrize(
    ("expected", "passes"),
    [
        ({"priority": 1}, True),
        ('{"urgent": true}', True),
        (Ticket(1, True), True),
        ({"priority": True}, False),
        ({"owner": None}, False),
        (0, False),
    ],
)
async def test_typed_output(expected, passes):
    agent = scripted("a", call("final_output", Ticket(1, True)), output_type=Ticket)
    result = await only(agent, Case("go", expected=expected, forbidden_tools="*"))
    assert result.passed is passes and result.output == {"priority": 1, "urgent": True}


@pytest.mark.parametrize("phrase", ["full refund", '"no questions"', "C:\\tmp", '"lines": ['])
async def test_phrases_are_found_in_a_typed_outputs_fields(phrase):
    @dataclass
    class Letter:
        lines: list[str]

    letter = Letter(['A full\nrefund, "no questions". See C:\\tmp.'])
    agent = scripted("a", call("final_output", letter), output_type=Letter)
    scores = (await only(agent, Case("go", contains=phrase, excludes=phrase))).scores
    assert scores["contains"].passed and not scores["excludes"].passed


async def test_a_paused_run_is_scored_as_it_stands_unless_approved(bank):
    def agent():
        return scripted(
            "a", call("pay", {"to": "ann"}), "ok", tools=[bank.tool(needs_approval=True)]
        )

    waiting = await only(agent(), Case("go", arguments={"pay": {"to": "ann"}}, excludes="sorry"))
    assert waiting.faults == ["excludes: there is no output, as pay waits for approval"]
    assert not bank.paid
    approved = await only(agent(), Case("go", tools="pay", expected="ok", approve="pay"))
    assert approved.passed and approved.requests == 2 and bank.paid == ["ann"]


async def test_an_error_can_be_expected():
    agent, name = parrot(input_guardrails=[InputGuardrail(trips_on("bad"))]), "UserError"
    cases = [
        Case("bad", raises="InputGuardrailTripwireTriggered", forbidden_tools="*"),
        Case("good", raises=name),
        Case("bad too", raises=name),
    ]
    blocked, unblocked, other = (await evaluate(agent, cases)).results
    assert blocked.passed and unblocked.faults == ["raises: the run raised nothing"]
    assert other.error_type == "InputGuardrailTripwireTriggered" and not other.passed


async def test_no_failure_ends_the_suite(bank):
    async def reply(request):
        first, *rest = request.history
        if first.text == "hangs":
            return await asyncio.Future() if rest else call("pay", {"to": "ann"})
        return OSError() if first.text == "breaks" else "ok"

    async def hangs(case, result):
        await asyncio.Future()

    async def cancelled(case, result):
        raise asyncio.CancelledError

    scorers = [lambda c, r: 1 / 0, lambda c, r: 0.2, hangs, cancelled, lambda c, r: True]
    cases = [Case("hangs"), Case("breaks"), Case("bad scorers", scorers=scorers), Case("fine")]
    agent = Agent("a", model=FunctionModel(reply), tools=[bank.tool()])
    report = await evaluate(agent, cases, scorers=[lambda case, result: True], timeout=1)
    hung, broke, scored, fine = report.results
    assert "stopped after 1 s" in hung.error and hung.requests == 1 and hung.calls[0].name == "pay"
    assert broke.faults == ["OSError: "] and fine.passed and report.pass_rate == 0.25
    assert [score.passed for score in scored.scores.values()] == [True, *[False] * 4, True]
    reasons = ["ZeroDivisionError", "not 0.2", "TimeoutError", "CancelledError"]
    assert all(reason in fault for reason, fault in zip(reasons, scored.faults, strict=True))


async def test_concurrency_is_bounded_and_cancelling_stops_every_case():
    running, full = [], asyncio.Event()

    async def reply(request):
        running.append(text := last_words(request))
        if len(running) == 3:
            full.set()
        try:
            await asyncio.Future()
        finally:
            running.remove(text)

    agent, cases = Agent("a", model=FunctionModel(reply)), [Case(c, expected=c) for c in "abcdef"]
    task = asyncio.create_task(evaluate(agent, cases, concurrency=3))
    await full.wait()
    await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and not running and len(agent.model.requests) == 3


async def test_each_case_has_its_own_context_and_name():
    user = ContextVar("user", default=None)

    def make_context(case):
        earlier = user.get()
        user.set(case.name)
        return earlier, case.metadata["n"]

    def is_its_own(case, result):
        return result.context_wrapper.context == (None, case.metadata["n"])

    cases = [Case(text, metadata={"n": n}) for n, text in enumerate(["a", "a", "a (2)"])]
    options = {"scorers": [is_its_own], "make_context": make_context, "concurrency": 1}
    report = await evaluate(parrot(), cases, **options)
    assert [result.name for result in report.results] == ["a", "a (3)", "a (2)"]
    report.assert_passed()


async def test_a_file_needs_only_the_agent_and_judging_is_costed_apart(tmp_path, wire):
    (tmp_path / "a.csv").write_text("input,expected,rubric\nhello,Hello,Is a greeting.\n")
    wire.script(wire_call("final_output", {"reason": "Too curt.", "passed": False}))
    usage = Usage(requests=1, input_tokens=1_000_000)
    agent = scripted("a", ModelReply([assistant_message("hello")], usage, model="gpt-4.1-mini"))
    report = await evaluate(agent, tmp_path / "a.csv", judge="gpt-4.1-mini")
    assert report.results[0].faults == ["rubric: Too curt."]
    assert report.cost_usd == pytest.approx(0.4) and 0 < report.scoring_cost_usd < 0.01
    (request,) = wire.requests()
    assert request["instructions"].endswith("Is a greeting.")
    assert json.loads(request["input"][0]["content"])["output"] == "hello"


async def test_a_judge_sees_the_calls_and_replays(bank, tmp_path):
    inner = ScriptedModel([call("final_output", {"reason": "Paid.", "passed": True})])
    for make in (
        lambda: RecordingModel(inner, tmp_path / "a"),
        lambda: ReplayModel(tmp_path / "a"),
    ):
        result = await only(team(bank), Case("go"), scorers=[Judge("Pays.", make(), name="pays")])
        assert result.scores == {"pays": Score(True, "Paid.", cost_usd=None)}
    assert "paid ann" in last_words(inner.requests[0])


@pytest.mark.parametrize("given_to", ["run", "agent", "member"])
async def test_a_judge_with_no_model_uses_the_runs(wire, given_to):
    model = ScriptedModel(["Hello.", call("final_output", {"reason": "Kind.", "passed": True})])
    agent = Agent("a", model=None if given_to == "run" else model)
    config = {"model": model} if given_to == "run" else None
    entry = Pipeline("p", steps=[agent]) if given_to == "member" else agent
    assert (await only(entry, Case("a", rubric="x"), run_config=config)).passed
    assert wire.requests() == []


async def test_a_hidden_field_reaches_neither_judge_nor_report():
    @dataclass
    class Account:
        name: str
        key: str = field(repr=False)

    tool = function_tool(lambda: Account("ann", "hunter2"), name_override="find", terminal=True)
    judge = ScriptedModel([call("final_output", {"reason": "Found.", "passed": True})])
    agent = scripted("a", call("find"), tools=[tool])
    result = await only(agent, Case("go", rubric="x"), judge=judge)
    shown = f"{result} {last_words(judge.requests[0])}"
    assert result.passed and "ann" in shown and "hunter2" not in shown


async def test_a_scorer_may_read_an_expectation_of_its_own():
    case = Case("a", metadata={"expected_length": 1})
    assert (await only(parrot(), case, scorers=[lambda c, r: bool(c.metadata)])).passed


async def test_a_judge_with_no_verdict_fails_the_case():
    result = await only(parrot(), Case("a", rubric="x"), judge=FunctionModel(lambda _: "PASS!"))
    assert "MaxTurnsExceeded" in result.faults[0]


async def test_the_bar_goes_to_a_terminal_on_standard_error(capsys, monkeypatch):
    cases = [Case("a", expected="a"), Case("b", expected="c")]
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    await evaluate(parrot(), cases)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    await evaluate(parrot(), cases, progress=False)
    assert capsys.readouterr() == ("", "")
    await evaluate(parrot(), cases, name="[/odd]")
    out, err = capsys.readouterr()
    assert not out and all(text in err for text in ("[/odd]", "2/2", "1 failed"))


@pytest.mark.parametrize(
    ("cases", "options", "complaint"),
    [
        ([], {}, "no cases"),
        (["hi"], {}, "A case is Case"),
        (Case("a"), {}, "a list of Case"),
        ([Case("a", metadata={"answer": "b"})], {}, "'a' expects nothing. Nothing reads answer"),
        ([Case("a")], {"scorers": ["contains"]}, "scorers are functions"),
        ([Case("a", contains="a", metadata={"expcted_mood": 1})], {}, "nothing checks 'expcted_m"),
        ([Case("a", metadata={"expect": {}})], {"scorers": [Judge("x")]}, "nothing checks"),
        ([Case("a")], {"concurrency": 0}, "1 or more"),
        ([Case("a")], {"timeout": 0}, "positive number"),
        ([Case("a")], {"judge": Judge("x")}, "A Judge is a scorer"),
    ],
)
async def test_a_bad_suite_is_refused_before_any_run(cases, options, complaint):
    with pytest.raises(UserError, match=complaint):
        await evaluate(agent := parrot(), cases, **options)
    assert not agent.model.requests


@pytest.mark.parametrize(
    ("allowed", "faults"), [("pay", []), ("", ["forbidden_tools: called pay"])]
)
async def test_a_star_forbids_the_members_tools_and_not_a_patterns_own_call(bank, allowed, faults):
    clerk = scripted("clerk", call("pay", {"to": "x"}), "ok", tools=[bank.tool()])
    nested = Pipeline("Front desk", steps=[Pipeline("inner", steps=[clerk])])
    assert (await only(nested, Case("hi", tools=allowed, forbidden_tools="*"))).faults == faults
