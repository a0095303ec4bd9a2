from dataclasses import dataclass
from typing import Literal

import pytest
from pydantic import AliasChoices, BaseModel, Field, RootModel
from typing_extensions import TypedDict

from agents import (
    AgentOutputSchema,
    AgentOutputSchemaBase,
    ItemHelpers,
    MaxTurnsExceeded,
    ModelBehaviorError,
    ModelSettings,
    Runner,
    RunState,
    function_tool,
)
from agents.messages import Reasoning
from tests.support.scripted import call, results_seen, scripted, seen


class Ticket(BaseModel):
    priority: int


@dataclass
class Point:
    x: float


class Movie(TypedDict):
    title: str


@pytest.mark.parametrize(
    ("output_type", "arguments", "output"),
    [
        (Ticket, {"priority": 2}, Ticket(priority=2)),
        (Point, {"x": 1}, Point(1.0)),
        (Movie, {"title": "Up"}, {"title": "Up"}),
        (list[int], {"response": [1]}, [1]),
        (bool, {"response": False}, False),
        (int | None, {"response": None}, None),
        (Literal["a", "b"], {"response": "b"}, "b"),
        (dict[str, int], {"response": {"a": 1}}, {"a": 1}),
        (Ticket | Point, {"response": {"x": 2}}, Point(2)),
        (RootModel[list[int]], {"response": [1]}, RootModel[list[int]]([1])),
    ],
)
async def test_any_type_that_pydantic_can_validate(output_type, arguments, output):
    agent = scripted("a", call("final_output", arguments), output_type=output_type)
    assert (await Runner.run(agent, "hi")).final_output == output


async def test_prose_and_invalid_calls_do_not_end_the_run():
    script = [
        "Hmm.",
        call("final_output", {"priority": "high"}),
        call("final_output", {"priority": 2}),
    ]
    agent = scripted("a", *script, output_type=Ticket)
    assert (await Runner.run(agent, "hi")).final_output == Ticket(priority=2)
    assert "final_output" in seen(agent, 1)[-1]
    assert "priority" in results_seen(agent)[0]
    with pytest.raises(MaxTurnsExceeded):
        await Runner.run(scripted("a", "no", "no", output_type=Ticket), "hi", max_turns=2)


@pytest.mark.parametrize("text", ['{"response": [1]}', "[1]", "```json\n[1]\n```"])
async def test_a_message_that_is_wholly_a_value_counts(text):
    assert (await Runner.run(scripted("a", text, output_type=list[int]), "hi")).final_output == [1]


class Task(BaseModel):
    title: str
    owner: str = Field("nobody", validation_alias=AliasChoices("owner", "assignee"))


@pytest.mark.parametrize(
    ("output_type", "said", "output"),
    [
        (Ticket | str, "Which printer?", "Which printer?"),
        (Ticket | str, "42", "42"),
        (Ticket | str, "```sh\nlpstat\n```", "```sh\nlpstat\n```"),
        (Ticket | str, '"a", "response": "b"', '"a", "response": "b"'),
        (Ticket | str, '{"priority": 1}', Ticket(priority=1)),
        (Ticket | str, "<think>Hm.</think> Which?", "Which?"),
        (str | None, "Yes.", "Yes."),
        (Literal["a", "b"], "b\n", "b"),
        (
            Ticket,
            '<think>{"priority": 9}?</think>\n```json\n{"priority": 1}\n```',
            Ticket(priority=1),
        ),
        (Ticket, 'It is urgent.\n</think>\n\n{"priority": 1}', Ticket(priority=1)),
        (Task, '{"title": "<think>a</think>"}', Task(title="<think>a</think>")),
        (Ticket, '{"priority": 1, "why": "smoke"}', Ticket(priority=1)),
        (Task, '{"title": "t", "assignee": "Ann"}', Task(title="t", owner="Ann")),
        (list[Ticket], '{"response": "[{\\"priority\\": 1}]"}', [Ticket(priority=1)]),
    ],
)
async def test_an_answer_is_taken_as_meant_and_is_the_same_from_storage(output_type, said, output):
    agent = scripted("a", said, output_type=output_type)
    result = await Runner.run(agent, "hi")
    stored = await RunState.from_string(agent, result.to_state().to_string())
    assert result.final_output == (await Runner.run(agent, stored)).final_output == output


@pytest.mark.parametrize(
    "said",
    [
        '{"title": 1}',
        '{"title": "t", "onwer": "Ann"}',
        '{"title": "t", "title": "u"}',
        '{"title": "cut',
        "<think>It never ends",
    ],
)
async def test_a_faulty_answer_is_corrected_and_is_not_taken_for_text(said):
    agent = scripted("a", said, '{"title": "right"}', output_type=Task | str)
    assert (await Runner.run(agent, "hi")).final_output == Task(title="right")


def test_a_stored_answer_still_opens_when_its_type_has_lost_a_field():
    assert AgentOutputSchema(Task).validate_json('{"title": "t", "gone": 1}') == Task(title="t")


async def test_the_output_enters_the_history_as_a_message(bank):
    reply = [call("pay", {"to": "x"}), Reasoning("why"), call("final_output", {"priority": 1})]
    result = await Runner.run(scripted("a", reply, output_type=Ticket, tools=[bank.tool()]), "hi")
    kinds = [item.get("type") for item in result.to_input_list()]
    assert kinds == [None, "function_call", "function_call_output", "message"]
    assert ItemHelpers.text_message_outputs(result.new_items) == '{"priority": 1}'
    assert result.new_items[-1].raw_item.content[0].text == '{"priority": 1}'


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"output_mode": "native"}, {}),
        ({"model_settings": ModelSettings(tool_choice="none")}, {}),
        ({}, {"conversation_id": "c"}),
    ],
)
async def test_native_mode_asks_the_provider_and_still_corrects(fields, options):
    agent = scripted("a", "{}", '{"priority": 1}', output_type=Ticket, **fields)
    assert (await Runner.run(agent, "hi", **options)).final_output == Ticket(priority=1)
    request = agent.model.requests[0]
    assert (request.tools, request.output_schema.name()) == ([], "Ticket")
    assert "priority" in seen(agent)[-1]


async def test_a_users_own_final_output_tool_is_left_alone():
    own = function_tool(lambda: "mine", name_override="final_output")
    agent = scripted("a", call("final_output"), "1", output_type=int, tools=[own])
    assert (await Runner.run(agent, "hi")).final_output == 1
    assert results_seen(agent) == ["mine"]


async def test_a_hand_written_schema():
    class Even(AgentOutputSchemaBase):
        def is_plain_text(self):
            return False

        def name(self):
            return "Even"

        def json_schema(self):
            return {"type": "object", "properties": {"n": {"type": "integer"}}}

        def is_strict_json_schema(self):
            return False

        def validate_json(self, json_str):
            if "1" in json_str:
                raise ModelBehaviorError("odd")
            return json_str

    script = [call("final_output", {"n": n}) for n in (1, 2)]
    agent = scripted("a", *script, output_type=Even())
    assert (await Runner.run(agent, "hi")).final_output == '{"n": 2}'
    assert "odd" in results_seen(agent)[0]
