"""Sets reports side by side."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from agents.exceptions import UserError
from agents.testing.evals.chance import LEVEL, p_value
from agents.testing.evals.printing import dollars, duration, joined, named, share, table, tally
from agents.testing.evals.report import CaseResult, EvalReport

_Runs: TypeAlias = list[CaseResult]


@dataclass(frozen=True, slots=True)
class _Changes:
    """From the baseline to one later report, over all the cases of those two."""

    regressed: list[CaseResult]
    fixed: list[CaseResult]
    edited: list[CaseResult]
    added: list[CaseResult]
    removed: list[CaseResult]
    tallies: dict[str, str]
    """By name, how often a case that was repeated passed in each."""


@dataclass(frozen=True, slots=True, repr=False)
class Comparison:
    """What changed from the first report to each of the others. Print it to read it.

    With repeats, a case has regressed if it passed every time and no longer does, or if it alone
    fell by more than chance. `added`, `removed` and `edited` list changes to the suite itself.
    """

    reports: list[EvalReport]
    """Cut down to the cases that all have, in one order."""

    p_values: list[float]
    """For each later report, how often chance alone would make as large a difference.

    It comes from an exact permutation test within each case, so it speaks of these cases, and not
    of other traffic.
    """

    _labels: list[str]
    _changes: list[_Changes]

    @property
    def before(self) -> EvalReport:
        return self.reports[0]

    @property
    def after(self) -> EvalReport:
        return self.reports[-1]

    @property
    def could_be_chance(self) -> bool:
        """Whether no report's pass rate is clearly different from the first's.

        It is true unless one of `p_values` is under 0.05 divided by their number.
        """
        return not any(map(self._is_clear, self.p_values))

    def _is_clear(self, p: float) -> bool:
        return p < LEVEL / len(self.p_values)  # Each further report is another try at luck.

    @property
    def regressed(self) -> list[CaseResult]:
        """The cases that always pass in the first report and not in another, or clearly less."""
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
        sections = [
            table(self._figures()),
            self._chances(),
            [] if self.regressed else ["No case regressed."],
        ]
        for label, changes in zip(self._labels[1:], self._changes, strict=True):
            where = f" in {label}" if len(self.reports) > 2 else ""
            sections += [
                named(f"Regressed{where}", changes.regressed, changes.tallies, with_faults=True),
                named(f"Fixed{where}", changes.fixed, changes.tallies),
                named(f"Edited{where or ' between the two'}", changes.edited, {}),
                named(f"Added{where}, and left out of the figures", changes.added, {}),
                named(f"Removed{where}, and left out of the figures", changes.removed, {}),
            ]
        return joined(*sections)

    def __repr__(self) -> str:
        return f"Comparison({', '.join(repr(report.name) for report in self.reports)})"

    def _chances(self) -> list[str]:
        lines = []
        for label, p, report in zip(self._labels[1:], self.p_values, self.reports[1:], strict=True):
            where = f" in {label}" if len(self.reports) > 2 else ""
            verdict = "is unlikely to be chance" if self._is_clear(p) else "could be chance"
            figure = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
            if report.pass_rate != self.before.pass_rate:
                lines.append(f"The difference{where} {verdict} ({figure}).")
        return lines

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
        rows = [list(row) for row in zip(*columns, strict=True)]
        if any(len(report.by_case) < len(report.results) for report in self.reports):
            rows.insert(3, ["Every time", *self._always()])
        return rows

    def _always(self) -> Iterator[str]:
        for report in self.reports:
            count = len(report.by_case)
            yield share(round(report.always_pass_rate * count), count)
            yield from () if report is self.before else [""]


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
    cases = [report.by_case for report in loaded]
    shared = [name for name in cases[-1] if all(name in each for each in cases)]
    if not shared:
        raise UserError("These reports have no case in common. Cases are matched by name.")
    return Comparison(
        [
            replace(report, results=[run for name in shared for run in results[name]])
            for report, results in zip(loaded, cases, strict=True)
        ],
        [p_value((_passes(cases[0][n]), _passes(each[n])) for n in shared) for each in cases[1:]],
        # Reports of one agent have one name, so their names would not tell them apart.
        [f"#{n}" if isinstance(r, EvalReport) else os.fspath(r) for n, r in enumerate(reports, 1)],
        [_changes_between(cases[0], later) for later in cases[1:]],
    )


def _changes_between(before: dict[str, _Runs], after: dict[str, _Runs]) -> _Changes:
    both = [(before[name], runs) for name, runs in after.items() if name in before]

    def where(test: Callable[[_Runs, _Runs], bool]) -> list[CaseResult]:
        return [_worst(new) for old, new in both if test(old, new)]

    return _Changes(
        regressed=where(_is_better),
        fixed=where(lambda old, new: _is_better(new, old)),
        edited=where(
            lambda a, b: (a[0].input, a[0].expectations) != (b[0].input, b[0].expectations)
        ),
        added=[_worst(runs) for name, runs in after.items() if name not in before],
        removed=[_worst(runs) for name, runs in before.items() if name not in after],
        tallies={
            new[0].name: f"passed {tally(old)}, now {tally(new)}"
            for old, new in both
            if len(old) + len(new) > 2
        },
    )


def _is_better(one: _Runs, other: _Runs) -> bool:
    ours, theirs = _passes(one), _passes(other)
    if sum(ours) * len(theirs) <= sum(theirs) * len(ours):
        return False
    return all(ours) or p_value([(ours, theirs)]) < LEVEL


def _passes(runs: _Runs) -> list[bool]:
    return [run.passed for run in runs]


def _worst(runs: _Runs) -> CaseResult:
    return min(runs, key=lambda run: run.passed)


def _each_once(groups: Iterable[list[CaseResult]]) -> list[CaseResult]:
    return list({result.name: result for group in groups for result in group}.values())


def _measures(report: EvalReport) -> tuple[float | None, float, float]:
    return report.cost_usd, report.latency(0.5), report.latency(0.95)


def _change(old: float | None, new: float | None) -> str:
    return f"{new / old - 1:+.0%}" if old and new is not None else ""
