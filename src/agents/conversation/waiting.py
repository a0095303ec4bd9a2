"""What can be done about a run that waits, or is under way."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

from agents._core.numbers import check_seconds
from agents._core.resolution import arguments_json
from agents.conversation.core import ConversationCore
from agents.conversation.letters import Cancel, Decision, NothingToCancel, Result, withdraw_call
from agents.conversation.runs import StoredRun
from agents.engine import decisions
from agents.engine.deferral import result_given
from agents.engine.deploys import faults_in
from agents.engine.records import ApprovalDecided
from agents.engine.undo import UndoPlan, UndoReport
from agents.exceptions import UnresolvedCall
from agents.stored.context import fault_in_stored
from agents.stored.log import LogWriter
from agents.stores.base import MAX_SECONDS, patience_for

GRACE_SECONDS = 30
_TICKS_TO_START = 3
_LOOKS_FOR_RELEASE = 250
_WIND_UP_SECONDS = 60
"""After the grace: for a rollback, or for a dead writer's claim to lapse."""


class Waiting(ConversationCore):
    async def approve(
        self,
        call_id: str,
        *,
        by: str | None = None,
        arguments: Mapping[str, Any] | str | None = None,
        always: bool = False,
    ) -> None:
        """Let a call run: in the run under way, or at the next `resume`. It is decided once only.

        A second decision raises `ApprovalNotPendingError`.

        Args:
            by: Who decided, for the record.
            arguments: Run it with these in place of the model's.
            always: Also approve this agent's other calls to the tool in this conversation.
        """
        await self._decide(
            ApprovalDecided(call_id, True, by, None, arguments_json(arguments), always)
        )

    async def reject(
        self,
        call_id: str,
        *,
        by: str | None = None,
        message: str | None = None,
        always: bool = False,
    ) -> None:
        """Refuse a call. The model is given `message` as its result."""
        await self._decide(ApprovalDecided(call_id, False, by, message, None, always))

    async def complete(self, call_id: str, result: Any, *, by: str | None = None) -> None:
        """Give the result of a call that is deferred, awaits approval or is in doubt, once only.

        The run under way takes it, or else the next `resume`.

        A second raises `NotWaitingError`. A deferred result meets the tool's output guardrails.
        """
        letter = Result(self._log, result_given(call_id, result, by), only_answers=False)
        await letter.deliver(patience_for(self._wait))

    async def answer(self, call_id: str, answer: Any, *, by: str | None = None) -> None:
        """As `complete`, but only for a question to the user, and so safe to offer to users."""
        letter = Result(self._log, result_given(call_id, answer, by), only_answers=True)
        await letter.deliver(patience_for(self._wait))

    async def cancel(self, *, grace: float = GRACE_SECONDS, run_id: str | None = None) -> bool:
        """Stop the run under way, in whichever process, or withdraw all that waits. False if none.

        It returns once the run has stopped. To roll back a transaction that no process is running
        needs the agents. Afterwards `resume(resolve=...)` settles a call in doubt and finishes the
        rollback, and unless it is a retry, runs nothing else. A pattern that was cancelled cannot
        be resumed.

        Args:
            grace: Seconds for a tool that has begun to finish. One that is cut off is in doubt.
            run_id: The `id` of a `RunInfo`. Stop that run only, and none that has followed it.
        """
        check_seconds("grace", grace, may_be_zero=True, most=MAX_SECONDS)
        for _ in range(_TICKS_TO_START):  # So that a run which has just been started is found.
            await asyncio.sleep(0)
        return await self._cancel(grace, run_id, keeps_message=False)

    async def _with_agents(self, writer: LogWriter) -> StoredRun:
        await self._configure(run := self._new_run({}))
        (stored := self._stored_run(run, writer)).load_context({}, is_send=False)
        return stored

    async def _cancel(self, grace: float, run_id: str | None, *, keeps_message: bool) -> bool:
        letter = Cancel(self._log, grace, run_id, self._with_agents, keeps_message=keeps_message)
        try:
            await letter.deliver(grace + _WIND_UP_SECONDS)
        except NothingToCancel:
            return False
        # A call counts as in doubt only once its writer has let go, a moment after the record.
        for _ in range(_LOOKS_FOR_RELEASE):
            if not ((info := await self.info()) and info.has_writer and info.status == "cancelled"):
                break
            await asyncio.sleep(0.02)
        return True

    async def withdraw(self, call_id: str) -> bool:
        """Give up a call that waits, and any call that it is inside. False if it does not wait."""
        async with self._writing(self._wait) as writer:
            return await withdraw_call(writer, call_id, self._with_agents)

    async def undo(self, call_id: str, *, by: str | None = None) -> UndoReport:
        """Undo a finished call, once only. For a transaction or an agent, undo the calls inside it.

        The model is told, and speaks at the next `send`.

        If the undo raises, it may be tried again.
        """
        await self._configure(run := self._new_run({}))
        async with self._writing(self._wait, lambda state: True) as writer:
            stored = self._stored_run(run, writer)
            plan = UndoPlan(run, writer.log.records, call_id, by)
            stored.load_context({}, is_send=False)
            await stored.undo(plan.records)
            return plan.report(writer.log.state)

    async def unresolved(self) -> list[UnresolvedCall]:
        """The calls that a crash left in doubt. This waits for a live writer, as writing would."""
        async with self._log.writing(self._wait) as writer:
            return decisions.in_doubt(writer.log.state)

    async def check(self) -> list[str]:
        """Why these agents could not go on with the stored conversation. Nothing is run."""
        roster, config = self._team(), await self._settings()
        if not (state := (await self._log.read()).state).progress:
            return []
        roster.follow(state.arrivals.values())
        faults = list(faults_in(state, roster, config.capabilities))
        if state.context and self._contexts.is_stored:
            faults += filter(None, [fault_in_stored(state.context, self._contexts.value)])
        return list(dict.fromkeys(faults))

    async def _decide(self, decision: ApprovalDecided) -> None:
        decision = decisions.well_formed(decision)
        letter = Decision(self._log, decision, self._roster, await self._settings())
        await letter.deliver(patience_for(self._wait))
