"""A queue for each conversation, so that the writers in one process take turns in order."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(slots=True, eq=False)
class _Waiter:
    loop: asyncio.AbstractEventLoop
    at_front: asyncio.Event
    failure: str | None = None


class Turns:
    """Like an `asyncio.Lock` for each key, but shared by any number of loops and threads."""

    def __init__(self) -> None:
        # Re-entrant: the garbage collector may end an abandoned turn while this is held.
        self._lock = threading.RLock()
        self._queues: dict[str, deque[_Waiter]] = {}

    @contextmanager
    def queued(self, key: str) -> Iterator[asyncio.Event]:
        """Stand in the queue. The event is set on reaching its front."""
        at_front = asyncio.Event()
        waiter = _Waiter(asyncio.get_running_loop(), at_front)
        with self._lock:
            queue = self._queues.setdefault(key, deque())
            queue.append(waiter)
            if len(queue) == 1:
                at_front.set()
        try:
            yield at_front
        finally:
            with self._lock:
                if waiter in queue:
                    queue.remove(waiter)
                    self._wake_front(key, queue)

    def fail_waiters(self, key: str, failure: str) -> None:
        """Leave word, for all who are in the queue now, of why their turns would be in vain."""
        with self._lock:
            for waiter in list(self._queues[key]):
                waiter.failure = failure

    def failure(self, key: str) -> str | None:
        """The word that was left for the one whose turn it is."""
        with self._lock:
            return self._queues[key][0].failure

    def _wake_front(self, key: str, queue: deque[_Waiter]) -> None:
        while queue:
            try:
                queue[0].loop.call_soon_threadsafe(queue[0].at_front.set)
                return
            except RuntimeError:  # Its loop was closed under it.
                queue.popleft()
        del self._queues[key]
