"""An index in one SQLite file: FTS5 for words, and an exact scan for vectors."""

from __future__ import annotations

import asyncio
import json
import os
import sqlite3
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from agents._core.install import upgrade_advice
from agents._core.util import needs_extra
from agents.exceptions import StoreError
from agents.stores.sqlite_file import SQLiteFile, transaction
from agents.toolkit.index import Passage, Vector
from agents.toolkit.words import any_word_of, searchable

__all__ = ["SQLiteIndex"]

T = TypeVar("T")

_APPLICATION_ID = 0x48414958  # "HAIX"
_FORMAT = 1
_SCHEMA = (
    "CREATE TABLE about (revision INTEGER NOT NULL, fingerprint TEXT)",
    "INSERT INTO about VALUES (0, NULL)",
    "CREATE TABLE sources (name TEXT PRIMARY KEY, version TEXT NOT NULL)",
    "CREATE TABLE passages (id INTEGER PRIMARY KEY, source TEXT, heading TEXT, text TEXT,"
    " vector BLOB)",
    "CREATE INDEX passages_by_source ON passages (source)",
    "CREATE VIRTUAL TABLE words USING fts5(heading, text,"
    " tokenize = \"porter unicode61 remove_diacritics 2 categories 'L* N* M*'\")",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_FORMAT}",
)


class SQLiteIndex:
    """Keeps passages in the file at `path`, which processes may share, or else in memory."""

    def __init__(self, path: str | os.PathLike[str] = ":memory:") -> None:
        self._file = SQLiteFile(path, lambda db: _prepare(db, path))
        self._vectors: tuple[int, list[int], Any] | None = None
        """The revision that was last scanned, its passages' ids, and their vectors."""

    def close(self) -> None:
        """Let go of the file now, and not when the index is collected."""
        self._file.close()

    async def fingerprint(self, first: Vector | None = None) -> Vector | None:
        if first is not None:
            keep = "UPDATE about SET fingerprint = ? WHERE fingerprint IS NULL"
            await self._write(lambda db: db.execute(keep, [json.dumps(list(first))]).close())
        (kept,) = await self._read(
            lambda db: db.execute("SELECT fingerprint FROM about").fetchone()
        )
        return json.loads(kept) if kept else None

    async def versions(self) -> dict[str, str]:
        return await self._read(lambda db: dict(db.execute("SELECT name, version FROM sources")))

    async def put(
        self, source: str, version: str, passages: Sequence[Passage], vectors: Sequence[Vector]
    ) -> None:
        def put(db: sqlite3.Connection) -> None:
            _remove(db, source)
            db.execute("INSERT INTO sources VALUES (?, ?)", (source, version))
            for at, passage in enumerate(passages):
                vector = _packed(vectors[at]) if vectors else None
                row = source, passage.heading, passage.text, vector
                added = db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
                words = added, searchable(passage.heading), searchable(passage.text)
                db.execute("INSERT INTO words (rowid, heading, text) VALUES (?, ?, ?)", words)

        await self._write(put)

    async def remove(self, source: str) -> None:
        await self._write(lambda db: _remove(db, source))

    async def matching(self, query: str, limit: int) -> list[Passage]:
        def find(db: sqlite3.Connection) -> list[Passage]:
            best = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
            return [_passage(db, id) for (id,) in db.execute(best, (words, limit)).fetchall()]

        return await self._read(find) if (words := any_word_of(query)) else []

    async def nearest(self, vector: Vector, limit: int) -> list[tuple[Passage, float]]:
        with needs_extra("retrieval"):
            import numpy as np

        def find(db: sqlite3.Connection) -> list[tuple[Passage, float]]:
            (revision,) = db.execute("SELECT revision FROM about").fetchone()
            if self._vectors is None or self._vectors[0] != revision:
                rows = db.execute("SELECT id, vector FROM passages WHERE vector NOTNULL").fetchall()
                numbers = np.frombuffer(b"".join(row[1] for row in rows), "<f4")
                matrix = numbers.reshape(len(rows), len(vector))
                self._vectors = revision, [row[0] for row in rows], matrix
            _, ids, matrix = self._vectors
            similarities = matrix @ np.array(vector, "<f4")
            best = np.argsort(-similarities, kind="stable")[:limit]
            return [(_passage(db, ids[at]), float(similarities[at])) for at in best]

        return await self._read(find)

    async def _read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def read() -> T:
            with self._file.reading() as db:
                return work(db)

        return await asyncio.to_thread(read)

    async def _write(self, work: Callable[[sqlite3.Connection], None]) -> None:
        def write() -> None:
            with self._file.writing(durable=False) as db:
                work(db)

        await asyncio.to_thread(write)


def _prepare(db: sqlite3.Connection, path: object) -> None:
    if _is_empty(db):
        with transaction(db, "IMMEDIATE"):
            # Another process may have got here first.
            if _is_empty(db):
                for statement in _SCHEMA:
                    db.execute(statement)
    if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise StoreError(f"{path} is a database of another kind. Give the index a file of its own.")
    if db.execute("PRAGMA user_version").fetchone() != (_FORMAT,):
        raise StoreError(f"{path} was made by a later version. {upgrade_advice()}")


def _is_empty(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT 1 FROM sqlite_master").fetchall()


def _remove(db: sqlite3.Connection, source: str) -> None:
    its_ids = "SELECT id FROM passages WHERE source = ?"
    db.execute(f"DELETE FROM words WHERE rowid IN ({its_ids})", [source])
    db.execute("DELETE FROM passages WHERE source = ?", [source])
    db.execute("DELETE FROM sources WHERE name = ?", [source])
    db.execute("UPDATE about SET revision = revision + 1")


def _passage(db: sqlite3.Connection, id: int) -> Passage:
    row = db.execute("SELECT source, heading, text FROM passages WHERE id = ?", [id]).fetchone()
    return Passage(*row)


def _packed(vector: Vector) -> bytes:
    return struct.pack(f"<{len(vector)}f", *vector)
