"""Which questions the semantic cache takes for the same. The pairs are model-labelled."""

import pytest

from agents.testing import FunctionModel
from agents.wrappers import SemanticCachedModel
from tests.models.asking import ask, request

DIFFERENT = [
    ("Flights from Oslo to Rome?", "Flights from Rome to Oslo?"),
    ("Does Ann owe Bob money?", "Does Bob owe Ann money?"),
    ("Is gold heavier than lead?", "Is lead heavier than gold?"),
    ("How do I move money to savings?", "How do I move money from savings?"),
    ("Do I take it before or with food?", "Do I take it after or with food?"),
    ("Can I call you?", "Can you call me?"),
    ("Is it legal to park here?", "Is it illegal to park here?"),
    ("Why does my card work abroad?", "Why doesn't my card work abroad?"),
    ("Which plans include support?", "Which plans do not include support?"),
    ("Can I fly with a visa?", "Can I fly without a visa?"),
    ("How do I turn on alerts?", "How do I turn off alerts?"),
    ("No, cancel my order", "No cancel my order"),
    ("Are there a few seats left?", "Are there few seats left?"),
    ("Can I stop the tablets?", "Should I stop the tablets?"),
    ("Is the shop open today?", "Was the shop open today?"),
    ("Is a table for two free?", "Is a table for three free?"),
    ("Is -5 degrees too cold to run?", "Is 5 degrees too cold to run?"),
    ("What is 5!", "What is 5?"),
    ("Is x > y in this case?", "Is x < y in this case?"),
    ("When did Henry VII die?", "When did Henry VIII die?"),
    ("Is 5 mg a safe dose?", "Is 5 mcg a safe dose?"),
    ("How much is 10 mW in watts?", "How much is 10 MW in watts?"),
    ("How long does 100 Mb take?", "How long does 100 MB take?"),
    ("Is shipping free over $50?", "Is shipping free over £50?"),
    ("Is vitamin a safe for cats?", "Is vitamin safe for cats?"),
    ("How do I sort a list in C?", "How do I sort a list in C#?"),
    ("Is Jon Smith in today?", "Is John Smith in today?"),
    ("Where is Turkey sold?", "Where is turkey sold?"),
    ("WHO said that?", "Who said that?"),
    ("Hello, in French?", "Good morning, in French?"),
    ("Can you lie to me?", "Would you lie to me?"),
    ("How do you say please?", "How do you say thanks?"),
    ("Translate: how do I pay, please", "Translate: how can I pay"),
    ("Is 'the cat' a noun phrase?", "Is 'cat' a noun phrase?"),
    ("What does cd .. do", "What does cd . do"),
    ("Ist das Wasser trinkbar?", "Ist das Wasser nicht trinkbar?"),
    ("从北京到上海的火车", "从上海到北京的火车"),
]
SAME = [
    ("How do I reset my password?", "How can I reset my password?"),
    ("How do I change my address?", "how to change my address"),
    ("What's the capital of France?", "What is the capital of France?"),
    ("Which is the cheapest plan?", "What is the cheapest plan?"),
    ("Where can I find my invoice?", "Where do I find my invoice?"),
    ("Why doesn\u2019t my card work?", "Why doesn't my card work"),
    ("I'd like to close my account", "I want to close my account."),
    ("Please explain the refund policy", "Can you explain the refund policy?"),
    ("Hi, how do I cancel order 1041?", "How do I cancel order 1041, please?"),
    ("Is it possible to pay by card?", "Can I pay by card?"),
]


class Blind:
    """The worst embedder, for which all texts are one."""

    async def embed(self, texts):
        return [[1.0] for _ in texts]


async def repeated(pairs, embedder, **options):
    found = []
    for pair in pairs:
        inner = FunctionModel(lambda _: "So.")
        model = SemanticCachedModel(inner, scope=lambda: "ann", embedder=embedder, **options)
        for question in pair:
            await ask(model, request(question))
        found += [pair] if len(inner.requests) == 1 else []
    return found


async def test_no_embedder_can_pass_another_question_for_the_same():
    assert await repeated(DIFFERENT + SAME, Blind()) == SAME


async def test_the_embedder_must_agree():
    class Lengths:
        async def embed(self, texts):
            return [[1.0, 0.0] if len(text) % 2 else [0.0, 1.0] for text in texts]

    assert await repeated(SAME[:1], Lengths()) == []


@pytest.mark.embeddings
async def test_with_the_default_embedder():
    from agents.triage import OnnxEmbedder

    assert await repeated(DIFFERENT + SAME, OnnxEmbedder(), threshold=0.8) == SAME
