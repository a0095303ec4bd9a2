"""Values that are kept for a while."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Shelf(Generic[K, V]):
    """A value goes when it expires, or when it is the least recently used of too many."""

    def __init__(self, size: int, seconds: float) -> None:
        self._size = size
        self._seconds = seconds
        self._entries: OrderedDict[K, tuple[float, V]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            if key not in self._entries:
                return None
            expiry, value = self._entries[key]
            if expiry <= monotonic():
                del self._entries[key]
                return None
            self._entries.move_to_end(key)
            return value

    def put(self, key: K, value: V) -> None:
        with self._lock:
            self._entries[key] = monotonic() + self._seconds, value
            self._entries.move_to_end(key)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)

    def items(self) -> list[tuple[K, V]]:
        """Those that have not expired. Looking at them does not count as use."""
        now = monotonic()
        with self._lock:
            return [(key, value) for key, (expiry, value) in self._entries.items() if expiry > now]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
