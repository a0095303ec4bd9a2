"""Matching on tags, keywords and descriptions, with no model and no extra."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

from agents._core.scripts import INDIC, UNSPACED
from agents.exceptions import UserError
from agents.triage.matching import Match, Target

__all__ = ["KeywordMatcher"]

_IN_WORD = rf"[\w{INDIC}]"
_SPACED_LETTER = re.compile(rf"(?![{UNSPACED}]){_IN_WORD}")
_UNSPACED_RUN = re.compile(rf"[{UNSPACED}]+")
# Chinese characters go in overlapping pairs. Other unspaced scripts cannot be cut into words.
_WORD = re.compile(rf"(?=([\u3400-\u9fff]{{2}}))|((?:{_SPACED_LETTER.pattern}){{3,}})")
_ENDING = re.compile(r"(?<=.{4})(?:ing|ed|e)$")

_TAG = 5
"""How many words of a description a tag is worth. A whole description counts for less."""

_FILLER = """about after again agent all also and another any anything are asks assist been before
being but can could customer deal did does don each everything for from general get give had handle
has have help her here him his how into issue its just like make may more most much must need not
now off one only other our out over please question related request she should some something
specialist such take than thank that the their them then there these they thing this those too under
use used user using very want was were what when where which while who whose why will with without
would you your"""


class KeywordMatcher:
    """Scores each agent by its share of the tags, keywords and description words in the text.

    It is sure when the best agent's share leads the next by a half: 1 to 0, or 3 to 1.
    A word of a description is worth a fifth of a tag, so it takes three of those to be sure.
    `keywords` adds words and phrases, by agent name, to the agents' `handoff_tags`.
    """

    def __init__(self, keywords: Mapping[str, Iterable[str]] | None = None) -> None:
        self._keywords: dict[str, tuple[str, ...]] = {}
        for name, words in (keywords or {}).items():
            if isinstance(words, str):
                raise UserError(f"The keywords of {name!r} are a list, such as [{words!r}].")
            self._keywords[name] = tuple(words)

    async def match(self, text: str, targets: tuple[Target, ...]) -> Match:
        text = _folded(text)
        said = _stems(text)
        described = [_stems(_folded(target.description)) for target in targets]
        if len(targets) > 1:
            said -= set.intersection(*described)  # What all say tells none apart.
        points = []
        for target, description in zip(targets, described, strict=True):
            patterns = _patterns(target.tags + self._keywords.get(target.name, ()))
            found = [match[0] for pattern in patterns if (match := pattern.search(text))]
            words = (said & description) - _stems(" ".join(found))
            points.append(_TAG * len(found) + min(len(words), _TAG - 1))
        # Or one stray word would be the whole share, and so sure.
        total = max(sum(points), _TAG)
        return Match([each / total for each in points], threshold=0.5)


def _stem(word: str) -> str:
    """The same for a word's regular English forms. It need not be a word itself."""
    singular = re.sub(r"(?<=..[^s])s$", "", re.sub(r"(?<=..)ie[sd]$", "y", word))
    return re.sub(r"(?<=..)([a-z])\1$", r"\1", _ENDING.sub("", singular))


_FILLER_STEMS = frozenset(map(_stem, _FILLER.split()))


def _stems(folded: str) -> set[str]:
    return {_stem(pair or word) for pair, word in _WORD.findall(folded)} - _FILLER_STEMS


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return re.sub(r"[\s_-]+", " ", _UNSPACED_RUN.sub(r" \g<0> ", plain)).strip()


@lru_cache(maxsize=1024)
def _patterns(phrases: tuple[str, ...]) -> list[re.Pattern[str]]:
    """Each phrase as whole words, with or without a regular English ending."""
    patterns = []
    for phrase in {_folded(phrase) for phrase in phrases} - {""}:
        pattern = re.escape(phrase)
        if _SPACED_LETTER.match(phrase[0]):
            pattern = rf"(?<!{_IN_WORD}){pattern}"
        if _SPACED_LETTER.match(phrase[-1]):
            # Short words become other words: "car" and "cared", "it" and "its".
            endings = "s|es|ed|ing|(?<=e)d" if len(phrase) > 3 else "s" if len(phrase) > 2 else ""
            pattern += rf"(?:{endings})?(?!{_IN_WORD})"
        patterns.append(re.compile(pattern))
    return patterns
