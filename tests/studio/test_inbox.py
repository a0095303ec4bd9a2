import asyncio
import sys
from dataclasses import dataclass
from typing import Literal

import pytest
from playwright.async_api import expect

from agents import Agent, Conversation, Deferred, function_tool
from agents.messages import ToolResult
from agents.stores.summary import Summary
from agents.testing import FunctionModel, ScriptedModel, function_call
from tests.contract.team import until
from tests.studio.team import Shop, button, card, told

pytestmark = pytest.mark.browser


async def middle_of(locator):
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def test_it_edits_rejects_and_resolves(visit, store):
    shop = Shop()
    edited, refused = await shop.paused(store, "edited"), await shop.paused(store, "refused")
    happened, retried = await shop.cut_off(store, "known"), await shop.cut_off(store, "retried")
    shop.refunded.clear()
    async with visit(shop.triage, "/inbox") as page:
        await expect(page.locator("nav .of-inbox")).to_have_text("4")
        # Half of a double click that began on another card decides nothing.
        await button(card(page, "refused"), "Approve").dispatch_event("click", {"detail": 2})
        await button(card(page, "edited"), "Edit").click()
        await page.get_by_label("Arguments").fill('{"ordr": "B7"}')
        await button(page, "Approve with these").click()
        await expect(card(page, "edited")).to_contain_text("do not fit refund")
        await page.get_by_label("Arguments").fill('{"order": "B7"}')

        await button(card(page, "refused"), "Reject").click()
        await page.get_by_label("What to tell the agent").fill("Too late")
        await button(page, "Reject the call").click()
        await expect(card(page, "refused")).to_contain_text("Rejected by Ann.")
        await button(page, "Approve with these").click()  # What was typed has survived.
        await expect(card(page, "edited")).to_contain_text("Approved by Ann.")

        await button(card(page, "known"), "It happened").click()
        await button(page, "Record").click()
        await expect(card(page, "known")).to_contain_text("Fill in “What it returned” first.")
        await page.get_by_label("What it returned").fill("receipt 9")
        await button(page, "Record").click()
        await button(card(page, "retried"), "It did not: run it again").click()
        await expect(page.locator(".card.finished")).to_have_count(4)
        await button(page, "Clear finished").click()
        await expect(page.locator(".card")).to_have_count(0)

        await page.goto("/?id=known")
        await page.locator(".step.tool").click()
        await expect(page.locator(".sheet")).to_contain_text("receipt 9Result given byAnn")
    assert sorted(shop.refunded) == ["A100", "B7"]
    assert (await told(edited)).endswith("refunded B7")
    assert await told(refused) == "Outcome: Too late"
    assert await told(happened) == "Outcome: receipt 9"
    assert await told(retried) == "Outcome: refunded A100"
    assert [e.author for e in await retried.transcript() if e.type == "note"] == ["Ann"]


async def test_a_card_that_is_decided_elsewhere_keeps_its_place_and_says_so(visit, store):
    shop = Shop()
    small, large, late = [await shop.paused(store, id) for id in ("small", "large", "late")]
    async with visit(shop.triage, "/inbox") as page:
        await button(card(page, "small"), "Approve").hover()
        aim = await middle_of(button(card(page, "small"), "Approve"))
        below = await card(page, "large").bounding_box()
        await small.reject("call_refund", by="Bob")
        await small.resume()
        await shop.cut_off(store, "newcomer")  # It is listed before approvals.
        await expect(card(page, "small")).to_contain_text("Rejected by Bob.")
        await expect(card(page, "newcomer")).to_be_visible()
        await page.mouse.click(*aim)
        assert await card(page, "large").bounding_box() == below

        # Whatever does move a button, it takes no click for a moment.
        await button(card(page, "large"), "Approve").hover()
        is_hit = await button(card(page, "large"), "Approve").evaluate(
            """async (approve) => {
                document.querySelector(".board").prepend(document.createElement("hr"));
                await null;
                const box = approve.getBoundingClientRect();
                return document.elementFromPoint(box.x + 9, box.y + 9) === approve;
            }"""
        )
        assert not is_hit

        await button(card(page, "late"), "Reject").click()
        reject = await button(page, "Reject the call").element_handle()
        await late.approve("call_refund", by="Bob")
        await late.resume()
        await reject.dispatch_event("click")  # As if the page had yet to learn of that.
        await expect(card(page, "late")).to_contain_text("Approved by Bob.")
        await expect(card(page, "late").locator(".notice.bad")).to_contain_text("Not done.")
    assert len(await large.pending()) == 1


async def test_a_failure_after_a_decision_stays_until_it_is_dealt_with(visit, store):
    shop = Shop()
    first, second = await shop.paused(store, "first"), await shop.paused(store, "second")
    billing = shop.triage.handoffs[0].agent
    working, billing.model = billing.model, FunctionModel(lambda _: OSError("the line is down"))
    async with visit(shop.triage, "/inbox") as page:
        await button(card(page, "first"), "Approve").click()
        await expect(page.locator(".card").first).to_contain_text("OSError: the line is down")
        await button(card(page, "second"), "Approve").click()
        await expect(page.locator(".card.unfinished")).to_have_count(2)
        await page.reload()
        await expect(card(page, "first")).to_contain_text("the line is down")
        billing.model = working
        await button(card(page, "first"), "Resume").click()
        await button(card(page, "second"), "Dismiss").click()
        await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert await told(first) == "Outcome: refunded A100"
    assert (await second.status(), len(shop.refunded)) == ("idle", 2)


@dataclass
class Customer:
    name: str = "Kim"


