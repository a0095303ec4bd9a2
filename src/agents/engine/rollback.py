"""Gives up calls that will never finish, and has the transactions in them undo their work."""

from __future__ import annotations

from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import replace

from agents._core.util import logger
from agents.engine.decisions import withdrawable, withdrawal
from agents.engine.invocation import context_for, outcome_of
from agents.engine.nest import GivenUp, Nest, Rollback
from agents.engine.records import Record
from agents.engine.run import Run
from agents.engine.state import State
from agents.engine.turn import Call
from agents.tool import FunctionTool


def owes_rollback(state: State) -> bool:
    return bool(state.turn and any(call.owes_rollback for call in state.turn.calls.values()))


async def give_up(run: Run, because: str, sparing: Container[str] = ()) -> list[Record]:
    """Roll back the open turn's transactions, and give results to its calls, bar those in doubt."""
    calls, reports = [call for call in withdrawable(run.state) if call.id not in sparing], {}
    for call in calls:
        await roll_back_call(run, call, rollback := Rollback(because))
        reports[call.id] = rollback.report()
    return withdrawal(calls, because, reports)


async def roll_back(runs: Iterable[Run], rollback: Rollback) -> None:
    """Have the unfinished transactions in these runs, which will never go on, undo their work."""
    for run in runs:
        for call in run.state.turn.unfinished() if run.state.turn else ():
            await roll_back_call(run, call, rollback)


async def roll_back_call(run: Run, call: Call, rollback: Rollback) -> None:
    """Only a tool's own code knows its nested runs, so it is entered again, and begins nothing."""
    if not (call.owes_rollback and call.started and call.started.repeatable):
        return
    declared = (t for t in run.agent.tools if isinstance(t, FunctionTool) and t.name == call.name)
    if (tool := (await run.offer()).functions.get(call.name) or next(declared, None)) is None:
        rollback.reports.append("What it had done could not be undone, as its tool is gone.")
        return
    if run.root.state.fork:  # What was done was done for the original, and is not a fork's to undo.
        return
    context = context_for(run, call, tool)
    nest = context._nest = Nest(run, call, rollback)
    with suppress(GivenUp):
        _, error = await outcome_of(replace(tool, timeout_seconds=None), context, nest)
        if error and not nest.interruption:
            logger.error("Tool %s could not be rolled back.", tool.name, exc_info=error)
            rollback.reports.append("What it had done could not be undone.")
    if nest.interruption:
        raise nest.interruption


async def rolled_back(nest: Nest, error: Exception | None) -> str:
    """The call is ending, so no run that it has left unfinished will go on."""
    await roll_back(nest.runs.values(), rollback := Rollback("the call that it was part of ended"))
    return rollback.report(besides=str(error))
