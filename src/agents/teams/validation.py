"""Checks data against the format, and words pydantic's errors for whoever wrote the data."""

from __future__ import annotations

import re
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agents._core.install import upgrade_advice
from agents.teams.problems import Place, Report, suggestion
from agents.teams.spec import IGNORED_KEYS, VERSION, TeamSpec

_WANTED = {
    "string_type": "text",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "list_type": "a list, as in [a, b]",
    "dict_type": "keys and values",
    "model_type": "keys and values",
}


def validated(data: Any, report: Report) -> TeamSpec:
    """The team, less any fields of its agents that are reported, so that checking can go on."""
    if not isinstance(data, dict):
        found = "nothing" if data is None else _shown(data)
        report.stop((), f"A team has the key 'agents', with a list of agents. Found {found}.")
    version = data.get("version")
    if isinstance(version, int | float) and version > VERSION:
        report.stop(
            ("version",),
            f"This team is in version {version} of the format, and this release reads up to "
            f"{VERSION}. {upgrade_advice()}",
        )
    data = {key: value for key, value in data.items() if not re.match(IGNORED_KEYS, str(key))}
    keys: dict[int, list[str]] = {}
    try:
        return TeamSpec.model_validate(data, context=keys)
    except ValidationError as error:
        errors = error.errors(include_url=False)
    for details in errors:
        _explain(details, data, keys, report)
    for details in errors:
        match details["loc"]:
            case ("agents", int(index), str(key), *_) if key != "name":
                data["agents"][index].pop(key, None)
            case _:
                report.fail()
    return TeamSpec.model_validate(data)


def _explain(error: ErrorDetails, data: Any, keys: dict[int, list[str]], report: Report) -> None:
    place: Place = ()
    parent, value, kind = None, data, error["type"]
    for step in error["loc"]:  # It also holds the names of unions' forms, which lead nowhere.
        if _has(value, step):
            place, parent, value = (*place, step), value, value[step]
    key = str(error["loc"][-1])
    if kind == "missing":
        message = f"The key {key!r} needs a value."
    elif kind == "extra_forbidden":
        message = f"Unknown key {key!r:.100}.{suggestion(key, keys.get(id(parent), ()))}"
    elif kind == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        message = f"{_shown(value)} is not allowed here.{suggestion(str(value), choices)}"
    elif kind in _WANTED:
        message = f"Expected {_WANTED[kind]}, not {_shown(value)}."
        if kind == "string_type" and isinstance(value, int | float | dict):
            message += " If it is meant as text, put it in quotes."
        elif kind in ("int_type", "float_type") and isinstance(value, str):
            message += " Write one as in 1500 or 0.5, without quotes."
    else:
        message = error["msg"].removeprefix("Value error, ").rstrip(".") + "."
    report.add(place, message)


def _has(value: Any, step: str | int) -> bool:
    return step in value if isinstance(value, dict) else type(value) is list and type(step) is int


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "keys and values"
    return "an empty value" if value is None else f"{value!r:.60}"
