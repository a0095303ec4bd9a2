"""Matching by meaning: fits the targets' examples once, then embeds one text for each request."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, TypeAlias

from agents.exceptions import UserError
from agents.triage.embedders import OnnxEmbedder
from agents.triage.matching import Embedder, Match, Target

if TYPE_CHECKING:
    from agents.triage._ridge import Array, Ridge

__all__ = ["EmbeddingMatcher"]

Targets: TypeAlias = tuple[Target, ...]

MAX_TEXTS = 5_000
"""The fit takes time cubic, and memory quadratic, in the number of texts."""

_KEPT_FITS = 32
_KEPT_VECTORS = 4 * MAX_TEXTS

# These show how far apart an embedder puts unrelated texts, and what scores arise by chance.
# Only quantiles are taken, so it does no harm if an agent covers a few of the subjects.
UNRELATED = (
    "Why do glaciers look blue?",
    "The violin section came in two bars early.",
    "Explain how bees choose a new hive.",
    "My grandmother kept goats on a hillside.",
    "Who won the battle of Salamis?",
    "Prove that there are infinitely many primes.",
    "I can't get the moss off my roof tiles.",
    "Is a sonnet always fourteen lines long?",
    "The referee sent off both goalkeepers.",
    "How deep can an octopus dive?",
    "Please describe the rings of Saturn.",
    "We painted the shed yellow last summer.",
    "What did Kant mean by duty?",
    "My sourdough smells of acetone.",
    "Can you name a Baroque sculptor?",
    "The senate adjourned without a vote.",
    "I want to learn to juggle.",
    "How is steel tempered?",
    "Her knee has been swollen since the marathon.",
    "Where do swallows spend the winter?",
    "The dragon slept under the mountain.",
    "Teach me a chess opening.",
    "Why does my knitting curl at the edges?",
    "lorem ipsum dolor sit amet",
)


class EmbeddingMatcher:
    """Matches a text to the agents whose examples, description and tags mean the same.

    The threshold is the lowest at which a rehearsal on the examples misroutes no more than
    `max_misroutes` of all requests or, if the agents share a subject, of those that it routes.
    The default embedder is `OnnxEmbedder()`.
    """

    def __init__(self, embedder: Embedder | None = None, *, max_misroutes: float = 0.025) -> None:
        from agents.triage import _ridge  # Here, so that the package imports without numpy.

        if not 0 <= max_misroutes < 1:
            raise UserError(f"max_misroutes is a share such as 0.025, not {max_misroutes!r}.")
        self._ridge = _ridge
        self._embedder = OnnxEmbedder() if embedder is None else embedder
        self._max_misroutes = max_misroutes
        self._width: int | None = None
        self._vectors: dict[str, Array] = {}
        self._fits: dict[Targets, Ridge] = {}
        self._fitting: dict[tuple[asyncio.AbstractEventLoop, Targets], asyncio.Task[Ridge]] = {}

    async def match(self, text: str, targets: Targets) -> Match:
        fit = await self.fitted(targets)
        scores = fit.scores(await self.embed([text]))[0]
        return Match(scores.tolist(), fit.threshold, fit.floor)

    async def fitted(self, targets: Targets) -> Ridge:
        """The fit to the targets' examples."""
        fit = self._fits.pop(targets, None) or await self._shared_fit(targets)
        self._fits[targets] = fit  # Last in the dict is most recently used.
        for stale in list(self._fits)[:-_KEPT_FITS]:
            self._fits.pop(stale, None)
        return fit

    async def _shared_fit(self, targets: Targets) -> Ridge:
        """Requests that arrive together wait for one fit, which outlives any that is cancelled."""
        key = asyncio.get_running_loop(), targets
        if key not in self._fitting:
            self._fitting[key] = asyncio.create_task(self._fit(targets))
            self._fitting[key].add_done_callback(lambda _: self._fitting.pop(key))
        return await asyncio.shield(self._fitting[key])

    async def _fit(self, targets: Targets) -> Ridge:
        rows = labelled_texts(targets)
        if len(rows) > MAX_TEXTS:
            raise UserError(
                f"The handoffs have {len(rows):,} examples, descriptions and tags, and the limit "
                f"is {MAX_TEXTS:,}. Keep the most varied examples, or triage in two levels."
            )
        texts, owners, is_example = zip(*rows, strict=True)
        vectors = await self._cached_vectors([*texts, *UNRELATED])
        return await asyncio.to_thread(
            self._ridge.Ridge,
            vectors[: len(texts)],
            owners,
            is_example,
            vectors[len(texts) :],
            self._max_misroutes,
        )

    async def _cached_vectors(self, texts: list[str]) -> list[Array]:
        found = {text: vector for text in texts if (vector := self._vectors.get(text)) is not None}
        if missing := [text for text in dict.fromkeys(texts) if text not in found]:
            found.update(zip(missing, await self.embed(missing), strict=True))
            self._vectors = found if len(self._vectors) > _KEPT_VECTORS else self._vectors | found
        return [found[text] for text in texts]

    async def embed(self, texts: list[str]) -> Array:
        """A row of length 1 for each text."""
        answer = await self._embedder.embed(texts)
        vectors = self._ridge.unit_vectors(answer, len(texts), self._width)
        self._width = vectors.shape[1]
        return vectors


def labelled_texts(targets: Targets) -> list[tuple[str, int, bool]]:
    """Each text that is fitted, its target's number, and whether it is an example."""
    return [
        (text, owner, is_example)
        for owner, target in enumerate(targets)
        for text, is_example in _texts(target).items()
    ]


def _texts(target: Target) -> dict[str, bool]:
    """What stands for the target, and whether each is an example of a request."""
    texts = {text.strip(): False for text in (target.description, *target.tags)}
    texts |= {text.strip(): True for text in target.examples}
    texts.pop("", None)
    return texts or {target.name: False}
