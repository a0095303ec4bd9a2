"""The log: records, and the state that they add up to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from agents.engine.records import Input, Nested, Record, Redacted, Steered, Stopped, innermost
from agents.engine.redaction import edited
from agents.engine.state import State


class Log:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.records: list[Record] = []
        self.state = State()
        self.start = 0
        """How many records came before these, if the state is from a snapshot."""

        self.message_ids: dict[str, int] = {}
        """The position of the `Input` that each came with, or whose run it joined."""

        self._run_start = 0
        self.stopped_at = -1
        """The position of the latest `Stopped`."""

        self.rewritten: dict[int, Record] = {}
        """By position, the records that a redaction has changed. A store's writer takes them."""

        self.add(records)

    @classmethod
    def from_snapshot(cls, state: State, start: int, opening: Input) -> Log:
        log = cls()
        log.state, log.start = state, start
        state.start(opening)
        log._keep(opening)
        return log

    @property
    def length(self) -> int:
        return self.start + len(self.records)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            self.state.apply(record)
            self._keep(record)

    def _keep(self, record: Record) -> None:
        if isinstance(record, Input):
            self._run_start = self.length
        if isinstance(record, Input | Steered) and record.message_id is not None:
            self.message_ids[record.message_id] = self._run_start
        elif isinstance(record, Stopped):
            self.stopped_at = self.length
        elif isinstance(record, Redacted | Nested):
            self._redact(record)
        self.records.append(record)

    def _redact(self, record: Record) -> None:
        if isinstance(mark := innermost(record), Redacted) and mark.edit:
            for index, new in list(edited(self.records, record)):
                self.records[index] = self.rewritten[self.start + index] = new

    async def write(self, records: Sequence[Record]) -> None:
        """`add`, for a run whose log lives only in memory."""
        self.add(records)
