"""Records as plain data, each marked with the version of the format."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from agents._util import Json
from agents.engine.log import Log
from agents.engine.records import Record
from agents.exceptions import UserError
from agents.schema import explained

VERSION = 1


def stored_form(record: Record) -> Json:
    """Raises, rather than give something that could not be read back."""
    try:
        data = _adapter().dump_python(record, mode="json", fallback=str, warnings="error")
        _adapter().validate_python(data)  # The serializer lets None stand for anything.
    except (PydanticSerializationError, ValidationError) as error:
        raise UserError(
            f"A {record.kind} record holds a value of the wrong type: {error}"
        ) from error
    return {"v": VERSION, **data}


def add_stored(log: Log, stored: Iterable[Any]) -> None:
    """Add records from `stored_form`. Raises ValueError, naming the first bad one."""
    for data in stored:
        place = f"record {len(log.records) + 1}"
        version = data.get("v") if isinstance(data, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise ValueError(f"{place} was written by a newer release. Upgrade handoff-agents")
        try:
            log.add([_adapter().validate_python(data)])
        except ValidationError as error:
            raise ValueError(f"{place} is damaged ({explained(error)})") from error
        except (AssertionError, LookupError) as error:
            raise ValueError(f"{place} does not follow from those before it") from error


@cache
def _adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
