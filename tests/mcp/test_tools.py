"""How a server's tools look to a model and to the engine."""

import json
import re
from contextlib import nullcontext
from itertools import permutations

import pytest
from mcp import MCPError, types

from agents import (
    Agent,
    Conversation,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    UserError,
    function_tool,
    tool_input_guardrail,
    tool_output_guardrail,
)
from agents.exceptions import CallCannotRunError, ToolError
from agents.mcp import MCPServerStdio, MCPServerStreamableHttp, MCPUtil
from agents.mcp.naming import offered_names
from agents.stores import MemoryStore
from tests.mcp.helpers import Custom, shown, text_result, tool
from tests.support.scripted import call, results_seen, scripted

CONTEXT = RunContextWrapper(None)


async def offered(*servers, **fields):
    """Each name that is offered, and the server and tool that answer to it."""
    tools = await Agent("A", mcp_servers=list(servers), **fields).get_mcp_tools(CONTEXT)
    return {each.name: await each.on_invoke_tool(CONTEXT, "{}") for each in tools}


async def test_only_names_that_clash_take_their_servers(bank):
    docs = Custom("docs", "search", "read", "pay", "transfer_to_b", "final_output")
    own = {"tools": [bank.tool(is_enabled=False)], "handoffs": [Agent("B")]}
    assert await offered(docs, Custom("web", "search"), docs, **own) == {
        "mcp_docs__search": "docs/search",
        "read": "docs/read",
        "mcp_docs__pay": "docs/pay",
        "mcp_docs__transfer_to_b": "docs/transfer_to_b",
        "mcp_docs__final_output": "docs/final_output",
        "mcp_web__search": "web/search",
    }
    always = {"include_server_in_tool_names": True}
    assert await offered(Custom("web", "get"), mcp_config=always) == {"mcp_web__get": "web/get"}


async def test_awkward_names_are_legal_distinct_and_independent_of_order():
    names = ["a.b", "a/b", "a_b", "検索", "x" * 100, "x" * 101, "", "mcp_two__a_b"]
    outcomes = [
        await offered(*(Custom(server, *names[::step]) for server in servers))
        for servers in permutations(["one", "two", "o n e", "o_n_e"])
        for step in (1, -1)
    ]
    assert len(set(outcomes[0].values())) == 4 * len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in outcomes[0])
    assert all(outcome == outcomes[0] for outcome in outcomes)


async def test_servers_of_one_name_are_told_apart_the_same_way_in_every_process():
    servers = [MCPServerStdio({"command": "npx", "args": [package]}) for package in "ab"]
    assert offered_names([(server, "search") for server in servers], (), ()) == [
        "mcp_stdio__npx__search_5900a9b9",
        "mcp_stdio__npx__search_4cefc2ce",
    ]
    with pytest.raises(UserError, match="Give each server a name"):
        await offered(Custom("same", "search"), Custom("same", "search"))


@pytest.mark.parametrize(("names", "ran"), [(["live", "test"], ["live"]), (["test"], [])])
async def test_a_saved_approval_runs_the_tool_that_was_approved_or_nothing(names, ran):
    def servers(names):
        return [Custom(name, "wipe", require_approval="always") for name in names]

    agent = scripted("A", call("mcp_live__wipe"), mcp_servers=servers(["test", "live"]))
    saved = (await Runner.run(agent, "go")).to_state().to_string()
    assert not any(server.calls for server in agent.mcp_servers)

    agent = scripted("A", "done", mcp_servers=servers(names))
    state = await RunState.from_string(agent, saved)
    state.approve(*state.get_interruptions())
    with nullcontext() if ran else pytest.raises(CallCannotRunError):
        await Runner.run(agent, state)
    assert [server.name for server in agent.mcp_servers if server.calls] == ran


async def only_writes(context, agent, tool):
    return context.context == "guest" and agent.name == "A" and tool.name == "fs.write"


