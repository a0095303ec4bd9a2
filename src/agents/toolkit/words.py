"""Puts texts and queries into the form that SQLite's full-text search needs."""

from __future__ import annotations

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, Japanese and Chinese have no spaces, and Korean joins words up.
UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]+"
)
_MAX_TERMS = 200
_COMMON = """a about am an and any are as at be been but by can could d did do does for from had has
have how i if in is it its ll m me my of on or our please re s should so t than that the their them
then there these they this to us ve was we were what when where which who why will with would you
your"""
_STOP_WORDS = frozenset(_COMMON.split())


def searchable(text: str) -> str:
    """In one case and form, with each pair of neighbours in an unspaced script as a word."""
    return UNSPACED.sub(_pairs, unicodedata.normalize("NFKC", text).casefold())


def any_word_of(query: str) -> str:
    """An FTS5 expression in which nothing of the query is syntax. Empty if it has no words."""
    # Marks are kept, as they are the vowels of Indic scripts.
    letters = (c if unicodedata.category(c)[0] in "LMN" else " " for c in searchable(query))
    words = list(dict.fromkeys("".join(letters).split()))
    telling = [word for word in words if word not in _STOP_WORDS] or words
    return " OR ".join(f'"{word}"' for word in telling[:_MAX_TERMS])


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(len(run[0])))} "
