"""Calls that outlive their turn. Part of the fold, so with no I/O.

A parked call has a stand-in result in its own turn, which keeps every request valid. When it can go
on it gets a turn to itself, as its own agent, and what comes of that reaches the model as a note.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from agents.engine.progress import Aside, Wait
from agents.engine.records import CallFinished, ModelReplied, Reissued, Reopened, UndoAsked
from agents.engine.records.fields import Entry
from agents.engine.turn import Call, Turn
from agents.history import with_unique_id
from agents.messages import Content, ToolCall, is_mcp_approval, note, result_note
from agents.usage import Usage

if TYPE_CHECKING:
    from agents.engine.state import State


def waits_for(call: Call) -> str:
    if call.deferred:
        return "the user's answer" if call.deferred.question else "its result"
    if call.is_suspended:
        return "an approval or a result that the agent inside it needs"
    return "approval" if call.awaits_approval else "its turn"


def can_be_parked(call: Call) -> bool:
    has_waited = call.approval or call.deferred or call.is_suspended or call.decisions_inside
    is_rejected = call.decision and not call.decision.approved
    # The provider takes only yes or no as the result of a hosted MCP call.
    return bool(has_waited and not is_rejected and not is_mcp_approval(call.asked))


def ready_wait(state: State, *, may_have_effects: bool) -> Wait | None:
    only_undoes = state.waits and state.run.input.only_undoes and not state.run.outcome
    for wait in state.waits.values():
        if not (call := wait.call).undoes and only_undoes:
            continue
        is_settled = (
            call.is_withdrawn or call.given or (call.decision and not call.decision.approved)
        )
        is_held_up = call.is_waiting or (call.role == "handoff" and (state.turn or state.custody))
        if is_settled or (may_have_effects and not is_held_up):
            return wait
    return None


def park(state: State, call_id: str) -> None:
    if state.aside:
        return leave_aside(state)
    assert state.turn
    call = state.turn.calls[call_id]
    state.waits[call_id] = Wait(
        state.agent, call, state.run.input.run_id, call_id in state.run.visible
    )
    until = f"It is waiting for {waits_for(call)}" if call.is_waiting else "It is about to go on"
    told = f"No result yet. {until}, and you will be told what comes of it. Do not call it again."
    stand_in = Call(call.asked, call.role, finished=CallFinished(call_id, "waiting", told))
    state.turn.calls[call_id] = stand_in
    return None


def add_undo(state: State, record: UndoAsked) -> None:
    call = Call(record.call, "tool", undoes=record)
    state.waits[call.id] = Wait(state.agent, call, state.run.input.run_id)
    state.call_ids.add(call.id)


def reopening(state: State, call: Call) -> Reopened | Reissued:
    wait = state.waits[call.id]
    is_approved = call.decision and call.decision.approved and not call.is_withdrawn
    if call.role == "handoff" and is_approved and wait.agent == state.agent:
        again = ToolCall("", call.name, call.asked.arguments)
        return Reissued(with_unique_id(again, state.call_ids), call.id)
    return Reopened(call.id, _about(call), wait.is_visible)


def reissue(state: State, record: Reissued) -> None:
    call = state.open_handoff(record.call).calls[record.call.call_id]
    if wait := state.waits.pop(record.replaces, None):  # A reader who began at this run has none.
        call.approval, call.decision = wait.call.approval, wait.call.decision


def reopen(state: State, record: Reopened) -> None:
    wait = state.waits[call_id := record.call_id]
    state.run.visible.update([call_id] if wait.is_visible else [])
    state.aside = Aside(call_id, state.agent, state.turn, state.latest_turn)
    turn = Turn(ModelReplied(wait.agent, (wait.call.asked,), Usage()))
    turn.calls[call_id] = wait.call
    state.turn = state.latest_turn = turn
    state.agent, state.activation = wait.agent, state.activation + 1


def leave_aside(state: State) -> None:
    """Go back to the conversation's own turn, and say how far the call has got."""
    aside, turn = state.aside, state.turn
    assert aside and turn
    call = turn.calls[aside.call_id]
    state.agent, state.turn, state.latest_turn = aside.agent, aside.turn, aside.latest_turn
    state.aside, state.activation = None, state.activation + 1
    if call.finished:
        del state.waits[call.id]
        result = turn.result(call).item
        tell_ending(state, _about(call), call.finished, getattr(result, "output", ""))
    elif call.is_waiting:
        told = note(f"{_about(call)} has gone on, and is now waiting for {waits_for(call)}.")
        state.add_beside_turn(Entry(state.agent, told))


def tell_ending(state: State, about: str, finished: CallFinished, output: Content) -> None:
    told = result_note(f"{about} has ended.", output)
    state.add_beside_turn(Entry(state.agent, told, finished=finished))


def _about(call: Call) -> str:
    if call.undoes:
        return f"The undoing of the earlier call to {call.undoes.tool} with {call.arguments:.500}"
    return f"The earlier call to {call.name} ({call.id})"
