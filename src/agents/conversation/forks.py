"""Copies a conversation as far as some point, as one that is safe to try things in."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from agents.engine.log import Log
from agents.engine.records import (
    ContextGiven,
    ContextSaved,
    Forked,
    InputAccepted,
    Owned,
    Record,
    RetryAllowed,
    Unqueued,
)
from agents.engine.replay import recorded
from agents.engine.undo import finished_in
from agents.exceptions import UserError


def forked(
    id: str, records: Sequence[Record], length: int, live_tools: Iterable[str]
) -> list[Record]:
    """The fork's records: the first so many, and then what makes it a fork."""
    names = (live_tools,) if isinstance(live_tools, str) else tuple(live_tools)
    if not all(isinstance(name, str) for name in names):
        raise UserError(f"live_tools is a list of the names of tools, not {names!r:.100}.")
    length = _with_context(records, length)
    state, calls = Log(kept := records[:length]).state, list(finished_in(records))
    before = {call.id for _, call in finished_in(kept)}
    later = recorded(each for each in calls if each[1].id not in before)
    earlier = recorded(each for each in reversed(calls) if each[1].id in before)
    inherited = state.fork.results if state.fork else ()
    return [
        *kept,
        *[each for each in records[length:] if isinstance(each, Owned)][-1:],
        Forked(id, (*later, *earlier, *inherited), names),
        *(Unqueued(message_id) for message_id in state.inbox),
        *(f.addressed(RetryAllowed(f.call.id)) for f in state.open_calls() if f.call.in_doubt),
    ]


def _with_context(records: Sequence[Record], length: int) -> int:
    """The context that goes with a step is written just after it."""
    for index in range(length, len(records)):
        if isinstance(records[index], ContextSaved | ContextGiven):
            length = index + 1
        elif not isinstance(records[index], InputAccepted | Owned):
            break
    return length
