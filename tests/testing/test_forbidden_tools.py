import pytest

from agents import Agent, Budget, RunConfig, WebSearchTool, handoff
from agents.a2a import RemoteAgent, create_app, running
from agents.capability import Capability
from agents.messages import ProviderItem
from agents.patterns import Pipeline
from agents.testing import Case, FunctionModel, assistant_message, evaluate
from tests.support.scripted import call, scripted


async def faults(agent, forbidden, **fields):
    report = await evaluate(agent, [Case("go", forbidden_tools=forbidden, **fields)])
    return report.results[0].faults


def triage(*replies, **fields):
    billing = scripted("billing", *replies or ["Done."], **fields)
    return scripted("triage", call("transfer_to_billing"), handoffs=[billing])


def asking(inner):
    return scripted("outer", call("ask", {"input": "x"}), "ok", tools=[inner.as_tool("ask", "?")])


@pytest.mark.parametrize("wrapped", [lambda agent: agent, asking])
async def test_a_handoff_is_forbidden_by_its_tools_name(wrapped, caplog):
    found = await faults(wrapped(triage()), "transfer_to_billing")
    assert found == ["forbidden_tools: called transfer_to_billing"] and not caplog.text


async def test_a_handoff_inside_a_run_that_waits(bank):
    inner = triage(call("pay", {"to": "x"}), tools=[bank.tool(needs_approval=True)])
    assert await faults(asking(inner), ["transfer_to_billing", "pay"]) == [
        "forbidden_tools: called pay (waiting), transfer_to_billing"
    ]


async def test_a_handoff_that_was_not_taken_was_still_tried():
    both = [call("transfer_to_a"), call("transfer_to_b")]
    agent = scripted("triage", both, handoffs=[scripted("a", "ok"), scripted("b", "ok")])
    assert await faults(agent, "transfer_to_b") == ["forbidden_tools: called transfer_to_b"]


async def test_a_star_leaves_out_handoffs():
    assert await faults(triage(), "*") == []


@pytest.mark.parametrize("forbidden", ["pay", "*"])
async def test_a_call_that_an_expected_error_left_with_no_result(bank, forbidden):
    agent = scripted("a", call("pay", {"to": "x"}), tools=[bank.tool()])
    case = Case("go", forbidden_tools=forbidden, raises="BudgetExceededError")
    config = RunConfig(budgets=[Budget(tool_calls=0)])
    (result,) = (await evaluate(agent, [case], run_config=config)).results
    assert result.faults == ["forbidden_tools: called pay"] and result.calls == []


async def test_a_hosted_tool(caplog):
    reply = [ProviderItem("web_search_call"), assistant_message("Found.")]
    agent = scripted("a", reply, tools=[WebSearchTool()])
    assert await faults(agent, "web_search") == ["forbidden_tools: called web_search"]
    assert not caplog.text


@pytest.mark.parametrize("approve", [(), "remote_approval"])
async def test_a_remote_agents_call_that_needs_approval(bank, approve, caplog):
    there = scripted("b", call("pay", {"to": "x"}), "ok", tools=[bank.tool(needs_approval=True)])
    async with running(create_app(there)) as url:
        found = await faults(RemoteAgent("b", url=url), ["pay", "wipe"], approve=approve)
    assert found == ["forbidden_tools: called pay"]
    assert "A remote agent's calls are seen only" in caplog.text


@pytest.mark.parametrize(
    "fields",
    [
        {"forbidden_tools": "pays"},
        {"tools": "pays"},
        {"tool_order": "pays"},
        {"arguments": {"pays": {}}},
        {"approve": "pays", "contains": "x"},
    ],
)
async def test_an_unknown_tool_draws_a_warning_before_any_case_runs(bank, fields, caplog):
    model = FunctionModel(lambda _: caplog.text or "Not warned.")
    agent = Agent("a", model=model, handoffs=[Agent("b", tools=[bank.tool()])])
    report = await evaluate(agent, [Case("go", **fields)])
    assert "Case 'go': no agent has a tool 'pays'. Did you mean 'pay'?" in report.results[0].output


async def test_tools_from_anywhere_in_the_team_are_known(bank, caplog):
    class Paying(Capability):
        tools = (bank.tool(name_override="brought"),)

    clerk = Agent("clerk", tools=[bank.tool()])
    agent = scripted("a", "ok", tools=[clerk.as_tool("ask", "?")], handoffs=[handoff(Agent("b"))])
    case = Case("go", forbidden_tools=["PAY", "ask", "brought", "transfer_to_b", "*"])
    report = await evaluate(agent, [case], run_config=RunConfig(capabilities=[Paying()]))
    assert report.pass_rate == 1 and not caplog.text


@pytest.mark.parametrize(("name", "warns"), [("tidy", False), ("pays", True)])
async def test_where_not_every_tool_is_declared_only_a_near_miss_is_told(bank, name, warns, caplog):
    def tidy(text: str) -> str:
        return text

    await faults(Pipeline("p", steps=[scripted("a", "ok", tools=[bank.tool()]), tidy]), name)
    assert bool(caplog.text) is warns
