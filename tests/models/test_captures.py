"""Replies recorded from llama.cpp."""

from pathlib import Path

import openai
import pytest

from tests.models.asking import ask, both_apis, both_ways, calls, request, shown

CAPTURES = Path(__file__).parents[1] / "fixtures" / "captures"


def captured(name):
    return {"raw": (CAPTURES / name).read_text()}


@both_apis
@both_ways
async def test_a_call(wire, api, streamed):
    wire.script(captured(f"{api}_call.{'sse' if streamed else 'json'}"))
    events = []
    reply = await ask(wire.model(api=api), streamed=streamed, events=events)
    ((call_id, name, arguments),) = calls(reply)
    assert call_id and (name, arguments) == ("get_weather", '{"city": "Paris"}')
    assert (len(reply.items), reply.finish, reply.usage.total_tokens) == (1, "stop", 331)
    assert shown(events, "response.function_call_arguments.delta") == arguments * streamed
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert all(event["output_index"] == 0 for event in events if "response" not in event)


async def test_streamed_text(wire):
    wire.script(captured("chat_text.sse"))
    events = []
    reply = await ask(wire.model(), streamed=True, events=events)
    assert reply.items[0].text == shown(events) != ""


async def test_a_cut_call(wire):
    wire.script(captured("chat_call_cut.json"))
    reply = await ask(wire.model())
    assert (reply.finish, calls(reply)[0][2]) == ("length", '{"city":')
    assert reply.usage.input_tokens_details.cached_tokens == 298


@pytest.mark.parametrize(("limit", "finish"), [(2, "length"), (3, "stop"), (None, "stop")])
async def test_cut_text_that_claims_to_be_complete(wire, limit, finish):
    wire.script(captured("responses_text_cut.json"))
    assert (await ask(wire.model(api="responses"), request(max_tokens=limit))).finish == finish


async def test_an_error_whose_code_is_a_number(wire):
    wire.script(captured("context_overflow.json"))
    with pytest.raises(openai.APIError, match="exceeds the available context size") as raised:
        await ask(wire.model())
    assert (raised.value.code, raised.value.type) == ("400", "exceed_context_size_error")
