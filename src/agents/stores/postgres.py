"""A store in PostgreSQL, for any number of machines."""

from __future__ import annotations

from collections.abc import Sequence

from agents._core.numbers import check_count, check_seconds
from agents._core.util import needs_extra
from agents.stores.base import MAX_SECONDS
from agents.stores.database import DEFAULT_LEASE, DatabaseStore
from agents.stores.keys import Keys


class PostgresStore(DatabaseStore):
    """Keeps conversations in the database at `url`, in tables that are made on first use.

    `lease` is how many seconds a dead writer's claim lasts, `pool_size` the most connections to
    open, and `timeout` how many seconds a call waits for a server that is lost, silent or locked.
    `keys` encrypt what it keeps. The first writes and all of them read.

    `migrate`, and what keys leave readable, are as for a `SQLiteStore`.

    To pick a schema, end the URL with `?options=-csearch_path%3Dmy_schema`. PgBouncer does not pass
    that on, so there use `ALTER ROLE ... SET search_path`.

    `timeout` bounds every statement but a migration's. For 2 seconds after it runs out, or until
    the server answers, calls give up after 0.25 seconds, so that cleaning up does not wait again.
    """

    def __init__(
        self,
        url: str,
        *,
        keys: Sequence[str | bytes] | None = None,
        lease: float = DEFAULT_LEASE,
        pool_size: int = 8,
        timeout: float = 10,
        migrate: bool = True,
    ) -> None:
        with needs_extra("postgres"):
            from agents.stores.postgres_server import PostgresServer
            from agents.stores.postgres_tables import PostgresTables

        check_seconds("timeout", timeout, most=MAX_SECONDS)
        check_count("pool_size", pool_size, least=2, also=int)
        server = PostgresServer(url, timeout)
        self._address = server.address
        # Each thread uses one connection, and the thread that renews leases has the last.
        tables = PostgresTables(server, Keys(keys), lease, migrate)
        super().__init__(tables, lease, threads=pool_size - 1)

    def __repr__(self) -> str:
        return f"PostgresStore({self._address!r})"
