"""What came of each case, the totals, and their stored form."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from agents._core.files import write_whole
from agents._core.numbers import quantile_of
from agents._core.rows import read_text
from agents._core.util import Json
from agents.exceptions import UserError
from agents.testing.evals.printing import dollars, duration, joined, named, share, table, tally
from agents.testing.files import Format, encoded

REPORT = Format("agents-eval-report", 2, "Give a file that EvalReport.save wrote.")


@dataclass(frozen=True, slots=True)
class Score:
    """One scorer's verdict on one run."""

    passed: bool
    reason: str = ""
    _: KW_ONLY
    cost_usd: float | None = 0.0
    """What the scoring itself cost, or None if that is unknown."""

    def __post_init__(self) -> None:
        if not isinstance(self.passed, bool) or not isinstance(self.reason, str):
            raise TypeError(f"A score is True or False, and a reason as text, not {self!r:.200}.")

    def __bool__(self) -> bool:
        return self.passed


@dataclass(frozen=True, slots=True)
class CallMade:
    """A tool call, without its result."""

    agent: str
    name: str
    arguments: Any
    status: str
    """As in `result.calls`, or "waiting" for an approval or a result."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseResult:
    """One case's run and scores, as plain data."""

    name: str
    repeat: int = 1
    """Which of the case's runs this is."""

    input: Any
    expectations: Json
    output: Any
    messages: list[Json] = field(default_factory=list)
    """The role and content of all that was said, if the case has turns or a simulated user."""

    path: list[str]
    calls: list[CallMade]
    scores: dict[str, Score]
    error: str | None
    """The message of the error that ended the run, unless the case expected it."""

    error_type: str | None
    seconds: float
    """How long the run took, without the scoring."""

    requests: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """At the prices of the day, without the scoring. None if any reply has no price."""

    @property
    def passed(self) -> bool:
        return not self.faults

    @property
    def faults(self) -> list[str]:
        """Each reason why the case failed."""
        failed = [f"{n}: {s.reason or 'failed'}" for n, s in self.scores.items() if not s.passed]
        return failed if self.error is None else [f"{self.error_type}: {self.error}", *failed]


@dataclass(frozen=True, slots=True)
class EvalReport:
    """How an agent did on a suite of cases. Print it to read it."""

    name: str
    at: datetime
    results: list[CaseResult] = field(repr=False)
    """In the order of the cases, with one for each repeat."""

    @property
    def by_case(self) -> dict[str, list[CaseResult]]:
        """Each case's runs, by its name."""
        cases: dict[str, list[CaseResult]] = {}
        for result in self.results:
            cases.setdefault(result.name, []).append(result)
        return cases

    @property
    def always_pass_rate(self) -> float:
        """The share of the cases that passed every time."""
        cases = self.by_case.values()
        return sum(all(run.passed for run in runs) for runs in cases) / len(cases)

    @property
    def flaky(self) -> list[str]:
        """The names of the cases that both passed and failed."""
        return [name for name, runs in self.by_case.items() if len({r.passed for r in runs}) > 1]

    @property
    def failures(self) -> list[CaseResult]:
        return [result for result in self.results if not result.passed]

    @property
    def pass_rate(self) -> float:
        """The share of the runs that passed."""
        return sum(result.passed for result in self.results) / len(self.results)

    @property
    def cost_usd(self) -> float | None:
        """Dollars for the agent's runs, or None if any reply has no price."""
        return _total(result.cost_usd for result in self.results)

    @property
    def scoring_cost_usd(self) -> float | None:
        """Dollars for the judges and the simulated users."""
        return _total(s.cost_usd for result in self.results for s in result.scores.values())

    def latency(self, quantile: float = 0.5) -> float:
        """The seconds within which this share of the runs ended.

        Scoring is left out. The first runs in a process also wait for a provider's client to load.
        """
        return quantile_of([result.seconds for result in self.results], quantile)

    def assert_passed(self, at_least: float = 1.0) -> None:
        """Fail with the printed report, unless this share of the runs passed."""
        __tracebackhide__ = True
        if not 0 < at_least <= 1:
            raise ValueError(f"at_least is above 0 and up to 1, such as 0.9, not {at_least!r}.")
        if self.pass_rate < at_least:
            raise AssertionError(f"{self.pass_rate:.1%} passed, and {at_least:.1%} must.\n\n{self}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as JSON, in place of any file there. A new one is private to you."""
        data = REPORT.header | asdict(self) | {"at": self.at.isoformat()}
        write_whole(Path(path), encoded(data, indent=1))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> EvalReport:
        """A report that this or an earlier release saved."""
        try:
            data = json.loads(read_text(Path(path)))
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path}: this is not JSON ({error}). {REPORT.remedy}") from None
        REPORT.check(data, path)
        report = REPORT.parsed(cls, data, path)
        if not 0 < len(report.results) == len({(r.name, r.repeat) for r in report.results}):
            raise UserError(f"{path} has no cases, or has one twice. {REPORT.remedy}")
        return report

    def __str__(self) -> str:
        cases = self.by_case
        first = {result.name: result for result in reversed(self.failures)}
        notes = {name: f"passed {tally(runs)}" for name, runs in cases.items() if len(runs) > 1}
        failures = [first[name] for name in cases if name in first]
        failed = named("Failed", failures, notes, with_faults=True)
        return joined(table(self._summary()), table(self._by_scorer()), failed)

    def _summary(self) -> list[tuple[str, str]]:
        results = self.results
        rows = {"Report": self.name, "Passed": share(sum(r.passed for r in results), len(results))}
        if (count := len(self.by_case)) < len(results):
            rows["Passed"] += f", in {len(results) // count:,} runs of each case"
            rows["Every time"] = f"{share(round(self.always_pass_rate * count), count)} cases"
        if errors := sum(result.error is not None for result in results):
            rows["Errors"] = f"{errors:,}, counted as failures"
        rows["Latency"] = (
            f"median {duration(self.latency())}, 95th percentile {duration(self.latency(0.95))}"
        )
        rows["Usage"] = (
            f"{sum(r.requests for r in results):,} model calls, "
            f"{sum(r.input_tokens for r in results):,} tokens in, "
            f"{sum(r.output_tokens for r in results):,} out"
        )
        rows["Cost"] = dollars(self.cost_usd)
        if self.scoring_cost_usd != 0:
            rows["Judging"] = dollars(self.scoring_cost_usd)
        return list(rows.items())

    def _by_scorer(self) -> list[tuple[str, str]]:
        verdicts: dict[str, list[bool]] = {}
        for result in self.results:
            for name, score in result.scores.items():
                verdicts.setdefault(name, []).append(score.passed)
        rows = [(name, share(sum(each), len(each))) for name, each in verdicts.items()]
        return [("Check", "Passed"), *rows] if rows else []


def _total(costs: Iterable[float | None]) -> float | None:
    each = list(costs)
    return None if None in each else math.fsum(filter(None, each))
