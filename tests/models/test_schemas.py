"""An adapted schema is one that providers take, and it allows whatever the original did."""

import copy
import enum
import json

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel

from agents import FunctionTool
from agents.models import encoding
from agents.models.schemas import Dialect, adapted, adapted_parameters
from tests.models.asking import ask, both_apis, request

TEXT, BLIND = {"type": "string"}, Dialect(sees_definitions=False)


def shape(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


CAT = shape("kind", "lives", kind={"const": "cat"}, lives={"type": "integer"})
DOG = shape("kind", kind={"const": "dog"}, tricks={"type": "array"})
PETS = {"$defs": {"Cat": CAT, "Dog": DOG}}
EITHER = [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}]
ROOTS = {
    "one of two fields": (
        shape(id=TEXT, slug=TEXT) | {"oneOf": [{"required": ["id"]}, {"required": ["slug"]}]},
        [{"id": "1"}, {"slug": "a"}],
        {"id": 1},
    ),
    "a tagged union": (
        PETS | {"anyOf": EITHER},
        [{"kind": "cat", "lives": 9}, {"kind": "dog", "tricks": [1]}],
        {"kind": "cow"},
    ),
    "parts": (
        {"allOf": [shape("a", a=TEXT), {"anyOf": [shape("b", b=TEXT), shape(c=TEXT)]}]},
        [{"a": "", "b": ""}, {"a": ""}],
        {"b": ""},
    ),
    "a reference": (PETS | EITHER[0], [{"kind": "cat", "lives": 9}], {"kind": "cat"}),
    "a negation": (shape(a=TEXT) | {"not": {"required": ["b"]}}, [{"a": ""}], {"a": 1}),
    "nothing": ({}, [{}], []),
}


@pytest.mark.parametrize("dialect", [Dialect(), BLIND])
@pytest.mark.parametrize("case", ROOTS)
def test_a_root_becomes_a_plain_object(case, dialect):
    schema, good, bad = ROOTS[case]
    before = copy.deepcopy(schema)
    result, _ = adapted_parameters(schema, False, dialect)
    assert schema == before
    assert result["type"] == "object" and "properties" in result
    assert not result.keys() & {"anyOf", "oneOf", "allOf", "not", "$ref"}
    Draft202012Validator.check_schema(result)
    fits = Draft202012Validator(result).is_valid
    assert all(map(fits, good)) and not fits(bad)


def test_the_choice_is_told_in_words_and_is_not_strict():
    result, strict = adapted_parameters(ROOTS["a tagged union"][0], True, Dialect())
    assert '"required": ["kind", "lives"]' in result["description"] and not strict


@pytest.mark.parametrize(
    "odd",
    [
        {"$ref": "#"},
        {"$ref": "#/$defs/A", "$defs": {"A": {"anyOf": [{"$ref": "#/$defs/A"}]}}},
        {"anyOf": [True, None], "properties": None, "required": None},
        shape(a=True, b={"$ref": "#/missing/0"}, c={"$ref": "other.json"}, d={"$ref": 1}),
    ],
)
def test_an_odd_schema_is_passed_on(odd):
    assert adapted_parameters(odd, False, BLIND)[0]["type"] == "object"


@pytest.mark.parametrize(
    ("array", "items"),
    [
        ({"type": "array"}, {}),
        ({"type": ["array", "null"], "items": True}, {}),
        ({"type": "array", "prefixItems": [TEXT]}, {}),
        ({"type": "array", "items": [TEXT], "maxItems": 1}, {"anyOf": [TEXT]}),
    ],
)
def test_every_array_has_items(array, items):
    result = adapted(shape(rows={"anyOf": [shape(tags=array)]}), False, Dialect())
    assert result["properties"]["rows"]["anyOf"][0]["properties"]["tags"]["items"] == items


def test_data_and_field_names_are_not_taken_for_keywords():
    schema = shape(pattern=TEXT, contains=TEXT, spec={"const": {"type": "array"}})
    assert adapted(schema, True, BLIND) == schema


def test_what_strict_mode_refuses_is_said_in_words():
    schema = shape(code=TEXT | {"pattern": "^(?!0)"}, zip=TEXT | {"pattern": "^(?:1)"})
    assert adapted(schema, False, Dialect()) == schema
    fields = adapted(schema, True, Dialect())["properties"]
    assert "pattern" not in fields["code"] and "^(?!0)" in fields["code"]["description"]
    assert fields["zip"] == schema["properties"]["zip"]


def test_a_strict_schema_points_only_at_definitions():
    schema = shape(start=TEXT, end={"$ref": "#/properties/start"})
    assert adapted(schema, True, Dialect())["properties"]["end"] == TEXT


class Colour(enum.Enum):
    RED = "red"


class Tree(BaseModel):
    colour: Colour
    children: list["Tree"]


class Garden(BaseModel):
    tree: Tree


def test_a_type_that_contains_itself_is_shown_once_and_stays_valid():
    result = adapted(Garden.model_json_schema(), False, BLIND)
    assert result["properties"]["tree"]["properties"]["colour"]["enum"] == ["red"]
    fits = Draft202012Validator(result).is_valid
    for colour in ("red", "blue"):
        tree = {"colour": "red", "children": [{"colour": colour, "children": []}]}
        assert fits({"tree": tree}) == (colour == "red")


def test_definitions_that_double_are_not_all_inlined():
    steps = {f"D{n}": shape(**{s: {"$ref": f"#/$defs/D{n + 1}"} for s in "ab"}) for n in range(40)}
    schema = shape(a={"$ref": "#/$defs/D0"}) | {"$defs": steps | {"D40": TEXT}}
    assert len(json.dumps(adapted(schema, False, BLIND))) < 100_000


@both_apis
async def test_a_schema_is_adapted_once_and_again_when_it_changes(wire, monkeypatch, api):
    calls = []
    monkeypatch.setattr(
        encoding, "adapted_parameters", lambda *a: calls.append(a) or adapted_parameters(*a)
    )
    tool = FunctionTool(f"once_{api}", "", shape(tags={"type": "array"}), None, False)
    for _ in range(3):
        await ask(wire.model(api=api), request(tools=[tool]))
    assert len(calls) == 1
    tool.params_json_schema["properties"]["more"] = TEXT
    await ask(wire.model(api=api), request(tools=[tool]))
    assert '"items": {}}, "more"' in json.dumps(wire.requests()[-1])
