"""A call's arguments, as approvers and guardrails see and change them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeAlias

from agents._util import Json
from agents.messages import arguments_value
from agents.schema import InvalidValue
from agents.tool_output import to_plain

Validate: TypeAlias = Callable[[str], object] | None


def as_data(value: Any) -> Any:
    """Validated arguments for a predicate: plain data, with defaults, and numbers as numbers."""
    from pydantic import BaseModel

    if isinstance(value, BaseModel):
        value = value.model_dump(by_alias=True)
    if isinstance(value, dict):
        return {key: as_data(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(each) for each in value]
    return value if isinstance(value, Decimal) else to_plain(value)


def as_taken(arguments: str, validate: Validate) -> Any:
    """As the model wrote them, but with `"true"` and `"5"` as the tool will take them."""
    given = json.loads(arguments)
    with suppress(Exception):  # The tool will then fail on them too, and say why.
        return _coerced(given, as_data(validate(arguments))) if validate else given
    return given


def _coerced(given: Any, taken: Any) -> Any:
    if isinstance(given, dict) and isinstance(taken, dict):
        return {name: _coerced(each, taken.get(name)) for name, each in given.items()}
    if isinstance(given, list) and isinstance(taken, list) and len(given) == len(taken):
        return list(map(_coerced, given, taken))
    if isinstance(given, str | int | float) and isinstance(taken, bool):
        return taken
    if isinstance(given, str) and isinstance(taken, int | float):
        # As written if it can be, since a validator may have changed its units.
        return number if type(number := arguments_value(given)) in (int, float) else taken
    return given


def fault_in_edit(
    validate: Validate, schema: Json, edited: str, originals: Iterable[str]
) -> str | None:
    """Why an approver's arguments cannot stand in for the model's, if they cannot."""
    try:
        (validate or json.loads)(edited)
    except (InvalidValue, ValueError) as error:
        return str(error)
    # Validation drops a name that it does not know, and a default would fill the one meant.
    if validate and (known := schema.get("properties")) and not schema.get("additionalProperties"):
        for name in sorted(_names_in(edited).difference(known, *map(_names_in, originals))):
            return f"It has no argument {name!r}. It has {', '.join(known)}."
    return None


def _names_in(arguments: str) -> set[str]:
    return set(given) if isinstance(given := arguments_value(arguments), dict) else set()
