"""Run by test_litellm.py in a process of its own, which may reach nothing but loopback."""

import sys

import pytest

from agents import Agent, ModelSettings, RunConfig, Runner, function_tool
from agents.exceptions import IncompleteReplyError
from agents.extensions.models.litellm_model import LitellmModel
from agents.extensions.models.litellm_provider import LitellmProvider
from agents.models.check import check_model
from agents.wrappers import FallbackModel
from tests.models.asking import ask, both_ways, request
from tests.support.wire import call, drain, say

attempts = []


def confine(event, arguments):
    host = {"socket.getaddrinfo": lambda: arguments[0], "socket.connect": lambda: arguments[1][0]}
    if event in host and host[event]() != "127.0.0.1":
        attempts.append(host[event]())
        raise PermissionError(f"{attempts[-1]} is not a server of the tests")


sys.addaudithook(confine)


@pytest.fixture(autouse=True)
def nothing_else_is_reached():
    yield
    assert attempts == []


@pytest.fixture
def model(wire):
    return LitellmModel("hosted_vllm/org/m", wire.url, "its-own")


async def test_all_that_agents_need(model):
    assert [check.problem async for check in check_model(model)] == [None] * 5


@both_ways
async def test_settings_and_usage(wire, model, streamed):
    asked = request(
        instructions="Be brief.",
        temperature=0.5,
        max_tokens=9,
        extra_args={"seed": 1},
        extra_body={"top_k": 2},
        extra_headers={"X-A": "3"},
    )
    reply = await ask(model, asked, streamed)
    (got,) = wire.received()
    assert [got["body"][name] for name in ("temperature", "max_tokens", "seed", "top_k")] == [
        0.5,
        9,
        1,
        2,
    ]
    assert (got["headers"]["authorization"], got["headers"]["x-a"]) == ("Bearer its-own", "3")
    assert (reply.model, reply.provider, reply.usage.total_tokens) == ("org/m", "vllm", 15)


@both_ways
async def test_another_wire_format(wire, streamed):
    from tests.support.anthropic_server import ADAPTIVE, KEY, AnthropicServer

    with AnthropicServer() as claude:
        claude.script(call("look"), say("So."))
        agent = Agent(
            "a",
            model=LitellmModel(f"anthropic/{ADAPTIVE}", claude.url, KEY),
            tools=[function_tool(lambda: "seen", name_override="look")],
            model_settings=ModelSettings(extra_headers={"Authorization": f"Bearer {KEY}"}),
        )
        run = Runner.run_streamed if streamed else Runner.run
        result = await (drain(run(agent, "hi")) if streamed else run(agent, "hi"))
    usage, details = result.context_wrapper.usage, result.context_wrapper.usage.input_tokens_details
    assert result.final_output == "So."
    assert (usage.input_tokens, details.cached_tokens, details.cache_write_tokens) == (260, 200, 40)


async def test_names(wire, monkeypatch):
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", wire.url)
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    await Runner.run(Agent("a", model="litellm/hosted_vllm/one"), "hi")
    config = RunConfig(model_provider=LitellmProvider())
    await Runner.run(Agent("a", model="hosted_vllm/two"), "hi", run_config=config)
    assert [body["model"] for body in wire.requests()] == ["one", "two"]
    assert "secret" not in str(wire.received())


@pytest.mark.parametrize("fault", [{}, {"drop": True}, {"stall": 30}])
async def test_a_stream_that_stops_short(wire, model, fault):
    wire.script(say("one two three", cut=3, **fault))
    with pytest.raises(IncompleteReplyError) as raised:
        await ask(model, request(idle_timeout=3), streamed=True)
    assert "one two ".startswith(raised.value.partial_text)


async def test_its_errors_tell_an_outage_from_a_mistake(wire, model):
    either, once = FallbackModel(model, wire.model()), request(retry={"max_retries": 0})
    wire.script({"status": 503}, say("second"), {"status": 400})
    assert (await ask(either, once)).items[0].text == "second"
    with pytest.raises(Exception, match="scripted failure"):
        await ask(either, once)


async def test_a_handoff_to_claude_with_no_tools(wire):
    from tests.support.anthropic_server import ADAPTIVE, KEY, AnthropicServer

    with AnthropicServer() as claude:
        second = Agent(
            "b",
            model=LitellmModel(f"anthropic/{ADAPTIVE}", claude.url, KEY),
            model_settings=ModelSettings(extra_headers={"Authorization": f"Bearer {KEY}"}),
        )
        result = await Runner.run(Agent("a", model=wire.model(), handoffs=[second]), "hi")
    assert (result.last_agent, result.final_output) == (second, "done")
