"""The store's schema in PostgreSQL."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import psycopg

from agents.exceptions import StoreError
from agents.stores.migration import check_version, fill_version_2, needs_no_change
from agents.stores.rows import Row

_SCHEMA_LOCK = int.from_bytes(b"HdAgents")
_TABLES = ["agents_schema", "agents_conversations", "agents_records", "agents_claims"]
_VERSION_1 = """
    CREATE TABLE agents_schema (handoff_agents_version integer NOT NULL);
    INSERT INTO agents_schema VALUES (1);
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
# Every write of version 1 names `token`, so a process of that release can make no more of them.
_VERSION_2 = """
    ALTER TABLE agents_claims RENAME COLUMN token TO holder;
    ALTER TABLE agents_conversations RENAME COLUMN approvals TO waits_digest;
    DROP INDEX IF EXISTS agents_conversations_id_idx;
    ALTER TABLE agents_conversations
        ADD error_code bytea,
        ADD reason bytea,
        ADD has_open_calls boolean NOT NULL DEFAULT false,
        ADD team bytea,
        ADD due_at bigint,
        ADD owner bytea,
        ADD tenant bytea,
        ADD metadata bytea,
        ADD queue bytea,
        ADD queued_at bigint,
        ADD taken_by bytea;
    CREATE INDEX agents_conversations_by_status ON agents_conversations (status, updated_at, id);
    CREATE INDEX agents_conversations_with_open_calls ON agents_conversations (updated_at, id)
        WHERE has_open_calls;
    CREATE INDEX agents_conversations_due ON agents_conversations (team, due_at, id)
        WHERE due_at IS NOT NULL AND NOT has_open_calls;
    CREATE INDEX agents_conversations_by_owner
        ON agents_conversations (sha256(owner), updated_at, id) WHERE owner IS NOT NULL;
    CREATE INDEX agents_conversations_by_tenant
        ON agents_conversations (sha256(tenant), updated_at, id) WHERE tenant IS NOT NULL;
    CREATE INDEX agents_conversations_by_agent
        ON agents_conversations (sha256(agent), updated_at, id);
    CREATE INDEX agents_conversations_by_taken_by
        ON agents_conversations (sha256(taken_by), updated_at, id) WHERE taken_by IS NOT NULL;
    CREATE INDEX agents_queue
        ON agents_conversations (queued_at, id)
        WHERE status || '' = 'with_human' AND taken_by IS NULL;
    CREATE INDEX agents_queue_by_name
        ON agents_conversations (sha256(queue), queued_at, id)
        WHERE status || '' = 'with_human' AND taken_by IS NULL;
    CREATE INDEX agents_queue_by_tenant
        ON agents_conversations (sha256(tenant), queued_at, id)
        WHERE status || '' = 'with_human' AND taken_by IS NULL;
    CREATE TABLE agents_waits (
        conversation_id text COLLATE "C",
        position integer,
        kind text NOT NULL,
        requested_at bigint NOT NULL,
        expires_at bigint,
        owner bytea,
        tenant bytea,
        agent bytea NOT NULL,
        data bytea NOT NULL,
        PRIMARY KEY (conversation_id, position)
    );
    CREATE INDEX agents_waits_without_expiry
        ON agents_waits (kind, requested_at, conversation_id, position) WHERE expires_at IS NULL;
    CREATE INDEX agents_waits_by_expiry ON agents_waits (kind, expires_at)
        WHERE expires_at IS NOT NULL;
    CREATE INDEX agents_waits_by_owner
        ON agents_waits (sha256(owner), kind, requested_at) WHERE owner IS NOT NULL;
    CREATE INDEX agents_waits_by_tenant
        ON agents_waits (sha256(tenant), kind, requested_at) WHERE tenant IS NOT NULL;
    CREATE INDEX agents_waits_by_agent
        ON agents_waits (sha256(agent), kind, requested_at);
    CREATE TABLE agents_snapshots (
        conversation_id text COLLATE "C" PRIMARY KEY,
        position bigint NOT NULL,
        checksum bigint NOT NULL,
        data bytea NOT NULL
    );
    CREATE TABLE agents_messages (
        conversation_id text COLLATE "C",
        digest bytea,
        position bigint NOT NULL,
        PRIMARY KEY (conversation_id, digest)
    );
    CREATE TABLE agents_letters (
        conversation_id text COLLATE "C",
        digest bytea,
        posted_at timestamptz NOT NULL,
        posted_by text NOT NULL,
        removed_by text NOT NULL,
        data bytea NOT NULL,
        PRIMARY KEY (conversation_id, digest)
    );
    CREATE INDEX agents_letters_by_removal ON agents_letters (conversation_id, removed_by);
    CREATE TABLE agents_annotations (
        number bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
        collection text COLLATE "C" NOT NULL,
        digest bytea NOT NULL,
        at bigint NOT NULL,
        conversation_id text COLLATE "C" REFERENCES agents_conversations ON DELETE CASCADE,
        owner bytea,
        tenant bytea,
        text bytea NOT NULL,
        data bytea NOT NULL,
        UNIQUE (collection, digest)
    );
    CREATE INDEX agents_annotations_by_time ON agents_annotations (collection, at, number);
    CREATE INDEX agents_annotations_by_conversation ON agents_annotations (conversation_id)
        WHERE conversation_id IS NOT NULL;
    CREATE INDEX agents_annotations_without_conversation ON agents_annotations (at)
        WHERE conversation_id IS NULL;
    CREATE INDEX agents_annotations_by_owner
        ON agents_annotations (sha256(owner), collection, at, number) WHERE owner IS NOT NULL;
    CREATE INDEX agents_annotations_by_tenant
        ON agents_annotations (sha256(tenant), collection, at, number) WHERE tenant IS NOT NULL;
    CREATE TABLE agents_annotation_labels (
        label bytea,
        at bigint,
        number bigint REFERENCES agents_annotations ON DELETE CASCADE,
        PRIMARY KEY (label, at, number)
    );
    CREATE INDEX agents_annotation_labels_by_number ON agents_annotation_labels (number, label);
    CREATE TABLE agents_keys (ledger text NOT NULL);
    INSERT INTO agents_keys VALUES ('{}');
    UPDATE agents_schema SET handoff_agents_version = 2;
"""
# Whoever changes the ledger takes this alone. Unlike a row's lock, sharing it writes nothing.
LEDGER_LOCK = f"{int.from_bytes(b'HdAg')}, 'agents_keys'::regclass::oid::integer"
# Whether the ledger is the one expected. If so, it stays so until the transaction ends.
_LEDGER_IS = f"""
    CREATE FUNCTION agents_ledger_is(_ledger text) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_xact_lock_shared({LEDGER_LOCK});
        IF current_setting('transaction_isolation') <> 'read committed' THEN
            PERFORM FROM agents_keys FOR SHARE; -- Fails if the snapshot is older than a change.
        END IF;
        RETURN EXISTS (SELECT FROM agents_keys WHERE ledger = _ledger);
    END $$;
"""
# A function, because the server keeps its plans even where a pooler rules out prepared statements.
# It gives the log's length before the append, null if the claim is lost, or -1 if the ledger
# has changed.
_APPEND = """
    CREATE FUNCTION agents_append(
        _id text, _token text, _lease float8, _append uuid, _position bigint,
        _data bytea[], _checksums bigint[], _waits json, _waits_digest text,
        _agent bytea, _status text, _title bytea, _searchable bytea, _error_code bytea,
        _reason bytea, _has_open_calls boolean, _team bytea, _due_at bigint, _owner bytea,
        _tenant bytea, _metadata bytea, _queue bytea, _queued_at bigint, _taken_by bytea,
        _ledger text, _rewrites json
    ) RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
        may_write boolean := agents_ledger_is(_ledger);
        held boolean;
        before record;
        length bigint := _position + coalesce(cardinality(_data), 0);
    BEGIN
        -- Locks the claim's row, so a takeover comes wholly before or wholly after the write.
        UPDATE agents_claims SET expires_at = clock_timestamp() + make_interval(secs => _lease)
        WHERE conversation_id = _id AND holder = _token;
        held := FOUND;
        SELECT record_count, waits_digest, last_append INTO before
        FROM agents_conversations WHERE id = _id;
        IF before.last_append = _append THEN
            RETURN _position; -- The reply to the commit was lost, and this is the second try.
        ELSIF NOT held THEN
            RETURN NULL;
        ELSIF NOT may_write THEN
            RETURN -1;
        ELSIF coalesce(before.record_count, 0) <> _position OR length = 0 THEN
            RETURN coalesce(before.record_count, 0);
        END IF;
        INSERT INTO agents_conversations
        VALUES (_id, _agent, _status, _title, _searchable, length, now(), now(), _waits_digest,
            _append, _error_code, _reason, _has_open_calls, _team, _due_at, _owner, _tenant,
            _metadata, _queue, _queued_at, _taken_by)
        ON CONFLICT (id) DO UPDATE
        SET agent = _agent, status = _status, title = _title, searchable = _searchable,
            record_count = length, updated_at = now(), waits_digest = _waits_digest,
            last_append = _append, error_code = _error_code, reason = _reason,
            has_open_calls = _has_open_calls, team = _team, due_at = _due_at, owner = _owner,
            tenant = _tenant, metadata = _metadata, queue = _queue, queued_at = _queued_at,
            taken_by = _taken_by;
        INSERT INTO agents_records
        SELECT _id, _position + number - 1, data, checksum
        FROM unnest(_data, _checksums) WITH ORDINALITY AS given (data, checksum, number);
        IF _rewrites IS NOT NULL THEN
            UPDATE agents_records SET data = decode(new->>1, 'hex'), checksum = (new->>2)::bigint
            FROM json_array_elements(_rewrites) AS new
            WHERE conversation_id = _id AND position = (new->>0)::bigint;
        END IF;
        IF before.waits_digest IS DISTINCT FROM _waits_digest THEN
            DELETE FROM agents_waits WHERE conversation_id = _id;
            INSERT INTO agents_waits
            SELECT _id, (wait->>0)::integer, wait->>1, (wait->>2)::bigint, (wait->>3)::bigint,
                _owner, _tenant, decode(wait->>6, 'hex'), decode(wait->>7, 'hex')
            FROM json_array_elements(_waits) AS wait;
        END IF;
        RETURN _position;
    END $$;
"""
# It gives -1 if the ledger has changed. A second try writes the same again.
_ANNOTATE = """
    CREATE FUNCTION agents_annotate(_rows json, _locks integer[], _keep bigint, _ledger text)
    RETURNS integer LANGUAGE plpgsql AS $$
    DECLARE
        given record;
        collections text[] := '{}';
        name text;
        stored text[];
        added bigint;
    BEGIN
        IF NOT agents_ledger_is(_ledger) THEN
            RETURN -1;
        END IF;
        -- A collection's writers take turns, so that each trims what the last has left.
        PERFORM pg_advisory_xact_lock('agents_annotations'::regclass::oid::integer, lock)
        FROM unnest(_locks) AS lock;
        -- A deletion comes wholly before this, or waits and takes the new rows with it. Unlike a
        -- deletion, an append does not wait for this lock.
        stored := ARRAY(SELECT id FROM agents_conversations
            WHERE id = ANY(ARRAY(SELECT json_array_elements(_rows)->>'conversation_id'))
            FOR KEY SHARE);
        FOR given IN SELECT * FROM json_to_recordset(_rows) AS (collection text, digest bytea,
            at bigint, conversation_id text, owner bytea, tenant bytea, text bytea, data bytea,
            labels bytea[])
        LOOP
            IF given.collection <> ALL(collections) THEN
                collections := collections || given.collection;
            END IF;
            CONTINUE WHEN given.conversation_id IS NOT NULL
                AND given.conversation_id <> ALL(stored);
            DELETE FROM agents_annotations
            WHERE collection = given.collection AND digest = given.digest;
            -- Only a snapshot older than the lock can conflict, and then the server has it retried.
            INSERT INTO agents_annotations
            VALUES (DEFAULT, given.collection, given.digest, given.at, given.conversation_id,
                given.owner, given.tenant, given.text, given.data)
            ON CONFLICT (collection, digest) DO NOTHING RETURNING number INTO STRICT added;
            INSERT INTO agents_annotation_labels SELECT unnest(given.labels), given.at, added;
        END LOOP;
        IF _keep IS NOT NULL THEN
            FOREACH name IN ARRAY collections LOOP
                DELETE FROM agents_annotations WHERE number = ANY(ARRAY(
                    SELECT number FROM agents_annotations WHERE collection = name
                    ORDER BY at DESC, number DESC OFFSET _keep));
            END LOOP;
        END IF;
        RETURN 0;
    END $$;
"""


