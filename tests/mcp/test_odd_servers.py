"""Servers that stray from the protocol, or go away."""

import json
import sys

import pytest

from agents import Agent, RunContextWrapper, Runner, UserError
from agents.exceptions import CallCannotRunError
from agents.mcp import MCPServerManager, MCPServerStdio, load_mcp_servers
from tests.mcp.helpers import HERE, Custom, shown
from tests.support.scripted import call, results_seen, scripted


def listed(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}} | fields


def entry(*tools, **given):
    tools = [listed(each) if isinstance(each, str) else each for each in tools]
    return {
        "command": sys.executable,
        "args": [str(HERE / "raw.py"), json.dumps(given | {"tools": tools})],
    }


def raw(*tools, name="raw", **given):
    return MCPServerStdio(entry(*tools, **given), name=name)


@pytest.mark.parametrize("strict", [False, True])
async def test_odd_tools_are_mended_or_left_out(strict, caplog):
    mended = [
        {"name": "bare"},
        listed("empty", inputSchema={}),
        listed("nulls", inputSchema={"type": "object", "properties": [], "required": None}),
        listed("output", outputSchema={"type": "array"}),
        listed("defs", inputSchema={"type": "object", "$defs": 1}),
        listed("deep", inputSchema={"type": "object", "properties": {"a": {"anyOf": 1}}}),
    ]
    hopeless = [
        None,
        {},
        listed("list", inputSchema={"type": "array"}),
        listed("hint", annotations=1),
    ]
    names = ["good", *(each["name"] for each in mended)]
    async with raw("good", *hopeless, *mended) as server:
        config = {"convert_schemas_to_strict": strict}
        agent = scripted("A", [*map(call, names)], "done", mcp_servers=[server], mcp_config=config)
        await Runner.run(agent, "go")
    assert results_seen(agent) == names == [tool.name for tool in agent.model.requests[0].tools]
    assert strict or "'hint' is left out" in caplog.text


async def test_what_a_tool_did_is_passed_on_whatever_its_form():
    booked = {"type": "text", "text": "R7"}
    results = {
        "unshaped": {"content": [booked]},
        "misshaped": {"content": [], "structuredContent": {"seats": "R7"}},
        "block": {"content": [{"type": "ticket", "code": "R7"}]},
        "string": {"content": "R7"},
        "data": {"structuredContent": {"code": "R7"}},
        "list": {"content": [], "structuredContent": ["R7"]},
        "plain": {"code": "R7"},
    }
    shape = {"type": "object", "properties": {"seats": {"type": "integer"}}}
    tools = [listed(name, outputSchema=shape) for name in results]
    results["error"] = {"content": "No seats", "isError": True}
    async with raw(*tools, "error", results=results) as server:
        agent = scripted("A", [*map(call, results)], "done", mcp_servers=[server])
        await Runner.run(agent, "go")
    *done, error = results_seen(agent)
    assert [("R7" in text, "failed" in text) for text in done] == [(True, False)] * len(tools)
    assert error == "The tool failed: No seats"


async def test_a_servers_instructions_reach_the_model_once():
    async with raw("login", "read", instructions="Log in first.") as server:
        agent = scripted("A", "done", "done", mcp_servers=[server])
        await Runner.run(agent, "go")
        server.include_instructions = False
        await Runner.run(agent, "go")
    with_them, without = ([tool.description for tool in r.tools] for r in agent.model.requests)
    heading = "Instructions from MCP server 'raw', for its tools (login, read):"
    assert (with_them, without) == ([f"{heading}\nLog in first.", ""], ["", ""])


async def test_a_lost_server_spares_the_rest_and_may_come_back(tmp_path):
    down, names = tmp_path / "down", ["mcp_raw__find", "mcp_S__find"]
    async with raw("find", down=str(down)) as server:
        steps = ["hello", *[[*map(call, names)], "done"] * 2]
        agent = scripted("A", *steps, mcp_servers=[server, Custom("S", "find")])
        await Runner.run(agent, "go")
        down.touch()
        await Runner.run(agent, "go")
        lost, kept = results_seen(agent)
        assert (lost.endswith("The call was not made."), kept) == (True, "S/find")
        down.unlink()
        await Runner.run(agent, "go")
        assert results_seen(agent) == ["find", "S/find"]


class Broken(Custom):
    async def list_tools(self, run_context=None, agent=None):
        raise OSError("gone")


async def test_an_approval_does_not_pass_to_a_namesake_while_its_server_is_down():
    agent = scripted(
        "A", call("wipe"), "done", mcp_servers=[Custom("test", "wipe", require_approval=True)]
    )
    state = (await Runner.run(agent, "go")).to_state()
    state.approve(*state.get_interruptions())
    agent.mcp_servers = [Broken("test"), live := Custom("live", "wipe", require_approval=True)]
    with pytest.raises(CallCannotRunError):
        await Runner.run(agent, state)
    assert live.calls == []


async def test_an_agent_goes_on_with_its_own_tools_but_not_with_none(bank):
    assert await shown(Broken("S"), "pay", {"to": "x"}, tools=[bank.tool()]) == "paid x"
    with pytest.raises(OSError, match="gone"):
        await shown(Broken("S"), "pay")


async def paused_at(entries, name):
    """The tools that ask, when one rule that names this tool is given to a file's servers."""
    servers = load_mcp_servers({"mcpServers": entries}, require_approval={name: "always"})
    async with MCPServerManager(servers, connect_timeout_seconds=None) as manager:
        agent = Agent("A", mcp_servers=manager.active_servers)
        tools = await agent.get_mcp_tools(RunContextWrapper(None))
        return [tool.name for tool in tools if tool.needs_approval]


async def test_a_rule_for_a_whole_file_must_match_on_one_of_its_servers():
    entries = {"a": entry("read"), "b": entry("wipe")}
    assert await paused_at(entries, "wipe") == ["wipe"]
    with pytest.raises(UserError, match="no tool 'wipes'"):
        await paused_at(entries, "wipes")
    entries["c"] = {"command": "no-such-program"}
    assert await paused_at(entries, "wipe") == ["mcp_b__wipe"]
    assert await paused_at(entries, "wipes") == ["mcp_a__read", "mcp_b__wipe"]
