"""What the active agent's model is shown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from agents.engine.records import Entry
from agents.history import History
from agents.messages import Item


class View:
    """It only grows. A filter or a window makes a new one, so a length marks a moment in it."""

    def __init__(
        self, input: Iterable[Item] = (), produced: Sequence[Entry] = (), lineage: object = None
    ) -> None:
        self.items = [*input, *(entry.item for entry in produced)]
        self.produced = list(produced)
        """The tail of `items` that came of the present run."""

        self.lineage = lineage or object()
        """Shared by views that differ only in how much a history policy has dropped."""

        self._history = History()
        # Kept apart, so that a log that is read back is repaired just as it was when live.
        self._additions = [list(self.items)]

    def add_input(self, items: Iterable[Item]) -> None:
        self._extend(list(items))
        self.produced = []

    def add(self, entries: Sequence[Entry]) -> None:
        self._extend([entry.item for entry in entries])
        self.produced += entries

    @property
    def input(self) -> list[Item]:
        return self.items[: len(self.items) - len(self.produced)]

    def history(self) -> History:
        """The items made valid, at the cost of those added since the last time."""
        self._history, self._additions = self._history.plus(*self._additions), []
        return self._history

    def _extend(self, items: list[Item]) -> None:
        self.items += items
        self._additions.append(items)