@pytest.mark.parametrize(
    ("setting", "paused"),
    [
        ("always", ["read", "fs_write"]),
        (True, ["read", "fs_write"]),
        ("never", []),
        (None, []),
        ({"fs.write": "always", "read": "never"}, ["fs_write"]),
        ({"always": {"tool_names": ["read"]}, "never": {"tool_names": ["fs.write"]}}, ["read"]),
        (only_writes, ["fs_write"]),
        ({"never": {"tool_names": ["read"]}}, ["fs_write"]),
        (lambda *_: False, []),
        (lambda *_: None, ["read", "fs_write"]),
        (lambda *_: "", ["read", "fs_write"]),
    ],
)
async def test_approval_settings(setting, paused):
    server = Custom("S", "read", "fs.write", require_approval=setting)
    agent = scripted("A", [call("read"), call("fs_write")], "done", mcp_servers=[server])
    result = await Runner.run(agent, "go", context="guest")
    assert [item.name for item in result.interruptions] == paused
    assert len(server.calls) == 2 - len(paused)


@pytest.mark.parametrize(
    "setting",
    [
        "Always",
        ["write"],
        {"write": "yes"},
        {"always": ["write"]},
        {"always": {"tool_names": "write"}},
        {"alway": {"tool_names": ["write"]}},
        {"always": {"tool_names": ["write"]}, "never": {"tool_names": ["write"]}},
    ],
)
def test_a_mistaken_approval_setting_is_refused(setting):
    with pytest.raises(UserError, match="require_approval"):
        Custom("S", require_approval=setting)


def test_a_rule_with_no_agent_to_judge_asks():
    server = Custom("S", require_approval=lambda *_: False)
    assert MCPUtil.to_function_tool(tool("a"), server, False).needs_approval is True


async def test_guardrails_apply_to_each_tool():
    def refuse(data):
        return ToolGuardrailFunctionOutput.reject_content("no")

    before = Custom("S", "a", tool_input_guardrails=[tool_input_guardrail(refuse)])
    after = Custom("S", "a", tool_output_guardrails=[tool_output_guardrail(refuse)])
    assert [await shown(before, "a"), await shown(after, "a")] == ["no", "no"]
    assert [len(before.calls), len(after.calls)] == [0, 1]


@pytest.mark.parametrize(
    "arguments", ["[1]", "{", '{"x": 1, "x": 2}', '{"x": NaN}', r'{"x": "\ud800"}']
)
async def test_malformed_arguments_reach_neither_a_reviewer_nor_the_server(arguments):
    server = Custom("S", "a", require_approval="always")
    assert (await shown(server, "a", arguments)).startswith("Invalid arguments.")
    assert server.calls == []


async def test_failures():
    def broken(**options):
        return Custom("S", "a", result=MCPError(types.INTERNAL_ERROR, "jammed"), **options)

    by_agent = {"mcp_config": {"failure_error_function": lambda *_: "agent's words"}}
    assert await shown(broken(), "a") == "The tool failed: MCP server 'S' answered: jammed"
    assert await shown(broken(), "a", **by_agent) == "agent's words"
    assert await shown(broken(failure_error_function=lambda *_: "own"), "a", **by_agent) == "own"
    with pytest.raises(ToolError, match="jammed"):
        await shown(broken(failure_error_function=None), "a")
    assert "secret" not in await shown(Custom("S", "a", result=OSError("secret")), "a")


@pytest.mark.parametrize("options", [{}, {"failure_error_function": None}])
async def test_an_error_result_goes_to_the_model_and_is_no_answer(options):
    result = text_result("No such city", is_error=True, structured_content={"x": 1})
    server = Custom("S", "a", result=result, use_structured_content=True, **options)
    told = await shown(server, "a", tool_use_behavior="stop_on_first_tool")
    assert told == 'The tool failed: No such city\n{"x": 1}'
    assert await MCPUtil.invoke_mcp_tool(server, tool("a"), CONTEXT, "") == told


