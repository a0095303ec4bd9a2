"""Runs and events, in the shapes of the service."""

from __future__ import annotations

from pydantic import TypeAdapter

from agents.conversation import Event, HostedRun
from agents.server import shapes
from agents.server.sse import frame

_ITEM: TypeAdapter[shapes.Item] = TypeAdapter(shapes.Item)


async def turn(run: HostedRun) -> shapes.Turn:
    ended = await run.result()
    return shapes.Turn(
        conversation_id=run.conversation_id,
        status=ended.status if ended.status in ("paused", "cancelled") else "idle",
        agent=ended.agent,
        output=run.output,
        approvals=ended.approvals,
        usage=shapes.Spent.model_validate(ended.usage),
    )


def item(event: Event) -> shapes.Item:
    return _ITEM.validate_python({"type": event.type, "agent": event.author, **event.data})


def event_frame(event: Event) -> bytes:
    is_item = event.type not in ("text", "agent", "restart")
    return frame(item(event).model_dump(mode="json") if is_item else event.data, event.type)
