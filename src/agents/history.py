"""The one place where a conversation is made valid for a provider.

Filters, windows, crashes and changes of model all damage histories. Whatever goes into a
`History` comes out with each call followed by its result, ids unique and legal, arguments valid
JSON, and nothing of one provider's shown to another.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from agents._core.names import legal_name
from agents.messages import (
    Item,
    Message,
    ProviderItem,
    Reasoning,
    ToolCall,
    ToolResult,
    in_responses_format,
    is_mcp_approval,
    result_of,
    unmarked,
)

__all__ = ["History"]

MAX_ARGUMENT_CHARS = 1_000_000
_NO_RESULT = "No result was recorded for this call. It may or may not have taken effect."
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


@dataclass(frozen=True, slots=True)
class Exchange:
    """Items that stand or fall together: one message, or a reply and the results of its calls."""

    items: tuple[Item, ...]
    encodings: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)

    def seen_by(self, origin: str) -> list[Item]:
        """The items as one provider may see them."""
        kept: list[Item] = []
        for item in map(unmarked, self.items):
            if item.origin == origin or (not item.origin and in_responses_format(origin)):
                kept.append(item)
            elif not isinstance(item, Reasoning | ProviderItem):
                kept.append(replace(item, id=None, extra={}) if item.id or item.extra else item)
        # Providers refuse reasoning that does not lead to anything.
        while kept and isinstance(kept[-1], Reasoning):
            kept.pop()
        renamed = {
            item.call_id: _portable_id(item.call_id)
            for item in kept
            if isinstance(item, ToolCall)
            and item.origin != origin
            and not _PORTABLE_ID.fullmatch(item.call_id)
        }
        return [
            replace(item, call_id=renamed[item.call_id])
            if isinstance(item, ToolCall | ToolResult) and item.call_id in renamed
            else item
            for item in kept
        ]


@dataclass(frozen=True, slots=True)
class History:
    """What a model is shown of a conversation. Immutable; iterate over it for the items."""

    exchanges: tuple[Exchange, ...] = ()
    _call_ids: frozenset[str] = frozenset()
    _encoded: dict[str, tuple[int, list[bytes]]] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )
    """By origin, how many exchanges have been encoded, and what came of them."""

    @classmethod
    def of(cls, items: Iterable[Item]) -> History:
        """A valid history that keeps as much of `items` as it can."""
        return cls().plus(items)

    @classmethod
    def continuing(cls, items: Iterable[Item]) -> History:
        """The sequel to a history that the server holds, where a result's call is out of sight."""
        return cls((Exchange(tuple(items)),))

    def plus(self, *batches: Iterable[Item]) -> History:
        """This history and then each batch, made valid on its own, at the cost of what is new."""
        taken = set(self._call_ids)
        added = tuple(each for batch in batches for each in _exchanges(list(batch), taken))
        longer = History(self.exchanges + added, frozenset(taken))
        longer._encoded.update(self._encoded)
        return longer

    def encoded(self, origin: str, encode: Callable[[list[Item]], bytes]) -> list[bytes]:
        """Each exchange in one provider's format. `encode` sees an exchange only once."""
        done, earlier = self._encoded.get(origin, (0, []))
        chunks = list(earlier)
        for exchange in self.exchanges[done:]:
            chunk = exchange.encodings.get(origin)
            if chunk is None:
                chunk = exchange.encodings[origin] = encode(exchange.seen_by(origin))
            if chunk:
                chunks.append(chunk)
        self._encoded[origin] = len(self.exchanges), chunks
        return list(chunks)

    def __iter__(self) -> Iterator[Item]:
        return (item for exchange in self.exchanges for item in exchange.items)


class UsedIds(Protocol):
    def add(self, call_id: str, /) -> None: ...
    def __contains__(self, call_id: object, /) -> bool: ...
    def __len__(self) -> int: ...


def with_unique_id(call: ToolCall, taken: UsedIds) -> ToolCall:
    """The call, under a new id if it has none or repeats one. Adds the id to `taken`."""
    call_id, number = call.call_id, len(taken)
    while not call_id or call_id in taken:
        number += 1
        call_id = f"call{number:05}"
    taken.add(call_id)
    return call if call_id == call.call_id else replace(call, call_id=call_id)


def _exchanges(items: Sequence[Item], taken: set[str]) -> Iterator[Exchange]:
    answers = _answers(items)
    reply: list[Item] = []
    results: list[Item] = []
    for index, item in enumerate(items):
        spoken_to = isinstance(item, Message) and item.role != "assistant"
        if reply and (spoken_to or isinstance(item, ToolResult)):
            yield Exchange((*reply, *results))
            reply, results = [], []
        if spoken_to:
            yield Exchange((item,))
        elif isinstance(item, ToolCall):
            call = _well_formed(with_unique_id(item, taken))
            result = answers.get(index) or result_of(call, _NO_RESULT)
            if result.extra or call.extra:
                result = _of_one_kind(call, result)
            reply.append(call)
            results.append(
                result if result.call_id == call.call_id else replace(result, call_id=call.call_id)
            )
        elif isinstance(item, Reasoning) and item.id and item.id.startswith("rs_"):
            if item.id not in taken:  # OpenAI refuses a request that has one of its ids twice.
                taken.add(item.id)
                reply.append(item)
        elif not isinstance(item, ToolResult) and not _is_blank(item):
            reply.append(item)
    if reply:
        yield Exchange((*reply, *results))


def _of_one_kind(call: ToolCall, result: ToolResult) -> ToolResult:
    """A request for approval takes only an answer, and a function call only a plain result."""
    is_fit = is_mcp_approval(call) == is_mcp_approval(result)
    return result if is_fit else result_of(call, result.output)


def _answers(items: Sequence[Item]) -> dict[int, ToolResult]:
    """The result of the call at each index. Ids may repeat, so the latest reply has first claim."""
    waiting: defaultdict[str, deque[int]] = defaultdict(deque)
    answers = {}
    reply_start = 0
    for index, item in enumerate(items):
        if isinstance(item, ToolCall):
            earlier = waiting[item.call_id]
            if earlier and earlier[-1] < reply_start:
                earlier.clear()
            earlier.append(index)
        elif isinstance(item, ToolResult):
            reply_start = index
            if waiting[item.call_id]:
                answers[waiting[item.call_id].popleft()] = item
        elif isinstance(item, Message) and item.role != "assistant":
            reply_start = index
    return answers


def _is_blank(item: Item) -> bool:
    if not isinstance(item, Message) or item.text.strip():
        return False
    return isinstance(item.content, str) or all("text" in part for part in item.content)


def _well_formed(call: ToolCall) -> ToolCall:
    name = legal_name(call.name)
    arguments = call.arguments if _is_json_object(call.arguments) else "{}"
    if (name, arguments) == (call.name, call.arguments):
        return call
    return replace(call, name=name, arguments=arguments)


def _is_json_object(text: str) -> bool:
    try:
        return len(text) <= MAX_ARGUMENT_CHARS and isinstance(_strict_json(text), dict)
    except (ValueError, RecursionError):
        return False


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_strict_json = json.JSONDecoder(parse_constant=_refuse_constant).decode


def _portable_id(call_id: str) -> str:
    return "call_" + hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:24]
