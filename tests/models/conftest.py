import os

import pytest

from agents.models.servers import SERVERS
from tests.support.anthropic_server import KEY, AnthropicServer


@pytest.fixture(autouse=True)
def no_outside_providers(monkeypatch):
    """With no key and no address, a test that goes wrong cannot reach a real provider."""
    variables = {v for s in SERVERS.values() for v in (s.key_variable, s.url_variable)}
    for name in variables | {name for name in os.environ if name.startswith("ANTHROPIC_")}:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def claude(no_outside_providers, monkeypatch):
    """The stand-in for Anthropic. Models given by name reach it."""
    with AnthropicServer() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield server
