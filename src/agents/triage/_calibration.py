"""The lead at which traffic shows that local decisions hold a precision.

Most labels are of the hard requests, and only a few audits are of the sure ones. Counting the
mistakes above a threshold would rest on those few, and jump with each. So one smooth curve, the
chance of a mistake at each lead, is fitted to all the labels, and averaged over the traffic.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from agents.triage._ridge import Array, Flags

_STEP = 0.01
_LEADS = np.arange(0, 1, _STEP) + _STEP / 2
# How sure it must be that the precision holds.
_CONFIDENCE = 0.85
# How many of its own mistakes are near misses: to the runner-up, the next, or nobody.
_NEAR = 0.85
NEAR_RIVALS = 2

# The curves that are considered: the log-odds of a mistake at a tie, how fast they fall with the
# lead, and the share of the fallback's answers that are slips, which no threshold can avoid.
_START, _SLOPE, _SLIPS = (
    axis.reshape(-1, 1)
    for axis in np.meshgrid(
        np.linspace(-3, 2, 26), np.geomspace(1, 40, 40), (0, 0.005, 0.01, 0.02, 0.03, 0.04, 0.05)
    )
)
_PRIOR = -(_START**2 / 2 + np.log(_SLOPE / 10) ** 2 / (2 * 0.5**2) + 2 * (_SLIPS > 0))[:, 0]


@dataclass(frozen=True, slots=True)
class Calibration:
    threshold: float
    _disagreement: Array

    def disagreement(self, lead: float) -> float:
        """The chance that the fallback chooses otherwise, at this lead."""
        return float(np.interp(lead, _LEADS, self._disagreement))


def calibrated(
    lead: Array,
    wrong: Flags,
    near: Flags,
    *,
    evidence: Array,
    traffic: Array,
    targets: int,
    budget: float,
    presumed: float,
) -> Calibration:
    """Finds the lowest lead above which at most `budget` of the traffic is misrouted.

    Args:
        lead: For each labelled request, from a fit that has not seen it.
        near: Whether its label was nobody or one of the nearest rivals.
        evidence: How much it counts as an observation.
        traffic: How many requests it stands for.
        presumed: Mere doubt does not raise the threshold above this. It takes evidence.
    """
    bins = np.minimum((lead / _STEP).astype(int), len(_LEADS) - 1)

    def binned(weights: Array) -> Array:
        return np.bincount(bins, weights, len(_LEADS)).astype(np.float64)

    mistake = 1 / (1 + np.exp(_SLOPE * _LEADS - _START))
    near_slips = min((NEAR_RIVALS + 1) / targets, 1)
    near_mistakes = max(_NEAR, near_slips)
    own = (1 - _SLIPS) * mistake
    outcomes = (
        (~wrong, 1 - _SLIPS - own),
        (wrong & near, own * near_mistakes + _SLIPS * near_slips),
        (wrong & ~near, own * (1 - near_mistakes) + _SLIPS * (1 - near_slips)),
    )
    fit = _PRIOR + sum(np.log(p + 1e-12) @ binned(evidence * seen) for seen, p in outcomes)
    belief = np.exp(fit - fit.max())
    belief /= belief.sum()

    downward = binned(traffic)[::-1]
    routed = np.cumsum(downward)
    misrouted = np.cumsum(mistake[:, ::-1] * downward, axis=1)
    holds = belief @ (misrouted < budget * routed)
    threshold = max(_lowest(holds >= 0.5), min(_lowest(holds >= _CONFIDENCE), presumed))
    return Calibration(threshold, belief @ (own + _SLIPS))


def _lowest(holds: Flags) -> float:
    return float(1 - _STEP * (np.flatnonzero(holds)[-1] + 1)) if holds.any() else math.inf
