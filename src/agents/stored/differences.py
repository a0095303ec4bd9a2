"""Stores a history or a context as its difference from the one before, so that logs grow linearly.

A history that a record holds is stored as what follows `[items, characters]` of the last one in
the same place. A context is stored as a patch.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field, replace
from typing import Any

from agents._core.util import Json
from agents.engine import records as r
from agents.engine.progress import NeedsWholeLog
from agents.engine.records import Record
from agents.engine.records.fields import AnyItem
from agents.messages import Item, Message

_LEAST_CHARS = 500
"""Anything shorter is stored whole, and so can be read as it is."""

_MAX_PLACES = 32


@dataclass
class Bases:
    """What the next differences are from. A writer and a reader keep the same."""

    histories: dict[str, tuple[AnyItem, ...]] = field(default_factory=dict)
    context: Json | None = None

    def copy(self) -> Bases:
        return Bases(dict(self.histories), self.context)

    def shortened(self, record: Record) -> tuple[Record, Any]:
        """The record less what it repeats, and how to restore that: None if nothing is left out."""
        if isinstance(record, r.ContextSaved):
            if self.context is None or len(json.dumps(record.data)) < _LEAST_CHARS:
                return record, None
            return replace(record, data={}), _patch(self.context, record.data)
        place, items = _history_in(record)
        if not (items and (base := self.histories.get(place))):
            return record, None
        count = next(
            (i for i, (a, b) in enumerate(zip(base, items, strict=False)) if a is not b and a != b),
            min(len(base), len(items)),
        )
        rest, chars = items[count:], 0
        if rest and len(base) > count:
            chars = _common_chars(_text(base[count]), _text(rest[0]))
        if chars:
            rest = (_with_text(rest[0], _text(rest[0])[chars:]), *rest[1:])
        return (_with_history(record, rest), [count, chars]) if count or chars else (record, None)

    def restored(self, record: Record, how: Any) -> Record:
        if isinstance(record, r.ContextSaved):
            if self.context is None:
                raise NeedsWholeLog
            return replace(record, data=_patched(self.context, how))
        (place, rest), (count, chars) = _history_in(record), how
        if (base := self.histories.get(place)) is None or count > len(base):
            raise NeedsWholeLog
        if chars:
            rest = (_with_text(rest[0], _text(base[count])[:chars] + _text(rest[0])), *rest[1:])
        return _with_history(record, base[:count] + rest)

    def note(self, record: Record) -> None:
        if isinstance(record, r.ContextSaved):
            self.context = record.data
            return
        if isinstance(r.innermost(record), r.Redacted):  # Readers may now differ on those before.
            self.histories.clear()
        place, items = _history_in(record)
        if items:
            self.histories.pop(place, None)
            self.histories[place] = items
            if len(self.histories) > _MAX_PLACES:
                del self.histories[next(iter(self.histories))]


def _history_in(record: Record, steps: str = "") -> tuple[str, tuple[Item, ...]]:
    """The history that a record holds, and the name of its place."""
    match record:
        case r.Nested(_, inner, step):
            return _history_in(inner, f"{steps}{step} ")
        case r.HandedOff(target=target, filtered=filtered) if filtered:
            return f"{steps}filter {target}", filtered.input
        case r.RequestMade(history=tuple(history)):
            return f"{steps}request", history
        case r.Input(input=tuple(given)) if steps:
            return f"{steps}input", given
    return "", ()


def _with_history(record: Record, items: tuple[Item, ...]) -> Record:
    match record:
        case r.Nested():
            return replace(record, record=_with_history(record.record, items))
        case r.HandedOff(filtered=filtered) if filtered:
            return replace(record, filtered=replace(filtered, input=items))
        case r.RequestMade():
            return replace(record, history=items)
        case r.Input():
            return replace(record, input=items)
    raise TypeError(record.kind)


def _text(item: Item) -> str:
    return item.content if isinstance(item, Message) and isinstance(item.content, str) else ""


def _with_text(item: Item, text: str) -> Item:
    return replace(item, content=text) if isinstance(item, Message) else item


def _common_chars(one: str, other: str) -> int:
    count = len(one) if other.startswith(one) else len(os.path.commonprefix([one, other]))  # noqa: RUF071
    return count if count >= _LEAST_CHARS else 0


def _patch(old: Any, new: Any) -> Json:
    if isinstance(old, dict) and isinstance(new, dict):
        kept = [name for name in old if name in new]
        if kept == list(new)[: len(kept)]:  # A program may rely on the order of its keys.
            changed = (name for name in new if name not in old or not _same(old[name], new[name]))
            fields = {name: _patch(old.get(name), new[name]) for name in changed}
            return {"fields": fields, "drop": [name for name in old if name not in new]}
    if isinstance(old, list) and isinstance(new, list):
        pairs = enumerate(zip(old, new, strict=False))
        changes = {str(i): _patch(a, b) for i, (a, b) in pairs if not _same(a, b)}
        in_place = {"items": changes, "keep": min(len(old), len(new)), "add": new[len(old) :]}
        if len(changes) <= 1:
            return in_place
        return min(in_place, _splice(old, new), key=lambda patch: len(json.dumps(patch)))
    if isinstance(old, str) and isinstance(new, str) and (count := _common_chars(old, new)):
        return {"keep": count, "add": new[count:]}
    return {"set": new}


def _splice(old: list[Any], new: list[Any]) -> Json:
    """For a list that has had something put in, or taken out, before its end."""
    most = min(len(old), len(new))
    head = next((i for i in range(most) if not _same(old[i], new[i])), most)
    tail = next((i for i in range(most - head) if not _same(old[~i], new[~i])), most - head)
    return {"keep": head, "add": new[head : len(new) - tail], "tail": tail}


def _patched(old: Any, patch: Json) -> Any:
    if "set" in patch:
        return patch["set"]
    if "fields" in patch:
        changed = {name: _patched(old.get(name), each) for name, each in patch["fields"].items()}
        dropped = set(patch["drop"])
        return {name: value for name, value in (old | changed).items() if name not in dropped}
    new = old[: patch["keep"]] + patch["add"] + old[len(old) - patch.get("tail", 0) :]
    for index, each in patch.get("items", {}).items():
        new[int(index)] = _patched(old[int(index)], each)
    return new


def _same(one: Any, other: Any) -> bool:
    """As `==`, but 1 is not True, and keys have an order."""
    return one is other or (one == other and (type(one) is str or repr(one) == repr(other)))
