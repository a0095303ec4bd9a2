"""What the active agent's model is shown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Sequence

from agents.engine.fields import Entry
from agents.history import History
from agents.messages import Item, Message, ToolCall, ToolResult, is_note, withdrawal_note

_RESULT_DROPPED = "This call {}, but its result has been withdrawn."
_OUTCOMES = {"ok": "ran", "answered": "was answered", "failed": "failed"}
_MAX_KEPT_CHARS = 2_000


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
        self.ends = [len(self.items)]
        """Where each addition ended."""

    def add_input(self, items: Iterable[Item]) -> None:
        self._extend(list(items))
        self.produced = []

    def add(self, entries: Sequence[Entry]) -> None:
        self._extend([entry.item for entry in entries])
        self.produced += entries

    @property
    def input(self) -> list[Item]:
        return self.items[: len(self.items) - len(self.produced)]

    def without(self, items: Iterable[Item]) -> View:
        if not (gone := set(map(id, items))):
            return self
        produced = [entry for entry in self.produced if id(entry.item) not in gone]
        return View((i for i in self.input if id(i) not in gone), produced, self.lineage)

    def history(self) -> History:
        """The items made valid, at the cost of those added since the last time."""
        self._history, self._additions = self._history.plus(*self._additions), []
        return self._history

    def _extend(self, items: list[Item]) -> None:
        self.items += items
        self._additions.append(items)
        self.ends.append(len(self.items))


def without_unanswered(
    items: Sequence[Item], unanswered: Sequence[Entry], taken: Container[str]
) -> list[Item]:
    """The items, less whatever of these entries a provider may have refused.

    Calls stay, and so does whether each ran, lest the model make one again.

    Args:
        taken: The calls whose results a provider has taken before. Short ones are kept.
    """
    calls = {e.item.call_id for e in unanswered if isinstance(e.item, ToolCall)}
    outcomes = {
        entry.finished.call_id: _OUTCOMES[entry.finished.status]
        for entry in unanswered
        if entry.finished and entry.finished.status in _OUTCOMES
    }
    others = Counter(_gist(entry.item) for entry in unanswered if not is_note(entry.item))
    kept: list[Item] = []
    for item in reversed(items):  # Of items that read the same, the latest are the ones meant.
        match item:
            case ToolCall(call_id, name, arguments) if call_id in calls:
                fits = len(arguments) <= _MAX_KEPT_CHARS
                kept.append(ToolCall(call_id, name, arguments if fits else "{}"))
            case ToolResult(call_id, str(text)) if (
                call_id in taken and len(text) <= _MAX_KEPT_CHARS
            ):
                kept.append(item)
            case ToolResult(call_id) if call_id in outcomes:
                kept.append(ToolResult(call_id, _RESULT_DROPPED.format(outcomes[call_id])))
            case ToolCall() | ToolResult():
                kept.append(item)
            case _ if others[gist := _gist(item)]:
                others[gist] -= 1
                if isinstance(item, Message) and item.role != "assistant":
                    kept.append(withdrawal_note())
            case _:
                kept.append(item)
    return kept[::-1]


def _gist(item: Item) -> tuple[str | None, str]:
    """What survives a filter that leaves an item alone: it gets and gives another format."""
    if isinstance(item, Message):
        return item.role, item.text
    return item.id, item.kind


def tool_use_in(entries: list[Entry]) -> list[Entry]:
    """The tool calls and their results, without the words and handoffs between them."""
    calls = {e.item.call_id for e in entries if isinstance(e.item, ToolCall) and not e.is_handoff}
    return [entry for entry in entries if getattr(entry.item, "call_id", None) in calls]
