import pytest
from playwright.async_api import expect

from agents import Agent, Conversation, Human
from agents.testing import ScriptedModel, function_call
from tests.studio.team import button, card

pytestmark = pytest.mark.browser


async def write(page, mode, text, verb):
    await button(page, mode).click()
    await button(page, verb).wait_for()
    await page.get_by_label("Message", exact=True).fill(text)
    await button(page, verb).click()


async def test_staff_take_a_conversation_reply_leave_a_note_and_hand_it_back(visit, store):
    escalate = [function_call("transfer_to_tier2", {"reason": f"Angry {n}"}) for n in (1, 2)]
    model = ScriptedModel([*escalate, "Anything else?"])
    desk = Agent("desk", model=model, handoffs=[Human("tier2")])
    mine, theirs = (Conversation(desk, id, store=store, owner="kim") for id in ("one", "two"))
    await mine.send("I want a person")
    await theirs.send("So do I")
    async with visit(desk, "/queue", name=None) as page:
        await expect(page.locator(".card .strong").first).to_have_text("Angry 1")
        await expect(page.locator("nav .of-queue")).to_have_text("2")
        await theirs.take("Bob")
        await expect(card(page, "Angry 2")).to_contain_text("Taken by Bob.")
        await expect(page.locator(".entry")).to_contain_text("Bob")

        await page.get_by_label("Your name").fill("")
        await button(card(page, "Angry 1"), "Take").click()
        await expect(card(page, "Angry 1")).to_contain_text("Enter your name")
        await page.get_by_label("Your name").fill("Zoë; A")
        await button(card(page, "Angry 1"), "Take").click()
        await expect(page.locator(".custody")).to_contain_text("You have this conversation")
        await expect(page.locator(".whose")).to_have_text("kim")
        await expect(button(page, "As the user")).to_be_hidden()

        await write(page, "Reply", "I have waived the fee.", "Send reply")
        await expect(page.locator(".staff .lines")).to_have_text("I have waived the fee.")
        await mine.send("Thank you")
        await write(page, "Private note", "Third time this year.", "Add note")
        await expect(page.locator(".bubble:visible .lines")).to_have_text(
            ["I want a person", "I have waived the fee.", "Thank you", "Third time this year."]
        )
        await button(page, "Hand back").click()
        await page.get_by_label("A note for the agent").fill("Fee waived.")
        await button(page, "Hand back and have it answer").click()
        await expect(page.locator(".theirs:not(.live)")).to_contain_text("Anything else?")
        await expect(page.locator(".chat")).to_contain_text("Zoë; A handed it back")
        await expect(page.locator(".custody")).to_have_count(0)

        await page.goto("/?id=two")
        await expect(page.locator(".custody")).to_contain_text("Bob has this conversation")
        await write(page, "Reply", "Hello", "Send reply")
        await expect(page.locator(".desk .notice.bad")).to_have_text("Bob has this conversation.")
        await expect(page.get_by_label("Message", exact=True)).to_have_value("Hello")
        await button(page, "Take over").click()
        await button(page, "Hand back").click()
        await button(page, "Hand it back").click()
        await expect(page.locator(".custody")).to_have_count(0)
    seen = [(e.author, e.data.get("content")) for e in await mine.transcript(for_staff=False)]
    assert ("Zoë; A", "I have waived the fee.") in seen
    sent = str(list(model.requests[-1].history))
    assert "Fee waived." in sent and "Third time" not in sent + str(seen)
    assert (await theirs.status(), len(model.requests)) == ("idle", 3)
