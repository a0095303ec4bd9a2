"""How far each call has got. Part of the fold, so with no I/O."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agents.engine import records as r
from agents.engine import waits
from agents.engine.progress import standing_key
from agents.engine.records import Record

if TYPE_CHECKING:
    from agents.engine.state import State


def apply(state: State, record: Record) -> None:
    match record:
        case r.ApprovalRequested(call_id):
            state.call(call_id).approval = record
        case r.ApprovalDecided():
            _decide(state, record)
        case r.CallStarted():
            _start_call(state, record)
        case r.CallSuspended(call_id):
            state.call(call_id).is_suspended = True
        case r.CallDeferred(call_id):
            state.call(call_id).deferred = record
        case r.ResultGiven(call_id):
            state.call(call_id).given = record
        case r.Parked(call_id):
            waits.park(state, call_id)
        case r.Reopened():
            waits.reopen(state, record)
        case r.Withdrawn(call_id):
            state.call(call_id).is_withdrawn = True
        case r.UndoAsked():
            waits.add_undo(state, record)
        case r.Noted(call_id, key, value):
            state.call(call_id).notes[key] = value
        case r.RetryAllowed(call_id):
            state.call(call_id).started = None
        case r.CallFinished():
            _finish_call(state, record)


def _start_call(state: State, record: r.CallStarted) -> None:
    call = state.call(record.call_id)
    is_new, call.started = not call.started, record  # A tool may revise `repeatable`.
    for each in state.and_outer() if is_new else ():
        each.run.tool_calls += 1
        each.total_tool_calls += 1


def _decide(state: State, decision: r.ApprovalDecided) -> None:
    decided = state.call(decision.call_id)
    wait = state.waits.get(decision.call_id)
    key = standing_key(wait.agent if wait else state.agent, decided)
    if decided.decision and decided.decision.always:
        state.standing.pop(key, None)
    decided.decision = decision
    if decision.always:
        state.standing[key] = decision


def _finish_call(state: State, record: r.CallFinished) -> None:
    assert state.turn
    call = state.call(record.call_id)
    call.finished, state.run.recoveries = record, 0
    state.run.bounces += record.status == "bounced"
    if call.has_run:
        state.note_progress()
    for each in state.and_outer() if call.role == "tool" else ():
        each.run.calls.append((state.agent, call))
        each.fork_calls += [call] if each.fork else []
    if record.status == "queued":
        state.queue.append(call.asked)
    if record.hands_to and not state.run.next_agent:
        state.run.next_agent = record.hands_to, call.name
    if state.aside:
        waits.leave_aside(state)
    elif not state.turn.unfinished() and not state.turn.reply.needs_review:
        state.close_turn(state.turn.entries())
