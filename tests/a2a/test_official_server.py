"""Our client, and a process made with the official SDK."""

import pytest

from agents import Conversation, Runner
from agents.a2a import RemoteAgent, RemoteAgentError
from agents.stores import SQLiteStore
from tests.serving.hosting import server_process
from tests.support.scripted import call, events_of, results_seen, scripted, text_of


@pytest.fixture(scope="module")
def root():
    with server_process("-m", "tests.a2a.official") as (_, url):
        yield url


@pytest.fixture(params=["stream", "plain"])
def hotel(root, request):
    return RemoteAgent("Hotel", url=f"{root}/{request.param}")


@pytest.mark.slow
async def test_discovery(hotel):
    found = await RemoteAgent.discover(f"{hotel.url}/.well-known/agent-card.json", timeout=5)
    assert (found.name, found.handoff_description, found.url) == (
        "Hotel",
        "Books rooms.",
        hotel.url,
    )
    assert (found.handoff_examples, found.handoff_tags, found.timeout) == (["book"], ["room"], 5)


async def test_text_and_data_are_streamed(hotel):
    result = Runner.run_streamed(hotel, "hello")
    assert text_of(await events_of(result)) == result.final_output == 'Heard hello\n\n{"room": 7}'


async def test_as_a_tool_its_question_is_put_to_the_user(hotel):
    planner = scripted("Planner", call("hotel", {"input": "book"}), "Ok.", tools=[hotel.as_tool()])
    chat = Conversation(planner)
    [asked] = (await chat.send("Plan")).deferred
    assert (asked.question, asked.answer_schema) == ("Which night?", {"type": "string"})
    await chat.answer(asked.call_id, "Friday")
    await chat.resume()
    assert results_seen(planner)[0].startswith("Booked Friday")


async def test_a_question_is_answered_in_the_same_task_after_a_restart(hotel, tmp_path):
    for message, expected in [("book", "Which night?"), ("Friday", "Booked"), ("Bye", "Heard Bye")]:
        async with SQLiteStore(tmp_path / "desk.db") as store:
            result = await Conversation(hotel.clone(), "c", store=store).send(message)
        assert result.final_output.startswith(expected)


async def test_a_failed_task_raises(hotel):
    with pytest.raises(RemoteAgentError, match=r"is failed\. No rooms"):
        await Runner.run(hotel, "fail")


@pytest.mark.slow
async def test_a_task_that_takes_too_long_is_cancelled(hotel):
    assert (await Runner.run(hotel, "cancellations")).final_output == "0"
    with pytest.raises(RemoteAgentError, match="more than 1 s"):
        await Runner.run(hotel.clone(timeout=1), "hang")
    assert (await Runner.run(hotel, "cancellations")).final_output == "1"
