"""A run that has stopped, in a form that can be decided on, stored and resumed."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from agents._core.resolution import Resolve, arguments_json
from agents._core.util import Json
from agents.engine import decisions
from agents.engine.deferral import giving, result_given
from agents.engine.log import Log
from agents.engine.records import ApprovalDecided, ContextSaved, Record
from agents.engine.roster import Roster
from agents.engine.run import Run, Verdicts
from agents.engine.snapshot import interruptions
from agents.exceptions import UnresolvedCall, UserError
from agents.items import ToolApprovalItem
from agents.run_context import RunContextWrapper, TContext

if TYPE_CHECKING:
    from agents.agent import Agent

__all__ = ["RunState"]

TAgent = TypeVar("TAgent", default="Agent[Any]")


class RunState(Generic[TContext, TAgent]):
    """Get one from `result.to_state()` or `error.run_data.to_state()`, and pass it to `Runner`.

    Running it moves it on, so to run the same object again repeats nothing. Two copies know
    nothing of each other: where that matters, use a `Conversation`.
    """

    def __init__(self, log: Log, roster: Roster, context: Any, max_turns: int | None) -> None:
        self._log, self._roster, self._max_turns = log, roster, max_turns
        self._verdicts = Verdicts()
        self._is_running = False
        self._loaded: ContextSaved | None = None
        """The stored context, if this one was made from it and so may lack parts."""

        self.context: TContext = context
        """The context that the run resumes with."""

    def get_interruptions(self) -> list[ToolApprovalItem]:
        """The calls that wait for a decision."""
        return interruptions(self._log.state, self._roster)

    def approve(
        self,
        approval_item: ToolApprovalItem | str,
        always_approve: bool = False,
        *,
        arguments: Mapping[str, Any] | str | None = None,
        by: str | None = None,
    ) -> None:
        """Let a call run, given as an interruption or its id.

        Edited arguments are validated at once. For an MCP tool, their names are checked when the
        call is about to run, and their values by its server.

        Args:
            always_approve: Also approve this agent's other calls to the tool in this run.
            arguments: Run it with these in place of the model's.
            by: Who decided, for the record.
        """
        edited = arguments_json(arguments)
        self._decide(ApprovalDecided(_id(approval_item), True, by, None, edited, always_approve))

    def reject(
        self,
        approval_item: ToolApprovalItem | str,
        always_reject: bool = False,
        *,
        rejection_message: str | None = None,
        by: str | None = None,
    ) -> None:
        """Refuse a call. The model is given `rejection_message` as its result."""
        call_id = _id(approval_item)
        self._decide(ApprovalDecided(call_id, False, by, rejection_message, None, always_reject))

    def complete(self, call_id: str, result: Any, *, by: str | None = None) -> None:
        """Give the result of a call that is deferred, or in place of approving one."""
        with self._exclusively():
            self._log.add(giving(self._log.state, result_given(call_id, result, by)))

    def unresolved(self) -> list[UnresolvedCall]:
        """The calls that were cut off, and may or may not have taken effect."""
        return decisions.in_doubt(self._log.state)

    def resolve(self, resolve: Resolve) -> None:
        """Settle those: `"retry"`, `"skip"` or `CallResult(value)`, or a dict by call id."""
        with self._exclusively():
            self._log.add(decisions.resolutions(self._log.state, resolve))

    def to_json(
        self,
        *,
        context_serializer: Callable[[Any], Any] | None = None,
        strict_context: bool = False,
    ) -> Json:
        """The state as plain data. It has the conversation in it, but no keys, code or pickles.

        Args:
            context_serializer: Turns the context into plain data, in place of the built-in way.
            strict_context: Raise, and not just warn, if any of the context would be left out.
        """
        from agents.stored.run_state import written

        return written(
            self._log,
            self._max_turns,
            self.context,
            context_serializer,
            strict_context,
            self._loaded,
        )

    def to_string(
        self,
        *,
        context_serializer: Callable[[Any], Any] | None = None,
        strict_context: bool = False,
    ) -> str:
        """`to_json`, as text."""
        data = self.to_json(context_serializer=context_serializer, strict_context=strict_context)
        return json.dumps(data)

    @classmethod
    async def from_json(
        cls,
        initial_agent: Agent[Any],
        state_json: Json,
        *,
        context_override: Any = None,
        context_deserializer: Callable[[Any], Any] | None = None,
        strict_context: bool = False,
        aliases: Mapping[str, Agent[Any]] | None = None,
    ) -> RunState[Any]:
        """Read `to_json`'s data, given the agent that the run started at.

        The context's classes must be in a module that has been imported, and their validators are
        not run again. A tool's result comes back as its JSON value.

        Args:
            context_override: The context to use in place of the stored one.
            context_deserializer: Makes the context from its stored data.
            aliases: Agents to stand in for stored names that cannot be reached any more.
        """
        from agents.stored.run_state import read

        stored, roster = read(state_json), Roster(initial_agent, aliases)
        roster.follow(stored.log.state.arrivals.values())
        roster.agent(stored.log.state.agent)
        if context_override is None:
            context = stored.context(context_deserializer, strict_context)
        else:
            is_wrapped = isinstance(context_override, RunContextWrapper)
            context = context_override.context if is_wrapped else context_override
        state: RunState[Any] = RunState(stored.log, roster, context, stored.max_turns)
        if context_override is None and not context_deserializer:
            state._loaded = stored.saved_context
        return state

    @classmethod
    async def from_string(
        cls, initial_agent: Agent[Any], state_string: str | bytes, **options: Any
    ) -> RunState[Any]:
        """Read `to_string`'s text. The options are those of `from_json`."""
        try:
            # As bytes, so that the parser skips a byte order mark.
            raw = state_string.encode() if isinstance(state_string, str) else state_string
            data = json.loads(raw)
        except (ValueError, RecursionError, TypeError) as error:
            raise UserError(f"This is not the text of RunState.to_string(): {error}") from error
        return await cls.from_json(initial_agent, data, **options)

    @classmethod
    def _of(cls, run: Run, records: Sequence[Record]) -> RunState[Any]:
        state: RunState[Any] = RunState(
            Log(records), run.roster, run.context.context, run.max_turns
        )
        state._verdicts = Verdicts(*(list(getattr(run.verdicts, f.name)) for f in fields(Verdicts)))
        return state

    def _whole_context(self) -> TContext:
        """For resuming, which must not go on with defaults in place of what was left out."""
        if self._loaded and not self._log.state.run.outcome:
            from agents.stored.context import gaps_in, missing_from, saved, with_gaps_of

            unfilled = with_gaps_of(self._loaded, saved(self.context), only=True)
            if gaps_in(unfilled.data):
                advice = "Pass context= to the run, or context_override= when you load the state."
                raise UserError(f"{missing_from(unfilled)} {advice}")
        return self.context

    def _decide(self, decision: ApprovalDecided) -> None:
        with self._exclusively():
            state = self._log.state
            self._log.add(decisions.decide(state, self._roster, decision, may_revise=True))

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        if self._is_running:
            raise UserError("This RunState is being run. Wait for that run to stop.")
        self._is_running = True
        try:
            yield
        finally:
            self._is_running = False


def _id(call: ToolApprovalItem | str) -> str:
    return call.call_id if isinstance(call, ToolApprovalItem) else call
