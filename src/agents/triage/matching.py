"""What local triage asks of a matcher, and what a matcher may ask of an embedder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

__all__ = ["Embedder", "Match", "Matcher", "Target"]


@dataclass(frozen=True, slots=True)
class Target:
    """An agent that could take a request. Hashable, so a matcher can cache by it."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Match:
    """How well one text suits each target."""

    scores: Sequence[float]
    """One for each target, in order. Zero means nothing in common, and higher is better."""

    threshold: float
    """The matcher is sure when the best score leads the next, and zero, by this much."""

    floor: float = 0.0
    """A target whose score is no higher than this does not suit."""


class Matcher(Protocol):
    """Scores a text against targets."""

    async def match(self, text: str, targets: tuple[Target, ...]) -> Match:
        """`text` is not blank and there is at least one target."""


class Embedder(Protocol):
    """Turns texts into vectors that point the same way when the texts mean the same."""

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """One vector for each text, in order. Their magnitudes do not matter."""
