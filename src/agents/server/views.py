"""Runs and events, in the shapes of the service."""

from __future__ import annotations

from typing import Any

from pydantic import TypeAdapter

from agents._core.util import Json
from agents.conversation import Conversation, Event, HostedRun
from agents.server import shapes
from agents.server.sse import frame

_ITEM: TypeAdapter[shapes.Item] = TypeAdapter(shapes.Item)


async def turn(run: HostedRun, chat: Conversation[Any], *, is_staff: bool) -> shapes.Turn:
    ended = await run.result()
    waits: Json = {"approvals": [], "questions": []}
    if ended.has_waits:
        waits = await waiting(chat, is_staff=is_staff)
    status = ended.status if ended.status in ("paused", "with_human", "cancelled") else "idle"
    return shapes.Turn(
        conversation_id=run.conversation_id,
        status="paused" if ended.has_waits and status == "idle" else status,
        agent=ended.agent,
        output=run.output,
        usage=shapes.Spent.model_validate(ended.usage),
        **waits,
    )


async def waiting(chat: Conversation[Any], *, is_staff: bool) -> Json:
    asked = (call for call in await chat.deferred() if call.question)
    approvals = await chat.pending() if is_staff else []
    return {"approvals": approvals, "questions": [*map(shapes.Question.model_validate, asked)]}


def item(event: Event) -> shapes.Item:
    return _ITEM.validate_python({"type": event.type, "agent": event.author, **event.data})


def event_frame(event: Event) -> bytes:
    is_item = event.type not in ("text", "agent", "restart")
    return frame(item(event).model_dump(mode="json") if is_item else event.data, event.type)
