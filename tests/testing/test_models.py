import pytest
from pydantic import BaseModel

from agents.exceptions import UserError
from agents.models.interface import ModelReply
from agents.testing import (
    FunctionModel,
    ScriptedModel,
    UnconsumedModelSteps,
    UnexpectedModelCall,
    assistant_message,
    function_call,
)
from agents.usage import Usage
from tests.models.asking import ask, both_ways, calls, request


class Payment(BaseModel):
    to: str


@both_ways
async def test_each_kind_of_step(streamed):
    cut = ModelReply([assistant_message("cut")], finish="length")
    several = [
        assistant_message("Paying."),
        function_call("pay", {"to": "x"}),
        function_call("pay", Payment(to="y")),
        function_call("pay", "{broken", call_id="mine"),
    ]
    model = ScriptedModel(
        ["Hello.", several, {"role": "assistant", "content": "a"}, cut, OSError()]
    )
    assert (await ask(model, streamed=streamed)).items[0].text == "Hello."
    assert calls(await ask(model, streamed=streamed)) == [
        ("call_1", "pay", '{"to": "x"}'),
        ("call_2", "pay", '{"to": "y"}'),
        ("mine", "pay", "{broken"),
    ]
    assert (await ask(model, streamed=streamed)).items[0].text == "a"
    assert await ask(model, streamed=streamed) is cut
    with pytest.raises(OSError):
        await ask(model, streamed=streamed)
    assert len(model.requests) == 5


async def test_text_is_streamed_a_word_at_a_time():
    events = []
    await ask(ScriptedModel([" one two\nthree"]), streamed=True, events=events)
    assert [e["delta"] for e in events if "delta" in e] == [" ", "one ", "two\n", "three"]


async def test_a_script_that_is_too_long_or_too_short():
    model = ScriptedModel()
    model.enqueue("only")
    with pytest.raises(UnconsumedModelSteps, match="only"):
        model.assert_complete()
    await ask(model)
    model.assert_complete()
    with pytest.raises(UnexpectedModelCall, match=r"call 2.*one more"):
        await ask(model, request("one more"))


async def test_a_function_decides_the_reply():
    def shout(request):
        return [*request.history][-1].text.upper()

    async def shout_later(request):
        return shout(request)

    for function in shout, shout_later:
        reply = await ask(FunctionModel(function, default_usage=Usage(input_tokens=7)))
        assert (reply.items[0].text, reply.usage.requests, reply.usage.input_tokens) == ("HI", 1, 7)


async def test_mistakes_in_a_script_are_explained():
    with pytest.raises(UserError, match="list of replies"):
        ScriptedModel("Hello.")
    with pytest.raises(UserError, match=r"function_call.*not None"):
        await ask(FunctionModel(lambda _: None))
