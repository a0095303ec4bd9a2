"""The stream of a conversation's events, with two servers on one store."""

import asyncio
import signal
from contextlib import asynccontextmanager

import httpx2
import pytest

from agents import Agent, function_tool
from agents.server import create_app, running
from agents.stores import MemoryStore
from agents.testing import ScriptedModel, function_call
from tests.clients.team import STORY, identify, team
from tests.server.calling import events, frames, problem, send
from tests.serving.hosting import server_process

FOLLOW = {"accept": "text/event-stream"}


class Stream:
    def __init__(self, response):
        self._chunks, self._text, self.seen = response.aiter_text(), "", []

    async def until(self, name, **data):
        async with asyncio.timeout(60):
            while True:
                while "\n\n" not in self._text:
                    self._text += await anext(self._chunks)
                block, self._text = self._text.split("\n\n", 1)
                self.seen += (new := frames(block))
                if new and new[0][1] == name and data.items() <= new[0][2].items():
                    return new[0][2]

    async def ends(self):
        async with asyncio.timeout(20):
            return [chunk async for chunk in self._chunks]

    def of(self, name):
        return [data for _, each, data in self.seen if each == name]

    @property
    def last_id(self):
        return [id for id, _, _ in self.seen if id][-1]


@asynccontextmanager
async def following(client, after="", user="ann", query=""):
    headers = FOLLOW | {"last-event-id": after, "x-user": user}
    async with client.stream("GET", f"/conversations/c/events{query}", headers=headers) as response:
        assert response.status_code == 200
        yield Stream(response)


@asynccontextmanager
async def sending(client, message):
    body = {"message": message, "stream": True}
    async with client.stream("POST", "/conversations/c/messages", json=body) as response:
        yield Stream(response)


@pytest.fixture
async def workers(served, tmp_path):
    store = MemoryStore()
    clients = [await served(team(tmp_path), store=store, identify=identify) for _ in range(2)]
    for client in clients:
        client.headers["x-user"] = "ann"
    yield clients
    (tmp_path / "gate").touch()


async def test_a_reconnect_in_mid_answer_gets_all_of_it_once(workers, tmp_path):
    async with sending(workers[0], "story gate") as first:
        await first.until("text", delta="upon ")
    async with (
        following(workers[0], first.last_id) as here,
        following(workers[1], first.last_id) as there,
    ):
        await here.until("text")
        (tmp_path / "gate").touch()
        for stream in (here, there):
            await stream.until("status", status="completed")
            assert stream.seen[0][1] == "restart" and len(stream.of("restart")) == 1
            assert [each["content"] for each in stream.of("message")] == [STORY]
            assert stream.of("handoff") == []
    text = "".join(each["delta"] for each in here.of("text"))
    assert text.startswith("Once upon ") and STORY.startswith(text) and there.of("text") == []


async def test_each_id_of_a_reply_resumes_just_after_it(workers):
    await send(workers[0], "track")
    reply = frames((await send(workers[0], "track", stream=True)).text)
    assert [name for id, name, _ in reply if id] == ["agent", "tool_call", "tool_result", "message"]
    items = [each for each in reply if each[0]][1:]
    for number, id in enumerate(id for id, _, _ in reply if id):
        async with following(workers[1], id) as stream:
            await stream.until("status", status="completed")
        rest = [e for e in stream.seen if "type" in e[2] and e[2].get("role") != "user"]
        assert rest == items[number:]


async def test_an_owner_learns_of_an_approval_and_a_reply_and_of_nothing_private(workers):
    (ann, other), staff = workers, {"x-user": "sam"}
    await send(ann, "refund")
    async with (
        following(ann) as owner,
        following(ann, user="sam") as sam,
        following(ann, user="sam", query="?as_user=true") as preview,
    ):
        call_id = (await sam.until("approval"))["call_id"]
        await other.post(f"/conversations/c/approvals/{call_id}/approve", headers=staff)
        await owner.until("message", content="Refunded.")
        for post in ({"text": "SECRET", "private": True}, {"text": "Sam here."}):
            await other.post("/conversations/c/posts", json=post, headers=staff)
        for stream in (owner, sam, preview):
            await stream.until("message", role="staff", agent="sam", content="Sam here.")
        assert "SECRET" not in str(owner.seen) and owner.seen == preview.seen
        assert sam.of("note") and sam.of("tool_result")
        await other.delete("/conversations/c")
        await owner.ends()


async def test_progress_is_for_everyone_and_nested_events_for_staff(workers):
    reply = dict(events(await send(workers[0], "track", stream=True)))
    assert (reply["progress"]["message"], reply["progress"]["fraction"]) == (
        "Asking the courier",
        0.5,
    )
    assert "nested" not in dict(events(await send(workers[0], "consult", stream=True)))
    workers[0].headers["x-user"] = "sam"
    reply = events(await send(workers[0], "consult", stream=True))
    inner = [(d["agent"], d["source"], d["event"]) for name, d in reply if name == "nested"]
    assert ("Expert", ["expert"], {"type": "text", "delta": "fine"}) in inner


async def test_text_that_will_never_be_a_message_is_taken_back(workers):
    await send(workers[0])
    async with following(workers[0]) as stream, sending(workers[0], "story gate"):
        await stream.until("text")
        await workers[1].post("/conversations/c/cancel")
        await stream.until("status", status="cancelled")
    assert stream.seen[-2][1] == "restart"


async def test_an_answer_that_is_a_hidden_tools_result_reaches_the_owner(served):
    @function_tool
    def quote():
        """Quote."""
        return "Nine pounds."

    model = ScriptedModel([function_call("quote")])
    agent = Agent("Desk", model=model, tools=[quote], tool_use_behavior="stop_on_first_tool")
    client = await served(agent, identify=identify)
    client.headers["x-user"] = "ann"
    await send(client)
    async with following(client) as stream:
        await stream.until("status", status="completed")
    assert [each["content"] for each in stream.of("message")] == ["Hi", "Nine pounds."]


async def test_a_stream_is_refused_before_it_begins(workers):
    async def refusal(**headers):
        return problem(await workers[1].get("/conversations/c/events", headers=FOLLOW | headers))

    assert await refusal() == (404, "not_found")
    await send(workers[0])
    assert await refusal(**{"x-user": "bob"}) == (403, "forbidden")
    assert await refusal(**{"last-event-id": "x"}) == (400, "invalid_request")


async def test_a_follower_does_not_hold_up_a_shutdown(tmp_path):
    async with httpx2.AsyncClient(timeout=60) as client:
        serving = running(create_app(team(tmp_path)), shutdown_seconds=600)
        client.base_url = await serving.__aenter__()
        await send(client)
        async with following(client) as stream:
            await asyncio.gather(serving.__aexit__(None, None, None), stream.ends())


@pytest.mark.slow
async def test_a_reply_is_streamed_to_its_end_after_a_signal(tmp_path):
    with server_process("-m", "tests.clients.team", tmp_path) as (process, url):
        async with (
            httpx2.AsyncClient(base_url=url, headers={"x-user": "ann"}, timeout=60) as client,
            sending(client, "story gate") as reply,
            following(client) as follower,
        ):
            await reply.until("text")
            process.send_signal(signal.SIGTERM)
            await follower.ends()
            (tmp_path / "gate").touch()
            assert (await reply.until("done"))["output"] == STORY
