"""Makes files and folders that only their user can open. One that exists keeps its mode."""

from __future__ import annotations

import os
import secrets
import shutil
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

from agents.exceptions import UserError

_creating = threading.Lock()


def make_folder(path: Path) -> None:
    """With each folder above it that is missing."""
    for folder in reversed([each for each in (path, *path.parents) if not each.exists()]):
        folder.mkdir(0o700, exist_ok=True)


def open_private(path: Path, mode: Literal["ab", "xb"]) -> BinaryIO:
    return open(path, mode, opener=partial(os.open, mode=0o600))


def create_empty(path: Path) -> None:
    """For a library that would make the file readable by all. Any trouble is left to it to tell."""
    # To close a file drops the process's locks on it, so no thread may go on to use it meanwhile.
    with _creating, suppress(OSError):
        open_private(Path(os.path.realpath(path)), "xb").close()


def write_whole(path: Path, content: bytes) -> None:
    """Leave either the old file or the whole of the new one."""
    target = Path(os.path.realpath(path))  # A link stays a link.
    draft = target.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        make_folder(target.parent)
        try:
            with open_private(draft, "xb") as file:
                file.write(content)
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
