"""A tool runs with exactly what was checked and approved."""

import json
import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial, update_wrapper
from typing import Annotated, Any, Literal, NotRequired, Unpack

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, field_serializer
from typing_extensions import TypedDict

from agents import (
    FromContext,
    FunctionTool,
    RunContextWrapper,
    Runner,
    ToolGuardrailFunctionOutput,
    function_tool,
    handoff,
    tool_input_guardrail,
)
from agents.function_schema import FuncSchema, function_schema
from agents.toolkit.guardrails import blocklist
from tests.support.scripted import call, results_seen, scripted
from tests.test_tool import told


class Refund(BaseModel):
    order: str
    cents: int | None = None


@dataclass
class Line:
    sku: str
    count: int = 1


class Filter(TypedDict):
    tag: NotRequired[str]


class Order(BaseModel):
    order: str


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    refund: Refund | None = None
    what: Order | Refund | None = None


class Aliased(BaseModel):
    model_config = ConfigDict(populate_by_name=True)
    amount: int = Field(0, alias="amountCents")


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    bark: str = "woof"


def taking(annotation, got, **options):
    def take(value):
        got.append(value)

    take.__annotations__ = {"value": annotation}
    return function_tool(take, **options)


@pytest.mark.parametrize(
    ("annotation", "sent", "named"),
    [
        (Refund, {"order": "A", "cent": 5}, "value has no field 'cent'. Did you mean 'cents'?"),
        (list[Line], [{"sku": "a"}, {"sku": "b", "qty": 2}], "value.1 has no field 'qty'"),
        (Filter | None, {"tags": "x"}, "'tags'"),
        (dict[str, Line], {"k": {"sku": "a", "qty": None}}, "value.k has no field 'qty'"),
        (tuple[int, Line], [1, {"sku": "a", "qty": 2}], "'qty'"),
        (Line, '{"sku": "a", "qty": 2}', "'qty'"),
        (Cat | Dog, {"kind": "cat", "bark": "yap"}, "'bark'"),
        (Annotated[Cat | Dog, Field(discriminator="kind")], {"kind": "dog", "lives": 1}, "'lives'"),
        (Order | Refund, {"order": "A", "cents": "five"}, "cents"),
        (Open, {"note": 1, "refund": {"order": "A", "qty": 2}}, "'qty'"),
        (Open, {"note": 1, "what": {"order": "A", "cents": "five"}}, "cents"),
        (Aliased, {"amountCents": 1, "amount": 900}, "'amount'"),
        (float, float("nan"), "NaN"),
    ],
)
@pytest.mark.parametrize("needs_approval", [False, True])
async def test_what_would_be_dropped_goes_back(annotation, sent, named, needs_approval):
    got = []
    tool = taking(annotation, got, needs_approval=needs_approval)
    assert named in await told(tool, json.dumps({"value": sent}))
    assert got == []


@pytest.mark.parametrize(
    ("annotation", "sent", "received"),
    [
        (Open, {"note": {"a": None}}, Open(note={"a": None})),
        (Order | Refund, {"order": "A", "cents": 5}, Refund(order="A", cents=5)),
        (Cat | Dog, {"kind": "dog", "bark": None}, Dog(kind="dog")),
        (Aliased, {"amountCents": 1}, Aliased(amount=1)),
        (list[int] | None, "[4, 5]", [4, 5]),
        (list[Line], ['{"sku": "[1]", "count": null}'], [Line("[1]")]),
        (dict[str, int], '{"a": 1}', {"a": 1}),
        (list[int] | str, "[4, 5]", "[4, 5]"),
        (Any, "[4, 5]", "[4, 5]"),
    ],
)
async def test_arguments_are_taken_as_meant(annotation, sent, received):
    got = []
    await told(taking(annotation, got), {"value": sent})
    assert got == [received]


async def test_a_name_cannot_have_two_values(bank):
    assert "'amount' is given twice" in await told(bank.tool(), '{"to":"x","amount":1,"amount":9}')
    assert await told(bank.tool(), '{"to": "x", "to": "x"}') == "paid x"


class Both(BaseModel):
    of: "list[Both | Either]"


class Either(BaseModel):
    of: "list[Both | Either]"


async def test_a_mistake_deep_in_nested_unions_is_found():
    value = {"of": [], "typo": 1}
    for _ in range(40):
        value = {"of": [value]}
    assert "'typo'" in await told(taking(Both, []), {"value": value})


async def test_payloads_and_agent_parameters_are_held_to_the_same_rules():
    target = scripted("b")
    tool = target.as_tool("ask", "Ask.", parameters=Refund)
    sent = {"order": "A", "cents": None, "amount": 5}
    script = [call("ask", sent), call("transfer_to_b", sent), "ok"]
    agent = scripted("a", *script, tools=[tool], handoffs=[handoff(target, input_type=Refund)])
    assert (await Runner.run(agent, "hi")).last_agent is agent
    assert ["no argument 'amount'" in each for each in results_seen(agent)] == [True, True]


async def test_nobody_is_asked_about_a_name_that_a_hand_built_tool_lacks():
    async def run(context, arguments):
        return "ran"

    tool = FunctionTool("t", "", Refund.model_json_schema(), run, needs_approval=True)
    assert "no argument 'sku'" in await told(tool, {"order": "A", "sku": "a"})
    other = replace(tool, params_json_schema={"properties": {"sku": {"type": "string"}}})
    assert "no argument 'order'" in await told(other, {"order": "A", "sku": "a"})


