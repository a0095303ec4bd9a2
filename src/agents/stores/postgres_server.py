"""Connections to PostgreSQL that ride out a short outage, and keep nobody waiting in a long one.

No error shows the password. psycopg's own pool is not used because it reconnects on its own
schedule, and hides from the caller why it could not.
"""

from __future__ import annotations

import math
import re
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, TypeAlias, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from agents.exceptions import StoreError, UserError

T = TypeVar("T")
Connection: TypeAlias = psycopg.Connection[Any]

_RETRY_PAUSE = 0.1
# A caller whose call timed out has more to make, such as releasing its claim. So for a while, or
# until the server answers, each call gets only a moment.
_HURRIED_FOR, _HURRIED_TIMEOUT = 2.0, 0.25
_WATCH_INTERVAL, _WATCH_IDLE = 0.05, 0.5
_ROLLED_BACK_BY_A_RACE = ("40001", "40P01")
_LOCK_TIMEOUT, _STATEMENT_TIMEOUT = "55P03", "57014"
_INTACT = "What was committed before is intact."
_REMEDIES = {
    "25006": "The store needs the primary server, not a read-only one.",
    "42501": "Grant the user that right. To make or migrate the tables, it must own them.",
    "53100": f"Free some disk space on the server. {_INTACT}",
    _LOCK_TIMEOUT: f"End the transaction that has the store's tables locked. {_INTACT}",
}


class PostgresServer:
    """Connects on first use, and closes with `close`, when collected, or at exit. Calls block.

    It keeps as many connections as there have been threads using it at once.
    """

    def __init__(self, url: str, timeout: float) -> None:
        given = _parse(url)
        self.address = " ".join(
            f"{name}={given[name]}" for name in ("host", "port", "dbname", "user") if name in given
        )
        self._options: dict[str, Any] = {
            "connect_timeout": math.ceil(timeout / 2),  # Leaves time for a URL's second host.
            # These notice a server that vanishes during a migration, which has no deadline.
            "tcp_user_timeout": math.ceil(timeout * 1000),
            "keepalives_idle": math.ceil(timeout / 2),
            "keepalives_interval": 1,
            "fallback_application_name": "handoff-agents",
            **given,
            "client_encoding": "UTF8",
            "autocommit": True,
            "prepare_threshold": None,  # Behind a pooler, each statement may meet a new session.
        }
        self.timeout = timeout
        self._idle: list[Connection] = []
        self._watchdog = _Watchdog(cancel_timeout=min(1, timeout / 4))
        self._thread = threading.local()
        self._has_connected = False
        self._timed_out_at = self._answered_at = -math.inf
        self._timeout_message = ""
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def queued_since(self, moment: float) -> Iterator[None]:
        """Say since when this thread's caller has waited."""
        self._thread.queued_at = moment
        try:
            yield
        finally:
            del self._thread.queued_at

    def run(self, work: Callable[[Connection], T], *, may_take_long: bool = False) -> T:
        """Run the work, again if the connection is lost: running it twice must be harmless."""
        try:
            return self._until_answered(work, may_take_long)
        except psycopg.Error as error:
            remedy = _REMEDIES.get(error.sqlstate or "", _INTACT)
            if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
                remedy = "Check the URL, and that the server is running."
            message = f"Cannot use PostgreSQL ({self.address}): {_reason(error)}. {remedy}"
            if error.sqlstate in (_LOCK_TIMEOUT, _STATEMENT_TIMEOUT) or not self._has_connected:
                self._note_timeout(message)  # Those in the queue would each take as long to fail.
        # Not chained, because psycopg's errors carry the connection and so the password.
        raise StoreError(message)

    def close(self) -> None:
        _close_all(self._idle)

    def _until_answered(self, work: Callable[[Connection], T], may_take_long: bool) -> T:
        deadline, is_hurried = self._deadline()
        if deadline <= time.monotonic() and self._timeout_message:
            raise StoreError(self._timeout_message)
        reason = "it is unreachable, or another transaction holds a lock"
        while time.monotonic() < deadline:
            try:
                connection = self._borrow(deadline)
            except TimeoutError:
                break
            except psycopg.OperationalError as error:
                if not self._has_connected:  # More likely a wrong URL than an outage.
                    raise
                reason = _reason(error)
                if is_hurried:
                    break
            else:
                with suppress(_TryAgain):
                    return self._try(work, connection, None if may_take_long else deadline)
            time.sleep(max(0, min(_RETRY_PAUSE, deadline - time.monotonic())))
        message = (
            f"PostgreSQL ({self.address}) has not answered within {self.timeout:g} s: {reason}. "
            f"{_INTACT} A write in progress was saved whole or not at all: read the conversation "
            "again to see which."
        )
        if not is_hurried:
            self._note_timeout(message)
        raise StoreError(message)

    def _note_timeout(self, message: str) -> None:
        self._timeout_message, self._timed_out_at = message, time.monotonic()

    def _deadline(self) -> tuple[float, bool]:
        """When to give up, and whether that is early because another call has just timed out."""
        now, timed_out_at = time.monotonic(), self._timed_out_at
        queued_at: float = getattr(self._thread, "queued_at", now)
        # Time in the queue counts only behind a call that timed out, so a busy store fails nobody.
        deadline = (queued_at if queued_at < timed_out_at else now) + self.timeout
        if self._answered_at < timed_out_at and now < timed_out_at + _HURRIED_FOR:
            return min(deadline, max(queued_at, timed_out_at) + _HURRIED_TIMEOUT), True
        return deadline, False

    def _try(
        self, work: Callable[[Connection], T], connection: Connection, deadline: float | None
    ) -> T:
        try:
            with self._watchdog.watching(connection, deadline) if deadline else nullcontext():
                result = work(connection)
        except psycopg.Error as error:
            if connection.closed:
                _close_all(self._idle)  # Whatever ended this one has likely ended them.
            elif error.sqlstate not in _ROLLED_BACK_BY_A_RACE:
                raise
            raise _TryAgain from None
        finally:
            if connection.closed:
                connection.close()  # Frees what is left of a broken one.
            else:
                self._idle.append(connection)
        self._answered_at = time.monotonic()
        return result

    def _borrow(self, deadline: float) -> Connection:
        with suppress(IndexError):
            return self._idle.pop()
        # On a thread, because libpq's own limit is in whole seconds and leaves out name lookups.
        opening: Future[Connection] = Future()
        _start_thread(_connect, self._options, opening)
        try:
            connection = opening.result(deadline - time.monotonic())
        except TimeoutError:
            opening.add_done_callback(_close_unwanted)
            raise
        self._has_connected = True
        return connection


