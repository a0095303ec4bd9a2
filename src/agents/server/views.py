"""Runs and events, in the shapes of the service."""

from __future__ import annotations

import asyncio
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from agents._core.util import Json
from agents.conversation import Conversation, Event, HostedRun
from agents.server import shapes
from agents.server.endpoint import plain
from agents.server.feed import ITEMS
from agents.server.sse import frame
from agents.serving.refusal import Refusal
from agents.stores import ConversationInfo

_ITEM: TypeAdapter[shapes.Item] = TypeAdapter(shapes.Item)


async def turn(run: HostedRun, chat: Conversation[Any], *, is_staff: bool) -> shapes.Turn:
    ended = await run.result()
    waits = await _waits(chat, is_staff) if ended.has_waits else {}
    status = ended.status if ended.status in ("paused", "with_human", "cancelled") else "idle"
    return shapes.Turn(
        conversation_id=run.conversation_id,
        status="paused" if ended.has_waits and status == "idle" else status,
        agent=ended.agent,
        output=run.output,
        usage=shapes.Spent.model_validate(ended.usage) if is_staff else None,
        **waits,
    )


async def standing(
    chat: Conversation[Any], info: ConversationInfo, *, is_staff: bool
) -> shapes.Standing:
    return shapes.Standing(
        conversation_id=chat.id,
        usage=shapes.Spent.model_validate(await chat.usage()) if is_staff else None,
        **dict(shapes.Summary.model_validate(_shown(info, is_staff))),
        **await _waits(chat, is_staff),
    )


def listed(found: list[ConversationInfo], *, is_staff: bool) -> shapes.Conversations:
    lines = [shapes.Listed.model_validate(_shown(info, is_staff)) for info in found]
    return shapes.Conversations(conversations=lines)


def _shown(info: ConversationInfo, is_staff: bool) -> ConversationInfo:
    if not is_staff:
        return replace(info, metadata={}, taken_by=None, reason=None)
    return info if info.status == "with_human" else replace(info, reason=None)


async def _waits(chat: Conversation[Any], is_staff: bool) -> Json:
    deferred = await chat.deferred()
    waits = {"questions": [shapes.Question.model_validate(c) for c in deferred if c.question]}
    return waits | {"approvals": await chat.pending(), "deferred": deferred} if is_staff else waits


async def events(
    chat: Conversation[Any], page: shapes.EventPage, *, is_staff: bool
) -> shapes.Events:
    def is_shown(event: Event) -> bool:
        return is_staff or event.audience == "everyone"

    if page.wait:
        with suppress(TimeoutError):
            async with asyncio.timeout(page.wait), aclosing(chat.events(page.after)) as coming:
                async for event in coming:
                    if is_shown(event):
                        break
    found = shapes.Events(events=[], after=page.after)
    async with aclosing(chat.events(page.after, follow=False)) as stored:
        async for event in stored:
            if is_shown(event):
                found.events.append(shapes.Happened.model_validate(event))
                found.after = event.id
            if len(found.events) == page.limit:
                break
    return found


def item(event: Event) -> shapes.Item:
    return _ITEM.validate_python({"type": event.type, "agent": event.author, **event.data})


def event_frame(event: Event) -> bytes:
    if event.type in ITEMS:
        return frame(plain(item(event)), event.type, event.id)
    is_bare = event.type in ("text", "restart")
    data = event.data if is_bare else {"agent": event.author, **event.data}
    return frame(data, event.type, event.id)


def error_frame(refusal: Refusal) -> bytes:
    return frame(refusal.body, "error")
