"""All of an agent's actions, or as nearly as can be, none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from agents._core.team import is_named, tools_behind
from agents._core.tool_output import to_plain
from agents.agent import Agent
from agents.exceptions import OutputGuardrailTripwireTriggered, UserError
from agents.items import FinishedCall
from agents.nesting.journal import GivenUp, Suspended, undo_id, undo_tool
from agents.patterns.base import Pattern
from agents.patterns.errors import PatternError, TransactionFailed
from agents.patterns.staged import StandIn
from agents.patterns.steps import Step, Steps, Watch, output_type_of
from agents.patterns.values import as_json
from agents.run_context import TContext
from agents.tool import Undo

_WORK = "work"


def did_not_go_through(call: FinishedCall) -> bool:
    """Invalid arguments are left out, since nothing ran and the model can correct them."""
    return call.status in ("failed", "rejected", "blocked", "skipped")


@dataclass(eq=False, repr=False)
class Transaction(Pattern[TContext]):
    """Runs `agent`. If it fails, undoes its calls, latest first, and raises `TransactionFailed`.

    An undo gets the whole result, even if the model was not shown it, and is logged as a call to
    `undo_TOOL`. A blocked output raises its tripwire, with `TransactionFailed` as the cause. The
    `timeout` of a tool that holds the transaction rolls it back, as does a pattern that goes on
    without it, and cancelling the task or the stream of a `Runner`. A conversation whose task is
    cancelled can be resumed, so there it takes `cancel()` or a new message. A `UserError` before
    any call is raised as it is.

    Resuming a failed transaction raises the same report. Calls by an agent that only a tool's own
    code knows are listed in `without_undo`.
    """

    _: KW_ONLY
    agent: Agent[Any]
    fails_on: Callable[[FinishedCall], bool] = did_not_go_through
    """Which calls fail the transaction. An error that ends the agent's run always does."""

    _rolls_back: ClassVar[bool] = True

    def _verify(self) -> None:
        self._check_agents("agent", self.agent)
        if not callable(self.fails_on):
            raise UserError(f"{self._title}: fails_on is a function of a finished call.")
        undos: dict[tuple[str, str], Undo | None] = {}
        for holder, tool in tools_behind(self.agent):
            if undos.setdefault((holder.name, tool.name), tool.undo) != tool.undo:
                raise UserError(
                    f"{self._title} could not tell which undo is for {holder.name}'s {tool.name}: "
                    "two have those names. Rename an agent or a tool."
                )

    def _members(self) -> Sequence[Step]:
        return [self.agent]

    def _gives(self) -> Any:
        return output_type_of(self.agent)

    async def _perform(self, steps: Steps) -> Any:
        # Once anything may have been undone, the agent must never be let go on.
        cause = steps.journal.recall("failure")
        if rollback := steps.journal.rollback:
            if not cause:
                cause = f"{self._title} was rolled back, as {rollback.because}."
                await steps.journal.note("failure", cause)
            rollback.reports.append(str(await self._roll_back(steps, cause)))
            raise GivenUp
        if cause:
            raise await self._roll_back(steps, cause)
        has_worked = False
        try:
            output = await self._work(steps)
            has_worked = True
            await self._check_output(steps, output)
        except Exception as error:
            is_setup_fault = isinstance(error, UserError) and not steps.journal.calls_begun(_WORK)
            if steps.journal.is_interrupted or is_setup_fault:
                raise
            # A model may be told this, and other errors' text may hold secrets.
            why = error if isinstance(error, PatternError) else f"It raised {type(error).__name__}."
            await steps.journal.note("failure", cause := f"{self._title} failed. {why}")
            failure = await self._roll_back(steps, cause)
            if has_worked and isinstance(error, OutputGuardrailTripwireTriggered):
                raise error from failure  # As for any agent whose own output is blocked.
            raise failure from error
        return output

    async def _work(self, steps: Steps) -> Any:
        def check() -> None:
            for call in filter(self.fails_on, steps.journal.calls_finished(_WORK)):
                raise PatternError(f"The call to {call.name} gave: {str(call.output)[:500]}")

        try:
            # Stop at a failed call, before a model or a later step can carry on without it.
            result = await steps.run(_WORK, self.agent, steps.history, [Watch(check)])
        except Suspended:
            check()  # Ask nobody to approve a part of what has failed already.
            raise
        check()
        return result.final_output

    async def _roll_back(self, steps: Steps, cause: str) -> TransactionFailed:
        await steps.journal.withdraw_approvals(_WORK, "Not run: the transaction failed.")
        begun, held = steps.journal.calls_begun(_WORK), list(tools_behind(self.agent))
        by_id = {call.call_id: call for call, _ in begun}
        undo_ids = set(map(undo_id, by_id))  # A transaction inside may have made some.
        undone, undo_failed, without_undo, uncertain = [], [], [], []
        for call, ran_agents in reversed(begun):
            tools = (t for by, t in held if t.name == call.name and is_named(call.agent, by.name))
            tool = next(tools, steps.shared_tools.get(call.name))
            undo = tool.undo if tool else None
            if call.call_id in undo_ids or isinstance(tool, StandIn) or (ran_agents and not undo):
                continue
            if call.status != "ok":
                uncertain.append(call)
            elif not undo:
                without_undo.append(call)
            elif (
                made := by_id.get(undo_id(call.call_id)) or await _undo(steps, call, undo)
            ).status == "ok":
                undone.append(call)
            else:
                undo_failed.append((call, str(made.output)))
        return TransactionFailed(cause, undone, undo_failed, without_undo, uncertain)


async def _undo(steps: Steps, call: FinishedCall, undo: Undo) -> FinishedCall:
    tool = undo_tool(call.name, undo, to_plain(call.output))
    return await steps.undo(undo_id(call.call_id), tool, as_json(call.arguments))
