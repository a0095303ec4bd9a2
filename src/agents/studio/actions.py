"""What a page asks of the host. Runs belong to the host, so they outlive any tab."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from agents._core.failure import Failure
from agents._core.resolution import Resolution, Resolve, Resolver
from agents._core.util import logger, resolved
from agents.agent import Agent
from agents.conversation import Conversation, Host, copied_context
from agents.exceptions import AgentsException, UnresolvedCall, UnresolvedToolCallError, UserError
from agents.run_config import as_run_config
from agents.stores import ConversationInfo, PendingApproval

STUDIO = "agents.studio"
"""The key of the `Studio` in an ASGI scope."""

_BY = "studio"
_WAIT_SECONDS = 15


class Studio:
    """What all pages share."""

    def __init__(self, agent: Agent[Any], context: Any = None, **options: Any) -> None:
        if options.get("fleet") and context is not None:
            raise UserError(
                "The studio's context cannot reach a fleet's workers. Leave context= out, and make "
                "it from the conversation's id in the function that the workers are given."
            )
        if options.get("recovery_context") is None:
            options["recovery_context"] = self.context
        self.host, self._context = Host(agent, wait=_WAIT_SECONDS, **options), context
        self.agent, self.store = agent, self.host.store
        self.config = as_run_config(options.get("run_config"))

    async def context(self) -> Any:
        """A context of its own, so that no conversation begins with another's changes."""
        given = self._context
        return await resolved(given()) if callable(given) else copied_context(given)

    async def for_running(self, id: str) -> Conversation[Any]:
        """To read, `host.conversation` will do."""
        return self.host.conversation(id, by_staff=True, context=await self.context())


@dataclass(frozen=True, slots=True)
class Doubt:
    conversation_id: str
    call: UnresolvedCall
    record_count: int
    """The length of the log when the call was found in doubt."""


async def doubts_in(chat: Conversation[Any], info: ConversationInfo | None) -> list[Doubt]:
    if not (info and info.in_doubt and (run := await chat.run())):
        return []
    return [Doubt(info.id, call, info.record_count) for call in run.open_calls]


class Actions:
    """One page's requests. Each returns when the run that it began has ended or paused."""

    def __init__(self, studio: Studio) -> None:
        self._studio, self._host = studio, studio.host
        self.refusals: dict[str, str] = {}
        """By conversation, an error that the store has no record of, so only this page knows."""

        self.unfinished: dict[str, None] = {}
        """The conversations that it has asked about, but for those that then went on well."""

    async def send(self, id: str, message: str) -> bool:
        """False if the message never reached the log."""
        message_id = uuid4().hex
        async with self._reporting(id):
            chat = await self._when_free(id)
            await self._host.send(chat, message, stream=True, message_id=message_id).result()
        if id in self.refusals:
            try:
                return await self._host.conversation(id).run(message_id) is not None
            except AgentsException:
                return False
        return True

    async def resume(self, id: str) -> None:
        async with self._reporting(id):
            await self._host.resume(await self._when_free(id), stream=True).result()

    async def stop(self, id: str) -> None:
        async with self._reporting(id):
            await (await self._studio.for_running(id)).cancel()

    async def decide(self, call: PendingApproval, *, is_approved: bool, **details: Any) -> None:
        """Raises if the decision is not recorded."""
        chat = await self._studio.for_running(call.conversation_id)
        await (chat.approve if is_approved else chat.reject)(call.call_id, by=_BY, **details)
        async with self._reporting(chat.id):
            # A run that is under way takes the decision up, and must not be retried if it fails.
            info, run = await chat.info(), await chat.run()
            is_owed = info and not info.has_writer and run and (run.approved or run.rejected)
            if is_owed and not await chat.pending():
                await self._host.resume(chat, stream=True).result()

    async def resolve(self, doubt: Doubt, answer: Resolution) -> None:
        id, call_id = doubt.conversation_id, doubt.call.call_id

        async def unless_overtaken(call: UnresolvedCall) -> Resolution | None:
            # Someone else may have retried it since, and that attempt may have taken effect.
            if await self._length(id) != doubt.record_count:
                raise UserError("The conversation has moved on since you looked. Look again.")
            return answer if call.call_id == call_id else None

        async with self._reporting(id):
            await unless_overtaken(doubt.call)
            # A function is asked again under the claim, but cannot be sent to a worker.
            how: Resolve | Resolver = {call_id: answer} if self._host.fleet else unless_overtaken
            await self._host.resume(await self._when_free(id), stream=True, resolve=how).result()

    async def _when_free(self, id: str) -> Conversation[Any]:
        chat = await self._studio.for_running(id)
        if self._host.runs(id):
            raise UserError("This conversation is still running. Wait for it to finish.")
        return chat

    async def _length(self, id: str) -> int:
        return info.record_count if (info := await self._host.store.info(id)) else 0

    @asynccontextmanager
    async def _reporting(self, id: str) -> AsyncIterator[None]:
        self.refusals.pop(id, None)
        self.unfinished[id], length = None, None
        with suppress(AgentsException):  # The request meets the same error.
            length = await self._length(id)
        try:
            yield
        except Exception as error:
            words = explained(error)
            if not await self._is_on_record(id, Failure.of(error).code, length):
                self.refusals[id] = words
        else:
            self.unfinished.pop(id, None)

    async def _is_on_record(self, id: str, code: str, length_before: int | None) -> bool:
        try:
            if await self._length(id) == length_before:
                return False
            run = await self._host.conversation(id).run()
        except AgentsException:
            return False
        return bool(run and code in (run.error_code, UnresolvedToolCallError.code))


def explained(error: Exception) -> str:
    """An error as the page shows it. One that the SDK did not word is logged too."""
    if not isinstance(error, AgentsException):
        logger.error("Something failed in the studio.", exc_info=error)
    return Failure.of(error).reason
