"""Figures, times and JSON as the pages write them."""

from __future__ import annotations

import json
import re
import unicodedata
from datetime import UTC, datetime

from agents.stores import ConversationInfo
from agents.usage import Usage

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|\{\s*\}|\[\s*\]|[{}\[\],:]|[^\s{}\[\],:]+')
_MAX_INDENTED_CHARS = 100_000
_MAX_INDENT = 20


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def span(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s"


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return "just now" if seconds < 60 else f"{span(seconds)} ago"


def clock(moment: datetime | None) -> str:
    return f"{moment.astimezone():%d %b %H:%M}" if moment else ""


def whose(info: ConversationInfo) -> str:
    return " at ".join(filter(None, (info.owner, info.tenant)))


def tokens(usage: Usage) -> str:
    return f"{usage.total_tokens:,} tok" if usage.total_tokens else ""


def dollars(usage: Usage) -> str:
    """Nothing if no price is known, and a plus if only some are."""
    cost = usage.cost_usd
    if not cost:
        return ""
    amount = f"${cost:,.4f}" if cost >= 0.00005 else "<$0.0001"
    return f"{amount}+" if usage.unpriced_models else amount


def joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def indented(text: str) -> str:
    """JSON laid out to be read. Someone approves what it says, so every digit stays as it was."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    if len(text) > _MAX_INDENTED_CHARS:
        return text
    pieces, depth = [], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        line = "\n" + "  " * min(depth, _MAX_INDENT)
        if token in ("{", "[", ","):
            token += line
        elif token in ("}", "]"):
            token = line + token
        elif token.startswith('"'):
            token = _legible(token)
        pieces.append(": " if token == ":" else token)
    return "".join(pieces)


def _legible(literal: str) -> str:
    """Letters are shown as letters, and characters that hide or reorder text as escapes."""
    return "".join(
        json.dumps(c)[1:-1] if unicodedata.category(c) in ("Cf", "Cs") else c
        for c in json.dumps(json.loads(literal), ensure_ascii=False)
    )
