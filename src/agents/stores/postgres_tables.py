"""The store's tables in PostgreSQL.

Every write is a single statement. It costs one round trip, and a writer that freezes or drops
off the network cannot be left holding a lock that keeps its successor out.
"""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from typing import Any

import psycopg

from agents.exceptions import StoreError
from agents.stores.base import claim_lost, wrong_position
from agents.stores.postgres_server import PostgresServer
from agents.stores.summary import Summary
from agents.stores.tables import (
    SCHEMA_VERSION,
    Leases,
    Row,
    check_version,
    record_rows,
    summary_columns,
)

_SCHEMA_LOCK = int.from_bytes(b"HdAgents")
_TABLES = ["agents_schema", "agents_conversations", "agents_records", "agents_claims"]
_SCHEMA = f"""
    CREATE TABLE agents_schema (handoff_agents_version integer NOT NULL);
    INSERT INTO agents_schema VALUES ({SCHEMA_VERSION});
    CREATE TABLE agents_conversations (
        id text COLLATE "C" PRIMARY KEY,
        agent bytea NOT NULL,
        status text NOT NULL,
        title bytea NOT NULL,
        searchable bytea NOT NULL,
        record_count bigint NOT NULL,
        created_at timestamptz NOT NULL,
        updated_at timestamptz NOT NULL,
        approvals text,
        last_append uuid NOT NULL
    );
    CREATE INDEX ON agents_conversations (updated_at, id);
    CREATE INDEX ON agents_conversations (id) WHERE approvals IS NOT NULL;
    CREATE TABLE agents_records (
        conversation_id text COLLATE "C" REFERENCES agents_conversations ON DELETE CASCADE,
        position bigint,
        data bytea NOT NULL,
        checksum bigint NOT NULL,
        PRIMARY KEY (conversation_id, position)
    );
    CREATE TABLE agents_claims (
        conversation_id text COLLATE "C" PRIMARY KEY,
        token text NOT NULL,
        expires_at timestamptz NOT NULL
    );
"""
_EXPIRY = "clock_timestamp() + make_interval(secs => %(lease)s)"
_HELD = "conversation_id = ANY(%(ids)s) AND token = ANY(%(tokens)s)"
# Locks the claim's row, so a takeover comes wholly before or wholly after the write.
_FENCE = f"""
    UPDATE agents_claims SET expires_at = {_EXPIRY}
    WHERE conversation_id = %(id)s AND token = %(token)s RETURNING 1
"""
_APPEND = f"""
    WITH claim AS ({_FENCE}),
    created AS (
        INSERT INTO agents_conversations
        SELECT %(id)s, %(agent)s, %(status)s, %(title)s, %(searchable)s, %(count)s::bigint,
            now(), now(), %(approvals)s, %(append)s
        FROM claim WHERE %(position)s::bigint = 0 AND %(count)s::bigint > 0
        ON CONFLICT DO NOTHING RETURNING id
    ),
    extended AS (
        UPDATE agents_conversations
        SET agent = %(agent)s, status = %(status)s, title = %(title)s, searchable = %(searchable)s,
            record_count = %(count)s::bigint, updated_at = now(), approvals = %(approvals)s,
            last_append = %(append)s
        FROM claim WHERE id = %(id)s AND record_count = %(position)s::bigint RETURNING id
    ),
    written AS (TABLE created UNION ALL TABLE extended),
    added AS (
        INSERT INTO agents_records
        SELECT id, %(position)s::bigint + number - 1, data, checksum
        FROM written, unnest(%(data)b::bytea[], %(checksums)s::bigint[])
            WITH ORDINALITY AS given (data, checksum, number)
    )
    TABLE written
"""
_WHY_NOT_APPENDED = """
    SELECT
        EXISTS (SELECT FROM agents_conversations WHERE id = %(id)s AND last_append = %(append)s),
        EXISTS (SELECT FROM agents_claims WHERE conversation_id = %(id)s AND token = %(token)s),
        coalesce((SELECT record_count FROM agents_conversations WHERE id = %(id)s), 0)
"""


