import pytest

from agents import Agent, Conversation, Runner
from agents.triage import EmbeddingMatcher, KeywordMatcher, LocalTriage
from agents.triage.reading import asks_for_details, rules_something_out
from tests.triage.helpers import Says, WordEmbedder, billing, shipping


def desk(fallback=None, matcher=None, handoffs=None):
    model = LocalTriage(fallback, matcher=matcher or KeywordMatcher(), unclear_reply="Which?")
    return Agent(name="triage", handoffs=handoffs or [billing(), shipping()], model=model)


def after(said, text):
    roles = zip(["user", "assistant", "user"], ["my parcel", said, text], strict=True)
    return [{"role": role, "content": content} for role, content in roles]


@pytest.mark.parametrize(
    "text",
    [
        "I don't want a refund, I want it fixed",
        "I don\u2019t really need a refund",
        "i dont want my money back",
        "I'm not asking for a refund",
        "This isn't about my invoice",
        "It is not a billing problem",
        "Not a refund: a repair",
        "No refund please, repair it",
        "Please do not refund me",
        "Fix it instead of refunding me",
        "I want a repair, not a refund",
        "Repair it, not refund it",
        "Forget the refund",
    ],
)
def test_a_wish_that_is_denied(text):
    assert rules_something_out(text)


@pytest.mark.parametrize(
    "text",
    [
        "My lamp will not switch on",
        "My parcel hasn't arrived",
        "There is no sound in the left ear",
        "I can't log in and I don't know why",
        "Don't let me forget the invoice",
        "Not sure where my parcel is",
        "My account needs a new address",
        "The payment wanted a code",
        "I need help, my card is not working",
    ],
)
def test_a_fault_is_no_denial(text):
    assert not rules_something_out(text)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("Which order is it?", True),
        ("Which order is it? It begins with A.", True),
        ("Please give me the order number.", True),
        ("I'll need your postcode.", True),
        ("Hello! How can I help you today?", False),
        ("Refunded. Is there anything else?", False),
        ("Refunded. Let me know if it does not arrive.", False),
        ("See https://example.com/track?id=7 for news.", False),
    ],
)
def test_what_calls_for_an_answer(said, expected):
    assert asks_for_details(said) == expected


@pytest.mark.parametrize("by_meaning", [False, True])
@pytest.mark.parametrize(
    "input",
    [
        "I don't want a refund",
        "refund my card payment, send my invoice refund and track the delivery",
        "Refund my payment invoice card. Where is my parcel?",
        after("Which order is it?", "the one on my invoice"),
    ],
    ids=["negation", "two requests", "two sentences", "answer"],
)
async def test_it_defers_or_asks_what_it_cannot_read(input, by_meaning):
    matcher = EmbeddingMatcher(WordEmbedder()) if by_meaning else None
    assert (await Runner.run(desk(Says("fallback"), matcher), input)).final_output == "fallback"
    assert (await Runner.run(desk(None, matcher), input)).final_output == "Which?"


@pytest.mark.parametrize(
    "input",
    ["Hello there. Refund me and send my invoice", after("Anything else?", "a refund")],
)
async def test_it_routes_what_only_looks_so(input):
    assert (await Runner.run(desk(Says("fallback")), input)).final_output == "billing here"


async def test_the_answer_to_its_own_question_is_routed():
    chat = Conversation(desk())
    assert (await chat.send("I don't want a refund")).final_output == "Which?"
    assert (await chat.send("my parcel")).final_output == "shipping here"


async def test_a_new_subject_that_a_specialist_hands_back_is_routed():
    specialist = billing(model=Says("Which order?", ("transfer_to_triage", "{}")))
    triage = desk(handoffs=[specialist, shipping()])
    specialist.handoffs.append(triage)
    chat = Conversation(triage)
    await chat.send("refund")
    assert (await chat.send("where is my parcel")).final_output == "shipping here"
