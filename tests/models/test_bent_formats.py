"""Servers that call themselves compatible."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.history import History
from agents.messages import Message, ToolResult, from_dict, to_dict
from agents.models.endpoint import Endpoint
from agents.models.openai_chatcompletions import OpenAIChatCompletionsModel
from agents.models.sse import DONE, SseDecoder
from tests.models.asking import after, ask, both_apis, both_ways, calls, request, shown
from tests.support.wire import chunks, sse, whole

X, Y = '{"to":"x"}', '{"to":"y"}'


def piece(arguments=None, name=None, **labels):
    return {**labels, "function": {"name": name, "arguments": arguments}}


def reply_with(message, streamed, finish="stop"):
    return chunks(message, finish=finish) if streamed else whole(message, finish)


FRAGMENTS = {
    "no index": (
        [piece(X, "pay", id="a"), piece(Y, "pay", id="b")],
        [("a", "pay", X), ("b", "pay", Y)],
    ),
    "index always 0": (
        [
            piece("", "pay", id="a", index=0),
            piece(X, index=0),
            piece("", "pay", id="b", index=0),
            piece(Y, index=0),
        ],
        [("a", "pay", X), ("b", "pay", Y)],
    ),
    "no id and no index": ([piece(X, "pay"), piece(Y, "pay")], [("", "pay", X), ("", "pay", Y)]),
    "one id for two calls": (
        [piece(X, "pay", id="a", index=0), piece(X, "pay", id="a", index=1)],
        [("a", "pay", X), ("a", "pay", X)],
    ),
    "one id and one index for two calls": (
        [
            piece("", "pay", id="a", index=0),
            piece(X, index=0),
            piece("", "pay", id="a", index=0),
            piece(Y, index=0),
        ],
        [("a", "pay", X), ("", "pay", Y)],
    ),
    "interleaved": (
        [
            piece('{"to":', "pay", id="a", index=0),
            piece('{"to":', "pay", id="b", index=1),
            piece('"x"}', index=0),
            piece('"y"}', index=1),
        ],
        [("a", "pay", X), ("b", "pay", Y)],
    ),
    "interleaved by id alone": (
        [
            piece('{"to":', "pay", id="a"),
            piece('{"to":', "pay", id="b"),
            piece('"x"}', id="a"),
            piece('"y"}', id="b"),
        ],
        [("a", "pay", X), ("b", "pay", Y)],
    ),
    "labels repeated": (
        [piece(text, "pay", id="a", index=0) for text in ('{"to":', '"x"}', "")],
        [("a", "pay", X)],
    ),
    "a new id for each piece": (
        [piece('{"to":', "pay", id="a", index=0), piece('"x"}', id="b", index=0)],
        [("a", "pay", X)],
    ),
    "a new index for each piece": (
        [piece('{"to":', "pay", id="a", index=0), piece('"x"}', index=1)],
        [("a", "pay", X)],
    ),
    "name after arguments": (
        [piece('{"to":', id="a", index=0), piece('"x"}', "pay", index=0)],
        [("a", "pay", X)],
    ),
    "name in pieces": (
        [piece("", "pa", id="a", index=0), piece(X, "y", index=0)],
        [("a", "pay", X)],
    ),
    "a placeholder first": (
        [piece("{}", "pay", id="a", index=0), piece(X, index=0)],
        [("a", "pay", X)],
    ),
    "sent again when finished": (
        [
            piece('{"to":', "pay", id="a", index=0),
            piece('"x"}', index=0),
            piece(X, "pay", id="a", index=0),
        ],
        [("a", "pay", X)],
    ),
    "a nested object": (
        [piece(text, "pay", index=0) for text in ('{"a":{},"b":', "{}", "}")],
        [("", "pay", '{"a":{},"b":{}}')],
    ),
    "an object, and a number for an id": (
        [piece({"to": "x"}, "pay", id=7, index=0)],
        [("7", "pay", '{"to": "x"}')],
    ),
    "no arguments": (
        [piece(None, "ping", id="a", index=0), piece("{}", "pong", id="b", index=1)],
        [("a", "ping", "{}"), ("b", "pong", "{}")],
    ),
}


@pytest.mark.parametrize(("fragments", "expected"), FRAGMENTS.values(), ids=FRAGMENTS)
async def test_streamed_calls(wire, fragments, expected):
    wire.script(chunks(*({"tool_calls": [each]} for each in fragments), finish="stop"))
    events = []
    assert calls(await ask(wire.model(), streamed=True, events=events)) == expected
    told = [e for e in events if e["type"] == "response.function_call_arguments.delta"]
    for index, (_, _, arguments) in enumerate(expected):
        assert "".join(e["delta"] for e in told if e["output_index"] == index) == arguments


async def test_whole_calls(wire):
    listed = [piece({"to": "x"}, "pay"), piece(X, "pay", id="a"), piece("", "ping", id="a")]
    wire.script(whole({"content": "", "tool_calls": listed}))
    reply = await ask(wire.model())
    assert calls(reply) == [("", "pay", '{"to": "x"}'), ("a", "pay", X), ("a", "ping", "{}")]
    assert len(reply.items) == 3


@both_ways
async def test_the_old_function_call_field(wire, streamed):
    wire.script(reply_with({"function_call": {"name": "pay", "arguments": X}}, streamed))
    assert calls(await ask(wire.model(), streamed=streamed)) == [("", "pay", X)]


@both_ways
@pytest.mark.parametrize(
    ("sent", "finish"),
    [(None, "stop"), ("eos", "stop"), ("MAX_TOKENS", "length"), ("SAFETY", "filtered")],
)
async def test_finish_reasons(wire, streamed, sent, finish):
    wire.script(reply_with({"content": "a"}, streamed, sent))
    assert (await ask(wire.model(), streamed=streamed)).finish == finish


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (None, (0, 0, 0, 0)),
        (
            {"prompt_tokens": 3, "completion_tokens": None, "prompt_tokens_details": None},
            (3, 0, 3, 0),
        ),
        ({"input_tokens": "3", "output_tokens": 2.0}, (3, 2, 5, 0)),
        ({"prompt_tokens": 3, "total_tokens": -1, "prompt_cache_hit_tokens": 2}, (3, 0, 3, 2)),
    ],
)
async def test_usage(wire, usage, expected):
    wire.script(whole({"content": "a"}, usage=usage))
    got = (await ask(wire.model())).usage
    cached = got.input_tokens_details.cached_tokens
    assert (got.input_tokens, got.output_tokens, got.total_tokens, cached) == expected
    assert got.requests == 1


@both_ways
async def test_content_as_parts(wire, streamed):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    wire.script(reply_with({"content": [thinking, {"type": "text", "text": "Yes."}]}, streamed))
    assert [i.text for i in (await ask(wire.model(), streamed=streamed)).items] == ["Hm.", "Yes."]


async def test_a_stream_with_odd_chunks_and_no_done(wire):
    wire.script(
        sse(
            {"choices": [], "prompt_filter_results": []},
            {"choices": [{"index": 0, "content_filter_results": {}}]},
            {"choices": [{"index": 0, "delta": {"content": "a", "tool_calls": None}}]},
            {"choices": [{"index": 1, "delta": {"content": "another answer"}}]},
            {"choices": [{"index": 0, "delta": None, "finish_reason": "stop"}]},
        )
    )
    assert (await ask(wire.model(), streamed=True)).items[0].text == "a"


@both_apis
async def test_a_whole_reply_when_a_stream_was_asked_for(wire, api):
    message = {"type": "message", "content": [{"type": "output_text", "text": "a"}]}
    responses = {"raw": json.dumps({"output": [message]}, indent=2)}
    wire.script(whole({"content": "a"}) if api == "chat" else responses)
    events = []
    reply = await ask(wire.model(api=api), streamed=True, events=events)
    assert reply.items[0].text == shown(events) == "a"
    assert events[-1]["type"] == "response.completed"


SIGNED = {"extra_content": {"google": {"thought_signature": "sealed"}}}


@both_ways
@pytest.mark.parametrize("stored", [False, True], ids=["in memory", "through a session"])
@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_is_echoed_to_its_origin_only(wire, streamed, stored, field):
    details = [{"type": "reasoning.encrypted", "data": "sealed"}]
    calling = {"tool_calls": [piece(X, "pay", id="a", index=0, **SIGNED)]}
    wire.script(reply_with({field: "secret", "reasoning_details": details, **calling}, streamed))
    history = after(await ask(wire.model(), streamed=streamed), ToolResult("a", "paid"))
    if stored:
        history = History.of(from_dict(json.loads(json.dumps(to_dict(i)))) for i in history)
    elsewhere = Endpoint(api_key="k", base_url=wire.url.replace("127.0.0.1", "localhost"))
    for model in (
        wire.model(),
        wire.model(api="responses"),
        OpenAIChatCompletionsModel("m", elsewhere),
    ):
        await ask(model, request(history=history))
    _, same, *others = wire.requests()
    assert same["messages"][1] == {
        "role": "assistant",
        "content": None,
        field: "secret",
        "reasoning_details": details,
        "tool_calls": [{"id": "a", "type": "function", **piece(X, "pay"), **SIGNED}],
    }
    assert "secret" not in str(others) and "sealed" not in str(others)


async def test_streamed_reasoning_records_are_joined_under_their_signature(wire):
    def record(**fields):
        return {"reasoning_details": [{"type": "reasoning.text", "index": 0, **fields}]}

    deltas = [record(text="Hm, "), record(text="yes."), record(signature="s"), {"content": "a"}]
    wire.script(chunks(*deltas, finish="stop"))
    reply = await ask(wire.model(), streamed=True)
    await ask(wire.model(), request(history=after(reply, Message("user", "More"))))
    expected = record(text="Hm, yes.", signature="s")["reasoning_details"]
    assert wire.requests()[1]["messages"][1]["reasoning_details"] == expected


THOUGHT = {"type": "reasoning", "id": "rs", "summary": []}
PAY = {"type": "function_call", "call_id": "a", "name": "pay", "arguments": {"to": "x"}}


@pytest.mark.parametrize("listed", [None, [], [THOUGHT, PAY]])
async def test_responses_whose_last_event_lacks_something(wire, listed):
    items = [THOUGHT | {"encrypted_content": "sealed"}, PAY]
    done = [{"type": "response.output_item.done", "item": item} for item in items]
    wire.script(sse(*done, {"type": "response.completed", "response": {"output": listed}}))
    reply = await ask(wire.model(api="responses"), streamed=True)
    assert reply.items[0].extra["encrypted_content"] == "sealed"
    assert calls(reply) == [("a", "pay", '{"to": "x"}')]


async def test_responses_with_nothing_but_deltas(wire):
    delta = {"type": "response.output_text.delta", "delta": "a"}
    wire.script(sse(delta, delta, {"type": "response.completed", "response": {}}))
    assert (await ask(wire.model(api="responses"), streamed=True)).items[0].text == "aa"


STREAMS = [
    'data: {"a":"é"}\n\ndata: {"b":2}\n\ndata: [DONE]\n\n',
    '\ufeffdata:{"a":"é"}\r\n\r\ndata:{"b":2}\r\n\r\ndata:[DONE]\r\n\r\n',
    'data: {"a":"é"}\rdata: {"b":2}\rdata: [DONE]',
    ': ping\n\nevent: x\nid: 1\ndata: {"a":\ndata: "é"}\n\ndata:\n\ndata: {"b":2}\ndata: [DONE]',
]


@given(st.sampled_from(STREAMS), st.lists(st.integers(0, 100)))
def test_events_read_alike_however_they_are_framed_and_split(text, cuts):
    data, decoder, payloads = text.encode(), SseDecoder(), []
    edges = [0, *sorted(cuts), None]
    for start, end in pairwise(edges):
        payloads += decoder.feed(data[start:end])
    assert [*payloads, *decoder.close()] == [{"a": "é"}, {"b": 2}, DONE]
