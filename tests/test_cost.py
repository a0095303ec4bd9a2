import subprocess
import sys

import pytest

from agents import (
    Budget,
    BudgetExceededError,
    Conversation,
    Price,
    RunConfig,
    Runner,
    RunState,
    Usage,
    UserError,
    set_price,
)
from agents.models.interface import ModelReply
from agents.testing import ScriptedModel, assistant_message
from agents.toolkit.guardrails import judge
from agents.usage import InputTokensDetails
from tests.support.scripted import call, results_seen, scripted

MINI = 0.4 + 1.6  # Dollars for a million tokens in and a million out.


def priced(said, model="gpt-4.1-mini-2025-04-14", provider="openai", tokens=1_000_000, cached=0):
    usage = Usage(1, tokens, InputTokensDetails(cached), tokens, total_tokens=2 * tokens)
    said = assistant_message(said) if isinstance(said, str) else said
    return ModelReply(said if isinstance(said, list) else [said], usage, "stop", model, provider)


@pytest.fixture(autouse=True)
def own_prices(monkeypatch):
    monkeypatch.setattr("agents._core.pricing._overrides", {})


def team(bank, inner_model="gpt-4.1-mini", **options):
    steps = [call("pay", {"to": "x"}), "paid"]
    inner = scripted("inner", *(priced(step, inner_model) for step in steps), tools=[bank.tool()])
    ask = priced(call("inner", {"input": "pay"}))
    return scripted("outer", ask, priced("ok"), tools=[inner.as_tool(**options)])


async def test_cost_is_split_by_agent_and_model_and_survives_storage(bank):
    result = await Runner.run(agent := team(bank), "hi")
    restored = await Runner.run(agent, await RunState.from_json(agent, result.to_state().to_json()))
    for usage in (result.usage, restored.usage):
        assert usage.cost_usd == pytest.approx(4 * MINI)
        assert {name: part.requests for name, part in usage.by_agent.items()} == {
            "outer": 2,
            "inner": 2,
        }
        assert usage.by_model["gpt-4.1-mini"].cost_usd == pytest.approx(2 * MINI)
    assert "$8.0000" in str(result)


async def test_a_partial_total_says_so(bank):
    usage = (await Runner.run(team(bank, "homemade"), "hi")).usage
    assert (usage.cost_usd, usage.unpriced_models) == (pytest.approx(2 * MINI), ["homemade"])
    assert usage.by_agent["inner"].cost_usd is None
    assert "plus the unknown cost of homemade" in str(usage)


@pytest.mark.parametrize(
    "reply", [priced("ok", "homemade"), priced("ok", provider="ollama"), priced("ok", tokens=0)]
)
async def test_what_cannot_be_priced_is_none_and_never_zero(reply):
    assert (await Runner.run(scripted("a", reply), "hi")).usage.cost_usd is None


@pytest.mark.parametrize("name", ["gpt-4.1-mini", "openai/gpt-4.1-mini", "gpt-4.1-mini-2025-04-14"])
async def test_a_price_can_be_overridden_even_afterwards(name):
    usage = (await Runner.run(scripted("a", priced("ok", cached=500_000)), "hi")).usage
    listed = usage.cost_usd
    assert listed == pytest.approx(0.2 + 0.05 + 1.6)
    set_price(name, Price(input=2, output=10, cache_read=0))
    assert usage.cost_usd == pytest.approx(11)
    set_price(name, None)
    assert usage.cost_usd == listed


@pytest.mark.parametrize(
    ("budget", "requests", "paid"),
    [
        (Budget(usd=3), 2, ["x"]),
        (Budget(tokens=4_000_000), 2, ["x"]),
        (Budget(tool_calls=1), 2, []),
    ],
)
@pytest.mark.parametrize("own_config", [None, RunConfig()])
async def test_a_budget_stops_a_nested_agent_resumably(bank, budget, requests, paid, own_config):
    agent = team(bank, run_config=own_config)
    with pytest.raises(BudgetExceededError) as spent:
        await Runner.run(agent, "hi", run_config=RunConfig(budgets=[budget]))
    so_far = spent.value.run_data
    assert (so_far.usage.requests, bank.paid, spent.value.budget) == (requests, paid, budget)
    result = await Runner.run(agent, await RunState.from_json(agent, so_far.to_state().to_json()))
    assert (result.final_output, bank.paid, results_seen(agent)) == ("ok", ["x"], ["paid"])


