"""The store's writes in SQLite."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from agents.exceptions import StoreError
from agents.stores.base import claim_lost, wrong_position
from agents.stores.keys import Keys
from agents.stores.rows import (
    Row,
    digest,
    encrypted_waits,
    record_rows,
    rewritten_rows,
    snapshot_columns,
    summary_columns,
    to_bytes,
    to_text,
    wait_rows,
)
from agents.stores.sqlite_file import SQLiteFile
from agents.stores.sqlite_schema import execute, prepare
from agents.stores.summary import Append, Grant, Snapshot
from agents.stores.tables import FINGERPRINT_BYTES, Leases, Rewrite, Tables

_READER_SECONDS = 5
_RELEASE = "DELETE FROM claims WHERE holder = ? AND conversation_id = ?"
_REMOVE_ANNOTATION = "DELETE FROM annotations WHERE collection = ? AND digest = ?"


class SQLiteTables(Tables):
    # Changes to claims skip the flush to disk: a power cut ends every writer anyway.

    def __init__(self, path: str, keys: Keys, lease: float, migrate: bool) -> None:
        super().__init__(keys)
        self._file = SQLiteFile(path, partial(prepare, path, migrate))
        self._lease = lease
        self._admitted = ""

    def acquire(self, conversation_id: str, token: str) -> Grant | None:
        with self._file.writing(durable=False) as db:
            taken = db.execute(
                """INSERT INTO claims VALUES (:id, :token, :now + :lease)
                ON CONFLICT (conversation_id) DO UPDATE
                SET holder = :token, expires_at = :now + :lease WHERE expires_at <= :now""",
                {"id": conversation_id, "token": token, "now": time.time(), "lease": self._lease},
            )
            if taken.rowcount != 1:
                return None
            mail = db.execute("SELECT 1 FROM letters WHERE conversation_id = ?", (conversation_id,))
            return Grant(token, bool(mail.fetchall()))

    def renew(self, leases: Leases) -> None:
        with self._file.writing(durable=False) as db:
            expiry = time.time() + self._lease
            db.executemany(
                "UPDATE claims SET expires_at = ? WHERE holder = ? AND conversation_id = ?",
                [(expiry, *lease) for lease in leases.items()],
            )

    def release(self, leases: Leases) -> None:
        with self._file.writing(durable=False) as db:
            db.executemany(_RELEASE, leases.items())

    def append(self, conversation_id: str, token: str, append: Append) -> None:
        position, records, summary, rewrites, ends_claim = append
        rows = [
            (conversation_id, *row)
            for row in record_rows(self.keys, conversation_id, position, records)
        ]
        waits = wait_rows(summary)
        columns = summary_columns(self.keys, conversation_id, summary, waits)
        count = position + len(rows)
        with self._writing() as db:
            length, waits_digest = _fence(db, conversation_id, token)
            if position != length:
                raise wrong_position(conversation_id, position, length)
            if ends_claim:
                db.execute(_RELEASE, (token, conversation_id))
            if not count:
                return
            db.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", rows)
            for index, data, checksum in rewritten_rows(self.keys, conversation_id, rewrites):
                db.execute(
                    """UPDATE records SET data = ?, checksum = ?
                    WHERE conversation_id = ? AND position = ?""",
                    (data, checksum, conversation_id, index),
                )
            db.execute(
                """INSERT INTO conversations
                VALUES (:id, :agent, :status, :title, :searchable, :count, :now, :now,
                    :waits_digest, :error_code, :reason, :has_open_calls, :team, :due_at,
                    :owner, :tenant, :metadata, :queue, :queued_at, :taken_by)
                ON CONFLICT (id) DO UPDATE
                SET agent = :agent, status = :status, title = :title, searchable = :searchable,
                    record_count = :count, updated_at = :now, waits_digest = :waits_digest,
                    error_code = :error_code, reason = :reason, has_open_calls = :has_open_calls,
                    team = :team, due_at = :due_at, owner = :owner, tenant = :tenant,
                    metadata = :metadata, queue = :queue, queued_at = :queued_at,
                    taken_by = :taken_by""",
                columns | {"id": conversation_id, "count": count, "now": time.time()},
            )
            if waits_digest != columns["waits_digest"]:
                db.execute("DELETE FROM waits WHERE conversation_id = ?", (conversation_id,))
                db.executemany(
                    "INSERT INTO waits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    [
                        (conversation_id, *wait)
                        for wait in encrypted_waits(self.keys, conversation_id, waits)
                    ],
                )

    def save_snapshot(
        self, conversation_id: str, token: str, snapshot: Snapshot, messages: Mapping[str, int]
    ) -> None:
        columns = snapshot_columns(self.keys, conversation_id, snapshot) | {"id": conversation_id}
        rows = [(conversation_id, digest(id), position) for id, position in messages.items()]
        with self._writing(durable=False) as db:
            length, _ = _fence(db, conversation_id, token)
            if length:
                db.execute(
                    "REPLACE INTO snapshots VALUES (:id, :position, :checksum, :data)", columns
                )
                db.executemany("REPLACE INTO messages VALUES (?, ?, ?)", rows)

    def post(self, conversation_id: str, letter_id: str, text: str) -> None:
        with self._writing() as db:
            db.execute(
                """INSERT INTO letters VALUES (NULL, ?, ?, ?)
                ON CONFLICT (conversation_id, digest) DO UPDATE SET data = excluded.data""",
                (
                    conversation_id,
                    digest(letter_id),
                    self.keys.encrypt(conversation_id, to_bytes(text)),
                ),
            )

    def retract(self, conversation_id: str, letter_id: str) -> bool:
        with self._file.writing() as db:
            removed = db.execute(
                "DELETE FROM letters WHERE conversation_id = ? AND digest = ?",
                (conversation_id, digest(letter_id)),
            )
            return removed.rowcount == 1

    def take_mail(self, conversation_id: str, token: str) -> list[str]:
        with self._writing() as db:
            _fence(db, conversation_id, token)
            letters = db.execute(
                "SELECT data FROM letters WHERE conversation_id = ? ORDER BY number",
                (conversation_id,),
            ).fetchall()
            db.execute("DELETE FROM letters WHERE conversation_id = ?", (conversation_id,))
        return [to_text(self.keys.decrypt(conversation_id, data)) for (data,) in letters]

    def with_mail(self, conversation_ids: Sequence[str]) -> list[str]:
        # Letters are soon taken or retracted, so there are fewer of them than of claims.
        rows = self.select("SELECT DISTINCT conversation_id FROM letters")
        return list({conversation_id for (conversation_id,) in rows}.intersection(conversation_ids))

    def delete(self, conversation_id: str, token: str) -> None:
        with self._file.writing() as db:
            _fence(db, conversation_id, token)
            for table in ("records", "waits", "snapshots", "messages", "letters", "annotations"):
                db.execute(f"DELETE FROM {table} WHERE conversation_id = ?", (conversation_id,))
            db.execute("DELETE FROM conversations WHERE id = ?", (conversation_id,))

    def annotate(self, rows: Sequence[dict[str, Any]], keep: int | None) -> None:
        with self._writing() as db:
            for row in rows:
                id = row["conversation_id"]
                if id and not execute(db, "SELECT 1 FROM conversations WHERE id = :id", id=id):
                    continue
                db.execute(_REMOVE_ANNOTATION, (row["collection"], row["digest"]))
                number = db.execute(
                    """INSERT INTO annotations VALUES (NULL, :collection, :digest, :at,
                    :conversation_id, :owner, :tenant, :text, :data)""",
                    row,
                ).lastrowid
                db.executemany(
                    "INSERT INTO annotation_labels VALUES (?, ?, ?)",
                    [(label, row["at"], number) for label in row["labels"]],
                )
            if keep is not None:
                db.executemany(
                    """DELETE FROM annotations WHERE number IN (SELECT number FROM annotations
                    WHERE collection = ? ORDER BY at DESC, number DESC LIMIT -1 OFFSET ?)""",
                    {(row["collection"], keep) for row in rows},
                )

    def remove_annotations(self, collection: str, digests: Sequence[bytes]) -> None:
        with self._file.writing() as db:
            db.executemany(_REMOVE_ANNOTATION, [(collection, each) for each in digests])

    def remove(self, statement: str, **values: Any) -> None:
        with self._file.writing() as db:
            execute(db, statement, **values)

    def rewrite(self, table: str, encrypted: str, rows: Sequence[Rewrite]) -> None:
        found, new = rows[0]
        fingerprint = f"coalesce(substr({encrypted}, 1, {FINGERPRINT_BYTES}), x'')"
        changes = ", ".join(f"{name} = ?" for name in new)
        same = " AND ".join(f"{fingerprint if name == encrypted else name} = ?" for name in found)
        with self._writing() as db:
            db.executemany(
                f"UPDATE {table} SET {changes} WHERE {same}",
                [(*new.values(), *found.values()) for found, new in rows],
            )

    def scrub(self) -> None:
        # `secure_delete` misses the copies that a row leaves behind when it moves between pages.
        began = time.time()
        with self._file.rebuilt() as db:
            # Nobody could renew a lease meanwhile.
            db.execute(
                "UPDATE claims SET expires_at = max(expires_at, ?) WHERE expires_at > ?",
                (time.time() + self._lease, began),
            )
        deadline = time.monotonic() + _READER_SECONDS
        while not self._file.empty_log():
            if time.monotonic() > deadline:
                raise StoreError(
                    f"The change is saved, but the old text is still in {self._file.path} or its "
                    "-wal file, because another program is reading it. End that program's "
                    "transaction or let its backup finish, and make this call again."
                )
            time.sleep(0.1)

    def check(self) -> None:
        with self._file.writing() as db:
            db.execute("UPDATE health SET checks = checks + 1")

    def close(self) -> None:
        self._file.close()

    def select(self, query: str, **values: Any) -> list[Row]:
        with self._file.reading() as db:
            return execute(db, query, **values)

    def _swap_ledger(self, old: str, new: str) -> bool:
        with self._file.writing() as db:
            swapped = db.execute("UPDATE keys SET ledger = ? WHERE ledger = ?", (new, old))
            return swapped.rowcount == 1

    @contextmanager
    def _writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """A transaction that may write values, if this process has the keys for it."""
        with self._file.writing(durable=durable) as db:
            [(ledger,)] = db.execute("SELECT ledger FROM keys")
            if ledger != self._admitted:
                self._admitted = self.keys.admitted(ledger)
                if ledger != self._admitted:
                    db.execute("UPDATE keys SET ledger = ?", (self._admitted,))
            yield db


def _fence(db: sqlite3.Connection, conversation_id: str, token: str) -> tuple[int, str | None]:
    """The log's length and its waits' digest, if `token` has the claim.

    The write lock keeps any takeover waiting.
    """
    held = db.execute(
        """SELECT record_count, waits_digest
        FROM claims LEFT JOIN conversations ON id = conversation_id
        WHERE conversation_id = ? AND holder = ?""",
        (conversation_id, token),
    ).fetchone()
    if not held:
        raise claim_lost(conversation_id)
    return held[0] or 0, held[1]
