import subprocess
import sys

import pytest

from agents import Agent
from agents.exceptions import UserError
from agents.triage import KeywordMatcher, LocalTriage, Target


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


@pytest.mark.parametrize(
    ("description", "text", "words"),
    [
        ("Solves math problems", "solve these math problems", 3),
        ("Shipping and deliveries", "was my delivery shipped?", 2),
        ("Changes addresses", "changing my address", 2),
        ("Cars", "nobody cared", 0),
        ("Handles the user's questions about tax", "I have a question about the weather", 0),
        ("Plans, books, moves and cancels trips", "plan, book, move or cancel a trip", 4),
        ("处理退款", "我想退款", 1),
        ("ご案内します", "お願いします", 0),
    ],
)
async def test_a_word_of_a_description_is_a_fifth_of_a_tag(description, text, words):
    match = await KeywordMatcher().match(text, (Target("a", description),))
    assert match.scores == [words / 5]


@pytest.mark.parametrize(
    ("text", "reason", "best"),
    [
        ("solve these hard math problems", "sure", "math"),
        ("a math joke", "unsure", "math"),
        ("a problem", "no_match", None),
        ("a refund for my math book", "sure", "billing"),
        ("refund my course on how to solve hard math algebra problems", "unsure", "billing"),
    ],
)
async def test_descriptions_route_but_never_outweigh_a_tag(text, reason, best):
    team = [
        Agent("math", "Solves hard math and algebra problems"),
        Agent("billing", "Problems with refunds", handoff_tags=["refund"]),
    ]
    careful = LocalTriage("ollama/small", matcher=KeywordMatcher())
    assert (await careful.decide(text, team)).reason == reason
    assert (await LocalTriage(matcher=KeywordMatcher()).decide(text, team)).agent == best


async def test_a_tag_in_the_description_counts_once():
    targets = Target("a", "Refunds", tags=("refund",)), Target("b", tags=("parcel",))
    assert (await KeywordMatcher().match("refund my parcel", targets)).scores == [0.5, 0.5]


def test_one_string_is_not_taken_as_its_letters():
    with pytest.raises(UserError, match=r"\['refund'\]"):
        KeywordMatcher({"billing": "refund"})


@pytest.mark.slow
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
