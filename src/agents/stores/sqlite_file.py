"""One SQLite connection for any thread, with transactions and errors that say what to do."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from agents._core.files import create_empty
from agents.exceptions import StoreError

IN_MEMORY = ":memory:"
BUSY_SECONDS = 30

_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another program has kept it locked. Stop that program or try again.",
    sqlite3.SQLITE_CANTOPEN: "Check that its folder exists and that you may write there.",
    sqlite3.SQLITE_CORRUPT: "The file is damaged. Restore it from a backup.",
    sqlite3.SQLITE_FULL: "Free some disk space. What was committed before is intact.",
    sqlite3.SQLITE_IOERR: "The disk may be full or failing. What was committed before is intact.",
    sqlite3.SQLITE_NOTADB: "It is damaged or of another kind. Check the path, or use a backup.",
    sqlite3.SQLITE_READONLY: "Check that you may write to the file and to its folder.",
}


class SQLiteFile:
    """Opens on first use, and closes with `close`, when collected, or at exit. Calls block."""

    def __init__(
        self, path: str | os.PathLike[str], prepare: Callable[[sqlite3.Connection], None]
    ) -> None:
        # Absolute, so that a change of directory before the first use does not move it.
        self.path = IN_MEMORY if str(path) == IN_MEMORY else str(Path(path).expanduser().absolute())
        self._prepare = prepare
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._durable: bool | None = None
        self._closed = False

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A transaction that sees one state of the database."""
        with self._connected() as connection, transaction(connection, "DEFERRED"):
            yield connection

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """A transaction that holds the write lock. A power cut may undo it unless `durable`."""
        with self._connected() as connection:
            if durable != self._durable:
                connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            with transaction(connection, "IMMEDIATE"):
                yield connection

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.close()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._closed:
                raise StoreError(f"The connection to {self.path} is closed. Make a new one.")
            try:
                self._connection = self._connection or self._open()
                yield self._connection
            except sqlite3.Error as error:
                remedy = _REMEDIES.get(_primary_code(error), "")
                raise StoreError(f"Cannot use {self.path}: {error}. {remedy}".strip()) from error

    def _open(self) -> sqlite3.Connection:
        if self.path != IN_MEMORY:
            create_empty(Path(self.path))  # SQLite gives the -wal and -shm files the same mode.
        connection = sqlite3.connect(
            self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            # First, so that a file which `prepare` refuses is left as it was.
            self._prepare(connection)
            _use_write_ahead_log(connection)
            # Otherwise most builds leave deleted text in the file's free pages.
            connection.execute("PRAGMA secure_delete = ON")
        except BaseException:
            connection.close()
            raise
        weakref.finalize(self, _close_if_idle, connection, self._lock)
        return connection


@contextmanager
def transaction(connection: sqlite3.Connection, mode: str) -> Iterator[None]:
    connection.execute(f"BEGIN {mode}")
    with connection:
        yield


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # This is the one statement for which SQLite does not wait out another's lock.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _close_if_idle(connection: sqlite3.Connection, lock: threading.Lock) -> None:
    # At exit a daemon thread may be using it, and closing it then would crash the process.
    if lock.acquire(blocking=False):
        connection.close()
        lock.release()


def _primary_code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF
