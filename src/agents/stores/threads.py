"""Runs a store's blocking work off the event loop."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

from agents.exceptions import StoreError

T = TypeVar("T")
_Jobs: TypeAlias = "SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None]"


class Threads:
    """Not the loop's executor, which slow tools can fill. Any loop may use it.

    Nor an executor of its own, whose futures cost a twentieth of a message's CPU.
    """

    def __init__(self, count: int) -> None:
        self._jobs: _Jobs = SimpleQueue()
        self._count, self._threads = count, list[threading.Thread]()
        self._lock, self._is_stopped = threading.Lock(), False
        weakref.finalize(self, self._jobs.put, None).atexit = False

    def start(self, work: Callable[[], T], *, to_the_end: bool) -> asyncio.Future[T]:
        """With `to_the_end`, a task that is cancelled meanwhile is told only once it is done."""
        outcome: asyncio.Future[T] = _Uncancellable() if to_the_end else asyncio.Future()
        with self._lock:
            if self._is_stopped:
                raise StoreError("The store is closed. Make a new one.")
            while len(self._threads) < self._count:
                thread = threading.Thread(None, _work, "agents-store", [self._jobs], daemon=True)
                thread.start()
                self._threads.append(thread)
            self._jobs.put((work, outcome))
        return outcome

    def stop(self) -> None:
        """Wait for the work that has been started."""
        with self._lock:
            self._is_stopped = True
        self._jobs.put(None)
        for thread in self._threads:
            thread.join()


def _work(jobs: _Jobs) -> None:
    while job := jobs.get():
        _perform(*job)
        del job  # Or it would keep an unused store from being collected.
    jobs.put(None)  # For the next thread.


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
