"""A recording in the making. It is never added to an older one, and replaces one only if whole."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from agents._core.files import make_folder, open_private, write_whole
from agents._core.util import logger
from agents.exceptions import UserError
from agents.testing.files import encoded
from agents.testing.replay.format import RECORDING, Recorded

_tapes: WeakValueDictionary[Path, Tape] = WeakValueDictionary()


def tape_for(path: Path) -> Tape:
    """Models share a tape if they are made before it has begun, or inside its `with` block."""
    tape = _tapes.get(path)
    if tape is None or (tape.has_begun and not tape.depth):
        tape = _tapes[path] = Tape(path)
    return tape


class Tape:
    """Writes each line at once to a new file, or inside `with` holds them until the end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_begun = False
        self.depth = 0
        self._held: list[bytes] = []
        self._failed: dict[str, BaseException] = {}
        """The requests that have had no reply."""

        self._block_failed = False
        self._size = 0
        """How much has gone straight to the file."""

        self._asked = self._answered = 0

    def before_call(self) -> int:
        """Numbers the request. Refuses before a reply has been paid for, and not after."""
        if not self.depth:
            self._check_file_is_ours()
        self._asked += 1
        return self._asked - 1

    def add(self, key: str, number: int, exchange: Recorded) -> None:
        line = (exchange if number == self._answered else replace(exchange, number=number)).line()
        self._answered += 1
        self.has_begun = True
        self._failed.pop(key, None)  # It was tried again.
        if self.depth:
            self._held.append(line)
            return
        self._check_file_is_ours()
        content = line if self._size else encoded(RECORDING.header) + line
        try:
            make_folder(self.path.parent)
            with open_private(self.path, "ab" if self._size else "xb") as file:
                self._size += file.write(content)
        except OSError as error:
            raise UserError(f"Cannot write {self.path}: {error.strerror}.") from error

    def note_failure(self, key: str, error: BaseException) -> None:
        self._failed[key] = error

    def enter(self) -> None:
        if not self.depth:
            self._held, self._failed, self._block_failed, self._size = [], {}, False, 0
            self._asked = self._answered = 0
        self.has_begun = True
        self.depth += 1

    def leave(self, error: BaseException | None) -> None:
        self.depth -= 1
        self._block_failed |= error is not None
        if self.depth:
            return
        content = b"".join([encoded(RECORDING.header), *self._held])
        partial = self.path.with_name(self.path.name + ".partial")
        errors = [e for e in self._failed.values() if not isinstance(e, asyncio.CancelledError)]
        if self._held and not (self._block_failed or errors):
            if self._failed and self.path.exists():
                self._set_old_aside()
            write_whole(self.path, content)
            partial.unlink(missing_ok=True)
            return
        outcome = f"{self.path} was not written."
        if self._held:
            write_whole(partial, content)
            outcome += f" What was recorded is in {partial.name}."
        if error:
            error.add_note(outcome)
        elif errors:
            cause = errors[0]
            raise UserError(f"A model call failed with {cause!r:.200}. {outcome}") from cause
        elif self._block_failed:
            raise UserError(f"An inner `with` block of this recording failed. {outcome}")
        else:
            raise UserError(f"No agent called the RecordingModel. {outcome}")

    def _set_old_aside(self) -> None:
        """A guardrail cancels a call that no replay needs, and a timeout one that it does need."""
        old = self.path.with_name(self.path.name + ".old")
        write_whole(old, self.path.read_bytes())
        logger.warning("A model call was cancelled, so the last recording is kept as %s", old)

    def _check_file_is_ours(self) -> None:
        size = self.path.stat().st_size if self.path.exists() else None
        if size != (self._size or None):
            problem = "is gone" if size is None else "holds another recording"
            raise UserError(
                f"{self.path} {problem}. To record it again, use `with RecordingModel(model, path) "
                "as recorder:`, which replaces it only if all goes well. Models that share a file "
                "are all made before any is called."
            )
