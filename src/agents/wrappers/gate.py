"""A semaphore that any number of threads and event loops may share."""

from __future__ import annotations

import asyncio
import threading
from collections import OrderedDict


class Gate:
    """Lets in `width` at a time, in the order that they came."""

    def __init__(self, width: int) -> None:
        self._free = width
        self._waiting: OrderedDict[asyncio.Future[None], None] = OrderedDict()
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn = asyncio.get_running_loop().create_future()
            self._waiting[turn] = None
        try:
            await turn
        except asyncio.CancelledError:
            with self._lock:
                was_let_in = turn not in self._waiting
                self._waiting.pop(turn, None)
            if was_let_in:
                self._pass_on()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._pass_on()

    def _pass_on(self) -> None:
        with self._lock:
            while self._waiting:
                turn, _ = self._waiting.popitem(last=False)
                try:
                    turn.get_loop().call_soon_threadsafe(_wake, turn)
                except RuntimeError:  # Its loop was closed while it waited.
                    continue
                return
            self._free += 1


def _wake(turn: asyncio.Future[None]) -> None:
    if not turn.done():
        turn.set_result(None)
