"""Keeps stored forks, which are trials, away from customers and out of the staff's work."""

from __future__ import annotations

from typing import Any

from agents.stores import ConversationInfo, Store

_MOST_AT_ONCE = 1_000


def is_fork(info: ConversationInfo) -> bool:
    return "fork_of" in info.metadata


async def live_conversations(
    store: Store, *, limit: int, offset: int = 0, **filters: Any
) -> list[ConversationInfo]:
    """As `store.conversations`. A fork takes no place on a page, so only the last is short."""
    found: dict[str, ConversationInfo] = {}
    read, size = 0, min(offset + limit, _MOST_AT_ONCE)
    while len(found) < offset + limit:
        page = await store.conversations(limit=size, offset=read, **filters)
        found |= {info.id: info for info in page if not is_fork(info)}
        if len(page) < size:
            break
        read, size = read + size, _MOST_AT_ONCE
    return list(found.values())[offset : offset + limit]
