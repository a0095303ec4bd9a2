"""Reads cases from CSV and JSON Lines, and adds them to JSON Lines."""

from __future__ import annotations

import json
import os
import re
from dataclasses import asdict
from dataclasses import fields as fields_of
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from agents._core.files import make_folder, open_private
from agents._core.rows import TEXT_FIELDS, Row, field_name, is_json, listed, read_rows, read_text
from agents._core.tool_output import to_plain
from agents._core.util import Json
from agents.conversation import Start
from agents.exceptions import UserError
from agents.testing.evals.cases import (
    EXPECTATIONS,
    NAME_LISTS,
    PHRASE_LISTS,
    TEXTS,
    Case,
    expectations,
    plain_input,
)
from agents.testing.evals.headings import remedy_for
from agents.testing.files import Format, encoded

START = Format("agents-case-start", 1, "Save the case again from its conversation.")

_SETTINGS = ("approve", "live_tools", "stubs")
_FIELDS = ("input", "name", *EXPECTATIONS, *_SETTINGS, "context", "max_messages", "starts_from")
_OBJECTS = ("arguments", "final_context", "stubs", "starts_from")
_LIKE_USUAL_COLUMNS = ("final_context", "user_goal")
# The first name present is used.
_OTHER_NAMES = {
    "input": (*(name for name in TEXT_FIELDS if name != "input"), "turns"),
    "name": ("id",),
    "expected": ("expected_output",),
}
_BETWEEN_NAMES = re.compile(r"->|[>→,;|\n]")


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases in a CSV or JSON Lines file. All bad rows are reported at once.

    The file is UTF-8. Cells may be separated by commas, semicolons, tabs or bars. Names of tools
    and agents are separated by `>`, `,`, `;` or `|`, and a phrase is the whole cell. Either may be
    a JSON list. `arguments`, `final_context` and `stubs` are JSON, and `context` is JSON or text.

    In JSON Lines, `input` may be a list of turns, each a text or an object of fields. In CSV, put
    that list in a column `turns`. `input` may have any usual heading, such as `question`, `name`
    may be `id`, and `expected` may be `expected_output`. A column such as `expected_mood` needs a
    scorer of your own.
    """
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


def save_case(case: Case, path: str | os.PathLike[str]) -> None:
    """Add a case to a JSON Lines file, unless it is there. A new file is private to your user."""
    file = Path(path)
    if not isinstance(case, Case):
        raise UserError(f"save_case takes a Case and then a path, not {case!r:.100}.")
    if not is_json(file):
        raise UserError(f"Cases are saved as JSON Lines. Name a .jsonl file, not {file}.")
    line = encoded(_checked_row(case))
    if (had := read_text(file) if file.exists() else "").strip():
        read_cases(file)  # Or it may be some other file, which a line would damage.
    if line.decode().strip() in had.split("\n"):
        return
    try:
        make_folder(file.parent)
        with open_private(file, "ab") as opened:
            opened.write(line if not had or had.endswith("\n") else b"\n" + line)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from error


def _checked_row(case: Case) -> Json:
    if any(each.scorers for each in (case, *case.turns)):
        raise UserError("A file cannot hold a case's scorers. Give them to evaluate instead.")
    row = _row(case)
    try:
        copy = json.loads(json.dumps(row))
    except (TypeError, ValueError, RecursionError):
        copy = None
    if copy is None or copy.get("context") != row.get("context"):
        raise UserError(
            "A file holds a context and metadata only as plain JSON. For any other context, give "
            "make_context to evaluate."
        )
    read = _case(Row("", list(copy.items())), in_csv=False)
    if lost := [name for name in case.metadata if name not in read.metadata]:
        raise UserError(
            f"A file cannot hold metadata named {lost[0]!r}. Use small letters and _, and no "
            "field's name."
        )
    return row


def _row(case: Case) -> Json:
    row = {"name": case.name, "input": plain_input(case), **expectations(case)}
    row |= {name: to_plain(value) for name in _SETTINGS if (value := getattr(case, name))}
    if case.user_goal:
        row["max_messages"] = case.max_messages
    start = case.starts_from
    # Beside a start's own context, the case's is there only to supply the secrets.
    if case.context is not None and not (start and start.context is not None):
        row["context"] = case.context
    if start:
        row["starts_from"] = START.header | {k: v for k, v in asdict(start).items() if v or v == {}}
    return row | {name: value for name, value in case.metadata.items() if name not in row}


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
        if "turns" in names and not rest[names[0]]:  # One file may have rows of both kinds.
            names = ["turns"]
        value = rest.pop(names[0]) if names else None
        if in_csv and value is not None:
            value = _from_cell("turns" if names[0] == "turns" else field, value.strip())
        if value is not None:
            fields[field] = _lenient(field, value)
    for name, value in rest.items():
        # A mistyped expectation would never be checked, and so would never fail.
        meant = get_close_matches(name, _mistakable(value), n=1, cutoff=0.8)
        if remedy := remedy_for(name) or (meant and f"Write {meant[0]!r}"):
            raise UserError(f"there is no field {name!r}. {remedy}, or use a name less like it.")
    return Case(**fields, metadata={name: value for name, value in rest.items() if name})


def _mistakable(value: Any) -> list[str]:
    """The fields that a column may be a slip for. "full_context" is none if it holds prose."""
    is_object = isinstance(value, dict) or str(value).startswith("{")
    usual = [name for name in EXPECTATIONS if name not in _LIKE_USUAL_COLUMNS]
    # Without its start, a case would run its tools for real.
    return [*usual, *(["final_context", "starts_from"] if is_object else [])]


def _from_cell(field: str, cell: str) -> Any:
    is_list = field == "turns" or (field in (*PHRASE_LISTS, *NAME_LISTS) and cell.startswith("["))
    is_object = field in _OBJECTS or (field == "context" and cell.startswith(("{", "[")))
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
    if field == "max_messages" and re.fullmatch(r"\d{1,9}(\.0*)?", str(value)):
        return int(float(value))  # A column with blanks is often saved as 3.0.
    if field == "input" and isinstance(value, list):
        return [_turn(each) for each in value]
    return _start(value) if field == "starts_from" else value


def _turn(value: Any) -> Any:
    is_turn = isinstance(value, dict) and "input" in value and not value.keys() & {"role", "type"}
    return _case(Row("", list(value.items())), in_csv=False) if is_turn else value


def _start(value: Any) -> Start:
    if not isinstance(value, dict):
        raise UserError(f'starts_from is an object such as {{"agent": ...}}, not {value!r:.100}.')
    START.check(START.header | value, "starts_from")  # One that is written by hand has no header.
    known = [each.name for each in fields_of(Start)]
    if unknown := value.keys() - {*known, *START.header}:
        raise UserError(f"starts_from has no field {min(unknown)!r}, only {', '.join(known)}.")
    return START.parsed(Start, value, "starts_from")
