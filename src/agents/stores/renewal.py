"""Renews claims and looks for their mail from a thread, which a blocked loop cannot hold up."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from agents._core.util import logger
from agents.exceptions import StoreError
from agents.stores.tables import Leases, Tables

_MAIL_POLL = 0.25


class Renewal:
    """Serves all of a store's claims together. Its thread runs only while there are some."""

    def __init__(
        self, tables: Tables, interval: float, mail_watchers: Mapping[str, Callable[[], None]]
    ) -> None:
        self._tables = tables
        self._mail_watchers = mail_watchers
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
        renew_at = time.monotonic() + self._interval
        while not self._stopped.wait(min(_MAIL_POLL, renew_at - time.monotonic())):
            with self._lock:
                leases = self._leases.copy()
                if not leases:
                    self._thread = None
                    return
            if time.monotonic() >= renew_at:
                self._renew(leases)
                renew_at = time.monotonic() + self._interval
            if watched := [id for id in leases.values() if id in self._mail_watchers]:
                self._announce_mail(watched)

    def _renew(self, leases: Leases) -> None:
        try:
            self._tables.renew(leases)
        except StoreError as error:
            logger.warning("Could not renew %d claims, will try again: %s", len(leases), error)

    def _announce_mail(self, watched: list[str]) -> None:
        try:
            with_mail = self._tables.with_mail(watched)
        except StoreError:  # Renewing reports an outage, and less often.
            return
        for conversation_id in with_mail:
            try:
                if on_mail := self._mail_watchers.get(conversation_id):
                    on_mail()
            except Exception:  # Its loop may have closed, and the other claims need this thread.
                logger.exception("Could not tell the writer of %r of its mail.", conversation_id)
