"""A server gives the same answers with a fleet as without."""

import asyncio
from contextlib import AsyncExitStack

import httpx2
import pytest
from pydantic import BaseModel, Field

from agents import Agent, Conversation, Host, RunConfig, UserError
from agents.server import create_app, running
from agents.temporal import TemporalFleet
from agents.testing import FunctionModel, ScriptedModel, function_call
from tests.temporal.desk import desk

pytestmark = [pytest.mark.temporal, pytest.mark.postgres]


class Verdict(BaseModel):
    score: int
    note: str = Field("none", repr=False)


async def hosting(fleet, agent, **options):
    await fleet.serve(agent, **options)
    workers = TemporalFleet(fleet.client, task_queue=fleet.task_queue, attempts=1)
    return {"store": fleet.store, "fleet": workers}


@pytest.fixture
async def served(fleet):
    async def serve(agent, has_fleet=True, **options):
        where = await hosting(fleet, agent, **options) if has_fleet else {"store": fleet.store}
        url = await stack.enter_async_context(running(create_app(agent, **where, **options)))
        http = httpx2.AsyncClient(base_url=f"{url}/conversations/customer-7/", timeout=60)
        return await stack.enter_async_context(http)

    async with AsyncExitStack() as stack:
        yield serve


both_ways = pytest.mark.parametrize("has_fleet", [False, True])


@both_ways
@pytest.mark.parametrize(
    ("output_type", "reply", "output"),
    [
        (None, "z" * 300_000, "z" * 300_000),
        (Verdict, function_call("final_output", {"score": "3"}), {"score": 3, "note": "none"}),
        (list[int], function_call("final_output", {"response": [1, 2]}), [1, 2]),
    ],
    ids=["long", "typed", "wrapped"],
)
async def test_outputs(served, has_fleet, output_type, reply, output):
    http = await served(
        Agent("A", model=ScriptedModel([reply]), output_type=output_type), has_fleet
    )
    assert (await http.post("messages", json={"message": "Go"})).json()["output"] == output
    assert (await http.post("resume", json={})).json()["output"] == output


@both_ways
async def test_a_refused_message_is_model_failed_and_can_be_dropped(served, has_fleet, wire):
    wire.script({"status": 400, "message": "the-private-reason"}, {"text": "Hello."})
    http = await served(Agent("A", model=wire.model()), has_fleet)
    refused = await http.post("messages", json={"message": "Bad", "message_id": "m"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (502, "model_failed")
    assert "private" not in refused.text
    reused = await http.post("messages", json={"message": "Other", "message_id": "m"})
    assert (reused.status_code, reused.json()["error"]["code"]) == (409, "message_id_reused")
    await http.post("messages", json={"message": "Good", "drop_unanswered": True})
    assert "Bad" not in str(wire.requests()[-1]["messages"])


async def test_a_message_too_large_for_temporal_is_the_callers_to_fix(served):
    http = await served(Agent("A", model=ScriptedModel()))
    refused = await http.post("messages", json={"message": "x" * 300_000})
    assert (refused.status_code, refused.json()["error"]["code"]) == (413, "body_too_large")


@pytest.mark.parametrize("resume", [False, True])
async def test_an_approval_expires_after_its_sibling_was_decided_over_http(fleet, served, resume):
    steps = []
    billing = desk(steps.append).handoffs[0]
    calls = [function_call("refund", {"amount": amount}) for amount in (1, 2)]
    billing.model = ScriptedModel([calls, "Done."])
    http = await served(billing, run_config=RunConfig(approval_timeout=4))
    first, _ = (await http.post("messages", json={"message": "Go"})).json()["approvals"]
    decided = await http.post(f"approvals/{first['call_id']}/approve", json={"resume": resume})
    assert decided.is_success
    await fleet.closed(fleet.chat())
    assert (await fleet.chat().status(), steps) == ("idle", ["refund 1"])


async def test_decided_calls_can_be_made_without_asking_the_model(fleet):
    steps = []
    triage = desk(steps.append)
    async with Host(triage, **await hosting(fleet, triage)) as host:
        chat = host.conversation("c")
        [call] = (await host.send(chat, "Refund A100").result()).approvals
        await chat.approve(call.call_id)
        stopped = await host.resume(chat, calls_only=True).result()
        assert (stopped.error_code, steps[-1]) == ("stopped_after_turn", "refund 40")
        assert (await host.resume(chat).result()).answer == "Done. Refunded 40."


async def test_a_client_can_drop_what_went_unanswered(fleet):
    def reply(request):
        if any(item.text == "Bad" for item in request.history):
            raise KeyError
        return "Hello."

    agent, chat = Agent("A", model=FunctionModel(reply)), fleet.chat()
    await fleet.serve(agent)
    with pytest.raises(KeyError):
        await Conversation(agent, chat.id, store=fleet.store).send("Bad")
    assert (await chat.send("Good", drop_unanswered=True)).final_output == "Hello."


def test_a_bad_setting_shows_when_the_fleet_is_made():
    with pytest.raises(UserError, match="attempts is a whole number"):
        TemporalFleet(None, attempts=0)


async def test_a_message_that_outlives_its_conversation_keeps_its_owner(fleet):
    agent = Agent("a", model=FunctionModel(lambda _: "Hello."))
    await Conversation(agent, "c", store=fleet.store, owner="ann", tenant="acme").send("Hi")
    workers = TemporalFleet(fleet.client, task_queue=fleet.task_queue)
    host = Host(agent, store=fleet.store, fleet=workers)
    run = host.send(host.conversation("c", owner="ann", tenant="acme"), "My address")
    query = f"TaskQueue = '{fleet.task_queue}'"
    async with asyncio.timeout(60):
        while not (await fleet.client.count_workflows(query)).count:
            await asyncio.sleep(0.1)
    await fleet.store.erase(owner="ann", tenant="acme")
    await fleet.serve(agent)
    await run.result()
    assert await fleet.store.erase(owner="ann", tenant="acme") == 1
