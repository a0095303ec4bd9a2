"""What this process last made of some conversations' logs, so that it need not read them again."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Any

MAX_CHARS = 10_000_000
"""Of all the logs that are held, as they are stored."""


class Cache:
    """Whoever takes a value has it alone. Only the thread that put it there is given it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: OrderedDict[str, tuple[Any, int, int]] = OrderedDict()
        self._chars = 0

    def put(self, conversation_id: str, value: Any, chars: int) -> None:
        self.take(conversation_id)
        with self._lock:
            self._held[conversation_id] = value, chars, threading.get_ident()
            self._chars += chars
            while self._chars > MAX_CHARS:
                self._chars -= self._held.popitem(last=False)[1][1]

    def peek(self, conversation_id: str) -> Any:
        """Only for a guess, as another may take the value at any time."""
        return self._held.get(conversation_id, (None,))[0]

    def take(self, conversation_id: str) -> Any:
        with self._lock:
            value, chars, thread = self._held.pop(conversation_id, (None, 0, None))
            self._chars -= chars
        return value if thread == threading.get_ident() else None
