import pytest

from agents import Conversation
from agents.stores import MemoryStore


@pytest.fixture
def reopen():
    """Each call reads the conversation back from its stored form, as a new process would."""
    store = MemoryStore()
    return lambda agent, **options: Conversation(agent, "c", store=store, **options)
