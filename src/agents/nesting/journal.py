"""What a tool can know of its earlier entries and of the runs that it has made."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from agents._core.masking import Masks
from agents.engine import redaction
from agents.engine.guardrails import rule_on_output
from agents.engine.nest import GivenUp as GivenUp
from agents.engine.nest import Rollback
from agents.engine.nest import Suspended as Suspended
from agents.engine.records import Answered, CallFinished, Noted
from agents.engine.rollback import roll_back
from agents.engine.run_items import finished_calls
from agents.engine.state import State
from agents.engine.turn import Call
from agents.engine.undo import undo_id as undo_id
from agents.engine.undo import undo_tool as undo_tool
from agents.exceptions import UserError
from agents.items import FinishedCall
from agents.messages import arguments_value
from agents.tool_context import ToolContext


class Journal:
    def __init__(self, call: ToolContext[Any]) -> None:
        if call._nest is None:
            raise UserError("This works only inside a run. Use Runner or a Conversation.")
        self._nest = nest = call._nest
        self.hooks, self.max_turns = nest.run.hooks, nest.run.max_turns
        self.rollback = nest.rollback
        """Set if the pattern has been entered only so that its transactions can roll back."""

    async def check_output(self, output: Any) -> Masks:
        """Apply the output guardrails while the call is open, so that it keeps nothing blocked."""
        run = self._nest.run
        is_returned = bool(run.state.frames) and run.state.frames[-1].returns
        if not run.passed_output:
            ruling = await rule_on_output(run, output, own=True, shared=not is_returned)
            if ruling.trip:
                raise ruling.trip
            if ruling.masks:
                await run.record(redaction.of_output(run, output, ruling.masks))
            run.passed_output = ruling
        return run.passed_output.masks

    async def give_up(self, key: str, because: str, number: int = 1) -> None:
        """Roll back the transactions that this run of the key has left unfinished."""
        if run := self._nest.runs.get(_step(key, number)):
            await roll_back([run], Rollback(because))

    @property
    def is_interrupted(self) -> bool:
        """A budget, the store or a call in doubt has stopped the whole run, which may go on."""
        return self._nest.interruption is not None

    def forget_pause(self) -> None:
        """Let one branch's error be raised now, though another waits for an approval."""
        self._nest.is_suspended = False

    def recall(self, key: str) -> str | None:
        """What was noted under this key on an earlier entry."""
        return self._nest.call.notes.get(key)

    async def note(self, key: str, value: str) -> None:
        """Keep something that a later entry must not work out differently."""
        await self._nest.run.write([Noted(self._nest.call.id, key, value)])

    async def set_repeatable(self, is_repeatable: bool) -> None:
        """Say whether the tool may be entered again from here on, as it must be to pause."""
        started = self._nest.call.started
        if started and started.repeatable != is_repeatable:
            await self._nest.run.write([replace(started, repeatable=is_repeatable, at=time.time())])

    def was_stopped(self, key: str) -> bool:
        """Whether a capability or a handler gave the output of the latest run of this key."""
        runs = [run for step, run in self._nest.runs.items() if step.rpartition("/")[0] == key]
        outcome = runs[-1].state.run.outcome
        return isinstance(outcome, Answered) and outcome.replaces_reply

    def pass_over(self, key: str) -> None:
        """Leave out the next run of this key, so that those after it keep their numbers."""
        self._nest.step_for(key)

    async def withdraw_approvals(self, key: str, why: str, number: int = 1) -> None:
        """Nobody need decide on a call in this run of the key, which will never go on."""
        state = self._begun(step := _step(key, number))
        calls = state.open_calls() if state else ()
        if waiting := [c for c in calls if c.call.awaits_approval or c.call.awaits_result]:
            await self._nest.writer(step)(
                [each.addressed(CallFinished(each.call.id, "skipped", why)) for each in waiting]
            )

    def calls_finished(self, key: str) -> list[FinishedCall]:
        """Each call that has a result in the run of this key."""
        state = self._begun(_step(key))
        return finished_calls(state.run.calls) if state else []

    def latest_calls(self, key: str, number: int) -> list[FinishedCall]:
        """The finished calls, at any depth, that no model has yet replied to."""
        state = self._begun(_step(key, number))
        return finished_calls(_latest_calls(state)) if state else []

    def edited_arguments(self, key: str, number: int) -> Any:
        """What an approver put in place of the last call's arguments, if anything."""
        state = self._begun(_step(key, number))
        decision = state.run.calls[-1][1].decision if state and state.run.calls else None
        return arguments_value(decision.arguments) if decision and decision.arguments else None

    def calls_begun(self, key: str) -> list[tuple[FinishedCall, bool]]:
        """Each call that began in the run of this key, and whether it ran agents of its own."""
        if not (state := self._begun(_step(key))):
            return []
        ended = [(agent, call) for agent, call in state.run.calls if call.started]
        begun = [
            (_as_returned(finished, call), bool(call.nested))
            for finished, (_, call) in zip(finished_calls(ended), ended, strict=True)
        ]
        for found in state.open_calls():
            if (call := found.call).started:
                arguments = arguments_value(call.arguments)
                failed = FinishedCall(found.agent, call.id, call.name, arguments, "failed", None)
                begun.append((failed, bool(call.nested)))
        return begun

    def _begun(self, step: str) -> State | None:
        state = self._nest.call.nested.get(step)
        return state if state and state.progress else None


def _as_returned(finished: FinishedCall, call: Call) -> FinishedCall:
    """As the tool gave it, whatever a model was then told."""
    whole = call.finished and call.finished.for_undo
    return replace(finished, status="ok", output=json.loads(whole)) if whole else finished


def _latest_calls(state: State) -> Iterator[tuple[str, Call]]:
    for call in state.latest_turn.calls.values() if state.latest_turn else ():
        if call.role == "tool":
            yield state.agent, call
        for inner in call.nested.values():
            yield from _latest_calls(inner)


def _step(key: str, number: int = 1) -> str:
    """Where `Nest.step_for` files a run."""
    return f"{key}/{number}"
