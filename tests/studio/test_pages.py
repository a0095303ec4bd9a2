import asyncio

import pytest
from playwright.async_api import expect

from agents import Agent, Conversation, handoff
from agents.patterns import Pipeline
from agents.stores.summary import Summary
from agents.testing import FunctionModel, function_call
from agents.triage import KeywordMatcher, LocalTriage
from tests.studio.team import Shop, button, say

pytestmark = pytest.mark.browser


async def choose_file(page, name, content):
    async with page.expect_file_chooser() as chooser:
        await button(page, "Choose a file").click()
    await (await chooser.value).set_files({"name": name, "mimeType": "", "buffer": content})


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


async def test_a_pasted_message_or_an_id_is_found_first_and_filters_narrow(visit, store):
    agent = Agent("a", model=FunctionModel(lambda _: "Hi"))
    messages = {"7": "Seven", "broken": "Dear shop,\r\n\r\nmy lamp broke", "long": " A tale. " * 70}
    for id, message in messages.items():
        await Conversation(agent, id, store=store, owner=f"of-{id}").send(message)
    await Conversation(agent, "broken", store=store).take("Bob")
    await Shop().cut_off(store, "doubted")
    for number in range(30):
        async with store.claim(f"7-{number}") as claim:
            await claim.append(0, ["{}"], Summary("b", "idle", "Dear shop, my lamp broke again"))
    async with visit(agent, "/conversations") as page:
        ids, search = page.locator(".entry .mono"), page.get_by_label("Search")
        await expect(ids).to_have_count(25)
        for id, typed in (messages | {"7": "7"}).items():
            await search.fill("")
            await search.focus()
            await page.keyboard.insert_text(typed)
            await expect(ids.first).to_have_text(f"{id} · of-{id}")
        await search.fill("")
        await page.get_by_label("Agent").fill("a")
        await expect(ids).to_have_count(3)
        await page.get_by_label("Owner").fill("of-7")
        await expect(ids).to_have_text(["7 · of-7"])
        await page.goto("/conversations?status=with_human")
        await expect(page.locator(".entry .badge")).to_have_text(["with a person"])
        await button(page, "In doubt").click()
        await expect(page.locator(".entry .badge")).to_have_text(["in doubt"])


async def test_routing_shows_rates_scores_and_a_confusion_matrix(visit, store):
    shop = Shop()
    for request in ("buy", "buy", "buy", "refund"):
        await Conversation(shop.triage, store=store).send(request)
    async with visit(shop.triage, "/routing") as page:
        await expect(page.locator(".rates .bars")).to_have_text("Sales3 · 75.0%Billing1 · 25.0%")
        await page.get_by_label("A request").fill("I want to buy a lamp")
        await expect(page.locator(".scores")).to_contain_text("Goes to Sales")
        await expect(page.locator(".scores .name")).to_have_text(["Sales", "Billing"])

        await page.route("**/upload/*", lambda route: route.abort(), times=1)
        await choose_file(page, "mine.csv", b"text,agent\nrefund,Biling\n")
        await expect(page.locator(".evaluation .notice")).to_contain_text("The upload failed")
        await choose_file(page, "mine.csv", b"text,agent\nrefund,Biling\n")
        problem = "mine.csv, line 2: there is no handoff to 'Biling'"
        await expect(page.locator(".evaluation .notice")).to_contain_text(problem)
        rows = "\ufefftext,agent\r\nrefund,Billing\r\nbuy,Billing\r\n\r\nbuy,Sales\r\nhi,none\r\n"
        await choose_file(page, "mine.csv", rows.encode())
        await button(page, "Evaluate 4 requests").click()
        await expect(page.locator(".matrix td")).to_have_text(list("110010001"))
        await expect(page.locator(".misses")).to_contain_text("expected Billing, got Sales")
    assert shop.refunded == []


class Gated(FunctionModel):
    """Hands off to whoever the request names, one request for each release of `gate`."""

    def __init__(self):
        super().__init__(
            lambda request: function_call(f"transfer_to_{list(request.history)[-1].text}")
        )
        self.gate, self.asked = asyncio.Semaphore(0), 0

    async def reply(self, request):
        self.asked += 1
        await self.gate.acquire()
        return await super().reply(request)


async def test_a_language_model_is_asked_to_route_only_on_request(visit):
    model = Gated()
    guarded = Agent("c", requires=lambda run: False, otherwise=Agent("verifier"))
    async with visit(Agent("a", model=model, handoffs=[Agent("b"), guarded]), "/routing") as page:
        for name, verdict in (("b", "Goes to b"), ("c", "Goes to verifier, as the requirement")):
            await page.get_by_label("A request").fill(name)
            await button(page, "Route").dblclick()
            await expect(page.locator(".scores")).to_have_text("Routing…")
            model.gate.release()
            await expect(page.locator(".scores")).to_contain_text(verdict)
    assert model.asked == 2


