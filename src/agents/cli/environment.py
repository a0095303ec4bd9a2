"""Reads `.env`. The command does this, and the library never."""

from __future__ import annotations

import io
import re
from pathlib import Path

from dotenv import load_dotenv
from dotenv.parser import Binding, parse_stream

from agents._core.rows import read_text
from agents.exceptions import UserError

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_CURLY_QUOTES = tuple("\u2018\u2019\u201c\u201d\u201e")


def load_env_file(given: Path | None) -> None:
    """Variables that are set already win over the file's."""
    path = given or Path(".env")
    if not (given or path.is_file()):  # Some people call their virtual environment .env.
        return
    text = read_text(path)
    for binding in parse_stream(io.StringIO(text)):
        # A skipped line could send a request to the wrong provider. Its text may be a secret.
        if fault := _fault_in(binding):
            written = binding.original.string
            blank_lines = written[: len(written) - len(written.lstrip())].count("\n")
            raise UserError(f"{path}, line {binding.original.line + blank_lines}: {fault}")
    try:
        load_dotenv(stream=io.StringIO(text))
    except UnicodeEncodeError:
        raise UserError(f"This locale cannot hold the text of {path}. Set PYTHONUTF8=1.") from None


def _fault_in(binding: Binding) -> str | None:
    if "\0" in binding.original.string:
        return "this is not UTF-8. Save it as UTF-8."
    name, value = binding.key, binding.value
    if binding.error or (name and (value is None or not _NAME.fullmatch(name))):
        return "this is not NAME=value. Close any quote, and begin a comment with #."
    if value and value.startswith(_CURLY_QUOTES):
        return f"the value of {name} is in curly quotes. Use straight ones, or none."
    return None
