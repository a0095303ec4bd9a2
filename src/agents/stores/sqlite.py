"""A store in one SQLite file, for any number of processes on one machine."""

from __future__ import annotations

import os
from collections.abc import Sequence

from agents.exceptions import UserError
from agents.stores.database import DEFAULT_LEASE, DatabaseStore
from agents.stores.keys import Keys


class SQLiteStore(DatabaseStore):
    """Keeps conversations in the file at `path`, which is made on first use.

    `lease` is how many seconds a dead writer's claim lasts.
    `keys` encrypt what it keeps. The first writes and all of them read.
    With `migrate=False`, a store of an earlier release is refused and left as it is.

    With keys, these also stay readable: the names of collections, error codes, counts, the kind of
    each wait, and SHA-256 digests of message ids, letter ids, team names, and annotations' keys and
    labels. A digest can confirm a guess. A process without the key can still delete, erase and
    prune.

    `erase` raises `StoreError` if a reader is in its way for 5 seconds. Call it again later.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        keys: Sequence[str | bytes] | None = None,
        lease: float = DEFAULT_LEASE,
        migrate: bool = True,
    ) -> None:
        from agents.stores.sqlite_file import IN_MEMORY
        from agents.stores.sqlite_tables import SQLiteTables

        self._path = os.fspath(path)
        if self._path in ("", IN_MEMORY):
            raise UserError("SQLiteStore needs a file's path. To keep nothing, use MemoryStore().")
        super().__init__(SQLiteTables(self._path, Keys(keys), lease, migrate), lease, threads=1)

    def __repr__(self) -> str:
        return f"SQLiteStore({self._path!r})"
