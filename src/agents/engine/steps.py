"""The decision: given where things stand, what happens next. A pure function."""

from __future__ import annotations

from typing import TypeAlias

from agents._core.util import immutable
from agents.engine.state import State
from agents.engine.turn import Call, Turn
from agents.engine.waits import ready_wait
from agents.messages import ToolCall


@immutable
class AskModel:
    pass


@immutable
class RunCalls:
    calls: list[Call]


@immutable
class HandOff:
    call: Call


@immutable
class ServeQueue:
    call: ToolCall


@immutable
class TakeOutput:
    """Take a `final_output` call as the output, or with no call, the reply's last message."""

    call: Call | None


@immutable
class ReviewResults:
    """Ask `tool_use_behavior` whether one of the turn's results is the output."""


@immutable
class Redirect:
    """Open the handoff that a tool has chosen."""


@immutable
class Reopen:
    call: Call


@immutable
class Park:
    """Put back a reopened call that has to wait again."""

    call: Call


Step: TypeAlias = (
    AskModel
    | RunCalls
    | HandOff
    | ServeQueue
    | TakeOutput
    | ReviewResults
    | Redirect
    | Reopen
    | Park
)


def next_step(state: State) -> Step | None:
    """None when the run is over, or can do nothing more until a call gets what it waits for."""
    run = state.run
    if run.outcome:
        return None
    if state.aside:
        call = state.waits[state.aside.call_id].call
        return Park(call) if call.is_waiting else RunCalls([call])
    step = _in_turn(state, state.turn) if state.turn else None
    if step is None and state.waits and not run.is_unchecked:
        # After a new message the model has its say first, as the user may have changed their mind.
        is_asked_for = run.is_resumed or run.input.is_automatic
        wait = ready_wait(
            state, may_have_effects=is_asked_for and not (run.owes_reply or state.inbox)
        )
        step = Reopen(wait.call) if wait else None
    if step or state.turn:
        return step
    if run.next_agent and not state.custody:
        return Redirect()
    return ServeQueue(state.queue[0]) if state.queue and not state.custody else AskModel()


def _in_turn(state: State, turn: Turn) -> Step | None:
    if not turn.calls:
        return TakeOutput(None)
    if tools := turn.unfinished("tool"):
        due = tools[:1] if turn.reply.in_order else tools
        ready = [call for call in due if not call.is_waiting]
        return RunCalls(ready) if ready else None
    if state.run.next_agent:
        return Redirect()
    if handoffs := turn.unfinished("handoff"):
        return None if handoffs[0].is_waiting else HandOff(handoffs[0])
    if outputs := turn.unfinished("output"):
        return TakeOutput(outputs[0])
    return ReviewResults()
