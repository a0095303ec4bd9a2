"""A pool of PostgreSQL connections that rides out a lost one and never shows the password."""

from __future__ import annotations

import math
import re
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from agents.exceptions import StoreError, UserError
from agents.stores.rows import Row

_RETRY_PAUSE = 0.05
# The pool's own pauses between attempts grow to minutes, so each round is kept short.
_RECONNECT_ROUND = 1.0
_INTACT = "What was committed before is intact."
_REMEDIES = {
    "25006": "The store needs the primary server, not a read-only one.",
    "42501": "Grant the user that right.",
    "53100": f"Free some disk space on the server. {_INTACT}",
}


class PostgresServer:
    """Connects on first use, and closes with `close`, when collected, or at exit. Calls block."""

    def __init__(
        self,
        url: str,
        pool_size: int,
        timeout: float,
        prepare: Callable[[psycopg.Connection[Any], str], None],
    ) -> None:
        given = _parse(url)
        self.address = " ".join(
            f"{name}={given[name]}" for name in ("host", "port", "dbname", "user") if name in given
        )
        self._options: dict[str, Any] = {
            # Without these, a server that vanishes from the network is waited on for hours.
            "connect_timeout": math.ceil(timeout),
            "tcp_user_timeout": math.ceil(timeout * 1000),
            "keepalives_idle": math.ceil(timeout / 2),
            "keepalives_interval": 1,
            "fallback_application_name": "handoff-agents",
            **given,
            "client_encoding": "UTF8",
            "autocommit": True,
            "prepare_threshold": None,  # Behind a pooler, each statement may meet a new session.
        }
        self._pool_size = pool_size
        self._timeout = timeout
        self._prepare = prepare
        self._lock = threading.Lock()
        self._pool: ConnectionPool | None = None

    def execute(self, statement: str, values: Mapping[str, Any]) -> list[Row]:
        """Run a statement, again if the connection is lost: running it twice must be harmless."""
        try:
            return self._until_answered(self._opened(), statement, values)
        except psycopg.Error as error:
            reason = error.diag.message_primary or str(error).strip()
            remedy = _REMEDIES.get(error.sqlstate or "", _INTACT)
            if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
                remedy = "Check the URL, and that the server is running."
            # Not chained, because psycopg's errors carry the connection and so the password.
            failure = StoreError(f"Cannot use PostgreSQL ({self.address}): {reason}. {remedy}")
        raise failure

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def _until_answered(
        self, pool: ConnectionPool, statement: str, values: Mapping[str, Any]
    ) -> list[Row]:
        deadline = math.inf
        while True:
            with suppress(PoolTimeout), pool.connection(_RECONNECT_ROUND) as connection:
                try:
                    cursor = connection.execute(statement, values, binary=True)
                    return list(cursor.fetchall()) if cursor.description else []
                except psycopg.Error as error:
                    rolled_back_by_a_race = error.sqlstate in ("40001", "40P01")
                    if not (connection.broken or rolled_back_by_a_race):
                        raise
            deadline = min(deadline, time.monotonic() + self._timeout)
            if time.monotonic() > deadline:
                raise StoreError(
                    f"Lost PostgreSQL ({self.address}), and it did not come back within "
                    f"{self._timeout:g} s. {_INTACT} A write in progress was saved whole or not "
                    "at all: read the conversation again to see which."
                )
            time.sleep(_RETRY_PAUSE)

    def _opened(self) -> ConnectionPool:
        with self._lock:
            if self._pool is None:
                # Not through the pool, which would turn a wrong password into a timeout.
                with psycopg.connect(**self._options) as connection:
                    self._prepare(connection, f"PostgreSQL ({self.address})")
                self._pool = ConnectionPool(
                    kwargs=self._options,
                    min_size=1,
                    max_size=self._pool_size,
                    reconnect_timeout=_RECONNECT_ROUND,
                    open=True,
                )
                weakref.finalize(self, self._pool.close)
            return self._pool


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
