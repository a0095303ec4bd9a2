"""Small helpers that every layer needs."""

from __future__ import annotations

import asyncio
import inspect
import json
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar, cast, dataclass_transform, overload

from agents._core.install import install_command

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


def printable(value: object) -> str:
    """`str(value)`, for an object whose `__str__` may itself fail."""
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


@overload
async def resolved(value: Awaitable[T]) -> T: ...
@overload
async def resolved(value: MaybeAwaitable[T]) -> T: ...
async def resolved(value: MaybeAwaitable[T]) -> T:
    """The result of a callback that may be sync or async."""
    return cast(T, await value if inspect.isawaitable(value) else value)


async def evaluated(setting: bool | Callable[..., MaybeAwaitable[bool]], *args: Any) -> bool:
    """A switch that is either fixed or decided by a callback."""
    return bool(await resolved(setting(*args)) if callable(setting) else setting)


async def enabled(options: Iterable[T], *args: Any) -> list[T]:
    """The tools or handoffs that are switched on now. A hosted tool always is."""
    return [
        option
        for option in options
        if (switch := getattr(option, "is_enabled", True)) is True or await evaluated(switch, *args)
    ]


async def all_to_the_end(jobs: list[Coroutine[Any, Any, None]]) -> None:
    """Run each in a task of its own, and once all have ended, raise the first one's error."""
    if len(jobs) > 1:
        for error in await asyncio.gather(*jobs, return_exceptions=True):
            if error is not None:
                raise error
        return
    # This saves a pass of the event loop. As with `gather`, the job cannot swallow a cancel.
    caller = cast("asyncio.Task[Any]", asyncio.current_task())
    cancels = caller.cancelling()
    try:
        await asyncio.create_task(jobs[0])
    except Exception:
        if caller.cancelling() <= cancels:
            raise
    if caller.cancelling() > cancels:
        raise asyncio.CancelledError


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


class ExtraNotFoundError(ModuleNotFoundError):
    """Its message says how to install the extra."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, to name the install command if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ExtraNotFoundError(
            f"This feature needs {error.name}: {install_command(extra)}", name=error.name
        ) from error
