"""What each kind of store implements. `Store` has checked the arguments."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager

from agents.stores.summary import (
    Append,
    ConversationInfo,
    Grant,
    Match,
    Snapshot,
    Status,
    Waiting,
)


class Backend(ABC):
    @abstractmethod
    def _exclusive(
        self, conversation_id: str, deadline: float, read_from: int | None
    ) -> AbstractAsyncContextManager[Grant]:
        """Keep other store objects' writers out. Read the tail only if that saves a wait."""

    @abstractmethod
    async def _append(self, conversation_id: str, token: str, append: Append) -> None: ...

    @abstractmethod
    async def _read(self, conversation_id: str, start: int, stop: int) -> list[str]: ...

    @abstractmethod
    async def _info(self, conversation_id: str) -> ConversationInfo | None: ...

    @abstractmethod
    async def _conversations(
        self,
        status: Status | None,
        search: str,
        in_doubt: bool,
        match: Match,
        limit: int,
        offset: int,
    ) -> list[ConversationInfo]: ...

    @abstractmethod
    async def _queue(self, match: Match, limit: int, offset: int) -> list[ConversationInfo]: ...

    @abstractmethod
    async def _waits(
        self, kind: type[Waiting], id: str | None, match: Match, limit: int, offset: int
    ) -> list[Waiting]:
        """By the time of asking, then by conversation, then in the summary's order."""

    @abstractmethod
    async def _check(self) -> None: ...

    @abstractmethod
    async def _due(self, team: str, limit: int) -> list[str]:
        """The longest due first."""

    @abstractmethod
    async def _read_latest(self, conversation_id: str) -> tuple[Snapshot | None, list[str]]: ...

    @abstractmethod
    async def _save_snapshot(
        self, conversation_id: str, token: str, snapshot: Snapshot, messages: Mapping[str, int]
    ) -> None: ...

    @abstractmethod
    async def _find_message(self, conversation_id: str, message_id: str) -> int | None: ...

    @abstractmethod
    async def _post(self, conversation_id: str, letter_id: str, text: str) -> None: ...

    @abstractmethod
    async def _retract(self, conversation_id: str, letter_id: str) -> bool: ...

    @abstractmethod
    async def _take_mail(self, conversation_id: str, token: str) -> list[str]: ...

    @abstractmethod
    async def _delete(self, conversation_id: str, token: str) -> None: ...

    @abstractmethod
    async def _owned(self, owner: str, tenant: str | None, only: str | None = None) -> list[str]:
        """The ids of an owner's conversations, in that tenant or in none."""

    @abstractmethod
    async def _unused(self, before: float, limit: int, claimed: str | None = None) -> list[str]:
        """The ids that may be pruned: of all with no writer, or of the one that is claimed."""

    @abstractmethod
    async def _scrub(self) -> None:
        """Clear away what is left of deleted data, as far as the store can."""
