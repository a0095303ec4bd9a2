"""Spots, by their wording in English, the messages that likeness to examples cannot route."""

from __future__ import annotations

import re

_MOST_CLAUSES = 4
_NOT = r"(?:\bnot|n't|\b(?:do|does|did|wo|would|is|was|are|ai)nt|\bnever|\bno longer)"
_ADVERBS = r"(?: (?:really|actually|even|just|particularly|necessarily|here|at all))*"
_CLAUSE_START = r"(?:^|[.,;:!?] |\b(?:but|and|so|please) |- )"

# A wish that is denied. A fault, such as "it does not work", is a request like any other.
_RULES_OUT = re.compile(
    "|".join([
        rf"{_NOT}{_ADVERBS} (?:want|wanna|need|wish|require|care (?:about|for))(?:s|ed|ing)?\b",
        rf"{_NOT}{_ADVERBS} (?:asking|looking|calling|writing|after|interested|trying to)\b",
        rf"{_NOT}{_ADVERBS} (?:ask(?:ed)? (?:for|about|to)|mean|bother)\b",
        r"\b(?:is|was|'s)(?: not|n'?t) (?:really )?(?:about|regarding|a question|an? \w+ "
        r"(?:issue|problem|question|matter|request))\b",
        r"\b(?:rather not|no need|no thanks|never ?mind|instead of|rather than|anything but)\b",
        rf"{_CLAUSE_START}(?:do not|don'?t|not(?! (?:sure|\w+ing|able|yet|only)\b)|forget|skip) \w",
        rf"{_CLAUSE_START}no \w+(?: \w+)?(?: please| thanks| needed|[,.;!] (?:just|only|i want))",
        r"\b(?:want|need) no\b|\b(?:not|isn'?t) what i\b",
        r"\b(?:want|need|like|prefer)\b[^.?!]* not (?:an?|the|my|to)\b",
    ])
)  # fmt: skip
_NOT_A_DENIAL = re.compile(r"\b(?:do not|don'?t) (?:let me |want to )?(?:forget|know|understand)\b")

_BETWEEN_CLAUSES = re.compile(
    r"(?<=[.!?;])\s+|(?<=[。！？；])|\n+|,?\s+(?:and|but|also|plus|then|as well as|&)\s+"  # noqa: RUF001
    r"|,\s+(?=(?:i|my|can|could|please|where|when|what|how|why|is|the)\b)",
    re.IGNORECASE,
)

_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?؟])(?![\w=/])|(?<=[？。])|\n")  # noqa: RUF001
_ASKS = re.compile(
    r"[?？؟]$|\b(?:please|kindly) (?:give|tell|provide|send|confirm|enter|share|reply|describe"  # noqa: RUF001
    r"|choose|specify|type)\b|^\s*(?:tell|give|send) me\b|\blet me know (?:wh|how|your|the)"
    r"|\b(?:i|we)(?:'ll| will| just| also| still)* need (?:your|the|to know|an?|some)\b"
)
_INVITES = re.compile(
    r"\b(?:how|what) (?:else )?(?:can|may) (?:i|we) (?:help|assist|do for)|\bwhat brings you\b"
    r"|\b(?:anything|something) else\b|\b(?:any )?(?:other|more|further) questions\b"
    r"|\bwhat do you need help with\b|\bhow are you\b"
)


def rules_something_out(text: str) -> bool:
    """As in "I don't want a refund", which looks much like a request for one."""
    return bool(_RULES_OUT.search(_NOT_A_DENIAL.sub("", _plain(text))))


def clauses(text: str) -> list[str]:
    """The parts that could each be a request, or none if the text is all one."""
    pieces = [piece.strip() for piece in _BETWEEN_CLAUSES.split(text) if piece.strip()]
    # A single word is a greeting or one of a list. Scripts with no spaces go by length.
    parts = [each for each in pieces if " " in each or (not each.isascii() and len(each) > 4)]
    if len(parts) < 2:
        return []
    size = -(-len(parts) // _MOST_CLAUSES)
    return [" ".join(parts[start : start + size]) for start in range(0, len(parts), size)]


def asks_for_details(said: str) -> bool:
    """Whether an agent's words call for an answer, and not for a new request."""
    sentences = (_plain(each) for each in _BETWEEN_SENTENCES.split(said[-2_000:]))
    return any(_ASKS.search(each) and not _INVITES.search(each) for each in sentences)


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("\u2019", "'").split())
