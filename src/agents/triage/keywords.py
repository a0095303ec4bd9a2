"""Matching on tags and keywords, with no model and no extra."""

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


class KeywordMatcher:
    """Scores each agent by its share of the tags and keywords found in the text.

    It is sure when the best agent's share leads the next by a half: 1 to 0, or 3 to 1.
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
        hits = [
            sum(
                bool(pattern.search(text))
                for pattern in _patterns(target.tags + self._keywords.get(target.name, ()))
            )
            for target in targets
        ]
        total = sum(hits) or 1
        return Match([count / total for count in hits], threshold=0.5)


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
