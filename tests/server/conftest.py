from contextlib import AsyncExitStack

import httpx2
import pytest

from agents.server import create_app, running


@pytest.fixture
async def served():
    """Serves an agent on loopback, and gives a client for it."""
    async with AsyncExitStack() as stack:

        async def start(agent, **options):
            url = await stack.enter_async_context(running(create_app(agent, **options)))
            return await stack.enter_async_context(httpx2.AsyncClient(base_url=url, timeout=60))

        yield start
