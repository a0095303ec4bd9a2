"""The one way in to a conversation: the engine's log, in a store."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Unpack

from typing_extensions import TypedDict

from agents._core.numbers import check_seconds
from agents._core.resolution import Resolve, Resolver, arguments_json
from agents.conversation.letters import Cancel, Decision, NothingToCancel
from agents.conversation.runs import ContextHolder, StoredRun, was_cancelled
from agents.conversation.view import ConversationView
from agents.engine import decisions
from agents.engine.driver import Opening, take_up
from agents.engine.log import Log
from agents.engine.records import ApprovalDecided
from agents.engine.roster import Roster
from agents.engine.run import Hosting, Run
from agents.engine.state import State
from agents.exceptions import MessageIdReusedError, RunCancelledError, UnresolvedCall, UserError
from agents.result import RunResult, RunResultStreaming, result_of
from agents.run import check_options
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig, as_run_config
from agents.run_context import RunContextWrapper, TContext
from agents.stored.log import LogWriter, StoredLog
from agents.stores import MemoryStore, Store
from agents.stores.base import MAX_SECONDS, patience_for

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.items import TResponseInputItem
    from agents.lifecycle import RunHooks
    from agents.run_error_handlers import RunErrorHandlers

_TICKS_TO_START = 3
_WIND_UP_SECONDS = 60
"""After the grace: for a rollback, or for a dead writer's claim to lapse."""


class TurnOptions(TypedDict, Generic[TContext], total=False):
    """The keywords of `send` and `resume`."""

    resolve: Resolve | Resolver | None
    """For calls left in doubt: `"retry"`, `"skip"`, `CallResult(value)`, or a dict by call id.

    Or a function that gives one of those for a call. It runs while no other writer can, so its
    answer cannot be out of date.
    """

    context: TContext
    """Replaces the stored context."""

    max_turns: int | None
    """In place of the conversation's."""


class Conversation(ConversationView, Generic[TContext]):
    """A user's conversation with a team of agents, which any process can pick up by its id."""

    def __init__(
        self,
        agent: Agent[TContext] | None = None,
        id: str | None = None,
        *,
        store: Store | None = None,
        context: TContext | None = None,
        store_context: bool = True,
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
            agent: The entry agent. Its input guardrails check every message. With none, the
                conversation can be read, decided on and cancelled.
            store: With none, the conversation lives in this object.
            context: The caller's context. On `send`, a field that differs from what was given
                last time wins, and the rest are as tools left them. On `resume`, it supplies only
                what is not stored, such as connections.
            store_context: If False, each run has the context as it is given, and none is saved.
            restart: Send each message to the entry agent, not to the one who spoke last.
            wait: If there is another writer: wait for it, wait so many seconds, or (False) raise.
            aliases: Agents to stand in for stored names that cannot be reached any more.
            max_turns: Model calls allowed for each message.
        """
        given = {"max_turns": max_turns, "hooks": hooks, "error_handlers": error_handlers}
        check_options("Conversation", given, frozenset(given))
        if not isinstance(store, Store | None):
            raise UserError(f'store= takes a Store such as SQLiteStore("desk.db"), not {store!r}.')
        id, config = uuid.uuid4().hex if id is None else id, as_run_config(run_config)
        keeps_cost = any(b.per == "conversation" and b.usd is not None for b in config.budgets)
        super().__init__(StoredLog(store or MemoryStore(), id, keeps_cost=keeps_cost))
        self._config = replace(config, group_id=config.group_id or id)
        self._roster = None if agent is None else Roster(agent, aliases)
        self._restart, self._wait = restart, wait
        self._max_turns, self._hooks, self._error_handlers = max_turns, hooks, error_handlers
        self._contexts = ContextHolder(context, store_context)
        self._hosting: Hosting | None = None

    @property
    def context(self) -> TContext | None:
        """The context as of this object's last `send` or `resume`."""
        context: TContext | None = self._contexts.value
        return context

    @context.setter
    def context(self, value: TContext | None) -> None:
        self._contexts.value = value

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
        return await result_of(*self._sending(message, message_id, drop_unanswered, options))

    def send_streamed(
        self,
        message: str | list[TResponseInputItem],
        *,
        message_id: str | None = None,
        drop_unanswered: bool = False,
        **options: Unpack[TurnOptions[TContext]],
    ) -> RunResultStreaming:
        """Start `send` in the background. Read `stream_events()` on the result to its end."""
        return RunResultStreaming(*self._sending(message, message_id, drop_unanswered, options))

    async def resume(self, **options: Unpack[TurnOptions[TContext]]) -> RunResult:
        """Carry on after an approval, an error or a crash. If all is done, give the last result."""
        return await result_of(*self._resuming(options))

    def resume_streamed(self, **options: Unpack[TurnOptions[TContext]]) -> RunResultStreaming:
        """Start `resume` in the background."""
        return RunResultStreaming(*self._resuming(options))

    async def approve(
        self,
        call_id: str,
        *,
        by: str | None = None,
        arguments: Mapping[str, Any] | str | None = None,
        always: bool = False,
    ) -> None:
        """Let a call run: in the run under way, or at the next `resume`. It is decided once only.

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

    async def cancel(self, *, grace: float = 30, run_id: str | None = None) -> bool:
        """Stop the latest run, in whichever process, and withdraw what waits. False if it is over.

        Args:
            grace: Seconds for a tool that has begun to finish. One that is cut off is in doubt.
            run_id: The `id` of a `RunInfo`. Stop that run only, and none that has followed it.
        """
        check_seconds("grace", grace, may_be_zero=True, most=MAX_SECONDS)
        for _ in range(_TICKS_TO_START):  # So that a run which has just been started is found.
            await asyncio.sleep(0)
        letter = Cancel(
            self._log, grace, run_id, lambda writer: self._stored_run(self._new_run({}), writer)
        )
        try:
            await letter.deliver(grace + _WIND_UP_SECONDS)
        except NothingToCancel:
            return False
        return True

    async def unresolved(self) -> list[UnresolvedCall]:
        """The calls that a crash left in doubt. This waits for a live writer, as writing would."""
        async with self._log.writing(self._wait) as writer:
            return decisions.in_doubt(writer.log.state)

    async def active_agent(self) -> Agent[Any]:
        """The agent who spoke last."""
        roster, state = self._team(), (await self._log.read()).state
        roster.follow(state.arrivals.values())
        return roster.agent(state.agent or roster.entry.name)

    async def delete(self) -> None:
        """Remove the conversation from the store."""
        await self.store.delete(self.id, self._wait)

    def _team(self) -> Roster:
        if self._roster is None:
            raise UserError("This needs the agents. Pass the entry agent to Conversation().")
        return self._roster

    async def _decide(self, decision: ApprovalDecided) -> None:
        letter = Decision(self._log, decisions.well_formed(decision), self._roster)
        await letter.deliver(patience_for(self._wait))

    def _new_run(self, options: TurnOptions[TContext]) -> Run:
        check_options("Conversation", options, TurnOptions.__optional_keys__)
        unread = Log()  # The real one is read under the claim.
        return Run(
            entry=self._team().entry,
            roster=self._team(),
            state=unread.state,
            write=unread.write,
            context=RunContextWrapper(self.context),
            config=self._config,
            max_turns=options.get("max_turns", self._max_turns),
            keeps_details=True,
            hosting=self._hosting,
            hooks=self._hooks,
            error_handlers=self._error_handlers,
        )

    def _stored_run(self, run: Run, writer: LogWriter) -> StoredRun:
        return StoredRun(run, writer, self._contexts)

    def _sending(
        self,
        message: str | list[TResponseInputItem],
        message_id: str | None,
        drops: bool,
        options: TurnOptions[TContext],
    ) -> tuple[Run, Callable[[], Awaitable[None]]]:
        if not isinstance(message_id, str | None):
            raise UserError(f"A message_id is a string, not {message_id!r:.100}.")
        run = self._new_run(options)
        opening = Opening.of(message, run.entry.name)
        opening = replace(opening, message_id=message_id, drops_unanswered=bool(drops))
        return run, partial(self._send, run, opening, options)

    def _resuming(
        self, options: TurnOptions[TContext]
    ) -> tuple[Run, Callable[[], Awaitable[None]]]:
        run = self._new_run(options)
        return run, partial(self._resume, run, options)

    async def _send(self, run: Run, opening: Opening, options: TurnOptions[TContext]) -> None:
        def needs_whole(state: State) -> bool:
            return state.needs_whole_log(self._restarts(state), opening.drops_unanswered)

        async with self._log.writing(self._wait, needs_whole) as writer:
            stored, state = self._stored_run(run, writer), writer.log.state
            earlier = await self._earlier_send(writer.log, opening)
            if earlier or (state.progress and not state.run.outcome):
                run.check_cancelled()  # It was withdrawn while it waited, so it displaces nothing.
            stored.load_context(options, is_send=True)
            if earlier is None:
                restarts = self._restarts(state)
                agent = opening.agent if restarts else state.agent or opening.agent
                await stored.send(replace(opening, agent=agent, restarts=restarts), options)
            elif earlier is state:
                await stored.resume(options, run.hosting.asked_at if run.hosting else None)
            else:
                run.state, run.is_overtaken = earlier, True
                run.context.usage.add(earlier.run.usage)
                take_up(run)

    async def _resume(self, run: Run, options: TurnOptions[TContext]) -> None:
        asked_at = run.hosting.asked_at if run.hosting else None
        if asked_at is None:
            asked_at = info.record_count if (info := await self.info()) else 0
        async with self._log.writing(self._wait) as writer:
            run.check_cancelled()
            if not writer.log.state.progress:
                raise UserError(f"Conversation {self.id!r} has nothing to resume. Send a message.")
            stored = self._stored_run(run, writer)
            stored.load_context(options, is_send=False)
            await stored.resume(options, asked_at)

    async def _recover(self, context: Callable[[], Awaitable[Any]]) -> None:
        async with self._log.writing(wait=False) as writer:
            run = self._new_run({})
            run.hosting = Hosting()
            await self._stored_run(run, writer).recover(context)

    def _restarts(self, state: State) -> bool:
        # A returning handoff is owed its return, so it holds even against `restart`.
        return self._restart and not any(frame.returns for frame in state.frames)

    async def _earlier_send(self, log: Log, opening: Opening) -> State | None:
        """If this message has been sent before, the state at the end of its run."""
        id, state = opening.message_id, log.state
        if id is None or not state.progress:
            return None
        if state.run.input.message_id != id:
            position = log.message_ids.get(id)
            if position is None and log.start:
                position = await self.store.find_message(self.id, id)
            if position is None:
                return None
            state = (await self._log.read_whole(await self._end_of_run(position, log.length))).state
        if state.run.input.input != opening.input:
            raise MessageIdReusedError(f"message_id {id!r} was used for another message.")
        if was_cancelled(state):
            raise RunCancelledError(f"The run for message {id!r} was cancelled.")
        return state