async def test_a_nested_agents_own_budget_fails_only_its_call(bank):
    agent = team(bank, run_config=RunConfig(budgets=[Budget(usd=1)]))
    assert (await Runner.run(agent, "hi")).final_output == "ok"
    assert "had called: pay" in results_seen(agent)[0]


async def test_no_more_tool_calls_start_than_the_budget_allows(bank):
    calls = [call("pay", {"to": to}) for to in "xyz"]
    agent = scripted("a", calls, "ok", tools=[bank.tool()])
    with pytest.raises(BudgetExceededError, match="tool_calls=2") as spent:
        await Runner.run(agent, "hi", run_config=RunConfig(budgets=[Budget(tool_calls=2)]))
    assert bank.paid == ["x", "y"]
    exact = RunConfig(budgets=[Budget(tool_calls=3)])
    assert (await Runner.run(agent, spent.value.run_data.to_state(), run_config=exact)).final_output


async def test_a_budget_can_span_a_stored_conversation(store):
    def chat(usd):
        budgets = [Budget(usd=3), Budget(usd=usd, per="conversation")]
        return Conversation(agent, "c", store=store, run_config=RunConfig(budgets=budgets))

    agent = scripted("a", *(priced(text) for text in "123"))
    await chat(3).send("one")
    await chat(3).send("two")
    with pytest.raises(BudgetExceededError, match="conversation's budget"):
        await chat(3).send("three")
    assert (await chat(10).resume()).final_output == "3"
    assert (await chat(10).usage()).cost_usd == pytest.approx(3 * MINI)


async def test_a_budget_in_dollars_refuses_a_model_with_no_price(bank):
    agent, config = team(bank, "homemade"), RunConfig(budgets=[Budget(usd=100)])
    with pytest.raises(UserError, match="no price for homemade") as refused:
        await Runner.run(agent, "hi", run_config=config)
    set_price("homemade", Price(input=0, output=0))
    result = await Runner.run(agent, refused.value.run_data.to_state(), run_config=config)
    assert (result.final_output, results_seen(agent)) == ("ok", ["paid"])


@pytest.mark.parametrize(
    "build",
    [
        Budget,
        lambda: Budget(usd="1"),
        lambda: Budget(usd=1, per="day"),
        lambda: Price(input=-1, output=1),
    ],
)
def test_nonsense_is_refused(build):
    with pytest.raises(UserError):
        build()


METRICS = """
import sys
from agents import Agent, Price, Runner, set_price
Runner.run_sync(Agent("a", model="words-1"), "hi")
assert "genai_prices" not in sys.modules

from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider, export
reader = export.InMemoryMetricReader()
metrics.set_meter_provider(MeterProvider([reader]))
set_price("words-1", Price(input=1e5, output=2e5))
for _ in range(2):
    Runner.run_sync(Agent("a", model="words-1"), "hi")
for metric in reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics:
    point = metric.data.data_points[0]
    agent = point.attributes["gen_ai.agent.name"]
    print(metric.name, getattr(point, "value", None) or point.count, agent)
"""


@pytest.mark.slow
def test_prices_load_only_when_needed_and_metrics_reach_opentelemetry(wire):
    printed = subprocess.check_output([sys.executable, "-c", METRICS], text=True)
    assert sorted(printed.splitlines()) == [
        "agents.cost 4.0 a",
        "gen_ai.client.inference.duration 2 a",
        "gen_ai.client.inference.usage.input_tokens 20 a",
        "gen_ai.client.inference.usage.output_tokens 10 a",
    ]


async def test_a_tiny_cost_does_not_print_as_nothing():
    assert "$0.0000020" in str(await Runner.run(scripted("a", priced("ok", tokens=1)), "hi"))


async def test_a_judges_tokens_are_stored_and_count_against_the_budget():
    verdict = priced(call("final_output", {"reason": "", "passes": True}))
    check = judge("Be kind.", model=ScriptedModel([verdict]))
    agent = scripted("a", priced("ok", tokens=1), output_guardrails=[check.on_output()])
    config = RunConfig(budgets=[Budget(usd=1, per="conversation")])
    chat = Conversation(agent, run_config=config)
    assert (await chat.send("hi")).usage.requests == (await chat.usage()).requests == 2
    with pytest.raises(BudgetExceededError):
        await chat.send("more")
