import json

import pytest

from agents import (
    Agent,
    Conversation,
    HostedMCPTool,
    ImageGenerationTool,
    ModelSettings,
    Runner,
    RunState,
    SQLiteSession,
    UserError,
    function_tool,
)
from agents.history import History
from agents.messages import from_input, to_dict
from tests.support.wire import call, say

SERVER = {"server_label": "shop", "server_url": "https://shop.test/k3y", "authorization": "t0ken"}
LISTED = {"type": "mcp_list_tools", "id": "mcpl_1", "server_label": "shop", "tools": []}
REQUEST = {
    "type": "mcp_approval_request",
    "id": "mcpr_" + "7" * 50,
    "server_label": "shop",
    "name": "orders.cancel",
    "arguments": '{"order": 7}',
}
ANSWER = {"type": "mcp_approval_response", "approval_request_id": REQUEST["id"]}


def response(*output):
    return {"raw": json.dumps({"id": "resp_1", "status": "completed", "output": output})}


@pytest.fixture
def shopper(wire):
    def make(ask=None, *replies, **fields):
        wire.script(response(LISTED, REQUEST), *replies, say("Done."))
        tools = [HostedMCPTool(SERVER, ask), *fields.pop("tools", ())]
        return Agent("a", model=wire.model(api="responses"), tools=tools, **fields)

    return make


async def test_an_image_is_asked_for_and_returned(wire):
    drawn = {"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": "aGk="}
    wire.script(response(drawn))
    agent = Agent(
        "a",
        model=wire.model(api="responses"),
        tools=[ImageGenerationTool({"quality": "low"})],
        model_settings=ModelSettings(tool_choice="image_generation"),
    )
    result = await Runner.run(agent, "A lamp")
    [sent] = wire.requests()
    assert sent["tools"] == [{"type": "image_generation", "quality": "low"}]
    assert sent["tool_choice"] == {"type": "image_generation"}
    assert result.new_items[0].raw_item.result == "aGk="


async def test_a_callback_approves_and_the_history_keeps_openais_form(wire, shopper):
    def ask(request):
        return {"approve": (request.data.name, request.ctx_wrapper.context) == ("orders.cancel", 1)}

    agent, session = shopper(ask, tool_use_behavior="stop_on_first_tool"), SQLiteSession("s")
    result = Runner.run_streamed(agent, "Cancel", context=1, session=session)
    names = [e.name async for e in result.stream_events() if e.type == "run_item_stream_event"]
    assert names[:3] == ["mcp_list_tools", "mcp_approval_requested", "mcp_approval_response"]
    assert result.final_output == "Done."
    wire.script(say("Again."))
    await Runner.run(agent, "More", session=session)
    [sent] = wire.requests()
    assert sent["tools"] == [{"type": "mcp", **SERVER}]
    assert sent["input"][1:4] == [LISTED, REQUEST, ANSWER | {"approve": True}]


@pytest.mark.parametrize(
    ("ask", "reason"),
    [
        (lambda _: {"approve": False, "reason": "Too late."}, "Too late."),
        (lambda _: {"approve": "no"}, "not approved"),
        (lambda _: 1 / 0, "internal error"),
    ],
)
async def test_anything_but_a_yes_refuses(wire, shopper, ask, reason):
    await Runner.run(shopper(ask), "Cancel")
    answer = wire.requests()[1]["input"][-1]
    assert answer["approve"] is False and reason in answer["reason"]


@pytest.mark.parametrize(
    ("decide", "approved"),
    [
        (lambda state, asked: state.approve(asked), True),
        (lambda state, asked: state.reject(asked, rejection_message="Approved."), False),
        (lambda state, asked: state.approve(asked, arguments={"order": 8}), False),
    ],
)
async def test_without_a_callback_the_run_waits_for_a_decision(wire, shopper, decide, approved):
    agent = shopper()
    result = await Runner.run(agent, "Cancel", auto_previous_response_id=True)
    state = await RunState.from_string(agent, result.to_state().to_string())
    [asked] = state.get_interruptions()
    assert (asked.name, asked.raw_item.server_label) == ("orders.cancel", "shop")
    decide(state, asked)
    assert (await Runner.run(agent, state)).final_output == "Done."
    [answer] = wire.requests()[1]["input"]
    assert (ANSWER | {"approve": approved}).items() <= answer.items()


async def test_a_request_is_never_taken_for_a_function_or_another_servers(wire):
    ran = []
    twin = function_tool(lambda: ran.append(1), name_override="mcp_other__pay")
    wire.script(response(REQUEST | {"server_label": "other", "name": "pay"}), say("Done."))
    tools = [HostedMCPTool(SERVER, lambda _: {"approve": True}), twin]
    await Runner.run(Agent("a", model=wire.model(api="responses"), tools=tools), "Pay")
    assert not ran and wire.requests()[1]["input"][-1]["approve"] is False


async def test_another_provider_is_shown_a_valid_history(wire, shopper):
    other = Agent("b", model=wire.model(api="chat"))
    agent = shopper(lambda _: {"approve": True}, call("transfer_to_b"), handoffs=[other])
    assert (await Runner.run(agent, "Cancel")).final_output == "Done."
    assert "mcp_approval" not in json.dumps(wire.requests()[2])


async def test_the_servers_secrets_are_not_stored_or_printed(shopper):
    agent = shopper(lambda _: {"approve": True})
    chat = Conversation(agent)
    await chat.send("Cancel")
    kept = f"{await chat.export()}{agent.tools}"
    assert "shop" in kept and "t0ken" not in kept and "k3y" not in kept


def test_a_server_needs_a_label():
    with pytest.raises(UserError, match="server_label"):
        HostedMCPTool({"server_url": "https://shop.test"})


def test_a_history_never_pairs_an_approval_with_half_of_a_function_call():
    asked = {"type": "function_call", "call_id": REQUEST["id"], "name": "f", "arguments": "{}"}
    told = {"type": "function_call_output", "call_id": REQUEST["id"], "output": "Gone."}
    _, result = History.of(from_input([asked, ANSWER | {"approve": True}]))
    assert to_dict(result)["type"] == "function_call_output"
    for items in ([REQUEST, told], [REQUEST]):
        _, answer = History.of(from_input(items))
        assert (ANSWER | {"approve": False}).items() <= to_dict(answer).items()
