"""What is sent."""

import dataclasses
from types import SimpleNamespace

import openai
import pytest
from openai.types.shared import Reasoning as ReasoningSettings
from pydantic import BaseModel

from agents import Agent, OpenAIChatCompletionsModel, Runner
from agents._core.hosted_tools import FileSearchTool, WebSearchTool
from agents.agent_output import AgentOutputSchema
from agents.exceptions import UserError
from agents.history import History
from agents.messages import Message, Reasoning, ToolCall, ToolResult
from agents.model_settings import ModelSettings
from agents.models import chat_rules, openai_responses
from agents.tool import function_tool
from tests.models.asking import after, ask, both_apis, both_ways, request
from tests.support.wire import call, say

IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AA==", "detail": "low"}
FILE = {"type": "input_file", "file_data": "data:application/pdf;base64,AA==", "filename": "a.pdf"}
CHAT_IMAGE = {"type": "image_url", "image_url": {"url": IMAGE["image_url"], "detail": "low"}}
CHAT_FILE = {"type": "file", "file": {"file_data": FILE["file_data"], "filename": "a.pdf"}}


@pytest.fixture
def pay():
    @function_tool
    def pay(to: str) -> str:
        """Pay someone."""
        return to

    return pay


async def sent(wire, api, asked, streamed=False):
    wire.script(say("ok"))
    await ask(wire.model(api=api), asked, streamed)
    return wire.requests()[0]


async def test_a_plain_request_holds_nothing_unasked(wire):
    asked = request(instructions="Be brief.", tool_choice="required", parallel_tool_calls=True)
    hi = {"role": "user", "content": "hi"}
    assert await sent(wire, "chat", asked) == {
        "model": "scripted",
        "messages": [{"role": "system", "content": "Be brief."}, hi],
    }
    assert await sent(wire, "responses", asked) == {
        "model": "scripted",
        "instructions": "Be brief.",
        "input": [hi],
    }


SHARED = {
    "temperature": 0,
    "top_p": 0.5,
    "parallel_tool_calls": False,
    "metadata": {"a": "b"},
    "store": False,
    "prompt_cache_retention": "24h",
    "prompt_cache_options": {"mode": "explicit"},
    "top_logprobs": 2,
}
CHAT_ONLY = {"frequency_penalty": 0.1, "presence_penalty": 0.2}
RESPONSES_ONLY = {"truncation": "auto", "context_management": [{"type": "compaction"}]}
RENAMED = {
    "max_tokens": 50,
    "tool_choice": "pay",
    "verbosity": "low",
    "reasoning": ReasoningSettings(effort="high", summary="auto"),
    "response_include": ["reasoning.encrypted_content"],
}
EVERY = SHARED | CHAT_ONLY | RESPONSES_ONLY | RENAMED


def test_no_setting_goes_untested():
    elsewhere = {"include_usage", "preserve_raw_usage", "retry", "timeout", "idle_timeout"}
    names = {f.name for f in dataclasses.fields(ModelSettings) if not f.name.startswith("extra_")}
    assert names == EVERY.keys() | elsewhere


async def test_settings_on_chat(wire, pay):
    body = await sent(wire, "chat", request(tools=[pay], **EVERY))
    del body["model"], body["messages"], body["tools"]
    assert body == SHARED | CHAT_ONLY | {
        "max_tokens": 50,
        "tool_choice": {"type": "function", "function": {"name": "pay"}},
        "verbosity": "low",
        "reasoning_effort": "high",
        "logprobs": True,
    }


async def test_settings_on_responses(wire, pay):
    body = await sent(wire, "responses", request(tools=[pay], **EVERY))
    del body["model"], body["input"], body["tools"]
    assert body == SHARED | RESPONSES_ONLY | {
        "max_output_tokens": 50,
        "tool_choice": {"type": "function", "name": "pay"},
        "text": {"verbosity": "low"},
        "reasoning": {"effort": "high", "summary": "auto"},
        "include": ["reasoning.encrypted_content", "message.output_text.logprobs"],
    }


@both_apis
async def test_extras_reach_the_body_url_and_headers(wire, api, pay):
    asked = request(
        tools=[pay],
        temperature=1,
        extra_args={"seed": 7, "timeout": 30, "extra_body": {"top_k": 4}},
        extra_body={"temperature": 0.3, "tools": []},
        extra_query={"q": "a&b=c"},
        extra_headers={"X-Team": "blue"},
    )
    body = await sent(wire, api, asked)
    assert (body["seed"], body["top_k"], body["temperature"], body["tools"]) == (7, 4, 0.3, [])
    assert not body.keys() & {"timeout", "extra_body"}
    (received,) = wire.received()
    assert received["query"] == {"q": "a&b=c"}
    assert received["headers"]["x-team"] == "blue"
    assert received["headers"]["content-type"] == "application/json"