class PostgresTables:
    def __init__(self, server: PostgresServer, lease: float) -> None:
        self._server = server
        self._lease = lease

    def acquire(self, conversation_id: str, token: str) -> bool:
        taken = self._execute(
            f"""INSERT INTO agents_claims AS held VALUES (%(id)s, %(token)s, {_EXPIRY})
            ON CONFLICT (conversation_id) DO UPDATE SET token = %(token)s, expires_at = {_EXPIRY}
            WHERE held.expires_at <= clock_timestamp() OR held.token = %(token)s RETURNING 1""",
            id=conversation_id,
            token=token,
        )
        return bool(taken)

    def renew(self, leases: Leases) -> None:
        # A locked row is being renewed or released already, and must not hold up the rest.
        self._execute(
            f"""UPDATE agents_claims SET expires_at = {_EXPIRY} WHERE conversation_id IN
            (SELECT conversation_id FROM agents_claims WHERE {_HELD} FOR UPDATE SKIP LOCKED)""",
            ids=list(leases.values()),
            tokens=list(leases),
        )

    def release(self, leases: Leases) -> None:
        self._execute(
            f"DELETE FROM agents_claims WHERE {_HELD}",
            ids=list(leases.values()),
            tokens=list(leases),
        )

    def append(
        self,
        conversation_id: str,
        token: str,
        position: int,
        records: Sequence[str],
        summary: Summary,
    ) -> None:
        rows = record_rows(position, records)
        attempt = {"id": conversation_id, "token": token, "append": uuid.uuid4()}
        if self._execute(
            _APPEND,
            position=position,
            count=position + len(rows),
            data=[data for _, data, _ in rows],
            checksums=[checksum for _, _, checksum in rows],
            **summary_columns(conversation_id, summary),
            **attempt,
        ):
            return
        # If the reply to a commit was lost, the statement ran again and found its own work.
        [(already_written, held, length)] = self._execute(_WHY_NOT_APPENDED, **attempt)
        if already_written:
            return
        if not held:
            raise claim_lost(conversation_id)
        if position != length:
            raise wrong_position(conversation_id, position, length)

    def read(self, conversation_id: str, start: int) -> list[Row]:
        return self._execute(
            """SELECT record_count, data, checksum FROM agents_conversations
            LEFT JOIN agents_records ON conversation_id = id AND position >= %(start)s
            WHERE id = %(id)s ORDER BY position""",
            id=conversation_id,
            start=start,
        )

    def conversations(
        self, status: str | None, search: bytes, limit: int, offset: int
    ) -> list[Row]:
        return self._execute(
            """SELECT id, agent, status, title, record_count,
                date_part('epoch', created_at), date_part('epoch', updated_at)
            FROM agents_conversations
            WHERE (%(status)s::text IS NULL OR status = %(status)s)
                AND position(%(search)s IN searchable) > 0
            ORDER BY updated_at DESC, id DESC LIMIT %(limit)s OFFSET %(offset)s""",
            status=status,
            search=search,
            limit=limit,
            offset=offset,
        )

    def approvals(self) -> list[Row]:
        return self._execute(
            "SELECT approvals FROM agents_conversations WHERE approvals IS NOT NULL"
        )

    def delete(self, conversation_id: str, token: str) -> None:
        held = self._execute(
            f"""WITH claim AS ({_FENCE}),
            removed AS (DELETE FROM agents_conversations USING claim WHERE id = %(id)s)
            TABLE claim""",
            id=conversation_id,
            token=token,
        )
        if not held:
            raise claim_lost(conversation_id)

    def close(self) -> None:
        self._server.close()

    def _execute(self, statement: str, **values: Any) -> list[Row]:
        return self._server.execute(statement, values | {"lease": self._lease})


def prepare(connection: psycopg.Connection[Any], where: str) -> None:
    """Make the tables in the current schema, or check the ones that are there."""
    # A stricter default would hide the tables made by whoever had the lock before.
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SCHEMA_LOCK])
        columns = connection.execute(
            """SELECT relname, attname FROM pg_class JOIN pg_attribute ON attrelid = oid
            WHERE relname = ANY(%s) AND pg_table_is_visible(oid)""",
            [_TABLES],
        ).fetchall()
        if not columns:
            connection.execute(_SCHEMA)
        elif ("agents_schema", "handoff_agents_version") in columns:
            [(version,)] = connection.execute(
                "SELECT max(handoff_agents_version) FROM agents_schema"
            )
            check_version(version, where)
        else:
            raise StoreError(
                f"{where} has a table {columns[0][0]} that belongs to something else, and was "
                "left as it is. Give the store a database or a schema of its own."
            )
