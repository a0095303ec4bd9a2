"""A call's arguments, as approvers and guardrails see and change them."""

from __future__ import annotations

import dataclasses
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from agents._core.plain import MASK, as_key, fields_of, to_plain
from agents._core.schema import InvalidValue
from agents._core.util import Json
from agents.messages import arguments_value

Validate: TypeAlias = Callable[[str], object] | None


def as_data(value: Any) -> Any:
    """Validated arguments for a predicate: plain data, with defaults, and numbers as numbers.

    This reads the fields themselves, since a type's serializers may rename, mask or omit them.
    """
    from pydantic import BaseModel, RootModel

    if value is None or type(value) in (str, int, bool, Decimal):
        return value
    if isinstance(value, RootModel):
        return as_data(value.root)
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        return {name: as_data(each) for name, each in _fields(value)}
    if isinstance(value, Mapping):
        return {key: as_data(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset | deque):
        return [as_data(each) for each in value]
    return to_plain(value)


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    """By the names that the model knows them by."""
    declared = getattr(type(value), "__pydantic_fields__", {})
    held = dict(fields_of(value, shown=None))
    for name, each in held.items():
        alias = declared[name].validation_alias if name in declared else None
        names = [choice for choice in getattr(alias, "choices", [alias]) if isinstance(choice, str)]
        yield names[0] if names else name, each
    # A dataclass that allows extras has them as attributes.
    extras = getattr(value, "model_extra", getattr(value, "__dict__", None)) or {}
    yield from (entry for entry in extras.items() if entry[0] not in held)


def as_taken(arguments: str, validate: Validate) -> Any:
    """The arguments as the tool will get them, in JSON's types."""
    given = json.loads(arguments)
    try:
        taken = validate(arguments) if validate else None
    except Exception:  # The tool will then fail on them too, and say why.
        return given
    return given if taken is None else _for_json(as_data(taken), given)


def _for_json(taken: Any, given: Any) -> Any:
    given = (
        arguments_value(given) if isinstance(taken, dict | list) and type(given) is str else given
    )
    if isinstance(taken, dict):
        sent = given if isinstance(given, dict) else {}
        names = {key: as_key(key) for key in taken}
        return {name: _for_json(taken[key], sent.get(name)) for key, name in names.items()}
    if isinstance(taken, list):
        in_step = isinstance(given, list) and len(given) == len(taken)
        return [_for_json(each, given[i] if in_step else None) for i, each in enumerate(taken)]
    if isinstance(taken, Decimal):
        return float(taken) if Decimal(str(float(taken))) == taken else str(taken)
    # The model wrote this secret, so to mask it would only hide it from the check.
    return given if taken == MASK and isinstance(given, str) else taken


def fault_in_edit(
    validate: Validate, schema: Json, edited: str, originals: Iterable[str]
) -> str | None:
    """Why an approver's arguments cannot stand in for the model's, if they cannot."""
    try:
        (validate or json.loads)(edited)
    except (InvalidValue, ValueError) as error:
        return str(error)
    # A remote tool may drop a name that it does not know, and a default would fill the one meant.
    if validate and (known := schema.get("properties")) and not schema.get("additionalProperties"):
        for name in sorted(_names_in(edited).difference(known, *map(_names_in, originals))):
            return f"It has no argument {name!r}. It has {', '.join(known)}."
    return None


def _names_in(arguments: str) -> set[str]:
    return set(given) if isinstance(given := arguments_value(arguments), dict) else set()
