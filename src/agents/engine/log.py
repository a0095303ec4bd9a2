"""The log: records, the state that they add up to, and their stored form."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from agents._util import Json
from agents.engine.records import Input, Record
from agents.engine.state import State
from agents.exceptions import UserError
from agents.schema import explained

VERSION = 1


class Log:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.records: list[Record] = []
        self.state = State()
        self.message_ids: dict[str, int] = {}
        """The position of the `Input` that each came with."""

        self.add(records)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            self.state.apply(record)
            if isinstance(record, Input) and record.message_id is not None:
                self.message_ids[record.message_id] = len(self.records)
            self.records.append(record)

    async def write(self, records: Sequence[Record]) -> None:
        """`add`, for a run whose log lives only in memory."""
        self.add(records)

    def add_stored(self, stored: Iterable[Any]) -> None:
        """Add records from `stored_form`. Raises ValueError, naming the first bad one."""
        for data in stored:
            place = f"record {len(self.records) + 1}"
            version = data.get("v") if isinstance(data, dict) else None
            if isinstance(version, int) and version > VERSION:
                raise ValueError(f"{place} was written by a newer release. Upgrade handoff-agents")
            try:
                self.add([_adapter().validate_python(data)])
            except ValidationError as error:
                raise ValueError(f"{place} is damaged ({explained(error)})") from error
            except (AssertionError, LookupError) as error:
                raise ValueError(f"{place} does not follow from those before it") from error


def stored_form(record: Record) -> Json:
    """Raises, rather than give something that could not be read back."""
    try:
        data = _adapter().dump_python(record, mode="json", fallback=str, warnings="error")
    except PydanticSerializationError as error:
        raise UserError(
            f"A {record.kind} record holds a value of the wrong type: {error}"
        ) from error
    return {"v": VERSION, **data}


@cache
def _adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
