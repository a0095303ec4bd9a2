"""Bridges between synchronous and asynchronous code."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from agents._core.util import logger, resolved
from agents.exceptions import ToolError

T = TypeVar("T")

_MAX_ABANDONED = 256
_IDLE_SECONDS = 60
_local = threading.local()


async def in_thread(function: Callable[[], T], owner: object = None) -> T:
    """As `asyncio.to_thread`, but it never waits for a thread, and an exit never waits for it.

    Args:
        owner: Whose calls these are. One whose calls hang is refused before it uses up the threads.
    """
    threads = _threads(os.getpid())
    if len(threads.abandoned.get(id(owner), ())) >= _MAX_ABANDONED:
        logger.error("%d calls to %r have hung, so it gets no more.", _MAX_ABANDONED, owner)
        raise ToolError("Not run: too many earlier calls to this tool have not returned.")
    future = threads.submit(partial(contextvars.copy_context().run, _call, function))
    try:
        return await asyncio.wrap_future(future)
    finally:
        if owner is not None and not future.done():
            threads.abandon(future, id(owner))


class _Threads:
    def __init__(self) -> None:
        self.abandoned: dict[int, set[Future[Any]]] = {}
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="agents-tool", daemon=True).start()
        future: Future[T] = Future()
        self._jobs.put((future, job))
        return future

    def abandon(self, future: Future[Any], owner: int) -> None:
        hung = self.abandoned.setdefault(owner, set())
        hung.add(future)
        future.add_done_callback(hung.discard)

    def _work(self) -> None:
        while True:
            try:
                self._perform(*self._jobs.get(timeout=_IDLE_SECONDS))
            except Empty:
                if self._idle.acquire(blocking=False):  # If not, a job is on its way.
                    return

    def _perform(self, future: Future[Any], job: Callable[[], Any]) -> None:
        settle: Callable[[], object] = future.cancel
        if future.set_running_or_notify_cancel():
            try:
                settle = partial(future.set_result, job())
            except BaseException as error:
                settle = partial(future.set_exception, error)
        self._idle.release()  # First, so that the caller's next call finds this thread free.
        settle()


@cache
def _threads(pid: int) -> _Threads:
    return _Threads()


def _call(function: Callable[[], T]) -> T:
    try:
        return function()
    except StopIteration as error:  # A future cannot carry this, and its waiter would hang.
        raise RuntimeError("The function raised StopIteration.") from error


class _ThreadLoop:
    """A loop that lasts as long as its thread, since clients and connections are tied to it."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        weakref.finalize(self, _close, self.runner.get_loop(), self.pid)


def run_to_completion(start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    context = contextvars.copy_context()
    if not _is_loop_running():
        return _run_here(start, context)
    # A thread runs one loop at a time, and a notebook's is taken.
    with ThreadPoolExecutor(1, "agents-run-sync") as helper:
        return helper.submit(_run_here, start, context).result()


def _is_loop_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _run_here(start: Callable[[], Coroutine[Any, Any, T]], context: contextvars.Context) -> T:
    # Not in a variable: a traceback would then keep the loop open after its thread had ended.
    if not hasattr(_local, "loop") or _local.loop.pid != os.getpid():
        _local.loop = _ThreadLoop()
    runner: asyncio.Runner = _local.loop.runner
    return runner.run(start(), context=context)


def _close(loop: asyncio.AbstractEventLoop, pid: int) -> None:
    """What `asyncio.Runner.close` does, less starting a thread, which fails at exit."""
    if pid != os.getpid() or loop.is_running():
        return
    if left := [task for task in asyncio.all_tasks(loop) if task.cancel()]:
        loop.run_until_complete(asyncio.wait(left))
    loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()


async def called(function: Callable[..., Any], *arguments: Any) -> Any:
    """As for any tool, a sync function runs in a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    return await resolved(await in_thread(partial(function, *arguments)))
