"""What the support desk's stand-in makes of the things that a newcomer might type."""

import asyncio
import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from agents import Conversation
from agents.triage import OnnxEmbedder

DESK = Path(__file__).parents[2] / "examples" / "support_desk"
OFFER = "I can help with an order"
WHICH = "Your orders are A100 (lamp), A101 (headphones), A102 (keyboard). Which do you mean?"


@pytest.fixture(
    scope="module",
    params=[None, pytest.param(OnnxEmbedder, marks=pytest.mark.embeddings)],
)
def desk(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(DESK)
        for name in ("AGENTS_MODEL", "OPENAI_API_KEY"):
            patch.delenv(name, raising=False)
        desk = SimpleNamespace(**runpy.run_path(str(DESK / "__main__.py")))
        desk.choose_models(embedder := request.param and request.param())
        asyncio.run(desk.open_help_centre(tmp_path_factory.mktemp("data"), embedder))
    for path in DESK.glob("[!_]*.py"):
        sys.modules.pop(path.stem, None)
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
        (["Don't refund A100"], "Triage", "what is the one thing you need first?"),
        (["Was I charged for A100?", "Don't refund A100"], "Billing", "A100 (lamp) is delivered"),
        (["Has A100 been refunded?"], "Billing", "Order A100 (lamp) is delivered"),
        (["What is your refund policy?"], "Billing", "in its box. (From help/returns.md"),
        (["How long does delivery take?"], "Billing", "three to five working days"),
        (["How long until A102 is delivered?"], "Billing", "Order A102 (keyboard) is on its way"),
        (["Do you ship to Canada?"], "Billing", "Allow two weeks"),
        (["How do I buy a lamp?"], "Sales", "lamp at $39.00"),
        (["Can I pay with PayPal?"], "Billing", "We accept Visa"),
        (["How long is the warranty?"], "Technical", "two-year warranty"),
        (["How do I clean the keyboard?"], "Technical", "damp cloth"),
        (["My lamp is broken", "Which bulb does it need?"], "Technical", "E27"),
        (["My lamp is broken", "How do I yodel?"], "Technical", "The help centre has nothing"),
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
