"""An index in one SQLite file: FTS5 for words, and an exact scan for vectors."""

from __future__ import annotations

import asyncio
import json
import os
import sqlite3
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from agents._core.util import needs_extra
from agents.stores.sqlite_file import SQLiteFile
from agents.stores.sqlite_format import SQLiteFormat, version_of
from agents.toolkit.index import Passage, Vector
from agents.toolkit.metadata import Filter, Metadata, Value, exact, refuse_other_metadata
from agents.toolkit.words import any_word_of, searchable

__all__ = ["SQLiteIndex"]

T = TypeVar("T")

_FORMAT = SQLiteFormat(
    purpose="index",
    application_id=0x48414958,  # "HAIX"
    first_schema=(
        "CREATE TABLE about (revision INTEGER NOT NULL, fingerprint TEXT)",
        "INSERT INTO about VALUES (0, NULL)",
        "CREATE TABLE sources (name TEXT PRIMARY KEY, version TEXT NOT NULL)",
        "CREATE TABLE passages (id INTEGER PRIMARY KEY, source TEXT, heading TEXT, text TEXT,"
        " vector BLOB)",
        "CREATE INDEX passages_by_source ON passages (source)",
        "CREATE VIRTUAL TABLE words USING fts5(heading, text,"
        " tokenize = \"porter unicode61 remove_diacritics 2 categories 'L* N* M*'\")",
    ),
    latest_version=2,
)
# Only metadata needs version 2, so an index that has none is opened without being written to.
_TO_VERSION_2 = (
    "CREATE TABLE metadata (source TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,"
    " PRIMARY KEY (source, key))",
    "CREATE INDEX metadata_by_value ON metadata (key, value, source)",
    # A trigger, since a process of an earlier release may have the file open.
    "CREATE TRIGGER forget_metadata AFTER DELETE ON sources"
    " BEGIN DELETE FROM metadata WHERE source = old.name; END",
    "PRAGMA user_version = 2",
)


class SQLiteIndex:
    """Keeps passages in the file at `path`, which processes may share, or else in memory."""

    def __init__(self, path: str | os.PathLike[str] = ":memory:") -> None:
        self._file = SQLiteFile(path, lambda db: _FORMAT.prepare(db, path))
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

    async def metadata(self) -> dict[str, dict[str, Value]]:
        return await self._read(_metadata)

    async def put(
        self,
        source: str,
        version: str,
        passages: Sequence[Passage],
        vectors: Sequence[Vector],
        *,
        metadata: Metadata | None = None,
    ) -> None:
        def put(db: sqlite3.Connection) -> None:
            # The retriever checks this too, but another writer may have come in between.
            if db.execute("SELECT 1 FROM sources WHERE name = ?", [source]).fetchall():
                refuse_other_metadata(source, _metadata(db, source).get(source, {}), metadata or {})
            _remove(db, source)
            if metadata:
                _put_metadata(db, source, metadata)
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

    async def matching(
        self, query: str, limit: int, *, where: Filter | None = None
    ) -> list[Passage]:
        def find(db: sqlite3.Connection) -> list[Passage]:
            passing, values = _passing(db, where) if where else ("", [])
            # The plus keeps SQLite from running the full-text query again for each id.
            only = passing and f"AND +rowid IN ({passing})"
            best = f"SELECT rowid FROM words WHERE words MATCH ? {only} ORDER BY rank LIMIT ?"
            rows = db.execute(best, (words, *values, limit)).fetchall()
            return [_passage(db, id) for (id,) in rows]

        return await self._read(find) if (words := any_word_of(query)) else []

    async def nearest(
        self, vector: Vector, limit: int, *, where: Filter | None = None
    ) -> list[tuple[Passage, float]]:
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
            places = np.arange(len(ids))
            if where:
                places = places[np.isin(ids, [id for (id,) in db.execute(*_passing(db, where))])]
            best = places[np.argsort(-similarities[places], kind="stable")[:limit]]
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


def _has_metadata(db: sqlite3.Connection) -> bool:
    return version_of(db) >= 2


def _metadata(db: sqlite3.Connection, source: str | None = None) -> dict[str, dict[str, Value]]:
    found: dict[str, dict[str, Value]] = {}
    if _has_metadata(db):
        only, names = ("", []) if source is None else ("WHERE source = ?", [source])
        for name, key, value in db.execute(
            f"SELECT source, key, value FROM metadata {only}", names
        ):
            found.setdefault(name, {})[json.loads(key)] = json.loads(value)
    return found


def _put_metadata(db: sqlite3.Connection, source: str, metadata: Metadata) -> None:
    if not _has_metadata(db):
        for statement in _TO_VERSION_2:
            db.execute(statement)
    rows = [(source, exact(key), exact(value)) for key, value in metadata.items()]
    db.executemany("INSERT INTO metadata VALUES (?, ?, ?)", rows)


def _passing(db: sqlite3.Connection, where: Filter) -> tuple[str, list[str]]:
    """A query for the ids of the passages that pass the filter, and its parameters."""
    if not _has_metadata(db):
        return "SELECT id FROM passages WHERE 0", []
    sources = " INTERSECT ".join(
        f"SELECT source FROM metadata WHERE key = ? AND value IN ({', '.join('?' * len(values))})"
        for values in where.values()
    )
    parameters = [exact(each) for key, values in where.items() for each in (key, *values)]
    return f"SELECT id FROM passages WHERE source IN ({sources})", parameters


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
