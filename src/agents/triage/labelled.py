"""Reads requests that are labelled with the agent that should take them."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from agents.exceptions import UserError
from agents.names import did_you_mean

Labelled: TypeAlias = str | os.PathLike[str] | Iterable[tuple[str, str | None]]
"""A CSV or JSON Lines file, or pairs of a text and an agent's name."""

_Row: TypeAlias = tuple[str, Any, Any]
"""Where it is, its text and its label."""

# The first name present is used.
_TEXT_FIELDS = ("text", "request", "input", "message")
_AGENT_FIELDS = ("agent", "label", "expected")
_LISTED_PROBLEMS = 10


def read_labelled(
    source: Labelled, agents: Sequence[str], no_agent: str
) -> list[tuple[str, str | None]]:
    """Each request and its agent's exact name, or None. Reports all bad rows at once."""
    rows = _file_rows(Path(source)) if isinstance(source, str | os.PathLike) else _pairs(source)
    labels: dict[str, str | None] = {_plain(no_agent): None}
    labels |= {_plain(name): name for name in agents}
    requests: list[tuple[str, str | None]] = []
    problems = []
    for place, text, label in rows:
        if not isinstance(text, str) or not text.strip():
            problems.append(f"{place}: the request must be text and not blank, but is {text!r}.")
        elif label is None or label in agents:
            requests.append((text.strip(), label))
        elif (plain := _plain(str(label))) in labels:
            requests.append((text.strip(), labels[plain]))
        elif not plain:
            problems.append(f"{place}: the label is blank.")
        else:
            nearest = did_you_mean(str(label).strip(), [*agents, no_agent])
            problems.append(f"{place}: there is no handoff to {label!r:.80}.{nearest}")
    if problems:
        if len(problems) > _LISTED_PROBLEMS:
            problems[_LISTED_PROBLEMS:] = [f"And {len(problems) - _LISTED_PROBLEMS} more."]
        valid = f"The labels are {', '.join(map(repr, agents))}, and {no_agent!r} for no agent."
        raise UserError("\n".join([*problems, valid]))
    if not requests:
        raise UserError("There are no labelled requests. Give at least one.")
    return requests


def _plain(name: str) -> str:
    return " ".join(name.split()).casefold()


def _pairs(pairs: Iterable[Any]) -> Iterator[_Row]:
    for number, pair in enumerate(pairs, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise UserError(f"Request {number} must be (text, agent name), not {pair!r:.200}.")
        yield f"Request {number}", pair[0], pair[1]


def _file_rows(path: Path) -> Iterator[_Row]:
    try:
        content = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    return _json_rows(path, content) if is_json else _csv_rows(path, content)


def _fields(names: Iterable[str]) -> tuple[int, int] | None:
    """The positions of the text and the label."""
    plain = [_plain(name) for name in names]
    text = [plain.index(name) for name in _TEXT_FIELDS if name in plain]
    label = [plain.index(name) for name in _AGENT_FIELDS if name in plain]
    return (text[0], label[0]) if text and label else None


def _json_rows(path: Path, content: str) -> Iterator[_Row]:
    shape = 'Each line is one object, such as {"text": "...", "agent": "billing"}.'
    # Not splitlines(), which also splits at characters that JSON allows in a string.
    for number, line in enumerate(content.split("\n"), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise UserError(f"{place}: this is not JSON ({cause}). {shape}") from None
        fields = _fields(record) if isinstance(record, dict) else None
        if not fields:
            raise UserError(f'{place}: there is no "text" or no "agent". {shape}')
        values = list(record.values())
        yield place, values[fields[0]], values[fields[1]]


def _csv_rows(path: Path, content: str) -> Iterator[_Row]:
    lines = io.StringIO(content).readlines()
    start, delimiter, header, (text, label) = _header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"{path}, line {start + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise UserError(
                f"{place}: {error}. Close each quoted cell, and double any quote inside it."
            ) from None
        if cells is None:
            return
        if "".join(cells[len(header) :]).strip():
            raise UserError(
                f"{place}: there are {len(cells)} cells under {len(header)} headings. "
                f"Put quotes round text that contains {delimiter!r}."
            )
        if "".join(cells).strip() and cells != header:
            cells += [""] * len(header)
            yield place, cells[text], cells[label]


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[str], tuple[int, int]]:
    """The header's line number, delimiter, cells and fields. Spreadsheets put titles above it."""
    for number, line in enumerate(lines[:20], 1):
        for delimiter in ",;\t|":
            # A heading is short, and csv refuses very long cells.
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            if fields := _fields(cells):
                return number, delimiter, cells, fields
    raise UserError(
        f"{path}, line 1: there is no header. Begin a CSV file with the line text,agent. "
        "A JSON Lines file's name must end in .jsonl."
    )
