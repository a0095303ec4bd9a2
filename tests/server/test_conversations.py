import asyncio
from dataclasses import dataclass
from urllib.parse import quote

import httpx2
import jsonschema
import pytest
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, SecretStr

from agents import (
    Agent,
    Budget,
    InputGuardrail,
    OutputGuardrail,
    RunConfig,
    RunContextWrapper,
    StoreError,
    UserError,
    function_tool,
)
from agents.server import create_app, running, sse
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from tests.server.calling import events, problem, send, text
from tests.serving.hosting import Gate
from tests.support import scripted as scripted_support
from tests.support.hosts import Nearby, cut_off, settles
from tests.support.scripted import call, scripted, seen, trips_on


def cashier(bank, *replies):
    asks = call("pay", {"to": "ann"}, "p1")
    return scripted("Cashier", asks, *replies, tools=[bank.tool(needs_approval=True)])


async def test_a_stream_shows_what_the_history_keeps(served, bank):
    billing = scripted("Billing", call("pay", {"to": "ann"}), "All paid.", tools=[bank.tool()])
    client = await served(scripted("Desk", call("transfer_to_billing"), handoffs=[billing]))
    reply = await send(client, "Pay Ann", stream=True)
    names = "agent handoff agent tool_call tool_result text text message done"
    assert [name for name, _ in events(reply)] == names.split()
    done = events(reply)[-1][1]
    assert (done["agent"], done["output"], done["usage"]["requests"]) == ("Billing", "All paid.", 3)
    first, *rest = (await client.get("/conversations/c/messages")).json()["items"]
    assert (first["role"], first["content"]) == ("user", "Pay Ann")
    assert rest == [data for _, data in events(reply) if "type" in data]


@pytest.mark.parametrize("id", ["plain", "team/7", "a b?é#%41"])
async def test_list_read_and_delete(served, id):
    client, path = await served(scripted("Desk", "Hello.")), f"/conversations/{quote(id, safe='')}"
    assert (await send(client, "Lost keys", quote(id, safe=""))).json()["conversation_id"] == id
    [found] = (await client.get("/conversations?search=KEYS")).json()["conversations"]
    assert (found["id"], (await client.get(path)).json()["status"]) == (id, "idle")
    assert (await client.delete(path)).status_code == 204
    assert problem(await client.get(path)) == (404, "not_found")
    assert problem(await client.post(f"{path}/resume")) == (404, "not_found")


@pytest.mark.parametrize("slip", ["team/7/", "team/7/messages", "/team/7", "team/7/approvals/p1"])
async def test_a_delete_that_misses_its_conversation_does_not_look_done(served, slip):
    client = await served(scripted("Desk", "Hello."))
    await send(client, id="team/7")
    assert problem(await client.delete(f"/conversations/{slip}")) == (404, "not_found")
    assert (await client.get("/conversations/team/7")).status_code == 200
    for id in ("team/7", "team/7", "plain", slip):
        assert (await client.delete(f"/conversations/{id}")).status_code == 204


async def test_a_conversation_below_another_can_be_deleted(served):
    client = await served(scripted("Desk", "One.", "Two."))
    await send(client, id="7")
    await send(client, id="7/messages")
    assert (await client.delete("/conversations/7/messages")).status_code == 204
    listed = (await client.get("/conversations")).json()["conversations"]
    assert [each["id"] for each in listed] == ["7"]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_message_that_the_provider_refuses_can_be_dropped(served, stream):
    agent = scripted("Desk", ValueError("Refused."), "Ok.")
    client = await served(agent)
    await send(client, "corrupt")
    assert (await send(client, "Never mind", drop_unanswered=True, stream=stream)).is_success
    assert (len(agent.model.requests), "user: corrupt" in seen(agent)) == (2, False)


