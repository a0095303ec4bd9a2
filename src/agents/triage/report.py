"""The figures of a routing evaluation, and their printed form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from agents._core.numbers import quantile_of
from agents.usage import Usage, whole_cost

if TYPE_CHECKING:
    from agents.testing import CaseResult, EvalReport

__all__ = ["RoutedRequest", "RoutingReport"]

_PRINTED_MISSES = 10


@dataclass(frozen=True, slots=True)
class RoutedRequest:
    """What the triage agent did with one labelled request."""

    text: str
    expected: str | None
    """None if no agent should take it."""

    chosen: str | None
    """None if the triage agent handed off to nobody."""

    seconds: float
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    local: bool = False
    """Whether `LocalTriage` decided it without its fallback."""

    error: BaseException | None = None
    """Why there was no decision. The request counts as a miss."""

    repeat: int = 1
    """Which of the request's trials this is."""

    @property
    def correct(self) -> bool:
        return self.error is None and self.chosen == self.expected

    @property
    def passed(self) -> bool:
        """`correct`, by the name that every kind of trial has for it."""
        return self.correct

    def _as_case(self, name: str) -> CaseResult:
        from agents.testing import CaseResult, Score

        miss = f"expected {self.expected or 'no agent'}, got {self.chosen or 'no agent'}"
        return CaseResult(
            name=name,
            repeat=self.repeat,
            input=self.text,
            expectations={"agent": self.expected},
            output=self.chosen,
            path=[self.chosen] if self.chosen else [],
            calls=[],
            scores={"agent": Score(self.correct, "" if self.correct else miss)},
            error=None if self.error is None else str(self.error),
            error_type=None if self.error is None else type(self.error).__name__,
            seconds=self.seconds,
            requests=self.usage.requests,
            input_tokens=self.usage.input_tokens,
            output_tokens=self.usage.output_tokens,
            cost_usd=whole_cost(self.usage),
        )


