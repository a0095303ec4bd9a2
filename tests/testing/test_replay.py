import asyncio
import json
import uuid
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest

from agents import Agent, ModelSettings, RunConfig, Runner, UserError, function_tool
from agents.messages import Message, ToolResult
from agents.testing import (
    ANY_TIME,
    ANY_UUID,
    FunctionModel,
    RecordingModel,
    ReplayMismatch,
    ReplayModel,
    ScriptedModel,
    UnconsumedModelSteps,
    forbid_real_models,
    function_call,
)
from agents.testing.replay.format import RECORDING
from tests.support.wire import call, drain, say

FIXTURES = Path(__file__).parents[1] / "fixtures" / "recordings"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recordings" / "a.jsonl"


def echo(request):
    return f"re: {list(request.history)[-1].text}"


def desk(model, refunded):
    @function_tool
    def refund(order: int) -> str:
        """Refund an order."""
        refunded.append(order)
        return f"Refunded {order}."

    billing = Agent("billing", instructions="Handle refunds.", model=model, tools=[refund])
    return Agent("triage", instructions="Route.", model=model, handoffs=[billing])


async def output(model, text="hi", **fields):
    return (await Runner.run(Agent("a", model=model, **fields), text)).final_output


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("streamed", [False, True])
async def test_a_replay_is_the_same_run_whole_or_streamed(wire, path, api, streamed):
    wire.script(call("transfer_to_billing"), call("refund", {"order": 7}), say("It is back."))
    refunded, words = [], []
    agent = desk(RecordingModel(wire.model("gpt-4.1-mini", api), path), refunded)
    real = await (
        drain(Runner.run_streamed(agent, "Refund 7")) if streamed else Runner.run(agent, "Refund 7")
    )
    model = ReplayModel(path)
    with forbid_real_models():
        whole = await Runner.run(desk(model, refunded), "Refund 7")
        stream = await drain(Runner.run_streamed(desk(model, refunded), "Refund 7"), words)
    assert refunded == [7, 7, 7] and words == ["It ", "is ", "back."]
    for again in (whole, stream):
        assert again.to_input_list() == real.to_input_list()
        assert again.usage == real.usage and again.last_response_id == real.last_response_id
    model.assert_complete()


@pytest.mark.parametrize("version", range(1, RECORDING.version + 1))
@pytest.mark.parametrize(
    "saved", [bytes, lambda b: b"\xef\xbb\xbf" + b.replace(b"\n", b"\r\n\r\n")]
)
async def test_every_version_replays(version, saved, tmp_path):
    (tmp_path / "a").write_bytes(saved((FIXTURES / f"v{version}.jsonl").read_bytes()))
    refunded = []
    result = await Runner.run(desk(ReplayModel(tmp_path / "a"), refunded), "Refund order 7")
    assert (result.final_output, refunded) == ("Your €20 is on its way.", [7])
    assert result.usage.requests == 3 and result.usage.cost_usd > 0


async def test_concurrent_runs_replay_in_any_order(path):
    async def slowly(request):
        await asyncio.sleep(0)
        return echo(request)

    texts = [f"q{n}" for n in range(20)] + ["odd \ud800 \u2028 text"]
    recorder = RecordingModel(FunctionModel(slowly), path)
    said = await asyncio.gather(*(output(recorder, text) for text in texts))
    model = ReplayModel(path)
    assert await asyncio.gather(*(output(model, text) for text in texts[::-1])) == said[::-1]


async def test_a_repeated_request_gets_its_replies_in_turn(path):
    recorder = RecordingModel(ScriptedModel(["heads", "tails"]), path)
    await output(recorder), await output(recorder)
    model = ReplayModel(path)
    assert await output(model) == "heads"
    with pytest.raises(UnconsumedModelSteps, match=r"1 of the 2 .* line 3"):
        model.assert_complete()
    assert [await output(model), await output(model)] == ["tails", "heads"]


