"""A store in PostgreSQL, for any number of machines."""

from __future__ import annotations

from agents._core.numbers import check_count, check_seconds
from agents._core.util import needs_extra
from agents.stores.base import MAX_SECONDS
from agents.stores.database import DEFAULT_LEASE, DatabaseStore


class PostgresStore(DatabaseStore):
    """Keeps conversations in the database at `url`, in tables that are made on first use.

    `lease` is how many seconds a dead writer's claim lasts, `pool_size` the most connections to
    open, and `timeout` how many seconds a call waits for a server that is lost, silent or locked.
    """

    def __init__(
        self, url: str, *, lease: float = DEFAULT_LEASE, pool_size: int = 8, timeout: float = 10
    ) -> None:
        with needs_extra("postgres"):
            from agents.stores.postgres_server import PostgresServer
            from agents.stores.postgres_tables import PostgresTables

        check_seconds("timeout", timeout, most=MAX_SECONDS)
        check_count("pool_size", pool_size, least=2, also=int)
        server = PostgresServer(url, timeout)
        self._address = server.address
        # Each thread uses one connection, and the thread that renews leases has the last.
        super().__init__(PostgresTables(server, lease), lease, threads=pool_size - 1)

    def __repr__(self) -> str:
        return f"PostgresStore({self._address!r})"
