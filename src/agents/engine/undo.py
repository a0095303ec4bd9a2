"""Undoing a finished call on demand. Each undo is a call of its own, which waits for its turn."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from agents._core.sync import called
from agents._core.team import is_named, named_by_tools, tools_behind
from agents._core.util import logger
from agents.capability import tools_brought_by
from agents.engine.records import Input, Record, UndoAsked
from agents.engine.run import Run
from agents.engine.run_items import finished_calls
from agents.engine.state import State
from agents.engine.turn import Call
from agents.exceptions import CannotUndoError
from agents.items import FinishedCall
from agents.messages import ToolCall
from agents.tool import FunctionTool, Undo
from agents.tool_context import ToolContext


@dataclass
class UndoReport:
    """What came of an undo, the latest call first."""

    undone: list[FinishedCall] = field(default_factory=list)
    undo_failed: list[tuple[FinishedCall, str]] = field(default_factory=list)
    """Each call whose undo raised, with the error's text."""

    without_undo: list[FinishedCall] = field(default_factory=list)
    uncertain: list[FinishedCall] = field(default_factory=list)
    """Calls that began and gave no result. Their undo is not run."""


def undo_id(call_id: str) -> str:
    return f"undo_{call_id}"


def undo_tool(name: str, undo: Undo, result: Any) -> FunctionTool:
    """`result` is plain data, as it would be in another process."""

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        return await called(undo, context, result)

    return FunctionTool(f"undo_{name}", "", {}, invoke, failure_error_function=_described)


def tool_for(run: Run, asked: UndoAsked) -> FunctionTool | None:
    undo = _undo_of(run, asked.agent, asked.tool)
    return undo and undo_tool(asked.tool, undo, json.loads(asked.result))


class UndoPlan:
    """The undos for one call, or if its tool has none, for the calls inside it."""

    def __init__(self, run: Run, records: Sequence[Record], call_id: str, by: str | None) -> None:
        self._report, self._asked = UndoReport(), dict[str, FinishedCall]()
        self.records: list[Record] = []
        self._calls = {call.id: (agent, call) for agent, call in finished_in(records)}
        if call_id not in self._calls:
            raise CannotUndoError(f"No finished call has the id {call_id!r:.100}.")
        call_id = self._original_of(call_id)
        outer = (call for _, call in self._calls.values() if call_id in _ids_inside(call))
        if any(self._free_id(run.state, call.id) is None for call in outer):
            raise CannotUndoError(f"Call {call_id} is part of one that has been undone.")
        if any(call_id in _ids_inside(each.call) for each in run.state.open_calls()):
            raise CannotUndoError(f"Call {call_id} is part of one that has not finished.")
        for agent, call in reversed(list(self._with_effects(run, *self._calls[call_id]))):
            self._add(run, agent, call, by)
        if not self.records:
            raise CannotUndoError(
                f"Call {call_id} has nothing to undo. It has been undone already, or it did not "
                "succeed, or its tool has no undo=."
            )

    def report(self, state: State) -> UndoReport:
        for made in finished_calls(state.run.calls):
            if (call := self._asked.get(made.call_id)) and made.status == "ok":
                self._report.undone.append(call)
            elif call:
                self._report.undo_failed.append((call, str(made.output)))
        return self._report

    def _original_of(self, call_id: str) -> str:
        """A call that was given an earlier result stands for the one that had the effect."""
        _, given = self._calls[call_id]
        if not (given.finished and given.finished.is_replayed):
            return call_id
        made = (
            call for _, call in reversed(self._calls.values()) if call.has_run and call.finished
        )
        same = (
            c
            for c in made
            if c.name == given.name and c.finished and c.finished.output == given.finished.output
        )
        return next(same, given).id

    def _with_effects(self, run: Run, agent: str, call: Call) -> Iterator[tuple[str, Call]]:
        if not call.nested or _undo_of(run, agent, call.name):
            yield from [(agent, call)] if call.has_run else []
            return
        order = {id: index for index, id in enumerate(self._calls)}
        inside = [each for state in call.nested.values() for each in _own_calls(state)]
        found = [each for own in inside for each in self._with_effects(run, *own)]
        yield from sorted(found, key=lambda each: order[each[1].id])

    def _add(self, run: Run, agent: str, call: Call, by: str | None) -> None:
        (finished,) = finished_calls([(agent, call)])
        whole = call.finished and call.finished.for_undo
        is_undo = call.undoes or call.id.removeprefix("undo_") in self._calls.keys() - {call.id}
        if is_undo or (id := self._free_id(run.state, call.id)) is None:
            return
        if finished.status != "ok" and not whole:
            self._report.uncertain.append(finished)
        elif not _undo_of(run, agent, call.name):
            self._report.without_undo.append(finished)
        else:
            result = whole or json.dumps(finished.output)
            self._asked[id] = replace(finished, status="ok", output=json.loads(result))
            asked = ToolCall(id, f"undo_{call.name}", call.arguments)
            self.records.append(UndoAsked(asked, agent, call.name, result, by))

    def _free_id(self, state: State, call_id: str) -> str | None:
        """None if it has been undone, or may have been. An undo that raised can be tried again."""
        for number in count(1):
            id = undo_id(call_id) + (f"_{number}" if number > 1 else "")
            if id not in self._calls:
                return None if id in state.waits else id
            if (made := self._calls[id][1].finished) and made.status != "failed":
                break
        return None


def finished_in(records: Sequence[Record]) -> Iterator[tuple[str, Call]]:
    """Each call of each run, at any depth, in the order that they finished."""
    state = State()
    for record in records:
        if isinstance(record, Input) and state.progress:
            yield from state.run.calls
        state.apply(record)
    yield from state.run.calls if state.progress else ()


def _own_calls(state: State) -> list[tuple[str, Call]]:
    """Less those of the runs inside them."""
    calls = state.run.calls if state.progress else []
    deeper = {id for _, call in calls for id in _ids_inside(call)}
    return [each for each in calls if each[1].id not in deeper]


def _ids_inside(call: Call) -> set[str]:
    return {inner.id for run in call.nested.values() if run.progress for _, inner in run.run.calls}


def _undo_of(run: Run, agent: str, name: str) -> Undo | None:
    roots = [run.entry, *named_by_tools(run.entry)]
    known = [pair for root in roots for pair in tools_behind(root)]
    stand_in = run.roster.alias_for(agent)
    held = [t for by, t in known if t.name == name and (is_named(agent, by.name) or by is stand_in)]
    shared = tools_brought_by(run.config.capabilities)
    held = held or [t for t in shared if isinstance(t, FunctionTool) and t.name == name]
    if any(tool.undo != held[0].undo for tool in held):
        raise CannotUndoError(f"Two agents named {agent} have a tool {name}. Rename one of them.")
    return held[0].undo if held else None


def _described(context: object, error: Exception) -> str:
    logger.error("An undo failed.", exc_info=error)
    return f"{type(error).__name__}: {error}"
