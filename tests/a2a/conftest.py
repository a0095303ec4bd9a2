from contextlib import AsyncExitStack

import pytest

from agents.a2a import create_app, running


@pytest.fixture
async def served():
    """Serves an agent on loopback, and gives its URL."""
    async with AsyncExitStack() as stack:
        yield lambda agent, **more: stack.enter_async_context(running(create_app(agent, **more)))
