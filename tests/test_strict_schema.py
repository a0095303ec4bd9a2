"""Schemas in the form that providers enforce, whoever wrote them."""

import copy
from typing import Annotated

import pytest
from pydantic import Field

from agents import FunctionTool
from agents._core.schema import strict_schema
from agents.function_schema import function_schema

TEXT = {"type": "string"}
ADDRESS = {"type": "object", "properties": {"street": TEXT}, "required": ["street"]}
CLOSED = ADDRESS | {"additionalProperties": False}


def holding(field, **more):
    return {"type": "object", "properties": {"to": field}, "required": ["to"], **more}


@pytest.mark.parametrize(
    ("schema", "field"),
    [
        (holding({"properties": {"street": TEXT}}), CLOSED),
        (holding(ADDRESS | {"type": ["object", "null"]}), CLOSED | {"type": ["object", "null"]}),
        (holding({"allOf": [ADDRESS], "title": "To"}), CLOSED | {"title": "To"}),
        (holding({"$ref": "#/components/a"}, components={"a": ADDRESS}), CLOSED),
        (holding({"$ref": "#/$defs/a%20b"}, **{"$defs": {"a b": ADDRESS}}), CLOSED),
        ({"allOf": [holding(ADDRESS)]}, CLOSED),
    ],
)
def test_every_object_of_a_hand_written_schema_is_closed(schema, field):
    before = copy.deepcopy(schema)
    strict = strict_schema(schema, reads_nulls=False)
    assert (strict["properties"], strict["required"]) == ({"to": field}, ["to"])
    assert schema == before
    assert strict_schema(strict) == strict


def test_so_are_definitions_under_their_older_name():
    strict = strict_schema(holding({"$ref": "#/definitions/a"}, definitions={"a": ADDRESS}))
    assert strict["definitions"] == {"a": CLOSED}


@pytest.mark.parametrize(
    "schema",
    [
        holding({"$ref": "#/nowhere"}),
        holding({"$ref": "#/components/a"}, components={"a": holding({"$ref": "#/components/a"})}),
        holding({"allOf": [ADDRESS, ADDRESS]}),
        holding(TEXT, allOf=[ADDRESS]),
    ],
)
def test_what_would_change_its_meaning_is_not_made_strict(schema):
    assert strict_schema(schema, reads_nulls=False) is None


def test_nor_is_what_would_grow_without_bound():
    levels = {str(n): {"anyOf": [{"$ref": f"#/components/{n + 1}"}] * 20} for n in range(8)}
    schema = holding({"$ref": "#/components/0"}, components=levels | {"8": TEXT})
    assert strict_schema(schema) is None


def test_null_is_offered_only_where_something_will_read_it_as_left_out():
    schema = {"properties": {"copies": {"type": "integer", "default": 2}}}
    read, unread = (strict_schema(schema, reads_nulls=each) for each in (True, False))
    assert {"type": "null"} in read["properties"]["copies"]["anyOf"]
    assert unread["properties"]["copies"] == {"type": "integer", "description": "The default is 2."}
    assert strict_schema({"allOf": [schema]}) is None


def test_star_args_are_a_plain_list():
    def total(*prices: int): ...

    made = function_schema(total)
    assert made.params_json_schema["properties"]["prices"]["type"] == "array"
    assert made.bind(None, '{"prices": null}') == ([], {})


def test_a_default_may_be_in_the_annotation_and_the_docstring_has_the_last_word():
    def print_out(
        copies: Annotated[int, Field(default=2)],
        paper: str = Field("A4", max_length=6, description="From the field."),
    ):
        """Print it.

        Args:
            paper: From the docstring.
        """

    made = function_schema(print_out, strict_json_schema=False)
    paper = made.params_json_schema["properties"]["paper"]
    assert (paper["description"], paper["maxLength"]) == ("From the docstring.", 6)
    assert made.bind(None, "{}") == ([2, "A4"], {})


def test_a_hand_built_tool_is_not_sent_nulls_that_its_schema_refuses():
    tool = FunctionTool("send", "", {"properties": {"to": TEXT}}, print)
    assert tool.params_json_schema["properties"] == {"to": TEXT}
