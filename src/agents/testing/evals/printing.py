"""The plain text that reports and comparisons are printed in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agents.testing.evals.report import CaseResult

_MOST_CASES = 20
_MOST_LINES_OF_A_FAULT = 30
_LONGEST_NAME = 80


def joined(*sections: Sequence[str]) -> str:
    return "\n\n".join("\n".join(map(_printable, lines)) for lines in sections if lines)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def named(
    heading: str,
    results: Sequence[CaseResult],
    notes: Mapping[str, str],
    *,
    with_faults: bool = False,
) -> list[str]:
    lines = [f"{heading} ({len(results):,})"]
    for result in results[:_MOST_CASES]:
        name = result.name
        lines.append(f"  {name}" if len(name) <= _LONGEST_NAME else f"  {name[:_LONGEST_NAME]}...")
        lines[-1] += f" ({notes[name]})" if name in notes else ""
        for fault in result.faults if with_faults else ():
            first, *rest = fault.split("\n")
            if len(rest) > _MOST_LINES_OF_A_FAULT:
                rest[_MOST_LINES_OF_A_FAULT:] = ["..."]
            lines += [f"    {first:.500}", *(f"      {line:.500}".rstrip() for line in rest)]
    if len(results) > _MOST_CASES:
        lines.append(f"  And {len(results) - _MOST_CASES:,} more.")
    return lines if results else []


def share(passed: int, total: int) -> str:
    return f"{passed:,} of {total:,} ({passed / total:.1%})"


def tally(runs: Sequence[CaseResult]) -> str:
    return f"{sum(run.passed for run in runs):,} of {len(runs):,}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:.6f}" if 0 < cost < 0.001 else f"${cost:.4f}"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:,.2f} s"


def _printable(line: str) -> str:
    """A model's words must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
