"""A server that knows its callers keeps them apart."""

import asyncio
from typing import Literal

import httpx2
import pytest
from starlette.authentication import AuthCredentials, AuthenticationBackend, SimpleUser
from starlette.middleware.authentication import AuthenticationMiddleware

from agents import Agent, Deferred, Human, function_tool
from agents.server import create_app
from agents.serving import Caller
from agents.testing import FunctionModel
from tests.server.calling import events, problem, send
from tests.support.scripted import Gate, call, results_seen, scripted

PAY = call("pay", {"to": "acct-9"}, "p")


def identify(request):
    name, _, tenant = request.headers.get("x-user", "").partition("@")
    return Caller(name, name.startswith("staff"), tenant or None) if name else None


@pytest.fixture
async def callers(served):
    async def start(agent, *names, **options):
        client = await served(agent, identify=identify, **options)
        return [Client(client, name) for name in names]

    return start


class Client:
    def __init__(self, client, name):
        self._client, self._headers = client, {"x-user": name}

    def __getattr__(self, method):
        return lambda path, **more: getattr(self._client, method)(
            path, headers=self._headers, **more
        )


async def test_each_reaches_only_their_own(callers, bank):
    agent = scripted("a", PAY, "Paid.", tools=[bank.tool(needs_approval=True)])
    names = "ann@t", "staff1@t", "bob@t", "ann@u", "ann", "staff2@u"
    ann, staff, *others = await callers(agent, *names)
    reply = await send(ann, "My address", stream=True)
    assert (events(reply)[-1][1]["status"], "acct-9" in reply.text) == ("paused", False)
    one = "/conversations/c"
    for other in others:
        assert (await other.get("/conversations?owner=ann")).json() == {"conversations": []}
        attempts = [other.get(one), other.get(f"{one}/messages"), send(other), other.delete(one)]
        attempts += [
            other.post(f"{one}/{path}")
            for path in ("resume", "cancel", "take", "approvals/p/approve")
        ]
        assert {problem(await attempt) for attempt in attempts} == {(403, "forbidden")}
    assert (await others[-1].get("/approvals")).json() == {"approvals": []}
    for_staff = [ann.get(path) for path in ("/approvals", "/deferred", "/queue")]
    for_staff += [ann.post(f"{one}/approvals/p/approve"), ann.delete("/owners/ann")]
    for_staff.append(ann.post(f"{one}/calls/p/result", json={"result": "paid"}))
    assert {problem(await attempt) for attempt in for_staff} == {(403, "forbidden")}
    assert problem(await ann.post(f"{one}/calls/p/answer", json={"answer": "paid"})) == (
        409,
        "not_pending",
    )
    assert (await staff.post(f"{one}/approvals/p/approve", json={"by": "eve"})).json()[
        "output"
    ] == "Paid."
    for path in (one, f"{one}/messages", "/conversations"):
        assert "acct-9" not in (await ann.get(path)).text
    assert "acct-9" in (await staff.get(f"{one}/messages")).text
    assert (await staff.delete("/owners/ann")).status_code == 204
    assert problem(await ann.get(one)) == (404, "not_found")


async def test_a_tool_may_show_its_calls_to_the_user(callers, bank):
    (ann,) = await callers(
        scripted("a", PAY, "Paid.", tools=[bank.tool(visible_to_user=True)]), "ann"
    )
    assert "paid acct-9" in (await send(ann, stream=True)).text
    items = (await ann.get("/conversations/c/messages")).json()["items"]
    assert [item["type"] for item in items] == ["message", "tool_call", "tool_result", "message"]


@pytest.mark.parametrize("options", [{"own_auth": True}, {"identify": lambda request: None}])
async def test_a_server_that_expects_an_identity_refuses_a_caller_with_none(served, options):
    client = await served(scripted("a", "ok"), **options)
    assert (
        problem(await send(client))
        == problem(await client.get("/conversations"))
        == (401, "unauthorized")
    )
    assert (await client.get("/health")).status_code == 200


async def test_starlettes_users_are_kept_apart_with_no_more_said():
    class ByHeader(AuthenticationBackend):
        async def authenticate(self, connection):
            name = connection.headers["x-user"]
            return AuthCredentials([name]), SimpleUser(name)

    app = AuthenticationMiddleware(create_app(scripted("a", "ok")), ByHeader())
    async with httpx2.AsyncClient(
        transport=httpx2.ASGITransport(app), base_url="http://localhost"
    ) as http:
        await send(Client(http, "ann"))
        replies = [
            await Client(http, name).get("/conversations/c") for name in ("ann", "bob", "staff")
        ]
    assert [reply.status_code for reply in replies] == [200, 403, 200]


async def test_staff_take_over_and_hand_back(callers):
    asks = call("transfer_to_tier2", {"reason": "Rude."})
    ann, one, two = await callers(
        scripted("a", asks, "Back.", handoffs=[Human("tier2")]), "ann", "staff1", "staff2"
    )
    assert (await send(ann)).json()["status"] == "with_human"
    assert [
        each["reason"] for each in (await one.get("/queue?name=tier2")).json()["conversations"]
    ] == ["Rude."]
    await one.post("/conversations/c/posts", json={"text": "Be careful.", "private": True})
    await one.post("/conversations/c/posts", json={"text": "Hello.", "by": "eve"})
    assert problem(await two.post("/conversations/c/take")) == (409, "taken")
    shown = await ann.get("/conversations/c/messages")
    assert shown.json()["items"][-1] == {
        "type": "message",
        "role": "staff",
        "agent": "staff1",
        "content": "Hello.",
    }
    assert not any(
        word in shown.text + (await ann.get("/conversations")).text for word in ("Rude", "careful")
    )
    assert problem(await one.post("/conversations/c/hand-back", json={"to": "b"})) == (
        400,
        "invalid_request",
    )
    assert (await one.post("/conversations/c/hand-back")).status_code == 204
    assert (await send(ann)).json()["output"] == "Back."
    await two.post("/conversations/c/transfer", json={"to": "tier2"})
    assert (await ann.get("/conversations/c")).json()["status"] == "with_human"


async def test_the_user_answers_a_question(callers):
    ask = function_tool(
        lambda: Deferred(question="Size?", answer_type=Literal["S", "M"]), name_override="ask"
    )
    (ann,) = await callers(agent := scripted("a", call("ask", {}, "q"), "ok", tools=[ask]), "ann")
    assert [each["question"] for each in (await send(ann)).json()["questions"]] == ["Size?"]
    path = "/conversations/c/calls/q/answer"
    assert problem(await ann.post(path, json={"answer": "XL"})) == (400, "invalid_arguments")
    assert (await ann.post(path, json={"answer": "M"})).json()["output"] == "ok"
    assert results_seen(agent) == ["M"]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_message_that_outwaits_its_request_is_accepted(served, stream):
    gate = Gate()
    client = await served(Agent("a", model=FunctionModel(gate.reply)), wait=1)
    first = asyncio.create_task(send(client))
    await gate.reached()
    reply = await send(client, "More", stream=stream)
    assert (reply.status_code, reply.json()["status"]) == (202, "queued")
    gate.open()
    await first
    again = await send(client, "More", message_id=reply.json()["message_id"])
    assert again.json()["output"] == "through"
    assert len((await client.get("/conversations/c/messages")).json()["items"]) == 4
