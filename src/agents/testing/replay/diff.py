"""Finds the recorded request that is most like a new one, and shows how they differ."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from agents.testing.replay.format import Asked

_WIDTH = 160
_LEAD_IN = 40
_MOST_LINES = 60


def nearest(recorded: Sequence[Asked], new: Asked) -> int:
    """The index of the one with the fewest parts changed, and then the fewest words."""
    parts = _parts(new)
    changes = [
        [(old, now) for old, now in zip_longest(_parts(each), parts) if old != now]
        for each in recorded
    ]
    fewest = min(map(len, changes))
    close = (index for index, changed in enumerate(changes) if len(changed) == fewest)
    return min(close, key=lambda index: sum(_words_changed(*pair) for pair in changes[index]))


def diff(recorded: Asked, new: Asked) -> str:
    old_lines, new_lines = _lines(recorded), _lines(new)
    shown: list[str] = []
    for group in SequenceMatcher(None, old_lines, new_lines).get_grouped_opcodes(2):
        shown += ["  ..."] if shown else []
        for kind, start, end, new_start, new_end in group:
            gone, come = old_lines[start:end], new_lines[new_start:new_end]
            if kind == "equal":
                shown += [f"  {_clipped(line, '')}" for line in gone]
                continue
            pairs = list(zip_longest(gone, come, fillvalue=""))
            shown += [f"- {_clipped(old, other)}" for old, other in pairs if old]
            shown += [f"+ {_clipped(line, other)}" for other, line in pairs if line]
    if len(shown) > _MOST_LINES:
        shown[_MOST_LINES:] = [f"  ... and {len(shown) - _MOST_LINES:,} more lines"]
    return "\n".join(shown)


def _parts(asked: Asked) -> list[object]:
    return [asked["instructions"], asked["tools"], asked["settings"], *asked["history"]]


def _words_changed(old: object, new: object) -> int:
    before, after = (Counter(_json(part).split()) for part in (old, new))
    return (before - after).total() + (after - before).total()


def _lines(asked: Asked) -> list[str]:
    lines = list(_labelled("instructions", asked["instructions"])) if asked["instructions"] else []
    for tool in asked["tools"]:
        lines += _labelled(f"tool {tool.get('name')}", tool.get("description", ""))
        lines += _labelled(f"tool {tool.get('name')} takes", tool.get("parameters"))
    for name, value in sorted(asked["settings"].items()):
        lines += _labelled(f"setting {name}", value)
    for item in asked["history"]:
        lines += _labelled(f"{item['role']} {item.get('name', '')}".strip(), item["content"])
    return lines


def _labelled(label: str, value: object) -> Iterator[str]:
    for line in (value if isinstance(value, str) else _json(value)).split("\n"):
        # Quoted, so that a change in what cannot be seen shows too.
        is_plain = line.isprintable() and line == line.rstrip()
        yield f"{label}: {line if is_plain else repr(line)}"


def _clipped(line: str, other: str) -> str:
    """The line's label, and the stretch where it begins to differ from `other`."""
    if len(line) <= _WIDTH:
        return line
    label = line.index(": ") + 2
    start = next((i for i, (a, b) in enumerate(zip_longest(line, other)) if a != b), 0) - _LEAD_IN
    if start > label:
        line = f"{line[:label]}...{line[start:]}"
    return line if len(line) <= _WIDTH else f"{line[:_WIDTH]}..."


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
