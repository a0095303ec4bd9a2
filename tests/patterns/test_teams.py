"""Swarm, Supervisor, Debate, Planner and Refine."""

import asyncio

import pytest

from agents import Agent, Budget, BudgetExceededError, RunConfig, Runner, UserError, function_tool
from agents.agent_output import AgentOutputSchema
from agents.patterns import Debate, PatternError, Planner, Refine, Supervisor, Swarm, Verdict
from agents.testing import FunctionModel
from agents.toolkit.guardrails import rule
from tests.patterns.cast import Ticket, approve_all, echo, final, intake, payer
from tests.support.scripted import call, results_seen, scripted, seen


@pytest.mark.parametrize("kind", [Ticket, AgentOutputSchema(Ticket, strict_json_schema=False)])
async def test_a_swarm_gives_typed_outputs_by_name(reopen, kind):
    swarm = Swarm("s", members=[intake().clone(output_type=kind), echo("a"), len])
    expected = {"intake": Ticket(title="Fire", priority=3), "a": "a(hi)", "len": 2}
    assert (await reopen(swarm).send("hi")).final_output == expected
    assert (await reopen(swarm).resume()).final_output == expected


async def test_a_swarm_runs_exactly_as_many_at_once_as_it_may():
    pair, inside, counts = asyncio.Barrier(2), set(), []

    async def reply(request):
        inside.add(id(request))
        await pair.wait()
        counts.append(len(inside))
        inside.remove(id(request))
        return "ok"

    members = [Agent(str(n), model=FunctionModel(reply)) for n in range(6)]
    result = await Runner.run(Swarm("s", members=members, concurrency=2, aggregator=len), "hi")
    assert (result.final_output, max(counts)) == ("6", 2)


async def test_a_failure_lets_a_running_tool_finish_and_starts_no_more(bank, reopen):
    began, failed = asyncio.Event(), asyncio.Event()

    @function_tool
    async def slow() -> str:
        began.set()
        await failed.wait()
        await asyncio.sleep(0.01)
        bank.paid.append("slow")
        return "done"

    async def flaky(request):
        await began.wait()
        was_down = failed.is_set()
        failed.set()
        return "up" if was_down else OSError("down")

    working = scripted("a", call("slow"), "ok", tools=[slow])
    members = [working, Agent("b", model=FunctionModel(flaky)), payer("c", bank)]
    swarm = Swarm("s", members=members, concurrency=2)
    with pytest.raises(OSError, match="down"):
        await reopen(swarm).send("hi")
    assert bank.paid == ["slow"]
    assert (await reopen(swarm).resume()).final_output == {"a": "ok", "b": "up", "c": "paid c"}
    assert bank.paid == ["slow", "c"]


async def test_a_pause_does_not_hide_a_failure(bank):
    members = [payer("a", bank, needs_approval=True), scripted("b", OSError("down"))]
    with pytest.raises(OSError, match="down"):
        await Runner.run(Swarm("s", members=members), "hi")


async def test_a_member_that_was_skipped_does_not_come_back(bank, reopen):
    flaky, aggregator = scripted("b", OSError("down"), "up"), payer("z", bank, needs_approval=True)
    swarm = Swarm("s", members=[echo("a"), flaky], aggregator=aggregator, on_failure="skip")
    await reopen(swarm).send("hi")
    assert (await approve_all(reopen(swarm))).final_output == "paid z"
    told = seen(aggregator, 0)[-1]
    assert '"a": "a(hi)"' in told and "failed to answer: b" in told
    assert len(flaky.model.requests) == 1


async def test_skipping_covers_neither_a_spent_budget_nor_everyone(bank):
    swarm = Swarm("s", members=[echo("a"), payer("b", bank)], on_failure="skip")
    with pytest.raises(BudgetExceededError) as spent:
        await Runner.run(swarm, "hi", run_config=RunConfig(budgets=[Budget(tool_calls=1)]))
    assert "b" in (await Runner.run(swarm, spent.value.run_data.to_state())).final_output
    with pytest.raises(PatternError, match="Every member"):
        await Runner.run(swarm.clone(members=[scripted("a", OSError())]), "hi")


async def test_cancelling_a_swarm_reaches_its_members():
    began, stopped = asyncio.Barrier(3), []

    async def hang(request):
        try:
            await began.wait()
            await asyncio.Future()
        finally:
            stopped.append(True)

    swarm = Swarm("s", members=[Agent(name, model=FunctionModel(hang)) for name in "ab"])
    task = asyncio.create_task(Runner.run(swarm, "hi"))
    await began.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and stopped == [True, True]


async def test_a_supervisor_has_its_workers_as_tools(bank):
    model = scripted("", call("b", {"input": "x"}), "ok").model
    boss = Supervisor("boss", workers=[echo("a")], tools=[bank.tool()], model=model)
    boss = boss.clone(workers=[echo("b")])
    assert (await Runner.run(boss, "hi")).final_output == "ok"
    assert ([tool.name for tool in boss.tools], results_seen(boss)) == (["pay", "b"], ["b(x)"])


