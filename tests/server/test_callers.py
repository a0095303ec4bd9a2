"""A server that knows its callers keeps them apart."""

import asyncio
from typing import Literal

import httpx2
import pytest
from starlette.authentication import AuthCredentials, AuthenticationBackend, SimpleUser
from starlette.middleware.authentication import AuthenticationMiddleware

from agents import (
    Agent,
    Conversation,
    Deferred,
    Human,
    InputGuardrail,
    OutputGuardrail,
    UserError,
    function_tool,
)
from agents.server import create_app
from agents.serving import Caller
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from tests.server.calling import events, problem, send
from tests.support.hosts import cut_off
from tests.support.scripted import Gate, call, results_seen, scripted, trips_on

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
        return lambda path, headers=None, **more: getattr(self._client, method)(
            path, headers=self._headers | (headers or {}), **more
        )


def chat(client, text="Hi", **more):
    body = {"messages": [{"role": "user", "content": text}], **more}
    return client.post("/v1/chat/completions", json=body, headers={"x-conversation-id": "c"})


async def listed(client, query=""):
    found = (await client.get(f"/conversations?{query}")).json()["conversations"]
    return [each["id"] for each in found]


async def test_each_reaches_only_their_own(callers, bank):
    agent = scripted("a", PAY, "Paid.", tools=[bank.tool(needs_approval=True)])
    names = "ann@t", "staff1@t", "bob@t", "ann@u", "ann", "staff2@u"
    ann, staff, *others = await callers(agent, *names)
    reply = await send(ann, "My address", stream=True)
    assert (events(reply)[-1][1]["status"], "acct-9" in reply.text) == ("paused", False)
    one = "/conversations/c"
    for other in others:
        assert (await other.get("/conversations")).json() == {"conversations": []}
        attempts = [other.get(one), other.get(f"{one}/messages"), send(other), other.delete(one)]
        attempts += [other.get(f"{one}/events"), chat(other)]
        attempts.append(other.get("/conversations?owner=ann&tenant=t"))
        attempts.append(other.post(f"{one}/calls/p/answer", json={"answer": "x"}))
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
    for path in (one, f"{one}/messages", f"{one}/events", "/conversations"):
        assert "acct-9" not in (await ann.get(path)).text
    assert "acct-9" in (await staff.get(f"{one}/messages")).text
    assert (await staff.delete("/owners/ann")).json() == {"removed": 1}
    assert problem(await ann.get(one)) == (404, "not_found")


async def test_a_tool_may_show_its_calls_to_the_user(callers, bank):
    (ann,) = await callers(
        scripted("a", PAY, "Paid.", tools=[bank.tool(visible_to_user=True)]), "ann"
    )
    assert "paid acct-9" in (await send(ann, stream=True)).text
    items = (await ann.get("/conversations/c/messages")).json()["items"]
    assert [item["type"] for item in items] == ["message", "tool_call", "tool_result", "message"]


