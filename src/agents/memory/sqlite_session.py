"""A session in SQLite, in the same tables as the OpenAI Agents SDK's."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from agents._core.util import logger, uninterrupted
from agents.exceptions import UserError
from agents.items import TResponseInputItem
from agents.memory.session import SessionABC
from agents.memory.session_settings import (
    SessionSettings,
    coerce_session_settings,
    resolve_session_limit,
)

if TYPE_CHECKING:
    import sqlite3

__all__ = ["SQLiteSession"]

T = TypeVar("T")


class SQLiteSession(SessionABC):
    """A session in the file `db_path`, which many sessions may share, or else in memory.

    It works from any thread or loop. A row that cannot be read is skipped with a warning, and left
    in place. A database error raises `StoreError`.
    """

    def __init__(
        self,
        session_id: str,
        db_path: str | os.PathLike[str] = ":memory:",
        sessions_table: str = "agent_sessions",
        messages_table: str = "agent_messages",
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        from agents.stores.sqlite_file import SQLiteFile  # Only now, as it loads sqlite3.

        self.session_id = session_id
        self.db_path = db_path
        self.sessions_table = sessions_table
        self.messages_table = messages_table
        self.session_settings = coerce_session_settings(session_settings or {})
        self._sessions = _quoted(sessions_table)
        self._messages = _quoted(messages_table)
        self._file = SQLiteFile(db_path, partial(_create_tables, sessions_table, messages_table))

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, the oldest first. The settings give the default limit."""
        limit = resolve_session_limit(limit, self.session_settings)
        return await asyncio.to_thread(self._latest, None if limit is None else max(limit, 0))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Add items at the end: all of them or none."""
        rows = [(self.session_id, _encoded(item)) for item in items]
        if rows:
            await _written(partial(self._insert, rows))

    async def pop_item(self) -> TResponseInputItem | None:
        """Remove the latest item and return it, or return None if there is none."""
        return await _written(self._pop)

    async def clear_session(self) -> None:
        """Remove every item of this session."""
        await _written(self._clear)

    def close(self) -> None:
        """Close the connection now rather than when the session is dropped."""
        self._file.close()

    def _latest(self, limit: int | None) -> list[TResponseInputItem]:
        with self._file.reading() as db, closing(self._newest_first(db)) as found:
            return [item for _, item in islice(found, limit)][::-1]

    def _insert(self, rows: list[tuple[str, str]]) -> None:
        with self._file.writing() as db:
            db.execute(
                f"INSERT INTO {self._sessions} (session_id) VALUES (?) "
                "ON CONFLICT (session_id) DO UPDATE SET updated_at = CURRENT_TIMESTAMP",
                (self.session_id,),
            )
            db.executemany(
                f"INSERT INTO {self._messages} (session_id, message_data) VALUES (?, ?)", rows
            )

    def _pop(self) -> TResponseInputItem | None:
        with self._file.writing() as db:
            with closing(self._newest_first(db)) as found:
                row_id, item = next(found, (None, None))
            db.execute(f"DELETE FROM {self._messages} WHERE id = ?", (row_id,))
            return item

    def _clear(self) -> None:
        with self._file.writing() as db:
            for table in (self._messages, self._sessions):
                db.execute(f"DELETE FROM {table} WHERE session_id = ?", (self.session_id,))

    def _newest_first(self, db: sqlite3.Connection) -> Generator[tuple[int, Any], None, None]:
        query = (
            f"SELECT id, CAST(message_data AS BLOB) FROM {self._messages} "
            "WHERE session_id = ? ORDER BY id DESC"
        )
        with closing(db.execute(query, (self.session_id,))) as rows:
            for row_id, data in rows:
                if (item := _decoded(data)) is not None:
                    yield row_id, item
                else:
                    logger.warning("Skipped row %s of %s: not a JSON object.", row_id, self.db_path)


async def _written(write: Callable[[], T]) -> T:
    return await uninterrupted(asyncio.get_running_loop().run_in_executor(None, write))


def _create_tables(sessions_table: str, messages_table: str, db: sqlite3.Connection) -> None:
    sessions, messages = _quoted(sessions_table), _quoted(messages_table)
    db.executescript(f"""
        CREATE TABLE IF NOT EXISTS {sessions} (
            session_id TEXT PRIMARY KEY,
            created_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP,
            updated_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP
        );
        CREATE TABLE IF NOT EXISTS {messages} (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            session_id TEXT NOT NULL REFERENCES {sessions} ON DELETE CASCADE,
            message_data TEXT NOT NULL,
            created_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP
        );
        CREATE INDEX IF NOT EXISTS {_quoted(f"idx_{messages_table}_session_id")}
            ON {messages} (session_id, id);
    """)


def _quoted(name: str) -> str:
    if not name or "\0" in name:
        raise UserError(f"A table's name is text with no NUL, and not empty: {name!r}.")
    return '"' + name.replace('"', '""') + '"'


def _encoded(item: object) -> str:
    if not isinstance(item, dict):
        raise UserError(
            f'A session item is a dict such as {{"role": "user", "content": "Hi"}}, '
            f"not {item!r:.200}."
        )
    try:
        return json.dumps(item)
    except (TypeError, ValueError) as error:
        raise UserError(f"A session item must hold only JSON values: {error}.") from error


def _decoded(data: bytes) -> Any:
    try:
        item = json.loads(data)
    except ValueError:
        return None
    return item if isinstance(item, dict) else None