async def test_a_chat_stream_asks_for_usage_unless_told_not_to(wire):
    assert (await sent(wire, "chat", request(), True))["stream_options"] == {"include_usage": True}
    assert "stream_options" not in await sent(wire, "chat", request(include_usage=False), True)


@both_apis
async def test_tools_and_handoffs_are_offered_as_they_are_now(wire, api, pay):
    way = SimpleNamespace(
        tool_name="transfer_to_b",
        tool_description="B",
        input_json_schema={},
        strict_json_schema=True,
    )
    asked = request(tools=[pay], handoffs=[way])

    async def offered():
        return [tool.get("function", tool) for tool in (await sent(wire, api, asked))["tools"]]

    first, second = await offered()
    assert (first["description"], first["strict"]) == ("Pay someone.", True)
    assert (second["name"], second["parameters"]["type"]) == ("transfer_to_b", "object")
    pay.params_json_schema["properties"]["to"]["enum"] = ["ann"]
    assert (await offered())[0]["parameters"]["properties"]["to"]["enum"] == ["ann"]
    pay.description = "Pay at once."
    assert (await offered())[0]["description"] == "Pay at once."


async def test_native_output_schema(wire):
    class Ticket(BaseModel):
        priority: int

    schema = AgentOutputSchema(Ticket)
    wanted = {"name": "final_output", "strict": True, "schema": schema.json_schema()}
    chat = await sent(wire, "chat", request(output_schema=schema))
    assert chat["response_format"] == {"type": "json_schema", "json_schema": wanted}
    responses = await sent(wire, "responses", request(output_schema=schema))
    assert responses["text"] == {"format": {"type": "json_schema", **wanted}}


async def test_hosted_tools_pass_through_on_responses_only(wire):
    tools = [WebSearchTool(), FileSearchTool(["vs_1"], include_search_results=True)]
    body = await sent(wire, "responses", request(tools=tools, tool_choice="web_search"))
    assert body["tools"] == [tool.definition() for tool in tools]
    assert body["tool_choice"] == {"type": "web_search"}
    assert body["include"] == ["file_search_call.results"]
    with pytest.raises(UserError, match="WebSearchTool needs the Responses API"):
        await sent(wire, "chat", request(tools=tools))


@both_ways
@pytest.mark.parametrize(
    ("name", "field"),
    [("previous_response_id", "previous_response_id"), ("conversation_id", "conversation")],
)
async def test_history_held_by_the_server(wire, name, field, streamed):
    asked = request(history=History.continuing([ToolResult("c1", "paid")]), **{name: "x1"})
    body = await sent(wire, "responses", asked, streamed)
    assert body[field] == "x1"
    assert body["input"] == [{"type": "function_call_output", "call_id": "c1", "output": "paid"}]
    with pytest.raises(UserError, match=name):
        await sent(wire, "chat", asked, streamed)


async def test_images_and_files_in_input(wire):
    parts = [{"type": "input_text", "text": "See"}, IMAGE, FILE]
    asked = request([{"role": "user", "content": parts}])
    assert (await sent(wire, "responses", asked))["input"][0]["content"] == parts
    chat = (await sent(wire, "chat", asked))["messages"][0]["content"]
    assert chat == [{"type": "text", "text": "See"}, CHAT_IMAGE, CHAT_FILE]


async def test_images_and_files_in_tool_results(wire):
    parts = [{"type": "input_text", "text": "Found"}, IMAGE, FILE]
    items = [ToolCall("a", "f", "{}"), ToolCall("b", "f", "{}")]
    asked = request(history=History.of([*items, ToolResult("a", parts), ToolResult("b", "none")]))
    assert (await sent(wire, "responses", asked))["input"][2]["output"] == parts
    _, first, second, attached = (await sent(wire, "chat", asked))["messages"]
    assert first["content"].startswith("Found") and second["content"] == "none"
    assert attached["role"] == "user" and attached["content"][1:] == [CHAT_IMAGE, CHAT_FILE]


@pytest.mark.parametrize(
    "part", [{"type": "input_image", "file_id": "f"}, {"type": "input_file", "file_url": "u"}]
)
async def test_chat_refuses_attachments_that_it_cannot_carry(wire, part):
    with pytest.raises(UserError, match="OpenAIResponsesModel"):
        await sent(wire, "chat", request([{"role": "user", "content": [part]}]))


async def test_text_around_calls_makes_one_chat_message(wire):
    said = [Message("assistant", text) for text in ("Earlier.", "Looking.", "And more.")]
    items = [*said[:2], ToolCall("a", "f", "{}"), said[2], ToolCall("b", "f", "{}")]
    first, second, *results = (await sent(wire, "chat", request(history=History.of(items))))[
        "messages"
    ]
    assert (first["content"], second["content"]) == ("Earlier.", "Looking.\n\nAnd more.")
    assert [c["id"] for c in second["tool_calls"]] == [r["tool_call_id"] for r in results]


