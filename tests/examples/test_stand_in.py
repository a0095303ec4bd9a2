"""What the support desk's stand-in makes of the things that a newcomer might type."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from agents import Conversation
from agents.triage import EmbeddingMatcher, KeywordMatcher

DESK = Path(__file__).parents[2] / "examples" / "support_desk"
OFFER = "I can help with an order"
WHICH = "Your orders are A100 (lamp), A101 (headphones), A102 (keyboard). Which do you mean?"


@pytest.fixture(
    scope="module",
    params=[KeywordMatcher, pytest.param(EmbeddingMatcher, marks=pytest.mark.embeddings)],
)
def desk(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(DESK)
        for name in ("AGENTS_MODEL", "OPENAI_API_KEY"):
            patch.delenv(name, raising=False)
        desk = SimpleNamespace(**runpy.run_path(str(DESK / "__main__.py")))
        desk.choose_models(request.param())
    for path in DESK.glob("[!_]*.py"):
        del sys.modules[path.stem]
    return desk


@pytest.mark.parametrize(
    ("messages", "agent", "outcome"),
    [
        (["hello"], "Triage", OFFER),
        (["asdfgh"], "Triage", OFFER),
        (["What's the weather in Paris?"], "Triage", OFFER),
        (["Where is my order?"], "Billing", WHICH),
        (["Where is my order?", "a102"], "Billing", "Order A102 (keyboard) is on its way"),
        (["Where is order 12345?"], "Billing", "There is no order 12345."),
        (["Refund order Z999"], "Billing", "There is no order Z999."),
        (["Refund order Z999", "sorry, it's A101"], "Billing", "refund A101"),
        (["I want a refund", "the headphones"], "Billing", "refund headphones"),
        (["I want a refund", "What do you sell?"], "Sales", "lamp at $39.00"),
        (["I want a refund", "no, never mind", "A100"], "Billing", "Order A100 (lamp) is"),
        (["Refund A100 and A101"], "Billing", "refund A100, refund A101"),
        (["Was I charged for A100?", "Refund it"], "Billing", "refund A100"),
        (["Don't refund A100"], "Billing", "Order A100 (lamp) is delivered"),
        (["Has A100 been refunded?"], "Billing", "Order A100 (lamp) is delivered"),
        (["What is your refund policy?"], "Billing", WHICH),
        (["Was I charged for A100?", "My toaster is broken"], "Technical", WHICH),
        (["Was I charged for A100?", "My headphones won't pair"], "Technical", "power button"),
        (["My lamp is broken", "thanks"], "Technical", OFFER),
        (["My lamp keeps flickering", "I want a refund for it"], "Billing", "refund lamp"),
        (["Do you sell bikes?"], "Sales", "This is all that we sell"),
        (["What do you sell?", "tell me a joke"], "Sales", OFFER),
        (["What do you sell?", "A100"], "Sales", OFFER),
        (["Is the keyboard in stock?"], "Sales", "keyboard at $79.00 (none in stock)"),
    ],
    ids=lambda value: " / ".join(value) if isinstance(value, list) else "",
)
async def test_a_conversation(messages, agent, outcome, desk, tmp_path):
    chat = Conversation(desk.triage, context=desk.Shop(tmp_path / "shop.db"))
    for message in messages:
        result = await chat.send(message)
    waiting = ", ".join(f"refund {json.loads(c.arguments)['order']}" for c in result.interruptions)
    assert result.last_agent.name == agent
    assert waiting == outcome if waiting else outcome in result.final_output


async def test_its_facts_come_from_the_database(desk, tmp_path):
    shop = desk.Shop(tmp_path / "shop.db")
    shop.query("INSERT INTO orders VALUES ('B777', 'lamp', 1234, 'lost')")
    result = await Conversation(desk.triage, context=shop).send("What was I charged for B777?")
    assert result.final_output == "Order B777 (lamp) is lost. We took one payment of $12.34."