async def test_debaters_read_the_rounds_before_and_the_judge_reads_all():
    pro, con, judge = scripted("pro", "p1", "p2"), scripted("con", "c1", "c2"), intake()
    result = await Runner.run(Debate("d", debaters=[pro, con], judge=judge), "hi")
    assert (result.final_output.title, seen(pro, 0)) == ("Fire", ["user: hi"])
    assert [word in seen(con)[-1] for word in ("p1", "c1", "p2")] == [True, True, False]
    assert all(word in seen(judge)[-1] for word in ("p1", "c1", "p2", "c2"))


def plan(*subtasks):
    fields = ("id", "worker", "needs")
    return final(subtasks=[dict(zip(fields, s, strict=True), task=f"do {s[0]}") for s in subtasks])


async def test_subtasks_wait_only_for_what_they_need(bank, reopen):
    subtasks = [("last", "e", ["gated", "free"]), ("gated", "g", []), ("free", "f", [])]
    lead, last = scripted("lead", plan(*subtasks), "All done."), echo("e")
    workers = [last, payer("g", bank, needs_approval=True), payer("f", bank)]
    planner = Planner("p", lead=lead, workers=workers, concurrency=1)
    await reopen(planner).send("hi")
    assert (bank.paid, last.model.requests) == (["f"], [])
    assert (await approve_all(reopen(planner))).final_output == "All done."
    assert all(word in seen(last)[0] for word in ("do last", "paid g", "paid f"))
    assert bank.paid == ["f", "g"] and "e(do last" in seen(lead)[-1]


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ([("1", "w", ["2"]), ("2", "w", ["1"])], "wait for each other"),
        ([("1", "w", ["1"])], "wait for each other: 1 -> 1"),
        ([("1", "nobody", [])], "no worker 'nobody': choose from w"),
        ([("1", "w", ["9"])], "needs '9'"),
        ([("1", "w", []), ("1", "w", [])], "more than once"),
        ([(str(n), "w", []) for n in range(3)], "has 3 subtasks"),
        ([], "has 0 subtasks"),
    ],
)
async def test_a_bad_plan_is_sent_back_before_anything_runs(bad, problem):
    lead = scripted("lead", plan(*bad), plan(("1", "w", [])), "ok", plan(*bad))
    planner = Planner("p", lead=lead, workers=[worker := echo("w")], max_subtasks=2)
    assert (await Runner.run(planner, "hi")).final_output == "ok"
    assert problem in seen(lead, 1)[-1]
    with pytest.raises(PatternError, match=problem):
        await Runner.run(planner.clone(max_attempts=1), "hi")
    assert len(worker.model.requests) == 1


async def test_a_leads_output_guardrails_check_its_answer_and_not_its_plan():
    checked = []
    guard = rule(lambda answer: checked.append(answer) or True, "No.").on_output()
    lead = scripted("lead", plan(("1", "w", [])), "ok", output_guardrails=[guard])
    await Runner.run(Planner("p", lead=lead, workers=[echo("w")]), "hi")
    assert checked == ["ok"]


async def test_the_writer_sees_its_draft_and_the_feedback():
    writer = scripted("w", "long", "short")
    judge = scripted("j", final(passed=False, feedback="Cut it."), final(passed=True))
    assert (await Runner.run(Refine("r", writer=writer, judge=judge), "hi")).final_output == "short"
    assert seen(writer)[:2] == ["user: hi", "assistant: long"] and "Cut it." in seen(writer)[2]
    assert "short" in seen(judge)[-1] and "long" not in str(seen(judge))


async def test_when_no_draft_passes():
    def judge(draft):
        return Verdict(passed=False, feedback=f"Not {draft}.")

    refine = Refine("r", writer=scripted("w", *"abcd"), judge=judge, max_attempts=2)
    with pytest.raises(PatternError, match=r"in 2 tries\. Not b"):
        await Runner.run(refine, "hi")
    assert (await Runner.run(refine.clone(on_failure="last"), "hi")).final_output == "d"


A, B = Agent("a"), Agent("b")


@pytest.mark.parametrize(
    ("kind", "fields", "problem"),
    [
        (Swarm, {"members": [A, A]}, "two members named 'a'"),
        (Swarm, {"members": [A], "concurrency": 0}, "from 1 up"),
        (Swarm, {"members": [A], "on_failure": "ignore"}, "'raise' or 'skip'"),
        (Swarm, {"members": [A], "aggregator": "sum"}, "a step is"),
        (Supervisor, {"workers": A}, "a list"),
        (Debate, {"debaters": [A], "judge": B}, "at least 2"),
        (Debate, {"debaters": [A, B], "judge": len}, "judge needs an Agent"),
        (Planner, {"lead": A, "workers": []}, "at least 1"),
        (Refine, {"writer": A, "judge": B, "max_attempts": 0}, "from 1 up"),
    ],
)
def test_what_cannot_work_is_refused_at_once(kind, fields, problem):
    with pytest.raises(UserError, match=problem):
        kind("x", **fields)


async def test_nobody_is_asked_to_approve_a_call_of_a_member_that_was_left_out(bank, reopen):
    broken = Swarm("in", members=[payer("a", bank, needs_approval=True), scripted("b", OSError())])
    chair = payer("chair", bank, needs_approval=True)
    swarm = Swarm("s", members=[broken, echo("c")], aggregator=chair, on_failure="skip")
    (waiting,) = (await reopen(swarm).send("hi")).interruptions
    assert waiting.agent.name == "chair"
    assert (await approve_all(reopen(swarm))).final_output == "paid chair"
