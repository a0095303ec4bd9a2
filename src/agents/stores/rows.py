"""How records, summaries and snapshots become a database's rows, and come back.

Text is stored as UTF-8 bytes, because a database's own text type refuses some of what a user or
a model can write: NUL, and half of a surrogate pair. Text that is only looked up is stored as a
digest, which fits in an index whatever its length.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from agents.stores.summary import ConversationInfo, PendingApproval, Snapshot, Summary, searchable

Row: TypeAlias = Sequence[Any]

APPROVAL = "approval"
_EPOCH = datetime.fromtimestamp(0, UTC)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def digest(text: str) -> bytes:
    return hashlib.sha256(to_bytes(text)).digest()


def microseconds(moment: datetime | None) -> int | None:
    """Since 1970. Unlike a float, it keeps the order of any two moments."""
    return None if moment is None else (moment - _EPOCH) // timedelta(microseconds=1)


def summary_columns(conversation_id: str, summary: Summary, waits: Sequence[Row]) -> dict[str, Any]:
    return {
        "agent": to_bytes(summary.agent),
        "status": summary.status,
        "title": to_bytes(summary.title),
        "searchable": to_bytes(searchable(conversation_id, summary.title)),
        "error_code": None if summary.error_code is None else to_bytes(summary.error_code),
        "reason": None if summary.reason is None else to_bytes(summary.reason),
        "has_open_calls": bool(summary.has_open_calls),
        "team": digest(summary.team),
        "due_at": microseconds(summary.due_at),
        # So that an append can leave unchanged waits alone.
        "waits_digest": digest(json.dumps(waits)).hex() if waits else None,
    }


def wait_rows(approvals: Iterable[PendingApproval]) -> list[Row]:
    """The position, kind, time of asking, time of expiry and data of each wait."""
    return [
        (
            position,
            APPROVAL,
            microseconds(approval.requested_at),
            microseconds(approval.expires_at),
            json.dumps(asdict(approval), default=datetime.isoformat),
        )
        for position, approval in enumerate(approvals)
    ]


def approval_from(fields: dict[str, Any]) -> PendingApproval:
    for name in ("requested_at", "expires_at"):
        fields[name] = fields.get(name) and datetime.fromisoformat(fields[name])
    return PendingApproval(**fields)


def record_rows(position: int, records: Sequence[str]) -> list[tuple[int, bytes, int]]:
    """The position, data and checksum of each record."""
    numbered = enumerate(map(to_bytes, records), position)
    return [(index, data, zlib.crc32(data, index)) for index, data in numbered]


def records_from(rows: Sequence[Row], start: int, stop: int) -> list[str]:
    """Databases do not notice every kind of damage, so a `ValueError` reports what they miss.

    Each row has the log's length, and a record's data and checksum.
    """
    stop = min(stop, rows[0][0] if rows else 0)
    if start >= stop:
        return []
    if len(rows) != stop - start:
        raise ValueError("records are missing")
    for index, (_, data, checksum) in enumerate(rows, start):
        if not _is_sound(index, data, checksum):
            raise ValueError(f"record {index} is not as it was written")
    return [to_text(data) for _, data, _ in rows]


def snapshot_columns(snapshot: Snapshot) -> dict[str, Any]:
    [(position, data, checksum)] = record_rows(snapshot.position, [snapshot.text])
    return {"position": position, "data": data, "checksum": checksum}


def snapshot_from(row: Row, length: int) -> Snapshot | None:
    """None if it is damaged, or is of more records than the log has."""
    position, data, checksum = row
    if isinstance(position, int) and position <= length and _is_sound(position, data, checksum):
        return Snapshot(position, to_text(data))
    return None


def _is_sound(position: int, data: object, checksum: object) -> bool:
    return isinstance(data, bytes) and zlib.crc32(data, position) == checksum


def info_from(row: Row) -> ConversationInfo:
    id, agent, status, title, count, created, updated, code, reason, is_open, has_writer = row
    return ConversationInfo(
        id=id,
        agent=to_text(agent),
        status=status,
        title=to_text(title),
        record_count=count,
        created_at=datetime.fromtimestamp(created, UTC),
        updated_at=datetime.fromtimestamp(updated, UTC),
        error_code=None if code is None else to_text(code),
        reason=None if reason is None else to_text(reason),
        has_writer=bool(has_writer),
        in_doubt=bool(is_open and not has_writer),
    )
