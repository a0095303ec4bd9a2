"""Conversations that outlive the process: the engine's log, in a store."""

from __future__ import annotations

import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Unpack

from typing_extensions import TypedDict

from agents._util import Json
from agents.audit import HandoffRecord, handoff_records
from agents.engine import decisions
from agents.engine.driver import Opening, drive, take_up
from agents.engine.log import Log
from agents.engine.records import (
    ApprovalDecided,
    Input,
    Record,
    RetryAllowed,
    innermost,
)
from agents.engine.roster import Roster
from agents.engine.run import Run
from agents.engine.state import State
from agents.exceptions import UnresolvedCall, UserError
from agents.items import as_input_items
from agents.result import RunResult, RunResultStreaming, result_of
from agents.run import check_options
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig, as_run_config
from agents.run_context import RunContextWrapper, TContext
from agents.stored.context import ContextKeeper
from agents.stored.log import StoredLog, approvals_of, status_of
from agents.stored.records import VERSION, stored_form
from agents.stores import MemoryStore, PendingApproval, Store
from agents.stores.summary import unexpired

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.items import TResponseInputItem
    from agents.lifecycle import RunHooks
    from agents.run_error_handlers import RunErrorHandlers
    from agents.stores.summary import Status
    from agents.usage import Usage

__all__ = ["Conversation"]


class TurnOptions(TypedDict, Generic[TContext], total=False):
    """The keywords of `send` and `resume`."""

    resolve: decisions.Resolve | decisions.Resolver | None
    """For calls left in doubt: `"retry"`, `"skip"`, `CallResult(value)`, or a dict by call id.

    Or a function that gives one of those for a call. It runs while no other writer can, so its
    answer cannot be out of date.
    """

    context: TContext
    """Replaces the stored context."""

    max_turns: int | None
    """In place of the conversation's."""