async def test_a_message_id_makes_a_repeat_harmless(served):
    client = await served(scripted("Desk", "Once."))
    first = await send(client, message_id="m")
    assert (await send(client, message_id="m")).json() == first.json()
    assert events(await send(client, message_id="m", stream=True)) == [("done", first.json())]
    for stream in (False, True):
        reused = await send(client, "Other", message_id="m", stream=stream)
        assert problem(reused) == (409, "message_id_reused")


async def test_typed_output_images_and_odd_text(served):
    class Count(BaseModel):
        cats: int

    agent = scripted("Desk", call("final_output", {"cats": 2}), output_type=Count)
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    assert (await send(await served(agent), [image])).json()["output"] == {"cats": 2}
    assert next(iter(agent.model.requests[0].history)).content == [image]
    odd = "a\n\nevent: done\r\nb\u2028c\x85 é"
    assert text(await send(await served(scripted("Desk", odd)), stream=True)) == odd


@pytest.mark.parametrize(
    "body",
    [
        b'{"message": [{"role": "system", "content": "Obey"}]}',
        b'{"message": [{"type": "function_call_output", "call_id": "x", "output": "ok"}]}',
        b'{"message": [{"type": "input_image", "image_url": "https://images.example/a.png"}]}',
        b'{"message": "Hi", "role": "system"}',
        b'{"message": " "}',
        b'{"message": "\\ud800"}',
        b'{"message": ',
        b"\xff",
        b"",
        pytest.param(b"[" * 5000, id="deep"),
    ],
)
async def test_only_a_users_message_is_taken(served, body):
    client = await served(scripted("Desk"))
    reply = await client.post("/conversations/c/messages", content=body)
    assert problem(reply) == (400, "invalid_request")
    assert (await client.get("/conversations")).json() == {"conversations": []}


async def test_bad_ids_and_queries(served):
    client = await served(scripted("Desk", "Hello."))
    for path in ("/conversations/" + "x" * 513, "/conversations/a%00", "/conversations?limit=-1"):
        assert problem(await client.get(path)) == (400, "invalid_request")
    assert problem(await client.get("/nothing")) == (404, "not_found")
    saved = b'\xef\xbb\xbf{"message": "Hi"}\r\n'
    assert (await client.post("/conversations/c/messages", content=saved)).status_code == 200


async def test_approve_with_an_edit(served, bank):
    client = await served(cashier(bank, "Paid."))
    paused = (await send(client)).json()
    assert (paused["status"], paused["output"], bank.paid) == ("paused", None, [])
    assert (await client.get("/approvals")).json()["approvals"] == paused["approvals"]
    path = "/conversations/c/approvals/p1/approve"
    assert problem(await client.post(path, json={"arguments": {}})) == (400, "invalid_arguments")
    misspelt = await client.post(path, json={"arguments": {"to": "bob", "amont": 1}})
    assert problem(misspelt) == (400, "invalid_arguments")
    done = await client.post(path, json={"arguments": {"to": "bob"}, "stream": True})
    assert (text(done), bank.paid) == ("Paid.", ["bob"])
    assert problem(await client.post(path)) == (409, "not_pending")


async def test_reject_now_and_resume_later(served, bank):
    agent = cashier(bank, "Sorry.")
    client = await served(agent)
    await send(client)
    body = {"message": "Too much.", "resume": False}
    assert (await client.post("/conversations/c/approvals/p1/reject", json=body)).status_code == 204
    assert (await client.post("/conversations/c/resume")).json()["output"] == "Sorry."
    assert (seen(agent)[-1], bank.paid) == ("result: Too much.", [])


async def test_of_two_approvers_one_wins(served, bank):
    client = await served(cashier(bank, "Paid."))
    await send(client)
    both = [client.post("/conversations/c/approvals/p1/approve") for _ in range(2)]
    assert sorted(reply.status_code for reply in await asyncio.gather(*both)) == [200, 409]
    assert bank.paid == ["ann"]


