import pytest
from playwright.async_api import expect

from agents import Agent, Conversation
from agents.patterns import Pipeline
from agents.stores.summary import Summary
from agents.testing import FunctionModel, function_call
from tests.studio.team import Shop, button, say

pytestmark = pytest.mark.browser


def card(page, conversation_id):
    return page.locator(".card", has_text=conversation_id)


async def told(chat):
    return (await chat.history())[-1]["content"][0]["text"]


async def choose_file(page, name, content):
    async with page.expect_file_chooser() as chooser:
        await button(page, "Choose a file").click()
    await (await chooser.value).set_files({"name": name, "mimeType": "", "buffer": content})


async def test_the_inbox_edits_rejects_and_resolves(visit, store):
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
        await expect(card(page, "refused")).to_have_count(0)
        await button(page, "Approve with these").click()  # What was typed has survived.
        await expect(card(page, "edited")).to_have_count(0)

        await button(card(page, "known"), "It happened").click()
        await page.get_by_label("What it returned").fill("receipt 9")
        await button(page, "Record").click()
        await expect(card(page, "known")).to_have_count(0)
        await button(card(page, "retried"), "It did not: run it again").click()
        await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert sorted(shop.refunded) == ["A100", "B7"]
    assert (await told(edited)).endswith("refunded B7")
    assert await told(refused) == "Outcome: Too late"
    assert await told(happened) == "Outcome: receipt 9"
    assert await told(retried) == "Outcome: refunded A100"


async def test_the_inbox_is_paged_and_failed_runs_hide_nothing(visit, store, monkeypatch):
    monkeypatch.setattr("agents.studio.inbox.PAGE_SIZE", 2)
    shop = Shop()
    for number in range(3):
        await shop.cut_off(store, f"doubt-{number}")
        await shop.paused(store, f"asks-{number}")
    for number in range(250):
        async with store.claim(f"failed-{number}") as claim:
            await claim.append(0, ["{}"], Summary("Billing", "failed", error_code="max_turns"))
    async with visit(shop.triage, "/inbox") as page:
        await expect(page.locator(".card")).to_contain_text(
            ["doubt-2", "doubt-1", "asks-0", "asks-1"]
        )
        await button(page, "Next").click()
        await expect(page.locator(".card")).to_have_count(2)
        await page.reload()
        await expect(button(page, "Next")).to_be_disabled()
        await button(card(page, "doubt-0"), "Skip it").click()
        await expect(card(page, "doubt-0")).to_have_count(0)
        await button(card(page, "asks-2"), "Approve").click()
        await expect(page.locator(".card")).to_have_count(4)

        await page.goto("/conversations")
        await button(page, "In doubt").click()
        await expect(page.locator(".entry .badge")).to_have_text(["in doubt"] * 2)
        await button(page, "Failed").click()
        await expect(page.locator(".entry").first).to_contain_text("failed-249 · max_turns")


async def test_the_inbox_tells_of_a_failure_after_a_decision(visit, store):
    shop = Shop()
    await shop.paused(store, "one")
    shop.triage.handoffs[0].agent.model = FunctionModel(lambda _: OSError("the line is down"))
    async with visit(shop.triage, "/inbox") as page:
        await button(page, "Approve").click()
        await expect(page.locator(".page a .notice")).to_have_text("one: OSError: the line is down")


async def test_conversations_are_paged_searched_and_filtered(visit, store):
    for number in range(30):
        async with store.claim(f"id-{number}") as claim:
            status = "paused" if number == 3 else "idle"
            await claim.append(0, ["{}"], Summary("Billing", status, f"Title {number}%"))
    async with visit(Shop().triage, "/conversations") as page:
        entries = page.locator(".entry")
        await expect(entries).to_have_count(25)
        await expect(entries.first).to_contain_text("Title 29%")
        await expect(button(page, "Newer")).to_be_disabled()
        await button(page, "Older").click()
        await expect(entries).to_have_count(5)
        await expect(button(page, "Older")).to_be_disabled()
        await page.get_by_label("Search").fill("title 2%")
        await expect(entries).to_contain_text(["id-2"])
        await expect(entries).to_have_count(1)
        await page.reload()
        await expect(entries).to_have_count(1)
        await button(page, "Paused").click()
        await expect(page.get_by_text("Nothing matches")).to_be_visible()
        await page.get_by_label("Search").fill("")
        await expect(entries).to_contain_text(["id-3"])


async def test_routing_shows_rates_scores_and_a_confusion_matrix(visit, store):
    shop = Shop()
    for request in ("buy", "buy", "buy", "refund"):
        await Conversation(shop.triage, store=store).send(request)
    async with visit(shop.triage, "/routing") as page:
        await expect(page.locator(".rates .bars")).to_have_text("Sales3 · 75.0%Billing1 · 25.0%")
        await page.get_by_label("A request").fill("I want to buy a lamp")
        await expect(page.locator(".scores")).to_contain_text("Goes to Sales")
        await expect(page.locator(".scores .clip")).to_have_text(["Sales", "Billing"])

        await choose_file(page, "mine.csv", b"text,agent\nrefund,Biling\n")
        problem = "mine.csv, line 2: there is no handoff to 'Biling'"
        await expect(page.locator(".page .notice")).to_contain_text(problem)
        rows = "\ufefftext,agent\r\nrefund,Billing\r\nbuy,Billing\r\n\r\nbuy,Sales\r\nhi,none\r\n"
        await choose_file(page, "mine.csv", rows.encode())
        await button(page, "Evaluate 4 requests").click()
        await expect(page.locator(".matrix td")).to_have_text(list("110010001"))
        await expect(page.locator(".misses")).to_contain_text("expected Billing, got Sales")
    assert shop.refunded == []


async def test_a_language_model_is_asked_to_route_only_on_request(visit):
    model = FunctionModel(lambda request: function_call("transfer_to_b"))
    async with visit(Agent("a", model=model, handoffs=[Agent("b")]), "/routing") as page:
        await page.get_by_label("A request").press_sequentially("Help")
        await button(page, "Route").click()
        await expect(page.locator(".scores")).to_have_text("Goes to b")
    assert len(model.requests) == 1


async def test_routing_finds_a_router_inside_a_pattern(visit):
    async with visit(Pipeline("Line", steps=[Shop().triage]), "/routing") as page:
        await page.get_by_label("A request").fill("I want to buy a lamp")
        await expect(page.locator(".scores")).to_contain_text("Goes to Sales")


async def test_a_browser_signs_in_with_the_token(visit):
    async with visit(Shop().triage, "/?id=kept", token="open-sesame") as page:
        await page.get_by_label("Token").fill("guess")
        await button(page, "Sign in").click()
        await expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        await page.get_by_label("Token").fill("open-sesame")
        await button(page, "Sign in").click()
        await say(page, "I want to buy")
        await expect(page.locator(".theirs:not(.live)")).to_contain_text("In stock.")
        assert page.url.endswith("/?id=kept")
        assert await page.evaluate("document.cookie") == ""
