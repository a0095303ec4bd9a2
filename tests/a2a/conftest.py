from contextlib import AsyncExitStack

import pytest

from agents.a2a import create_app, running


@pytest.fixture
async def served():
    """Serves an agent on loopback, to callers who may approve, and gives its URL."""
    async with AsyncExitStack() as stack:

        def serve(agent, **options):
            app = create_app(agent, **{"approvals": "ask_caller"} | options)
            return stack.enter_async_context(running(app))

        yield serve
