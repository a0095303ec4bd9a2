import pytest

from agents.models.check import check_model
from tests.support.wire import say, whole

NAMES = ["text", "streaming", "tool call", "handoff", "typed output"]


async def problems(model):
    return {check.name: check.problem async for check in check_model(model)}


@pytest.mark.parametrize("model", ["gpt-5.6-luna", "vllm/m", "anthropic/claude-opus-5-5"])
async def test_a_capable_model_passes(wire, claude, monkeypatch, model):
    monkeypatch.setenv("VLLM_BASE_URL", wire.url)
    assert await problems(model) == dict.fromkeys(NAMES)


async def test_each_check_can_fail(wire):
    wire.script(whole({"content": "No usage."}, "stop"), say(""), say(""), *[say("Words.")] * 9)
    found = await problems(wire.model())
    told = [
        "No tokens",
        "two empty replies",
        "TextToolsModel",
        "did not hand off",
        "MaxTurnsExceeded",
    ]
    assert all(words in found[name] for name, words in zip(NAMES, told, strict=True)), found


async def test_a_refused_key_is_reported_once(wire):
    wire.script({"status": 401})
    assert list(await problems("m")) == ["text"]