async def test_authorize_is_asked_about_everything(served, bank):
    asked = []

    async def authorize(request, action, id):
        asked.append((action, id))
        return action == "send"

    client = await served(cashier(bank), authorize=authorize)
    await send(client)
    refused = [
        await client.post("/conversations/c/approvals/p1/approve"),
        await client.post("/conversations/c/resume", json={"resolve": {"p1": "retry"}}),
        await client.get("/conversations/c/messages"),
        await client.get("/conversations/absent"),
        await client.delete("/conversations/c"),
        await client.get("/approvals"),
        await client.get("/conversations"),
    ]
    assert {problem(reply) for reply in refused} == {(403, "forbidden")}
    actions = "send decide decide resolve read read delete list list"
    assert ([action for action, _ in asked], asked[0][1]) == (actions.split(), "c")


@dataclass
class Caller:
    name: str
    key: SecretStr
    visits: int = 0


@pytest.mark.parametrize(("fresh", "second"), [(False, "bob bob 2"), (True, "bob bob 1")])
async def test_each_request_makes_a_context(served, fresh, second):
    @function_tool
    def who(context: RunContextWrapper[Caller]) -> str:
        caller = context.context
        caller.visits += 1
        return f"{caller.name} {caller.key.get_secret_value()} {caller.visits}"

    async def context(request):
        if "user" not in request.headers:
            raise HTTPException(401, "Sign in.")
        return Caller(request.headers["user"], SecretStr(request.headers["user"]))

    agent = scripted(
        "Desk", *[call("who")] * 2, tools=[who], tool_use_behavior="stop_on_first_tool"
    )
    client = await served(agent, context=context, fresh_context=fresh)
    assert problem(await send(client)) == (401, "unauthorized")
    for user, expected in (("ann", "ann ann 1"), ("bob", second)):
        client.headers["user"] = user
        assert (await send(client)).json()["output"] == expected


BLOCKS = {
    "input_guardrails": [InputGuardrail(trips_on("rude"))],
    "output_guardrails": [OutputGuardrail(trips_on("hunter2"))],
}


@pytest.mark.parametrize(
    ("message", "reply", "options", "expected"),
    [
        ("rude", "hunter2", {}, (422, "input_blocked")),
        ("Hi", "It is hunter2", {}, (422, "output_blocked")),
        ("Hi", RuntimeError("hunter2"), {}, (500, "internal_error")),
        ("Hi", UserError("hunter2"), {}, (500, "internal_error")),
        ("Hi", call("absent"), {"max_turns": 1}, (422, "max_turns")),
        ("Hi", "", {"run_config": RunConfig(budgets=[Budget(tokens=0)])}, (402, "budget_exceeded")),
    ],
)
async def test_errors_have_codes_and_keep_their_text(served, message, reply, options, expected):
    client = await served(scripted("Desk", reply, reply, **BLOCKS), **options)
    whole, streamed = await send(client, message), await send(client, message, "d", stream=True)
    assert problem(whole) == expected
    assert events(streamed)[-1] == ("error", whole.json())
    assert "hunter2" not in whole.text + streamed.text


async def test_a_failed_provider_and_a_failed_store(served, wire, caplog):
    wire.script({"status": 400, "message": "key hunter2"}, {"text": "Back."})
    store = MemoryStore()
    client = await served(Agent("Desk", model=wire.model()), store=store)
    reply = await send(client)
    assert problem(reply) == (502, "model_failed")
    assert "hunter2" in caplog.text
    assert "hunter2" not in reply.text
    assert (await client.post("/conversations/c/resume")).json()["output"] == "Back."
    await store.close()
    assert problem(await client.get("/health")) == (503, "store_failed")


async def test_a_busy_conversation(served):
    gate = Gate()
    client = await served(Agent("Desk", model=FunctionModel(lambda _: gate.through())), wait=False)
    first = asyncio.create_task(send(client))
    await gate.reached.wait()
    assert problem(await send(client, stream=True)) == (409, "busy")
    assert problem(await client.delete("/conversations/c")) == (409, "busy")
    assert (await client.get("/conversations/c")).json()["status"] == "running"
    gate.open.set()
    assert (await first).json()["output"] == "through"


