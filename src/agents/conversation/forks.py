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
    Recorded,
    RetryAllowed,
    Unqueued,
)
from agents.engine.replay import key_of, recorded, without_first
from agents.engine.undo import finished_in
from agents.exceptions import UserError


def forked(
    id: str, records: Sequence[Record], length: int, live_tools: Iterable[str]
) -> list[Record]:
    """The fork's records: the first so many, and then what makes it a fork."""
    length = with_context(records, length)
    state = Log(kept := records[:length]).state
    return [
        *kept,
        *[each for each in records[length:] if isinstance(each, Owned)][-1:],
        Forked(id, results_from(records, length), tool_names(live_tools)),
        *(Unqueued(message_id) for message_id in state.inbox),
        *(f.addressed(RetryAllowed(f.call.id)) for f in state.open_calls() if f.call.in_doubt),
    ]


def tool_names(live_tools: Iterable[str]) -> tuple[str, ...]:
    names = (live_tools,) if isinstance(live_tools, str) else tuple(live_tools)
    if not all(isinstance(name, str) for name in names):
        raise UserError(f"live_tools is a list of the names of tools, not {names!r:.100}.")
    return names


def results_from(records: Sequence[Record], length: int) -> tuple[Recorded, ...]:
    """Those that came after so many records. For any other call, its latest result before."""
    calls, source = list(finished_in(records)), Log(records).state
    before = {call.id for _, call in finished_in(records[:length])}
    inherited = list(source.fork.results) if source.fork else []
    for call in source.fork_calls:
        inherited = without_first(inherited, key_of(call.asked))
    later = [*recorded((c for c in calls if c[1].id not in before), or_replayed=True), *inherited]
    earlier = recorded((each for each in calls if each[1].id in before), or_replayed=True)
    latest, to_come = {key_of(each): each for each in earlier}, set(map(key_of, later))
    return *later, *(each for key, each in latest.items() if key not in to_come)


def with_context(records: Sequence[Record], length: int) -> int:
    """The context that goes with a step is written just after it."""
    for index in range(length, len(records)):
        if isinstance(records[index], ContextSaved | ContextGiven):
            length = index + 1
        elif not isinstance(records[index], InputAccepted | Owned):
            break
    return length
