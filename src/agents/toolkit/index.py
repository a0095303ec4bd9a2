"""What a retriever asks of the place that keeps its passages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from agents.toolkit.metadata import Filter, Metadata

__all__ = ["FilteringIndex", "Index", "Passage"]

Vector = Sequence[float]


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of a source."""

    source: str
    """The name or URL that it was added under."""

    heading: str
    """The headings above it, joined by " > "."""

    text: str


class Index(Protocol):
    """Keeps passages, and finds them. Every vector that it is given has length 1."""

    async def fingerprint(self, first: Vector | None = None) -> Vector | None:
        """The vector that identifies the embedder. If none is kept yet, keep `first`."""

    async def versions(self) -> Mapping[str, str]:
        """Each source, and the version that it was put with."""

    async def put(
        self, source: str, version: str, passages: Sequence[Passage], vectors: Sequence[Vector]
    ) -> None:
        """Replace a source, all at once. There is a vector for each passage, or none at all."""

    async def remove(self, source: str) -> None:
        """Forget a source, if it is there."""

    async def matching(self, query: str, limit: int) -> Sequence[Passage]:
        """Those that share words with the query, best first. Empty if it cannot search by words."""

    async def nearest(self, vector: Vector, limit: int) -> Sequence[tuple[Passage, float]]:
        """Those nearest to the vector, best first, each with its cosine similarity."""


class FilteringIndex(Index, Protocol):
    """An index whose sources can have metadata. `where` applies before ranking and `limit`."""

    async def metadata(self) -> Mapping[str, Metadata]:
        """Each source that has metadata, and what it was put with."""

    async def put(
        self,
        source: str,
        version: str,
        passages: Sequence[Passage],
        vectors: Sequence[Vector],
        *,
        metadata: Metadata | None = None,
    ) -> None:
        """As `Index.put`."""

    async def matching(
        self, query: str, limit: int, *, where: Filter | None = None
    ) -> Sequence[Passage]:
        """As `Index.matching`, among the sources that have one of the values for every key."""

    async def nearest(
        self, vector: Vector, limit: int, *, where: Filter | None = None
    ) -> Sequence[tuple[Passage, float]]:
        """As `Index.nearest`, among those same sources."""
