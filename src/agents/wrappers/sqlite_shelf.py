"""Keeps replies for a while, in a SQLite file that processes may share."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import struct
from collections.abc import Callable, Hashable
from functools import partial
from time import time
from typing import TypeVar
from uuid import UUID

from agents._core.util import logger
from agents.exceptions import StoreError, UserError
from agents.messages import Message, ToolCall
from agents.models.interface import ModelReply
from agents.stores.sqlite_file import SQLiteFile
from agents.stores.sqlite_format import SQLiteFormat
from agents.wrappers.shelf import Place

T = TypeVar("T")

MAX_REPLY_BYTES = 1_000_000

_FORMAT = SQLiteFormat(
    purpose="cache",
    application_id=0x48414341,  # "HACA"
    first_schema=(
        "CREATE TABLE replies (key BLOB NOT NULL, vector BLOB NOT NULL, used INTEGER NOT NULL,"
        " stored REAL NOT NULL, expires REAL NOT NULL, reply TEXT NOT NULL)",
        "CREATE INDEX replies_by_key ON replies (key)",
        "CREATE INDEX replies_by_use ON replies (used)",
        "CREATE INDEX replies_by_expiry ON replies (expires)",
    ),
    latest_version=1,
)
_NEXT_USE = "(SELECT coalesce(max(used), 0) + 1 FROM replies)"
_LEAST_USED = "SELECT rowid FROM replies ORDER BY used DESC LIMIT -1 OFFSET ?"


class SQLiteShelf:
    """As `Shelf`, but calls block. Both the writer's and the reader's `seconds` expire a reply."""

    def __init__(self, path: str | os.PathLike[str], size: int, seconds: float) -> None:
        self._size = size
        self._seconds = seconds
        self._file = _file_at(path)
        self._has_worked = False

    def get(self, place: Place) -> ModelReply | None:
        def get(db: sqlite3.Connection, now: float) -> ModelReply | None:
            rows = db.execute(
                "SELECT rowid, reply FROM replies WHERE key = ? AND vector = ? AND stored > ?",
                (_key(place), _packed(place.vector), now - self._seconds),
            ).fetchall()
            if not rows:
                return None
            db.execute(f"UPDATE replies SET used = {_NEXT_USE} WHERE rowid = ?", [rows[0][0]])
            return _decoded(rows[0][1])

        return self._attempt(get)

    def put(self, place: Place, reply: ModelReply) -> None:
        def put(db: sqlite3.Connection, now: float) -> None:
            at = _key(place), _packed(place.vector)
            db.execute("DELETE FROM replies WHERE key = ? AND vector = ?", at)
            row = *at, now, now + self._seconds, text
            db.execute(f"INSERT INTO replies VALUES (?, ?, {_NEXT_USE}, ?, ?, ?)", row)
            db.execute(f"DELETE FROM replies WHERE rowid IN ({_LEAST_USED})", [self._size])

        if (text := _encoded(reply)) and len(text) <= MAX_REPLY_BYTES:
            self._attempt(put)

    def vectors(self, place: Place) -> list[tuple[float, ...]]:
        def find(db: sqlite3.Connection, now: float) -> list[tuple[float, ...]]:
            rows = db.execute(
                "SELECT vector FROM replies WHERE key = ? AND stored > ?",
                (_key(place), now - self._seconds),
            )
            return [struct.unpack(f"<{len(packed) // 8}d", packed) for (packed,) in rows]

        return self._attempt(find) or []

    def clear(self) -> None:
        with self._file.writing() as db:
            db.execute("DELETE FROM replies")
        self._file.empty_log()  # It holds the text too.

    def close(self) -> None:
        """Like a model, it can be used again afterwards."""
        file, self._file = self._file, _file_at(self._file.path)
        file.close()

    def _attempt(self, work: Callable[[sqlite3.Connection, float], T]) -> T | None:
        """A file that never worked is a mistake in the setup. Later trouble must not end a run."""
        try:
            with self._file.writing(durable=False) as db:
                now = time()
                db.execute("DELETE FROM replies WHERE expires <= ?", [now])
                result = work(db, now)
        except StoreError as error:
            if not self._has_worked:
                raise
            logger.warning("Going on without the cache. %s", error)
            return None
        self._has_worked = True
        return result


def _file_at(path: str | os.PathLike[str]) -> SQLiteFile:
    return SQLiteFile(path, partial(_FORMAT.prepare, path=path))


def _key(place: Place) -> bytes:
    return hashlib.sha256(place.digest + json.dumps(_portable(place.scope)).encode()).digest()


def _portable(scope: Hashable) -> object:
    """What an object prints, such as its address, could be another user's in another process."""
    if isinstance(scope, tuple):
        return [None if part is None else _portable(part) for part in scope]
    if isinstance(scope, UUID):
        return {"uuid": scope.hex}
    if isinstance(scope, str | int):
        return scope
    raise UserError(
        "For a cache in a file, scope returns a str, int or UUID, or a tuple of them, and not a "
        f"{type(scope).__name__}. Return the user's id."
    )


def _packed(vector: tuple[float, ...]) -> bytes:
    return struct.pack(f"<{len(vector)}d", *vector)


def _encoded(reply: ModelReply) -> str | None:
    """None if a model of the user's own put something in it that JSON cannot hold."""
    items = [
        {"origin": item.origin, "extra": item.extra}
        | (
            {"role": item.role, "content": item.content}
            if isinstance(item, Message)
            else {"name": item.name, "arguments": item.arguments}
        )
        for item in reply.items
        if isinstance(item, Message | ToolCall)
    ]
    try:
        return json.dumps({"model": reply.model, "provider": reply.provider, "items": items})
    except (TypeError, ValueError):
        return None


def _decoded(text: str) -> ModelReply | None:
    """None for a damaged row, which the model's next reply replaces."""
    try:
        kept = json.loads(text)
        items = [Message(**i) if "role" in i else ToolCall("", **i) for i in kept["items"]]
        return ModelReply(items, model=kept["model"], provider=kept["provider"])
    except (TypeError, ValueError, KeyError):
        return None
