"""Works out which expectation a heading that is not a field was meant to be."""

from __future__ import annotations

import re
from difflib import get_close_matches

# Of the subjects, the first that a heading has is the one that it is about.
_SUBJECTS = {
    "tool_order": "(?:tool|call)s?(?:order|sequence)",
    "arguments": "arguments?|args|parameters|params",
    "tools": "tools?|calls?|called|functions?",
    "path": "path|route|agents|handoffs",
    "agent": "agent|handoff",
    "matches": "match(?:es)?|regexp?|pattern",
    "raises": "raises?|exception|(?<=expected)error",
    "rubric": "rubrics?|criteri(?:a|on)",
    "contains": "(?:contain|include|mention|say|phrase|keyword|substring)s?|(?<=.)words?",
    "expected": "answer|groundtruth|(?<=expected)(?:response|result|reply|text|value|output)",
}
_OTHER_WORDS = {
    "forbids": "forbid(?:den)?|banned|disallowed|prohibited|unexpected|exclude[sd]?",
    "negates": "not|no|never|without|dont|doesnt|mis",
    "filler": "expect(?:s|ed)?|must|should|does|do|be|has|have|use[sd]?|required|correct|target"
    "|final|last|output|response|text|names?",
}
_HEADING = re.compile(
    f"(?:{'|'.join(f'(?P<{key}>{words})' for key, words in (_SUBJECTS | _OTHER_WORDS).items())})+"
)
_OPPOSITES = {"contains": "excludes", "tools": "forbidden_tools"}
_LONGEST = 40
_DEMANDS = ("expect", "expectations", "must", "should", "shouldnt", "assert", "assertions")
_SPELLINGS = """expected forbidden should contain contains exclude include agent tools arguments
answer output"""


def sounds_expected(heading: str) -> bool:
    """Whether it demands something of a run, though perhaps nothing that we can check."""
    first = next(iter(_words(heading)), "")
    is_near = get_close_matches(first, ["expected", "forbidden"], cutoff=0.8)
    return bool(remedy_for(heading) or is_near or first in _DEMANDS)


def remedy_for(heading: str) -> str | None:
    """What to do about a heading that reads as an expectation, however spelt. Otherwise None."""
    words = _words(heading)
    respelt = (get_close_matches(w, _SPELLINGS.split(), n=1, cutoff=0.8) or [w] for w in words)
    return _remedy("".join(words)) or _remedy("".join(word for (word,) in respelt))


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())


def _remedy(letters: str) -> str | None:
    if len(letters) > _LONGEST or not (words := _HEADING.fullmatch(letters)):
        return None
    subject = next((name for name in _SUBJECTS if words[name]), None)
    is_reversed = bool(words["forbids"]) != bool(words["negates"])
    if subject is None and words["forbids"]:
        if not is_reversed:
            return "Write 'contains'"
        return "Write 'forbidden_tools' for tools or 'excludes' for phrases"
    if subject is None and not (is_reversed and words["filler"]):
        return None
    field = _OPPOSITES.get(subject or "") if is_reversed else subject
    return f"Write {field!r}" if field else "Check it with a scorer"
