"""Models written for the OpenAI Agents SDK."""

import asyncio

import pytest
from openai.types import responses as types

from agents.exceptions import IncompleteReplyError, UserError
from agents.items import ModelResponse
from agents.messages import Message
from agents.model_settings import ModelSettings
from agents.models.adapter import as_native
from agents.models.interface import Model, ModelReply, ModelTracing, NativeModel
from agents.usage import Usage
from tests.models.asking import after, ask, both_apis, both_ways, request, shown
from tests.support.wire import MODELS, say, whole

TRACING = ModelTracing.ENABLED_WITHOUT_DATA
HELLO = types.ResponseOutputMessage(
    id="m",
    type="message",
    role="assistant",
    status="completed",
    content=[types.ResponseOutputText(type="output_text", text="Hello", annotations=[])],
)


class Custom(Model):
    def __init__(self, ending="completed"):
        self.ending, self.closed = ending, False

    async def get_response(self, **arguments):
        self.arguments = arguments
        return ModelResponse([HELLO], Usage(requests=1, input_tokens=3), "r1")

    async def stream_response(self, a, b, c, d, e, f, g, *, previous_response_id, **rest):
        self.arguments = {"system_instructions": a, "input": b, "tracing": g}
        try:
            yield types.ResponseTextDeltaEvent.model_construct(
                type="response.output_text.delta", delta="Hel"
            )
            await asyncio.sleep(60 if self.ending == "stall" else 0)
            if self.ending == "completed":
                usage = {"input_tokens": 3}
                response = types.Response.model_construct(id="r1", output=[HELLO], usage=usage)
                yield types.ResponseCompletedEvent(
                    type="response.completed", response=response, sequence_number=1
                )
        finally:
            self.closed = True


@both_ways
async def test_a_custom_model(streamed):
    custom = Custom()
    model = as_native(custom, TRACING)
    reply = await ask(model, request(instructions="Be brief."), streamed)
    assert (reply.items[0].text, reply.usage.input_tokens, reply.response_id) == ("Hello", 3, "r1")
    assert model.name == "Custom"
    expected = {
        "system_instructions": "Be brief.",
        "input": [{"role": "user", "content": "hi"}],
        "tracing": TRACING,
    }
    assert {name: custom.arguments[name] for name in expected} == expected


@pytest.mark.parametrize(("ending", "words"), [("early", "without"), ("stall", "idle_timeout")])
async def test_a_custom_stream_that_stops_short(ending, words):
    with pytest.raises(IncompleteReplyError, match=words) as raised:
        await ask(as_native(Custom(ending), TRACING), request(idle_timeout=0.05), True)
    assert raised.value.partial_text == "Hel"


async def test_closing_the_stream_closes_the_models():
    custom = Custom()
    stream = as_native(custom, TRACING).stream(request())
    await anext(stream)
    await stream.aclose()
    assert custom.closed


def overriding(api, name="scripted"):
    class Overriding(MODELS[api]):
        async def get_response(self, system_instructions, *args, **kwargs):
            return await super().get_response("Overridden", *args, **kwargs)

        async def stream_response(self, system_instructions, *args, **kwargs):
            async for event in super().stream_response("Overridden", *args, **kwargs):
                yield event

    return as_native(Overriding(name), TRACING)


@both_apis
@both_ways
@pytest.mark.parametrize("finish", ["stop", "length"])
async def test_an_override_in_a_subclass_of_ours_is_honoured(wire, api, streamed, finish):
    wire.script(say("one two", finish=finish))
    model = overriding(api)
    reply = await ask(model, streamed=streamed)
    assert "Overridden" in str(wire.requests()[0])
    assert (reply.items[0].text, reply.finish, reply.usage.total_tokens) == ("one two", finish, 15)
    assert model.name == reply.model == "scripted"


async def test_reasoning_finds_its_way_back_through_an_override(wire):
    wire.script(whole({"content": "a", "reasoning_content": "Hm."}))
    model = overriding("chat")
    await ask(model, request(history=after(await ask(model), Message("user", "More"))))
    assert wire.requests()[1]["messages"][2]["reasoning_content"] == "Hm."


async def test_our_own_models_need_no_adapter_until_they_are_patched(wire):
    model = wire.model()
    assert as_native(model, TRACING) is model
    model.get_response = Custom().get_response
    assert (await ask(as_native(model, TRACING))).items[0].text == "Hello"


async def test_a_model_with_only_reply_can_do_everything():
    class Echo(NativeModel):
        async def reply(self, request):
            return ModelReply([Message("assistant", [*request.history][-1].text)])

    events = []
    await ask(Echo(), streamed=True, events=events)
    assert shown(events) == "hi"
    arguments = None, "hi", ModelSettings(), [], None, [], TRACING
    assert (await Echo().get_response(*arguments)).output[0].content[0].text == "hi"
    *_, last = [event async for event in Echo().stream_response(*arguments)]
    assert isinstance(last, types.ResponseCompletedEvent)
    assert last.response.output[0].content[0].text == "hi"
    with pytest.raises(UserError, match="Stored prompts"):
        await Echo().get_response(*arguments, prompt={"id": "p"})


def test_something_that_is_no_model():
    with pytest.raises(UserError, match="a name or a Model"):
        as_native(3, TRACING)
