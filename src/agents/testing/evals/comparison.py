"""Sets reports side by side."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from agents.exceptions import UserError
from agents.testing.evals.printing import dollars, duration, joined, named, share, table
from agents.testing.evals.report import CaseResult, EvalReport


@dataclass(frozen=True, slots=True)
class _Changes:
    """From the baseline to one later report, over all the cases of those two."""

    regressed: list[CaseResult]
    fixed: list[CaseResult]
    edited: list[CaseResult]
    added: list[CaseResult]
    removed: list[CaseResult]


@dataclass(frozen=True, slots=True, repr=False)
class Comparison:
    """What changed from the first report to each of the others. Print it to read it."""

    reports: list[EvalReport]
    """Cut down to the cases that all have, in one order."""

    _labels: list[str]
    _changes: list[_Changes]

    @property
    def before(self) -> EvalReport:
        return self.reports[0]

    @property
    def after(self) -> EvalReport:
        return self.reports[-1]

    @property
    def regressed(self) -> list[CaseResult]:
        """The cases that pass in the first report and fail in any other."""
        return _each_once(changes.regressed for changes in self._changes)

    @property
    def fixed(self) -> list[CaseResult]:
        return _each_once(changes.fixed for changes in self._changes)

    @property
    def edited(self) -> list[CaseResult]:
        """The cases whose input or expectations changed, so that the agent may not be the cause."""
        return _each_once(changes.edited for changes in self._changes)

    @property
    def added(self) -> list[CaseResult]:
        return _each_once(changes.added for changes in self._changes)

    @property
    def removed(self) -> list[CaseResult]:
        return _each_once(changes.removed for changes in self._changes)

    def assert_no_regressions(self) -> None:
        """Fail with the printed comparison if any case regressed."""
        __tracebackhide__ = True
        if regressed := self.regressed:
            raise AssertionError(f"{len(regressed):,} of the cases regressed.\n\n{self}")

    def __str__(self) -> str:
        sections = [table(self._figures()), [] if self.regressed else ["No case regressed."]]
        for label, changes in zip(self._labels[1:], self._changes, strict=True):
            where = f" in {label}" if len(self.reports) > 2 else ""
            sections += [
                named(f"Regressed{where}", changes.regressed, with_faults=True),
                named(f"Fixed{where}", changes.fixed),
                named(f"Edited{where or ' between the two'}", changes.edited),
                named(f"Added{where}, and left out of the figures", changes.added),
                named(f"Removed{where}, and left out of the figures", changes.removed),
            ]
        return joined(*sections)

    def __repr__(self) -> str:
        return f"Comparison({', '.join(repr(report.name) for report in self.reports)})"

    def _figures(self) -> list[list[str]]:
        labels = self._labels if len(self.reports) > 2 else ["Before", "After"]
        columns = [["", "Report", "Passed", "Cost", "Median latency", "95th percentile"]]
        for label, report in zip(labels, self.reports, strict=True):
            total = len(report.results)
            passed = share(total - len(report.failures), total)
            cost, *seconds = _measures(report)
            columns.append([label, report.name, passed, dollars(cost), *map(duration, seconds)])
            if report is not self.before:
                points = f"{(report.pass_rate - self.before.pass_rate) * 100:+.1f} points"
                changes = map(_change, _measures(self.before), _measures(report))
                columns.append(["Change", "", points, *changes])
        return [list(row) for row in zip(*columns, strict=True)]


def compare(*reports: EvalReport | str | os.PathLike[str]) -> Comparison:
    """Compare each report, or saved one, with the first. Cases are matched by name."""
    for given in reports:
        if not isinstance(given, EvalReport | str | os.PathLike):
            raise UserError(
                f"compare takes reports or their paths, not {given!r:.100}. For a list of them, "
                "write compare(*reports)."
            )
    if len(reports) < 2:
        raise UserError("A comparison needs two reports or more. Give the baseline first.")
    loaded = [r if isinstance(r, EvalReport) else EvalReport.load(r) for r in reports]
    cases = [{result.name: result for result in report.results} for report in loaded]
    shared = [name for name in cases[-1] if all(name in each for each in cases)]
    if not shared:
        raise UserError("These reports have no case in common. Cases are matched by name.")
    return Comparison(
        [
            replace(report, results=[results[name] for name in shared])
            for report, results in zip(loaded, cases, strict=True)
        ],
        # Reports of one agent have one name, so their names would not tell them apart.
        [f"#{n}" if isinstance(r, EvalReport) else os.fspath(r) for n, r in enumerate(reports, 1)],
        [_changes_between(cases[0], later) for later in cases[1:]],
    )


def _changes_between(before: dict[str, CaseResult], after: dict[str, CaseResult]) -> _Changes:
    def where(test: Callable[[CaseResult, CaseResult], bool]) -> list[CaseResult]:
        return [new for name, new in after.items() if name in before and test(before[name], new)]

    return _Changes(
        regressed=where(lambda old, new: old.passed and not new.passed),
        fixed=where(lambda old, new: new.passed and not old.passed),
        edited=where(
            lambda old, new: (old.input, old.expectations) != (new.input, new.expectations)
        ),
        added=[result for name, result in after.items() if name not in before],
        removed=[result for name, result in before.items() if name not in after],
    )


def _each_once(groups: Iterable[list[CaseResult]]) -> list[CaseResult]:
    return list({result.name: result for group in groups for result in group}.values())


def _measures(report: EvalReport) -> tuple[float | None, float, float]:
    return report.cost_usd, report.latency(0.5), report.latency(0.95)


def _change(old: float | None, new: float | None) -> str:
    return f"{new / old - 1:+.0%}" if old and new is not None else ""
