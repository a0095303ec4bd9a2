"""Policies that keep the model's view of a long conversation within its context."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

from agents.exceptions import UserError
from agents.history import Exchange, History
from agents.messages import (
    Content,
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
_MIN_CUT_TOKENS = 100
_CUT = "\n[Cut short, to fit in the model's context.]"


class HistoryPolicy(ABC):
    """Consulted before each model call: `RunConfig(history_policy=)`."""

    @abstractmethod
    async def shorten(self, history: History, summarise: Summariser) -> Sequence[Item] | None:
        """What the model is to see from now on, or None to leave the history as it is."""


@dataclass(frozen=True)
class Window(HistoryPolicy):
    """Drops the oldest turns once the history passes `max_tokens`.

    It cuts down to half that size, so that the provider's prompt cache holds between cuts. System
    messages, the user's latest message and the latest exchange always stay. If even they do not
    fit, the longest of the last two are cut short, and say so.
    """

    max_tokens: int
    """By a cautious estimate. Instructions, tool definitions and the reply come on top.

    A token is taken to be 3 bytes, and an image or a file 1,000 tokens.
    """

    def __post_init__(self) -> None:
        if not isinstance(self.max_tokens, int) or self.max_tokens < 1:
            raise UserError(f"max_tokens is a positive whole number, not {self.max_tokens!r}.")

    async def shorten(self, history: History, summarise: Summariser) -> Sequence[Item] | None:
        dropped, kept = self._split(history.exchanges)
        fitted = _fitted(kept, self.max_tokens)
        return fitted if dropped or fitted != kept else None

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
        if all(map(is_note, dropped)):  # There is nothing to summarise but the last summary.
            whole = list(history) if kept else []
            return fitted if (fitted := _fitted(whole, self.max_tokens)) != whole else None
        words = max(self.max_tokens // 10, 20)
        instructions = f"{self.instructions} Use at most {words} words."
        summary = await summarise(instructions, _fitted(dropped, self.max_tokens), self.model)
        so_far = note(f"Summary of the conversation so far:\n{summary}")
        standing = [item for item in kept if _is_standing(item)]
        rest = (item for item in kept if not _is_standing(item))
        return _fitted([*standing, so_far, *rest], self.max_tokens)


def _fitted(items: list[Item], max_tokens: int) -> list[Item]:
    """The items, with the longest cut to one length at which all of them fit."""
    sizes = [_tokens(item) for item in items if _may_cut(item)]
    room = max_tokens - sum(_tokens(item) for item in items if not _may_cut(item))
    for number, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - number)):
            share = max(share, _MIN_CUT_TOKENS)
            return [_cut(i, share) if _may_cut(i) and _tokens(i) > share else i for i in items]
        room -= size
    return items


def _may_cut(item: Item) -> bool:
    return isinstance(item, Message | ToolCall | ToolResult) and not _is_standing(item)


def _cut(item: Item, tokens: int) -> Item:
    match item:
        case ToolResult(_, output):
            return replace(item, output=_start_of(output, tokens))
        case ToolCall():
            return replace(item, arguments="{}")  # Part of them would not be JSON.
        case Message(_, content):
            return replace(item, content=_start_of(content, tokens))
    return item


def _start_of(content: Content, tokens: int) -> Content:
    room = tokens - _TOKENS_PER_ITEM - len(_CUT) // _BYTES_PER_TOKEN - 1
    attached = [] if isinstance(content, str) else [part for part in content if "text" not in part]
    del attached[(room - _MIN_CUT_TOKENS // 2) // _TOKENS_PER_ATTACHMENT :]
    size = (room - len(attached) * _TOKENS_PER_ATTACHMENT) * _BYTES_PER_TOKEN
    text = text_of(content).encode(errors="replace")[:size].decode(errors="ignore") + _CUT
    return [{"type": "input_text", "text": text}, *attached] if attached else text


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
