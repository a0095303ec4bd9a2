"""`RunConfig(needs_approval=)`."""

import pytest

from agents import RunConfig, Runner, UserError
from agents.patterns import Pipeline
from tests.support.scripted import call, scripted

PAY = call("pay", {"to": "x"})


@pytest.mark.parametrize("where", ["own", "handoff", "tool", "own config", "pattern", "namesake"])
async def test_a_named_tool_waits_wherever_it_is(bank, where):
    agent = payer = scripted("payer", PAY, "Paid.", tools=[bank.tool()])
    if where == "handoff":
        agent = scripted("a", call("transfer_to_payer"), handoffs=[payer])
    elif where in ("tool", "own config"):
        tool = payer.as_tool(run_config=RunConfig() if where == "own config" else None)
        agent = scripted("a", call("payer", {"input": "x"}), "Paid.", tools=[tool])
    elif where == "pattern":
        agent = Pipeline("p", steps=[payer])
    elif where == "namesake":
        payer.tools.append(bank.tool())
    config = RunConfig(needs_approval=["pay"])
    state = (await Runner.run(agent, "hi", run_config=config)).to_state()
    assert bank.paid == [] and all(tool.needs_approval for tool in payer.model.requests[0].tools)
    state.approve(state.get_interruptions()[0])
    with pytest.raises(UserError, match="needs_approval=pay"):
        await Runner.run(agent, state)
    await Runner.run(agent, state, run_config=config)
    assert (bank.paid, payer.tools[0].needs_approval) == (["x"], False)


async def test_so_does_a_handoff():
    agent = scripted("a", call("transfer_to_b"), handoffs=[scripted("b")])
    result = await Runner.run(agent, "hi", run_config=RunConfig(needs_approval="transfer_to_b"))
    assert [each.name for each in result.interruptions] == ["transfer_to_b"]


async def test_a_name_that_no_agent_has_is_refused_before_anything_runs(bank):
    agent = scripted("a", PAY, tools=[bank.tool()])
    with pytest.raises(UserError, match=r"'pai'.*pay"):
        await Runner.run(agent, "hi", run_config=RunConfig(needs_approval=["pai"]))
    assert agent.model.requests == []
    for wrong in (True, [agent.tools[0]]):
        with pytest.raises(UserError, match="names of tools"):
            RunConfig(needs_approval=wrong)
