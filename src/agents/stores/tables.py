"""The blocking operations that a database must offer, and the rows that they exchange.

Text is stored as UTF-8 bytes, because a database's own text type refuses some of what a user or
a model can write: NUL, and half of a surrogate pair.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, Protocol, TypeAlias

from agents._install import upgrade_advice
from agents.exceptions import StoreError
from agents.stores.summary import ConversationInfo, PendingApproval, Summary, searchable

SCHEMA_VERSION = 1

Row: TypeAlias = Sequence[Any]
Leases: TypeAlias = Mapping[str, str]
"""The id of the conversation that each token is for."""


class Tables(Protocol):
    """Each method is one transaction, and may be called from any thread."""

    def acquire(self, conversation_id: str, token: str) -> bool:
        """Take the lease, unless another token has it and it has not run out."""

    def renew(self, leases: Leases) -> None:
        """Extend those of the leases that their tokens still have."""

    def release(self, leases: Leases) -> None: ...

    def append(
        self,
        conversation_id: str,
        token: str,
        position: int,
        records: Sequence[str],
        summary: Summary,
    ) -> None: ...

    def read(self, conversation_id: str, start: int) -> list[Row]:
        """The record count, data and checksum for each record, or one row with the count alone."""

    def conversations(
        self, status: str | None, search: bytes, limit: int, offset: int
    ) -> list[Row]:
        """The fields of `ConversationInfo`, with times in seconds since 1970."""

    def approvals(self) -> list[Row]:
        """The `approvals` column, wherever it is not null."""

    def delete(self, conversation_id: str, token: str) -> None: ...

    def close(self) -> None: ...


def check_version(version: int, where: str) -> None:
    if version != SCHEMA_VERSION:
        raise StoreError(
            f"{where} has version {version} of the store's schema, and this release knows only "
            f"version {SCHEMA_VERSION}. {upgrade_advice()}"
        )


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def summary_columns(conversation_id: str, summary: Summary) -> dict[str, Any]:
    approvals = [asdict(approval) for approval in summary.approvals]
    return {
        "agent": to_bytes(summary.agent),
        "status": summary.status,
        "title": to_bytes(summary.title),
        "searchable": to_bytes(searchable(conversation_id, summary.title)),
        "approvals": json.dumps(approvals, default=datetime.isoformat) if approvals else None,
    }


def record_rows(position: int, records: Sequence[str]) -> list[tuple[int, bytes, int]]:
    """The position, data and checksum of each record."""
    numbered = enumerate(map(to_bytes, records), position)
    return [(index, data, zlib.crc32(data, index)) for index, data in numbered]


def records_from(rows: Sequence[Row], start: int) -> list[str]:
    """Databases do not notice every kind of damage, so a `ValueError` reports what they miss."""
    count = rows[0][0] if rows else 0
    if start >= count:
        return []
    if len(rows) != count - start:
        raise ValueError("records are missing")
    for index, (_, data, checksum) in enumerate(rows, start):
        if not isinstance(data, bytes) or zlib.crc32(data, index) != checksum:
            raise ValueError(f"record {index} is not as it was written")
    return [to_text(data) for _, data, _ in rows]


def infos_from(rows: Iterable[Row]) -> list[ConversationInfo]:
    return [
        ConversationInfo(
            id=conversation_id,
            agent=to_text(agent),
            status=status,
            title=to_text(title),
            record_count=count,
            created_at=datetime.fromtimestamp(created, UTC),
            updated_at=datetime.fromtimestamp(updated, UTC),
        )
        for conversation_id, agent, status, title, count, created, updated in rows
    ]


def approvals_from(rows: Iterable[Row]) -> list[PendingApproval]:
    return [_approval(**fields) for (column,) in rows for fields in json.loads(column)]


def _approval(requested_at: str, expires_at: str | None, **texts: str) -> PendingApproval:
    return PendingApproval(
        requested_at=datetime.fromisoformat(requested_at),
        expires_at=datetime.fromisoformat(expires_at) if expires_at else None,
        **texts,
    )
