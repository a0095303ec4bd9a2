"""Questions, late results and staff: for callers of our server, and from servers that we call."""

import asyncio
from typing import Annotated, Literal

import pytest
from mcp import Client, types
from mcp.client._memory import InMemoryTransport
from mcp.server import MCPServer
from mcp.server.mcpserver import Elicit, Resolve
from pydantic import BaseModel

from agents import (
    Agent,
    Budget,
    Conversation,
    Deferred,
    Human,
    InputGuardrail,
    RunConfig,
    function_tool,
)
from agents.exceptions import InvalidEditError
from agents.mcp import MCPServerStdio, MCPServerStreamableHttp, MCPService
from agents.nesting.questions import harmless_schema
from agents.serving import running
from agents.stores import SQLiteStore
from tests.mcp.helpers import in_process, shown, text_result, tool
from tests.mcp.served import ask, both_protocols, error_of, said, tools_of
from tests.support.scripted import call, results_seen, scripted, trips_on


class Shirt(BaseModel):
    size: Literal["S", "M"]
    note: str | None = None


class Order(BaseModel):
    shirt: Shirt


def ordering(began, **options):
    @function_tool
    def order():
        began.append(1)
        return Deferred(**options)

    return order


def filling_in(*contents, forms):
    replies = iter(contents)

    async def on_question(context, params):
        forms.append(params)
        content = next(replies)
        return types.ElicitResult(action="accept" if content else "decline", content=content)

    return on_question


@both_protocols
@pytest.mark.parametrize(
    ("kind", "fields", "content", "told"),
    [
        (int, {"answer": "integer"}, {"answer": 2}, "2"),
        (list[Literal["a", "b"]], {"answer": "array"}, {"answer": ["b"]}, '["b"]'),
        (Shirt, {"size": "string", "note": "string"}, {"size": "M"}, '{"size": "M"}'),
        (
            Order,
            {"answer": "string"},
            {"answer": '{"shirt": {"size": "M"}}'},
            '{"shirt": {"size": "M"}}',
        ),
    ],
)
async def test_a_question_is_a_form(mode, kind, fields, content, told):
    began, forms = [], []
    order = ordering(began, question="Which?", answer_type=kind)
    agent = scripted("A", call("order"), "Ordered.", tools=[order])
    options = {"mode": mode, "elicitation_callback": filling_in(content, forms=forms)}
    assert said(await ask(MCPService(agent), "a", {"input": "Go"}, **options)) == "Ordered."
    [form] = forms
    types_of = {name: each["type"] for name, each in form.requested_schema["properties"].items()}
    assert (form.message, types_of, results_seen(agent), began) == ("Which?", fields, [told], [1])


@both_protocols
@pytest.mark.parametrize(
    ("answers", "code"),
    [(["XL", "M"], None), (["XL"] * 3, "invalid_arguments"), ([None], "input_declined")],
)
async def test_a_wrong_answer_is_asked_again_and_none_ends_the_call(mode, answers, code):
    began, forms = [], []
    service = tools_of(ordering(began, question="Which?", answer_type=Literal["S", "M"]))
    reply = filling_in(*(each and {"answer": each} for each in answers), forms=forms)
    result = await ask(service, "order", {}, mode=mode, elicitation_callback=reply)
    assert error_of(result) == {"code": code, "tools_ran": True} if code else said(result) == "M"
    assert ["does not fit" in form.message for form in forms] == [False, True, True][: len(answers)]
    assert began == [1]


@pytest.mark.parametrize(
    ("options", "code"), [({"question": "Which?"}, "input_required"), ({}, "result_deferred")]
)
async def test_a_wait_that_nobody_could_end_is_an_error(options, code):
    order = ordering([], **options)
    agent = scripted("A", call("order"), tools=[order])
    for result in (
        await ask(tools_of(order), "order", {}),
        await ask(MCPService(agent), "a", {"input": "Go"}),
    ):
        assert error_of(result) == {"code": code, "tools_ran": True}
        assert options.get("question", "cannot wait") in said(result)


async def test_a_handoff_to_a_human_is_an_error():
    agent = scripted("A", call("transfer_to_tier2", {"reason": "x"}), handoffs=[Human("tier2")])
    result = await ask(MCPService(agent), "a", {"input": "A person"})
    assert error_of(result) == {"code": "human_required", "tools_ran": False}


def official_shop(sold, **options):
    server = MCPServer("Shop")

    def which() -> Elicit[Shirt]:
        return Elicit("Which size?", Shirt)

    @server.tool()
    def order(shirt: Annotated[Shirt, Resolve(which)]) -> str:
        sold.append(shirt.size)
        return f"Sold {shirt.size}"

    class InProcess(MCPServerStdio):
        def create_streams(self):
            return InMemoryTransport(server)

    return InProcess({"command": "unused"}, **options)


