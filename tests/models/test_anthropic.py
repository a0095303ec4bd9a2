"""Requests to Anthropic's API, and its replies."""

import asyncio
import base64
import json
import socket

import anthropic
import pytest
from pydantic import BaseModel, Field

from agents import Agent, AgentOutputSchema, Runner, UserError, WebSearchTool, function_tool
from agents.exceptions import IncompleteReplyError, ModelRefusalError
from agents.history import History
from agents.messages import Message, Reasoning, ToolCall, ToolResult
from agents.models import anthropic_history
from agents.models.anthropic_model import AnthropicModel
from tests.models.asking import after, ask, both_ways, calls, request, shown
from tests.support import anthropic_server
from tests.support.anthropic_server import ADAPTIVE, BINDING, KEY, MANUAL
from tests.support.wire import call, drain, say, together

MODEL = AnthropicModel(ADAPTIVE)
TOOLS = [function_tool(lambda: "", name_override=name) for name in "ab"]
RICH = say("Let me see.", thinking=["Hm, so.", None]) | together(call("a", {"x": 1}), call("b"))
RETRY = {"retry": {"backoff": {"initial_delay": 0}}}


async def sent(claude, asked, name=ADAPTIVE):
    await ask(AnthropicModel(name), asked)
    return claude.requests()[-1]


def b64(data):
    return base64.b64encode(data).decode()


@both_ways
async def test_a_reply(claude, streamed):
    claude.script(RICH | {"usage": anthropic_server.OUTPUT_USAGE | {"input_tokens": None}})
    events = []
    reply = await ask(MODEL, request(tools=TOOLS, preserve_raw_usage=True), streamed, events)
    assert [item.kind for item in reply.items] == ["reasoning"] * 2 + ["message", "call", "call"]
    assert [made[1:] for made in calls(reply)] == [("a", '{"x": 1}'), ("b", "{}")]
    assert (reply.model, reply.provider, reply.response_id) == (ADAPTIVE, "anthropic", None)
    assert reply.request_id.startswith("req_") and reply.raw_usage["input_tokens"] == 10
    usage, details = reply.usage, reply.usage.input_tokens_details
    assert (usage.input_tokens, details.cached_tokens, details.cache_write_tokens) == (130, 100, 20)
    assert (usage.output_tokens, usage.output_tokens_details.reasoning_tokens) == (5, 2)
    if streamed:
        assert shown(events) == "Let me see."
        assert shown(events, "response.reasoning_summary_text.delta") == "Hm, so."
        assert shown(events, "response.function_call_arguments.delta") == '{"x": 1}{}'
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        kinds = [event["type"].removeprefix("response.") for event in events]
        assert (kinds[0], kinds[-1]) == ("created", "completed")
        assert kinds.count("output_item.added") == kinds.count("output_item.done") == 5


async def test_the_stand_in_speaks_as_anthropics_own_sdk_expects(claude):
    asked = {"model": ADAPTIVE, "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}
    claude.script(RICH)
    async with anthropic.AsyncAnthropic() as client, client.messages.stream(**asked) as stream:
        content = (await stream.get_final_message()).content
    assert (content[0].thinking, content[2].text) == ("Hm, so.", "Let me see.")
    assert [block.input for block in content[3:]] == [{"x": 1}, {}]
    known = anthropic.types.message_create_params.MessageCreateParamsStreaming.__annotations__
    assert known.keys() >= anthropic_server.FIELDS


@both_ways
async def test_text_in_several_blocks_is_one_answer(claude, streamed):
    claude.script(say("One, ", blocks=[{"type": "text", "text": "two."}]), say(""))
    assert [item.text for item in (await ask(MODEL, streamed=streamed)).items] == ["One, two."]
    assert (await ask(MODEL, streamed=streamed)).items == []


@both_ways
async def test_a_block_of_an_unknown_kind_is_echoed(claude, streamed):
    block = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"q": "x y"}}
    claude.script({"blocks": [block]})
    history = after(await ask(MODEL, streamed=streamed), Message("user", "more"))
    assert (await sent(claude, request(history=history)))["messages"][1]["content"] == [block]