def execute(
    query: str, values: Mapping[str, Any], connection: psycopg.Connection[Any]
) -> list[Row]:
    cursor = connection.execute(_in_dialect(query), values, binary=True)
    return cursor.fetchall() if cursor.description else []


@cache
def _in_dialect(query: str) -> str:
    spelled = query.format(
        p="agents_",
        clock="statement_timestamp()",
        created="date_part('epoch', created_at)",
        updated="date_part('epoch', updated_at)",
        found="position(:search IN searchable)",
        key="sha256",  # A name may be too long for an index.
        moment="to_timestamp",
        is_unread="removed_by = ''",
        unindexed="",
    )
    return re.sub(r"(?<!:):(\w+)", r"%(\1)b", spelled)


def is_current(where: str, may_migrate: bool, connection: psycopg.Connection[Any]) -> bool:
    """Whether the tables are ready for use. Raises if they cannot be made so."""
    return needs_no_change(_version(connection, where), where, may_migrate)


def migrate(where: str, timeout: float, connection: psycopg.Connection[Any]) -> None:
    """Make the tables in the current schema, or bring the ones that are there up to date."""
    # A stricter default would hide the tables made by whoever had the lock before.
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    with connection.transaction(), connection.cursor() as cursor:
        # It takes as long as it needs, but a process that freezes in it must let the others in.
        cursor.execute("SET LOCAL statement_timeout = 0")
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '60s'")
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_SCHEMA_LOCK])
        cursor.execute(f"SET LOCAL lock_timeout = {math.ceil(timeout * 1000)}")
        version = _version(connection, where)
        if version < 1:
            cursor.execute(_VERSION_1)
        if version < 2:
            cursor.execute(_VERSION_2 + _LEDGER_IS + _APPEND + _ANNOTATE)
            fill_version_2(
                lambda query, **values: execute(query, values, connection),
                lambda query, rows: cursor.executemany(_in_dialect(query), rows),
            )


def _version(connection: psycopg.Connection[Any], where: str) -> int:
    columns = connection.execute(
        """SELECT relname, attname FROM pg_class JOIN pg_attribute ON attrelid = oid
        WHERE relname = ANY(%s) AND pg_table_is_visible(oid)""",
        [_TABLES],
    ).fetchall()
    if not columns:
        return 0
    if ("agents_schema", "handoff_agents_version") not in columns:
        raise StoreError(
            f"{where} has a table {columns[0][0]} that belongs to something else, and was "
            "left as it is. Give the store a database or a schema of its own."
        )
    [(version,)] = connection.execute("SELECT max(handoff_agents_version) FROM agents_schema")
    check_version(version, where)
    return int(version)
