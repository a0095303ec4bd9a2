"""The log: records, and the state that they add up to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from agents.engine.records import Input, Record
from agents.engine.state import State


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
