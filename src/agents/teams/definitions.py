"""Makes what a team defines when it is first needed, so that definitions can be in any order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from agents.exceptions import UserError
from agents.teams.problems import AlreadyReported, Place, Report

T = TypeVar("T")

MAX_NESTING = 20

_TOO_DEEP = f"Patterns and shared tools may be nested {MAX_NESTING} deep."


class Definitions:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._made: dict[Place, Any] = {}
        self._depths: dict[Place, int] = {}
        self._under_way: dict[Place, str] = {}

    def get(self, place: Place, name: str, make: Callable[[], T]) -> T:
        """What is defined at that place. It is made once, and its problems are reported once."""
        if place in self._under_way:
            names = list(self._under_way.values())[list(self._under_way).index(place) :]
            raise UserError(f"{name!r} would contain itself: {' -> '.join([*names, name])}.")
        if place not in self._depths:
            if len(self._under_way) > MAX_NESTING:
                self._report.stop(place, _TOO_DEEP)
            self._under_way[place], self._depths[place] = name, 0
            with self._report.at(place):
                self._made[place] = make()
            del self._under_way[place]
        if outer := next(reversed(self._under_way), None):
            self._depths[outer] = max(self._depths[outer], self._depths[place] + 1)
            if self._depths[outer] > MAX_NESTING:
                self._report.stop(outer, _TOO_DEEP)
        if place not in self._made:
            raise AlreadyReported
        made: T = self._made[place]
        return made

    def is_under_way(self, place: Place) -> bool:
        return place in self._under_way

    def is_innermost(self, place: Place) -> bool:
        return next(reversed(self._under_way), None) == place
