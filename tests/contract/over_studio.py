import os
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from agents.studio import running_studio
from tests.contract.edge import Edge, Reply
from tests.contract.team import agent

PATIENCE_MS = 60_000
ANSWER, CARD = ".theirs:not(.live) .lines", ".card.approval"


class Browser(Edge):
    streams = False  # The page samples the words, and these models finish between two looks.
    is_for_staff = True

    def __init__(self, page):
        self._page, self._frames, self._id = page, [], None
        page.on("websocket", lambda socket: socket.on("framereceived", self._note))

    async def send(self, id, text, stream=False):
        page = await self._open(id)
        turns = await page.locator(".turn").count()
        await page.get_by_label("Message", exact=True).fill(text)
        await self._button("Send").click()
        await expect(page.locator(".turn")).to_have_count(turns + 1, timeout=PATIENCE_MS)
        return await self._reply(ANSWER, ".error-code", CARD)

    async def approve(self, id, call_id):
        card = (await self._open(id)).locator(CARD, has_text=call_id)
        await card.get_by_role("button", name="Approve", exact=True).click()
        return await self._reply(ANSWER, ".error-code")

    async def cancel(self, id):
        await self._open(id)
        await self._button("Stop").click()

    def _note(self, frame):
        self._frames.append(str(frame))

    def _button(self, name):
        return self._page.get_by_role("button", name=name, exact=True)

    async def _open(self, id):
        if id != self._id:
            self._id = id
            await self._page.goto(f"/?id={id}")
            await self._page.locator(".node.active").wait_for()
        return self._page

    async def _reply(self, *endings):
        page = self._page
        latest = page.locator(".messages .contents:has(> .mine)").last
        shown = latest.locator(", ".join(endings))
        await (shown.or_(page.locator(CARD)) if CARD in endings else shown).first.wait_for()
        await expect(self._button("Send")).to_be_enabled(timeout=PATIENCE_MS)
        answers = await latest.locator(ANSWER).all_inner_texts()
        codes = await latest.locator(".error-code").all_inner_texts()
        facts = await page.locator(f"{CARD} .small").all_inner_texts()
        return Reply(
            answers[-1] if answers else None,
            codes[-1] if codes else None,
            [each.rpartition(" · ")[2] for each in facts],
            shown="".join(self._frames) + await page.inner_text("body"),
        )


@asynccontextmanager
async def opened(store, **options):
    async with running_studio(agent, store=store, **options) as url, async_playwright() as tool:
        browser = await tool.chromium.launch(executable_path=os.environ["TEST_BROWSER"])
        page = await browser.new_page(base_url=url)
        page.set_default_timeout(PATIENCE_MS)
        yield Browser(page)
        await browser.close()