@pytest.mark.parametrize("name", ["width", "user", "context", "host", "root"])
@pytest.mark.parametrize("wrapped", [False, True])
async def test_keywords_cannot_set_a_named_parameter(name, wrapped):
    def resize(
        root: str,
        host: str,
        width: int,
        user: Annotated[str, FromContext(lambda context: "ann")],
        context: RunContextWrapper,
        **options: Any,
    ):
        return [root, host, width, user, options]

    preset = partial(resize, "/", host="h")
    tool = function_tool(update_wrapper(preset, resize) if wrapped else preset, needs_approval=True)
    assert f"'{name}' cannot be set" in await told(tool, {"width": 1, "options": {name: 9}})
    ran = await told(replace(tool, needs_approval=False), {"width": 1, "options": {"dpi": 9}})
    assert json.loads(ran) == ["/", "h", 1, "ann", {"dpi": 9}]


async def test_unpacked_keywords():
    def find(**filters: Unpack[Filter]):
        return filters

    assert await told(find, {"filters": {"tag": "x"}}) == '{"tag": "x"}'
    assert "'tags'" in await told(find, {"filters": {"tags": "x"}})


class Card(BaseModel):
    number: str
    limit: int = Field(exclude=True, validation_alias="cardLimit")

    @field_serializer("number")
    def masked(self, number):
        return "****"


async def test_rules_and_guardrails_see_what_the_tool_gets():
    seen = []

    @tool_input_guardrail
    def check(data):
        seen.append(json.loads(data.context.tool_arguments))
        return ToolGuardrailFunctionOutput.allow()

    def rule(context, arguments, call_id):
        seen.append(arguments)
        return False

    @function_tool(needs_approval=rule, tool_input_guardrails=[check, check])
    def send(
        to: list[str],
        cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)],
        fee: Decimal,
        card: Card,
        dry: bool,
        folder: str = "/",
    ):
        return cents

    card = {"number": "4111", "cardLimit": 7}
    sent = {"to": '["a"]', "cents": "5", "fee": "1.5", "card": card, "dry": "no", "folder": None}
    assert await told(send, sent) == "500"
    taken = {"to": ["a"], "cents": 500, "fee": 1.5, "card": card, "dry": False, "folder": "/"}
    assert seen == [taken] * 3


async def test_a_guardrail_can_read_a_secret_that_the_model_wrote():
    got = []
    tool = taking(SecretStr, got, tool_input_guardrails=[blocklist(["root"]).on_tool_input()])
    assert "blocked" in await told(tool, {"value": "root"})
    assert got == []


async def test_a_lookaround_is_checked_here_and_not_by_the_provider():
    got = []
    tool = taking(Annotated[str, Field(pattern=re.compile(r"^(?!admin)"))], got)
    assert not tool.strict_json_schema
    assert "pattern" in await told(tool, {"value": "admin"})
    assert taking(Annotated[str, Field(pattern=r"^(?:a|b)$")], got).strict_json_schema


@pytest.mark.parametrize(
    ("docstring", "description"),
    [
        ("Do.\nArgs:\n    a: The a.\nReturns:\n    It.", "Do."),
        ("Args:\n    a: The a.\n", ""),
        ("Do.\n\nArgs:\n\n    a (int): The a.\n    Ask first.", "Do.\n\nAsk first."),
        ("Do.\n\nArgs:\n    a: The a.\n\nWarning:\n    Ask.", "Do.\n\nWarning:\n    Ask."),
        ("Do.\n\nArgs:\n    a: The a.\n\nReturns:\n    It.\n\nNever twice.", "Do.\n\nNever twice."),
        (
            "Do.\n\nParameters\n----------\na\n    The a.\n\nNotes\n-----\nAsk.",
            "Do.\n\nNotes\n-----\nAsk.",
        ),
        ("Do.\n\n:param a: The a.\n:returns: It.\n\n.. warning:: Ask.", "Do.\n\n.. warning:: Ask."),
    ],
)
def test_all_of_a_docstring_but_what_is_for_python_callers_reaches_the_model(
    docstring, description
):
    def do(a: int): ...

    do.__doc__ = docstring
    tool = function_tool(do)
    assert tool.description == description
    assert tool.params_json_schema["properties"]["a"]["description"] == "The a."


def test_the_keys_of_keywords_are_described():
    def draw(user: Annotated[str, FromContext()], **style: int):
        """Draw.

        Args:
            user: Who asks.

        Keyword Args:
            dpi: At most 300.
        """

    (style,) = function_tool(draw).params_json_schema["properties"].values()
    assert style["description"] == "dpi: At most 300."


def test_a_callable_object_is_described_by_its_class():
    class Double:
        """Double a number."""

        def __call__(self, n: int): ...

    assert function_tool(Double()).description == "Double a number."


def test_function_schema():
    def add(context: RunContextWrapper, a: int, json: int = 2, *, b: int = 3):
        """Add up."""

    schema = function_schema(add)
    assert isinstance(schema, FuncSchema)
    assert (schema.name, schema.description, schema.takes_context) == ("add", "Add up.", True)
    assert schema.params_json_schema == function_tool(add).params_json_schema
    data = schema.params_pydantic_model(a=1, json=5)
    assert (data.a, schema.to_call_args(data)) == (1, ([1, 5], {"b": 3}))
    other = function_schema(add, name_override="sum", strict_json_schema=False)
    assert (other.name, other.params_json_schema["required"]) == ("sum", ["a"])