async def test_a_whole_reply_to_a_request_for_a_stream(claude):
    claude.script(say("All at once.", whole=True))
    await ask(MODEL, streamed=True, events=(events := []))
    assert shown(events) == "All at once."


@both_ways
@pytest.mark.parametrize(
    ("stop", "error", "says"),
    [
        ("max_tokens", IncompleteReplyError, "token limit"),
        ("model_context_window_exceeded", IncompleteReplyError, "token limit"),
        ("schema_enforcement_failed", IncompleteReplyError, "schema_enforcement_failed"),
        ("refusal", ModelRefusalError, "Not that"),
    ],
)
async def test_a_reply_that_must_not_be_used(claude, bank, streamed, stop, error, says):
    paying = call("pay", {"to": "x"}) if says != "token limit" else {}
    claude.script(say("So", stop=stop, details={"explanation": "Not that."}) | paying)
    agent = Agent("a", model=MODEL, tools=[bank.tool()])
    with pytest.raises(error, match=says):
        await (drain(Runner.run_streamed(agent, "hi")) if streamed else Runner.run(agent, "hi"))
    assert bank.paid == []


@pytest.mark.parametrize("fault", [{}, {"error": "overloaded_error"}], ids=["cut", "overloaded"])
async def test_a_stream_that_fails_part_way(claude, fault):
    claude.script(failing := say("one two three", cut=5, **fault))
    with pytest.raises(IncompleteReplyError) as raised:
        await ask(MODEL, streamed=True)
    assert raised.value.partial_text == "one two "
    claude.script(failing, say("x", cut=1, error="overloaded_error"), say("again"))
    result = Runner.run_streamed(Agent("a", model=MODEL, model_settings=RETRY), "hi")
    assert (await drain(result)).final_output == "again"


async def test_errors_and_retries_are_the_clients(claude, monkeypatch):
    claude.script({"status": 529}, say("up"), {"status": 529})
    assert (await ask(MODEL)).items[0].text == "up"
    with pytest.raises(anthropic.APIStatusError, match="scripted"):
        await ask(MODEL, request(retry={"max_retries": 0}))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "stale")
    with pytest.raises(anthropic.AuthenticationError):
        await ask(MODEL)