@dataclass(frozen=True, slots=True)
class RoutingReport:
    """How well a triage agent routed. Print it to read it. A share of nothing is None."""

    agents: Sequence[str]
    results: Sequence[RoutedRequest] = field(repr=False)
    """In the order of the requests, with one for each repeat."""

    at: datetime = field(default_factory=partial(datetime.now, UTC), compare=False, repr=False)

    def as_eval_report(self, name: str = "routing") -> EvalReport:
        """Each request as a case, to save and compare as any suite's report."""
        from agents.testing import EvalReport
        from agents.testing.evals.evaluator import named_apart

        names = named_apart([result.text for result in self.results if result.repeat == 1])
        cases: list[CaseResult] = []
        for result in self.results:
            cases.append(result._as_case(next(names) if result.repeat == 1 else cases[-1].name))
        return EvalReport(name, self.at, cases)

    @property
    def accuracy(self) -> float | None:
        """The share of all requests that went where their label says, no agent included."""
        return _share(result.correct for result in self.results)

    @property
    def coverage(self) -> float | None:
        """The share of requests labelled with an agent that were handed off, rightly or not."""
        return _share(r.chosen is not None for r in self.results if r.expected is not None)

    @property
    def precision(self) -> float | None:
        """The share of handoffs that went to the right agent."""
        return _share(result.correct for result in self.results if result.chosen is not None)

    @property
    def confusion(self) -> Counter[tuple[str | None, str | None]]:
        """How many requests there were of each (expected, chosen). Errors are left out."""
        return Counter((r.expected, r.chosen) for r in self.results if r.error is None)

    @property
    def misses(self) -> list[RoutedRequest]:
        """Worst first: wrong handoffs, missed handoffs, then errors. Commonest first in each."""
        counts = self.confusion
        return sorted(
            (result for result in self.results if not result.correct),
            key=lambda r: (r.error is not None, r.chosen is None, -counts[r.expected, r.chosen]),
        )

    @property
    def usage(self) -> Usage:
        """The model requests and tokens of the whole evaluation."""
        total = Usage()
        for result in self.results:
            total.add(result.usage)
        return total

    @property
    def cost_usd(self) -> float | None:
        """Dollars for the whole evaluation, or None if any reply's price is unknown."""
        return whole_cost(self.usage)

    def latency(self, quantile: float = 0.5) -> float:
        """The seconds within which this share of the requests was decided."""
        return quantile_of([result.seconds for result in self.results], quantile)

    def __str__(self) -> str:
        sections = [self._summary(), self._matrix(), self._worst()]
        return "\n\n".join("\n".join(lines) for lines in sections if lines)

    def _summary(self) -> list[str]:
        usage = self.usage
        strangers = sum(result.expected is None for result in self.results)
        rows = {
            "Requests": f"{len(self.results):,}, of which {strangers:,} for no agent",
            "Accuracy": f"{_percent(self.accuracy)} of all requests went where they should",
            "Coverage": f"{_percent(self.coverage)} of requests for an agent were handed off",
            "Precision": f"{_percent(self.precision)} of handoffs were right",
        }
        if (repeats := max((result.repeat for result in self.results), default=1)) > 1:
            always = _percent(self.as_eval_report().always_pass_rate)
            rows["Repeats"] = f"{repeats:,} of each request, and {always} went right every time"
        if local := [result for result in self.results if result.local]:
            rows["Local"] = (
                f"{_percent(len(local) / len(self.results))} were decided without a model call, "
                f"{_percent(_share(result.correct for result in local))} of them rightly"
            )
        if errors := sum(result.error is not None for result in self.results):
            rows["Errors"] = f"{errors:,}, counted as misses"
        rows["Latency"] = (
            f"median {self.latency() * 1000:,.1f} ms, "
            f"95th percentile {self.latency(0.95) * 1000:,.1f} ms"
        )
        rows["Usage"] = (
            f"{usage.requests:,} model call{'' if usage.requests == 1 else 's'}, "
            f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        )
        rows["Cost"] = self._dollars()
        return [f"{heading:<11}{text}" for heading, text in rows.items()]

    def _dollars(self) -> str:
        cost = self.cost_usd
        if cost is None:
            return "unknown: the model has no listed price, or reported no tokens"
        return f"${cost:.4f}, or ${cost * 1000 / len(self.results):.4f} for 1,000 requests"

    def _matrix(self) -> list[str]:
        """Columns are numbered, so that long names do not make the table wide."""
        counts, names = self.confusion, [*self.agents, None]
        numbers = [*(str(number + 1) for number in range(len(self.agents))), "-"]
        cell = max(len(str(len(self.results))), len(str(len(names)))) + 2
        labels = [f"{n:>2} {_name(name)}" for n, name in zip(numbers, names, strict=True)]
        corner = "Expected \\ chosen"
        side = max(map(len, [corner, *labels]))
        lines = [corner.ljust(side) + "".join(number.rjust(cell) for number in numbers)]
        for label, expected in zip(labels, names, strict=True):
            cells = (str(counts[expected, chosen] or ".").rjust(cell) for chosen in names)
            lines.append(label.ljust(side) + "".join(cells))
        return lines

    def _worst(self) -> list[str]:
        misses = self.misses
        lines = [f"Worst misses ({min(len(misses), _PRINTED_MISSES)} of {len(misses):,})"]
        for miss in misses[:_PRINTED_MISSES]:
            outcome = _name(miss.chosen) if miss.error is None else f"{miss.error!r:.100}"
            text = miss.text if len(miss.text) <= 80 else miss.text[:77] + "..."
            lines.append(f"  {text!r}: expected {_name(miss.expected)}, got {outcome}")
        return lines if misses else []


def _share(flags: Iterable[bool]) -> float | None:
    counted = list(flags)
    return sum(counted) / len(counted) if counted else None


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def _name(agent: str | None) -> str:
    return "(no agent)" if agent is None else agent
