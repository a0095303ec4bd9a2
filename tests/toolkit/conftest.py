from contextlib import AsyncExitStack

import pytest

from tests.toolkit.web_server import Site


@pytest.fixture
async def site():
    async with AsyncExitStack() as opened:
        yield await Site().start("127.0.0.1", opened)


@pytest.fixture
async def private_site():
    """On a second loopback address, which the tests' readers do not allow."""
    async with AsyncExitStack() as opened:
        try:
            started = await Site().start("127.0.0.2", opened)
        except OSError:
            pytest.skip("this system has only one loopback address")
        yield started
