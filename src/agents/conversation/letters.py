"""The kinds of letter: what each checks, and what it does when there is no live writer."""

from __future__ import annotations

from collections.abc import Callable

from agents.conversation.mailbox import Letter
from agents.conversation.runs import StoredRun, cancellation, owes_rollback, was_cancelled
from agents.engine import decisions
from agents.engine.records import Answered, ApprovalDecided, Blocked, Record, Stopped
from agents.engine.roster import Roster
from agents.engine.state import State
from agents.exceptions import UserError
from agents.stored.log import LogWriter, StoredLog


class Decision(Letter):
    def __init__(self, log: StoredLog, decision: ApprovalDecided, roster: Roster | None) -> None:
        super().__init__(log, decision)
        self._decision, self._roster = decision, roster

    def is_due(self, state: State) -> bool:
        return bool(self._records(state))

    async def write(self, writer: LogWriter) -> None:
        await writer.write(self._records(writer.log.state))

    def _records(self, state: State) -> list[Record]:
        if self._roster:
            self._roster.follow(state.arrivals.values())
        return decisions.decide(state, self._roster, self._decision)


class NothingToCancel(UserError):
    pass


class Cancel(Letter):
    def __init__(
        self,
        log: StoredLog,
        grace: float,
        run_id: str | None,
        with_agents: Callable[[LogWriter], StoredRun],
    ) -> None:
        super().__init__(log, cancellation(), grace)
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
        if not self.is_due(state):
            raise NothingToCancel("There is no run to cancel.")
        stopped, calls = state.run.stopped, decisions.withdrawable(state)
        if stopped and stopped.status == "failed" and not (calls or stopped.retry_at):
            raise NothingToCancel("The run has failed, and has left nothing waiting.")
        if owes_rollback(state):  # Only that needs the agents and the context.
            stored = self._with_agents(writer)
            stored.load_context({}, is_send=False)
            await stored.cancel()
        else:
            await writer.write(
                [*decisions.withdrawal(state, StoredRun.BECAUSE, {}), cancellation()]
            )

    def _check_not_over(self) -> None:
        """A message that comes after the run's end was not meant."""
        if any(
            isinstance(r, Blocked) or (isinstance(r, Answered) and not r.goes_on)
            for r in self.since
        ):
            raise NothingToCancel("The run has ended.")
