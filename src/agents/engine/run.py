"""What the steps of one run share."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from agents._core.util import Json, logger, resolved
from agents.engine.offer import Offer, make_offer
from agents.engine.records import Queued, Record
from agents.exceptions import RunCancelledError
from agents.run_config import RunConfig, ToolErrorFormatterArgs
from agents.run_context import AgentHookContext, RunContextWrapper

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.capability import Capability
    from agents.engine.events import Events
    from agents.engine.guardrails import Ruling
    from agents.engine.log import Log
    from agents.engine.nest import Nest
    from agents.engine.roster import Roster
    from agents.engine.session import SessionKeeper
    from agents.engine.state import State
    from agents.engine.turn import Call
    from agents.guardrail import InputGuardrailResult, OutputGuardrailResult
    from agents.lifecycle import AgentHooks, RunHooks
    from agents.models.sender import Sender
    from agents.run_error_handlers import RunErrorHandlers
    from agents.tool_guardrails import ToolInputGuardrailResult, ToolOutputGuardrailResult

Writer: TypeAlias = Callable[[Sequence[Record]], Awaitable[None]]
"""Applies records to the state at once, and returns when they are safely kept, all or none."""


@dataclass(slots=True)
class Verdicts:
    """What the guardrails have said. These hold users' objects, so they are not in the log."""

    input: list[InputGuardrailResult] = field(default_factory=list)
    output: list[OutputGuardrailResult] = field(default_factory=list)
    tool_input: list[ToolInputGuardrailResult] = field(default_factory=list)
    tool_output: list[ToolOutputGuardrailResult] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Hosting:
    """If the run's task is cancelled, a process is stopping, and another is to finish the run."""

    asked_at: int | None = None
    """The log's length when the work was asked for. A run that has stopped since stays so."""

    will_retry: bool = False
    """Another attempt follows a fault that may pass, so the run has not failed yet."""


@dataclass(eq=False, kw_only=True)
class Run:
    entry: Agent[Any]
    roster: Roster
    state: State
    write: Writer
    context: RunContextWrapper[Any]
    config: RunConfig
    max_turns: int | None
    hooks: RunHooks[Any] | None = None
    error_handlers: RunErrorHandlers[Any] | None = None
    session: SessionKeeper | None = None
    log: Log | None = None
    """Set if the log is the run's alone, and so may be copied into a `RunState`."""

    events: Events | None = None
    """Set if the run is streamed."""

    outer: Run | None = None
    """The run whose tool call this one is nested in."""

    nest: Nest | None = None
    """That call."""

    place: str = ""
    """The tools and steps that lead to a nested run."""

    is_undoing: bool = False
    """It is part of a rollback, which no budget may stop halfway."""

    conversation_id: str | None = None
    keeps_details: bool = False
    """Log timings and prompts too, so that a stored conversation can be looked into."""

    in_earlier_context: Callable[[], AbstractContextManager[None]] = nullcontext
    """For rolling back what the run before did, with the context that it had."""

    take_context_of: Callable[[Queued], bool] = lambda _: True
    """For a message that would join the run. False if it must wait for a run of its own."""

    change_context: Callable[[Json], None] = lambda _: None
    """Sets fields, given in their stored form, as a tool that is not run again had set them."""

    verdicts: Verdicts = field(default_factory=Verdicts)
    has_begun: bool = False
    hosting: Hosting | None = None
    stop_after_turn: bool = False
    is_overtaken: bool = False
    """It is an earlier run of a conversation, read back for a message that was sent again."""

    is_cancelled: bool = False
    """On the outermost run: nothing more is to begin, at any depth."""

    tools_at_work: set[Nest] = field(default_factory=set)
    """On the outermost run: the calls whose tools have begun, until their results are recorded."""

    sender: Sender | None = None
    """On the outermost run. A block or a mask drops it, with the work that models left on it."""

    passed_output: Ruling | None = None
    """A pattern has had its output checked already, before its call was recorded as finished."""

    _offer: Offer | None = None
    _notes: list[Record] = field(default_factory=list)

    @property
    def agent(self) -> Agent[Any]:
        return self.roster.agent(self.state.agent)

    @property
    def principal(self) -> Agent[Any]:
        """The agent that tools, and their guardrails and hooks, are told is calling."""
        return self.agent._principal()

    @property
    def has_messages(self) -> bool:
        """Not if it only makes a call for another agent."""
        return self.principal is self.agent

    @property
    def root(self) -> Run:
        return self.outer.root if self.outer else self

    @property
    def is_in_transaction(self) -> bool:
        outer = self.outer
        return bool(outer and (outer.principal._rolls_back or outer.is_in_transaction))

    @property
    def is_guarded(self) -> bool:
        """Whether what the active agent says has output guardrails to pass."""
        return bool(self.agent.output_guardrails or self.config.output_guardrails)

    def hooks_for(self, agent: Agent[Any]) -> list[RunHooks[Any] | AgentHooks[Any]]:
        return [hooks for hooks in (self.hooks, agent.hooks) if hooks is not None]

    @property
    def capabilities(self) -> list[Capability[Any]]:
        return self.capabilities_of(self.agent)

    def capabilities_of(self, agent: Agent[Any]) -> list[Capability[Any]]:
        """The run's are for models, so code has them only through the agents that it runs."""
        return [
            *(() if agent.turns_taken_by == "code" else self.config.capabilities),
            *agent.capabilities,
        ]

    def check_cancelled(self) -> None:
        if self.root.is_cancelled and not self.is_undoing:
            raise RunCancelledError("The run was cancelled.")

    def note(self, detail: Record) -> None:
        """Keep a record that nothing depends on, along with the next one that is written."""
        if self.keeps_details:
            self._notes.append(detail)

    async def record(self, *records: Record) -> None:
        """Write a step's records, then pass them on to the stream and the session."""
        notes, self._notes = self._notes, []
        aside = self.state.turn if self.state.aside else None
        await self.write([*notes, *records])
        if self.events:
            self.events.publish(records, aside or self.state.latest_turn)
        if self.session:
            await self.session.catch_up(self.state)

    async def offer(self, *, renew: bool = False) -> Offer:
        """What the model was offered for this turn, or after resuming, what it would be now."""
        if renew or self._offer is None or self._offer.activation != self.state.activation:
            self._offer = await make_offer(self)
        return self._offer

    def hook_context(self) -> AgentHookContext[Any]:
        context = self.context
        return AgentHookContext(
            context.context,
            context.usage,
            context.turn_input,
            context.tool_input,
            _earlier=context._earlier,
        )

    async def worded(
        self,
        kind: Literal["approval_rejected", "tool_not_found", "tool_exception"],
        call: Call,
        default: str,
        error: Exception | None = None,
    ) -> str:
        """What the model is told about a call that went wrong."""
        if not (formatter := self.config.tool_error_formatter):
            return default
        given = ToolErrorFormatterArgs(
            kind, "function", call.name, call.id, default, self.context, error
        )
        try:
            text = await resolved(formatter(given))
        except Exception:  # The call has had its outcome, which must still be recorded.
            logger.exception("tool_error_formatter failed, so the usual words are used.")
            return default
        return default if text is None else str(text)
