"""Reads cases from CSV and JSON Lines."""

from __future__ import annotations

import json
import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from agents._core.rows import TEXT_FIELDS, Row, field_name, is_json, listed, read_rows
from agents._core.util import Json
from agents.exceptions import UserError
from agents.testing.evals.cases import EXPECTATIONS, NAME_LISTS, PHRASE_LISTS, TEXTS, Case
from agents.testing.evals.headings import remedy_for

_FIELDS = ("input", "name", *EXPECTATIONS, "approve", "context")
# The first name present is used.
_OTHER_NAMES = {
    "input": tuple(name for name in TEXT_FIELDS if name != "input"),
    "name": ("id",),
    "expected": ("expected_output",),
}
_BETWEEN_NAMES = re.compile(r"->|[>→,;|\n]")


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases in a CSV or JSON Lines file. All bad rows are reported at once."""
    file = Path(path)
    cases, problems = [], []
    for row in read_rows(file, ("input", *_OTHER_NAMES["input"])):
        try:
            cases.append(_case(row, in_csv=not is_json(file)))
        except UserError as error:
            problems.append(f"{row.place}: {error}")
    if problems:
        raise UserError("\n".join(listed(problems)))
    if not cases:
        raise UserError(f"{path} has no cases. Give at least one.")
    return cases


def _case(row: Row, in_csv: bool) -> Case:
    rest: Json = {}
    for heading, value in row.cells:
        name = field_name(heading)
        if name in rest and name in _FIELDS:
            raise UserError(f"{name} is given twice. For several values, use a JSON list.")
        rest[name] = value
    fields: Json = {"input": ""}
    for field in _FIELDS:
        names = [name for name in (field, *_OTHER_NAMES.get(field, ())) if name in rest]
        value = rest.pop(names[0]) if names else None
        if in_csv and value is not None:
            value = _from_cell(field, value.strip())
        if value is not None:
            fields[field] = _lenient(field, value)
    for name in rest:
        # A mistyped expectation would never be checked, and so would never fail.
        meant = get_close_matches(name, EXPECTATIONS, n=1, cutoff=0.8)
        if remedy := remedy_for(name) or (meant and f"Write {meant[0]!r}"):
            raise UserError(f"there is no field {name!r}. {remedy}, or use a name less like it.")
    return Case(**fields, metadata={name: value for name, value in rest.items() if name})


def _from_cell(field: str, cell: str) -> Any:
    is_list = field in (*PHRASE_LISTS, *NAME_LISTS) and cell.startswith("[")
    is_object = field == "arguments" or (field == "context" and cell.startswith(("{", "[")))
    if not cell or not (is_list or is_object):
        return cell or None
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        shape = '["one", "two"]' if is_list else '{"name": ...}'
        raise UserError(
            f"{field} is not JSON: {cell!r:.100}. Write {shape}, with straight double quotes."
        ) from None


def _lenient(field: str, value: Any) -> Any:
    if field in NAME_LISTS and isinstance(value, str):
        return [name.strip() for name in _BETWEEN_NAMES.split(value) if name.strip()]
    if field in (*TEXTS, *PHRASE_LISTS) and type(value) is int:
        return str(value)
    return value
