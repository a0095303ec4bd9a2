"""The calls that a run tried, at any depth, whatever came of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from agents._core.names import REMOTE_APPROVAL
from agents.messages import ProviderItem, ToolCall, arguments_value

if TYPE_CHECKING:
    from agents.engine.state import State


def names_tried(run: State) -> list[str]:
    """Every name that a model called, at any depth: handoffs, hosted and remote tools too."""
    names = []
    for state in _runs(run):
        for item in (item for reply in state.run.replies for item in reply.items):
            if isinstance(item, ToolCall):
                names += [item.name, *_behind_approval(item)]
            elif isinstance(item, ProviderItem) and item.type.endswith("_call"):
                names.append(item.type.removesuffix("_call"))
    return list(dict.fromkeys(names))


def names_cut_off(run: State) -> list[str]:
    """The tools whose calls got no result, as when an error ended the run first."""
    return [
        call.name
        for state in _runs(run)
        for call in (state.latest_turn.unfinished("tool") if state.latest_turn else ())
        if not (call.awaits_approval or call.nested)
    ]


def _runs(state: State) -> Iterator[State]:
    """The run and all those nested in it, each once."""
    found = [state]
    for each in found:
        if each.progress:
            yield each
            calls = [call for _, call in each.run.calls]
            calls += each.latest_turn.unfinished() if each.latest_turn else []
            found += [run for call in calls for run in call.nested.values() if run not in found]


def _behind_approval(call: ToolCall) -> Iterator[str]:
    """A remote agent may itself be passing on another's request."""
    name, arguments = call.name, arguments_value(call.arguments)
    while name == REMOTE_APPROVAL and isinstance(arguments, dict):
        name, arguments = str(arguments.get("tool")), arguments.get("arguments")
        yield name
