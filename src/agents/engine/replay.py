"""Gives a call the result that the same call had before, so that its effect is not repeated."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from agents.engine.records import CallFinished, Recorded
from agents.engine.turn import Call
from agents.engine.undo import undo_id
from agents.messages import ToolCall, arguments_value

if TYPE_CHECKING:
    from agents.engine.progress import Progress
    from agents.engine.run import Run
    from agents.tool import FunctionTool


def recorded(calls: Iterable[tuple[str, Call]], *, or_replayed: bool = False) -> list[Recorded]:
    """Of those that may have had an effect: as the model asked, and as an approver changed it."""
    return [
        each
        for _, call in calls
        if (done := call.finished)
        and (call.has_run or call.given or (or_replayed and done.is_replayed))
        for each in _results_of(call, done)
    ]


def _results_of(call: Call, done: CallFinished) -> Iterator[Recorded]:
    for arguments in {_normal(a): a for a in (call.asked.arguments, call.arguments)}.values():
        yield Recorded(call.name, arguments, done.status, done.output, done.is_json, done.hands_to)


def standing(run: Progress) -> tuple[Recorded, ...]:
    """For the run that takes this one's place. What has been undone may be done again."""
    by_id = {call.id: call for _, call in run.calls}
    results = [*run.input.replays, *recorded(run.calls)]
    for call in by_id.values():
        if (undo := by_id.get(undo_id(call.id))) and undo.finished and undo.finished.status == "ok":
            for each in recorded([("", call), ("", undo)], or_replayed=True):
                results = without_first(results, key_of(each))
    return tuple(results)


def without_first(results: list[Recorded], key: tuple[str, str]) -> list[Recorded]:
    index = next((n for n, each in enumerate(results) if key_of(each) == key), len(results))
    return results[:index] + results[index + 1 :]


def key_of(call: Recorded | ToolCall) -> tuple[str, str]:
    return call.name, _normal(call.arguments)


def replayed(run: Run, call: Call, tool: FunctionTool) -> CallFinished | None:
    """The nth such call gets the nth result, and any after those get the last."""
    state = run.root.state
    if not (state.run.input.replays or state.fork) or tool._is_inert:
        return None
    if state.fork and call.name in state.fork.live_tools:
        return None

    def is_same(other: Recorded | ToolCall) -> bool:
        return other.name == call.name and _mean_the_same(tool, other.arguments, call.arguments)

    same, given = list(filter(is_same, state.run.input.replays)), [c for _, c in state.run.calls]
    if state.fork and not same:
        same, given = list(filter(is_same, state.fork.results)), state.fork_calls
    if not same:
        return None
    count = sum(is_same(c.asked) for c in given if c.finished and c.finished.is_replayed)
    had = same[min(count, len(same) - 1)]
    return CallFinished(
        call.id, had.status, had.output, had.is_json, hands_to=had.hands_to, is_replayed=True
    )


def _mean_the_same(tool: FunctionTool, one: str, other: str) -> bool:
    """A model may spell out a default, or write 5.0 for 5."""
    if _normal(one) == _normal(other):
        return True
    try:
        return bool(tool._validate and tool._validate(one) == tool._validate(other))
    except Exception:  # The call's own check will say what is wrong.
        return False


def must_not_run(run: Run, call: Call, tool: FunctionTool) -> bool:
    fork = run.root.state.fork
    is_harmless = tool._is_inert or not tool._has_effects
    return bool(fork and not is_harmless and call.name not in fork.live_tools)


def _normal(arguments: str) -> str:
    return json.dumps(arguments_value(arguments or "{}"), sort_keys=True)
