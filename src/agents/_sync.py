"""Runs a coroutine from synchronous code."""

from __future__ import annotations

import asyncio
import contextvars
import os
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_local = threading.local()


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
