"""What all that writes to a conversation shares: its settings, and taking the claim."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias

from typing_extensions import TypedDict

from agents._core.resolution import Resolve, Resolver
from agents._core.util import MaybeAwaitable, logger, resolved
from agents.conversation.mailbox import store_waiting_messages
from agents.conversation.runs import ContextHolder, StoredRun
from agents.conversation.view import ConversationView
from agents.engine import decisions
from agents.engine.log import Log
from agents.engine.records import Owned
from agents.engine.roster import Roster
from agents.engine.run import Hosting, Run
from agents.engine.state import State
from agents.exceptions import UserError
from agents.run import check_options
from agents.run_config import RunConfig, as_run_config
from agents.run_context import RunContextWrapper, TContext
from agents.stored.log import LogWriter

if TYPE_CHECKING:
    from agents.lifecycle import RunHooks
    from agents.run_error_handlers import RunErrorHandlers


class TurnOptions(TypedDict, Generic[TContext], total=False):
    """The keywords of `send` and `resume`."""

    resolve: Resolve | Resolver | None
    """For calls left in doubt: `"retry"`, `"skip"`, `CallResult(value)`, or a dict by call id.

    Or a function that gives one of those for a call. It runs while no other writer can, so its
    answer cannot be out of date.

    Only `resume` takes `"retry"`. A function that gives None leaves the call in doubt.
    """

    context: TContext
    """Replaces the stored context."""

    max_turns: int | None
    """In place of the conversation's."""


@dataclass(frozen=True, slots=True)
class Attention:
    """Something has begun to wait for a person."""

    conversation_id: str
    kind: Literal["human", "approval", "in_doubt"]
    subject: str
    """The name of the queue, or the id of the call."""


OnAttention: TypeAlias = Callable[[Attention], MaybeAwaitable[object]]
ConfigFor: TypeAlias = Callable[[str | None, str | None], MaybeAwaitable[RunConfig | None]]
"""Given a conversation's owner and tenant."""


class ConversationCore(ConversationView):
    _roster: Roster | None
    _config: RunConfig | ConfigFor
    _contexts: ContextHolder
    _wait: bool | float
    _max_turns: int | None
    _hooks: RunHooks[Any] | None
    _error_handlers: RunErrorHandlers[Any] | None
    _on_attention: OnAttention | None
    _hosting: Hosting | None = None

    def _team(self) -> Roster:
        if self._roster is None:
            raise UserError("This needs the agents. Pass the entry agent to Conversation().")
        return self._roster

    def _new_run(self, options: TurnOptions[Any]) -> Run:
        check_options("Conversation", options, TurnOptions.__optional_keys__)
        unread = Log()  # The real one is read under the claim.
        return Run(
            entry=self._team().entry,
            roster=self._team(),
            state=unread.state,
            write=unread.write,
            context=RunContextWrapper(self._contexts.value),
            config=RunConfig() if callable(self._config) else self._config,
            conversation_id=self.id,
            max_turns=options.get("max_turns", self._max_turns),
            keeps_details=True,
            hosting=self._hosting,
            hooks=self._hooks,
            error_handlers=self._error_handlers,
        )

    def _stored_run(self, run: Run, writer: LogWriter) -> StoredRun:
        return StoredRun(run, writer, self._contexts)

    async def _settings(self) -> RunConfig:
        """They go by the owner, so that they hold whoever resumes the run."""
        if not callable(self._config):
            return self._config
        info = await self.info() or self._owned or Owned(None)
        return grouped(await resolved(self._config(info.owner, info.tenant)), self.id)

    async def _configure(self, run: Run) -> None:
        run.config = await self._settings()
        budgets = run.config.budgets
        self._log.keeps_cost = any(b.per == "conversation" and b.usd is not None for b in budgets)

    @asynccontextmanager
    async def _writing(
        self,
        wait: bool | float,
        needs_whole: Callable[[State], bool] | None = None,
        message_id: str | None = None,
    ) -> AsyncIterator[LogWriter]:
        """Whoever wants to know what now needs attention is told once the claim is free."""
        new: list[Attention] = []
        on_mail = None if message_id is None else store_waiting_messages
        try:
            async with self._log.writing(wait, needs_whole, message_id, on_mail) as writer:
                state = writer.log.state
                before = _needs(self.id, state) if self._on_attention else []
                try:
                    yield writer
                finally:
                    now = _needs(self.id, state) if self._on_attention else []
                    new = [each for each in now if each not in before]
        finally:
            for each in new:
                await notify(self._on_attention, each)


def grouped(given: RunConfig | None, conversation_id: str) -> RunConfig:
    """A copy of the config that ties the conversation's traces together."""
    config = copy(as_run_config(given))
    config.group_id = config.group_id or conversation_id
    return config


async def notify(callback: OnAttention | None, attention: Attention) -> None:
    try:
        await resolved(callback(attention) if callback else None)
    except Exception:  # What waits is in the store, whether or not anyone has been told.
        logger.exception("on_attention failed for conversation %r.", attention.conversation_id)


def _needs(id: str, state: State) -> list[Attention]:
    if state.fork:
        return []
    custody = state.custody
    return [
        *(
            [Attention(id, "human", custody.asked.queue)]
            if custody and not custody.taken_by
            else []
        ),
        *(Attention(id, "approval", each.call.id) for each in decisions.awaiting_approval(state)),
        *(Attention(id, "in_doubt", call.call_id) for call in decisions.in_doubt(state)),
    ]
