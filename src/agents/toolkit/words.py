"""Puts texts and queries into the form that SQLite's full-text search needs."""

from __future__ import annotations

import re
import unicodedata

from agents._core.scripts import UNSPACED

_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_MAX_TERMS = 200
_COMMON = """a about am an and any are as at be been but by can could d did do does for from had has
have how i if in is it its ll m me my of on or our please re s should so t than that the their them
then there these they this to us ve was we were what when where which who why will with would you
your"""
_STOP_WORDS = frozenset(_COMMON.split())


def searchable(text: str) -> str:
    """In one case and form, with each pair of neighbours in an unspaced script as a word."""
    return _UNSPACED_RUN.sub(_pairs, unicodedata.normalize("NFKC", text).casefold())


def any_word_of(query: str) -> str:
    """An FTS5 expression in which nothing of the query is syntax. Empty if it has no words."""
    # Marks are kept, as they are the vowels of Indic scripts.
    letters = (c if unicodedata.category(c)[0] in "LMN" else " " for c in searchable(query))
    words = list(dict.fromkeys("".join(letters).split()))
    telling = [word for word in words if word not in _STOP_WORDS] or words
    # A character on its own is found as the start of a pair.
    alone = {run for run in _UNSPACED_RUN.findall(query) if len(run) == 1}
    return " OR ".join(f'"{w}"*' if w in alone else f'"{w}"' for w in telling[:_MAX_TERMS])


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][at : at + 2] for at in range(len(run[0])))} "
