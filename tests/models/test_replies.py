"""Well-formed replies and their events, and calls that fail."""

import json

import openai
import pytest
from openai.types import responses as types

from agents._core.openai_types import stream_event
from agents.exceptions import IncompleteReplyError, ModelBehaviorError
from agents.messages import ProviderItem, assistant_text
from tests.models.asking import after, ask, both_apis, both_ways, calls, request, shown
from tests.support.wire import call, chunks, say, sse, whole


@both_apis
@both_ways
async def test_text_calls_and_usage(wire, api, streamed):
    wire.script({**say("One 销售\u2028two"), **call("pay", {"to": "x"}, id="c1")})
    reply = await ask(wire.model(api=api), streamed=streamed)
    assert assistant_text(reply.items) == "One 销售\u2028two"
    assert calls(reply) == [("c1", "pay", '{"to": "x"}')]
    assert {item.origin for item in reply.items} == {f"{api}:{wire.url.split('/')[2]}"}
    usage = reply.usage
    assert (usage.requests, usage.input_tokens, usage.output_tokens) == (1, 10, 5)
    assert (reply.finish, reply.model, reply.provider) == ("stop", "scripted", "openai")
    assert reply.request_id.startswith("req_") and reply.raw_usage is None
    assert (reply.response_id is None) == (api == "chat")


@both_apis
@both_ways
async def test_raw_usage_on_request(wire, api, streamed):
    reply = await ask(wire.model(api=api), request(preserve_raw_usage=True), streamed)
    assert reply.raw_usage["total_tokens"] == 15


@both_apis
@both_ways
@pytest.mark.parametrize(("sent", "finish"), [("length", "length"), ("content_filter", "filtered")])
async def test_an_unfinished_reply_says_so(wire, api, streamed, sent, finish):
    wire.script(say("Your refund is not", finish=sent))
    reply = await ask(wire.model(api=api), streamed=streamed)
    assert (reply.finish, assistant_text(reply.items)) == (finish, "Your refund is not")


async def test_a_chat_stream_becomes_responses_events(wire):
    pay = {"index": 0, "id": "c1", "function": {"name": "pay", "arguments": '{"to":'}}
    rest = {"index": 0, "function": {"arguments": '"x"}'}}
    deltas = [{"reasoning_content": "Hm."}, {"content": "On "}, {"content": "it."}]
    wire.script(chunks(*deltas, {"tool_calls": [pay]}, {"tool_calls": [rest]}, finish="tool_calls"))
    raw = []
    await ask(wire.model(), streamed=True, events=raw)
    events = [stream_event(event) for event in raw]
    assert [type(e).__name__.removeprefix("Response").removesuffix("Event") for e in events] == [
        "Created",
        *["OutputItemAdded", "ReasoningSummaryPartAdded", "ReasoningSummaryTextDelta"],
        *["OutputItemAdded", "ContentPartAdded", "TextDelta", "TextDelta"],
        *["OutputItemAdded", "FunctionCallArgumentsDelta", "FunctionCallArgumentsDelta"],
        *["ReasoningSummaryTextDone", "ReasoningSummaryPartDone", "OutputItemDone"],
        *["TextDone", "ContentPartDone", "OutputItemDone"],
        *["FunctionCallArgumentsDone", "OutputItemDone"],
        "Completed",
    ]
    assert [event.sequence_number for event in events] == list(range(len(events)))
    for event, data in zip(events[:-1], raw, strict=False):
        assert type(event).model_validate(data).type == event.type
    added = events[8].item
    assert (added.name, added.arguments, added.id) == ("pay", "", events[9].item_id)
    assert events[15].part.text == "On it."
    _, message, paid = events[-1].response.output
    assert isinstance(message.content[0], types.ResponseOutputText)
    assert isinstance(paid, types.ResponseFunctionToolCall) and paid.arguments == '{"to":"x"}'


PLACE = {"item_id": "m", "output_index": 0, "content_index": 0, "sequence_number": 1}


@pytest.mark.parametrize("place", [{}, PLACE], ids=["incomplete", "whole"])
@pytest.mark.parametrize(
    "more", [{}, {"obfuscation": "x"}, {"logprobs": [{"token": "a", "logprob": -1.0}]}]
)
def test_an_event_has_what_the_server_sent(place, more):
    data = {"type": "response.output_text.delta", "delta": "a", "logprobs": [], **place, **more}
    event = stream_event(data)
    assert type(event) is types.ResponseTextDeltaEvent
    assert event.model_dump(exclude_unset=True) == data
    assert all(logprob.token == "a" for logprob in event.logprobs)


def test_an_event_of_an_unknown_type_has_its_fields():
    event = stream_event({"type": "response.novelty", "size": 3})
    assert (event.type, event.size) == ("response.novelty", 3)


@both_ways
async def test_a_chat_refusal_is_a_refusal_part(wire, streamed):
    said = {"content": None, "refusal": "No."}
    wire.script(chunks(said, finish="stop") if streamed else whole(said, "stop"))
    events = []
    reply = await ask(wire.model(), streamed=streamed, events=events)
    assert reply.items[0].content == [{"type": "refusal", "refusal": "No."}]
    assert shown(events, "response.refusal.delta") == "No." * streamed


async def test_chat_citations_and_logprobs_are_kept(wire):
    note = {"type": "url_citation", "url_citation": {"url": "u", "title": "t"}}
    choice = {
        "message": {"content": "a", "annotations": [note]},
        "logprobs": {"content": [{"token": "a", "logprob": -1}]},
    }
    wire.script({"raw": json.dumps({"choices": [choice]})})
    (part,) = (await ask(wire.model())).items[0].content
    assert part["annotations"] == [{"type": "url_citation", "url": "u", "title": "t"}]
    assert part["logprobs"] == [{"token": "a", "logprob": -1}]


