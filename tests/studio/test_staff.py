import asyncio
import re
import subprocess
import sys

import pytest
from playwright.async_api import expect

from agents import Agent, Conversation, Human
from agents.testing import ScriptedModel, function_call
from tests.studio.team import button, card

pytestmark = pytest.mark.browser

SCRIPT = """
import asyncio
from dataclasses import dataclass
from agents import Agent, Conversation, RunContextWrapper, function_tool
from agents.stores import SQLiteStore
from agents.testing import FunctionModel, function_call

@dataclass
class Customer:
    name: str

@function_tool(needs_approval=True)
def refund(run: RunContextWrapper[Customer]) -> str:
    return f"Refunded {run.context.name}"

def reply(request):
    return getattr(list(request.history)[-1], "output", None) or function_call("refund")

agent = Agent("a", tools=[refund], model=FunctionModel(reply))

if __name__ == "__main__":
    chat = Conversation(agent, "one", store=SQLiteStore("agents.db"), context=Customer("Kim"))
    asyncio.run(chat.send("Refund me"))
"""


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
        await expect(page.locator(".desk .bad:visible")).to_have_text("Bob has this conversation.")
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


async def test_the_command_finds_a_context_class_that_a_script_stored(browser, tmp_path):
    (tmp_path / "desk.py").write_text(SCRIPT)
    program = await asyncio.create_subprocess_exec(sys.executable, "desk.py", cwd=tmp_path)
    assert await program.wait() == 0
    words = [sys.executable, "-m", "agents", "studio", "desk.py", "--port", "0"]
    studio = await asyncio.create_subprocess_exec(*words, cwd=tmp_path, stderr=subprocess.PIPE)
    try:
        while not (url := re.search(r"http://[\d.:]+", (await studio.stderr.readline()).decode())):
            assert not studio.stderr.at_eof()
        async with await browser.new_context() as context:
            page = await context.new_page()
            await page.goto(f"{url[0]}/?id=one")
            await button(page, "Approve").click()
            await page.locator(".theirs:not(.live)", has_text="Refunded Kim").wait_for()
    finally:
        studio.kill()
        await studio.communicate()


async def test_stored_forks_are_no_work_for_staff(visit, store):
    agent = Agent("a", model=ScriptedModel(["Hello.", *[RuntimeError("down")] * 2]))
    live = Conversation(agent, "live", store=store)
    await live.send("Hi")
    failed, taken = [await live.fork(store=store, id=f"trial-{n}") for n in range(2)]
    for chat in failed, live:
        with pytest.raises(RuntimeError):
            await chat.send("Again")
    await taken.take("Ann")
    await Conversation(agent, "held", store=store).take("Ann")
    async with visit(agent, "/inbox") as page:
        await expect(page.locator(".card")).to_contain_text(["live"])
        await expect(page.locator(".card")).to_have_count(1)
        await expect(page.get_by_role("link", name="Inbox")).to_have_text(re.compile(r"Inbox\s*1$"))
        await page.goto("/queue")
        await expect(page.locator(".entry")).to_contain_text(["held"])
        await expect(page.locator(".entry")).to_have_count(1)


async def test_every_page_is_in_view_on_a_phone_beside_the_counts(visit, store):
    agent = Agent("a", model=ScriptedModel([RuntimeError("down")]), handoffs=[Human("tier2")])
    await Conversation(agent, "waiting", store=store).transfer("tier2")
    with pytest.raises(RuntimeError):
        await Conversation(agent, "failed", store=store).send("Hi")
    async with visit(agent, "/queue") as page:
        await page.set_viewport_size({"width": 390, "height": 780})
        for label in "Inbox", "Queue":
            await expect(page.locator("nav a", has_text=label)).to_contain_text("1")
        assert await page.locator("nav").evaluate("nav => nav.scrollWidth <= nav.clientWidth")