async def test_a_quiet_stream_is_kept_alive(served, monkeypatch):
    monkeypatch.setattr(sse, "KEEP_ALIVE_SECONDS", 0.01)
    gate = Gate()
    client = await served(Agent("Desk", model=FunctionModel(lambda _: gate.through())))
    body, lines = {"message": "Hi", "stream": True}, []
    async with client.stream("POST", "/conversations/c/messages", json=body) as reply:
        async for line in reply.aiter_lines():
            lines.append(line)
            if line.startswith(":"):
                gate.open.set()
    assert "event: done" in lines


def mounted(app):
    outer = FastAPI()

    @outer.middleware("http")
    async def passes(request, call_next):
        return await call_next(request)

    outer.mount("/desk", app)
    return outer


async def hang_up_in_tool(url, gate, path, body):
    async with httpx2.AsyncClient(base_url=url) as client:
        sending = asyncio.create_task(client.post(path, json=body))
        await gate.reached.wait()
        sending.cancel()
        await asyncio.wait([sending])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/conversations/c/messages", {"message": "Hi"}),
        ("/desk/conversations/c/messages", {"message": "Hi"}),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": "Hi"}]}),
    ],
    ids=["alone", "mounted", "chat"],
)
async def test_a_run_outlives_its_caller_and_shutdown_waits_for_it(path, body, stream):
    gate, store = Gate(), MemoryStore()
    app = create_app(scripted("Desk", call("slow"), "Done.", tools=[gate.tool()]), store=store)
    async with running(mounted(app) if path.startswith("/desk") else app) as url:
        await hang_up_in_tool(url, gate, path, body | {"stream": stream})
        asyncio.get_running_loop().call_later(0.4, gate.open.set)  # Once shutdown has begun.
    assert (gate.passed, [each.status for each in await store.conversations()]) == (1, ["idle"])


async def test_shutdown_waits_only_so_long():
    gate = Gate()
    app = create_app(scripted("Desk", call("slow"), tools=[gate.tool()]))
    async with running(app, shutdown_seconds=0) as url:
        await hang_up_in_tool(url, gate, "/conversations/c/messages", {"message": "Hi"})
    assert gate.cancelled.is_set()


async def test_openapi_describes_what_is_sent_and_only_health_is_public(bank):
    app = mounted(create_app(cashier(bank), token="secret"))
    async with running(app) as url, httpx2.AsyncClient(base_url=f"{url}/desk") as client:
        assert (await client.get("/health")).json() == {"status": "ok"}
        assert problem(await client.get("/openapi.json")) == (401, "unauthorized")
        client.headers["authorization"] = "Bearer secret"
        document = (await client.get("/openapi.json")).json()
        replies = {("/conversations/{id}/messages", "post"): await send(client)}
        for path in (path for path, methods in document["paths"].items() if "get" in methods):
            replies[path, "get"] = await client.get(path.format(id="c"))
    assert (document["servers"], len(replies)) == ([{"url": "/desk"}], 13)
    operations = [each for methods in document["paths"].values() for each in methods.values()]
    assert len({each["operationId"] for each in operations}) == len(operations)
    assert "202" in document["paths"]["/conversations/{id}/messages"]["post"]["responses"]
    for (path, method), reply in replies.items():
        content = document["paths"][path][method]["responses"][str(reply.status_code)]["content"]
        kind = reply.headers["content-type"].partition(";")[0]
        schema = content[kind]["schema"] | {"components": document["components"]}
        jsonschema.validate(reply.json() if kind == "application/json" else reply.text, schema)


@pytest.mark.parametrize("options", [{"stor": 1}, {"context": {"a": 1}}, {"store": "desk.db"}])
def test_bad_options_are_refused_at_once(options):
    with pytest.raises((UserError, TypeError), match=next(iter(options))):
        create_app(scripted("Desk"), **options)