async def test_hosted_calls_and_reasoning_go_back_as_they_came(wire):
    output = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "q"}},
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        | {"content": [{"type": "output_text", "text": "Found.", "annotations": []}]},
    ]
    wire.script({"raw": json.dumps({"output": output})})
    model = wire.model(api="responses")
    reply = await ask(model)
    assert isinstance(reply.items[1], ProviderItem)
    await ask(model, request(history=after(reply)))
    assert wire.requests()[1]["input"][1:] == output


@both_apis
@pytest.mark.parametrize(
    ("fault", "words"),
    [({}, "ended before"), ({"drop": True, "stall": 0.1}, "broke"), ({"stall": 5}, "idle_timeout")],
)
async def test_a_stream_that_stops_short_raises_with_its_text(wire, api, fault, words):
    wire.script(say("one two three four", cut=3 if api == "chat" else 5, **fault))
    events = []
    asked = request(idle_timeout=0.5 if words == "idle_timeout" else None)
    with pytest.raises(IncompleteReplyError, match=words) as raised:
        await ask(wire.model(api=api), asked, True, events)
    assert raised.value.partial_text == shown(events) == "one two "


@both_apis
async def test_a_stream_that_never_starts(wire, api):
    wire.script(say("late", delay=5))
    with pytest.raises(IncompleteReplyError, match=r"silent for 0\.05 s"):
        await ask(wire.model(api=api), request(idle_timeout=0.05), True)


@both_apis
@pytest.mark.parametrize("fault", [{"stall": 600}, {"drop": True, "stall": 0.1}])
async def test_a_fault_after_the_last_event_loses_nothing(wire, api, fault):
    wire.script(say("whole", **fault))
    assert (await ask(wire.model(api=api), streamed=True)).items[0].text == "whole"


@both_apis
async def test_calls_share_a_connection_and_an_abandoned_stream_does_no_harm(wire, api):
    wire.script(say("a"), say("b"), say("c d", cut=3, stall=5), say("e"))
    model = wire.model(api=api)
    await ask(model, streamed=True)
    await ask(model)
    abandoned = model.stream(request())
    await anext(abandoned)
    await abandoned.aclose()
    assert (await ask(model)).items[0].text == "e"
    a, b, c, e = (received["port"] for received in wire.received())
    assert a == b == c != e


@both_apis
@both_ways
async def test_an_error_status_is_the_clients_error(wire, api, streamed):
    wire.script({"status": 400, "message": "too long"})
    with pytest.raises(openai.BadRequestError, match="too long"):
        await ask(wire.model(api=api), streamed=streamed)


@both_apis
@both_ways
@pytest.mark.parametrize("error", [{"message": "out of credit", "code": 402}, "out of credit"])
async def test_an_error_body_with_status_200(wire, api, streamed, error):
    wire.script({"raw": json.dumps({"error": error}, indent=2)})
    with pytest.raises(openai.APIError, match="out of credit"):
        await ask(wire.model(api=api), streamed=streamed)


CHAT_TEXT = {"choices": [{"delta": {"content": "so far"}}]}
RESPONSES_TEXT = {"type": "response.output_text.delta", "delta": "so far"}
OVERLOADED = {"message": "overloaded", "code": "server_error"}


@pytest.mark.parametrize(
    ("api", "payloads", "words"),
    [
        ("chat", [CHAT_TEXT, {"error": OVERLOADED}, "[DONE]"], "overloaded"),
        ("chat", [CHAT_TEXT, {"choices": [{"error": OVERLOADED}]}], "overloaded"),
        ("chat", [CHAT_TEXT, {"choices": [{"finish_reason": "abort"}]}, "[DONE]"], "gave up"),
        ("chat", [CHAT_TEXT, "{torn", "[DONE]"], "not a JSON object"),
        ("responses", [RESPONSES_TEXT, {"type": "error", **OVERLOADED}], "overloaded"),
        ("responses", [RESPONSES_TEXT, "[DONE]"], "ended before"),
        (
            "responses",
            [RESPONSES_TEXT, {"type": "response.failed", "response": {"error": OVERLOADED}}],
            "overloaded",
        ),
    ],
)
async def test_an_error_in_mid_stream(wire, api, payloads, words):
    wire.script(sse(*payloads))
    events = []
    with pytest.raises(IncompleteReplyError, match=words) as raised:
        await ask(wire.model(api=api), streamed=True, events=events)
    assert raised.value.partial_text == shown(events) == "so far"


@both_apis
@both_ways
@pytest.mark.parametrize(
    "body", ["", "<html>Sign in</html>", "[]", "{}", '{"choices": 3, "output": [3]}', '{"a": ']
)
async def test_a_body_that_is_no_reply_names_the_server(wire, api, streamed, body):
    wire.script({"raw": body})
    with pytest.raises(ModelBehaviorError, match=r"127\.0\.0\.1"):
        await ask(wire.model(api=api), streamed=streamed)


async def test_a_dropped_connection_is_not_called_a_timeout(wire):
    wire.script({"drop": True})
    with pytest.raises(openai.APIConnectionError, match="broke") as raised:
        await ask(wire.model(), request(retry={"max_retries": 0}))
    assert not isinstance(raised.value, openai.APITimeoutError)
