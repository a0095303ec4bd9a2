"""What the pages do to conversations. Runs belong to the desk, so they outlive any tab."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from agents._core.resolution import Resolution
from agents._core.util import cancel_and_wait, logger, resolved
from agents.agent import Agent
from agents.conversation import Conversation, TurnOptions
from agents.engine.audit import HandoffRecord, handoff_records
from agents.engine.decisions import in_doubt
from agents.engine.log import Log
from agents.exceptions import (
    AgentsException,
    ConversationBusyError,
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    StoreError,
    UnresolvedCall,
    UnresolvedToolCallError,
    UserError,
)
from agents.run_config import RunConfig, as_run_config
from agents.serving.words import text_delta
from agents.stored.context import copied
from agents.stored.log import StoredLog
from agents.stores import ConversationInfo, MemoryStore, PendingApproval, Store
from agents.stream_events import RawResponsesStreamEvent

T = TypeVar("T")

DESK = "agents.desk"
"""The desk's key in an ASGI scope."""

SEARCHED_FOR_DOUBTS = 200
_BY = "studio"
_WAIT_SECONDS = 15
_TOLD_BY_THE_LOG = (
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    UnresolvedToolCallError,
)


@dataclass(frozen=True, slots=True)
class Doubt:
    conversation_id: str
    call: UnresolvedCall
    record_count: int
    """The length of the log when the call was found in doubt."""


class Desk:
    def __init__(
        self,
        agent: Agent[Any],
        store: Store | None = None,
        context: Any = None,
        run_config: RunConfig | None = None,
        **options: Any,
    ) -> None:
        self.agent, self.config = agent, as_run_config(run_config)
        self.store = MemoryStore() if store is None else store
        self.speaking: dict[str, str] = {}
        """By conversation, for each run under way here: the text of the message being written."""

        self.errors: dict[str, str] = {}
        """By conversation, why its last run here failed."""

        self._context, self._options = context, options
        self._tasks: set[asyncio.Task[Any]] = set()
        self._doubts: dict[ConversationInfo, list[Doubt]] = {}
        self._confirmed: set[Doubt] = set()
        self._conversation("check")  # A mistake in the options shows now, not at the first message.

    async def context(self) -> Any:
        """A context of its own, so that no conversation begins with another's changes."""
        given = self._context
        if callable(given):
            return await resolved(given())
        return copied(given)

    def send(self, id: str, message: str) -> None:
        self._start(id, message, {})

    def resume(self, id: str) -> None:
        self._start(id, None, {})

    async def approve(self, call: PendingApproval, arguments: str | None = None) -> None:
        chat = self._conversation(call.conversation_id)
        await self._decide(chat, chat.approve(call.call_id, by=_BY, arguments=arguments))

    async def reject(self, call: PendingApproval, message: str | None = None) -> None:
        chat = self._conversation(call.conversation_id)
        await self._decide(chat, chat.reject(call.call_id, by=_BY, message=message))

    def resolve(self, doubt: Doubt, answer: Resolution) -> None:
        async def unless_overtaken(call: UnresolvedCall) -> Resolution | None:
            # Someone else may have retried it since, and that attempt may have taken effect.
            if await self.store.read(doubt.conversation_id, doubt.record_count):
                raise UserError("The conversation has moved on since you looked. Look again.")
            return answer if call.call_id == doubt.call.call_id else None

        self._start(doubt.conversation_id, None, {"resolve": unless_overtaken})

    async def doubts(self) -> list[Doubt]:
        """The calls that a crash left in doubt, among the latest unfinished conversations."""
        unfinished = await self.store.conversations("running", limit=SEARCHED_FOR_DOUBTS)
        known = {info: self._doubts[info] for info in unfinished if info in self._doubts}
        for info in (info for info in unfinished if info not in known):
            with suppress(ConversationBusyError, StoreError):  # Its own page says what is wrong.
                known[info] = await self.doubts_in(info.id, StoredLog(self.store, info.id))
        self._doubts = known
        return [doubt for found in known.values() for doubt in found]

    async def doubts_in(self, id: str, log: StoredLog) -> list[Doubt]:
        """Raises `ConversationBusyError` if the call that has no result is simply under way."""
        # Only a claim tells a dead writer from a live one. It gets in programs' way, so be sparing.
        found = _open_calls(id, await log.read())
        if not self._confirmed.issuperset(found):
            async with log.writing(wait=False) as writer:
                found = _open_calls(id, writer.log)
            self._confirmed.update(found)
        return found

    async def handoffs(self, latest: int) -> tuple[int, list[HandoffRecord]]:
        """How many conversations were read, of the `latest`, and their handoffs."""
        count, records = 0, []
        for info in await self.store.conversations(limit=latest):
            with suppress(StoreError):  # One damaged log is no reason to show nothing.
                log = await StoredLog(self.store, info.id).read()
                records += handoff_records(log.state.handoffs)
                count += 1
            await asyncio.sleep(0)
        return count, records

    async def close(self, seconds: float) -> None:
        """Give the runs under way this long to finish."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._tasks:  # A decision that ends starts a run.
                    await asyncio.wait(self._tasks)
        await cancel_and_wait(*self._tasks)

    def _conversation(self, id: str, context: Any = None) -> Conversation[Any]:
        return Conversation(
            self.agent,
            id,
            store=self.store,
            context=context,
            run_config=self.config,
            wait=_WAIT_SECONDS,
            **self._options,
        )

    def _detach(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _decide(self, chat: Conversation[Any], deciding: Coroutine[Any, Any, None]) -> None:
        async def decide_and_resume() -> None:
            await deciding
            if not await chat.pending() and chat.id not in self.speaking:
                self.resume(chat.id)

        await asyncio.shield(self._detach(decide_and_resume()))

    def _start(self, id: str, message: str | None, options: TurnOptions[Any]) -> None:
        if id in self.speaking:
            raise UserError("This conversation is still running. Wait for it to finish.")
        self.speaking[id] = ""
        self.errors.pop(id, None)
        self._detach(self._run(id, message, options))

    async def _run(self, id: str, message: str | None, options: TurnOptions[Any]) -> None:
        try:
            chat = self._conversation(id, await self.context())
            chat._is_callers = False  # Staff who write here do not become the customer.
            if message is None:
                result = chat.resume_streamed(**options)
            else:
                result = chat.send_streamed(message, **options)
            async for event in result.stream_events():
                is_piece = isinstance(event, RawResponsesStreamEvent)
                self.speaking[id] = self.speaking[id] + text_delta(event) if is_piece else ""
        except _TOLD_BY_THE_LOG:
            pass
        except Exception as error:
            self.errors[id] = explained(error)
        finally:
            del self.speaking[id]


def _open_calls(id: str, log: Log) -> list[Doubt]:
    return [Doubt(id, call, len(log.records)) for call in in_doubt(log.state)]


def explained(error: Exception) -> str:
    """An error as the page shows it. One that the SDK did not word is logged too."""
    if isinstance(error, AgentsException):
        return str(error)
    logger.error("Something failed in the studio.", exc_info=error)
    return f"{type(error).__name__}: {error}"
