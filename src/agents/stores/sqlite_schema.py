"""The store's schema in SQLite."""

from __future__ import annotations

import sqlite3
from functools import cache, partial
from typing import Any

from agents.exceptions import StoreError
from agents.stores.migration import check_version, fill_version_2, needs_no_change
from agents.stores.rows import Row
from agents.stores.sqlite_file import transaction

_APPLICATION_ID = int.from_bytes(b"HdAg")
_VERSION_1 = f"""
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
    PRAGMA application_id = {_APPLICATION_ID}
"""
# Every write of version 1 names `token`, so a process of that release can make no more of them.
_VERSION_2 = """
    ALTER TABLE claims RENAME COLUMN token TO holder;
    DROP INDEX conversations_with_approvals;
    ALTER TABLE conversations RENAME COLUMN approvals TO waits_digest;
    ALTER TABLE conversations ADD COLUMN error_code BLOB;
    ALTER TABLE conversations ADD COLUMN reason BLOB;
    ALTER TABLE conversations ADD COLUMN has_open_calls INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE conversations ADD COLUMN team BLOB;
    ALTER TABLE conversations ADD COLUMN due_at INTEGER;
    ALTER TABLE conversations ADD COLUMN owner BLOB;
    ALTER TABLE conversations ADD COLUMN tenant BLOB;
    ALTER TABLE conversations ADD COLUMN metadata BLOB;
    ALTER TABLE conversations ADD COLUMN queue BLOB;
    ALTER TABLE conversations ADD COLUMN queued_at INTEGER;
    ALTER TABLE conversations ADD COLUMN taken_by BLOB;
    CREATE INDEX conversations_by_status ON conversations (status, updated_at, id);
    CREATE INDEX conversations_with_open_calls ON conversations (updated_at, id)
        WHERE has_open_calls;
    CREATE INDEX conversations_due ON conversations (team, due_at, id)
        WHERE due_at IS NOT NULL AND NOT has_open_calls;
    CREATE INDEX conversations_by_owner ON conversations (owner, updated_at, id)
        WHERE owner IS NOT NULL;
    CREATE INDEX conversations_by_tenant ON conversations (tenant, updated_at, id)
        WHERE tenant IS NOT NULL;
    CREATE INDEX conversations_by_agent ON conversations (agent, updated_at, id);
    CREATE INDEX conversations_by_taken_by ON conversations (taken_by, updated_at, id)
        WHERE taken_by IS NOT NULL;
    CREATE INDEX queue ON conversations (queued_at, id)
        WHERE status || '' = 'with_human' AND taken_by IS NULL;
    CREATE INDEX queue_by_name ON conversations (queue, queued_at, id)
        WHERE status || '' = 'with_human' AND taken_by IS NULL;
    CREATE INDEX queue_by_tenant ON conversations (tenant, queued_at, id)
        WHERE status || '' = 'with_human' AND taken_by IS NULL;
    CREATE TABLE waits (
        conversation_id TEXT NOT NULL,
        position INTEGER NOT NULL,
        kind TEXT NOT NULL,
        requested_at INTEGER NOT NULL,
        expires_at INTEGER,
        owner BLOB,
        tenant BLOB,
        agent BLOB NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (conversation_id, position)
    );
    CREATE INDEX waits_without_expiry
        ON waits (kind, requested_at, conversation_id, position) WHERE expires_at IS NULL;
    CREATE INDEX waits_by_expiry ON waits (kind, expires_at) WHERE expires_at IS NOT NULL;
    CREATE INDEX waits_by_owner ON waits (owner, kind, requested_at) WHERE owner IS NOT NULL;
    CREATE INDEX waits_by_tenant ON waits (tenant, kind, requested_at) WHERE tenant IS NOT NULL;
    CREATE INDEX waits_by_agent ON waits (agent, kind, requested_at);
    CREATE TABLE snapshots (
        conversation_id TEXT PRIMARY KEY,
        position INTEGER NOT NULL,
        checksum INTEGER NOT NULL,
        data BLOB NOT NULL
    );
    CREATE TABLE messages (
        conversation_id TEXT NOT NULL,
        digest BLOB NOT NULL,
        position INTEGER NOT NULL,
        PRIMARY KEY (conversation_id, digest)
    ) WITHOUT ROWID;
    CREATE TABLE letters (
        number INTEGER PRIMARY KEY,
        conversation_id TEXT NOT NULL,
        digest BLOB NOT NULL,
        data BLOB NOT NULL,
        UNIQUE (conversation_id, digest)
    );
    CREATE TABLE annotations (
        number INTEGER PRIMARY KEY,
        collection TEXT NOT NULL,
        digest BLOB NOT NULL,
        at INTEGER NOT NULL,
        conversation_id TEXT,
        owner BLOB,
        tenant BLOB,
        text BLOB NOT NULL,
        data BLOB NOT NULL,
        UNIQUE (collection, digest)
    );
    CREATE INDEX annotations_by_time ON annotations (collection, at);
    CREATE INDEX annotations_by_conversation ON annotations (conversation_id)
        WHERE conversation_id IS NOT NULL;
    CREATE INDEX annotations_without_conversation ON annotations (at)
        WHERE conversation_id IS NULL;
    CREATE INDEX annotations_by_owner ON annotations (owner, collection, at)
        WHERE owner IS NOT NULL;
    CREATE INDEX annotations_by_tenant ON annotations (tenant, collection, at)
        WHERE tenant IS NOT NULL;
    CREATE TABLE annotation_labels (
        label BLOB NOT NULL,
        at INTEGER NOT NULL,
        number INTEGER NOT NULL REFERENCES annotations ON DELETE CASCADE,
        PRIMARY KEY (label, at, number)
    ) WITHOUT ROWID;
    CREATE INDEX annotation_labels_by_number ON annotation_labels (number, label);
    CREATE TABLE keys (ledger TEXT NOT NULL);
    INSERT INTO keys VALUES ('{}');
    CREATE TABLE health (checks INTEGER NOT NULL);
    INSERT INTO health VALUES (0);
    PRAGMA user_version = 2
"""


