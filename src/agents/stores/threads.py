"""Runs a store's blocking work off the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Not the loop's executor, which slow tools can fill. Any loop may use it."""

    def __init__(self, count: int) -> None:
        self._pool = ThreadPoolExecutor(count, thread_name_prefix="agents-store")

    def start(self, work: Callable[[], T], *, to_the_end: bool) -> asyncio.Future[T]:
        """With `to_the_end`, a task that is cancelled meanwhile is told only once it is done.

        Shielding `run_in_executor` would do the same, in twice as many passes of the loop.
        """
        outcome: asyncio.Future[T] = _Uncancellable() if to_the_end else asyncio.Future()
        self._pool.submit(_perform, work, outcome)
        return outcome

    def stop(self) -> None:
        """Wait for the work that has been started."""
        self._pool.shutdown()


class _Uncancellable(asyncio.Future[T]):
    def cancel(self, msg: object = None) -> bool:
        return False


def _perform(work: Callable[[], T], outcome: asyncio.Future[T]) -> None:
    if outcome.cancelled():
        return
    result = error = None
    try:
        result = work()
    except BaseException as raised:
        error = raised
    with suppress(RuntimeError):  # The loop has closed.
        outcome.get_loop().call_soon_threadsafe(_settle, outcome, result, error)


def _settle(outcome: asyncio.Future[Any], result: object, error: BaseException | None) -> None:
    if outcome.cancelled():
        return
    if error is None:
        outcome.set_result(result)
    else:
        outcome.set_exception(error)
