import json
from itertools import pairwise

import pytest

from agents import (
    Agent,
    Conversation,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    RollingSummary,
    RunConfig,
    Runner,
    ToolOutputImage,
    Window,
    function_tool,
)
from agents.items import as_input_items
from agents.patterns import Pipeline
from agents.testing import FunctionModel
from tests.support.scripted import call, scripted, seen, trips_on


def chatting(policy, **fields):
    agent = Agent("a", model=FunctionModel(lambda request: "ok " * 20), **fields)
    return agent, Conversation(agent, run_config=RunConfig(history_policy=policy))


async def test_a_window_bounds_the_view_and_the_log_keeps_everything():
    agent, chat = chatting(Window(max_tokens=300))
    await chat.send([{"role": "system", "content": "Be kind."}, {"role": "user", "content": "0"}])
    for number in range(1, 40):
        await chat.send(str(number))
    views = [seen(agent, index) for index in range(40)]
    assert max(len("".join(view)) for view in views) < 300 * 3
    assert all(view[0] == "system: Be kind." and view[1].startswith("user") for view in views)
    assert [view[-1] for view in views] == [f"user: {number}" for number in range(40)]
    cuts = sum(a != b[: len(a)] for a, b in pairwise(views))
    assert 0 < cuts < 12
    assert len(await chat.history()) == 81


async def test_within_one_long_run_the_request_and_the_latest_result_stay():
    read = function_tool(lambda: "x" * 600, name_override="read")
    agent = scripted("a", *[call("read")] * 8, "ok", tools=[read])
    result = await Runner.run(agent, "task", run_config=RunConfig(history_policy=Window(300)))
    assert seen(agent) == ["user: task", "call: read", "result: " + "x" * 600]
    assert len(result.new_items) == 17


async def test_each_summary_takes_in_the_last_and_is_paid_for_once():
    writer = FunctionModel(lambda request: f"summary {len(writer.requests)}")
    agent, chat = chatting(RollingSummary(300, model=writer))
    for number in range(30):
        await chat.send(f"message {number}")
    written = [next(iter(request.history)).text for request in writer.requests]
    assert 1 < len(written) < 12
    assert "message 0" in written[0]
    assert "summary 1" in written[1]
    assert seen(agent)[0].endswith(f"summary {len(written)}")
    assert (await chat.usage()).requests == 30 + len(written)


async def test_blocked_input_does_not_come_back_through_a_shortened_view():
    agent, chat = chatting(Window(40), input_guardrails=[InputGuardrail(trips_on("bad"))])
    await chat.send("one")
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat.send("bad")
    await chat.send("two")
    assert "bad" not in str(seen(agent))


@pytest.mark.parametrize("kind", [Window, RollingSummary])
@pytest.mark.parametrize(
    "result",
    [
        "line\n" * 30_000,
        "销" * 30_000,
        [ToolOutputImage(image_url="data:image/png;base64,AA")] * 40,
    ],
)
async def test_a_window_bounds_the_request_whatever_the_latest_exchange_holds(kind, result):
    writer = FunctionModel(lambda request: "In short.")
    policy = Window(4_000) if kind is Window else RollingSummary(4_000, writer)
    read = function_tool(lambda why: result, name_override="read")
    calls = [call("read", {"why": "x" * size}) for size in (1, 50_000)]
    agent = scripted("a", calls, call("read", {"why": "again"}), "ok", tools=[read])
    await Runner.run(agent, "task " * 9_000, run_config=RunConfig(history_policy=policy))
    for request in (*agent.model.requests, *writer.requests):
        sent = json.dumps(as_input_items(request.history), ensure_ascii=False)
        assert len(sent.encode()) + 3_000 * sent.count("input_image") < 15_000
        assert "Cut short" in sent


async def test_a_window_does_not_cut_what_a_patterns_code_is_given():
    config = RunConfig(history_policy=Window(200))
    result = await Runner.run(Pipeline("p", steps=[len]), "x" * 5_000, run_config=config)
    assert result.final_output == "5000"
