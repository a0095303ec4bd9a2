import asyncio
import socket

import openai
import pytest

from agents import Agent, Runner, UserError, WebSearchTool
from agents.models.interface import Restart
from agents.testing import FunctionModel, ScriptedModel
from agents.wrappers import FallbackModel
from tests.models.asking import ask, both_ways, request, shown
from tests.support.scripted import events_of
from tests.support.wire import say

ONCE = request(retry={"max_retries": 0})


@pytest.fixture
def spare():
    return ScriptedModel(["spare"])


async def hang(_):
    await asyncio.Event().wait()


@both_ways
@pytest.mark.parametrize(
    "fault",
    [
        *({"status": s} for s in (402, 408, 429, 500, 529)),
        {"drop": True, "cut": 1},
        {"raw": "<html>"},
    ],
    ids=str,
)
async def test_an_outage(wire, streamed, fault):
    wire.script(fault, say("spare"))
    reply = await ask(FallbackModel("first", "second"), ONCE, streamed, events := [])
    assert (reply.items[0].text, reply.model) == ("spare", "second")
    assert shown(events) == "spare" * streamed


async def test_a_local_server_that_is_off(spare, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_BASE_URL", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        assert (await ask(FallbackModel("ollama/m", spare), ONCE)).items[0].text == "spare"


@both_ways
@pytest.mark.parametrize("status", [400, 401, 403, 404, 422])
async def test_a_request_that_is_refused_is_the_users_to_fix(wire, spare, streamed, status):
    wire.script({"status": status})
    with pytest.raises(openai.APIStatusError):
        await ask(FallbackModel(wire.model(), spare), ONCE, streamed)
    assert not spare.requests


async def test_so_are_a_missing_key_a_wrong_tool_and_a_bug(wire, spare, monkeypatch):
    with pytest.raises(UserError, match="Responses"):
        await ask(FallbackModel(wire.model(), spare), request(tools=[WebSearchTool()]))
    with pytest.raises(KeyError):
        await ask(FallbackModel(ScriptedModel([KeyError()]), spare))
    monkeypatch.setenv("OPENAI_API_KEY", "")
    with pytest.raises(UserError, match="OPENAI_API_KEY"):
        await ask(FallbackModel("m", spare))
    assert not spare.requests


async def test_further_errors_can_be_named(wire, spare):
    wire.script({"status": 400, "message": "context too long"})
    model = FallbackModel(wire.model(), spare, also_on=lambda error: "context" in str(error))
    assert (await ask(model)).items[0].text == "spare"


@both_ways
async def test_cancellation(spare, streamed):
    first = FunctionModel(hang)
    model = FallbackModel(first, spare, timeout=600, also_on=lambda _: True)
    task = asyncio.create_task(ask(model, streamed=streamed))
    while not first.requests:
        await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not spare.requests


@both_ways
async def test_a_model_that_hangs(spare, streamed):
    model = FallbackModel(FunctionModel(hang), spare, timeout=0.05)
    assert (await ask(model, streamed=streamed)).items[0].text == "spare"


async def test_a_stream_restarts_only_if_it_had_begun(wire, spare):
    wire.script({"status": 500}, say("one two three", cut=3))
    await ask(FallbackModel(wire.model(), wire.model(), spare), ONCE, True, events := [])
    (at,) = (index for index, event in enumerate(events) if isinstance(event, Restart))
    assert (shown(events[:at]), shown(events[at:])) == ("one two ", "spare")


async def test_a_run_tells_its_reader_of_the_restart(wire, spare):
    wire.script(say("one two three", cut=3))
    result = Runner.run_streamed(Agent("a", model=FallbackModel(wire.model(), spare)), "hi")
    kinds = [type(event).__name__ for event in await events_of(result)]
    assert (kinds.count("ReplyRestartedStreamEvent"), result.final_output) == (1, "spare")


@both_ways
async def test_when_all_fail_the_last_error_tells_of_the_others(wire, streamed):
    wire.script({"status": 500, "message": "on fire"}, {"status": 429})
    with pytest.raises(openai.RateLimitError) as raised:
        await ask(FallbackModel("first", "second"), ONCE, streamed)
    (note,) = raised.value.__notes__
    assert "first failed" in note and "on fire" in note


async def test_a_request_that_a_server_may_have_kept_is_not_repeated(spare):
    model = FallbackModel(ScriptedModel([ConnectionError()]), spare)
    with pytest.raises(ConnectionError):
        await ask(model, request(conversation_id="c"))


@pytest.mark.parametrize(
    ("models", "options", "says"),
    [
        (["a"], {}, "two models"),
        ([["a", "b"]], {}, "a model's name"),
        (["a", "antropic/b"], {}, "unknown prefix"),
        (["a", "b"], {"timeout": 0}, "timeout"),
    ],
)
def test_mistakes_are_found_when_it_is_built(models, options, says):
    with pytest.raises(UserError, match=says):
        FallbackModel(*models, **options)
