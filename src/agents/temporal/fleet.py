"""Hands the runs of a `Host`, and so of any server, to Temporal workers."""

from __future__ import annotations

from functools import partial
from typing import Any

from temporalio.client import Client

from agents._core.util import Json
from agents.conversation import Fleet
from agents.temporal.client import TemporalConversation, message_keywords, run_keywords
from agents.temporal.protocol import DEFAULT_TASK_QUEUE


class TemporalFleet(Fleet):
    """The workers of a task queue, for `fleet=`. The keywords are `TemporalConversation`'s.

    A queued message waits its turn with no time limit, and one too large for Temporal gets 413.
    Answers come from the store, and so have no size limit. If the server dies between a transfer or
    a hand-back and the setting of its timer, the conversation's next message sets it.
    """

    def __init__(
        self,
        client: Client,
        *,
        task_queue: str = DEFAULT_TASK_QUEUE,
        attempts: int = 10,
        heartbeat_timeout: float = 15,
    ) -> None:
        self._chat = partial(
            TemporalConversation,
            client,
            task_queue=task_queue,
            attempts=attempts,
            heartbeat_timeout=heartbeat_timeout,
        )
        self._chat("check")  # A mistake shows now, and not at the first message.

    # The host reads the answer from the store, so only the run's id goes through Temporal.
    async def send(self, conversation_id: str, message: Any, options: Json) -> str:
        rest = dict(options)
        owner, tenant = rest.pop("owner", None), rest.pop("tenant", None)
        said = message_keywords(
            message,
            rest.pop("message_id"),
            rest.pop("if_busy", "queue"),
            rest.pop("drop_unanswered"),
        )
        keywords = run_keywords(rest) | said | {"id_only": True}
        chat = self._chat(conversation_id, owner=owner, tenant=tenant)
        return str(await chat._call("send", **keywords))

    async def resume(self, conversation_id: str, options: Json) -> str:
        rest = dict(options)
        keywords = {"calls_only": rest.pop("calls_only", False), "id_only": True}
        chat = self._chat(conversation_id)
        return str(await chat._call_once("resume", **run_keywords(rest), **keywords))

    async def set_timer(self, conversation_id: str) -> None:
        await self._chat(conversation_id)._call("set_timer")
