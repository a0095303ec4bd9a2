"""What a model was sent, worked out from the log."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents._core.util import Json
from agents.engine import records as r
from agents.engine.log import Log
from agents.engine.records import Record
from agents.messages import Item, Message, ToolCall, ToolResult


@dataclass(frozen=True, slots=True)
class SentRequest:
    """What a model was sent, before it was put in its provider's format."""

    instructions: str | None
    tools: tuple[Json, ...]
    """The name, description and parameters of each tool and handoff."""

    history: list[Item]
    hidden: list[Item]
    """What had been said and done by then that a filter or a history policy left out or changed."""


def request_after(records: Sequence[Record], count: int) -> SentRequest:
    before = records[:count]
    state = Log(before).state
    made = state.request or r.RequestMade(None, ())
    is_continued = state.run.input.server is not None  # The provider has the rest already.
    in_view = state.unsent if is_continued else state.view.history()
    history = list(in_view if made.history is None else made.history)
    if any(handover.record.filtered for handover in state.handoffs):
        # A filter can also drop its own turn from the transcript, so fold again without any.
        state = Log(
            replace(each, filtered=None) if isinstance(each, r.HandedOff) else each
            for each in before
        ).state
    everything = state.unsent if is_continued else [entry.item for entry in state.transcript]
    return SentRequest(made.instructions, made.tools, history, _missing(everything, history))


def _missing(everything: list[Item], shown: list[Item]) -> list[Item]:
    """Of items that read the same, the latest are taken to be the ones shown."""
    unmatched = Counter(map(_gist, shown))
    missing = []
    for item in reversed(everything):
        if unmatched[gist := _gist(item)]:
            unmatched[gist] -= 1
        else:
            missing.append(item)
    return missing[::-1]


def _gist(item: Item) -> tuple[object, ...]:
    """What survives a filter that leaves an item alone: it gets and gives another format."""
    match item:
        case Message(role, content):
            parts = [] if isinstance(content, str) else [p for p in content if "text" not in p]
            return role, item.text, json.dumps(parts)
        case ToolCall(call_id, name, arguments):
            return item.kind, call_id, name, arguments
        case ToolResult(call_id, output):
            return item.kind, call_id, json.dumps(output)
    return item.kind, item.id