def execute(db: sqlite3.Connection, query: str, **values: Any) -> list[Row]:
    return db.execute(_in_dialect(query), values).fetchall()


@cache
def _in_dialect(query: str) -> str:
    return query.format(
        p="",
        clock="((julianday('now') - julianday('1970-01-01')) * 86400)",
        created="created_at",
        updated="updated_at",
        found="instr(searchable, :search)",
        key="",
        moment="",
        is_unread="TRUE",
        unindexed="+",
    )


def prepare(path: str, may_migrate: bool, db: sqlite3.Connection) -> None:
    """Make the tables, or check and migrate the ones that are there."""
    db.execute("PRAGMA foreign_keys = ON")  # So that labels go with their annotation.
    with transaction(db, "DEFERRED"):
        if needs_no_change(_version(db, path), path, may_migrate):
            return
    with transaction(db, "IMMEDIATE"):
        version = _version(db, path)  # Another process may have just been here.
        if version < 1:
            _run(db, _VERSION_1)
        if version < 2:
            _run(db, _VERSION_2)
            fill_version_2(
                partial(execute, db), lambda query, rows: db.executemany(_in_dialect(query), rows)
            )


def _run(db: sqlite3.Connection, script: str) -> None:
    for statement in script.split(";"):  # `executescript` would commit first.
        db.execute(statement)


def _version(db: sqlite3.Connection, path: str) -> int:
    (application,) = db.execute("PRAGMA application_id").fetchone()
    if application == _APPLICATION_ID:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        check_version(version, path)
        return version
    if application or db.execute("SELECT 1 FROM sqlite_master").fetchall():
        raise StoreError(
            f"{path} is a database of something else, and was left as it is. "
            "Give the store a file of its own."
        )
    return 0
