"""A conversation's state as a run begins, so that a reader need not fold what came before.

It is a cache. It leaves out the transcript, and whatever else grows with every message.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Literal

from pydantic import TypeAdapter

from agents._core.util import Json
from agents.engine import records as r
from agents.engine.progress import Arrival, CallIds, Custody, Frame, Mark, Skipped
from agents.engine.records.fields import AnyItem
from agents.engine.state import State
from agents.engine.view import View
from agents.messages import ToolCall
from agents.stored.differences import Bases
from agents.stored.summary import title_of
from agents.usage import Usage, whole_cost

_CALL_IDS_KEPT = 256


@dataclass
class _View:
    batches: list[list[AnyItem]]
    lineage: int


@dataclass
class _Frame:
    agent: str
    view: _View | None
    """None if it is the present one."""

    returns: bool
    queued: tuple[ToolCall, ...]


@dataclass
class _Snapshot:
    version: Literal[1]
    """Raise it whenever the meaning of anything here changes, and older ones are passed over."""

    view: _View
    frames: list[_Frame]
    unfiltered: _View | None
    queue: list[ToolCall]
    arrivals: list[Arrival]
    standing: list[tuple[tuple[str, str], r.ApprovalDecided]]
    call_ids: list[str]
    call_count: int
    usage: Usage
    tool_calls: int
    context_type: str | None
    context_given: Json | None
    request: r.RequestMade | None
    owned: r.Owned | None
    custody: Custody | None
    inbox: list[r.Queued]
    skipped: Skipped
    bases: Bases


def snapshot_of(state: State, bases: Bases, *, with_cost: bool) -> str:
    """Of a state that has just taken an `Input`, as it was before it started on that."""
    before, lineages = state.run.before, {state.view.lineage: 0}

    def saved(view: View, length: int) -> _View:
        ends = [0, *(end for end in view.ends if end < length), length]
        batches = [view.items[start:end] for start, end in pairwise(ends)]
        return _View(batches, lineages.setdefault(view.lineage, len(lineages)))

    def brought_up(mark: Mark) -> _View | None:
        if mark.view.lineage is state.view.lineage:
            return None
        view = state.view_since(mark, before.transcript_length)
        return saved(view, len(view.items))

    earlier = state.skipped
    cost = whole_cost(state.total_usage) if with_cost else None
    # Without frames, only a restart looks behind a filter, and it would grow for ever.
    unfiltered = brought_up(state.unfiltered) if state.unfiltered and state.frames else None
    snapshot = _Snapshot(
        version=1,
        view=saved(before.view, before.view_length),
        frames=[
            _Frame(frame.caller.agent, brought_up(frame.caller), frame.returns, frame.queued)
            for frame in state.frames
        ],
        unfiltered=unfiltered,
        queue=state.queue,
        arrivals=list(state.arrivals.values()),
        standing=list(state.standing.items()),
        call_ids=state.call_ids.chosen()[-_CALL_IDS_KEPT:],
        call_count=len(state.call_ids),
        usage=replace(state.total_usage, request_usage_entries=[]),
        tool_calls=state.total_tool_calls,
        context_type=state.context.type if state.context else None,
        context_given=state.context_given,
        request=state.request,
        owned=state.owned,
        custody=state.custody,
        inbox=list(state.inbox.values()),
        skipped=Skipped(
            title_of(state, before.transcript_length),
            None if cost is None or earlier.cost_usd is None else cost + earlier.cost_usd,
            earlier.has_unfiltered or bool(state.unfiltered and not unfiltered),
            earlier.has_unanswered or state.answered < before.transcript_length,
        ),
        bases=bases,
    )
    return json.dumps(_adapter().dump_python(snapshot, mode="json", fallback=str))


def state_in(text: str) -> tuple[State, Bases]:
    """Raises ValueError for one that this release cannot use."""
    snapshot, state = _adapter().validate_python(json.loads(text)), State()
    lineages: dict[int, object] = {}

    def restored(saved: _View) -> View:
        view = View(lineage=lineages.setdefault(saved.lineage, object()))
        for batch in saved.batches:
            view.add_input(batch)
        return view

    def mark(agent: str, saved: _View | None) -> Mark:
        view = restored(saved) if saved else state.view
        return Mark(agent, view, len(view.items), 0)

    state.view = restored(snapshot.view)
    state.frames = [Frame(mark(f.agent, f.view), f.returns, f.queued) for f in snapshot.frames]
    state.unfiltered = mark("", snapshot.unfiltered) if snapshot.unfiltered else None
    state.queue = snapshot.queue
    state.arrivals = {each.target: each for each in snapshot.arrivals}
    state.standing = dict(snapshot.standing)
    state.call_ids = CallIds(snapshot.call_ids, snapshot.call_count)
    state.total_usage, state.total_tool_calls = snapshot.usage, snapshot.tool_calls
    if snapshot.context_type is not None:
        state.context = r.ContextSaved(snapshot.context_type, snapshot.bases.context or {})
    state.context_given, state.request = snapshot.context_given, snapshot.request
    state.skipped, state.owned, state.custody = snapshot.skipped, snapshot.owned, snapshot.custody
    state.inbox = {each.message_id: each for each in snapshot.inbox}
    return state, snapshot.bases


@cache
def _adapter() -> TypeAdapter[_Snapshot]:
    return TypeAdapter(_Snapshot)
