"""The decision: given where things stand, what happens next. A pure function."""

from __future__ import annotations

from typing import TypeAlias

from agents._core.util import immutable
from agents.engine.state import State
from agents.engine.turn import Call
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


Step: TypeAlias = AskModel | RunCalls | HandOff | ServeQueue | TakeOutput | ReviewResults


def next_step(state: State) -> Step | None:
    """None when the run is over, or can do nothing more until someone decides on a call."""
    turn = state.turn
    if state.run.outcome:
        return None
    if turn is None:
        return ServeQueue(state.queue[0]) if state.queue else AskModel()
    if not turn.calls:
        return TakeOutput(None)
    if tools := turn.unfinished("tool"):
        due = tools[:1] if turn.reply.in_order else tools
        ready = [call for call in due if not call.is_waiting]
        return RunCalls(ready) if ready else None
    if handoffs := turn.unfinished("handoff"):
        return None if handoffs[0].is_waiting else HandOff(handoffs[0])
    if outputs := turn.unfinished("output"):
        return TakeOutput(outputs[0])
    return ReviewResults()