async def test_a_context_that_cannot_be_restored_spends_no_decision(visit, store, monkeypatch):
    shop = Shop()
    lost = Conversation(shop.triage, "lost", store=store, context=Customer())
    locked = Conversation(shop.triage, "locked", store=store, context={"lock": asyncio.Lock()})
    await lost.send("Please refund me")
    await locked.send("Please refund me")
    monkeypatch.delattr(sys.modules[__name__], "Customer")
    async with visit(shop.triage, "/inbox") as page:
        await button(card(page, "lost"), "Approve").click()
        await expect(card(page, "lost")).to_contain_text("Nothing was decided")
        assert len(await lost.pending()) == 1

        await button(card(page, "locked"), "Approve").click()
        await expect(page.locator(".unfinished")).to_contain_text("is not stored")
        await page.reload()
        await expect(page.locator(".unfinished")).to_contain_text("is not stored")
    assert shop.refunded == []
    await locked.resume()
    assert shop.refunded == ["A100"]


async def test_recording_one_call_in_doubt_keeps_what_was_typed_for_another(visit, store):
    began = []

    @function_tool
    async def wire(to: str) -> str:
        began.append(to)
        await asyncio.Event().wait()

    async def have_begun():
        return len(began) == 2

    calls = [function_call("wire", {"to": to}) for to in ("Oslo", "Lima")]
    agent = Agent("a", tools=[wire], model=ScriptedModel([calls, "Both sent."]))
    chat = Conversation(agent, "one", store=store)
    sending = asyncio.create_task(chat.send("Go"))
    await until(have_begun)
    sending.cancel()
    await asyncio.wait([sending])
    async with visit(agent, "/inbox") as page:
        for to in began:
            await button(card(page, to), "It happened").click()
            await card(page, to).get_by_label("What it returned").fill(f"sent {to}")
        await button(card(page, "Oslo"), "Record").click()
        await expect(card(page, "Oslo")).to_have_class("card doubt finished")
        await expect(card(page, "Lima").get_by_label("What it returned")).to_have_value("sent Lima")
        await button(card(page, "Lima"), "Record").click()
        await expect(page.locator(".card.finished")).to_have_count(2)
    results = [e.data["output"] for e in await chat.transcript() if e.type == "tool_result"]
    assert sorted(results) == ["sent Lima", "sent Oslo"]


async def test_deferred_calls_questions_and_approvals_outlive_a_message(visit, store):
    @function_tool
    def order():
        return Deferred()

    @function_tool
    def size():
        return Deferred(question="Which size?", answer_type=Literal["S", "M"])

    @function_tool
    def count():
        return Deferred(question="How many?", answer_type=int)

    @function_tool
    def survey():
        return Deferred(question="Happy?", answer_type=bool)

    @function_tool(needs_approval=True)
    def pay():
        return "paid"

    def reply(request):
        is_first = not any(isinstance(item, ToolResult) for item in request.history)
        return [function_call(tool.name) for tool in agent.tools] if is_first else "Noted."

    agent = Agent("a", tools=[order, size, count, pay, survey], model=FunctionModel(reply))
    chat = Conversation(agent, "one", store=store)
    await chat.send("Go")
    await chat.send("Any news?")

    async def is_idle():
        return await chat.status() == "idle"

    async with visit(agent, "/inbox?kind=deferred") as page:
        await expect(page.locator(".card")).to_have_count(4)
        await button(card(page, "Happy?"), "Withdraw").click()
        await expect(card(page, "Happy?")).to_contain_text("It no longer waits.")
        await button(page, "Give the result").click()
        await page.get_by_label("The result").fill("ships Friday")
        await button(page, "Record").click()
        await expect(card(page, "order")).to_contain_text("Its result was given by Ann.")

        await page.goto("/?id=one")
        await button(card(page, "Which size?"), "M").click()
        await button(page, "Answer for the user").click()
        for typed, problem in (("many", "is not JSON"), ("2.5", "does not fit"), ("2", None)):
            await page.get_by_label("The answer").fill(typed)
            await button(page, "Answer").click()
            if problem:
                await expect(card(page, "How many?")).to_contain_text(problem)
        await button(page, "Approve").click()
        await expect(page.locator(".card")).to_have_count(0)
        await until(is_idle)
        await expect(page.locator(".chat")).to_contain_text("pay was approved by Ann")
        await expect(page.locator(".mine")).to_have_text(["Go", "Any news?"])
    results = [e.data["output"] for e in await chat.transcript() if e.type == "tool_result"]
    assert {"2", "M", "paid", "ships Friday"} < set(results)


async def test_it_is_paged_and_failed_runs_hide_nothing(visit, store, monkeypatch):
    monkeypatch.setattr("agents.studio.inbox.PAGE_SIZE", 2)
    shop = Shop()
    for number in range(3):
        await shop.cut_off(store, f"doubt-{number}")
        await shop.paused(store, f"asks-{number}")
    for number in range(10):
        async with store.claim(f"failed-{number}") as claim:
            await claim.append(0, ["{}"], Summary("Billing", "failed", error_code="max_turns"))
    async with visit(shop.triage, "/inbox") as page:
        await expect(page.locator(".card")).to_contain_text(
            ["doubt-2", "doubt-1", "asks-0", "asks-1", "failed-9", "failed-8"]
        )
        await page.get_by_role("link", name="Next").click()
        await expect(page.locator(".card")).to_contain_text(["doubt-0", "asks-2", "failed-7"])
        await button(card(page, "doubt-0"), "Skip it").click()
        await expect(card(page, "doubt-0")).to_contain_text("It no longer waits.")
