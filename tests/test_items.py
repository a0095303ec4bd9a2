from openai.types.responses import ResponseFunctionToolCall

from agents import ItemHelpers, Runner
from agents.messages import Message
from tests.support.scripted import call, scripted


async def test_helpers_read_text_and_refusals_from_raw_items(bank):
    parts = [{"type": "output_text", "text": "Hi", "annotations": []}]
    parts.append({"type": "refusal", "refusal": "No"})
    reply = [Message("assistant", parts, id="m"), call("pay", {"to": "x"})]
    result = await Runner.run(scripted("a", reply, "ok", tools=[bank.tool()]), "hi")
    said, asked = result.raw_responses[0].output
    assert (ItemHelpers.extract_text(said), ItemHelpers.extract_refusal(said)) == ("Hi", "No")
    assert ItemHelpers.extract_last_text(said) is None
    assert ItemHelpers.extract_last_content(said) == "No"
    assert (ItemHelpers.extract_text(asked), ItemHelpers.extract_last_content(asked)) == (None, "")
    assert result.raw_responses[0].to_input_items() == result.to_input_list()[1:3]


def test_the_item_that_answers_a_call():
    asked = ResponseFunctionToolCall(type="function_call", call_id="c", name="f", arguments="{}")
    expected = {"type": "function_call_output", "call_id": "c", "output": '{"n": 1}'}
    assert ItemHelpers.tool_call_output_item(asked, {"n": 1}) == expected
