"""Reads the rows of CSV and JSON Lines files, as people save them."""

from __future__ import annotations

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from agents.exceptions import UserError

_LISTED_PROBLEMS = 10
TEXT_FIELDS = (
    *("text", "request", "input", "message", "question", "prompt", "query", "utterance"),
    *("sentence", "instruction", "user_input", "user_message", "user_query", "customer_message"),
)
"""What people call the user's words. The first that a file has is used."""


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """The file and line, for messages."""

    cells: list[tuple[str, Any]]
    """Each heading and its value. In a CSV file every value is text."""

    def first(self, names: Sequence[str]) -> Any:
        """The value under the first of these names that the row has."""
        return next(value for name in names for key, value in self.cells if field_name(key) == name)


def plain(name: str) -> str:
    return " ".join(name.split()).casefold()


def field_name(heading: str) -> str:
    return re.sub(r"[ -]", "_", plain(heading))


def listed(problems: list[str]) -> list[str]:
    """The first few problems, and a count of the rest."""
    more = len(problems) - _LISTED_PROBLEMS
    return [*problems[:_LISTED_PROBLEMS], f"And {more} more."] if more > 0 else problems


def is_json(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def read_rows(path: Path, *required: Sequence[str]) -> Iterator[Row]:
    """The file's rows. Each of `required` is the names that one necessary field may go by."""
    return _json_rows(path, required) if is_json(path) else _csv_rows(path, required)


def json_lines(path: Path, remedy: str) -> Iterator[tuple[str, Any]]:
    """The place and value of each line that is not blank."""
    # Not splitlines(), which also splits at characters that JSON allows in a string.
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            value = json.loads(line, object_pairs_hook=partial(_object, place))
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise UserError(f"{place}: this is not JSON ({cause}). {remedy}") from None
        yield place, value


def _object(place: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(whole := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise UserError(f"{place}: {key!r:.80} is given twice. For several values, use a list.")
    return whole


def _lacking(headings: Sequence[str], required: Sequence[Sequence[str]]) -> list[Sequence[str]]:
    present = set(map(field_name, headings))
    return [names for names in required if present.isdisjoint(names)]


def _complaint(headings: Sequence[str], required: Sequence[Sequence[str]]) -> str:
    lacking = _lacking(headings, required)
    wanted = " and no ".join(json.dumps(names[0]) for names in lacking)
    others = "".join(f" For {n[0]}, these also do: {', '.join(n[1:])}." for n in lacking)
    found = ", ".join(map(repr, headings)) or "nothing"
    return f"there is no {wanted}, only {found:.200}.{others}"


def _json_rows(path: Path, required: Sequence[Sequence[str]]) -> Iterator[Row]:
    usual = [names[0] for names in required]
    shape = f"Each line is one object, such as {json.dumps(dict.fromkeys(usual, '...'))}."
    for place, record in json_lines(path, shape):
        if not isinstance(record, dict):
            raise UserError(f"{place}: this is not an object. {shape}")
        if _lacking(list(record), required):
            raise UserError(f"{place}: {_complaint(list(record), required)} {shape}")
        yield Row(place, list(record.items()))


def _csv_rows(path: Path, required: Sequence[Sequence[str]]) -> Iterator[Row]:
    lines = io.StringIO(read_text(path)).readlines()
    start, delimiter, header = _header(path, lines, required)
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
            yield Row(place, list(zip(header, cells + [""] * len(header), strict=False)))


def _header(
    path: Path, lines: list[str], required: Sequence[Sequence[str]]
) -> tuple[int, str, list[str]]:
    """The header's line number, delimiter and cells. Spreadsheets put titles above it."""
    tried: list[tuple[int, list[str]]] = []
    for number, line in enumerate(lines[:20], 1):
        for delimiter in ",;\t|":
            # A heading is short, and csv refuses very long cells.
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            if not _lacking(cells, required):
                return number, delimiter, cells
            tried.append((number, cells))
    number, cells = min(
        tried,
        key=lambda each: (len(_lacking(each[1], required)), len(each[1]) < 2),
        default=(1, []),
    )
    raise UserError(
        f"{path}, line {number}: {_complaint(cells, required)} A CSV file begins with its "
        "headings, and a JSON Lines file's name ends in .jsonl."
    )
