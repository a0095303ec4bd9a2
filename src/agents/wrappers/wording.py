"""Puts a question into a form that only its plain rewordings share.

An embedder rates "safe" and "unsafe", or a journey and its return, as closer than most paraphrases,
and no list of dangerous words is ever whole. So these rules list the changes that are harmless, and
any other word, sign, capital or change of order makes another question.
"""

from __future__ import annotations

import re
import unicodedata

# What follows one of these may be text to translate, correct or run, in which every word counts.
_QUOTED = re.compile(r"""[:\n"`\u201c\u201e\u00ab\u2018]|(?<!\w)'""")
_ASKS = "how|what|which|when|where|who|why|is|are|was|were|do|does|did|can|could|may|will|should"
_BIDS = "tell|show|give|explain|describe|list|help"
_COURTESY = "hi|hello|hey|good (?:morning|afternoon|evening)|excuse me|quick question"
_OPENERS = f"{_ASKS}|{_BIDS}|would|please|my|I"
_RULES = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        (r"\u2019", "'"),
        (r" +", " "),
        (rf"^(?i:(?:{_COURTESY})(?: there)?[,.!] (?=(?:{_OPENERS})\b))", ""),
        *((rf"^{word.title()}\b", word) for word in _OPENERS.split("|")),
        (rf"^please,? (?=(?:{_OPENERS})\b)", ""),
        (r"(^|\b(?:do|did|can|could|may|will|should|am) )i\b", r"\1I"),
        (r"\b(how|what|when|where|who|it|there)'s (?=(?:the|my|your|our) )", r"\1 is "),
        (r"\b(do|does|did|is|are|was|were|has|have)n't\b", r"\1 not"),
        (r"\bcan't\b", "cannot"),
        (r"\bI'm\b", "I am"),
        (r"\bI(?:'d| would) like\b", "I want"),
        (rf"^(?:can|could|would) you(?: please)? (?=(?:{_BIDS}) )", ""),
        (r"^(?:tell me|I want to know|do you know),? (?=how |what |when |where |the )", ""),
        (r"^(how|where) (?:(?:do|can|could|would) I|does one|I can|to) ", r"\1 to "),
        (r"^(?:(?:can|may) I|is it possible to) ", "can I "),
        (r"^which (?=is |are )", "what "),
        (r"(?<!\S)the (?=\w)", ""),
    ]
]
_SIGN_OFF = re.compile(r"[,.?] (?i:please|thanks|thank you)[.?!]?$|(?<=\w)(?:[.?]| \?)$")


def plain_wording(question: str) -> str:
    """Without courtesies, contractions, "the" or the last stop, and with one way to ask how."""
    text = unicodedata.normalize("NFC", question).strip()
    quoted = _QUOTED.search(text)
    own, rest = (text[: quoted.start()], text[quoted.start() :]) if quoted else (text, "")
    for pattern, plain in _RULES:
        own = pattern.sub(plain, own)
    return own + rest if quoted else _SIGN_OFF.sub("", own)
