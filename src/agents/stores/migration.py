"""Brings a database's tables to this release's version of the schema.

A new database is made at version 1 and then migrated, so each version is written down once.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TypeAlias

from agents.exceptions import StoreError
from agents.stores.rows import Row, approval_from, wait_rows, waits_digest

SCHEMA_VERSION = 2

Execute: TypeAlias = Callable[..., list[Row]]
"""Runs a query, written as for `Tables`, in the migration's transaction."""


def check_version(version: int, where: str) -> None:
    if version not in range(1, SCHEMA_VERSION + 1):
        raise StoreError(
            f"{where} has version {version} of the store's schema, and this release knows only "
            f"those up to {SCHEMA_VERSION}. Upgrade handoff-agents."
        )


def fill_version_2(execute: Execute) -> None:
    """Work out what version 2 adds from what version 1 kept."""
    # The column has its new name by now, and still holds version 1's list of approvals.
    for conversation_id, approvals in execute(
        "SELECT id, waits_digest FROM {p}conversations WHERE waits_digest IS NOT NULL"
    ):
        waits = wait_rows(map(approval_from, json.loads(approvals)))
        for wait in waits:
            execute(
                "INSERT INTO {p}waits VALUES (:id, :position, :kind, :asked, :expiry, :data)",
                id=conversation_id,
                **dict(zip(("position", "kind", "asked", "expiry", "data"), wait, strict=True)),
            )
        execute(
            "UPDATE {p}conversations SET waits_digest = :digest WHERE id = :id",
            id=conversation_id,
            digest=waits_digest(waits),
        )