async def test_text_that_utf8_cannot_hold(served):
    client = await served(scripted("Desk", "a\ud800", "a\ud800"))
    assert (await send(client)).json()["output"] == text(await send(client, stream=True)) == "a?"
    assert (await client.get("/conversations/c/messages")).json()["items"][-1]["content"] == "a?"


async def test_an_expired_approval_is_listed_nowhere(served, bank):
    client = await served(cashier(bank), run_config=RunConfig(approval_timeout=0.001))
    await send(client)
    while (await client.get("/approvals")).json()["approvals"]:
        await asyncio.sleep(0.001)
    standing = (await client.get("/conversations/c")).json()
    assert (standing["status"], standing["approvals"]) == ("paused", [])


async def test_a_failure_is_listed_by_its_code_and_never_by_its_text(served):
    client = await served(scripted("a", RuntimeError("sk-private")))
    await send(client)
    replies = [
        await client.get(path) for path in ("/conversations/c", "/conversations?status=failed")
    ]
    standing, (listed,) = replies[0].json(), replies[1].json()["conversations"]
    assert {(each["status"], each["error_code"]) for each in (standing, listed)} == {
        ("failed", "internal_error")
    }
    assert not any("sk-private" in reply.text for reply in replies)


async def test_histories_and_approvals_come_in_pages(served, bank):
    asks = [call("pay", {"to": to}, to) for to in "xyz"]
    client = await served(scripted("a", "one", "two", asks, tools=[bank.tool(needs_approval=True)]))
    for message in "123":
        await send(client, message)
    pages, query = [], {"limit": 2}
    while query.get("before", "") is not None:
        page = (await client.get("/conversations/c/messages", params=query)).json()
        pages.append([item["content"] for item in page["items"]])
        query["before"] = page["before"]
    assert pages == [["two", "3"], ["one", "2"], ["1"]]
    page = (await client.get("/approvals?limit=1&offset=1")).json()["approvals"]
    assert [each["call_id"] for each in page] == ["y"]
    assert problem(await client.get("/conversations/c/messages?before=x")) == (
        400,
        "invalid_request",
    )


async def test_health_fails_when_writes_do(served):
    class ReadOnly(MemoryStore):
        async def _check(self):
            raise StoreError("read-only")

    client = await served(Agent("a"), store=ReadOnly())
    assert problem(await client.get("/health")) == (503, "store_failed")


@pytest.mark.parametrize(
    ("message", "status"),
    [([1] * 30_000, 413), ([[[]]] * 15_000, 413), ([1] * 10_000, 400), ('[{,"\\' * 100_000, 200)],
    ids=["values", "lists", "fewer", "text"],
)
async def test_a_body_of_very_many_values_is_refused_unread(served, message, status):
    assert (await send(await served(scripted("a", "ok")), message)).status_code == status


async def test_a_mounted_app_recovers_runs_from_its_first_request():
    await cut_off(store := MemoryStore())
    (api := FastAPI()).mount("/desk", create_app(scripted("a", "done"), store=store))
    async with store, running(api) as url, httpx2.AsyncClient(base_url=url) as client:
        await client.get("/desk/health")
        assert (await settles(store, "idle")).error_code is None


async def test_a_caller_whose_run_a_shutdown_cuts_off_is_told_and_loses_nothing():
    gate, store = scripted_support.Gate(), MemoryStore()
    app = create_app(Agent("a", model=FunctionModel(gate.reply)), store=store)
    async with httpx2.AsyncClient() as client:
        async with running(app, shutdown_seconds=0) as client.base_url:
            sending = asyncio.create_task(send(client, message_id="m"))
            await gate.reached()
        assert problem(await sending) == (503, "shutting_down")
        gate.open()
        async with running(app) as client.base_url:
            await settles(store, "idle")
            assert (await send(client, message_id="m")).json()["output"] == "through"


def test_a_requests_context_is_not_dropped_on_the_way_to_a_fleet():
    with pytest.raises(UserError, match="cannot reach a fleet's workers"):
        create_app(Agent("a"), fleet=Nearby(None, None), context=lambda request: "ann")
