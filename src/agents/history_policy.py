"""Policies that keep the model's view of a long conversation within its context."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from agents.exceptions import UserError
from agents.history import Exchange, History
from agents.messages import (
    Item,
    Message,
    ToolCall,
    ToolResult,
    is_from_user,
    is_note,
    note,
    text_of,
)

if TYPE_CHECKING:
    from agents.models.interface import Model

__all__ = ["HistoryPolicy", "RollingSummary", "Window"]

Summariser: TypeAlias = Callable[[str, Iterable[Item], "str | Model | None"], Awaitable[str]]
"""Asks a model, by default the active agent's, to follow instructions about some items."""

_BYTES_PER_TOKEN = 3
_TOKENS_PER_ITEM = 8
_TOKENS_PER_ATTACHMENT = 1_000


class HistoryPolicy(ABC):
    """Consulted before each model call: `RunConfig(history_policy=)`."""

    @abstractmethod
    async def shorten(self, history: History, summarise: Summariser) -> Sequence[Item] | None:
        """What the model is to see from now on, or None to leave the history as it is."""


@dataclass(frozen=True)
class Window(HistoryPolicy):
    """Drops the oldest turns once the history passes `max_tokens`.

    It cuts down to half that size, so that the provider's prompt cache holds between cuts. System
    messages, the user's latest message and the latest exchange always stay.
    """

    max_tokens: int
    """By a cautious estimate. Instructions, tool definitions and the reply come on top."""

    def __post_init__(self) -> None:
        if not isinstance(self.max_tokens, int) or self.max_tokens < 1:
            raise UserError(f"max_tokens is a positive whole number, not {self.max_tokens!r}.")

    async def shorten(self, history: History, summarise: Summariser) -> Sequence[Item] | None:
        dropped, kept = self._split(history.exchanges)
        return kept if dropped else None

    def _split(self, exchanges: Sequence[Exchange]) -> tuple[list[Item], list[Item]]:
        sizes = [sum(map(_tokens, exchange.items)) for exchange in exchanges]
        if sum(sizes) <= self.max_tokens:
            return [], []
        turns = [i for i, exchange in enumerate(exchanges) if is_from_user(exchange.items[0])]
        pinned = {i for i, exchange in enumerate(exchanges) if _is_standing(exchange.items[0])}
        pinned.update(turns[-1:])
        room = self.max_tokens // 2 - sum(sizes[i] for i in pinned)
        cut = len(exchanges)
        while cut and (cut == len(exchanges) or cut - 1 in pinned or sizes[cut - 1] <= room):
            cut -= 1
            room -= 0 if cut in pinned else sizes[cut]
        # Some providers want a history to begin with the user.
        cut = next((turn for turn in turns if turn >= cut), cut)
        dropped: list[Item] = []
        kept: list[Item] = []
        for index, exchange in enumerate(exchanges):
            (kept if index >= cut or index in pinned else dropped).extend(exchange.items)
        return dropped, kept


@dataclass(frozen=True)
class RollingSummary(Window):
    """A `Window` that puts a model's summary in place of what it drops."""

    model: str | Model | None = None
    """Writes the summary. By default, the active agent's model does."""

    instructions: str = (
        "Summarise this conversation for the assistant who will carry it on. Keep what the user "
        "wants, names, numbers and ids, what was decided, and every action already taken."
    )

    async def shorten(self, history: History, summarise: Summariser) -> Sequence[Item] | None:
        dropped, kept = self._split(history.exchanges)
        if all(map(is_note, dropped)):
            return None  # There is nothing to summarise but the last summary.
        words = max(self.max_tokens // 10, 20)
        summary = await summarise(
            f"{self.instructions} Use at most {words} words.", dropped, self.model
        )
        so_far = note(f"Summary of the conversation so far:\n{summary}")
        standing = [item for item in kept if _is_standing(item)]
        return [*standing, so_far, *(item for item in kept if not _is_standing(item))]


def _is_standing(item: Item) -> bool:
    return isinstance(item, Message) and item.role in ("system", "developer")


def _tokens(item: Item) -> int:
    match item:
        case Message(_, content) | ToolResult(_, content):
            attached = 0 if isinstance(content, str) else sum("text" not in p for p in content)
            text = text_of(content)
        case ToolCall(_, name, arguments):
            attached, text = 0, name + arguments
        case _:
            attached, text = 0, str(item.extra)
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return _TOKENS_PER_ITEM + size // _BYTES_PER_TOKEN + attached * _TOKENS_PER_ATTACHMENT
