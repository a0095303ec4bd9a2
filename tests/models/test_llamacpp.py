"""A real server. Its tiny model chooses almost by chance, so these check structure alone."""

import os

import pytest

from agents import Agent, ModelSettings, Runner, function_tool, handoff
from agents.exceptions import IncompleteReplyError
from agents.extensions.handoff_filters import remove_all_tools
from agents.models.openai_provider import OpenAIProvider
from tests.models.asking import both_apis, both_ways
from tests.support.wire import drain

pytestmark = [pytest.mark.llamacpp, both_apis, both_ways]

QUESTION = "What is the weather in Paris?"


@pytest.fixture
def model(api, monkeypatch):
    url = os.environ["TEST_LLAMACPP_URL"]
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("LLAMACPP_BASE_URL", url)
    provider = OpenAIProvider(base_url=url, api_key="none", use_responses=True)
    return "llamacpp/smol" if api == "chat" else provider.get_model("smol")


async def run(agent, text, streamed, shown=None):
    if streamed:
        return await drain(Runner.run_streamed(agent, text), shown)
    return await Runner.run(agent, text)


@pytest.fixture
def cities():
    return []


@pytest.fixture
def weather(model, cities):
    @function_tool
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        cities.append(city)
        return "Sunny"

    return Agent(name="weather", model=model, tools=[get_weather])


async def test_a_handoff_and_then_a_tool_call(model, streamed, weather, cities):
    weather.tool_use_behavior = "stop_on_first_tool"
    # This model calls a tool only in answer to the user, so it must not see the handoff.
    route = handoff(weather, input_filter=remove_all_tools)
    result = await run(Agent(name="triage", model=model, handoffs=[route]), QUESTION, streamed)
    assert result.last_agent is weather
    assert len(cities) == 1 and result.final_output == "Sunny"
    usage = result.context_wrapper.usage
    assert usage.requests == 2 and usage.input_tokens > 0 and usage.output_tokens > 0


async def test_the_server_accepts_its_call_and_the_result(streamed, weather, cities):
    weather.tool_use_behavior = "stop_on_first_tool"
    first = await run(weather, QUESTION, streamed)
    weather.model_settings = ModelSettings(max_tokens=2)
    with pytest.raises(IncompleteReplyError, match="token limit"):  # It answered, with no 400.
        await run(weather, first.to_input_list(), streamed)
    assert len(cities) == 1


async def test_an_answer_cut_by_the_token_limit(model, streamed):
    agent = Agent(name="a", model=model, model_settings=ModelSettings(max_tokens=2))
    history = [
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "Hello. How can I help?"},
        {"role": "user", "content": "Tell me a long story about Paris."},
    ]
    shown = []
    with pytest.raises(IncompleteReplyError) as raised:
        await run(agent, history, streamed, shown)
    assert raised.value.partial_text
    assert "".join(shown) == raised.value.partial_text * streamed
