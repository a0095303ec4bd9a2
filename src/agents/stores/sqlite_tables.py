"""The store's tables in SQLite."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Sequence
from functools import partial

from agents.exceptions import StoreError
from agents.stores.base import claim_lost, wrong_position
from agents.stores.sqlite_file import SQLiteFile, transaction
from agents.stores.summary import Summary
from agents.stores.tables import (
    SCHEMA_VERSION,
    Leases,
    Row,
    check_version,
    record_rows,
    summary_columns,
)

_APPLICATION_ID = int.from_bytes(b"HdAg")
_SCHEMA = f"""
    CREATE TABLE conversations (
        id TEXT PRIMARY KEY,
        agent BLOB NOT NULL,
        status TEXT NOT NULL,
        title BLOB NOT NULL,
        searchable BLOB NOT NULL,
        record_count INTEGER NOT NULL,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        approvals TEXT
    );
    CREATE INDEX conversations_by_time ON conversations (updated_at, id);
    CREATE INDEX conversations_with_approvals ON conversations (id) WHERE approvals IS NOT NULL;
    CREATE TABLE records (
        conversation_id TEXT NOT NULL,
        position INTEGER NOT NULL,
        data BLOB NOT NULL,
        checksum INTEGER NOT NULL,
        PRIMARY KEY (conversation_id, position)
    );
    CREATE TABLE claims (
        conversation_id TEXT PRIMARY KEY,
        token TEXT NOT NULL,
        expires_at REAL NOT NULL
    ) WITHOUT ROWID;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {SCHEMA_VERSION}
"""


class SQLiteTables:
    # Changes to claims skip the flush to disk: a power cut ends every writer anyway.

    def __init__(self, path: str, lease: float) -> None:
        self._file = SQLiteFile(path, partial(_prepare, path))
        self._lease = lease

    def acquire(self, conversation_id: str, token: str) -> bool:
        with self._file.writing(durable=False) as db:
            taken = db.execute(
                """INSERT INTO claims VALUES (:id, :token, :now + :lease)
                ON CONFLICT (conversation_id) DO UPDATE
                SET token = :token, expires_at = :now + :lease WHERE expires_at <= :now""",
                {"id": conversation_id, "token": token, "now": time.time(), "lease": self._lease},
            )
            return taken.rowcount == 1

    def renew(self, leases: Leases) -> None:
        with self._file.writing(durable=False) as db:
            expiry = time.time() + self._lease
            db.executemany(
                "UPDATE claims SET expires_at = ? WHERE token = ? AND conversation_id = ?",
                [(expiry, *lease) for lease in leases.items()],
            )

    def release(self, leases: Leases) -> None:
        with self._file.writing(durable=False) as db:
            db.executemany(
                "DELETE FROM claims WHERE token = ? AND conversation_id = ?", leases.items()
            )

    def append(
        self,
        conversation_id: str,
        token: str,
        position: int,
        records: Sequence[str],
        summary: Summary,
    ) -> None:
        rows = [(conversation_id, *row) for row in record_rows(position, records)]
        columns = summary_columns(conversation_id, summary)
        count = position + len(rows)
        with self._file.writing() as db:
            length = _fenced_length(db, conversation_id, token)
            if position != length:
                raise wrong_position(conversation_id, position, length)
            if not count:
                return
            db.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", rows)
            db.execute(
                """INSERT INTO conversations
                VALUES (:id, :agent, :status, :title, :searchable, :count, :now, :now, :approvals)
                ON CONFLICT (id) DO UPDATE
                SET agent = :agent, status = :status, title = :title, searchable = :searchable,
                    record_count = :count, updated_at = :now, approvals = :approvals""",
                columns | {"id": conversation_id, "count": count, "now": time.time()},
            )

    def read(self, conversation_id: str, start: int) -> list[Row]:
        return self._select(
            """SELECT record_count, data, checksum
            FROM conversations LEFT JOIN records ON conversation_id = id AND position >= ?
            WHERE id = ? ORDER BY position""",
            (start, conversation_id),
        )

    def conversations(
        self, status: str | None, search: bytes, limit: int, offset: int
    ) -> list[Row]:
        return self._select(
            """SELECT id, agent, status, title, record_count, created_at, updated_at
            FROM conversations WHERE status = coalesce(?, status) AND instr(searchable, ?)
            ORDER BY updated_at DESC, id DESC LIMIT ? OFFSET ?""",
            (status, search, limit, offset),
        )

    def approvals(self) -> list[Row]:
        return self._select("SELECT approvals FROM conversations WHERE approvals IS NOT NULL", ())

    def delete(self, conversation_id: str, token: str) -> None:
        with self._file.writing() as db:
            _fenced_length(db, conversation_id, token)
            db.execute("DELETE FROM records WHERE conversation_id = ?", (conversation_id,))
            db.execute("DELETE FROM conversations WHERE id = ?", (conversation_id,))

    def close(self) -> None:
        self._file.close()

    def _select(self, query: str, values: Row) -> list[Row]:
        with self._file.reading() as db:
            return db.execute(query, values).fetchall()


def _fenced_length(db: sqlite3.Connection, conversation_id: str, token: str) -> int:
    """The log's length, if `token` has the claim. The write lock keeps any takeover waiting."""
    held = db.execute(
        """SELECT record_count FROM claims LEFT JOIN conversations ON id = conversation_id
        WHERE conversation_id = ? AND token = ?""",
        (conversation_id, token),
    ).fetchone()
    if not held:
        raise claim_lost(conversation_id)
    return held[0] or 0


def _prepare(path: str, db: sqlite3.Connection) -> None:
    db.execute("PRAGMA secure_delete = ON")  # A deleted conversation's text leaves the file.
    with transaction(db, "DEFERRED"):
        if _has_schema(db, path):
            return
    with transaction(db, "IMMEDIATE"):
        if not _has_schema(db, path):  # Another process may have just made it.
            for statement in _SCHEMA.split(";"):
                db.execute(statement)


def _has_schema(db: sqlite3.Connection, path: str) -> bool:
    (application,) = db.execute("PRAGMA application_id").fetchone()
    if application == _APPLICATION_ID:
        check_version(db.execute("PRAGMA user_version").fetchone()[0], path)
        return True
    if application or db.execute("SELECT 1 FROM sqlite_master").fetchall():
        raise StoreError(
            f"{path} is a database of something else, and was left as it is. "
            "Give the store a file of its own."
        )
    return False
