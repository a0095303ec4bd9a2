"""Small helpers that every layer needs."""

from __future__ import annotations

import asyncio
import inspect
import json
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar, cast, dataclass_transform

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]
MaybeAwaitable: TypeAlias = T | Awaitable[T]

logger = logging.getLogger("agents")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: type[T]) -> type[T]:
    """A private dataclass that only the type checker freezes, as real freezing doubles its cost."""
    return dataclass(slots=True)(cls)


def json_bytes(value: object) -> bytes:
    """Compact JSON. A lone surrogate, which UTF-8 cannot hold, becomes a question mark."""
    return _encode(value).encode(errors="replace")


async def resolved(value: MaybeAwaitable[T]) -> T:
    """The result of a callback that may be sync or async."""
    return cast(T, await value if inspect.isawaitable(value) else value)


async def evaluated(setting: bool | Callable[..., MaybeAwaitable[bool]], *args: Any) -> bool:
    """A switch that is either fixed or decided by a callback."""
    return bool(await resolved(setting(*args)) if callable(setting) else setting)


async def uninterrupted(work: Awaitable[T]) -> T:
    """Let `work` finish even if the caller is cancelled meanwhile, then pass the cancel on."""
    task = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled from None if task.cancelled() else task.exception()
    return task.result()


async def cancel_and_wait(*tasks: asyncio.Task[Any]) -> None:
    """Leave none of these tasks running, and none with an error that nobody has looked at."""
    if unfinished := [task for task in tasks if task.cancel()]:
        await uninterrupted(asyncio.wait(unfinished))
    for task in tasks:
        if not task.cancelled():
            task.exception()


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, to name the install command if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This feature needs {error.name}: pip install 'handoff-agents[{extra}]'",
            name=error.name,
        ) from error
