"""The store's writes in PostgreSQL.

Every write is a single statement. It costs one round trip, and a writer that freezes or drops
off the network cannot be left holding a lock that keeps its successor out. A statement whose
reply is lost is run again, so each must be able to recognise its own work.
"""

from __future__ import annotations

import json
import threading
import uuid
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from agents.stores.base import claim_lost, wrong_position
from agents.stores.keys import PLAIN_LEDGER, Keys
from agents.stores.postgres_schema import LEDGER_LOCK, execute, is_current, migrate
from agents.stores.postgres_server import PostgresServer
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
from agents.stores.summary import Append, Grant, Snapshot
from agents.stores.tables import FINGERPRINT_BYTES, Leases, Rewrite, Tables

T = TypeVar("T")

_LOCKS = 256
"""Collections share so many, as the server has room for only a few thousand locks."""
_EXPIRY = "clock_timestamp() + make_interval(secs => :lease)"
_HELD = "conversation_id = ANY(:ids) AND holder = ANY(:tokens)"
# Locks the claim's row, so a takeover comes wholly before or wholly after the write.
_FENCE = f"""UPDATE agents_claims SET expires_at = {_EXPIRY}
    WHERE conversation_id = :id AND holder = :token RETURNING 1"""
# It has a row if the ledger is as expected. If not, a statement does nothing and gives -1.
_KEYS = "keys AS MATERIALIZED (SELECT WHERE agents_ledger_is(:ledger))"
_OUTCOME = "(SELECT count(*) - 1 FROM keys)"
# A letter is marked and not deleted, so that a second try neither loses it nor posts it again.
_REMOVE_LETTERS = """UPDATE agents_letters SET removed_by = :attempt
    WHERE conversation_id = :id AND removed_by IN ('', :attempt)"""


