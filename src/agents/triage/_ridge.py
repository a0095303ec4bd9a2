"""Kernel ridge regression over example vectors, and the threshold that the examples support.

Each target's score is a regression on "is this text one of that target's?": near 1 among its
examples, near 0 among other targets' and far from all of them. The method suits triage because
one matrix inverse also gives, exactly, what the scores would be with any examples left out.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from agents._core.util import needs_extra
from agents.exceptions import UserError

with needs_extra("triage"):
    import numpy as np
    from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Numbers: TypeAlias = NDArray[np.intp]

# An example's influence falls to e^-3, a twentieth, at the distance of unrelated text.
_DECAY = 3.0
# The noise allowed in a label, so that one misplaced example does not bend the fit.
RIDGE = 0.1
# The share of traffic that the rehearsal assumes is for no agent.
_STRANGERS = 0.2
# With fewer examples than this in all, a rehearsal shows nothing.
_MIN_EXAMPLES = 10
# A few examples can rehearse well by luck. Until traffic shows better, a learner asks for this
# lead, and for the margin too if the agents share a subject.
_WARY_LEAD, _WARY_MARGIN = 0.3, 0.1


def unit_vectors(vectors: Sequence[Sequence[float]], count: int, width: int | None) -> Array:
    """An embedder's answer for `count` texts, checked and scaled to length 1."""
    widths = {len(vector) for vector in vectors} | ({width} if width else set())
    if len(vectors) != count or len(widths) != 1:
        raise UserError(
            f"The embedder gave {len(vectors)} vectors of sizes {sorted(widths)} for {count} "
            "texts. It must give one for each text, always of the same size."
        )
    rows = np.asarray(vectors, dtype=np.float64)
    if rows.ndim != 2 or not np.isfinite(rows).all():
        raise UserError("The embedder's vectors must be flat lists of finite numbers.")
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    units: Array = rows / np.where(lengths > 0, lengths, 1)
    return units


class Ridge:
    """A fit to `vectors`, each of which belongs to the target numbered in `owners`."""

    def __init__(
        self,
        vectors: Sequence[Array],
        owners: Sequence[int],
        is_example: Sequence[bool],
        unrelated: Sequence[Array],
        max_misroutes: float,
    ) -> None:
        self.vectors, self.owners = np.array(vectors), np.array(owners)
        self.unrelated, example = np.array(unrelated), np.array(is_example)
        self.max_misroutes = max_misroutes
        # Embedders differ widely in how far apart they put unrelated texts, so measure it.
        self.reach = max(float(np.median(1 - self.unrelated @ self.vectors.T)), 1e-6)
        wanted = np.eye(self.owners.max() + 1)[self.owners]
        kernel = self._kernel(self.vectors)
        inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(wanted)))
        self._weights = inverse @ wanted

        by_chance = self.scores(self.unrelated)
        self.floor = float(np.quantile(by_chance.max(axis=1), 0.9))
        self.threshold = self.wary_threshold = math.inf
        if example.sum() < _MIN_EXAMPLES:
            return

        # Rehearse a request for a known agent: each example, with itself left out.
        known = (wanted - self._weights / np.diag(inverse)[:, None])[example]
        least = float(np.quantile(leads(by_chance), 0.9))
        if wanted.shape[1] == 1:
            # No other agent's examples can play the stranger: ask for a typical example's score.
            self.threshold = self.wary_threshold = max(float(np.median(known)), least)
            return
        # Rehearse a request for no agent: each example, with its whole agent left out.
        strange = np.empty_like(wanted)
        for target in range(wanted.shape[1]):
            own = np.flatnonzero(self.owners == target)
            change = np.linalg.solve(inverse[np.ix_(own, own)], self._weights[own])
            strange[own] = wanted[own] - change
            # A real stranger still has this agent as a rival, with its score by chance.
            strange[own, target] = by_chance[:, target].mean()
        wrong = known.argmax(axis=1) != self.owners[example]
        rehearsal = leads(known), wrong, leads(strange[example]), max_misroutes
        overlap = self._overlap(kernel)
        self.threshold = max(_within_budget(*rehearsal, of_routed=overlap), least)
        # For a triage that learns, to which a request that it defers is a lesson.
        wary = max(_within_budget(*rehearsal, of_routed=max(overlap, 0.7)), least)
        self.wary_threshold = max(wary, _WARY_LEAD + overlap * _WARY_MARGIN)

    def scores(self, vectors: Array) -> Array:
        """A row for each vector, a column for each target."""
        scores: Array = self._kernel(vectors) @ self._weights
        return scores

    def _kernel(self, vectors: Array) -> Array:
        """How alike each pair is: 1 if the same, and a twentieth if unrelated."""
        distances: Array = np.maximum(1 - vectors @ self.vectors.T, 0)
        return np.exp(-_DECAY / self.reach * distances)

    def _overlap(self, kernel: Array) -> float:
        """From 0 if the agents are as far apart as unrelated texts, to 1 if on one subject."""
        between = float(np.median(kernel[self.owners[:, None] != self.owners]))
        apart = -math.log(max(between, 1e-9)) / _DECAY
        return float(np.interp(apart, (0.8, 0.9), (1, 0)))


def leads(scores: Array) -> Array:
    """How far each row's best score is above both the next and zero."""
    ranked = np.sort(np.pad(scores, ((0, 0), (0, 2))), axis=1)
    gaps: Array = ranked[:, -1] - ranked[:, -2]
    return gaps


def _within_budget(
    known: Array, wrong: Flags, strangers: Array, budget: float, *, of_routed: float
) -> float:
    """The lowest threshold at which the rehearsal misroutes no more than `budget`.

    That is a share of all traffic, or as `of_routed` nears 1, only of what is routed.
    """
    every = np.concatenate([known, strangers])
    order = np.argsort(-every)
    shares = np.repeat([1 - _STRANGERS, _STRANGERS], len(known))[order] / len(known)
    is_mistake = np.concatenate([wrong, np.ones_like(wrong)])[order]
    allowed = budget * (of_routed * np.cumsum(shares) + 1 - of_routed)
    last = np.flatnonzero(np.cumsum(shares * is_mistake) <= allowed).max(initial=-1)
    return math.nextafter(every[order[last + 1]], math.inf) if last + 1 < len(every) else 0.0
