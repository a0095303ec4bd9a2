"""Finds and reads the files that can be searched."""

from __future__ import annotations

import json
import os
from pathlib import Path

from agents.exceptions import UserError

MAX_CHARS = 20_000_000
_MAX_BYTES = 50_000_000
_HTML = (".html", ".htm")
KINDS = (".md", ".markdown", ".txt", ".rst", *_HTML, ".pdf")


def files_in(folder: Path) -> list[Path]:
    """Those of a kind that can be read, leaving out hidden files and hidden or linked folders."""

    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from error

    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in KINDS and path.is_file())


def read_file(path: Path) -> tuple[str, str]:
    """The title, if the file has one, and the text."""
    try:
        return _read(path, path.suffix.lower())
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise UserError(f"{path}: {error}.") from error


def _read(path: Path, kind: str) -> tuple[str, str]:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"it has over {_MAX_BYTES:,} bytes. Split it up")
    if kind not in KINDS:
        raise ValueError(f"only {', '.join(KINDS)} are read. Pass its text to add_text")
    data = path.read_bytes()
    if kind == ".pdf":
        from agents.toolkit._extraction import from_pdf

        title, text = from_pdf(data, MAX_CHARS)
        if not text:
            raise ValueError("it has no text. If it is a scan, put it through OCR first")
        return title, text
    if kind in _HTML:
        from agents.toolkit._extraction import decoded, from_html

        return from_html(decoded(data), None, links=False)
    text = data.decode(json.detect_encoding(data))  # UTF-8, or UTF-16 as Windows saves it.
    if "\0" in text:
        raise ValueError("it has NUL characters, so it is not UTF-8 text. Save it as UTF-8")
    return "", text
