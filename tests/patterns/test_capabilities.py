import pytest

from agents import RunConfig, Runner, UserError
from agents.patterns import Goal, Goals, Pipeline, PlanFirst, ProgressReview
from tests.patterns.cast import approve_all
from tests.support.scripted import call, results_seen, scripted

PLAN = call("make_plan", {"steps": ["Pay."]})
REVIEW = call("review_progress", {"done": "Some.", "remaining": "More.", "next_step": "Pay."})
PAY = call("pay", {"to": "x"})


def forced(agent):
    return [request.settings.tool_choice for request in agent.model.requests]


async def test_no_tool_runs_before_a_plan_in_each_run(bank, reopen):
    replies = [PAY, PLAN, PAY, "ok", PLAN, "ok"]
    agent = scripted("a", *replies, tools=[bank.tool()], capabilities=[PlanFirst()])
    await reopen(agent).send("one")
    await reopen(agent).send("two")
    assert forced(agent) == ["make_plan", "make_plan", None, None, "make_plan", None]
    assert (results_seen(agent)[0], bank.paid) == ("Not run: call make_plan first.", ["x"])


async def test_for_a_whole_run_each_member_of_a_pattern_plans():
    steps = [scripted("a", PLAN, "one"), scripted("b", PLAN, "two"), str.upper]
    config = RunConfig(capabilities=[PlanFirst()])
    result = await Runner.run(Pipeline("p", steps=steps), "hi", run_config=config)
    assert (result.final_output, forced(steps[1])) == ("TWO", ["make_plan", None])


async def test_reviews_come_by_the_count_of_calls_even_across_pauses(bank, reopen):
    agent = scripted("a", PLAN, PAY, PAY, REVIEW, [PAY, PAY], REVIEW, "ok")
    agent.tools, agent.capabilities = [bank.tool(needs_approval=True)], [PlanFirst()]
    agent.capabilities.append(ProgressReview(every=2))
    result = await reopen(agent).send("hi")
    while result.interruptions:
        result = await approve_all(reopen(agent))
    review = "review_progress"
    assert forced(agent) == ["make_plan", None, None, review, None, review, None]


async def test_goals_are_ranked_and_may_depend_on_the_context():
    vip = Goal("Offer a call.", priority=1, when=lambda run: run.context["vip"])
    goals = Goals("Be brief.", vip, Goal("Be true.", priority=9), "Be kind.", intro="You help.")
    agent = scripted("a", "ok", "ok", instructions=goals)
    for is_vip in (True, False):
        await Runner.run(agent, "hi", context={"vip": is_vip})
    first, second = (request.instructions.splitlines() for request in agent.model.requests)
    assert first[0] == "You help."
    assert first[3:] == ["1. Be true.", "2. Offer a call.", "3. Be brief.", "4. Be kind."]
    assert second[3:] == ["1. Be true.", "2. Be brief.", "3. Be kind."]


@pytest.mark.parametrize(
    "make", [lambda: ProgressReview(0), lambda: Goals(["a"]), lambda: Goal("a", priority="high")]
)
def test_what_cannot_work_is_refused_at_once(make):
    with pytest.raises(UserError):
        make()
