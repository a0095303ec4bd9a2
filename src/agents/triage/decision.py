"""The decision of local triage, as a pure function of the scores."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from agents.exceptions import UserError
from agents.triage.matching import Match

__all__ = ["Decision"]

Reason: TypeAlias = Literal[
    "sure",
    "best_match",
    "unsure",
    "no_match",
    "needs_payload",
    "negation",
    "several_requests",
    "follow_up",
    "one_user",
    "audit",
    "drifting",
    "too_long",
    "no_text",
    "no_handoffs",
    "came_back",
    "returned",
    "tool_choice",
    "server_history",
]


@dataclass(frozen=True, slots=True)
class Decision:
    """What local triage made of one message."""

    reason: Reason
    agent: str | None = None
    """Who gets the message. None leaves it to the fallback or, without one, to nobody."""

    scores: dict[str, float] = field(default_factory=dict)
    """By agent, best first. Empty if the reason was plain without them."""

    lead: float = 0.0
    """How far the best score is above both the next and zero."""

    threshold: float = math.inf
    """The lead that counts as sure. Infinite if there are too few examples ever to be sure."""


def choose(
    names: Sequence[str],
    match: Match,
    *,
    threshold: float | None,
    must_be_sure: bool,
    excluded: Collection[str] = (),
) -> Decision:
    """The best of `names`, if it is good enough. `threshold` overrides the matcher's."""
    if len(match.scores) != len(names) or not all(map(math.isfinite, match.scores)):
        raise UserError(
            f"The matcher must give {len(names)} finite scores, one for each target, "
            f"not {match.scores!r:.200}."
        )
    ranked = sorted(zip(names, map(float, match.scores), strict=True), key=lambda pair: -pair[1])
    first, second, *_ = sorted([*(score for _, score in ranked), 0.0, 0.0], reverse=True)
    lead, needed = first - second, match.threshold if threshold is None else threshold
    best = next((n for n, score in ranked if score > match.floor and n not in excluded), None)
    reason: Reason
    if best is None:
        reason = "no_match"
    elif best == ranked[0][0] and lead > 0 and lead >= needed:
        reason = "sure"
    elif must_be_sure:
        reason, best = "unsure", None
    else:
        reason = "best_match"
    return Decision(reason, best, dict(ranked), lead, needed)


def calibrated_threshold(outcomes: Sequence[tuple[float, bool]], precision: float) -> float:
    """The lowest threshold that holds `precision`, given each request's lead and rightness."""
    ranked = sorted(outcomes, reverse=True)
    lowest, wrong = None, 0
    for routed, (lead, right) in enumerate(ranked, 1):
        wrong += not right
        splits_a_tie = routed < len(ranked) and ranked[routed][0] == lead
        # A margin of one standard error (Wilson's bound), so that a lucky sample is not trusted.
        margin = math.sqrt(precision * (1 - precision) / routed)
        if not splits_a_tie and 1 - wrong / routed >= precision + margin:
            lowest = lead
    if lowest is None:
        raise UserError(
            f"No threshold shows {precision:.1%} precision on these requests. That takes at least "
            f"{math.ceil(precision / (1 - precision))} that are routed rightly. Give more "
            "requests, improve the agents' examples, or ask for less precision."
        )
    return lowest
