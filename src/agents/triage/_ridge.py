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

# An example's influence falls to e^-3, a twentieth, at the distance of unrelated text.
_DECAY = 3.0
# The noise allowed in a label, so that one misplaced example does not bend the fit.
_RIDGE = 0.1
# The share of traffic that the rehearsal assumes is for no agent.
_STRANGERS = 0.2
# With fewer examples than this in all, a rehearsal shows nothing.
_MIN_EXAMPLES = 10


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
        self._vectors = np.array(vectors)
        background = np.array(unrelated)
        # Embedders differ widely in how far apart they put unrelated texts, so measure it.
        self._reach = max(float(np.median(1 - background @ self._vectors.T)), 1e-6)
        owner = np.array(owners)
        wanted = np.eye(owner.max() + 1)[owner]
        inverse = np.linalg.inv(self._kernel(self._vectors) + _RIDGE * np.eye(len(owner)))
        self._weights = inverse @ wanted

        by_chance = self.scores(background)
        self.floor = float(np.quantile(by_chance.max(axis=1), 0.9))
        self.threshold = math.inf
        example = np.array(is_example)
        if example.sum() < _MIN_EXAMPLES:
            return

        # Rehearse a request for a known agent: each example, with itself left out.
        known = (wanted - self._weights / np.diag(inverse)[:, None])[example]
        if wanted.shape[1] == 1:
            # No other agent's examples can play the stranger: ask for a typical example's score.
            rehearsed = float(np.median(known))
        else:
            # Rehearse a request for no agent: each example, with its whole agent left out.
            strange = np.empty_like(wanted)
            for target in range(wanted.shape[1]):
                own = np.flatnonzero(owner == target)
                change = np.linalg.solve(inverse[np.ix_(own, own)], self._weights[own])
                strange[own] = wanted[own] - change
                # A real stranger still has this agent as a rival, with its score by chance.
                strange[own, target] = by_chance[:, target].mean()
            wrong = known.argmax(axis=1) != owner[example]
            rehearsed = _within_budget(
                _leads(known[wrong]), _leads(strange[example]), max_misroutes
            )
        self.threshold = max(rehearsed, float(np.quantile(_leads(by_chance), 0.9)))

    def scores(self, vectors: Array) -> Array:
        """A row for each vector, a column for each target."""
        scores: Array = self._kernel(vectors) @ self._weights
        return scores

    def _kernel(self, vectors: Array) -> Array:
        distances: Array = np.maximum(1 - vectors @ self._vectors.T, 0)
        return np.exp(-_DECAY / self._reach * distances)


def _leads(scores: Array) -> Array:
    """How far each row's best score is above both the next and zero."""
    ranked = np.sort(np.pad(scores, ((0, 0), (0, 2))), axis=1)
    leads: Array = ranked[:, -1] - ranked[:, -2]
    return leads


def _within_budget(mistaken: Array, strangers: Array, budget: float) -> float:
    """The lowest threshold at which the rehearsal misroutes no more than `budget` of traffic."""
    leads = np.concatenate([mistaken, strangers])
    shares = np.repeat([1 - _STRANGERS, _STRANGERS], [len(mistaken), len(strangers)])
    order = np.argsort(-leads)
    too_many = np.flatnonzero(np.cumsum(shares[order]) / len(strangers) > budget)
    return math.nextafter(leads[order[too_many[0]]], math.inf) if len(too_many) else 0.0
