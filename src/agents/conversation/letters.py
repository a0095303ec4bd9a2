"""The kinds of letter: what each checks, and what it does when there is no live writer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Container
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from agents.conversation.mailbox import Letter
from agents.conversation.runs import (
    StoredRun,
    cancellation,
    end_as_cancelled,
    was_cancelled,
)
from agents.engine import decisions
from agents.engine.deferral import giving
from agents.engine.deploys import fault_in_call
from agents.engine.records import (
    Answered,
    ApprovalDecided,
    Blocked,
    Parked,
    Queued,
    Record,
    ResultGiven,
    Stopped,
    Withdrawn,
    Yielded,
)
from agents.engine.rollback import owes_rollback
from agents.engine.roster import Roster
from agents.engine.run import Writer
from agents.engine.state import State
from agents.engine.waits import can_be_parked, reopening
from agents.exceptions import CallCannotRunError, UserError
from agents.run_config import RunConfig
from agents.stored.log import LogWriter, StoredLog
from agents.stores.base import busy

WithAgents: TypeAlias = Callable[[LogWriter], Awaitable[StoredRun]]


class Decision(Letter):
    def __init__(
        self, log: StoredLog, decision: ApprovalDecided, roster: Roster | None, config: RunConfig
    ) -> None:
        super().__init__(log, decision)
        self._decision, self._roster, self._config = decision, roster, config

    def is_due(self, state: State) -> bool:
        return bool(self._records(state))

    async def write(self, writer: LogWriter) -> None:
        await writer.write(self._records(writer.log.state))

    def _records(self, state: State) -> list[Record]:
        if self._roster:
            self._roster.follow(state.arrivals.values())
        records = decisions.decide(state, self._roster, decision := self._decision)
        if self._roster and decision.approved:
            found = next(each for each in state.open_calls() if each.call.id == decision.call_id)
            found = replace(found, call=replace(found.call, decision=decision))
            if fault := fault_in_call(found, self._roster, self._config.capabilities):
                raise CallCannotRunError(fault)
        return records


class Result(Letter):
    def __init__(self, log: StoredLog, given: ResultGiven, *, only_answers: bool) -> None:
        super().__init__(log, given)
        self._given, self._only_answers = given, only_answers

    def is_due(self, state: State) -> bool:
        """A webhook may come before the tool that set it up has returned."""
        call = next((c.call for c in state.open_calls() if c.call.id == self._given.call_id), None)
        is_at_work = call and call.started and not (call.deferred or call.given)
        return not is_at_work and bool(giving(state, self._given, only_answers=self._only_answers))

    async def write(self, writer: LogWriter) -> None:
        await writer.write(giving(writer.log.state, self._given, only_answers=self._only_answers))


class Remark(Letter):
    """It changes nothing for the agents, so it need not wait for their run."""

    def is_due(self, state: State) -> bool:
        return bool(state.progress)

    async def write(self, writer: LogWriter) -> None:
        if not writer.log.state.progress:
            raise UserError(f"Conversation {self.log.id!r} has been deleted.")
        await writer.write([self.record])


class _StoredAlready(UserError):
    pass


class Enqueue(Letter):
    def __init__(self, log: StoredLog, queued: Queued) -> None:
        super().__init__(log, queued)
        self._id_of_message = queued.message_id

    async def store(self, wait: float) -> None:
        with suppress(_StoredAlready):
            await self.deliver(wait)

    def is_due(self, state: State) -> bool:
        if state.progress and state.has_message(self._id_of_message):
            raise _StoredAlready("It has been sent twice.")
        return bool(state.progress)

    async def write(self, writer: LogWriter) -> None:
        if not self.is_due(writer.log.state):
            raise busy(self.log.id)
        await writer.write([self.record])


async def withdraw_call(writer: LogWriter, call_id: str, with_agents: WithAgents) -> bool:
    state = writer.log.state
    found = next((each for each in state.open_calls() if each.call.id == call_id), None)
    if not found or decisions.in_doubt(state):
        return False
    call = state.call(found.path[0][0]) if found.path and not state.aside else found.call
    if call.given or found.call.given or not can_be_parked(call):
        return False
    if state.aside:
        await writer.write([Parked(state.aside.call_id)])
        return await withdraw_call(writer, call_id, with_agents)
    give_up, write = await _means(writer, with_agents, call.owes_rollback)
    if call.id in state.waits:
        await write([Withdrawn(call.id), reopening(state, replace(call, is_withdrawn=True))])
    assert state.turn
    await write(await give_up(state.turn.calls.keys() - {call.id}))
    return True


async def _means(
    writer: LogWriter, with_agents: WithAgents, needs_agents: bool
) -> tuple[Callable[..., Awaitable[list[Record]]], Writer]:
    """How to give calls up, and how to write. Only a rollback needs the agents and the context."""
    if needs_agents:
        stored = await with_agents(writer)
        return stored.give_up, stored.write

    async def give_up(sparing: Container[str] = ()) -> list[Record]:
        calls = [c for c in decisions.withdrawable(writer.log.state) if c.id not in sparing]
        return decisions.withdrawal(calls, StoredRun.BECAUSE, {})

    return give_up, writer.write


class NothingToCancel(UserError):
    pass


class Cancel(Letter):
    def __init__(
        self,
        log: StoredLog,
        grace: float,
        run_id: str | None,
        with_agents: WithAgents,
        *,
        keeps_message: bool,
    ) -> None:
        """With `keeps_message`, the input guardrails finish first, or the message would be lost."""
        super().__init__(log, cancellation(), grace=grace, keeps_message=keeps_message)
        self._run_id, self._with_agents = run_id, with_agents

    def is_mine(self, record: Record) -> bool:
        """Two people may cancel together."""
        return isinstance(record, Stopped) and record.code == cancellation().code

    def is_due(self, state: State) -> bool:
        """With no run to cancel, the writer may be about to begin one."""
        self._check_not_over()
        is_open = bool(state.progress and not state.run.outcome and not was_cancelled(state))
        if self._run_id and not (is_open and state.run.input.run_id == self._run_id):
            raise NothingToCancel("That run has ended.")
        return is_open

    async def write(self, writer: LogWriter) -> None:
        state = writer.log.state
        is_open, stopped = self.is_due(state), state.progress and state.run.stopped
        if stopped and stopped.status == "failed" and not stopped.retry_at:
            is_open = is_open and bool(decisions.withdrawable(state))
        earlier = [] if self._run_id else list(state.waits)
        if is_open:
            calls = [found.call for found in state.open_calls(parked=False)]
            needs_agents = owes_rollback(state) or any(call.owes_rollback for call in calls)
            await end_as_cancelled(state, *await _means(writer, self._with_agents, needs_agents))
        withdrawn = [await withdraw_call(writer, id, self._with_agents) for id in earlier]
        if not (is_open or any(withdrawn)):
            raise NothingToCancel("There is no run to cancel, and nothing waits.")

    def _check_not_over(self) -> None:
        """A message that comes after the run's end was not meant."""
        if any(
            isinstance(r, Blocked | Yielded) or (isinstance(r, Answered) and not r.goes_on)
            for r in self.since
        ):
            raise NothingToCancel("The run has ended.")
