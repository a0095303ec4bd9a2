import asyncio
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from agents import Agent, Runner, function_tool
from agents.models.litellm_model import LitellmModel
from agents.testing import (
    FunctionModel,
    RealModelCall,
    RecordingModel,
    forbid_real_models,
    function_call,
)
from agents.triage import OpenAIEmbedder
from agents.wrappers import CachedModel, FallbackModel, TextToolsModel
from tests.support.scripted import scripted
from tests.support.wire import drain, say

MODELS = {
    "default": lambda wire, path: None,
    "chat": lambda wire, path: wire.model(api="chat"),
    "local": lambda wire, path: "ollama/qwen3",
    "anthropic": lambda wire, path: "anthropic/claude-sonnet-4-5",
    "litellm": lambda wire, path: LitellmModel("openai/m", wire.url, "none"),
    "wrapped": lambda wire, path: CachedModel(TextToolsModel(FallbackModel("a", "b"))),
    "recording": lambda wire, path: RecordingModel("m", path / "a"),
}


@pytest.mark.parametrize("kind", MODELS)
async def test_no_provider_is_reached(kind, wire, tmp_path, monkeypatch):
    for variable in ("OLLAMA_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(variable, wire.url)
    monkeypatch.delenv("OPENAI_API_KEY")
    agent = Agent("a", model=MODELS[kind](wire, tmp_path))
    with pytest.raises(RealModelCall), forbid_real_models():
        await Runner.run(agent, "hi")
    with pytest.raises(RealModelCall), forbid_real_models():
        await drain(Runner.run_streamed(agent, "hi"))
    assert not wire.requests()


async def test_it_covers_embedders_and_other_threads_and_then_ends(wire):
    with pytest.raises(RealModelCall), forbid_real_models():
        await OpenAIEmbedder().embed(["hi"])
    with pytest.raises(RealModelCall), forbid_real_models():
        await asyncio.get_running_loop().run_in_executor(None, Runner.run_sync, Agent("a"), "hi")
    assert (await Runner.run(Agent("a"), "hi")).final_output == "done"


async def test_an_error_that_is_caught_is_raised_again(wire):
    model = FallbackModel("real", FunctionModel(lambda _: "fine"), also_on=lambda error: True)
    with pytest.raises(RealModelCall), forbid_real_models():
        await Runner.run(Agent("a", model=model), "hi")
    with pytest.raises(RealModelCall), forbid_real_models(), suppress(Exception):
        await Runner.run(Agent("a"), "hi")


@function_tool(name_override="inner")
async def runs_its_own(input: str) -> str:
    return (await Runner.run(Agent("inner"), input)).final_output


@pytest.mark.parametrize("tool", [Agent("inner").as_tool("inner", "Ask."), runs_its_own])
class TestInsideATool:
    async def run(self, tool):
        agent = scripted("outer", function_call("inner", {"input": "hi"}), "fine", tools=[tool])
        with pytest.raises(RealModelCall), forbid_real_models():
            await Runner.run(agent, "hi")
        return agent.model

    async def test_it_fails_the_block(self, tool, wire):
        await self.run(tool)
        assert not wire.requests()

    async def test_it_ends_the_run_at_once(self, tool, wire):
        assert (await self.run(tool)).remaining_steps == 1


TESTS = """
import os
import pytest
from agents import Agent, Runner

def ask(model=None):
    return Runner.run_sync(Agent("a", model=model), "hi").final_output

@pytest.fixture(scope="module")
def warmed_up():
    ask()

def test_real():
    ask()

def test_in_a_fixture(warmed_up):
    pass

@pytest.mark.real_models
def test_excused():
    assert ask() == "excused"

@pytest.mark.parametrize("word", ["a/b", "A/B"])
def test_recorded(recorded, word):
    assert ask(recorded("m")) == word
"""


@pytest.mark.slow
def test_the_pytest_plugin(wire, tmp_path):
    (tmp_path / "test_a.py").write_text(TESTS)

    def outcomes(*options):
        command = [sys.executable, "-m", "pytest", "-p", "handoff_agents", "-qrA", "--tb=no"]
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(
            [*command, "--forbid-real-models", *options],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
        )
        lines = (line.split() for line in done.stdout.splitlines() if " test_a.py::" in line)
        return {line[1].removeprefix("test_a.py::test_"): line[0] for line in lines}

    wire.script(say("excused"), say("a/b"), say("wrong"))
    assert outcomes("--record-models") == {
        "real": "FAILED",
        "in_a_fixture": "ERROR",
        "excused": "PASSED",
        "recorded[a/b]": "PASSED",
        "recorded[A/B]": "FAILED",
    }
    assert sorted(p.suffix for p in tmp_path.glob("recordings/test_a/*")) == [".jsonl", ".partial"]
    assert outcomes("-k", "recorded") == {"recorded[a/b]": "PASSED", "recorded[A/B]": "FAILED"}
    assert len(wire.requests()) == 3