class _TryAgain(Exception):
    """The connection was lost or cut off, or the server rolled the work back."""


class _Watchdog:
    """Cuts off statements at their deadlines. Its thread runs only while there are some.

    The server's `statement_timeout` would not do. It is a session's setting, which a pooler does
    not keep, and its error cannot cross a connection that has gone silent.
    """

    def __init__(self, cancel_timeout: float) -> None:
        self._cancel_timeout = cancel_timeout
        self._lock = threading.Lock()
        self._deadlines: dict[Connection, float] = {}
        self._cutting: dict[Connection, threading.Thread] = {}
        self._needed_at = 0.0
        self._thread: threading.Thread | None = None

    @contextmanager
    def watching(self, connection: Connection, deadline: float) -> Iterator[None]:
        """A connection that was cut off is closed when the block ends."""
        with self._lock:
            self._thread = self._thread or _start_thread(self._run)
            self._deadlines[connection] = deadline
        try:
            yield
        finally:
            with self._lock:
                self._deadlines.pop(connection, None)
                self._needed_at = time.monotonic()
                cutting = self._cutting.pop(connection, None)
            if cutting:
                cutting.join()
                connection.close()

    def _run(self) -> None:
        while True:
            time.sleep(_WATCH_INTERVAL)
            with self._lock:
                now = time.monotonic()
                for connection in [each for each, at in self._deadlines.items() if at <= now]:
                    del self._deadlines[connection]
                    self._cutting[connection] = _start_thread(self._cut_off, connection)
                if not self._deadlines and now > self._needed_at + _WATCH_IDLE:
                    self._thread = None
                    return

    def _cut_off(self, connection: Connection) -> None:
        # Cancelled first, or the server would go on waiting for a lock with nobody to answer.
        with suppress(psycopg.Error):
            connection.cancel_safe(timeout=self._cancel_timeout)
        with (
            suppress(psycopg.Error, OSError),
            socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as same,
        ):
            same.shutdown(socket.SHUT_RDWR)


def _start_thread(target: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="agents-postgres", daemon=True)
    thread.start()
    return thread


def _connect(options: dict[str, Any], opening: Future[Connection]) -> None:
    try:
        opening.set_result(psycopg.connect(**options))
    except Exception as error:
        opening.set_exception(error)


def _close_unwanted(opened: Future[Connection]) -> None:
    if not opened.exception():
        opened.result().close()


def _close_all(connections: list[Connection]) -> None:
    with suppress(IndexError):  # Other threads take from the list too.
        while True:
            connections.pop().close()


def _reason(error: psycopg.Error) -> str:
    return error.diag.message_primary or str(error).strip()


def _parse(url: str) -> dict[str, Any]:
    given: dict[str, Any] = {}
    # The parser's errors quote the URL.
    with suppress(psycopg.Error, UnicodeError):
        given = conninfo_to_dict(url.strip()) if isinstance(url, str) else {}
    # An unescaped @ or / makes part of a password into a name, which errors would then show.
    misread = "@" in given.get("host", "") + given.get("dbname", "")
    if not given or misread or not re.fullmatch(r"[\d,]*", given.get("port", "")):
        raise UserError(
            "PostgresStore needs a URL such as postgresql://user:password@host:5432/database. "
            "In the password, write @ as %40, / as %2F and % as %25."
        )
    return given
