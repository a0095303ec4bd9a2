"""The one way in to a conversation: the engine's log, in a store."""

from __future__ import annotations

import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Unpack, get_args

from agents._core.util import Json
from agents.conversation.core import ConfigFor, OnAttention, TurnOptions, grouped
from agents.conversation.events import place_of
from agents.conversation.forks import forked
from agents.conversation.inbox import IfBusy, Inbox
from agents.conversation.runs import ContextHolder
from agents.conversation.view import owned_by
from agents.engine.driver import Opening
from agents.engine.records import Record
from agents.engine.roster import Roster
from agents.engine.run import Run
from agents.exceptions import UserError
from agents.result import RunResult, RunResultStreaming, result_of
from agents.run import check_options
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig
from agents.run_context import TContext
from agents.stored.context import copied
from agents.stores import MemoryStore, Store

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.items import TResponseInputItem
    from agents.lifecycle import RunHooks
    from agents.run_error_handlers import RunErrorHandlers


class Conversation(Inbox, Generic[TContext]):
    """A user's conversation with a team of agents, which any process can pick up by its id."""

    def __init__(
        self,
        agent: Agent[TContext] | None = None,
        id: str | None = None,
        *,
        store: Store | None = None,
        owner: str | None = None,
        tenant: str | None = None,
        metadata: Json | None = None,
        context: TContext | None = None,
        store_context: bool = True,
        restart: bool = False,
        wait: bool | float = True,
        aliases: Mapping[str, Agent[Any]] | None = None,
        max_turns: int | None = DEFAULT_MAX_TURNS,
        run_config: RunConfig | ConfigFor | None = None,
        hooks: RunHooks[TContext] | None = None,
        error_handlers: RunErrorHandlers[TContext] | None = None,
        on_attention: OnAttention | None = None,
    ) -> None:
        """Nothing is read or written until it is needed.

        A run raises `UserError` if a field of the context has been renamed, if a tool changed
        something that cannot be stored, or if `resume` is given another secret than before, which
        it knows by a two-byte digest. Connections, locks and libraries' clients are never compared.
        Declare a service of your own with `field(compare=False)` or `Field(exclude=True)`.

        Args:
            agent: The entry agent. Its input guardrails check every message. With none, the
                conversation can be read, decided on and cancelled.
            store: With none, the conversation lives in this object.
            owner: Whose it is. It is stored with the first message, along with `tenant` and
                `metadata`, and to open the conversation for another owner or tenant raises.
            context: The caller's context. On `send`, a field that differs from what was given
                last time wins, and the rest are as tools left them. On `resume`, it supplies only
                what is not stored, such as connections.
            store_context: If False, each run has the context as it is given, and none is saved.
            restart: Send each message to the entry agent, not to the one who spoke last.
            wait: If there is another writer: wait for it, wait so many seconds, or (False) raise.
            aliases: Agents to stand in for stored names that cannot be reached any more.
            max_turns: Model calls allowed for each message.
            run_config: Or a sync or async function of the owner and the tenant that gives one.
            on_attention: Called when something begins to wait for a person. Sync or async.
        """
        given = {"max_turns": max_turns, "hooks": hooks, "error_handlers": error_handlers}
        check_options("Conversation", given, frozenset(given))
        if not isinstance(store, Store | None):
            raise UserError(f'store= takes a Store such as SQLiteStore("desk.db"), not {store!r}.')
        if not (on_attention is None or callable(on_attention)):
            raise UserError(f"on_attention= takes a function, not {on_attention!r:.100}.")
        id = uuid.uuid4().hex if id is None else id
        super().__init__(store or MemoryStore(), id, owned_by(owner, tenant, metadata))
        if not callable(run_config):
            run_config = grouped(run_config, id)
        self._config, self._on_attention = run_config, on_attention
        self._roster = None if agent is None else Roster(agent, aliases)
        self._restart, self._wait, self._aliases = restart, wait, aliases
        self._max_turns, self._hooks, self._error_handlers = max_turns, hooks, error_handlers
        self._contexts = ContextHolder(context, store_context)

    @property
    def context(self) -> TContext | None:
        """The context as of this object's last `send` or `resume`."""
        context: TContext | None = self._contexts.value
        return context

    @context.setter
    def context(self, value: TContext | None) -> None:
        self._contexts.value = value

    @property
    def is_for_user(self) -> bool:
        """False if a host has opened it for staff, whose context is not to become the user's."""
        return self._contexts.is_users

    async def send(
        self,
        message: str | list[TResponseInputItem],
        *,
        message_id: str | None = None,
        if_busy: IfBusy = "queue",
        drop_unanswered: bool = False,
        **options: Unpack[TurnOptions[TContext]],
    ) -> RunResult:
        """Run the agents on the user's message.

        A repeated `message_id` finishes the first if that was cut off. If a later message overtook
        the first, its result has no output.

        Args:
            message_id: A second message with this id is not added: it gets the first's result.
            if_busy: If a run is under way: store the message and wait its turn, have it join that
                run (`"steer"`), cancel that run, raise, or only wait.
            drop_unanswered: Stop showing the model the messages and tool results since its last
                answer, as when the provider refuses one of them.
        """
        how = message_id, if_busy, drop_unanswered
        return await result_of(*self._sending(message, *how, options))

    def send_streamed(
        self,
        message: str | list[TResponseInputItem],
        *,
        message_id: str | None = None,
        if_busy: IfBusy = "queue",
        drop_unanswered: bool = False,
        **options: Unpack[TurnOptions[TContext]],
    ) -> RunResultStreaming:
        """Start `send` in the background. Read `stream_events()` on the result to its end."""
        how = message_id, if_busy, drop_unanswered
        return RunResultStreaming(*self._sending(message, *how, options))

    async def resume(self, **options: Unpack[TurnOptions[TContext]]) -> RunResult:
        """Carry on after an approval, an error or a crash. If all is done, give the last result."""
        return await result_of(*self._resuming(options))

    def resume_streamed(self, **options: Unpack[TurnOptions[TContext]]) -> RunResultStreaming:
        """Start `resume` in the background."""
        return RunResultStreaming(*self._resuming(options))

    async def regenerate(
        self,
        message: str | list[TResponseInputItem] | None = None,
        **options: Unpack[TurnOptions[TContext]],
    ) -> RunResult:
        """Answer the last message again, or this one in its place. No call is made twice."""
        return await result_of(*self._regenerating(message, options))

    def regenerate_streamed(
        self,
        message: str | list[TResponseInputItem] | None = None,
        **options: Unpack[TurnOptions[TContext]],
    ) -> RunResultStreaming:
        """Start `regenerate` in the background."""
        return RunResultStreaming(*self._regenerating(message, options))

    async def fork(
        self,
        at: str | None = None,
        *,
        agent: Agent[TContext] | None = None,
        live_tools: Iterable[str] = (),
        **options: Any,
    ) -> Conversation[TContext]:
        """A copy in which to try another prompt or model. Other keywords are `Conversation`'s.

        It is kept in memory, unless you give a `store`.

        Agents used as tools and patterns do run, but not the tools inside them. Remote agents and
        hosted MCP tools are left out unless they are in `live_tools`. Hooks are not carried over. A
        stored fork has `fork_of` in its metadata, and no host takes it up.

        Args:
            at: The id of an event, or a `message_id`. It is the last thing that the copy has.
            agent: An entry agent in place of this conversation's.
            live_tools: The names of the tools that really run. A call to any other gets the result
                that the same call had here, or else waits for `complete`.
        """
        records = (await self._log.read_whole()).records
        if not records:
            raise UserError(f"Conversation {self.id!r} has nothing to fork. Send a message.")
        length = len(records) if at is None else await self._length_at(at, len(records))
        same: Json = {
            "context": copied(self.context),
            "store_context": self._contexts.is_stored,
            "restart": self._restart,
            "aliases": self._aliases,
            "max_turns": self._max_turns,
            "run_config": replace(await self._settings(), group_id=None),
            "error_handlers": self._error_handlers,
        }
        entry = agent or (self._roster.entry if self._roster else None)
        fork = Conversation(entry, **same | options)
        fork._contexts.is_users = "context" in options
        await fork._begin_as(forked(self.id, records, length, live_tools))
        return fork

    async def _begin_as(self, records: list[Record]) -> None:
        async with self._log.writing(wait=False) as writer:
            if writer.log.length:
                raise UserError(f"There is a conversation {self.id!r} already. Choose another id.")
            await writer.write(records, is_copy=True)

    async def _length_at(self, at: str, length: int) -> int:
        if isinstance(at, str) and (position := await self._position_of(at)) is not None:
            return position + 1
        if (position := place_of(at)[0]) >= length:
            raise UserError(f"Conversation {self.id!r} has no event {at!r}. See its transcript().")
        return position + 1

    async def active_agent(self) -> Agent[Any]:
        """The agent who spoke last."""
        roster, state = self._team(), (await self._log.read()).state
        roster.follow(state.arrivals.values())
        return roster.agent(state.agent or roster.entry.name)

    async def delete(self) -> None:
        """Remove the conversation from the store."""
        await self._check_owner()
        await self.store.delete(self.id, self._wait)

    def _sending(
        self,
        message: str | list[TResponseInputItem],
        message_id: str | None,
        if_busy: IfBusy,
        drops: bool,
        options: TurnOptions[TContext],
    ) -> tuple[Run, Callable[[], Awaitable[None]]]:
        if not isinstance(message_id, str | None):
            raise UserError(f"A message_id is a string, not {message_id!r:.100}.")
        check_if_busy(if_busy)
        run = self._new_run(options)
        opening = Opening.of(message, run.entry.name)
        opening = replace(opening, message_id=message_id, drops_unanswered=bool(drops))
        return run, partial(self._send, run, opening, if_busy, options)

    def _regenerating(
        self, message: str | list[TResponseInputItem] | None, options: TurnOptions[TContext]
    ) -> tuple[Run, Callable[[], Awaitable[None]]]:
        run = self._new_run(options)
        edited = None if message is None else Opening.of(message, "").input
        return run, partial(self._regenerate, run, edited, options)

    def _resuming(
        self, options: TurnOptions[TContext]
    ) -> tuple[Run, Callable[[], Awaitable[None]]]:
        run = self._new_run(options)
        return run, partial(self._resume, run, options)


def check_if_busy(if_busy: IfBusy) -> None:
    if if_busy not in get_args(IfBusy):
        raise UserError(f"if_busy is one of {', '.join(get_args(IfBusy))}, not {if_busy!r:.100}.")
