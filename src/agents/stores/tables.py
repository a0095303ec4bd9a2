"""The blocking operations that a database must offer, and the queries that all of them share."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeAlias, TypeVar

from agents._core.util import logger
from agents.exceptions import StoreError
from agents.stores.keys import Keys
from agents.stores.rows import (
    KINDS,
    Row,
    digest,
    info_from,
    microseconds,
    records_from,
    snapshot_from,
    to_bytes,
    wait_from,
)
from agents.stores.summary import (
    MAX_COUNT,
    Append,
    ConversationInfo,
    Grant,
    Match,
    Snapshot,
    Tail,
    Waiting,
    exact_matches,
)

T = TypeVar("T")
Leases: TypeAlias = Mapping[str, str]
"""The id of the conversation that each token is for."""
Rewrite: TypeAlias = tuple[dict[str, Any], dict[str, Any]]
"""A row's key with the fingerprint of its encrypted column, and the columns to set."""

FINGERPRINT_BYTES = 32
"""So much of a value holds its random nonce, and so tells whether it has been replaced."""

_HAS_WRITER = """EXISTS (SELECT 1 FROM {p}claims
    WHERE conversation_id = id AND expires_at > {clock})"""
_INFO = f"""SELECT id, agent, status, title, record_count, {{created}}, {{updated}},
    error_code, reason, has_open_calls, {_HAS_WRITER},
    owner, tenant, metadata, queue, queued_at, taken_by FROM {{p}}conversations"""
_WAITS = "SELECT requested_at, conversation_id, position, data FROM {p}waits WHERE kind = :kind"
_PAGE = "LIMIT :limit OFFSET :offset"


