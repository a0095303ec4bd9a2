"""Keeps replies for a while, in memory."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from time import monotonic

from agents.models.interface import ModelReply


@dataclass(frozen=True, slots=True)
class Place:
    """Where the reply to a request is kept."""

    scope: Hashable
    digest: bytes
    vector: tuple[float, ...] = ()


class Shelf:
    """A reply goes when it expires, or when it is the least recently used of too many."""

    def __init__(self, size: int, seconds: float) -> None:
        self._size = size
        self._seconds = seconds
        self._entries: OrderedDict[Place, tuple[float, ModelReply]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, place: Place) -> ModelReply | None:
        with self._lock:
            if place not in self._entries:
                return None
            expiry, reply = self._entries[place]
            if expiry <= monotonic():
                del self._entries[place]
                return None
            self._entries.move_to_end(place)
            return reply

    def put(self, place: Place, reply: ModelReply) -> None:
        with self._lock:
            self._entries[place] = monotonic() + self._seconds, reply
            self._entries.move_to_end(place)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)

    def vectors(self, place: Place) -> list[tuple[float, ...]]:
        """Those of the live replies with this scope and digest. Looking does not count as use."""
        now = monotonic()
        with self._lock:
            return [
                other.vector
                for other, (expiry, _) in self._entries.items()
                if expiry > now and (other.scope, other.digest) == (place.scope, place.digest)
            ]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