def blob(mime_type, data="AAAA"):
    contents = types.BlobResourceContents(uri="x:b", mime_type=mime_type, blob=data)
    return types.EmbeddedResource(resource=contents)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ([blob("text/csv", "YSxi")], "a,b"),
        ([types.TextContent(text="a"), types.TextContent(text="b")], "a\nb"),
        ([types.AudioContent(data="AAAA", mime_type="audio/wav")], "[Left out: audio/wav data.]"),
        (
            [types.EmbeddedResource(resource=types.TextResourceContents(uri="x:t", text="hi"))],
            "[x:t]\nhi",
        ),
        ([blob("image/svg+xml")], "[Left out: image/svg+xml data.]"),
        ([blob("image/gif")], [{"type": "input_image", "image_url": "data:image/gif;base64,AAAA"}]),
        (
            [types.ResourceLink(name="n", uri="x:l")],
            '{"name":"n","uri":"x:l","type":"resource_link"}',
        ),
    ],
)
async def test_content(content, expected):
    result = types.CallToolResult(content=content)
    assert await shown(Custom("S", "a", result=result), "a") == expected
    result.structured_content = {"é": 1}
    structured = Custom("S", "a", result=result, use_structured_content=True)
    assert json.loads(await shown(structured, "a")) == {"é": 1}


@pytest.mark.parametrize(
    ("texts", "structured", "expected"),
    [
        ([], {"é": 1}, '{"é": 1}'),
        (["Found 1."], {"é": 1}, 'Found 1.\n{"é": 1}'),
        (['{ "a":1 }'], {"a": 1}, '{ "a":1 }'),
        (["7"], {"result": 7}, "7"),
        (["7"], {"result": "7"}, "7"),
        (["a", "b"], {"result": ["a", "b"]}, "a\nb"),
    ],
)
async def test_structured_content_arrives_once(texts, structured, expected):
    content = [types.TextContent(text=text) for text in texts]
    result = types.CallToolResult(content=content, structured_content=structured)
    assert await shown(Custom("S", "a", result=result), "a") == expected


@pytest.mark.parametrize(
    ("field", "is_strict"),
    [
        ({"type": "integer"}, True),
        ({"type": "object"}, False),
        ({"type": ["object", "null"], "properties": {}}, False),
        ({"$ref": "#/properties/other"}, False),
    ],
)
async def test_schemas_are_strict_only_where_that_is_sound(field, is_strict):
    schema = {"type": "object", "properties": {"x": field}}
    server = Custom("S", tool("a", input_schema=schema))
    made = MCPUtil.to_function_tool(server.tools[0], server, True)
    await made.on_invoke_tool(CONTEXT, '{"x": null}')
    assert made.strict_json_schema is is_strict
    assert server.calls == [("a", {} if is_strict else {"x": None})]
    assert server.tools[0].input_schema == {"type": "object", "properties": {"x": field}}


async def test_tools_fetched_by_hand_keep_their_hints():
    hints = types.ToolAnnotations(idempotent_hint=True)
    server = Custom("S", "a", tool("b", annotations=hints))
    tools = await MCPUtil.get_function_tools(server, False, CONTEXT, Agent("A"))
    assert [each.idempotent for each in tools] == [False, True]
    assert tools[0].params_json_schema == {"type": "object", "properties": {}}
    agent = scripted("A", call("b"), "done", tools=tools)
    await Runner.run(agent, "go")
    assert results_seen(agent) == ["S/b"]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"mcp_servers": [{"command": "x"}]}, "load_mcp_servers"),
        ({"mcp_servers": [Custom("S")], "mcp_config": {"strict": True}}, "has no 'strict'"),
    ],
)
async def test_mistakes_in_the_agent(fields, problem):
    with pytest.raises(UserError, match=problem):
        await Runner.run(scripted("A", "unreached", **fields), "go")


