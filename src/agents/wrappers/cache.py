"""Answers a request that has been answered before."""

from __future__ import annotations

import asyncio
import copy
import inspect
import json
import os
from collections.abc import AsyncGenerator, Callable, Hashable
from contextlib import aclosing
from dataclasses import replace
from typing import TypeAlias, TypeVar

from agents._core.hosted_tools import HostedTool
from agents._core.numbers import check_count, check_seconds
from agents.exceptions import UserError
from agents.messages import Message, ToolCall, assistant_text
from agents.models.events import replayed
from agents.models.interface import Model, ModelReply, ModelRequest, StreamPart
from agents.wrappers.base import Wrapper, new_call_id
from agents.wrappers.request_key import model_key, request_key
from agents.wrappers.shelf import Place, Shelf
from agents.wrappers.sqlite_shelf import SQLiteShelf

Scope: TypeAlias = Callable[[], Hashable | None]
"""Says whose request this is, such as the `get` of a `ContextVar` that holds a user's id."""


T = TypeVar("T")


class CachedModel(Wrapper):
    """Repeats the reply to an identical request, for `ttl` seconds.

    With a `scope`, a reply is repeated only where that returns the same value. While it returns
    None or an empty string, nothing is cached.

    Replies are kept in memory, or in the SQLite file at `path`. There, only caches with the same
    model and `namespace` share them.

    A repeated reply counts no usage and has no reasoning. Errors, refusals, and empty or cut
    replies are not kept, nor is anything from a request with hosted tools or a server-side history.
    Identical requests that overlap each reach the model. Past `max_entries`, the least recently
    used goes.

    With a file, a `Model` of your own needs a `namespace`, and `scope` must give a `str`, `int`,
    `UUID` or a tuple of them. `max_entries` is for the whole file, and the shorter of the writer's
    and the reader's `ttl` holds. A file that cannot be used at the first call raises `StoreError`.
    Later trouble is logged, and the model answers.
    """

    def __init__(
        self,
        model: str | Model,
        *,
        scope: Scope | None = None,
        ttl: float = 3600,
        max_entries: int = 1000,
        path: str | os.PathLike[str] | None = None,
        namespace: str = "",
    ) -> None:
        super().__init__(model)
        if ttl is None or max_entries is None:
            raise UserError("A cache is bounded: give ttl and max_entries as numbers.")
        check_seconds("ttl", ttl)
        check_count("max_entries", max_entries, most=10**18)
        if scope is not None and (not callable(scope) or inspect.iscoroutinefunction(scope)):
            raise UserError(
                f"scope is a plain function that returns the current user's id, not {scope!r:.200}."
            )
        if path is not None and not (isinstance(path, str | os.PathLike) and path != ""):
            raise UserError(f'path names a file, such as "replies.db", not {path!r:.200}.')
        if not isinstance(namespace, str):
            raise UserError(f"namespace is a str, not {namespace!r:.200}.")
        self._scope = scope
        self._namespace = namespace
        self._replies = (
            Shelf(max_entries, ttl) if path is None else SQLiteShelf(path, max_entries, ttl)
        )

    def clear(self) -> None:
        """Forget every reply. In a file, that includes those of other caches."""
        self._replies.clear()

    async def close(self) -> None:
        if isinstance(self._replies, SQLiteShelf):
            await asyncio.to_thread(self._replies.close)
        await super().close()

    async def reply(self, request: ModelRequest) -> ModelReply:
        place, known = await self._look_up(request)
        if known:
            return known
        reply = await self._inner.reply(request)
        await self._keep(place, reply)
        return reply

    async def stream(self, request: ModelRequest) -> AsyncGenerator[StreamPart, None]:
        place, known = await self._look_up(request)
        if known:
            for event in replayed(known):
                yield event
            yield known
            return
        async with aclosing(self._inner.stream(request)) as parts:
            async for part in parts:
                if isinstance(part, ModelReply):
                    await self._keep(place, part)
                yield part

    async def _look_up(self, request: ModelRequest) -> tuple[Place | None, ModelReply | None]:
        scope = self._scope() if self._scope else ()
        # What a server remembers, or looks up for itself, is not in the request.
        server_knows_more = (
            request.previous_response_id
            or request.conversation_id
            or any(isinstance(tool, HostedTool) for tool in request.tools)
        )
        if scope is None or scope == "" or server_knows_more:
            return None, None
        if isinstance(self._replies, SQLiteShelf):
            scope = self._key_in_file(request), scope
        place = await self._place(request, scope)
        known = await self._on_shelf(lambda: self._find(place)) if place else None
        return place, _as_new(known) if known else None

    def _key_in_file(self, request: ModelRequest) -> str:
        """Tells this cache from the others that may use its file."""
        model = model_key(self.models[0], request.model_provider, is_named=bool(self._namespace))
        return json.dumps([self._namespace, self._scope is not None, model])

    async def _on_shelf(self, work: Callable[[], T]) -> T:
        return work() if isinstance(self._replies, Shelf) else await asyncio.to_thread(work)

    async def _keep(self, place: Place | None, reply: ModelReply) -> None:
        if place and reply.finish == "stop" and self._is_worth_keeping(reply):
            await self._on_shelf(lambda: self._replies.put(place, _as_new(reply)))

    async def _place(self, request: ModelRequest, scope: Hashable) -> Place | None:
        return Place(scope, request_key(request, request.history))

    def _find(self, place: Place) -> ModelReply | None:
        return self._replies.get(place)

    def _is_worth_keeping(self, reply: ModelReply) -> bool:
        has_calls = any(isinstance(item, ToolCall) for item in reply.items)
        return has_calls or bool(assistant_text(reply.items).strip())


def _as_new(reply: ModelReply) -> ModelReply:
    """The reply's words and calls, at no cost and under no id that has been seen before.

    Approvals and idempotency keys go by call id, and a provider's ids and signed reasoning belong
    to the conversation that they were made in.
    """
    items = [
        replace(item, id=None, call_id=new_call_id())
        if isinstance(item, ToolCall)
        else replace(item, id=None)
        for item in copy.deepcopy(reply.items)
        if isinstance(item, Message | ToolCall)
    ]
    return ModelReply(items, model=reply.model, provider=reply.provider)
