"""Text that differs from run to run, or that must stay out of a file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from agents.exceptions import UserError

Patterns: TypeAlias = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]

ANY_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
"""A UUID with its hyphens."""

ANY_TIME = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
"""An ISO 8601 date, with or without a time."""

REDACTED = re.compile(r"\[redacted \d+\]")

_KEY_VARIABLE = re.compile(r".*(_KEY|_TOKEN|_SECRET|PASSWORD)", re.IGNORECASE)
_SHORTEST_KEY = 16  # Stand-ins such as "none" are also ordinary words.


def compiled(patterns: Patterns, option: str) -> list[re.Pattern[str]]:
    given = [patterns] if isinstance(patterns, str | re.Pattern) else patterns
    try:
        return [re.compile(pattern) for pattern in given]
    except (re.error, TypeError) as error:
        raise UserError(f"{option} takes regular expressions: {error}.") from None


def keys_in_environment() -> list[re.Pattern[str]]:
    keys = (value.strip() for name, value in os.environ.items() if _KEY_VARIABLE.fullmatch(name))
    return [re.compile(re.escape(key)) for key in keys if len(key) >= _SHORTEST_KEY]


def replacer(
    patterns: Sequence[re.Pattern[str]], new: Callable[[str], str]
) -> Callable[[str], str]:
    """Replaces what the patterns match, from left to right, in one text after another.

    A pattern may hang on what stands round a value, as `(?<=id: )\\w+` does. The model may then
    repeat the value without that, so it is also replaced wherever it stands in later texts.
    """
    echoes: dict[str, re.Pattern[str]] = {}

    def replace(text: str) -> str:
        pieces: list[str] = []
        done = 0
        for start, end in _spans(text, [*patterns, *echoes.values()]):
            value = text[start:end]
            if not any(pattern.fullmatch(value) for pattern in patterns):
                echoes[value] = _whole(value)
            pieces += text[done:start], new(value)
            done = end
        return "".join([*pieces, text[done:]])

    return replace


def redactor(patterns: Sequence[re.Pattern[str]]) -> Callable[[str], str]:
    """Numbers the secrets, so that a replay can tell which of them a reply repeats."""
    marks: dict[str, str] = {}
    return replacer(patterns, lambda text: marks.setdefault(text, f"[redacted {len(marks) + 1}]"))


def swapper(values: Mapping[str, str]) -> Callable[[str], str]:
    """Puts this run's values in place of the recorded ones."""
    longest_first = sorted(values, key=len, reverse=True)
    pattern = re.compile("|".join(_whole(old).pattern for old in longest_first))
    return lambda text: pattern.sub(lambda match: values[match[0]], text)


def _spans(text: str, patterns: Sequence[re.Pattern[str]]) -> list[tuple[int, int]]:
    """Matches that overlap count as one."""
    spans: list[tuple[int, int]] = []
    for start, end in sorted(m.span() for each in patterns for m in each.finditer(text) if m[0]):
        if spans and start < spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def _whole(value: str) -> re.Pattern[str]:
    """Finds 12 in "order 12", after an escaped line end and in Chinese, but not in 3125."""
    before = r"(?:(?<![0-9A-Za-z])|(?<=\\[nt]))" if value[0].isalnum() else ""
    after = r"(?![0-9A-Za-z])" if value[-1].isalnum() else ""
    return re.compile(before + re.escape(value) + after)