@pytest.mark.parametrize("name", ["fs_write", "mcp_S__fs_write"])
@pytest.mark.parametrize("offered", ["fs_write", "mcp_S__fs_write"])
async def test_approval_may_be_required_by_an_offered_name(name, offered, caplog):
    server = Custom("S", "fs.write", require_approval={name: "always"})
    config = {"include_server_in_tool_names": offered != "fs_write"}
    agent = scripted("A", call(offered), "done", mcp_servers=[server], mcp_config=config)
    assert [item.name for item in (await Runner.run(agent, "go")).interruptions] == [offered]
    assert (server.calls, caplog.messages) == ([], [])


async def test_an_approval_rule_for_no_tool_stops_the_run():
    server = Custom("S", "read", "delete", require_approval={"delet": "always"})
    with pytest.raises(UserError, match=r"no tool 'delet'.*Did you mean 'delete'\?"):
        await shown(server, "delete")
    assert server.calls == []
    assert MCPUtil.to_function_tool(server.tools[1], server, False).needs_approval is True


async def test_a_tool_that_a_rule_names_may_go_away():
    server = Custom("S", "read", "delete", require_approval={"delete": "always"})
    await shown(server, "read")
    del server.tools[1]
    assert await shown(server, "read") == "S/read"


def wiping(place, ran):
    if place != "here":
        server = Custom(place, "wipe", require_approval="always")
        server.calls = ran
        return {"mcp_servers": [server]}
    wipe = function_tool(lambda: ran.append("here"), name_override="wipe", needs_approval=True)
    return {"tools": [wipe]}


@pytest.mark.parametrize(("first", "then"), [*permutations(["staging", "production", "here"], 2)])
async def test_an_approval_is_for_one_server(first, then):
    ran = []
    state = (await Runner.run(scripted("A", call("wipe"), **wiping(first, ran)), "go")).to_state()
    state.approve(*state.get_interruptions())
    agent = scripted("A", "done", **wiping(then, ran))
    with pytest.raises(CallCannotRunError, match="was approved for"):
        await Runner.run(agent, await RunState.from_string(agent, state.to_string()))
    assert ran == []


@pytest.mark.parametrize(("then", "runs"), [("staging", 2), ("production", 1), ("here", 1)])
async def test_so_is_one_that_is_to_hold_for_later_calls(then, runs):
    ran, store = [], MemoryStore()
    agent = scripted("A", call("wipe"), "done", **wiping("staging", ran))
    chat = Conversation(agent, "c", store=store)
    await chat.approve((await chat.send("go")).interruptions[0].call_id, always=True)
    await chat.resume()
    agent = scripted("A", call("wipe"), "done", **wiping(then, ran))
    result = await Conversation(agent, "c", store=store).send("again")
    assert (len(ran), len(result.interruptions)) == (runs, 2 - runs)


@pytest.mark.parametrize("named", ["wipe", "mcp_S__wipe"])
async def test_a_runs_list_of_approvals_reaches_a_tool_that_a_clash_has_renamed(named):
    servers = [Custom("S", "wipe"), Custom("T", "wipe")]
    agent = scripted("A", call("mcp_S__wipe"), mcp_servers=servers)
    result = await Runner.run(agent, "go", run_config=RunConfig(needs_approval=[named]))
    assert (len(result.interruptions), servers[0].calls) == (1, [])


def test_servers_with_no_name_are_told_apart_by_where_they_are():
    def served(kind, **params):
        return MCPUtil.to_function_tool(tool("wipe"), kind(params), False)._served

    commands = [served(MCPServerStdio, command="npx", args=[each]) for each in ("test", "live")]
    paths = "/test?key=s3cret", "/live?key=s3cret", "/live?key=newer"
    test, live, rotated = (served(MCPServerStreamableHttp, url=f"http://h{p}") for p in paths)
    assert len({*commands, test, live}) == 4
    assert live == rotated
    assert "live" not in str([commands, live])