class Conversation(Generic[TContext]):
    """A user's conversation with a team of agents, which any process can pick up by its id."""

    def __init__(
        self,
        agent: Agent[TContext],
        id: str | None = None,
        *,
        store: Store | None = None,
        context: TContext | None = None,
        restart: bool = False,
        wait: bool | float = True,
        aliases: Mapping[str, Agent[Any]] | None = None,
        max_turns: int | None = DEFAULT_MAX_TURNS,
        run_config: RunConfig | None = None,
        hooks: RunHooks[TContext] | None = None,
        error_handlers: RunErrorHandlers[TContext] | None = None,
    ) -> None:
        """Nothing is read or written until it is needed.

        Args:
            agent: The entry agent. Its input guardrails check every message.
            store: With none, the conversation lives in this object.
            context: The caller's context. On `send`, a field that differs from what was given
                last time wins, and the rest are as tools left them. On `resume`, it supplies only
                what is not stored, such as connections.
            restart: Send each message to the entry agent, not to the one who spoke last.
            wait: If there is another writer: wait for it, wait so many seconds, or (False) raise.
            aliases: Agents to stand in for stored names that cannot be reached any more.
            max_turns: Model calls allowed for each message.
        """
        given = {"max_turns": max_turns, "hooks": hooks, "error_handlers": error_handlers}
        check_options("Conversation", given, frozenset(given))
        if not isinstance(store, Store | None):
            raise UserError(f'store= takes a Store such as SQLiteStore("desk.db"), not {store!r}.')
        self.id = uuid.uuid4().hex if id is None else id
        self.store = store or MemoryStore()
        self.context = context
        """The context as of this object's last `send` or `resume`."""

        config = as_run_config(run_config)
        self._config = replace(config, group_id=config.group_id or self.id)
        self._roster, self._restart, self._wait = Roster(agent, aliases), restart, wait
        self._max_turns, self._hooks, self._error_handlers = max_turns, hooks, error_handlers
        self._log = StoredLog(self.store, self.id)
        self._contexts, self._is_callers = ContextKeeper(context), True

    async def send(
        self,
        message: str | list[TResponseInputItem],
        *,
        message_id: str | None = None,
        drop_unanswered: bool = False,
        **options: Unpack[TurnOptions[TContext]],
    ) -> RunResult:
        """Run the agents on the user's message. Unless blocked, it withdraws pending approvals.

        Args:
            message_id: A second message with this id is not added: it gets the first's result.
            drop_unanswered: Stop showing the model the messages and tool results since its last
                answer, as when the provider refuses one of them.
        """
        opening = self._opening(message, message_id, drop_unanswered)
        return await result_of(*self._prepared(opening, options))

    def send_streamed(
        self,
        message: str | list[TResponseInputItem],
        *,
        message_id: str | None = None,
        drop_unanswered: bool = False,
        **options: Unpack[TurnOptions[TContext]],
    ) -> RunResultStreaming:
        """Start `send` in the background. Read `stream_events()` on the result to its end."""
        opening = self._opening(message, message_id, drop_unanswered)
        return RunResultStreaming(*self._prepared(opening, options))

    async def resume(self, **options: Unpack[TurnOptions[TContext]]) -> RunResult:
        """Carry on after an approval, an error or a crash. If all is done, give the last result."""
        return await result_of(*self._prepared(None, options))

    def resume_streamed(self, **options: Unpack[TurnOptions[TContext]]) -> RunResultStreaming:
        """Start `resume` in the background."""
        return RunResultStreaming(*self._prepared(None, options))

    async def pending(self) -> list[PendingApproval]:
        """The calls that wait for a decision, and have not expired."""
        return unexpired(approvals_of(self.id, await self._state()))

    async def approve(
        self,
        call_id: str,
        *,
        by: str | None = None,
        arguments: Mapping[str, Any] | str | None = None,
        always: bool = False,
    ) -> None:
        """Let a call run at the next `resume`. A call is decided once only.

        Args:
            by: Who decided, for the record.
            arguments: Run it with these in place of the model's.
            always: Also approve this agent's other calls to the tool in this conversation.
        """
        edited = decisions.arguments_json(arguments)
        await self._decide(ApprovalDecided(call_id, True, by, None, edited, always))

    async def reject(
        self,
        call_id: str,
        *,
        by: str | None = None,
        message: str | None = None,
        always: bool = False,
    ) -> None:
        """Refuse a call. At the next `resume` the model is given `message` as its result."""
        await self._decide(ApprovalDecided(call_id, False, by, message, None, always))

    async def unresolved(self) -> list[UnresolvedCall]:
        """The calls that a crash left in doubt. This waits for a live writer, as writing would."""
        async with self._log.writing(self._wait) as writer:
            return decisions.in_doubt(writer.log.state)

    async def status(self) -> Status:
        """`"idle"`, `"paused"` for approvals, or `"running"`: under way, or cut off."""
        return status_of(await self._state())

    async def active_agent(self) -> Agent[Any]:
        """The agent who spoke last."""
        self._roster.follow((state := await self._state()).handoffs)
        return self._roster.agent(state.agent or self._roster.entry.name)

    async def history(self) -> list[TResponseInputItem]:
        """All that was said and done, whatever a window hides from the model. Nothing blocked."""
        state = await self._state()
        open_turn = state.turn.entries_without_answer() if state.turn else []
        return as_input_items(entry.item for entry in (*state.transcript, *open_turn))

    async def handoffs(self) -> list[HandoffRecord]:
        """Who handed to whom, why, and who approved."""
        return handoff_records((await self._state()).handoffs)

    async def usage(self) -> Usage:
        """Requests, tokens and cost over the whole conversation."""
        return deepcopy((await self._state()).total_usage)

    async def export(self) -> Json:
        """The whole log as plain data, blocked input and output included."""
        records = [stored_form(record) for record in (await self._log.read()).records]
        kind = "handoff-agents/conversation"
        return {"format": kind, "version": VERSION, "id": self.id, "records": records}

    async def delete(self) -> None:
        """Remove the conversation from the store."""
        await self.store.delete(self.id, self._wait)

    async def _state(self) -> State:
        return (await self._log.read()).state

    async def _decide(self, decision: ApprovalDecided) -> None:
        async with self._log.writing(self._wait) as writer:
            self._roster.follow(writer.log.state.handoffs)
            await writer.write(decisions.decide(writer.log.state, self._roster, decision))

    def _opening(
        self, message: str | list[TResponseInputItem], message_id: str | None, drops: bool
    ) -> Opening:
        if not isinstance(message_id, str | None):
            raise UserError(f"A message_id is a string, not {message_id!r:.100}.")
        opening = Opening.of(message, self._roster.entry.name)
        return replace(opening, message_id=message_id, drops_unanswered=bool(drops))

    def _prepared(
        self, opening: Opening | None, options: TurnOptions[TContext]
    ) -> tuple[Run, Callable[[], Awaitable[None]]]:
        check_options("Conversation", options, TurnOptions.__optional_keys__)
        unread = Log()  # The real one is read under the claim.
        run = Run(
            entry=self._roster.entry,
            roster=self._roster,
            state=unread.state,
            write=unread.write,
            context=RunContextWrapper(self.context),
            config=self._config,
            max_turns=options.get("max_turns", self._max_turns),
            keeps_details=True,
            hooks=self._hooks,
            error_handlers=self._error_handlers,
        )
        return run, partial(self._advance, run, opening, options)

    async def _advance(
        self, run: Run, opening: Opening | None, options: TurnOptions[TContext]
    ) -> None:
        async with self._writing(run, options, is_send=opening is not None) as log:
            if opening and (repeated := _earlier_send(log, opening)):
                opening = None
                if repeated is not log:
                    run.state = repeated.state
                    run.context.usage.add(run.state.run.usage)
                    return take_up(run)
            if not opening and not log.state.progress:
                raise UserError(f"Conversation {self.id!r} has nothing to resume. Send a message.")
            if (resolve := options.get("resolve")) is not None:
                if callable(resolve):
                    resolve = await decisions.looked_up(log.state, resolve)
                answers = decisions.resolutions(log.state, resolve)
                if opening and any(isinstance(innermost(a), RetryAllowed) for a in answers):
                    raise UserError(
                        'A new message would withdraw a retry. Call resume(resolve="retry") first.'
                    )
                await run.write(answers)
            if opening:
                opening = self._addressed(opening, log.state)
            else:
                if "context" in options:
                    await run.write([])  # To store it, even if there is nothing else to do.
                run.context.usage.add(log.state.run.usage)
            return await drive(run, opening)

    def _addressed(self, opening: Opening, state: State) -> Opening:
        # A returning handoff is owed its return, so it holds even against `restart`.
        stays = not self._restart or any(frame.returns for frame in state.frames)
        agent = state.agent if stays and state.agent else opening.agent
        return replace(opening, agent=agent, restarts=not stays)

    @asynccontextmanager
    async def _writing(
        self, run: Run, options: TurnOptions[TContext], *, is_send: bool
    ) -> AsyncIterator[Log]:
        """Claim the conversation for the run, and save the context along with each of its steps."""
        async with self._log.writing(self._wait) as writer:
            state, contexts = writer.log.state, self._contexts
            self._roster.follow(state.handoffs)

            async def write(records: Sequence[Record]) -> None:
                self.context = run.context.context
                await writer.write([*records, *self._contexts.changes(state, self.context)])

            if "context" in options:
                context = contexts.replacing(state, options["context"], is_send=is_send)
            else:
                context = contexts.current(
                    state,
                    self.context,
                    is_send=is_send and (self._is_callers or not state.progress),
                )
            self.context = run.context.context = context
            run.state, run.write = state, write
            run.in_earlier_context = partial(self._in_earlier_context, run, options)
            yield writer.log

    @contextmanager
    def _in_earlier_context(self, run: Run, options: TurnOptions[TContext]) -> Iterator[None]:
        """An undo acts for whoever made the call, and not for whoever sends the next message."""
        turn, contexts, new = run.state.turn, self._contexts, run.context.context
        earlier = ContextKeeper(new)
        if turn and any(call.owes_rollback for call in turn.calls.values()):
            with suppress(UserError):  # Its secrets are gone, so the new ones must do.
                run.context.context = earlier.current(run.state, new, is_send=False)
        if run.context.context is new:
            yield
            return
        self._contexts = earlier
        try:
            yield
        finally:
            self._contexts, run.context.context = contexts, new


def _earlier_send(log: Log, opening: Opening) -> Log | None:
    """If this message has been sent before, the log as far as the end of its run."""
    if opening.message_id is None or (start := log.message_ids.get(opening.message_id)) is None:
        return None
    records = log.records
    if isinstance(first := records[start], Input) and first.input != opening.input:
        raise UserError(f"message_id {first.message_id!r} was used for another message.")
    end = next((i for i in range(start + 1, len(records)) if isinstance(records[i], Input)), None)
    return log if end is None else Log(records[:end])