class PostgresTables(Tables):
    def __init__(self, server: PostgresServer, keys: Keys, lease: float, migrate: bool) -> None:
        super().__init__(keys)
        self._server = server
        self._ledger = None if keys.first else PLAIN_LEDGER
        self._lease = float(lease)
        self._preparing = threading.Lock()
        self._is_prepared, self._may_migrate = False, migrate

    def run_queued(self, queued_at: float, work: Callable[[], T]) -> T:
        with self._server.queued_since(queued_at):
            return work()

    def acquire(self, conversation_id: str, token: str) -> Grant | None:
        taken = self.select(
            f"""INSERT INTO agents_claims AS held VALUES (:id, :token, {_EXPIRY})
            ON CONFLICT (conversation_id) DO UPDATE SET holder = :token, expires_at = {_EXPIRY}
            WHERE held.expires_at <= clock_timestamp() OR held.holder = :token
            RETURNING EXISTS
                (SELECT FROM agents_letters WHERE conversation_id = :id AND removed_by = '')""",
            id=conversation_id,
            token=token,
        )
        return Grant(token, taken[0][0]) if taken else None

    def renew(self, leases: Leases) -> None:
        # A locked row is being renewed or released already, and must not hold up the rest.
        self.select(
            f"""UPDATE agents_claims SET expires_at = {_EXPIRY} WHERE conversation_id IN
            (SELECT conversation_id FROM agents_claims WHERE {_HELD} FOR UPDATE SKIP LOCKED)""",
            ids=list(leases.values()),
            tokens=list(leases),
        )

    def release(self, leases: Leases) -> None:
        self.select(
            f"DELETE FROM agents_claims WHERE {_HELD}",
            ids=list(leases.values()),
            tokens=list(leases),
        )

    def append(self, conversation_id: str, token: str, append: Append) -> None:
        position, records, summary, rewrites, ends_claim = append
        rows, waits = record_rows(self.keys, conversation_id, position, records), wait_rows(summary)
        rewritten = rewritten_rows(self.keys, conversation_id, rewrites)
        [(length,)] = self._write(
            """SELECT agents_append(:id, :token, :lease, :attempt, :position, :data::bytea[],
                :checksums::bigint[], :waits::json, :waits_digest, :agent, :status, :title,
                :searchable, :error_code, :reason, :has_open_calls, :team, :due_at, :owner,
                :tenant, :metadata, :queue, :queued_at, :taken_by, :ledger, :rewrites::json)""",
            id=conversation_id,
            token=token,
            attempt=uuid.uuid4(),
            position=position,
            data=[data for _, data, _ in rows] or None,
            checksums=[checksum for _, _, checksum in rows] or None,
            rewrites=json.dumps(rewritten, default=bytes.hex) if rewritten else None,
            waits=json.dumps(encrypted_waits(self.keys, conversation_id, waits), default=bytes.hex)
            if waits
            else None,
            **summary_columns(self.keys, conversation_id, summary, waits),
        )
        if length is None:
            raise claim_lost(conversation_id)
        if position != length:
            raise wrong_position(conversation_id, position, length)
        if ends_claim:
            self.give_up({token: conversation_id})

    def save_snapshot(
        self, conversation_id: str, token: str, snapshot: Snapshot, messages: Mapping[str, int]
    ) -> None:
        self._fenced(
            f"""WITH claim AS ({_FENCE}), {_KEYS},
            known AS (SELECT id FROM agents_conversations, claim, keys WHERE id = :id),
            saved AS (
                INSERT INTO agents_snapshots SELECT id, :position, :checksum, :data FROM known
                ON CONFLICT (conversation_id) DO UPDATE
                SET position = :position, checksum = :checksum, data = :data
            ),
            covered AS (
                INSERT INTO agents_messages
                SELECT * FROM known, unnest(:digests::bytea[], :positions::bigint[])
                ON CONFLICT (conversation_id, digest) DO UPDATE SET position = excluded.position
            )
            SELECT {_OUTCOME} FROM claim, set_config('synchronous_commit', 'off', true)""",
            conversation_id,
            token,
            digests=list(map(digest, messages)) or None,
            positions=list(messages.values()) or None,
            **snapshot_columns(self.keys, conversation_id, snapshot),
        )

    def post(self, conversation_id: str, letter_id: str, text: str) -> None:
        self._write(
            f"""WITH {_KEYS}, posted AS (
                INSERT INTO agents_letters AS old
                SELECT :id, :digest, now(), :attempt, '', :data FROM keys
                ON CONFLICT (conversation_id, digest) DO UPDATE
                SET posted_at = CASE old.removed_by WHEN '' THEN old.posted_at ELSE now() END,
                    posted_by = :attempt, removed_by = '', data = :data
                WHERE old.posted_by <> :attempt
            )
            SELECT {_OUTCOME}""",
            id=conversation_id,
            digest=digest(letter_id),
            data=self.keys.encrypt(conversation_id, to_bytes(text)),
            attempt=uuid.uuid4().hex,
        )

    def retract(self, conversation_id: str, letter_id: str) -> bool:
        removed = self.select(
            f"{_REMOVE_LETTERS} AND digest = :digest RETURNING 1",
            id=conversation_id,
            digest=digest(letter_id),
            attempt=uuid.uuid4().hex,
        )
        return bool(removed)

    def take_mail(self, conversation_id: str, token: str) -> list[str]:
        # The claim is read and not locked, so that an empty mailbox costs no write.
        letters = self._fenced(
            f"""WITH claim AS
                (SELECT FROM agents_claims WHERE conversation_id = :id AND holder = :token),
            {_KEYS},
            taken AS ({_REMOVE_LETTERS} AND EXISTS (SELECT FROM claim, keys)
                RETURNING posted_at, data)
            SELECT {_OUTCOME}, data FROM claim LEFT JOIN taken ON true ORDER BY posted_at""",
            conversation_id,
            token,
            attempt=uuid.uuid4().hex,
        )
        return [
            to_text(self.keys.decrypt(conversation_id, data))
            for _, data in letters
            if data is not None
        ]

    def with_mail(self, conversation_ids: Sequence[str]) -> list[str]:
        rows = self.select(
            """SELECT DISTINCT conversation_id FROM agents_letters
            WHERE conversation_id = ANY(:ids) AND removed_by = '' """,
            ids=list(conversation_ids),
        )
        return [conversation_id for (conversation_id,) in rows]

    def delete(self, conversation_id: str, token: str) -> None:
        removals = "".join(
            f", {name} AS (DELETE FROM agents_{name} USING claim WHERE conversation_id = :id)"
            for name in ("waits", "snapshots", "messages", "letters")
        )
        if not self.select(
            f"""WITH claim AS ({_FENCE}){removals},
            log AS (DELETE FROM agents_conversations USING claim WHERE id = :id)
            TABLE claim""",
            id=conversation_id,
            token=token,
        ):
            raise claim_lost(conversation_id)

    def annotate(self, rows: Sequence[dict[str, Any]], keep: int | None) -> None:
        self._write(
            "SELECT agents_annotate(:rows::json, :locks::integer[], :keep::bigint, :ledger)",
            rows=_as_json(rows),
            # In one order, so that two writers cannot each wait for the other.
            locks=sorted({zlib.crc32(row["collection"].encode()) % _LOCKS for row in rows}),
            keep=keep,
        )

    def remove_annotations(self, collection: str, digests: Sequence[bytes]) -> None:
        self.remove(
            """DELETE FROM agents_annotations
            WHERE collection = :collection AND digest = ANY(:digests::bytea[])""",
            collection=collection,
            digests=list(digests),
        )

    def remove(self, statement: str, **values: Any) -> None:
        self.select(statement, **values)

    def rewrite(self, table: str, encrypted: str, rows: Sequence[Rewrite]) -> None:
        found, new = rows[0]
        changes = ", ".join(f"{name} = fresh.{name}" for name in new)
        same = " AND ".join(f"kept.{name} = was.{name}" for name in found if name != encrypted)
        self._write(
            f"""WITH {_KEYS}, changed AS (
                UPDATE agents_{table} AS kept SET {changes}
                FROM keys, json_array_elements(:rows::json) AS pair,
                    json_populate_record(NULL::agents_{table}, pair->0) AS was,
                    json_populate_record(NULL::agents_{table}, pair->1) AS fresh
                WHERE {same} AND substr(kept.{encrypted}, 1, {FINGERPRINT_BYTES}) = was.{encrypted}
            )
            SELECT {_OUTCOME}""",
            rows=_as_json(rows),
        )

    def scrub(self) -> None:
        """Dead rows, the server's log and its backups are for its administrator to clear."""

    def check(self) -> None:
        self.select("UPDATE agents_schema SET handoff_agents_version = handoff_agents_version")

    def close(self) -> None:
        self._server.close()

    def _swap_ledger(self, old: str, new: str) -> bool:
        swapped = self.select(
            f"""UPDATE agents_keys SET ledger = :new FROM pg_advisory_xact_lock({LEDGER_LOCK})
            WHERE ledger = :old RETURNING 1""",
            old=old,
            new=new,
        )
        return bool(swapped)

    def _write(self, statement: str, **values: Any) -> list[Row]:
        """Run a statement that needs the store's keys, again if it finds the ledger changed."""
        ledger = self._ledger
        while True:
            self._ledger = ledger = ledger or self.change_ledger(self.keys.admitted)
            rows = self.select(statement, ledger=ledger, **values)
            if not rows or rows[0][0] != -1:
                return rows
            ledger = None

    def _fenced(self, statement: str, conversation_id: str, token: str, **values: Any) -> list[Row]:
        """Run a statement that gives no row if the claim is lost."""
        rows = self._write(statement, id=conversation_id, token=token, **values)
        if not rows:
            raise claim_lost(conversation_id)
        return rows

    def select(self, query: str, **values: Any) -> list[Row]:
        if not self._is_prepared:
            self._prepare()
        return self._server.run(partial(execute, query, values | {"lease": self._lease}))

    def _prepare(self) -> None:
        server, where = self._server, f"PostgreSQL ({self._server.address})"
        with self._preparing:
            if not (self._is_prepared or server.run(partial(is_current, where, self._may_migrate))):
                server.run(partial(migrate, where, server.timeout), may_take_long=True)
            self._is_prepared = True


def _as_json(rows: object) -> str:
    """With bytes spelled as the server reads a `bytea`."""
    return json.dumps(rows, default=lambda data: rf"\x{data.hex()}")
