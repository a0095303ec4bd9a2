"""Keeps a team's conversations going in one process: what every server has in common."""

from __future__ import annotations

import asyncio
import contextvars
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from typing_extensions import TypedDict

from agents._core.team import name_in, named_by_tools, reachable
from agents._core.util import Json, cancel_and_wait, logger, resolved
from agents.conversation.core import Attention, ConfigFor, OnAttention, notify
from agents.conversation.door import Conversation, check_if_busy
from agents.conversation.hosted_run import Fleet, HostedRun, run_here, run_on_fleet
from agents.conversation.inbox import IfBusy
from agents.engine.run import Hosting
from agents.exceptions import ConversationBusyError, RunCancelledError, StoreError, UserError
from agents.run import check_options
from agents.stores import MemoryStore, Store
from agents.stores.base import busy

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.items import TResponseInputItem
    from agents.lifecycle import RunHooks
    from agents.run_config import RunConfig
    from agents.run_error_handlers import RunErrorHandlers

SWEEP_SECONDS = 1.0
MAX_RECOVERING = 20
_WAIT_SECONDS = 10
_SHUN_SECONDS = 60


class HostOptions(TypedDict, total=False):
    """The keywords of `Host`. From `run_config` on, they are those of `Conversation`."""

    store: Store | None
    """With none, conversations are kept in memory."""

    fleet: Fleet | None
    """Runs the agents, and recovers their runs, in this process's place."""

    recovery_context: Callable[[], Any] | None
    """Makes a context, to supply connections and secrets to a run that has no caller."""

    run_config: RunConfig | ConfigFor | None
    on_attention: OnAttention | None
    restart: bool
    wait: bool | float
    aliases: Mapping[str, Agent[Any]] | None
    max_turns: int | None
    hooks: RunHooks[Any] | None
    error_handlers: RunErrorHandlers[Any] | None


