"""Cuts a text into passages, at the largest joints that it has."""

from __future__ import annotations

import re
from collections.abc import Iterator

from agents.toolkit.index import Passage

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.{0,200})")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
# Paragraphs, sentences, lines, words.
_JOINTS = [re.compile(joint) for joint in (r"\n\n", r"[.!?]\s|[\u3002\uff01\uff1f]", r"\n", r"\s")]


def passages_of(text: str, source: str, title: str, size: int, overlap: int) -> list[Passage]:
    """None spans a Markdown heading or has over `size` characters."""
    return [
        Passage(source, " > ".join(dict.fromkeys(filter(None, [title, *headings]))), piece)
        for headings, body in _sections(text)
        for piece in _pieces(body, size, overlap)
    ]


def _sections(text: str) -> Iterator[tuple[list[str], str]]:
    """Each stretch of text, with the headings above it."""
    above: dict[int, str] = {}
    lines: list[str] = []
    fence = ""
    for line in map(str.rstrip, text.splitlines()):
        if marker := _FENCE.match(line):
            fence = "" if fence and marker[1].startswith(fence) else fence or marker[1]
        if fence or not (heading := _HEADING.fullmatch(line)):
            lines.append(line)
            continue
        level = len(heading[1])
        yield _section(above, lines, is_parent=level > max(above, default=0))
        above = {outer: words for outer, words in above.items() if outer < level}
        above[level], lines = re.sub(r"\s#+$", "", heading[2]).strip(), []
    yield _section(above, lines, is_parent=False)


def _section(above: dict[int, str], lines: list[str], is_parent: bool) -> tuple[list[str], str]:
    headings = list(above.values())
    body = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    # A heading with nothing at all beneath it must still be found.
    return headings, body or ("" if is_parent else "".join(headings[-1:]))


def _pieces(text: str, size: int, overlap: int) -> Iterator[str]:
    start = 0
    while len(text) - start > size:
        ends = _joints(text, start + size // 2, start + size)
        end = ends[-1] if ends else start + size
        if piece := text[start:end].strip():
            yield piece
        # The next piece repeats whole sentences if some fit in the overlap, or else whole words.
        starts = _joints(text, end - overlap, end - 2)
        start = starts[0] if starts else end - overlap
    if piece := text[start:].strip():
        yield piece


def _joints(text: str, start: int, end: int) -> list[int]:
    """The places just after each joint of the largest kind in this range."""
    places = ([found.end() for found in joint.finditer(text, start, end)] for joint in _JOINTS)
    return next(filter(None, places), [])
