"""Sets two reports side by side."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

from agents.exceptions import UserError
from agents.testing.evals.printing import dollars, duration, joined, named, share, table
from agents.testing.evals.report import CaseResult, EvalReport


@dataclass(frozen=True, slots=True, repr=False)
class Comparison:
    """What changed between two reports. Print it to read it."""

    before: EvalReport
    """Cut down to the cases that both have, in the same order as `after`."""

    after: EvalReport
    added: list[CaseResult]
    removed: list[CaseResult]

    @property
    def regressed(self) -> list[CaseResult]:
        """The cases that passed before and fail now."""
        return self._where(lambda old, new: old.passed and not new.passed)

    @property
    def fixed(self) -> list[CaseResult]:
        return self._where(lambda old, new: new.passed and not old.passed)

    @property
    def edited(self) -> list[CaseResult]:
        """The cases whose input or expectations changed, so that the agent may not be the cause."""
        return self._where(
            lambda old, new: (old.input, old.expectations) != (new.input, new.expectations)
        )

    def assert_no_regressions(self) -> None:
        """Fail with the printed comparison if any case regressed."""
        __tracebackhide__ = True
        if regressed := self.regressed:
            raise AssertionError(f"{len(regressed):,} of the cases regressed.\n\n{self}")

    def __str__(self) -> str:
        return joined(
            table(self._figures()),
            named("Regressed", self.regressed, with_faults=True) or ["No case regressed."],
            named("Fixed", self.fixed),
            named("Edited between the two", self.edited),
            named("Added, and left out of the figures", self.added),
            named("Removed, and left out of the figures", self.removed),
        )

    def __repr__(self) -> str:
        return f"Comparison({self.before.name!r}, {self.after.name!r})"

    def _where(self, test: Callable[[CaseResult, CaseResult], bool]) -> list[CaseResult]:
        pairs = zip(self.before.results, self.after.results, strict=True)
        return [new for old, new in pairs if test(old, new)]

    def _figures(self) -> list[tuple[str, ...]]:
        old, new, total = self.before, self.after, len(self.after.results)
        passed = (share(total - len(report.failures), total) for report in (old, new))
        costs = old.cost_usd, new.cost_usd
        rows = [
            ("", "Before", "After", "Change"),
            ("Report", old.name, new.name, ""),
            ("Passed", *passed, f"{(new.pass_rate - old.pass_rate) * 100:+.1f} points"),
            ("Cost", *map(dollars, costs), _change(*costs)),
        ]
        for heading, quantile in (("Median latency", 0.5), ("95th percentile", 0.95)):
            seconds = old.latency(quantile), new.latency(quantile)
            rows.append((heading, *map(duration, seconds), _change(*seconds)))
        return rows


def compare(
    before: EvalReport | str | os.PathLike[str], after: EvalReport | str | os.PathLike[str]
) -> Comparison:
    """Compare two reports, or two saved ones, on the cases whose names are in both."""
    old, new = (r if isinstance(r, EvalReport) else EvalReport.load(r) for r in (before, after))
    earlier = {result.name: result for result in old.results}
    later = {result.name: result for result in new.results}
    shared = [name for name in later if name in earlier]
    if not shared:
        raise UserError("These reports have no case in common. Cases are matched by name.")
    return Comparison(
        replace(old, results=[earlier[name] for name in shared]),
        replace(new, results=[later[name] for name in shared]),
        added=[result for name, result in later.items() if name not in earlier],
        removed=[result for name, result in earlier.items() if name not in later],
    )


def _change(old: float | None, new: float | None) -> str:
    return f"{new / old - 1:+.0%}" if old and new is not None else ""
