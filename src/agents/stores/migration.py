"""Brings a database's tables to this release's version of the schema.

A new database is made at version 1 and then migrated, so each version is written down once.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from agents._core.install import upgrade_advice
from agents._core.util import logger
from agents.exceptions import StoreError, UserError
from agents.stores.rows import WAIT_COLUMNS, Row, wait_from, wait_rows
from agents.stores.summary import PendingApproval, Summary

SCHEMA_VERSION = 2
_PAGE = 200

# Both take SQL as `Tables` writes it.
Select: TypeAlias = Callable[..., list[Row]]
ExecuteMany: TypeAlias = Callable[[str, list[dict[str, Any]]], object]
_Path: TypeAlias = tuple[str, ...]
"""The call id and the step of each call that a record is nested in."""


def check_version(version: int, where: str) -> None:
    if version not in range(1, SCHEMA_VERSION + 1):
        raise StoreError(
            f"{where} has version {version} of the store's schema, and this release knows only "
            f"those up to {SCHEMA_VERSION}. {upgrade_advice()}"
        )


def needs_no_change(version: int, where: str, may_migrate: bool) -> bool:
    """A `version` of 0 is that of an empty database."""
    if 0 < version < SCHEMA_VERSION and not may_migrate:
        raise StoreError(
            f"{where} is from an earlier release, whose processes could not use it once it was "
            "migrated. It was left as it is. To look into it, open a copy with any other command "
            "first, such as `agents conversations list --store COPY`."
        )
    return version == SCHEMA_VERSION


def fill_version_2(select: Select, execute_many: ExecuteMany) -> None:
    """Work out what version 2 adds from what version 1 kept."""
    after = ""
    # `waits_digest` still holds version 1's approvals.
    while page := select(
        """SELECT id, status, waits_digest FROM {p}conversations
        WHERE id > :after AND (status || '' = 'running' OR waits_digest IS NOT NULL)
        ORDER BY id LIMIT :limit""",
        after=after,
        limit=_PAGE,
    ):
        execute_many(
            """INSERT INTO {p}waits
            VALUES (:id, :position, :kind, :requested_at, :expires_at, :owner, :tenant, :agent,
                :data)""",
            [wait for id, _, approvals in page if approvals for wait in _waits(id, approvals)],
        )
        execute_many(
            "UPDATE {p}conversations SET has_open_calls = TRUE WHERE id = :id",
            [
                {"id": id}
                for id, status, _ in page
                if status == "running" and _has_open_calls(_newest_first(select, id))
            ],
        )
        execute_many(
            "UPDATE {p}conversations SET waits_digest = '' WHERE id = :id",  # It matches no digest.
            [{"id": id} for id, _, approvals in page if approvals],
        )
        after = page[-1][0]


def _waits(conversation_id: str, approvals: str) -> list[dict[str, Any]]:
    try:
        calls = [wait_from(PendingApproval, fields) for fields in json.loads(approvals)]
        rows = wait_rows(Summary("", "paused", approvals=calls))
    except (ValueError, TypeError, AttributeError, UserError):
        # One damaged row must not keep every other conversation from opening.
        logger.warning(
            "The list of approvals of conversation %r is damaged. It will be made again from the "
            "log when the conversation is next written.",
            conversation_id,
        )
        return []
    return [dict(zip(WAIT_COLUMNS, row, strict=True), id=conversation_id) for row in rows]


def _newest_first(select: Select, conversation_id: str) -> Iterator[Any]:
    """The log's records, parsed. Those that are not JSON are left out."""
    before = 2**62
    while page := select(
        """SELECT position, data FROM {p}records WHERE conversation_id = :id AND position < :before
        ORDER BY position DESC LIMIT :limit""",
        id=conversation_id,
        before=before,
        limit=_PAGE,
    ):
        for _, data in page:
            try:
                yield json.loads(data)
            except (ValueError, TypeError, RecursionError):
                continue
        before = page[-1][0]


def _has_open_calls(newest_first: Iterable[Any]) -> bool:
    """Whether version 1's records end with an unrepeatable call that began and has no result."""
    ended: set[_Path] = set()  # Calls and nested runs, with all that is inside them.
    decided: set[_Path] = set()  # Calls of which a later record has had the last word.
    for outermost in newest_first:
        path, record = _unnested(outermost)
        match record:
            case {"kind": "input" | "answered" | "blocked"}:
                if not path:
                    return False
                ended.add(path)
            case {"kind": "call_finished", "call_id": str(call_id)}:
                ended.add((*path, call_id))
            case {"kind": "retry_allowed", "call_id": str(call_id)}:
                decided.add((*path, call_id))
            case {"kind": "call_started", "call_id": str(call_id)}:
                call = (*path, call_id)
                is_over = any(call[: depth + 1] in ended for depth in range(len(call)))
                if not (is_over or call in decided or record.get("repeatable")):
                    return True
                decided.add(call)
    return False


def _unnested(record: Any) -> tuple[_Path, Any]:
    path: _Path = ()
    while True:
        match record:
            case {"kind": "nested", "call_id": str(call_id), "step": str(step), "record": record}:
                path += (call_id, step)
            case _:
                return path, record