@pytest.mark.parametrize(
    ("answer", "sold"), [({"size": "M"}, ["M"]), (None, []), ({"size": "M", "note": "rude"}, [])]
)
async def test_a_servers_question_is_put_to_our_user(tmp_path, answer, sold):
    shop = official_shop(ledger := [], ask_user=True)
    agent = scripted("A", call("order"), "Soon.", "Done.", mcp_servers=[shop])
    agent.input_guardrails = [InputGuardrail(trips_on("rude"))]
    async with shop, SQLiteStore(tmp_path / "desk.db") as store:
        chat = Conversation(agent, "c", store=store)
        [asked] = (await chat.send("A shirt")).deferred
        assert (asked.question, await chat.unresolved()) == ("Which size?", [])
        await chat.send("How long will it take?")
        with pytest.raises(InvalidEditError):
            await chat.answer(asked.call_id, {"size": "XL"})
    async with shop, SQLiteStore(tmp_path / "desk.db") as store:
        later = Conversation(agent, "c", store=store)
        await later.answer(asked.call_id, answer)
        assert ((await later.resume()).final_output, ledger) == ("Done.", sold)
        assert ("Sold M" in str(await later.history())) == bool(sold)


async def test_by_default_a_server_cannot_ask():
    async with official_shop(sold := []) as shop:
        assert ("failed" in await shown(shop, "order"), sold) == (True, [])


def asking_twice(rounds, hang=None):
    async def listed(context, params):
        return types.ListToolsResult(tools=[tool("order")])

    async def called(context, params):
        rounds.append(params.request_state)
        if params.request_state == "2":
            await (hang() if hang else asyncio.sleep(0))
            return text_result(params.input_responses["q"].content["a"])
        form = {"type": "object", "properties": {"a": {"type": "string"}}}
        asked = types.ElicitRequestFormParams(message="?", requested_schema=form)
        return types.InputRequiredResult(
            input_requests={"q": types.ElicitRequest(params=asked)},
            request_state=str(len(rounds)),
        )

    options = {"ask_user": True, "require_approval": "always"}
    return in_process(options, on_list_tools=listed, on_call_tool=called)


async def up_to_the_last_round(server, **options):
    agent = scripted("A", call("order", {}, "o"), "Done.", mcp_servers=[server])
    chat = Conversation(agent, **options)
    await chat.send("Go")
    await chat.approve("o")
    for answer in "xy":
        [asked] = (await chat.resume()).deferred
        await chat.answer(asked.call_id, {"a": answer})
    return chat, agent


async def test_no_round_is_sent_twice_or_counted_as_a_call():
    async with asking_twice(rounds := []) as server:
        config = RunConfig(budgets=[Budget(tool_calls=3)])  # The call, and its two questions.
        chat, agent = await up_to_the_last_round(server, run_config=config)
        await chat.resume()
    assert (rounds, results_seen(agent)) == ([None, "1", "2"], ["y"])


async def test_a_round_that_is_cut_off_is_in_doubt():
    reached = asyncio.Event()

    async def hang():
        reached.set()
        await asyncio.Event().wait()

    async with asking_twice([], hang) as server:
        chat, _ = await up_to_the_last_round(server)
        resuming = asyncio.create_task(chat.resume())
        await reached.wait()
        resuming.cancel()
        await asyncio.wait([resuming])
        assert [each.call_id for each in await chat.unresolved()] == ["o"]


async def test_a_question_passes_from_our_server_through_our_client_to_a_caller():
    far = tools_of(ordering(began := [], question="How many?", answer_type=int))
    async with (
        running(far.http_app()) as url,
        MCPServerStreamableHttp({"url": f"{url}/mcp"}, ask_user=True) as server,
    ):
        relay = MCPService(Agent("Relay", mcp_servers=[server]), expose="tools")
        reply = filling_in({"answer": 3}, forms=[])
        async with Client(relay.server, elicitation_callback=reply) as client:
            assert (said(await client.call_tool("order", {})), began) == ("3", [1])


async def test_an_older_server_is_refused_and_the_model_is_told(monkeypatch):
    monkeypatch.setattr(
        "agents.mcp.connection.Client", lambda *args, **more: Client(*args, mode="legacy", **more)
    )
    async with official_shop(sold := [], ask_user=True) as shop:
        assert ("failed" in await shown(shop, "order"), sold) == (True, [])


def test_a_strangers_schema_has_no_links_patterns_or_cycles():
    fields = {
        "linked": {"$ref": "#/nowhere", "title": "A"},
        "matched": {"type": "string", "pattern": "(a+)+$"},
        "endless": {"$ref": "#/$defs/Node"},
    }
    definitions = {"Node": {"type": "array", "items": {"$ref": "#/$defs/Node"}}}
    kept = harmless_schema({"properties": fields, "$defs": definitions})["properties"]
    assert (kept["linked"], kept["matched"]) == ({"title": "A"}, {"type": "string"})
    assert kept["endless"]["type"] == "array" and "$ref" not in str(kept)
    assert harmless_schema({"type": "nonsense"}) == {}
