"""What is wrong with a team's definition, and where."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NoReturn, TypeAlias, TypeVar

from agents.exceptions import UserError

Place: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

T = TypeVar("T")

MAX_PROBLEMS = 50


@dataclass(frozen=True, slots=True)
class Problem:
    """One mistake in a team's definition."""

    message: str
    path: str = ""
    """Such as `agents[1].tools[0]`."""

    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        line = self.line and (f"{self.file}:{self.line}" if self.file else f"line {self.line}")
        return ": ".join(filter(None, [line or self.file, self.path, self.message]))


class TeamError(UserError):
    """A team could not be loaded."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        lines = [str(problem) for problem in problems]
        if len(lines) > 1:
            at_least = "at least " if len(lines) >= MAX_PROBLEMS else ""
            lines.insert(0, f"The team has {at_least}{len(lines)} problems:")
        super().__init__("\n".join(lines))
        self.problems = list(problems)
        self.args = (self.problems,)

    def __str__(self) -> str:
        return self.message


class AlreadyReported(Exception):
    """Something cannot be made because of a problem that is in the report."""


class Report:
    """Collects problems, so that they can be raised together."""

    def __init__(self, file: str | None = None) -> None:
        self.file = file
        self.lines: dict[Place, int] = {}
        self.problems: list[Problem] = []
        self._cause: BaseException | None = None
        self._has_failed = False

    def add(self, place: Place, message: str, line: int | None = None) -> None:
        around = (place[:length] for length in range(len(place), 0, -1))
        line = line or next((self.lines[outer] for outer in around if outer in self.lines), None)
        self.problems.append(Problem(message, _spelled(place), self.file, line))
        if len(self.problems) >= MAX_PROBLEMS:
            self.fail()

    def stop(self, place: Place, message: str, line: int | None = None) -> NoReturn:
        """Add a problem that leaves nothing else to be checked."""
        self.add(place, message, line)
        self.fail()

    def fail(self) -> NoReturn:
        self._has_failed = True
        in_order = sorted(self.problems, key=lambda problem: problem.line or 0)
        raise TeamError(in_order) from self._cause

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """A `UserError` ends the block and becomes a problem at that place."""
        try:
            yield
        except AlreadyReported:
            pass
        except UserError as error:
            if self._has_failed:
                raise
            self._cause = self._cause or error.__cause__
            self.add(place, str(error))

    def each(self, place: Place, values: Sequence[Any], make: Callable[[Any, Place], T]) -> list[T]:
        """What is made of every value in a list, or else `AlreadyReported` once all are tried."""
        made = []
        for index, value in enumerate(values):
            with self.at((*place, index)):
                made.append(make(value, (*place, index)))
        if len(made) < len(values):
            raise AlreadyReported
        return made


def suggestion(name: str, known: Iterable[str]) -> str:
    """The nearest valid name, or failing that the first few."""
    names = list(dict.fromkeys(known))
    shown = ", ".join(names[:20]) + (" and more" if len(names) > 20 else "")
    by_folded = {_folded(known): known for known in names}
    if nearest := get_close_matches(_folded(name), by_folded, n=1):
        return f" Did you mean {by_folded[nearest[0]]!r}?"
    return f" Choose from {shown}." if names else ""


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name[:200]).casefold()


def _spelled(place: Place) -> str:
    steps = (
        f".{step}" if re.fullmatch(r"[^\W\d][\w-]{0,60}", str(step)) else f"[{step!r:.60}]"
        for step in place
    )
    return "".join(steps).removeprefix(".")