class Tables(ABC):
    """Each write is one transaction. Any thread may call any method.

    In a query, `:name` is a value and `{name}` is what the databases spell differently.
    """

    def __init__(self, keys: Keys) -> None:
        self.keys = keys

    def run_queued(self, queued_at: float, work: Callable[[], T]) -> T:
        """Run calls to these methods that have waited for a thread since a monotonic time."""
        return work()

    def read(self, conversation_id: str, start: int, stop: int) -> list[str]:
        rows = self.select(
            """SELECT record_count, data, checksum FROM {p}conversations LEFT JOIN {p}records
                ON conversation_id = id AND position >= :start AND position < :stop
            WHERE id = :id ORDER BY position""",
            id=conversation_id,
            start=start,
            stop=stop,
        )
        return records_from(self.keys, conversation_id, rows, start, stop)

    def read_latest(self, conversation_id: str) -> tuple[Snapshot | None, list[str]]:
        # With both bounds, PostgreSQL uses the index even for a log that is most of the table.
        rows = self.select(
            """SELECT -1, record_count, position, data, checksum
            FROM {p}conversations LEFT JOIN {p}snapshots ON conversation_id = id WHERE id = :id
            UNION ALL
            SELECT position, NULL, NULL, data, checksum FROM {p}records WHERE conversation_id = :id
                AND position >= coalesce(
                    (SELECT position FROM {p}snapshots WHERE conversation_id = :id), 0)
                AND position < (SELECT record_count FROM {p}conversations WHERE id = :id)
            ORDER BY 1""",
            id=conversation_id,
        )
        if not rows:
            return None, []
        (_, length, *saved), *after = rows
        snapshot = snapshot_from(self.keys, conversation_id, saved, length)
        if saved[0] is not None and not snapshot:
            return None, self.read(conversation_id, 0, length)
        records = [(length, *row[3:]) for row in after] or [(length, None, None)]
        return snapshot, records_from(
            self.keys, conversation_id, records, snapshot.position if snapshot else 0, length
        )

    def read_tail(self, conversation_id: str, start: int) -> Tail:
        """With a `start` of 0, from the snapshot if there is one."""
        if start:
            return Tail(start, self.read(conversation_id, start, MAX_COUNT))
        snapshot, records = self.read_latest(conversation_id)
        return Tail(snapshot.position if snapshot else 0, records, snapshot)

    def give_up(self, leases: Leases) -> None:
        """The writer's work is committed, or it has an error of its own, so this never raises."""
        try:
            self.release(leases)
        except StoreError as error:
            logger.warning("A claim was not released, and will lapse instead: %s", error)

    def find_message(self, conversation_id: str, message_id: str) -> int | None:
        rows = self.select(
            "SELECT position FROM {p}messages WHERE conversation_id = :id AND digest = :digest",
            id=conversation_id,
            digest=digest(message_id),
        )
        return rows[0][0] if rows else None

    def info(self, conversation_id: str) -> ConversationInfo | None:
        rows = self.select(f"{_INFO} WHERE id = :id", id=conversation_id)
        return info_from(self.keys, rows[0]) if rows else None

    def conversations(
        self, status: str | None, search: str, in_doubt: bool, match: Match, limit: int, offset: int
    ) -> list[ConversationInfo]:
        # Only the conditions that apply, so that the database picks the index for them.
        conditions = ["{found} > 0", *_equal(match, by_index=not in_doubt)]
        if in_doubt:
            conditions.append(f"has_open_calls AND NOT {_HAS_WRITER}")
        if status:
            # These leave few, so the expression keeps the database off the index of statuses.
            are_few = in_doubt or "owner" in match or "taken_by" in match
            conditions.append("status || '' = :status" if are_few else "status = :status")
        rows = self.select(
            f"{_INFO} WHERE {' AND '.join(conditions)} ORDER BY updated_at DESC, id DESC {_PAGE}",
            status=status,
            search=to_bytes(search),
            limit=limit,
            offset=offset,
            **_values(match),
        )
        return [info_from(self.keys, row) for row in rows]

    def queue(self, match: Match, limit: int, offset: int) -> list[ConversationInfo]:
        # A fork can be with a human, but has no place in a queue.
        waiting = "status || '' = 'with_human' AND taken_by IS NULL AND queued_at IS NOT NULL"
        conditions = [waiting, *_equal(match)]
        rows = self.select(
            f"{_INFO} WHERE {' AND '.join(conditions)} ORDER BY queued_at, id {_PAGE}",
            limit=limit,
            offset=offset,
            **_values(match),
        )
        return [info_from(self.keys, row) for row in rows]

    def waits(
        self, kind: type[Waiting], id: str | None, match: Match, limit: int, offset: int
    ) -> list[Waiting]:
        conditions: list[str] = _equal(match, by_index=id is None)
        if id is not None:
            conditions.append("conversation_id = :id")
        if conditions:
            query = " AND ".join([_WAITS, *conditions, "coalesce(expires_at > :now, TRUE)"])
        else:
            # Each half has an index, and neither leads past a wait that has expired.
            query = f"""SELECT * FROM
                ({_WAITS} AND expires_at IS NULL ORDER BY 1, 2, 3 LIMIT :stop) AS lasting
                UNION ALL {_WAITS} AND expires_at > :now"""
        rows = self.select(
            f"{query} ORDER BY 1, 2, 3 {_PAGE}",
            kind=KINDS[kind],
            id=id,
            stop=min(offset + limit, 2**63 - 1),
            now=microseconds(datetime.now(UTC)),
            limit=limit,
            offset=offset,
            **_values(match),
        )
        return [wait_from(kind, json.loads(self.keys.decrypt(id, data))) for _, id, _, data in rows]

    def due(self, team: str, limit: int) -> list[str]:
        rows = self.select(
            f"""SELECT id FROM {{p}}conversations
            WHERE team = :team AND due_at <= :now AND NOT has_open_calls AND NOT {_HAS_WRITER}
            ORDER BY due_at, id LIMIT :limit""",
            team=digest(team),
            now=microseconds(datetime.now(UTC)),
            limit=limit,
        )
        return [conversation_id for (conversation_id,) in rows]

    def owned(self, owner: str, tenant: str | None, only: str | None) -> list[str]:
        match = exact_matches(owner=owner, tenant=tenant) | {"tenant": tenant}
        conditions = _equal(match, by_index=only is None)
        if only is not None:
            conditions.append("id = :id")
        query = f"SELECT id FROM {{p}}conversations WHERE {' AND '.join(conditions)}"
        return [id for (id,) in self.select(query, id=only, **_values(match))]

    def unused(self, before: float, limit: int, claimed: str | None) -> list[str]:
        rows = self.select(
            f"""SELECT id FROM {{p}}conversations
            WHERE updated_at < {{moment}}(:before) AND status <> 'with_human'
                AND NOT has_open_calls AND due_at IS NULL
                AND {f"NOT {_HAS_WRITER}" if claimed is None else "id = :id"}
                AND NOT EXISTS (SELECT 1 FROM {{p}}waits
                    WHERE conversation_id = id AND coalesce(expires_at > :now, TRUE))
                AND NOT EXISTS (SELECT 1 FROM {{p}}letters
                    WHERE conversation_id = id AND {{is_unread}})
            ORDER BY updated_at LIMIT :limit""",
            before=before,
            id=claimed,
            now=microseconds(datetime.now(UTC)),
            limit=limit,
        )
        return [id for (id,) in rows]

    def ledger(self) -> str:
        return str(self.select("SELECT ledger FROM {p}keys")[0][0])

    def change_ledger(self, change: Callable[[str], str]) -> str:
        while True:
            old = self.ledger()
            new = change(old)
            if new == old or self._swap_ledger(old, new):
                return new

    @abstractmethod
    def _swap_ledger(self, old: str, new: str) -> bool:
        """Replace it if it is `old`, after every write that has seen `old` has ended."""

    @abstractmethod
    def rewrite(self, table: str, encrypted: str, rows: Sequence[Rewrite]) -> None:
        """Change those of the rows whose `encrypted` column has not been replaced."""

    @abstractmethod
    def acquire(self, conversation_id: str, token: str) -> Grant | None:
        """Take the lease, unless another token has it and it has not run out."""

    @abstractmethod
    def renew(self, leases: Leases) -> None:
        """Extend those of the leases that their tokens still have."""

    @abstractmethod
    def release(self, leases: Leases) -> None: ...

    @abstractmethod
    def append(self, conversation_id: str, token: str, append: Append) -> None: ...

    @abstractmethod
    def save_snapshot(
        self, conversation_id: str, token: str, snapshot: Snapshot, messages: Mapping[str, int]
    ) -> None: ...

    @abstractmethod
    def post(self, conversation_id: str, letter_id: str, text: str) -> None: ...

    @abstractmethod
    def retract(self, conversation_id: str, letter_id: str) -> bool: ...

    @abstractmethod
    def take_mail(self, conversation_id: str, token: str) -> list[str]: ...

    @abstractmethod
    def with_mail(self, conversation_ids: Sequence[str]) -> list[str]:
        """Those of the conversations for which a letter waits."""

    @abstractmethod
    def delete(self, conversation_id: str, token: str) -> None: ...

    @abstractmethod
    def annotate(self, rows: Sequence[dict[str, Any]], keep: int | None) -> None:
        """Write those of the `annotation_rows` that have no conversation or a stored one."""

    @abstractmethod
    def remove_annotations(self, collection: str, digests: Sequence[bytes]) -> None: ...

    @abstractmethod
    def remove(self, statement: str, **values: Any) -> None:
        """Run a DELETE that needs neither a claim nor the keys."""

    @abstractmethod
    def scrub(self) -> None:
        """Clear away what is left of deleted and replaced rows, as far as a client can."""

    @abstractmethod
    def check(self) -> None:
        """Commit a write to disk."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def select(self, query: str, **values: Any) -> list[Row]: ...


def _equal(match: Match, *, by_index: bool = True) -> list[str]:
    """Only the first can use an index: SQLite does not know which narrows a listing most."""
    conditions = [
        f"{{unindexed}}{name} {'IS NULL' if value is None else f'= :{name}'}"
        for name, value in match.items()
    ]
    if by_index and match and match[name := next(iter(match))] is not None:
        conditions[0] = f"{name} IS NOT NULL AND {{key}}({name}) = {{key}}(:{name})"
    return conditions


def _values(match: Match) -> dict[str, bytes]:
    return {name: to_bytes(value) for name, value in match.items() if value is not None}
