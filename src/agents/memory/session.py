"""What `Runner` needs of a session."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol, TypeAlias, runtime_checkable

from agents._core.util import MaybeAwaitable, uninterrupted
from agents.items import TResponseInputItem
from agents.memory.session_settings import SessionSettings

__all__ = ["Session", "SessionABC", "SessionInputCallback", "await_session_mutation"]

SessionInputCallback: TypeAlias = Callable[
    [list[TResponseInputItem], list[TResponseInputItem]], MaybeAwaitable[list[TResponseInputItem]]
]
"""Given a session's history and a run's new input, returns what the model is shown."""

await_session_mutation = uninterrupted
"""Wrap a session's write in this, so that cancelling the run cannot leave it half done."""


@runtime_checkable
class Session(Protocol):
    """A conversation's history. Any object with these members will do.

    What a handoff filter left in view is saved in the `provider_data` of an item, so keep that.
    """

    session_id: str
    session_settings: SessionSettings | None = None

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, or all of them, the oldest first."""
        ...

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Add items at the end."""
        ...

    async def pop_item(self) -> TResponseInputItem | None:
        """Remove the latest item and return it, or return None if there is none."""
        ...

    async def clear_session(self) -> None:
        """Remove every item."""
        ...


class SessionABC(ABC):
    """A base class for a `Session`, which refuses a subclass that lacks a method."""

    session_id: str
    session_settings: SessionSettings | None = None

    @abstractmethod
    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]: ...

    @abstractmethod
    async def add_items(self, items: list[TResponseInputItem]) -> None: ...

    @abstractmethod
    async def pop_item(self) -> TResponseInputItem | None: ...

    @abstractmethod
    async def clear_session(self) -> None: ...
