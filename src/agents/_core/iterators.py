"""Reads the iterators in a tool's result to their end, as part of the call.

A generator does its work as it is read, so until then the call has neither succeeded nor failed,
and a guardrail would have nothing to check.
"""

from __future__ import annotations

import asyncio
import inspect
import io
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from copy import copy
from typing import Any

from agents._core.plain import MAX_ITEMS, SCALARS, fields_of, is_withheld
from agents._core.sync import in_thread
from agents.exceptions import ToolError

MAX_READ_CHARS = 50_000_000
_ITEMS_BETWEEN_PAUSES = 1000
_MAX_DEPTH = 50


async def collected(value: Any) -> Any:
    """`value` with a list in place of each iterator, and its contents in place of each file."""
    if type(value) in SCALARS:
        return value
    reading = _Reading()
    return await reading.finish(reading.start(value))


async def collected_in_thread(function: Callable[[], Any], owner: object) -> Any:
    """The same for what a sync function returns. A cursor, for one, works only in its thread."""
    reading = _Reading()
    try:
        value = await in_thread(lambda: reading.start(function()), owner)
    finally:
        reading.is_abandoned = True  # After a timeout, that stops a generator at its next item.
    reading.is_abandoned = False
    return await (collected(await value) if inspect.isawaitable(value) else reading.finish(value))


class _Reading:
    def __init__(self) -> None:
        self.is_abandoned = False
        self._items = self._chars = 0
        self._seen: dict[int, tuple[Any, Any]] = {}
        """Each original is kept, so that its id is not given to another."""
        self._waiting: list[tuple[AsyncIterable[Any], list[Any]]] = []

    def start(self, value: Any, depth: int = 0) -> Any:
        """Read the sync iterators. The lists of async ones stay empty until `finish`."""
        if type(value) in SCALARS or depth > _MAX_DEPTH:
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = value, value
            self._seen[id(value)] = value, self._read(value, depth + 1)
        return self._seen[id(value)][1]

    async def finish(self, value: Any) -> Any:
        for source, items in self._waiting:  # It grows, if they yield others.
            iterator: AsyncIterator[Any] = aiter(source)
            try:
                async for item in iterator:
                    items.append(self._counted(item, 0))
                    if self._items % _ITEMS_BETWEEN_PAUSES == 0:
                        await asyncio.sleep(0)  # It may never wait, and a timeout must get a turn.
            finally:
                if inspect.isasyncgen(iterator):
                    await iterator.aclose()
        return value

    def _read(self, value: Any, depth: int) -> Any:
        if isinstance(value, dict):
            changes = self._changes(value.items(), depth)
            return {**value, **changes} if changes else value
        if isinstance(value, list | tuple):
            changes = self._changes(enumerate(value), depth)
            return [changes.get(i, each) for i, each in enumerate(value)] if changes else value
        if isinstance(value, io.IOBase):
            return self._contents(value) if not value.closed and value.readable() else value
        if isinstance(value, Iterator):
            try:
                return [self._counted(item, depth) for item in value]
            finally:
                if inspect.isgenerator(value):
                    value.close()
        if isinstance(value, AsyncIterable):
            self._waiting.append((value, items := list[Any]()))
            return items
        if not is_withheld(value) and (changes := self._changes(fields_of(value), depth)):
            value = copy(value)
            for name, read in changes.items():
                object.__setattr__(value, name, read)  # It may be frozen.
        return value

    def _changes(self, entries: Any, depth: int) -> dict[Any, Any]:
        return {key: read for key, each in entries if (read := self.start(each, depth)) is not each}

    def _contents(self, file: Any) -> Any:
        is_buffer = isinstance(file, io.BytesIO | io.StringIO)  # Just written, it is at its end.
        return self._counted(file.getvalue() if is_buffer else file.read(MAX_READ_CHARS + 1), 0)

    def _counted(self, item: Any, depth: int) -> Any:
        self._items += 1
        self._chars += len(item) if isinstance(item, str | bytes) else 0
        if self._items > MAX_ITEMS or self._chars > MAX_READ_CHARS or self.is_abandoned:
            raise ToolError(
                f"It was stopped partway, as it gave more than {MAX_ITEMS:,} items or "
                f"{MAX_READ_CHARS:,} characters. What it had done by then stands. Ask for less."
            )
        # A generator may fill the same dict or list again for its next item.
        return self.start(copy(item) if type(item) in (dict, list) else item, depth)
