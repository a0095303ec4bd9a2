"""A store that lasts as long as the object does."""

from __future__ import annotations

import json
import threading
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

from agents.stores.annotation import Annotation, Encoded, Selection
from agents.stores.base import Store, wrong_position
from agents.stores.memory_annotations import MemoryAnnotations
from agents.stores.summary import (
    Append,
    ConversationInfo,
    DeferredCall,
    Grant,
    Match,
    PendingApproval,
    Snapshot,
    Status,
    Summary,
    Waiting,
    metadata_text,
    searchable,
    unexpired,
)


@dataclass(slots=True)
class _Conversation:
    summary: Summary
    created_at: datetime
    updated_at: datetime
    metadata: str | None = None
    records: list[str] = field(default_factory=list)
    snapshot: Snapshot | None = None
    messages: dict[str, int] = field(default_factory=dict)


class MemoryStore(Store):
    """Keeps conversations in this process's memory."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._kept: dict[str, _Conversation] = {}  # In the order of their last write.
        self._waiting: dict[str, list[PendingApproval | DeferredCall]] = {}
        self._due_at: dict[str, datetime] = {}
        self._mail: dict[str, dict[str, str]] = {}
        self._claimed: set[str] = set()
        self._annotated = MemoryAnnotations()

    def __repr__(self) -> str:
        return "MemoryStore()"

    @asynccontextmanager
    async def _exclusive(
        self, conversation_id: str, deadline: float, read_from: int | None
    ) -> AsyncIterator[Grant]:
        self._claimed.add(conversation_id)  # No other store object can reach these conversations.
        try:
            yield Grant("", bool(self._mail.get(conversation_id)))
        finally:
            self._claimed.discard(conversation_id)

    async def _append(self, conversation_id: str, token: str, append: Append) -> None:
        position, records, summary, rewrites, _ = append
        metadata = metadata_text(summary.metadata)
        with self._lock:
            now = datetime.now(UTC)
            kept = self._kept.get(conversation_id) or _Conversation(summary, now, now)
            if position != len(kept.records):
                raise wrong_position(conversation_id, position, len(kept.records))
            for index, record in rewrites.items():
                kept.records[index] = record
            kept.records.extend(records)
            if not kept.records:
                return
            kept.summary, kept.metadata, kept.updated_at = summary, metadata, now
            self._forget(conversation_id)
            self._kept[conversation_id] = kept
            if summary.approvals or summary.deferred:
                self._waiting[conversation_id] = [*summary.approvals, *deepcopy(summary.deferred)]
            if summary.due_at and not summary.has_open_calls:
                self._due_at[conversation_id] = summary.due_at

    async def _read(self, conversation_id: str, start: int, stop: int) -> list[str]:
        with self._lock:
            kept = self._kept.get(conversation_id)
            return kept.records[start:stop] if kept else []

    async def _info(self, conversation_id: str) -> ConversationInfo | None:
        with self._lock:
            return self._described(conversation_id) if conversation_id in self._kept else None

    async def _conversations(
        self,
        status: Status | None,
        search: str,
        in_doubt: bool,
        match: Match,
        limit: int,
        offset: int,
    ) -> list[ConversationInfo]:
        with self._lock:
            found = (
                info
                for info in map(self._described, self._matching(match))
                if status in (None, info.status)
                and (info.in_doubt or not in_doubt)
                and search in searchable(info.id, info.title)
            )
            return list(islice(islice(found, offset, None), limit))

    async def _queue(self, match: Match, limit: int, offset: int) -> list[ConversationInfo]:
        with self._lock:
            queued = sorted(
                (summary.queued_at, id)
                for id in self._matching(match)
                if (summary := self._kept[id].summary).status == "with_human"
                and summary.taken_by is None
                and summary.queued_at
            )
            return [self._described(id) for _, id in queued[offset : offset + limit]]

    async def _waits(
        self, kind: type[Waiting], id: str | None, match: Match, limit: int, offset: int
    ) -> list[Waiting]:
        live: list[Waiting] = []
        with self._lock:
            for waiter in self._waiting if id is None else self._waiting.keys() & {id}:
                summary = self._kept[waiter].summary
                live += [
                    call
                    for call in self._waiting[waiter]
                    if isinstance(call, kind)
                    and all(
                        getattr(call if name == "agent" else summary, name) == value
                        for name, value in match.items()
                    )
                ]
        live = sorted(unexpired(live), key=lambda each: (each.requested_at, each.conversation_id))
        return deepcopy(live[offset : offset + limit])

    async def _check(self) -> None:
        """Memory is always there."""

    async def _due(self, team: str, limit: int) -> list[str]:
        with self._lock:
            now = datetime.now(UTC)
            due = sorted(
                (at, id)
                for id, at in self._due_at.items()
                if at <= now and id not in self._claimed and self._kept[id].summary.team == team
            )
        return [id for _, id in due[:limit]]

    async def _read_latest(self, conversation_id: str) -> tuple[Snapshot | None, list[str]]:
        with self._lock:
            if not (kept := self._kept.get(conversation_id)):
                return None, []
            return kept.snapshot, kept.records[kept.snapshot.position if kept.snapshot else 0 :]

    async def _save_snapshot(
        self, conversation_id: str, token: str, snapshot: Snapshot, messages: Mapping[str, int]
    ) -> None:
        with self._lock:
            if kept := self._kept.get(conversation_id):
                kept.snapshot = snapshot
                kept.messages.update(messages)

    async def _find_message(self, conversation_id: str, message_id: str) -> int | None:
        with self._lock:
            kept = self._kept.get(conversation_id)
            return kept.messages.get(message_id) if kept else None

    async def _post(self, conversation_id: str, letter_id: str, text: str) -> None:
        with self._lock:
            self._mail.setdefault(conversation_id, {})[letter_id] = text

    async def _retract(self, conversation_id: str, letter_id: str) -> bool:
        with self._lock:
            letters = self._mail.get(conversation_id, {})
            was_there = letters.pop(letter_id, None) is not None
            if not letters:
                self._mail.pop(conversation_id, None)
            return was_there

    async def _take_mail(self, conversation_id: str, token: str) -> list[str]:
        with self._lock:
            return list(self._mail.pop(conversation_id, {}).values())

    async def _delete(self, conversation_id: str, token: str) -> None:
        with self._lock:
            self._forget(conversation_id)
            self._mail.pop(conversation_id, None)
            self._annotated.remove_conversation(conversation_id)

    async def _owned(self, owner: str, tenant: str | None, only: str | None = None) -> list[str]:
        with self._lock:
            return [
                id
                for id in self._among(only)
                if (summary := self._kept[id].summary).owner == owner and summary.tenant == tenant
            ]

    async def _unused(self, before: float, limit: int, claimed: str | None = None) -> list[str]:
        with self._lock:
            unused = (
                id
                for id in self._among(claimed)
                if (kept := self._kept[id]).updated_at.timestamp() < before
                and (id == claimed or id not in self._claimed)
                and kept.summary.status != "with_human"
                and not (kept.summary.has_open_calls or kept.summary.due_at or id in self._mail)
                and not unexpired(kept.summary.approvals)
                and not unexpired(kept.summary.deferred)
            )
            return list(islice(unused, limit))

    async def _annotate(self, encoded: Sequence[Encoded], keep: int | None) -> None:
        with self._lock:
            for annotation, data in encoded:
                if annotation.conversation_id is None or annotation.conversation_id in self._kept:
                    self._annotated.add(annotation, data)
            if keep is not None:
                for collection in {annotation.collection for annotation, _ in encoded}:
                    self._annotated.trim(collection, keep)

    async def _annotations(self, selection: Selection, limit: int, offset: int) -> list[Annotation]:
        with self._lock:
            return self._annotated.page(selection, limit, offset)

    async def _count_annotations(self, collection: str) -> int:
        with self._lock:
            return self._annotated.count(collection)

    async def _remove_annotations(self, collection: str, keys: Sequence[str]) -> None:
        with self._lock:
            for key in keys:
                self._annotated.remove(collection, key)

    async def _erase_annotations(self, owner: str, tenant: str | None) -> None:
        with self._lock:
            self._annotated.remove_if(lambda each: (each.owner, each.tenant) == (owner, tenant))

    async def _prune_annotations(self, before: float) -> None:
        with self._lock:
            self._annotated.remove_if(
                lambda each: each.conversation_id is None and each.at.timestamp() < before
            )

    async def _scrub(self) -> None:
        """Nothing refers to it any more."""

    def _among(self, only: str | None) -> Iterable[str]:
        return self._kept if only is None else self._kept.keys() & {only}

    def _forget(self, conversation_id: str) -> None:
        for table in (self._kept, self._waiting, self._due_at):
            table.pop(conversation_id, None)

    def _matching(self, match: Match) -> Iterator[str]:
        """Their ids, the last written first."""
        for id, kept in reversed(self._kept.items()):
            if all(getattr(kept.summary, name) == value for name, value in match.items()):
                yield id

    def _described(self, id: str) -> ConversationInfo:
        kept, has_writer = self._kept[id], id in self._claimed
        summary = kept.summary
        return ConversationInfo(
            id=id,
            agent=summary.agent,
            status=summary.status,
            title=summary.title,
            record_count=len(kept.records),
            created_at=kept.created_at,
            updated_at=kept.updated_at,
            error_code=summary.error_code,
            reason=summary.reason,
            has_writer=has_writer,
            in_doubt=summary.has_open_calls and not has_writer,
            owner=summary.owner,
            tenant=summary.tenant,
            metadata=json.loads(kept.metadata or "{}"),
            queue=summary.queue,
            queued_at=summary.queued_at,
            taken_by=summary.taken_by,
        )
