"""A store that lasts as long as the object does."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime

from agents.stores.base import Store, wrong_position
from agents.stores.summary import ConversationInfo, PendingApproval, Status, Summary, searchable


@dataclass(slots=True)
class _Conversation:
    records: list[str]
    info: ConversationInfo
    approvals: tuple[PendingApproval, ...]


class MemoryStore(Store):
    """Keeps conversations in this process's memory."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._kept: dict[str, _Conversation] = {}  # In the order of their last write.

    def __repr__(self) -> str:
        return "MemoryStore()"

    def _exclusive(self, conversation_id: str, deadline: float) -> AbstractAsyncContextManager[str]:
        return nullcontext("")  # No other store object can reach these conversations.

    async def _append(
        self,
        conversation_id: str,
        token: str,
        position: int,
        records: Sequence[str],
        summary: Summary,
    ) -> None:
        with self._lock:
            before = self._kept.get(conversation_id)
            log = before.records if before else []
            if position != len(log):
                raise wrong_position(conversation_id, position, len(log))
            log.extend(records)
            if not log:
                return
            now = datetime.now(UTC)
            info = ConversationInfo(
                id=conversation_id,
                agent=summary.agent,
                status=summary.status,
                title=summary.title,
                record_count=len(log),
                created_at=before.info.created_at if before else now,
                updated_at=now,
            )
            self._kept.pop(conversation_id, None)
            self._kept[conversation_id] = _Conversation(log, info, tuple(summary.approvals))

    async def _read(self, conversation_id: str, start: int) -> list[str]:
        with self._lock:
            kept = self._kept.get(conversation_id)
            return kept.records[start:] if kept else []

    async def _conversations(
        self, status: Status | None, search: str, limit: int, offset: int
    ) -> list[ConversationInfo]:
        with self._lock:
            infos = [kept.info for kept in reversed(self._kept.values())]
        found = [
            info
            for info in infos
            if status in (None, info.status) and search in searchable(info.id, info.title)
        ]
        return found[offset : offset + limit]

    async def _approvals(self) -> list[PendingApproval]:
        with self._lock:
            return [approval for kept in self._kept.values() for approval in kept.approvals]

    async def _delete(self, conversation_id: str, token: str) -> None:
        with self._lock:
            self._kept.pop(conversation_id, None)
