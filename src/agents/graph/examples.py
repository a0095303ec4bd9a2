"""Examples that two rivals both claim. Agents are rivals if one agent hands off to both."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, TypeAlias

from agents._core.sync import run_to_completion
from agents._core.util import needs_extra
from agents.exceptions import UserError
from agents.graph.findings import Finding
from agents.graph.structure import Graph, Member

if TYPE_CHECKING:
    from agents.triage import Embedder

_NEAR = 0.75
"""Of all the three-letter runs in two examples, the share that near-duplicates have in common."""

_RARE_RUNS = 4
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    text: str
    plain: str
    owner: Member
    choosers: frozenset[Member]

    def competes_with(self, other: Example) -> bool:
        return self.owner is not other.owner and not self.choosers.isdisjoint(other.choosers)


Overlaps: TypeAlias = Iterator[tuple[Example, Example]]
"""Examples, each with one earlier example that it overlaps. So there are never too many."""


def overlapping_examples(
    graph: Graph, embedder: Embedder | None, similarity: float
) -> Iterator[Finding]:
    examples = _examples(graph)
    duplicates = dict(_duplicates(examples))
    examples = [example for example in examples if example not in duplicates]
    similar = dict(_alike_in_spelling(examples))
    if embedder is not None and examples:
        similar = dict(_alike_in_meaning(examples, embedder, similarity)) | similar
    for first, second, more in _by_agents(duplicates):
        yield Finding(
            "error",
            "duplicate-example",
            (first.owner.name, second.owner.name),
            f"{first.owner.name!r} and {second.owner.name!r} both have the example "
            f"{first.text!r:.200}{more}, so triage cannot choose. Keep it for one of them.",
        )
    for first, second, more in _by_agents(similar):
        yield Finding(
            "warning",
            "similar-examples",
            (first.owner.name, second.owner.name),
            f"The example {first.text!r:.200} of {first.owner.name!r} is much like "
            f"{second.text!r:.200} of {second.owner.name!r}{more}, so triage may confuse them. "
            "Reword one to show what differs, or remove it.",
        )


def _examples(graph: Graph) -> list[Example]:
    choosers = defaultdict(set)
    for source in graph.agents:
        for edge in graph.open_edges(source):
            if edge.is_handoff and edge.target:
                choosers[edge.target].add(source)
    examples = []
    for agent, sources in choosers.items():
        texts, chosen_by = {_plain(t): t for t in agent.handoff_examples}, frozenset(sources)
        examples += [Example(t, plain, agent, chosen_by) for plain, t in texts.items() if plain]
    return examples


def _plain(text: str) -> str:
    """Without what makes no difference to a reader: case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("'", "").replace("\u2019", "")
    kept = (c if c == "#" or unicodedata.category(c)[0] != "P" else " " for c in folded)
    return " ".join("".join(kept).split())


def _duplicates(examples: list[Example]) -> Overlaps:
    earlier: defaultdict[str, list[Example]] = defaultdict(list)
    for example in examples:
        if twin := next(filter(example.competes_with, earlier[example.plain]), None):
            yield example, twin
        earlier[example.plain].append(example)


def _alike_in_spelling(examples: list[Example]) -> Overlaps:
    """Near-duplicates must share a few of their rarest runs, so most pairs are never compared."""
    runs = {example: _trigrams(example.plain) for example in examples}
    frequency = Counter(run for own in runs.values() for run in own)
    holders: defaultdict[str, list[Example]] = defaultdict(list)
    for example, own in runs.items():
        must_share = math.ceil(_NEAR * len(own))
        rarest = sorted(own, key=lambda run: (frequency[run], run))
        del rarest[len(own) - must_share + _RARE_RUNS :]
        hits = Counter(chain.from_iterable(holders[run] for run in rarest))
        enough = min(_RARE_RUNS, must_share)
        for other in [other for other, count in hits.items() if count >= enough]:
            shared = len(own & runs[other])
            is_near = shared >= _NEAR * (len(own) + len(runs[other]) - shared)
            if is_near and example.competes_with(other):
                yield example, other
                break
        for run in rarest:
            holders[run].append(example)


def _trigrams(plain: str) -> set[str]:
    padded = f" {plain} "
    return {padded[start : start + 3] for start in range(len(plain))}


def _alike_in_meaning(examples: list[Example], embedder: Embedder, similarity: float) -> Overlaps:
    with needs_extra("triage"):
        import numpy as np

    texts = [example.text for example in examples]
    vectors = run_to_completion(lambda: embedder.embed(texts))
    if len(vectors) != len(texts) or len({len(vector) for vector in vectors}) != 1:
        raise UserError("The embedder must give one vector for each text, all of the same size.")
    rows = np.array(vectors, dtype=np.float32)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        end = start + _ROWS_AT_ONCE
        for index, cosines in enumerate(rows[start:end] @ rows[:end].T, start):
            close = np.flatnonzero(cosines[:index] >= similarity - 1e-6)  # Less rounding error.
            others = (examples[other] for other in close[np.argsort(-cosines[close])])
            if twin := next(filter(examples[index].competes_with, others), None):
                yield examples[index], twin


def _by_agents(overlaps: dict[Example, Example]) -> Iterator[tuple[Example, Example, str]]:
    """For each pair of agents: their first overlap, and a remark if there are more."""
    groups = defaultdict(list)
    for later, earlier in overlaps.items():
        groups[earlier.owner, later.owner].append((earlier, later))
    for first, *rest in groups.values():
        yield *first, f" (and {len(rest)} more)" if rest else ""
