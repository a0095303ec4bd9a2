"""Bridges between synchronous and asynchronous code."""

from __future__ import annotations

import asyncio
import contextvars
import os
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_MAX_TOOL_THREADS = 256
_local = threading.local()


async def in_thread(function: Callable[[], T]) -> T:
    """As `asyncio.to_thread`, whose pool is so small that tools would queue, and time out."""
    run = contextvars.copy_context().run
    return await asyncio.wrap_future(_tool_threads(os.getpid()).submit(run, _call, function))


@cache
def _tool_threads(pid: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_TOOL_THREADS, "agents-tool")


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
    if asyncio._get_running_loop() is None:
        return _run_here(start, context)
    # A thread runs one loop at a time, and a notebook's is taken.
    with ThreadPoolExecutor(1, "agents-run-sync") as helper:
        return helper.submit(_run_here, start, context).result()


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
