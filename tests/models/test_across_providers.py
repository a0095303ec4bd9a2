"""A conversation is valid at each hop, and nobody sees what belongs to another provider."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from agents import Agent, ModelSettings, Runner, function_tool
from agents.exceptions import IncompleteReplyError
from tests.models.asking import both_ways
from tests.support.anthropic_server import BINDING, MANUAL
from tests.support.wire import call, chunks, drain, say, sse, whole

EXAMPLE = Path(__file__).parents[2] / "examples/providers/across_providers.py"


async def run(agent, text, streamed):
    return await (drain(Runner.run_streamed(agent, text)) if streamed else Runner.run(agent, text))


def reasoned_handoff(to, streamed):
    """OpenAI's reply, with encrypted reasoning and a long id."""
    output = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "of-openai"},
        {"type": "function_call", "id": "fc_1", "call_id": "call|" * 12, "name": to},
    ]
    response = {"id": "r", "status": "completed", "output": output}
    if streamed:
        return sse({"type": "response.completed", "response": response})
    return {"raw": json.dumps(response)}


@both_ways
@pytest.mark.parametrize("name", [MANUAL, BINDING])
async def test_openai_to_claude_to_a_local_model_and_round_again(
    wire, claude, monkeypatch, name, streamed
):
    monkeypatch.setenv("OLLAMA_BASE_URL", wire.url)
    look = function_tool(lambda: "seen", name_override="look")
    first = Agent("gpt", tools=[look])
    third = Agent("local", model="ollama/m", handoffs=[first])
    second = Agent("claude", model=f"anthropic/{name}", tools=[look], handoffs=[third])
    second.model_settings = ModelSettings(reasoning={"effort": "low"})
    first.handoffs = [second]
    back = {"index": 0, "id": "functions.x:0", "function": {"name": "transfer_to_gpt"}}
    local = {"reasoning_content": "of-local", "content": "", "tool_calls": [back]}
    wire.script(
        reasoned_handoff("transfer_to_claude", streamed),
        chunks(local, finish="tool_calls") if streamed else whole(local),
        call("look"),
        call("transfer_to_claude"),
    )
    thought = {"thinking": ["of-claude", None]} if name == BINDING else {}
    claude.script(
        call("look") | thought, say("Over to you.") | call("transfer_to_local"), say("End.")
    )
    assert (await run(first, "hi", streamed)).final_output == "End."

    def seen(body):
        return {word for word in ("openai", "claude", "local") if f"of-{word}" in json.dumps(body)}

    assert [seen(body) for body in wire.requests()] == [set(), set(), {"openai"}, {"openai"}]
    assert seen(claude.requests()) == ({"claude"} if thought else set())
    assert json.dumps(claude.requests()[-1]).count('"tool_result"') == 6


@pytest.mark.llamacpp
@both_ways
async def test_the_three_apis_of_a_real_server_accept_one_conversation(monkeypatch, streamed):
    for prefix in ("OPENAI", "ANTHROPIC", "LLAMACPP"):
        monkeypatch.setenv(f"{prefix}_BASE_URL", os.environ["TEST_LLAMACPP_URL"])
        monkeypatch.setenv(f"{prefix}_API_KEY", "none")

    @function_tool
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        return "Sunny"

    agent = Agent("a", tools=[get_weather], tool_use_behavior="stop_on_first_tool")
    brief = agent.clone(model_settings=ModelSettings(max_tokens=2))
    history = []
    # This model calls a tool only at the start of a conversation, so each call is made apart.
    for prefix in ("openai", "anthropic", "llamacpp"):
        agent.model = f"{prefix}/smol"
        result = await run(agent, "What is the weather in Paris?", streamed)
        assert result.final_output == "Sunny" and result.context_wrapper.usage.input_tokens
        history += result.to_input_list()
    for prefix in ("anthropic", "llamacpp", "openai"):
        brief.model = f"{prefix}/smol"
        with pytest.raises(IncompleteReplyError, match="token limit"):  # It answered, with no 400.
            await run(brief, history, streamed)


def example(**variables):
    command = [sys.executable, "-W", "error", EXAMPLE]
    env = os.environ | variables
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)


@pytest.mark.slow
def test_the_example(wire, claude):
    done = example(OLLAMA_BASE_URL=wire.url)
    assert (done.stdout, done.stderr) == ("Desk -> Planner\nPlanner -> Writer\nWriter: done\n", "")
    assert [got["path"] for got in wire.received()] == ["/v1/responses", "/v1/chat/completions"]
    assert len(claude.received) == 1


def test_the_example_without_a_key(wire):
    done = example(OPENAI_API_KEY="")
    assert done.returncode == 1 and done.stderr.startswith("No API key")