async def test_an_assistant_message_always_has_its_type_on_responses(wire):
    body = await sent(wire, "responses", request([{"role": "assistant", "content": "Hello."}]))
    assert body["input"] == [{"type": "message", "role": "assistant", "content": "Hello."}]


async def test_item_ids_are_sent_only_with_their_reasoning(wire):
    thought = Reasoning(id="rs_1", extra={"encrypted_content": "sealed"})
    said = Message("assistant", "One.", id="msg_1", extra={"phase": "final_answer"})
    items = [thought, said, Message("user", "More"), Message("assistant", "Two.", id="msg_2")]
    body = await sent(wire, "responses", request(history=History.of(items)))
    assert [item.get("id") for item in body["input"]] == ["rs_1", "msg_1", None, None]
    assert body["input"][0]["encrypted_content"] == "sealed"
    assert body["input"][1]["phase"] == "final_answer"


async def test_placeholder_ids_from_an_old_session_are_not_sent(wire):
    stored = [
        {"type": "reasoning", "id": "__fake_id__", "summary": [], "provider_data": {"model": "m"}},
        {"type": "message", "id": "__fake_id__", "role": "assistant", "content": "Hello."},
    ]
    (item,) = (await sent(wire, "responses", request(stored)))["input"]
    assert item["role"] == "assistant" and "id" not in item


@pytest.mark.parametrize(("first", "second"), [("chat", "responses"), ("responses", "chat")])
async def test_a_conversation_changes_api(wire, first, second):
    wire.script({**say("Paying."), **call("pay", id="c1")}, say("Paid."))
    history = after(await ask(wire.model(api=first)), ToolResult("c1", "ok"))
    reply = await ask(wire.model(api=second), request(history=history))
    assert reply.items[0].text == "Paid."
    assert "Paying." in str(wire.requests()[1])


@both_apis
async def test_each_exchange_is_encoded_once(wire, api, monkeypatch):
    module = chat_rules if api == "chat" else openai_responses
    encoded, elements = [], module.elements
    monkeypatch.setattr(
        module, "elements", lambda values: encoded.extend(values) or elements(values)
    )
    history = History()
    for number in range(5):
        history = history.plus([Message("user", f"message {number}")])
        await ask(wire.model(api=api), request(history=history))
    assert [message["content"] for message in encoded] == [f"message {n}" for n in range(5)]


@both_apis
async def test_histories_that_grew_from_one_are_sent_apart(wire, api):
    shared = History.of([Message("user", "hi")])
    await ask(wire.model(api=api), request(history=shared, instructions="Be brief."))
    left, right = (shared.plus([Message("user", side)]) for side in ("left", "right"))
    cut = dataclasses.replace(left, exchanges=left.exchanges[1:])
    wire.script()
    for history in (left, right, shared, cut, left):
        await ask(wire.model(api=api), request(history=history))
    seen = [[m["content"] for m in b.get("messages", b.get("input"))] for b in wire.requests()]
    assert seen == [["hi", "left"], ["hi", "right"], ["hi"], ["left"], ["hi", "left"]]


@both_apis
async def test_awkward_text_survives(wire, api):
    text = 'a "quote", \\, \x00, \u2028, 销售 and 🙂'
    body = await sent(wire, api, request(text + "\ud83d"))
    assert body.get("messages", body.get("input"))[0]["content"] == text + "?"


async def test_only_a_users_own_client_describes_the_machine(wire):
    wire.script(say("a"), say("b"))
    async with openai.AsyncOpenAI(api_key="none", base_url=wire.url) as client:
        for model in (wire.model(), OpenAIChatCompletionsModel("scripted", client)):
            await Runner.run(Agent("a", model=model), "hi")
    ours, theirs = ({k.lower(): v for k, v in r["headers"].items()} for r in wire.received())
    assert "x-stainless-os" in theirs
    assert ours == {name: value for name, value in theirs.items() if name in ours}
    assert {name for name in ours if name.startswith("x-")} == {
        "x-stainless-read-timeout",
        "x-stainless-retry-count",
    }
    assert {"accept", "accept-encoding", "user-agent", "authorization"} <= ours.keys()


async def test_reasoning_that_a_program_repeats_is_sent_once(wire):
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    said = {"type": "message", "role": "assistant", "id": "msg_1", "content": "Hello."}
    turn = [{"role": "user", "content": "hi"}, thought, said]
    body = await sent(wire, "responses", request(turn * 2))
    assert [item.get("id") for item in body["input"]] == [None, "rs_1", "msg_1", None, None]
