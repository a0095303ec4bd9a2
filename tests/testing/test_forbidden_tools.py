import pytest

from agents import Agent, Budget, RunConfig, UserError, WebSearchTool, handoff
from agents.a2a import RemoteAgent, create_app, running
from agents.capability import Capability
from agents.messages import ProviderItem
from agents.patterns import Pipeline
from agents.testing import Case, assistant_message, evaluate
from tests.mcp.helpers import stdio_shop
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
async def test_a_handoff_is_forbidden_by_its_tools_name(wrapped):
    found = await faults(wrapped(triage()), "transfer_to_billing")
    assert found == ["forbidden_tools: called transfer_to_billing"]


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


async def test_a_hosted_tool():
    reply = [ProviderItem("web_search_call"), assistant_message("Found.")]
    agent = scripted("a", reply, tools=[WebSearchTool()])
    assert await faults(agent, "web_search") == ["forbidden_tools: called web_search"]


@pytest.mark.parametrize("approve", [(), "remote_approval"])
async def test_a_remote_agents_call_that_needs_approval(bank, approve):
    there = scripted("b", call("pay", {"to": "x"}), "ok", tools=[bank.tool(needs_approval=True)])
    async with running(create_app(there, approvals="ask_caller")) as url:
        found = await faults(RemoteAgent("b", url=url), ["pay", "wipe"], approve=approve)
    assert found == ["forbidden_tools: called pay"]


async def test_a_remote_agents_other_calls_cannot_be_ruled_out(bank):
    there = scripted("b", call("pay", {"to": "x"}), "ok", tools=[bank.tool()])
    async with running(create_app(there)) as url:
        (fault,) = await faults(RemoteAgent("b", url=url), "pay")
    assert bank.paid and "A remote agent's tools are hidden" in fault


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
async def test_an_unknown_tool_is_refused_before_any_case_runs(bank, fields):
    agent = scripted("a", handoffs=[Agent("b", tools=[bank.tool()])])
    with pytest.raises(
        UserError, match=r"Case 'go': no agent has a tool 'pays'\. Did you mean 'pay'"
    ):
        await evaluate(agent, [Case("go", **fields)])


async def test_tools_from_anywhere_in_the_team_are_known(bank):
    class Paying(Capability):
        tools = (bank.tool(name_override="brought"),)

    clerk = Agent("clerk", tools=[bank.tool()])
    agent = scripted("a", "ok", tools=[clerk.as_tool("ask", "?")], handoffs=[handoff(Agent("b"))])
    case = Case("go", forbidden_tools=["PAY", "ask", "brought", "transfer_to_b", "*"])
    report = await evaluate(agent, [case], run_config=RunConfig(capabilities=[Paying()]))
    assert report.pass_rate == 1


@pytest.mark.parametrize(("name", "passes"), [("tidy", True), ("pay", True), ("wipe", False)])
async def test_a_patterns_steps_are_known_even_if_no_run_reaches_them(bank, name, passes):
    def tidy(text: str) -> str:
        return text

    line = Pipeline("p", steps=[Agent("clerk", tools=[bank.tool()]), tidy])
    assert (await faults(scripted("a", "ok", handoffs=[line]), name) == []) is passes


@pytest.mark.slow
async def test_so_are_the_tools_of_mcp_servers(tmp_path):
    async with stdio_shop(tmp_path / "ledger") as server:
        name = (await server.list_tools())[0].name
        agent = scripted("a", "ok", "ok", handoffs=[Agent("b", mcp_servers=[server])])
        assert await faults(agent, name) == []
        assert await faults(agent, f"{name}s") == [
            f"forbidden_tools: no agent has a tool '{name}s'. Did you mean '{name}'?"
        ]


async def test_a_mistyped_approval_does_not_pass_on_the_paused_run(bank):
    clerk = scripted("a", call("pay", {"to": "x"}), tools=[bank.tool(needs_approval=True)])
    (fault,) = await faults(Pipeline("p", steps=[clerk]), (), tools="pay", approve="pays")
    assert fault.startswith("approve: no agent has a tool 'pays'")
