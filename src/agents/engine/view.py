"""What the active agent's model is shown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from agents.engine.records import Entry
from agents.history import History
from agents.messages import Item


class View:
    """It only grows. A filter or a window makes a new one, so a length marks a moment in it."""

    def __init__(self, items: Iterable[Item] = (), lineage: object = None) -> None:
        self.items = list(items)
        self.produced: list[Entry] = []
        """The tail of `items` that came of the present run."""

        self.lineage = lineage or object()
        """Shared by views that differ only in how much a history policy has dropped."""

        self._history = History()
        self._covered = 0

    def add_input(self, items: Iterable[Item]) -> None:
        self.items += items
        self.produced = []

    def add(self, entries: Sequence[Entry]) -> None:
        self.items += [entry.item for entry in entries]
        self.produced += entries

    @property
    def input(self) -> list[Item]:
        return self.items[: len(self.items) - len(self.produced)]

    def history(self) -> History:
        """The items made valid, at the cost of those added since the last time."""
        self._history = self._history.plus(self.items[self._covered :])
        self._covered = len(self.items)
        return self._history
