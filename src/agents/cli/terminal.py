"""All that the command prints. Every string is taken for somebody else's, and stays text."""

from __future__ import annotations

import io
import json
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from typing import TextIO, TypeAlias

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

Part: TypeAlias = str | tuple[str, str]
"""Text, or text and its style."""

# Controls, direction overrides and other invisibles, surrogates, and Unicode's own line breaks.
_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")
# Persian, Hebrew, Indic scripts and emoji are spelt with the last four.
_HARMLESS = "\n\t\u200c\u200d\u200e\u200f"
_AS_ASCII = str.maketrans(dict(zip("→←✓✗•·…├└│─", "><+x*-~|`|-", strict=True)))


class _Console(Console):
    def __init__(self, file: TextIO) -> None:
        super().__init__(file=file, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def on_broken_pipe(self) -> None:
        """Rich would exit on the spot, without letting a run wind up."""
        raise BrokenPipeError


out, err = _Console(sys.stdout), _Console(sys.stderr)
shows_tracebacks = False


@contextmanager
def attached() -> Iterator[None]:
    """Keep standard output for results. What the user's own code prints joins the progress."""
    global out, err
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    out, err = _Console(sys.stdout), _Console(sys.stderr)
    with redirect_stdout(sys.stderr):
        yield


def safe(text: str) -> str:
    """The text with whatever could steer a terminal written out, as in `\\x1b`."""
    return text if text.isprintable() else "".join(map(_safe_character, text.replace("\r", "")))


def _safe_character(character: str) -> str:
    if character in _HARMLESS or unicodedata.category(character) not in _UNSAFE:
        return character
    return character.encode("unicode_escape").decode()


def brief(text: str, most: int = 200) -> str:
    """One line, of at most so many characters."""
    line = " ".join(text.split(maxsplit=most))
    return line if len(line) <= most else line[: most - 3] + "..."


def symbol(text: str) -> str:
    """Our own arrows and lines, or their nearest ASCII where only that can be shown."""
    return text if out.encoding.startswith("utf") else text.translate(_AS_ASCII)


def write(text: str) -> None:
    """Part of a result, unwrapped and with its tabs."""
    out.file.write(safe(text))
    out.file.flush()


class ResultFile(io.StringIO):
    """For code that prints its results."""

    def write(self, text: str) -> int:
        write(text)
        return len(text)


def result(text: str) -> None:
    write(text if text.endswith("\n") else text + "\n")


def result_json(value: object) -> None:
    result(json.dumps(value, indent=2, default=_jsonable))


def _jsonable(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def styled(*parts: Part) -> Text:
    pairs = (part if isinstance(part, tuple) else (part, "") for part in parts)
    return Text.assemble(*((safe(text), style) for text, style in pairs))


def note(*parts: Part, end: str = "\n") -> None:
    """Progress, or advice."""
    err.print(styled(*parts), end=end)


def row(console: Console, *parts: Part) -> None:
    """A line that is cut at a terminal's edge, and never wraps."""
    line = styled(*parts)
    line.rstrip()
    if console.is_terminal:
        line.truncate(console.width, overflow="ellipsis")
    console.print(line)


def table(headings: Sequence[str], rows: Sequence[Sequence[tuple[str, str]]]) -> None:
    """Aligned columns of text and its style. Only the last gives way, so ids can be copied."""
    lines = [[(heading, "dim") for heading in headings], *rows]
    cells = [[(safe(text).replace("\n", "\\n"), style) for text, style in line] for line in lines]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*cells, strict=True)]
    for line in cells:
        padded = [
            (text + " " * (width - cell_len(text) + 2), style)
            for (text, style), width in zip(line[:-1], widths, strict=False)
        ]
        if sum(widths[:-1]) + 2 * len(padded) < out.width:
            row(out, *padded, line[-1])
        else:
            out.print(styled(*padded, line[-1]))


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
