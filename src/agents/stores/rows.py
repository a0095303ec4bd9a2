"""How records, summaries and snapshots become a database's rows, and come back.

Text is stored as UTF-8 bytes, because a database's own text type refuses some of what a user or
a model can write: NUL, and half of a surrogate pair. Text that is only looked up is stored as a
digest, which fits in an index whatever its length.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from agents.stores.keys import Keys
from agents.stores.summary import (
    ConversationInfo,
    DeferredCall,
    PendingApproval,
    Snapshot,
    Summary,
    Waiting,
    metadata_text,
    searchable,
)

Row: TypeAlias = Sequence[Any]

KINDS = {PendingApproval: "approval", DeferredCall: "deferred"}
WAIT_COLUMNS = (
    "position",
    "kind",
    "requested_at",
    "expires_at",
    "owner",
    "tenant",
    "agent",
    "data",
)
_EPOCH = datetime.fromtimestamp(0, UTC)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def bytes_or_null(text: str | None) -> bytes | None:
    return None if text is None else to_bytes(text)


def text_or_none(data: bytes | None) -> str | None:
    return None if data is None else to_text(data)


def digest(text: str) -> bytes:
    return hashlib.sha256(to_bytes(text)).digest()


def microseconds(moment: datetime | None) -> int | None:
    """Since 1970. Unlike a float, it keeps the order of any two moments."""
    return None if moment is None else (moment - _EPOCH) // timedelta(microseconds=1)


def moment_from(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def summary_columns(keys: Keys, id: str, summary: Summary, waits: Sequence[Row]) -> dict[str, Any]:
    def encrypted(text: str | None) -> bytes | None:
        return None if text is None else keys.encrypt(id, to_bytes(text))

    return {
        "agent": to_bytes(summary.agent),
        "status": summary.status,
        "title": encrypted(summary.title),
        "searchable": to_bytes(searchable(id, "" if keys.first else summary.title)),
        "error_code": bytes_or_null(summary.error_code),
        "reason": encrypted(summary.reason),
        "has_open_calls": bool(summary.has_open_calls),
        "team": digest(summary.team),
        "due_at": microseconds(summary.due_at),
        "owner": bytes_or_null(summary.owner),
        "tenant": bytes_or_null(summary.tenant),
        "metadata": encrypted(metadata_text(summary.metadata)),
        "queue": bytes_or_null(summary.queue),
        "queued_at": microseconds(summary.queued_at),
        "taken_by": bytes_or_null(summary.taken_by),
        # So that an append can leave unchanged waits alone.
        "waits_digest": keys.digest(repr(waits).encode()).hex() if waits else None,
    }


def wait_rows(summary: Summary) -> list[Row]:
    """The `WAIT_COLUMNS` of each call that waits."""
    calls: list[PendingApproval | DeferredCall] = [*summary.approvals, *summary.deferred]
    return [
        (
            position,
            KINDS[type(call)],
            microseconds(call.requested_at),
            microseconds(call.expires_at),
            bytes_or_null(summary.owner),
            bytes_or_null(summary.tenant),
            to_bytes(call.agent),
            json.dumps(asdict(call), default=datetime.isoformat).encode(),
        )
        for position, call in enumerate(calls)
    ]


def encrypted_waits(keys: Keys, id: str, waits: Sequence[Row]) -> list[Row]:
    return [(*columns, keys.encrypt(id, data)) for *columns, data in waits]


def wait_from(kind: type[Waiting], fields: dict[str, Any]) -> Waiting:
    for name in ("requested_at", "expires_at"):
        fields[name] = fields.get(name) and datetime.fromisoformat(fields[name])
    return kind(**fields)


def record_rows(
    keys: Keys, id: str, position: int, records: Sequence[str]
) -> list[tuple[int, bytes, int]]:
    """The position, data and checksum of each record."""
    numbered = enumerate((keys.encrypt(id, to_bytes(record)) for record in records), position)
    return [(index, data, zlib.crc32(data, index)) for index, data in numbered]


def rewritten_rows(keys: Keys, id: str, records: Mapping[int, str]) -> list[tuple[int, bytes, int]]:
    return [record_rows(keys, id, index, [record])[0] for index, record in records.items()]


def records_from(keys: Keys, id: str, rows: Sequence[Row], start: int, stop: int) -> list[str]:
    """Databases do not notice every kind of damage, so a `ValueError` reports what they miss.

    Each row has the log's length, and a record's data and checksum.
    """
    stop = min(stop, rows[0][0] if rows else 0)
    if start >= stop:
        return []
    if len(rows) != stop - start:
        raise ValueError("records are missing")
    for index, (_, data, checksum) in enumerate(rows, start):
        if not is_sound(index, data, checksum):
            raise ValueError(f"record {index} is not as it was written")
    return [to_text(keys.decrypt(id, data)) for _, data, _ in rows]


def snapshot_columns(keys: Keys, id: str, snapshot: Snapshot) -> dict[str, Any]:
    [(position, data, checksum)] = record_rows(keys, id, snapshot.position, [snapshot.text])
    return {"position": position, "data": data, "checksum": checksum}


def snapshot_from(keys: Keys, id: str, row: Row, length: int) -> Snapshot | None:
    """None if it is damaged, or is of more records than the log has."""
    position, data, checksum = row
    if isinstance(position, int) and position <= length and is_sound(position, data, checksum):
        return Snapshot(position, to_text(keys.decrypt(id, data)))
    return None


def is_sound(position: int, data: object, checksum: object) -> bool:
    return isinstance(data, bytes) and zlib.crc32(data, position) == checksum


def info_from(keys: Keys, row: Row) -> ConversationInfo:
    id, agent, status, title, count, created, updated, code, reason, is_open, has_writer = row[:11]
    owner, tenant, metadata, queue, queued_at, taken_by = row[11:]
    title, reason, metadata = (
        each and keys.decrypt(id, each) for each in (title, reason, metadata)
    )
    return ConversationInfo(
        id=id,
        agent=to_text(agent),
        status=status,
        title=to_text(title),
        record_count=count,
        created_at=datetime.fromtimestamp(created, UTC),
        updated_at=datetime.fromtimestamp(updated, UTC),
        error_code=text_or_none(code),
        reason=text_or_none(reason),
        has_writer=bool(has_writer),
        in_doubt=bool(is_open and not has_writer),
        owner=text_or_none(owner),
        tenant=text_or_none(tenant),
        metadata=json.loads(text_or_none(metadata) or "{}"),
        queue=text_or_none(queue),
        queued_at=None if queued_at is None else moment_from(queued_at),
        taken_by=text_or_none(taken_by),
    )