class Host:
    """Runs a team's conversations in the background, and finishes those that a crash cut off.

    A recovery that meets a passing error is tried again after 5 seconds, and then after twice as
    long each time. A run that needs a secret which only its caller has is marked as failed, for
    that caller to resume.
    """

    def __init__(self, agent: Agent[Any], **options: Unpack[HostOptions]) -> None:
        check_options("Host", options, HostOptions.__optional_keys__)
        store, fleet = options.pop("store", None), options.pop("fleet", None)
        recovery_context = options.pop("recovery_context", None)
        if not (recovery_context is None or callable(recovery_context)):
            raise UserError("recovery_context= takes a function of no arguments, not a value.")
        if not isinstance(fleet, Fleet | None):
            raise UserError(f"fleet= takes a Fleet such as TemporalFleet(client), not {fleet!r}.")
        self.agent, self.fleet = agent, fleet
        self.store = MemoryStore() if store is None else store
        if fleet and isinstance(self.store, MemoryStore):
            raise UserError("With fleet=, pass the store that the workers use as store=.")
        self._options: Json = {"wait": _WAIT_SECONDS, **options}
        self._recovery_context = recovery_context or (lambda: None)
        self._runs: dict[str, list[HostedRun]] = {}
        self._recovering: dict[str, asyncio.Task[None]] = {}
        self._shunned: set[str] = set()
        self._doubted: set[tuple[str, int]] = set()
        self._sweeper: asyncio.Task[None] | None = None
        self._is_closing = False
        self.conversation("check")._team()  # A mistake shows now, and not at the first message.

    def conversation(self, id: str, *, by_staff: bool = False, **options: Any) -> Conversation[Any]:
        """One of its conversations. Keywords such as `context` go to `Conversation`.

        Args:
            by_staff: Staff are writing for the user, so their context does not become the user's.
        """
        chat = Conversation(self.agent, id, store=self.store, **self._options | options)
        chat._contexts.is_users = not by_staff
        chat._set_timer = self.fleet.set_timer if self.fleet else None
        return chat

    def send(
        self,
        chat: Conversation[Any],
        message: str | list[TResponseInputItem],
        *,
        stream: bool = False,
        message_id: str | None = None,
        if_busy: IfBusy = "queue",
        drop_unanswered: bool = False,
        **options: Any,
    ) -> HostedRun:
        """Start `chat.send`, with its keywords."""
        if fleet := self.fleet:
            id = uuid.uuid4().hex if message_id is None else message_id
            given = {"message_id": id, "drop_unanswered": drop_unanswered, **options}
            check_if_busy(if_busy)
            call = partial(_send_to, fleet, chat, message, if_busy, given)
            relay = partial(run_on_fleet, chat, call, id, stream)
            return self._start(HostedRun(chat, relay, None, message, id))
        how = message_id, if_busy, drop_unanswered
        run, work = chat._sending(message, *how, options)  # type: ignore[arg-type]
        here = partial(run_here, run, work, stream)
        return self._start(HostedRun(chat, here, run, message, message_id))

    def resume(
        self,
        chat: Conversation[Any],
        *,
        stream: bool = False,
        calls_only: bool = False,
        asked_at: int | None = None,
        **options: Any,
    ) -> HostedRun:
        """Start `chat.resume`, with its keywords.

        Args:
            calls_only: Make the calls that have been decided, and stop before the next model call.
            asked_at: The `record_count` before a decision. A run that has stopped since stays so.
        """
        if fleet := self.fleet:
            given = {"calls_only": True, **options} if calls_only else options
            call = partial(fleet.resume, chat.id, given)
            return self._start(HostedRun(chat, partial(run_on_fleet, chat, call, None, stream)))
        run, work = chat._resuming(options)  # type: ignore[arg-type]
        run.stop_after_turn, run.hosting = calls_only, Hosting(asked_at)
        return self._start(HostedRun(chat, partial(run_here, run, work, stream), run))

    def regenerate(
        self,
        chat: Conversation[Any],
        message: str | list[TResponseInputItem] | None = None,
        *,
        stream: bool = False,
        **options: Any,
    ) -> HostedRun:
        """Start `chat.regenerate`, with its keywords."""
        if self.fleet:
            raise UserError("A fleet cannot answer a message again. Send a new one.")
        run, work = chat._regenerating(message, options)  # type: ignore[arg-type]
        return self._start(HostedRun(chat, partial(run_here, run, work, stream), run, message))

    def agent_names(self) -> set[str]:
        """Of all that a conversation can be with."""
        return {each.name for each in reachable(self.agent, *named_by_tools(self.agent))}

    def runs(self, conversation_id: str) -> list[HostedRun]:
        """Those that were started here and have not ended, the oldest first."""
        return list(self._runs.get(conversation_id, ()))

    def start(self) -> None:
        """Begin to look for runs that were cut off, and for approvals that have expired."""
        if not (self.fleet or self._is_closing or (self._sweeper and not self._sweeper.done())):
            # It may be started by a request, whose trace is no part of other conversations.
            self._sweeper = asyncio.create_task(self._sweep(), context=contextvars.Context())

    async def close(self, seconds: float = 30) -> None:
        """Give the runs under way this long. The next host finishes any that are then cut off."""
        self._is_closing = True
        try:
            await cancel_and_wait(*filter(None, [self._sweeper]))
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while tasks := self._tasks():  # A request that is under way may start one.
                        await asyncio.wait(tasks)
        finally:
            await cancel_and_wait(*self._tasks())
            self._is_closing = False

    async def __aenter__(self) -> Self:
        self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _tasks(self) -> list[asyncio.Task[Any]]:
        runs = (run.task for runs in self._runs.values() for run in runs)
        return [task for task in (*runs, *self._recovering.values()) if not task.done()]

    def _start(self, run: HostedRun) -> HostedRun:
        id = run.conversation_id

        def forget(_: object) -> None:
            self._runs[id].remove(run)
            if not self._runs[id]:
                del self._runs[id]

        self._runs.setdefault(id, []).append(run)
        run.task.add_done_callback(forget)
        return run

    async def _sweep(self) -> None:
        has_warned = False
        while not self.store.is_closed:
            try:
                limit = MAX_RECOVERING + len(self._shunned)
                due, has_warned = await self.store.due(self.agent.name, limit), False
                await self._report_doubts()
            except StoreError as error:
                if not (has_warned or self.store.is_closed):
                    logger.warning("Could not look for runs to recover, will try again: %s", error)
                due, has_warned = [], True
            fresh = [id for id in due if id not in self._shunned and id not in self._recovering]
            for id in fresh[: MAX_RECOVERING - len(self._recovering)]:
                self._recovering[id] = asyncio.create_task(self._recover(id))
            if len(self._recovering) >= MAX_RECOVERING:  # More may be due, so do not dawdle.
                tasks = self._recovering.values()
                await asyncio.wait(
                    tasks, timeout=SWEEP_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
            else:
                await asyncio.sleep(SWEEP_SECONDS)

    async def _report_doubts(self) -> None:
        """A process that dies in a tool cannot say so itself."""
        if not (callback := self._options.get("on_attention")):
            return
        found = await self.store.conversations(in_doubt=True)
        known, self._doubted = self._doubted, {(info.id, info.record_count) for info in found}
        team = self.agent_names() if found else set()
        for info in found:
            if (info.id, info.record_count) not in known and name_in(info.agent) in team:
                run = await self.conversation(info.id).run()
                for call in run.open_calls if run else ():
                    await notify(callback, Attention(info.id, "in_doubt", call.call_id))

    async def _recover(self, id: str) -> None:
        try:
            await self.conversation(id)._recover(lambda: resolved(self._recovery_context()))
        except (ConversationBusyError, RunCancelledError):
            pass  # Another host was first, or somebody has stopped it.
        except Exception as error:
            logger.warning("Conversation %r could not be finished.", id, exc_info=error)
            if isinstance(error, StoreError):  # It is still due, and must not crowd others out.
                self._shunned.add(id)
                asyncio.get_running_loop().call_later(_SHUN_SECONDS, self._shunned.discard, id)
        finally:
            del self._recovering[id]


async def _send_to(
    fleet: Fleet, chat: Conversation[Any], message: Any, if_busy: IfBusy, options: Json
) -> str:
    await make_way(chat, if_busy, message, options["message_id"], options["drop_unanswered"])
    if chat._owned and not await chat.info():  # Workers know only its id.
        await chat._begin_empty()
    # It may be erased while the message waits, and must not then begin again as nobody's.
    if (info := await chat.info()) and (info.owner or info.tenant):
        options = {**options, "owner": info.owner, "tenant": info.tenant}
    if if_busy == "reject":  # Only the fleet knows of the messages in its queue.
        options = {**options, "if_busy": if_busy}
    return await fleet.send(chat.id, message, options)


async def make_way(
    chat: Conversation[Any], if_busy: IfBusy, message: Any, message_id: str, drop_unanswered: bool
) -> None:
    """Do what `if_busy` asks about the run under way, before a message joins a fleet's queue."""
    info = await chat.info()
    if if_busy == "reject" and info and info.has_writer:
        raise busy(chat.id)
    if if_busy == "interrupt":
        await chat._interrupt_for(message_id)
    if if_busy == "steer":
        await chat._store_message(message, message_id, drop_unanswered)


def hosted(
    chat: Conversation[Any], *, asked_at: int | None = None, will_retry: bool = False
) -> Conversation[Any]:
    """Mark a conversation as one whose run another process is to finish, if this one stops."""
    chat._hosting = Hosting(asked_at, will_retry)
    return chat
