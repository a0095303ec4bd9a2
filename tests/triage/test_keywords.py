import subprocess
import sys

import pytest

from agents.exceptions import UserError
from agents.triage import KeywordMatcher, Target


@pytest.mark.parametrize(
    ("tag", "text", "found"),
    [
        ("refund", "REFUND, please!", True),
        ("refund", "was I refunded?", True),
        ("charge", "charged twice", True),
        ("fee", "any fees?", True),
        ("car", "nobody cared about my card", False),
        ("it", "its lid", False),
        ("bill", "a billion", False),
        ("order", "at the border", False),
        ("credit_card", "my credit\n card", True),
        ("log in", "the log-in page", True),
        ("c++", "help with C++.", True),
        ("a.b", "axb", False),
        ("straße", "STRASSE 5", True),
        ("café", "cafe\u0301", True),
        ("退款", "我想退款吗", True),
        ("vpn", "我的vpn坏了", True),
        ("환불", "환불을 원합니다", True),
        ("कम", "पैसे कम।", True),
        ("कम", "कमी है", False),
        ("पैसा", "पैसावाला", False),
        (" ", "a b", False),
    ],
)
async def test_tags_match_as_whole_words(tag, text, found):
    match = await KeywordMatcher().match(text, (Target("a", tags=(tag,)),))
    assert match.scores == [float(found)]


async def test_scores_are_shares_of_distinct_tags_and_keywords():
    matcher = KeywordMatcher({"a": ["Refund", "money", "bank"]})
    targets = Target("a", tags=("refund",)), Target("b", tags=("parcel",))
    match = await matcher.match("refund refund the parcel money to my bank", targets)
    assert match.scores == [0.75, 0.25]


def test_one_string_is_not_taken_as_its_letters():
    with pytest.raises(UserError, match=r"\['refund'\]"):
        KeywordMatcher({"billing": "refund"})


def test_keywords_need_no_extra_and_embeddings_name_it():
    program = """
import sys
for name in "numpy", "onnxruntime", "tokenizers", "huggingface_hub":
    sys.modules[name] = None
import asyncio
from agents import Agent
from agents.triage import *
team = [Agent(name="billing", handoff_tags=["refund"])]
print(asyncio.run(LocalTriage(matcher=KeywordMatcher()).decide("a refund", team)).agent)
LocalTriage()
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout.startswith("billing\n")
    assert "[triage]" in ran.stderr.splitlines()[-1]
