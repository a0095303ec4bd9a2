"""Reads the rows of CSV and JSON Lines files, as people save them."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.exceptions import UserError

_LISTED_PROBLEMS = 10


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """The file and line, for messages."""

    cells: list[tuple[str, Any]]
    """Each heading and its value. In a CSV file every value is text."""

    def first(self, names: Sequence[str]) -> Any:
        """The value under the first of these names that the row has."""
        return next(value for name in names for key, value in self.cells if plain(key) == name)


def plain(name: str) -> str:
    return " ".join(name.split()).casefold()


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
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise UserError(f"{place}: this is not JSON ({cause}). {remedy}") from None
        yield place, value


def _has(headings: Sequence[str], required: Sequence[Sequence[str]]) -> bool:
    present = set(map(plain, headings))
    return all(present.intersection(names) for names in required)


def _json_rows(path: Path, required: Sequence[Sequence[str]]) -> Iterator[Row]:
    usual = [names[0] for names in required]
    shape = f"Each line is one object, such as {json.dumps(dict.fromkeys(usual, '...'))}."
    for place, record in json_lines(path, shape):
        if not isinstance(record, dict) or not _has(list(record), required):
            raise UserError(
                f"{place}: there is no {' or no '.join(map(json.dumps, usual))}. {shape}"
            )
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
    for number, line in enumerate(lines[:20], 1):
        for delimiter in ",;\t|":
            # A heading is short, and csv refuses very long cells.
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            if _has(cells, required):
                return number, delimiter, cells
    usual = ",".join(names[0] for names in required)
    raise UserError(
        f"{path}, line 1: there is no header. Begin a CSV file with a line that has {usual}. "
        "A JSON Lines file's name must end in .jsonl."
    )
