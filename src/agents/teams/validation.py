"""Checks data against the format, and words pydantic's errors for whoever wrote the data."""

from __future__ import annotations

import re
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agents._core.install import upgrade_advice
from agents._core.names import did_you_mean
from agents._core.util import Json
from agents.teams.problems import Place, Report, suggestion
from agents.teams.team_spec import BUILT_IN, IGNORED_KEYS, VERSION, Custom, TeamSpec, form_of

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
    faulty: dict[int, set[str]] = {}
    for details in errors:
        match details["loc"]:
            case ("agents", int(index), _, str(key), *_) if key != "name":
                faulty.setdefault(index, set()).add(key)
            case _:
                report.fail()
    for index, its_keys in faulty.items():
        data["agents"][index] = _without(its_keys, data["agents"][index])
    return TeamSpec.model_validate(data)


def _without(keys: set[str], member: Json) -> Json:
    """If its type cannot do without them, a plain agent stands in, so that others can name it."""
    fields = form_of(member).model_fields
    is_needed = any(fields[key].is_required() for key in keys & fields.keys())
    if is_needed or form_of(member) is Custom:  # Its settings may be among them.
        return {"name": member["name"]}
    return {key: value for key, value in member.items() if key not in keys}


def _explain(error: ErrorDetails, data: Any, keys: dict[int, list[str]], report: Report) -> None:
    place: Place = ()
    parent, value, kind = None, data, error["type"]
    for step in error["loc"]:  # It also holds the names of unions' forms, which lead nowhere.
        if _has(value, step):
            place, parent, value = (*place, step), value, value[step]
    key = str(error["loc"][-1])
    if place == ("tools",) and kind == "dict_type":
        message = "Give each shared tool a name, as in refund: desk.tools:refund."
    elif place[2:] == ("nodes",) and kind == "list_type":
        message = "Nodes are a list, as in [{name: write, run: writer, into: draft, next: END}]."
    elif kind == "missing":
        message = f"The key {key!r} needs a value."
    elif kind == "extra_forbidden":
        is_of_agent = place[0] == "agents" and len(place) == 3
        advice = _misplaced(key, parent) if is_of_agent else None
        message = f"Unknown key {key!r:.100}.{advice or suggestion(key, keys.get(id(parent), ()))}"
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


def _misplaced(key: str, member: Any) -> str | None:
    """Advice on a key that an agent of another type would take."""
    form = form_of(member)
    owners = [name for name, other in BUILT_IN.items() if key in other.model_fields]
    belongs = f" It goes with type: {' or '.join(owners)}." if owners else None
    if form is Custom:
        if not owners and did_you_mean(key, list(form.model_fields)):
            return None
        return f"{belongs or ''} The keywords of a type of your own go under settings."
    if "agent" in owners:
        return f" An agent of type {member['type']} has no use for it."
    if form is BUILT_IN["workflow"] and key in ("edges", "on_rejected"):
        return " Give each node its own next and on_rejected."
    if key == "settings":
        return " It is for a type of your own. Other keys go beside the agent's name."
    return belongs


def _has(value: Any, step: str | int) -> bool:
    return step in value if isinstance(value, dict) else type(value) is list and type(step) is int


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "keys and values"
    return "an empty value" if value is None else f"{value!r:.60}"
