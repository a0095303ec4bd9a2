"""Decides what added files are called, and which sources a folder may drop.

A file's source keeps its origin in its version, which no model sees. So any `Index` can hold it.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from agents._core.unicode import encodable

_FROM_FILE = "file:"


@dataclass(frozen=True, slots=True)
class Origin:
    owner: str | None
    """The `source` that it was added under, or "" for none. The first indexes did not say."""

    location: Path | None

    def version(self, digest: str) -> str:
        return f"{_FROM_FILE}{digest} {json.dumps([self.owner, str(self.location)])}"


def digest_in(version: str) -> str:
    return version.removeprefix(_FROM_FILE).partition(" ")[0]


def origin_of(name: str, version: str) -> Origin | None:
    """None for a text or a web page."""
    if not version.startswith(_FROM_FILE):
        return None
    if recorded := version.partition(" ")[2]:
        owner, location = json.loads(recorded)
        return Origin(owner, Path(location))
    return Origin(None, Path(name) if os.path.isabs(name) else None)


class Addition:
    """One call of `add_files`: a file or folder at `root`, and what the index held before it."""

    def __init__(
        self, root: Path, label: str, owner: str, held: Mapping[str, Origin | None]
    ) -> None:
        self._root, self._label, self._owner, self._held = root, label, owner, held

    def name(self, files: list[Path]) -> dict[str, Path]:
        """A name for each file that is no other source's. A file with no `source` keeps its own."""
        unnamed = {o.location: name for name, o in self._held.items() if o and o.owner == ""}
        names: dict[str, Path] = {}
        for file in files:
            free = (n for n in self._names_for(file) if n not in names and self._may_take(n, file))
            names[(not self._owner and unnamed.get(file)) or next(free)] = file
        return names

    def left_over(self, names: Mapping[str, Path]) -> list[str]:
        """The sources that this addition does away with."""
        files = set(names.values())
        return [
            name
            for name, origin in self._held.items()
            if origin and name not in names and self._has_left(name, origin, files)
        ]

    def _names_for(self, file: Path) -> Iterator[str]:
        inside = "" if file == self._root else f"/{file.relative_to(self._root).as_posix()}"
        yield (name := encodable(self._label + inside))
        yield from (f"{name} ({number})" for number in count(2))

    def _may_take(self, name: str, file: Path) -> bool:
        if name not in self._held or name == self._owner:
            return True
        origin = self._held[name]
        return origin is not None and (origin.location == file or self._owns(name, origin))

    def _owns(self, name: str, origin: Origin) -> bool:
        is_under = bool(self._owner) and name.startswith(f"{self._owner}/")
        return is_under and origin.owner in (self._owner, None)

    def _has_left(self, name: str, origin: Origin, files: set[Path]) -> bool:
        if self._owns(name, origin):
            return self._root not in files  # One file stands for no folder.
        file = origin.location
        if file is None or not file.is_relative_to(self._root):
            return False
        if self._owner:  # A folder inside or around this one may have added it, by the same name.
            return name == next(self._names_for(file)) and not file.is_file()
        # One that is still called by its absolute path now has a new name.
        return not origin.owner and (file in files or not file.is_file())