async def test_two_models_share_a_file(wire, path):
    wire.script(say("from small"), say("from large"), say("only small"))
    small, large = RecordingModel("small", path), RecordingModel("large", path)
    await output(small), await output(large), await output(small, "other")
    assert await output(ReplayModel(path), "other") == "only small"
    assert await output(ReplayModel(path, model="large")) == "from large"
    with pytest.raises(ReplayMismatch, match="large and small each answered"):
        await output(ReplayModel(path))
    with pytest.raises(ReplayMismatch, match="no replies of huge, only of large, small"):
        await output(ReplayModel(path, model="huge"))


async def test_history_on_the_server_replays(wire, path):
    wire.script(call("transfer_to_billing"), call("refund", {"order": 7}), say("ok"))
    refunded = []
    for make in (lambda: RecordingModel("m", path), lambda: ReplayModel(path)):
        await Runner.run(desk(make(), refunded), "7", auto_previous_response_id=True)
    assert refunded == [7, 7] and len(wire.requests()) == 3


async def changes(model, text="hi", **fields):
    with pytest.raises(ReplayMismatch) as raised:
        await output(model, text, **fields)
    return [line for line in str(raised.value).splitlines() if line.startswith(("- ", "+ "))]


async def test_a_changed_request_is_set_against_the_nearest(path):
    recorder, rules = RecordingModel(FunctionModel(echo), path), "Be kind.\nBe brief."
    for text in ("where is my parcel", "refund my order please", "hi"):
        await output(recorder, text, instructions=rules)
    model = ReplayModel(path)
    assert await changes(model, instructions="Be kind.\nBe brief. ") == [
        "- instructions: Be brief.",
        "+ instructions: 'Be brief. '",
    ]
    assert await changes(model, "refund my order", instructions=rules) == [
        "- user: refund my order please",
        "+ user: refund my order",
    ]
    cold = ModelSettings(temperature=0)
    assert await changes(model, instructions=rules, model_settings=cold) == [
        "+ setting temperature: 0"
    ]
    assert await output(model, instructions=rules, model_settings=ModelSettings(timeout=9))


async def test_a_change_deep_in_a_long_result_is_shown(path):
    def tools(word):
        return [function_tool(lambda: "x " * 900 + word + " y" * 900, name_override="read")]

    await output(
        RecordingModel(ScriptedModel([function_call("read"), "ok"]), path), tools=tools("A")
    )
    old, new = await changes(ReplayModel(path), tools=tools("B"))
    assert old.startswith("- result read: ...") and "x A y" in old and len(old) < 200
    assert "x B y" in new


async def test_a_nested_agent_shows_its_own_mismatch(path):
    def team(model, instructions):
        return [Agent("inner", instructions=instructions, model=model).as_tool("ask", "Ask.")]

    recorder = RecordingModel(ScriptedModel([function_call("ask", {"input": "q"}), "a", "b"]), path)
    await output(recorder, tools=team(recorder, "Old."))
    model = ReplayModel(path)
    assert await output(model, tools=team(model, "Old.")) == "b"
    changed = await changes(model, tools=team(model, "New."))
    assert changed == ["- instructions: Old.", "+ instructions: New."]


def tickets(new_id):
    opened, closed = [], []

    @function_tool
    def open_ticket() -> dict:
        opened.append(new_id())
        return {"id": opened[-1], "at": datetime.now(UTC)}

    @function_tool
    def close_ticket(ticket: str) -> str:
        closed.append(ticket)
        return f"closed {ticket}"

    return opened, closed, [open_ticket, close_ticket]


def clerk(request):
    results = [item.output for item in request.history if isinstance(item, ToolResult)]
    if not results:
        return function_call("open_ticket")
    ticket = json.loads(results[0])["id"]
    return f"Done:\n{ticket}." if results[1:] else function_call("close_ticket", {"ticket": ticket})


@pytest.mark.parametrize("pattern", [ANY_UUID, r'(?<="id":")[\w-]+|(?<="id": ")[\w-]+'])
async def test_varying_values_are_carried_into_the_replies(path, pattern):
    opened, closed, tools = tickets(lambda: str(uuid.uuid4()))
    await output(RecordingModel(FunctionModel(clerk), path), tools=tools)
    said = await output(ReplayModel(path, varying=[pattern, ANY_TIME]), tools=tools)
    assert closed == opened and len(set(opened)) == 2 and said == f"Done:\n{opened[1]}."
    with pytest.raises(ReplayMismatch, match=r"(?s)- result open_ticket.*varying="):
        await output(ReplayModel(path), tools=tools)