@pytest.mark.parametrize(
    "options",
    [{"own_auth": True}, {"own_auth": True, "token": "t"}, {"identify": lambda request: None}],
)
async def test_a_server_that_expects_an_identity_refuses_a_caller_with_none(served, options):
    client = await served(scripted("a", "ok"), **options)
    client.headers["authorization"] = "Bearer t"
    assert (
        problem(await send(client))
        == problem(await client.get("/conversations"))
        == problem(await chat(client))
        == problem(await client.get("/v1/models"))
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
    paths = "", "/c", "/c/messages", "/c/events"
    everything = "".join([(await ann.get(f"/conversations{path}")).text for path in paths])
    assert "Rude" not in everything and "careful" not in everything
    assert problem(await two.post("/conversations/c/transfer", json={"to": "a"})) == (409, "taken")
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


@pytest.mark.slow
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


async def test_a_caller_with_no_tenant_gets_full_pages(callers):
    ann, namesake, staff = await callers(scripted("a", *"1234"), "ann", "ann@t", "staff")
    for id, caller in zip("abcd", [ann, namesake, ann, namesake], strict=True):
        await send(caller, id=id)
    assert (await listed(ann, "limit=1"), await listed(ann, "offset=1")) == (["c"], ["a"])
    assert await listed(staff, "owner=ann&tenant=t") == await listed(namesake) == ["d", "b"]


def test_an_empty_tenant_is_not_all_tenants():
    with pytest.raises(UserError, match="A tenant is text"):
        Caller("sam", is_staff=True, tenant="")


async def test_staff_erase_and_prune_only_within_their_reach(callers):
    names = "ann", "ann@t", "ann@u", "staff", "staff@t"
    *anns, admin, local = await callers(scripted("a", *"123"), *names)
    for id, ann in zip("abc", anns, strict=True):
        await send(ann, id=id)
    age = {"older_than_days": 1e-9}
    refused = [local.delete("/owners/ann?tenant=u"), local.get("/queue?tenant=u")]
    refused += [each.post("/prune", json=age) for each in (local, anns[0])]
    assert {problem(await attempt) for attempt in refused} == {(403, "forbidden")}
    assert (await admin.delete("/owners/ann?tenant=u")).json() == {"removed": 1}
    assert (await admin.post("/prune", json={"older_than_days": 1})).json() == {"removed": 0}
    assert await listed(admin) == ["b", "a"]
    assert (await admin.post("/prune", json=age)).json() == {"removed": 2}


async def test_only_staff_say_whose_a_conversation_is(callers):
    ann, staff = await callers(scripted("a", *"123"), "ann@t", "staff@t")
    for claim in ({"owner": "bob"}, {"tenant": "u"}, {"metadata": {"plan": "gold"}}):
        assert problem(await send(ann, **claim)) == (403, "forbidden")
    assert problem(await send(staff, tenant="u")) == (403, "forbidden")
    assert problem(await send(staff, metadata={"a": "x" * 10_000})) == (400, "invalid_request")
    await send(staff, owner="ann", metadata={"plan": "gold"})
    own, whole = [(await each.get("/conversations/c")).json() for each in (ann, staff)]
    assert (own["owner"], own["metadata"], own["usage"]) == ("ann", {}, None)
    assert (whole["metadata"], whole["usage"]["requests"]) == ({"plan": "gold"}, 1)
    await send(staff, id="d")
    assert problem(await ann.post("/conversations/d/owner", json={"owner": "ann"}))[0] == 403
    assert (await staff.post("/conversations/d/owner", json={"owner": "ann"})).status_code == 204
    assert await listed(ann) == ["d", "c"]


async def test_the_user_waits_for_what_staff_write(callers):
    ann, staff = await callers(scripted("a", "Hello."), "ann", "staff1")
    await send(ann)
    after = (await ann.get("/conversations/c/events")).json()["after"]
    path = f"/conversations/c/events?after={after}&wait="
    await staff.post("/conversations/c/posts", json={"text": "Watch them.", "private": True})
    assert (await ann.get(f"{path}0.01")).json() == {"events": [], "after": after}
    waiting = asyncio.create_task(ann.get(f"{path}25"))
    await staff.post("/conversations/c/posts", json={"text": "Sam here."})
    got = (await waiting).json()["events"]
    assert [e["author"] for e in got if e["data"].get("content") == "Sam here."] == ["staff1"]
    assert (await staff.get(f"{path}0&as_user=true")).json()["events"] == got
    first = (await staff.get(f"{path}0&limit=1")).json()["events"]
    assert [each["data"] for each in first] == [{"content": "Watch them."}]
    assert await listed(staff, "taken_by=staff1") == ["c"]


async def test_what_a_guardrail_blocked_is_in_no_event(callers):
    guards = {"input_guardrails": [InputGuardrail(trips_on("rude"), run_in_parallel=False)]}
    guards["output_guardrails"] = [OutputGuardrail(trips_on("hunter2"))]
    (ann,) = await callers(scripted("a", "It is hunter2", **guards), "ann")
    assert [(await send(ann, text)).status_code for text in ("rude", "Hi")] == [422, 422]
    shown = (await ann.get("/conversations/c/events")).text
    assert ("Hi" in shown, "rude" in shown, "hunter2" in shown) == (True, False, False)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_chat_front_end_gets_staffs_words_and_no_internals(callers, bank, stream):
    agent = scripted("a", PAY, tools=[bank.tool(needs_approval=True)])
    ann, staff = await callers(agent, "ann", "staff1")
    assert "someone to approve it." in (await chat(ann, stream=stream)).text
    await staff.post("/conversations/c/posts", json={"text": "Watch them.", "private": True})
    await staff.post("/conversations/c/posts", json={"text": "Sam here."})
    first, second = [(await chat(ann, text, stream=stream)).text for text in ("Well?", "Thanks")]
    assert "staff1: Sam here." in first and "Watch" not in first and "Sam" not in second
    assert "waiting for a person" in second


async def test_with_only_authorize_those_who_may_not_decide_are_not_staff(served, bank):
    def authorize(request, action, id):
        return request.headers["x-user"] == "sam" or action in ("send", "read")

    agent = scripted("a", PAY, tools=[bank.tool(needs_approval=True)])
    http = await served(agent, authorize=authorize)
    ann, sam = Client(http, "ann"), Client(http, "sam")
    assert "acct-9" not in (await send(ann)).text
    await sam.post("/conversations/c/posts", json={"text": "Careful.", "private": True, "by": "s"})
    own, whole = [(await each.get("/conversations/c/events")).text for each in (ann, sam)]
    assert [word in text for text in (own, whole) for word in ("acct-9", "Careful")] == [0, 0, 1, 1]


async def test_a_webhook_gives_its_result_after_another_message(callers):
    ship = function_tool(lambda: Deferred(), name_override="ship")
    agent = scripted("a", call("ship", {}, "s"), "Soon.", "Shipped.", tools=[ship])
    ann, hook = await callers(agent, "ann", "staff-hook")
    assert (await send(ann)).json()["deferred"] == []
    turn = (await send(ann, "How long?")).json()
    assert (turn["status"], turn["output"]) == ("paused", "Soon.")
    [waiting] = (await hook.get("/conversations/c")).json()["deferred"]
    assert (await hook.get("/deferred?owner=ann")).json() == {"deferred": [waiting]}
    path, body = "/conversations/c/calls/s/result", {"result": "depot-4"}
    assert (await hook.post(path, json=body)).json()["output"] == "Shipped."
    assert problem(await hook.post(path, json=body)) == (409, "not_pending")
    for part in ("messages", "events"):
        shown = (await ann.get(f"/conversations/c/{part}")).text
        assert "Shipped." in shown and "depot-4" not in shown


async def test_a_second_message_can_be_refused_or_interrupt(served):
    gate, replies = Gate(), iter([None, "Stopped."])

    async def reply(request):
        return next(replies) or await gate.reply()

    client = await served(Agent("a", model=FunctionModel(reply)))
    first = asyncio.create_task(send(client))
    await gate.reached()
    assert problem(await send(client, "More", if_busy="reject")) == (409, "busy")
    assert (await send(client, "No, stop", if_busy="interrupt")).json()["output"] == "Stopped."
    assert problem(await first) == (409, "cancelled")


async def test_an_owner_cannot_restart_the_agents_while_staff_have_it(callers):
    gate = Gate()
    ann, staff = await callers(agent := Agent("a", model=FunctionModel(gate.reply)), "ann", "staff")
    first = asyncio.create_task(send(ann))
    await gate.reached()
    assert (await staff.post("/conversations/c/take")).status_code == 204
    assert problem(await first) == (409, "cancelled")
    gate.open()
    replies = [await ann.post("/conversations/c/resume"), await send(ann, "Hello?")]
    assert [reply.json()["status"] for reply in replies] == ["with_human"] * 2
    assert len(agent.model.requests) == 1


async def test_only_staff_are_told_which_calls_are_in_doubt(callers):
    await cut_off(store := MemoryStore(), in_tool=True)
    ann, staff = await callers(scripted("a"), "ann", "staff", store=store)
    await staff.post("/conversations/c/owner", json={"owner": "ann"})
    for reply in (await send(ann), await send(ann, stream=True), await chat(ann)):
        assert (problem(reply), len(reply.json()["error"])) == ((409, "calls_in_doubt"), 2)
    [doubted] = (await send(staff)).json()["error"]["calls"]
    body = {"resolve": {doubted["call_id"]: "retry"}}
    assert problem(await ann.post("/conversations/c/resume", json=body)) == (403, "forbidden")


async def test_a_stored_fork_is_for_staff_and_leaves_an_owners_pages_full(callers):
    store, agent = MemoryStore(), Agent("a", model=FunctionModel(lambda _: "Hello."))
    ann, staff = await callers(agent, "ann@t", "staff1@t", store=store)
    for id in "abc":
        await send(ann, id=id)
        await Conversation(agent, id, store=store).fork(store=store, id=f"{id}-trial")
    assert await listed(ann) == ["c", "b", "a"]
    assert [await listed(ann, f"limit=2&offset={n}") for n in (0, 2, 4)] == [["c", "b"], ["a"], []]
    attempts = [ann.get("/conversations/a-trial/messages"), send(ann, id="a-trial")]
    attempts += [ann.get("/ui/vercel/a-trial/messages"), ann.delete("/conversations/a-trial")]
    assert {problem(await attempt) for attempt in attempts} == {(403, "forbidden")}
    assert len(await listed(staff)) == 6
    assert (await staff.get("/conversations/a-trial/messages")).status_code == 200
    assert (await staff.delete("/owners/ann")).json() == {"removed": 6}


async def test_owners_give_feedback_and_their_tenants_staff_find_it(callers):
    agent = Agent("a", model=FunctionModel(lambda _: "No."))
    ann, bob, staff, other = await callers(agent, "ann@t", "bob@t", "staff1@t", "staff2@u")
    await send(ann)
    path, body = "/conversations/c/feedback", {"rating": "bad", "tags": ["Tone"], "by": "bob"}
    assert (await ann.post(path, json=body | {"comment": "Curt"})).status_code == 204
    assert problem(await bob.post(path, json=body)) == (403, "forbidden")
    assert problem(await ann.get("/feedback")) == (403, "forbidden")
    assert (await other.get("/feedback")).json() == {"feedback": []}
    [found] = (await staff.get("/feedback?tag=tone&rating=bad&search=curt")).json()["feedback"]
    said = (await ann.get("/conversations/c/events")).json()["events"]
    [answer] = [each["id"] for each in said if each["data"].get("content") == "No."]
    assert (found["conversation_id"], found["message"], found["by"]) == ("c", answer, "ann")

    for bad in {"rating": "meh"}, {"tags": [" "]}, {"tags": ["x" * 101]}, {"message": "last"}:
        assert problem(await ann.post(path, json=bad)) == (400, "invalid_request")
    assert problem(await ann.post(path, json=body | {"message": "99.0"})) == (404, "not_found")
    assert problem(await ann.post("/conversations/d/feedback", json=body)) == (404, "not_found")
    await ann.post(path, json={"message": answer})
    assert (await staff.get("/feedback")).json() == {"feedback": []}