async def test_no_server(claude, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        with pytest.raises(UserError, match="ANTHROPIC_BASE_URL") as raised:
            await ask(MODEL, request(retry={"max_retries": 0}))
    assert isinstance(raised.value, anthropic.APIConnectionError)


def test_a_users_client_serves_one_loop_after_another(claude, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{claude.url}/v1/")
    client = anthropic.AsyncAnthropic(api_key=KEY, base_url=claude.url, default_headers={"A": "1"})
    for model in [AnthropicModel(ADAPTIVE, client), MODEL] * 2:
        asyncio.run(ask(model))
    assert [got["headers"].get("a") for got in claude.received] == ["1", None] * 2
    with pytest.raises(UserError, match="AsyncAnthropic"):
        asyncio.run(ask(AnthropicModel(ADAPTIVE, object())))


@pytest.mark.parametrize("fields", [{"tools": [WebSearchTool()]}, {"conversation_id": "c"}])
async def test_what_needs_responses_is_refused(claude, fields):
    with pytest.raises(UserError, match="Anthropic"):
        await ask(MODEL, request(**fields))


async def test_settings(claude):
    asked = request(
        temperature=0,
        top_p=1,
        verbosity="low",
        metadata={"user_id": "u", "other": "x"},
        extra_args={"stop_sequences": ["END"]},
        extra_headers={"anthropic-beta": "b"},
    )
    body = await sent(claude, asked)
    assert (body["max_tokens"], body["metadata"]) == (16_000, {"user_id": "u"})
    assert body["stop_sequences"] == ["END"] and "stream" not in body
    assert claude.received[-1]["headers"]["anthropic-beta"] == "b"
    assert (await sent(claude, request(max_tokens=64_000)))["stream"] is True


async def test_prompt_caching(claude):
    mark = {"type": "ephemeral"}
    body = await sent(claude, request(instructions="Be brief."))
    assert body["cache_control"] == body["system"][0]["cache_control"] == mark
    body = await sent(claude, request(instructions="Be brief.", prompt_cache_retention="24h"))
    assert body["cache_control"] == body["system"][0]["cache_control"] == mark | {"ttl": "1h"}
    part = {"type": "input_text", "text": "Long.", "prompt_cache_breakpoint": {"mode": "explicit"}}
    marked = [{"role": "user", "content": [part]}]
    asked = request(marked, instructions="Be brief.", prompt_cache_options={"mode": "explicit"})
    body = await sent(claude, asked)
    assert json.dumps(body).count("cache_control") == 1
    assert body["messages"][0]["content"][0]["cache_control"] == mark


@pytest.mark.parametrize(
    ("fields", "choice"),
    [
        ({}, None),
        ({"tool_choice": "required"}, {"type": "any"}),
        ({"tool_choice": "b"}, {"type": "tool", "name": "b"}),
        ({"tool_choice": "none", "parallel_tool_calls": False}, {"type": "none"}),
        ({"parallel_tool_calls": False}, {"type": "auto", "disable_parallel_tool_use": True}),
    ],
)
async def test_tool_choice(claude, fields, choice):
    assert (await sent(claude, request(tools=TOOLS, **fields))).get("tool_choice") == choice
    assert "tool_choice" not in await sent(claude, request(**fields))


@pytest.mark.parametrize(
    ("choice", "offered", "told"), [("b", ["b"], "calling b"), ("required", ["a", "b"], "one of")]
)
async def test_a_model_that_cannot_be_forced_is_told(claude, choice, offered, told):
    body = await sent(claude, request(tools=TOOLS, tool_choice=choice), BINDING)
    assert [tool["name"] for tool in body["tools"]] == offered
    assert told in body["messages"][-1]["content"][0]["text"]


async def test_a_forced_tool_outranks_thinking_by_budget(claude):
    asked = request(tools=TOOLS, tool_choice="a", reasoning={"effort": "low"})
    body = await sent(claude, asked, MANUAL)
    assert body["tool_choice"]["name"] == "a" and "thinking" not in body


async def test_more_tools_than_can_be_strict(claude):
    tools = [function_tool(lambda: "", name_override=f"t{n}") for n in range(30)]
    assert len((await sent(claude, request(tools=tools)))["tools"]) == 30


class Rating(BaseModel):
    stars: int = Field(ge=1, le=5)


class Review(BaseModel):
    ratings: list[Rating]


class Tree(BaseModel):
    branches: list["Tree"]


async def test_native_output(claude):
    settings = {"reasoning": {"effort": "high"}}
    agent = Agent(
        "a", model=MODEL, output_type=Review, output_mode="native", model_settings=settings
    )
    assert (await Runner.run(agent, "hi")).final_output == Review(ratings=[Rating(stars=1)])
    assert claude.requests()[0]["output_config"].keys() == {"effort", "format"}


@pytest.mark.parametrize("kind", [Tree, dict[str, int]])
async def test_a_schema_that_cannot_be_enforced_goes_in_the_prompt(claude, kind):
    schema = AgentOutputSchema(kind)
    body = await sent(claude, request(output_schema=schema))
    assert "output_config" not in body
    assert json.dumps(schema.json_schema()) in body["system"][-1]["text"]


def foreign_call(call_id, arguments="{}"):
    return ToolCall(call_id, "f", arguments, origin="chat:elsewhere")


@pytest.mark.parametrize(
    "items",
    [
        [],
        [Message("user", " \n")],
        [Message("user", [{"type": "input_text", "text": ""}])],
        [Message("system", "Only this.")],
        [Message("assistant", "Welcome!")],
        [Message("user", "a"), Message("assistant", "b"), Message("developer", "c")],
        [Message("user", "a"), Message("assistant", [{"type": "refusal", "refusal": "No."}])],
        [Message("user", "a"), Reasoning("x", origin="responses:x"), foreign_call("functions.f:0")],
        [foreign_call("c", "[1"), Message("assistant", "after"), ToolResult("c", "")],
        [foreign_call("c", '{"n": 1e999}'), foreign_call("c"), Message("user", "stop")],
        [ToolResult("orphan", "x"), Message("user", "\ud83d")],
    ],
)
async def test_any_history_is_accepted(claude, items):
    reply = await ask(MODEL, request(history=History.of(items), instructions=" "))
    assert reply.items[0].text == "done"


async def test_system_messages(claude):
    items = [Message("system", "First."), Message("user", "hi"), Message("developer", "Later.")]
    body = await sent(claude, request(history=History.of(items), instructions="Own."))
    assert [block["text"] for block in body["system"]] == ["Own.", "First."]
    assert [b["text"] for b in body["messages"][1]["content"]] == [
        "<system>",
        "Later.",
        "</system>",
    ]


@pytest.mark.parametrize(
    ("part", "kind", "source"),
    [
        ({"image_url": "data:image/jpg;base64,AA\r\nAA"}, "image", "base64 image/jpeg AAAA"),
        ({"image_url": "https://x.invalid/a.png"}, "image", "url https://x.invalid/a.png"),
        (
            {"file_data": "data:application/pdf;base64,AAAA"},
            "document",
            "base64 application/pdf AAAA",
        ),
        ({"file_data": "AAAA", "filename": "a.png"}, "image", "base64 image/png AAAA"),
        (
            {"file_data": b64(b"\xef\xbb\xbfa,b"), "filename": "a.csv"},
            "document",
            "text text/plain a,b",
        ),
        (
            {"file_data": b64("é".encode("utf-16")), "filename": "a.txt"},
            "document",
            "text text/plain é",
        ),
        ({"file_url": "data:text/plain,a%2Cb"}, "document", "text text/plain a,b"),
        ({"file_url": "https://x.invalid/a.pdf"}, "document", "url https://x.invalid/a.pdf"),
        ({"file_id": "file_1"}, "document", "file file_1"),
    ],
)
async def test_images_and_files_in_input_and_in_results(claude, part, kind, source):
    parts = [{"type": "input_image" if "image_url" in part else "input_file", **part}]
    history = History.of([Message("user", parts), foreign_call("c"), ToolResult("c", parts)])
    asked, _, answered = (await sent(claude, request(history=history)))["messages"]
    (block,) = asked["content"]
    assert (block["type"], " ".join(block["source"].values())) == (kind, source)
    assert answered["content"][0]["content"] == [block]


@pytest.mark.parametrize(
    ("part", "says"),
    [
        ({"type": "input_file", "file_data": "AAAA", "filename": "a.zip"}, "Convert a.zip"),
        ({"type": "input_file", "file_data": "plain!", "filename": "a.txt"}, "not base64"),
        ({"type": "input_image"}, "needs a URL"),
        ({"type": "input_audio"}, "no audio"),
    ],
)
async def test_an_attachment_that_cannot_be_sent(claude, part, says):
    with pytest.raises(UserError, match=says):
        await ask(MODEL, request([{"role": "user", "content": [part]}]))


async def test_each_exchange_is_encoded_once(claude, monkeypatch):
    encoded, encode = [], anthropic_history.encoded_messages
    monkeypatch.setattr(
        anthropic_history, "encoded_messages", lambda items: encoded.append(items) or encode(items)
    )
    claude.script(*[call("a") | {"thinking": ["Hm."]}] * 5, say("done"))
    await Runner.run(Agent("a", model=f"anthropic/{BINDING}", tools=TOOLS), "hi")
    assert [len(items) for items in encoded] == [1] + [3] * 5
