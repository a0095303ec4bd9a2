"""Arguments that a server would drop go back to the model."""

from typing import Literal

import pytest
from pydantic import BaseModel

from agents import Runner
from tests.mcp.helpers import Custom, shown, tool
from tests.support.scripted import call, results_seen, scripted


class Card(BaseModel):
    kind: Literal["card"]
    last4: str = ""


class Cash(BaseModel):
    kind: Literal["cash"]
    till: int = 1


class Refund(BaseModel):
    amount: int | None = None
    to: Card | Cash | None = None
    parts: list["Refund"] = []
    by_name: dict[str, Card] = {}
    pair: tuple[int, Card] | None = None
    notes: dict = {}


def having(*names, **keywords):
    return {"properties": {name: {} for name in names}, **keywords}


REFUND = Refund.model_json_schema()
CARD = {"kind": "card", "last4": "1234"}


@pytest.mark.parametrize(
    ("schema", "arguments", "unknown"),
    [
        (REFUND, {"amount": 5, "to": CARD, "parts": [{}], "notes": {"any": {"x": 1}}}, None),
        (REFUND, {"by_name": {"a": CARD}, "pair": [1, CARD]}, None),
        (REFUND, {"cents": 500}, "cents"),
        (REFUND, {"to": {"kind": "card", "till": 2}}, "to.till"),
        (REFUND, {"parts": [{}, {"parts": [{"cents": 1}]}]}, "parts.1.parts.0.cents"),
        (REFUND, {"by_name": {"a": CARD | {"x": 1}}}, "by_name.a.x"),
        (REFUND, {"pair": [1, CARD | {"x": 1}]}, "pair.1.x"),
        (REFUND, {"to": '{"kind": "card", "till": 2}'}, "to.till"),
        (having("a"), {"a": '{"x": 1}'}, None),
        (having(), {"x": 1}, "x"),
        ({}, {"x": 1}, None),
        ({"properties": {"a": having()}}, {"a": {"x": 1}}, None),
        (having("a", additionalProperties=True), {"x": 1}, None),
        (having("a", additionalProperties={}), {"x": 1}, None),
        (having("a", patternProperties={"^x": {}}), {"x": 1}, None),
        (having("a", required=["b"]), {"b": 1}, None),
        (having("a", then=having("b")), {"b": 1}, None),
        (having("a", oneOf=[{"required": ["a"]}]), {"x": 1}, "x"),
        ({"allOf": [having("a"), having("b")]}, {"a": 1, "b": 1}, None),
        ({"allOf": [having("a"), having("b")]}, {"x": 1}, "x"),
        (having("a", **{"$ref": "#"}), {"x": 1}, "x"),
        (having("a", **{"$ref": "other.json"}), {"x": 1}, None),
    ],
)
async def test_a_reviewer_sees_only_arguments_that_the_schema_has(schema, arguments, unknown):
    server = Custom("S", tool("a", input_schema=schema), require_approval="always")
    agent = scripted("A", call("a", arguments), "done", mcp_servers=[server])
    result = await Runner.run(agent, "go")
    assert len(result.interruptions) == (0 if unknown else 1)
    assert not unknown or f"There is no argument {unknown!r}" in results_seen(agent)[0]


async def test_they_do_not_reach_the_server_unapproved_or_by_an_edit():
    server = Custom("S", tool("a", input_schema=REFUND))
    assert "Did you mean 'amount'?" in await shown(server, "a", {"amont": 5})
    server.require_approval = "always"
    agent = scripted("A", call("a", {}), "done", mcp_servers=[server])
    state = (await Runner.run(agent, "go")).to_state()
    state.approve(*state.get_interruptions(), arguments={"cents": 500})
    await Runner.run(agent, state)
    assert ("no argument 'cents'" in results_seen(agent)[0], server.calls) == (True, [])