async def test_a_varying_tool_and_the_closest_of_several_matches(path):
    numbers = count()
    tools = [function_tool(lambda: f"{next(numbers)} degrees", name_override="weather")]
    script = ScriptedModel([function_call("weather"), "Cold.", "first", "second"])
    recorder = RecordingModel(script, path)
    await output(recorder, tools=tools)
    await output(recorder, "order 1"), await output(recorder, "order 2")
    assert await output(ReplayModel(path, varying_tools="weather"), tools=tools) == "Cold."
    assert await output(ReplayModel(path, varying=r"\d+"), "order 2") == "second"


async def test_no_key_reaches_the_file(wire, path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "SECRET-from-the-environment")
    extras = ("extra_headers", "extra_query", "extra_body", "extra_args", "metadata")
    config = RunConfig(model_settings={name: {"token": "SECRET"} for name in extras})
    wire.script(say(f"You said {key}"))
    agent = Agent("a", model=RecordingModel("m", path))
    await Runner.run(agent, f"My key is {key}", run_config=config)
    assert "SECRET" not in path.read_text()
    monkeypatch.setenv("OPENAI_API_KEY", key := "another-key-on-another-machine")
    assert await output(ReplayModel(path), f"My key is {key}") == f"You said {key}"


async def test_redacted_text_replays_as_varying(path):
    numbers = count(1000)
    opened, closed, tools = tickets(lambda: f"card-{next(numbers)}")
    await output(RecordingModel(FunctionModel(clerk), path, redact=r"card-\d+"), tools=tools)
    assert "card-" not in path.read_text()
    await output(ReplayModel(path, varying=[r"card-\d+", ANY_TIME]), tools=tools)
    assert opened == closed == ["card-1000", "card-1001"]


async def test_an_image_is_kept_as_its_digest(path):
    def picture(data):
        part = {"type": "input_image", "image_url": f"data:image/png;base64,{data * 5000}"}
        return [{"role": "user", "content": [part]}]

    await output(
        RecordingModel(ScriptedModel([Message("assistant", "A cat.")]), path), picture("A")
    )
    assert path.stat().st_size < 1000 and await output(ReplayModel(path), picture("A")) == "A cat."
    assert len(await changes(ReplayModel(path), picture("B"))) == 2


HEADER = '{"format": "agents-recording", "version": 1}\n'


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "not a file of type agents-recording"),
        ('{"input": "hi"}', "line 1: this is not a file of type"),
        (HEADER.replace("1", "99"), "version 99.*Upgrade"),
        (HEADER + '{"model": "m", "requ', "line 2: this is not JSON.*record it again"),
        (HEADER + '{"model": "m"}', "line 2: request is damaged"),
        (HEADER + "[]", "line 2: it is damaged"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, complaint):
    (tmp_path / "a").write_text(content)
    with pytest.raises(UserError, match=complaint):
        ReplayModel(tmp_path / "a")


def test_bad_arguments(path):
    with pytest.raises(UserError, match="Cannot read"):
        ReplayModel(path)
    with pytest.raises(UserError, match="varying takes regular expressions"):
        ReplayModel(path, varying="(")
    with pytest.raises(UserError, match="wraps a Model"):
        RecordingModel(path, "gpt-4.1-mini")


async def test_like_requests_keep_their_own_replies_though_the_later_ended_first(path):
    numbers, second_is_done = count(), asyncio.Event()

    async def slow_at_first(request):
        if not (number := next(numbers)):
            await second_is_done.wait()
        second_is_done.set()
        return f"draft {number}"

    with RecordingModel(FunctionModel(slow_at_first), path) as model:
        assert await asyncio.gather(output(model), output(model)) == ["draft 0", "draft 1"]
    replay = ReplayModel(path)
    assert await asyncio.gather(output(replay), output(replay)) == ["draft 0", "draft 1"]
