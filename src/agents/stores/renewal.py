"""Keeps leases alive from a thread, so that a blocked event loop does not lose them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agents._util import logger
from agents.exceptions import StoreError
from agents.stores.tables import Leases


class Renewal:
    """Renews all of a store's leases together. Its thread runs only while there are some."""

    def __init__(self, renew: Callable[[Leases], None], interval: float) -> None:
        self._renew = renew
        self._interval = interval
        # Re-entrant: the garbage collector may end an abandoned claim while this is held.
        self._lock = threading.RLock()
        self._leases: dict[str, str] = {}
        self._thread: threading.Thread | None = None
        self._stopped = threading.Event()

    @contextmanager
    def keeping(self, conversation_id: str, token: str) -> Iterator[None]:
        with self._lock:
            self._leases[token] = conversation_id
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="agents-leases", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                del self._leases[token]

    def stop(self) -> Leases:
        """Wait for the thread to end, and return the leases that are still held."""
        self._stopped.set()
        with self._lock:
            thread, leases = self._thread, self._leases.copy()
        if thread:
            thread.join()
        return leases

    def _run(self) -> None:
        while not self._stopped.wait(self._interval):
            with self._lock:
                leases = self._leases.copy()
                if not leases:
                    self._thread = None
                    return
            try:
                self._renew(leases)
            except StoreError as error:
                logger.warning("Could not renew %d claims, will try again: %s", len(leases), error)
