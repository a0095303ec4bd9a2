"""Whether two sets of runs differ by more than chance would make them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import comb

LEVEL = 0.05
_NEGLIGIBLE = 1e-15


def p_value(cases: Iterable[tuple[Sequence[bool], Sequence[bool]]]) -> float:
    """The chance of a difference this large, either way, if each case is as likely to pass in both.

    It is an exact permutation test within each case: Fisher's for one case, and McNemar's when
    each has one run a side.
    """
    chances, seen, expected = {0: 1.0}, 0, 0.0
    for before, after in cases:
        runs, passes = len(before) + len(after), sum(before) + sum(after)
        if passes in (0, runs):
            continue
        seen, expected = seen + sum(after), expected + passes * len(after) / runs
        ways = comb(runs, passes)
        own = {
            count: comb(len(after), count) * comb(len(before), passes - count) / ways
            for count in range(min(passes, len(after)) + 1)
        }
        totals = defaultdict[int, float](float)
        for count, chance in own.items():
            for total, so_far in chances.items() if chance > _NEGLIGIBLE else ():
                totals[total + count] += so_far * chance
        chances = {total: chance for total, chance in totals.items() if chance > _NEGLIGIBLE}
    gap = abs(seen - expected) - 1e-9
    return min(1.0, sum(each for total, each in chances.items() if abs(total - expected) >= gap))
