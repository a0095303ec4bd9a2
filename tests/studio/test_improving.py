from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect

from agents import Agent, Conversation, RunConfig
from agents.conversation import find_feedback
from agents.exceptions import UserError
from agents.stores import Annotation
from agents.studio import running_studio
from agents.testing import FunctionModel, evaluate, read_cases
from agents.triage.progress import Counts
from tests.studio.team import Shop, button

pytestmark = pytest.mark.browser


async def test_feedback_is_given_found_and_leads_back_to_its_message(visit, store):
    agent = Agent("a", model=FunctionModel(lambda _: "No."))
    chat = Conversation(agent, "c&1", store=store, run_config=RunConfig(trace_id="trace_abc"))
    await chat.send("Question 0")
    await chat.give_feedback(rating="bad", comment="<b>Curt</b>", tags=["tone, voice"], by="Bob")
    for number in range(1, 14):
        await chat.send(f"Question {number}")
    async with visit(agent, "/?id=c%261", name=None) as page:
        await expect(page.locator(".trace-id").last).to_have_text("trace_abc")
        last, name = page.locator(".review").last, page.get_by_label("Your name")
        await name.fill("")
        await button(last, "Good").click()
        await expect(last).to_contain_text("Enter your name")
        await name.fill("Ann")
        await button(last, "Good").click()
        await expect(button(last, "Good")).to_have_attribute("aria-pressed", "true")
        await button(last, "Feedback").click()
        await page.get_by_label("Comment").fill("Brief and right")
        await page.get_by_label("Tags").fill(",".join("abcdefghi"))
        await button(page, "Save").click()
        await expect(page.locator(".form .notice")).to_contain_text("at most 8 tags")
        await page.get_by_label("Tags").fill("Length, tone")
        await button(page, "Save").click()
        await expect(last.locator(".badge")).to_have_text(["good", "length", "tone"])
        [given] = await find_feedback(store, rating="good")
        assert (given.by, given.message) == ("Ann", (await chat.transcript())[-1].id)
        await button(last, "Good").click()
        await expect(last.locator(".badge")).to_have_text(["length", "tone"])

        await page.get_by_role("link", name="Feedback").click()
        comments = page.locator(".hit .comment")
        await expect(comments).to_have_text(["Brief and right", "<b>Curt</b>"])
        await page.get_by_role("link", name="length").click()
        await expect(comments).to_have_text(["Brief and right"])
        await page.get_by_label("Search").fill("curt")
        await expect(page.get_by_text("Nothing matches")).to_be_visible()
        await page.goto("/feedback")
        await button(page, "Bad").click()
        await expect(comments).to_have_text(["<b>Curt</b>"])
        await page.get_by_role("link", name="Open").click()
        await expect(page.locator(".sought .comment")).to_have_text("<b>Curt</b>")
        await expect(page.locator(".sought")).to_be_in_viewport()
        await expect(page.locator(".mine")).to_have_count(11)
        await button(page.locator(".chat"), "Show earlier turns (3)").click()
        await expect(page.locator(".mine")).to_have_count(14)


@pytest.mark.parametrize("to_file", [False, True])
async def test_a_message_is_saved_as_a_test_that_fails(visit, store, tmp_path, to_file):
    shop, file = Shop(), tmp_path / "cases.jsonl"
    chat = Conversation(shop.triage, "c", store=store)
    for message in ("I want to buy a lamp", "Please refund me", "Thanks"):
        await chat.send(message)
    async with visit(shop.triage, "/?id=c", cases=file if to_file else None) as page:
        await button(page, "Save as a test").nth(1).click()
        save = button(page, "Save" if to_file else "Download")
        await save.click()
        await expect(page.locator(".form .notice")).to_contain_text("at least one expectation")
        await page.locator(".form .q-select").click()
        await page.get_by_role("option", name="Billing").click()
        await page.get_by_label("Calls", exact=True).fill("refund")
        await page.get_by_label("Says", exact=True).fill("sorry, truly\nrefunded")
        if to_file:
            await save.click()
            await expect(page.locator(".form .notice")).to_contain_text("Saved in cases.jsonl")
        else:
            async with page.expect_download() as download:
                await save.click()
            await (await download.value).save_as(file)
    [case] = read_cases(file)
    assert (case.input, case.starts_from.agent) == ("Please refund me", "Sales")
    assert (case.agent, case.tools) == ("Billing", ("refund",))
    assert case.contains == ("sorry, truly", "refunded")
    assert (await evaluate(shop.triage, file)).pass_rate == 0


async def test_the_file_of_cases_is_checked_at_the_start():
    with pytest.raises(UserError, match=r"Name a \.jsonl file, not cases\.csv"):
        async with running_studio(Shop().triage, cases="cases.csv"):
            pass


async def test_routing_shows_what_triage_has_learned_over_time(visit, store):
    for days_ago, local in ((5, 20), (4, 50), (3, 70), (0, 90)):
        calls = 100 - local
        counts = Counts(100, local, calls={"openai|gpt-4.1": [calls, calls * 1000, 0, 0]})
        for number in range(10):
            counts.add_audit(1, agreed=bool(number) or not days_ago)
        data = {"name": "<i>desk</i>", "counts": asdict(counts)}
        at = datetime.now(UTC) - timedelta(days=days_ago)
        await store.annotate([Annotation("triage/counts", str(days_ago), data, at=at)])
    async with visit(Shop().triage, "/routing") as page:
        panel = page.locator(".learning")
        totals = ["400", "57.5%", "92.5%", "82.7%", "40", "230", "$0.4600"]
        await expect(panel.locator(".big")).to_have_text(totals)
        await expect(panel).to_contain_text("<i>desk</i>")
        await expect(panel.locator(".chart svg")).to_contain_text(["At least", "Dollars saved"])
        await panel.get_by_text("As a table").click()
        await expect(panel.locator("td:nth-child(3)")).to_have_text(
            ["90.0%", "70.0%", "50.0%", "20.0%"]
        )
        await button(panel, "2 days").click()
        await expect(panel.locator(".big").first).to_have_text("100")
