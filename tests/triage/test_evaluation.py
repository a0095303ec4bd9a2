import asyncio

import pytest

from agents import Agent, function_tool, handoff
from agents.exceptions import ModelRefusalError, UserError
from agents.triage import KeywordMatcher, LocalTriage, evaluate_routing
from tests.triage.helpers import Says, billing, shipping

TO_BILLING, TO_SHIPPING = ("transfer_to_billing", "{}"), ("transfer_to_shipping", "{}")


def desk(model):
    return Agent(name="triage", handoffs=[billing(), shipping()], model=model)


async def test_figures_and_report(tmp_path):
    path = tmp_path / "requests.csv"
    path.write_text("text,agent\na,billing\nb,billing\nc,shipping\nd,none\ne,none\nf,billing\n")
    model = Says(TO_BILLING, "which order?", TO_SHIPPING, "hi", TO_BILLING, TO_BILLING)
    report = await evaluate_routing(desk(model), path, concurrency=1)
    assert (report.accuracy, report.coverage, report.precision) == (4 / 6, 3 / 4, 3 / 4)
    assert report.confusion["billing", "billing"] == 2
    assert [miss.text for miss in report.misses] == ["e", "b"]
    assert (report.usage.requests, report.usage.input_tokens) == (6, 6000)
    assert report.cost_usd == pytest.approx(6 * 0.00056)
    assert report.latency(1) == max(result.seconds for result in report.results)
    assert str(report).split("\n\n")[1:] == [
        "Expected \\ chosen  1  2  -\n"
        " 1 billing         2  .  1\n"
        " 2 shipping        .  1  .\n"
        " - (no agent)      1  .  1",
        "Worst misses (2 of 2)\n"
        "  'e': expected (no agent), got billing\n"
        "  'b': expected billing, got (no agent)",
    ]


async def test_nothing_but_the_triage_model_runs():
    ran = []

    @function_tool
    def wipe() -> str:
        ran.append("tool")
        return "wiped"

    specialist = billing()
    agent = Agent(
        name="triage",
        tools=[wipe],
        handoffs=[handoff(specialist, on_handoff=lambda _: ran.append("callback"))],
        model=Says(TO_BILLING, ("wipe", "{}")),
    )
    report = await evaluate_routing(agent, [("a", "billing"), ("b", "billing")])
    assert [result.chosen for result in report.results] == ["billing", None]
    assert (ran, specialist.model.requests, len(agent.model.requests)) == ([], [], 2)


async def test_local_decisions_are_free_and_an_unpriced_model_is_not():
    agent = desk(LocalTriage(Says(TO_BILLING, model="home-made"), matcher=KeywordMatcher()))
    report = await evaluate_routing(agent, [("refund", "billing")])
    assert (report.cost_usd, report.usage.requests) == (0, 0)
    report = await evaluate_routing(agent, [("refund", "billing"), ("money", "billing")])
    assert (report.cost_usd, report.usage.requests) == (None, 1)
    assert "50.0% were decided without a model call" in str(report)
    assert "no listed price" in str(report)


async def test_concurrency_is_limited_and_order_kept():
    class Counting(Says):
        now = most = 0

        async def reply(self, request):
            self.now += 1
            self.most = max(self.most, self.now)
            for _ in range(50):
                await asyncio.sleep(0)
            self.now -= 1
            return await super().reply(request)

    model, texts = Counting("hi"), [str(number) for number in range(20)]
    report = await evaluate_routing(desk(model), [(text, None) for text in texts], concurrency=3)
    assert model.most == 3
    assert [result.text for result in report.results] == texts
    assert (report.accuracy, report.coverage, report.precision) == (1, None, None)


async def test_a_first_error_is_raised_and_later_ones_are_misses():
    requests = [("a", None), ("b", None), ("c", None)]
    model = Says(RuntimeError("bad key"))
    with pytest.raises(RuntimeError, match="bad key"):
        await evaluate_routing(desk(model), requests)
    assert len(model.requests) == 1

    model = Says(ModelRefusalError("no"), RuntimeError("overloaded"), "hi")
    report = await evaluate_routing(desk(model), requests, concurrency=1)
    assert report.accuracy == 2 / 3
    assert "got RuntimeError('overloaded')" in str(report)


async def test_mistakes_are_found_before_any_model_call():
    model = Says("hi")
    with pytest.raises(UserError, match=r"Request 2.*Did you mean 'shipping'"):
        await evaluate_routing(desk(model), [("a", "billing"), ("b", "shiping")])
    for concurrency in (0, 2.5):
        with pytest.raises(UserError, match="concurrency"):
            await evaluate_routing(desk(model), [("a", None)], concurrency=concurrency)
    with pytest.raises(UserError, match="no handoffs"):
        await evaluate_routing(billing(model=model), [("a", None)])
    assert not model.requests