async def test_routing_knows_of_disabled_handoffs_and_of_a_router_used_as_a_tool(visit, store):
    answer = FunctionModel(lambda _: "Done")
    billing, sales = (Agent(n, model=answer, handoff_tags=[n]) for n in ("billing", "sales"))
    switched = handoff(billing, is_enabled=lambda run, _: run.context["is_open"])
    router = Agent(
        "router", model=LocalTriage(matcher=KeywordMatcher()), handoffs=[switched, sales]
    )

    def ask(request):
        history = list(request.history)
        return "Done" if history[1:] else function_call("route", {"input": history[0].text})

    front = Agent("front", model=FunctionModel(ask), tools=[router.as_tool("route", "Route.")])
    for request in ["billing"] * 7 + ["sales"] * 3:
        await Conversation(front, store=store, context={"is_open": True}).send(request)
    async with visit(front, "/routing", context={"is_open": False}) as page:
        await expect(page.locator(".rates .bars")).to_have_text("billing7 · 70.0%sales3 · 30.0%")
        await page.get_by_label("A request").fill("billing")
        await expect(page.locator(".scores")).to_contain_text("Goes to nobody")
        await expect(page.locator(".scores")).to_contain_text(
            "Not enabled in this context: billing"
        )


async def test_an_evaluation_outlives_its_tab_and_ten_agents_are_all_in_view(visit, store):
    model, names = Gated(), [f"customer_specialist_{number}" for number in range(10)]
    answer = FunctionModel(lambda _: "Hi")
    router = Agent("a", model=model, handoffs=[Agent(name, model=answer) for name in names])
    rows = "".join(f"{name},{name}\n" for name in names)

    async def evaluate(page):
        await choose_file(page, "mine.csv", f"text,agent\n{rows}".encode())
        await button(page, "Evaluate 10 requests").click()
        await expect(page.locator(".evaluation")).to_contain_text("1 of 10 asked")

    async def assert_all_in_view(page, selector, count):
        await expect(page.locator(selector)).to_have_count(count)
        for each in await page.locator(selector).all():
            await expect(each).to_be_in_viewport(ratio=0.95)
            assert await each.evaluate("(e) => e.scrollWidth <= e.clientWidth + 1")
            assert await each.text_content() in ("a", "no agent", *names)

    async with visit(router, "/routing") as page:
        await evaluate(page)
        await button(page, "Cancel").click()
        await expect(page.locator(".evaluation")).to_contain_text("cancelled after 1 of 10")
        assert model.asked == 1
        await evaluate(page)
        await page.close()
        for _ in range(11):
            model.gate.release()
        page = await page.context.new_page()
        await page.goto("/routing")
        await expect(page.locator(".figures")).to_contain_text("100%accuracy")
        await page.locator(".matrix").evaluate("(matrix) => matrix.scrollIntoView()")
        await assert_all_in_view(page, ".matrix :is(.chosen, .expected)", 22)

        await Conversation(router, "one", store=store).send(names[-1])
        await page.goto("/?id=one")
        await expect(page.locator(".node.active text")).to_have_text(names[-1])
        await assert_all_in_view(page, ".node text", 11)


async def test_routing_finds_a_router_inside_a_pattern(visit):
    async with visit(Pipeline("Line", steps=[Shop().triage]), "/routing") as page:
        await page.get_by_label("A request").fill("I want to buy a lamp")
        await expect(page.locator(".scores")).to_contain_text("Goes to Sales")


async def test_a_browser_signs_in_with_the_token(visit):
    async with visit(Shop().triage, "/?id=kept", None, token="open-sesame") as page:
        second = await page.context.new_page()
        await second.goto("/inbox")
        await page.get_by_label("Token").fill("guess")
        await button(page, "Sign in").click()
        await expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        await page.get_by_label("Token").fill("open-sesame")
        await button(page, "Sign in").click()
        await say(page, "I want to buy")
        await expect(page.locator(".theirs:not(.live)")).to_contain_text("In stock.")
        assert page.url.endswith("/?id=kept")
        assert await page.evaluate("document.cookie") == ""
        await expect(page.get_by_label("Your name")).to_have_value("")
        await second.get_by_label("Token").fill("open-sesame")
        await button(second, "Sign in").click()
        await expect(second.get_by_text("Nothing is waiting")).to_be_visible()
