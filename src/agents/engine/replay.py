"""Gives a call the result that the same call had before, so that its effect is not repeated."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from agents.engine.records import CallFinished, Recorded
from agents.engine.turn import Call
from agents.messages import arguments_value

if TYPE_CHECKING:
    from agents.engine.run import Run
    from agents.tool import FunctionTool


def recorded(calls: Iterable[tuple[str, Call]]) -> tuple[Recorded, ...]:
    """Of those that may have had an effect. They go by the arguments that the model gave."""
    return tuple(
        Recorded(
            call.name, call.asked.arguments, done.status, done.output, done.is_json, done.hands_to
        )
        for _, call in calls
        if (done := call.finished) and (call.has_run or call.given)
    )


def replayed(run: Run, call: Call, tool: FunctionTool) -> CallFinished | None:
    """The nth such call gets the nth result, and any after those get the last."""
    state = run.root.state
    results = (*state.run.input.replays, *(state.fork.results if state.fork else ()))
    if not results or tool._is_inert or (state.fork and call.name in state.fork.live_tools):
        return None
    asked = _normal(call.asked.arguments)
    if not (same := [e for e in results if e.name == call.name and _normal(e.arguments) == asked]):
        return None
    given = (c for _, c in state.run.calls if c.finished and c.finished.is_replayed)
    count = sum(c.name == call.name and _normal(c.asked.arguments) == asked for c in given)
    had = same[min(count, len(same) - 1)]
    return CallFinished(
        call.id, had.status, had.output, had.is_json, hands_to=had.hands_to, is_replayed=True
    )


def must_not_run(run: Run, call: Call, tool: FunctionTool) -> bool:
    fork = run.root.state.fork
    is_harmless = tool._is_inert or not tool._has_effects
    return bool(fork and not is_harmless and call.name not in fork.live_tools)


def _normal(arguments: str) -> str:
    return json.dumps(arguments_value(arguments or "{}"), sort_keys=True)
