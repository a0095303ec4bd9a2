import logging
import os
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from agents.stores import SQLiteStore
from agents.studio import running_studio
from agents.studio.frame import NAME_COOKIE

PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def browser(anyio_backend):
    async with async_playwright() as tool:
        yield (launched := await tool.chromium.launch(executable_path=os.environ["TEST_BROWSER"]))
        await launched.close()


@pytest.fixture
async def store(tmp_path):
    async with SQLiteStore(tmp_path / "studio.db") as opened:
        yield opened


@pytest.fixture
def visit(browser, store, caplog):
    """Serves a studio and opens it as Ann. On leaving, the browser must have asked nobody else for
    anything, and neither it nor NiceGUI may have met an error."""

    @asynccontextmanager
    async def visit(agent, path="/", name="Ann", **options):
        asked, complaints = [], []

        def watch(page):
            page.on("websocket", lambda socket: asked.append(socket.url.replace("ws", "http", 1)))
            page.on("pageerror", complaints.append)
            page.on("console", lambda m: "Content Security" in m.text and complaints.append(m.text))

        expect.set_options(timeout=PATIENCE_MS)
        async with (
            running_studio(agent, store=store, **options) as url,
            await browser.new_context(base_url=url) as context,
        ):
            if name:
                await context.add_cookies([{"name": NAME_COOKIE, "value": name, "url": url}])
            context.set_default_timeout(PATIENCE_MS)
            context.on("request", lambda request: asked.append(request.url))
            context.on("page", watch)
            page = await context.new_page()
            await page.goto(path)
            yield page
        assert asked
        assert [each for each in asked if not each.startswith(f"{url}/")] == []
        assert complaints == []
        logged = [r for r in caplog.records if r.levelno >= logging.WARNING and r.name != "agents"]
        assert logged == []

    return visit
