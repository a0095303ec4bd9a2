"""A task is what the store says it is: from any process, on a fleet, and after an upgrade."""

import asyncio
import json
from pathlib import Path

import httpx2
import pytest
from a2a import helpers, types
from a2a.utils import errors

from agents import Agent, Conversation, Host, MaxTurnsExceeded
from agents.a2a import RemoteAgent, RemoteAgentError, create_app, running, watch
from agents.a2a.briefing import briefing
from agents.a2a.tasks import TaskKey
from agents.conversation import Fleet
from agents.stores import MemoryStore, SQLiteStore
from agents.stores.summary import Summary
from agents.testing import FunctionModel
from tests.a2a.caller import calling, data_in, outcome
from tests.serving.hosting import Gate, until
from tests.support.scripted import call, lines, scripted, seen

CARRY_ON = helpers.new_data_part({"decisions": []})


@pytest.fixture
async def store(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "ACCEPT_SECONDS", 0.05)
    async with SQLiteStore(tmp_path / "store.db") as store:
        yield store


def told(task):
    return outcome(task)[0], data_in(task.status).get("error", {}).get("code")


def held(gate, **options):
    return Agent("Desk", model=FunctionModel(lambda _: gate.through()), **options)


async def comes_to(caller, id, state):
    async def has_come():
        return outcome(await caller.get(id))[0] == state

    await until(has_come)


class Workers(Fleet):
    """Its work goes on whatever becomes of the caller, and begins only while it is open."""

    def __init__(self, agent, store):
        self.host, self.open = Host(agent, store=store), asyncio.Event()
        self.open.set()

    async def send(self, id, message, options):
        await self.open.wait()
        return await self._run_id(self.host.send(self.host.conversation(id), message, **options))

    async def resume(self, id, options):
        await self.open.wait()
        return await self._run_id(self.host.resume(self.host.conversation(id), **options))

    async def _run_id(self, run):
        return (await run.result()).id


async def test_a_failure_keeps_its_code_elsewhere_and_after_later_messages(served, store, bank):
    agent = scripted("Desk", call("pay", {"to": "ann"}), "Hello.", tools=[bank.tool()])
    async with calling(await served(agent, store=store, max_turns=1)) as caller:
        task = await caller.send("Pay")
        with pytest.raises(errors.TaskNotCancelableError):
            await caller.cancel(task)
        await caller.send("Hi", context_id=task.context_id)
    async with calling(await served(agent, store=store)) as caller:
        assert told(task) == told(await caller.get(task.id)) == ("FAILED", MaxTurnsExceeded.code)


async def test_another_process_cancels_a_task_and_it_stays_cancelled(served, store):
    gate = Gate()
    here, there = [await served(held(gate), store=store) for _ in range(2)]
    async with calling(here) as caller, calling(there) as other:
        sending = asyncio.create_task(caller.send("Hi", context_id="c", message_id="m"))
        await gate.reached.wait()
        task = await other.cancel(await other.get(TaskKey.of("c", "m").id))
        assert (told(task), gate.cancelled.is_set()) == (("CANCELED", "cancelled"), True)
        gate.open.set()
        again = await caller.send("Hi", context_id="c", message_id="m")
        assert await sending == task == again == await caller.cancel(task)
        with pytest.raises(errors.UnsupportedOperationError):
            await caller.send(CARRY_ON, task_id=task.id)
        assert gate.passed == 0
        asked = await caller.send(CARRY_ON, task_id=task.id, metadata={"resume_cancelled": True})
    assert outcome(asked) == ("COMPLETED", "through")


async def test_cancelling_a_queued_task_spares_the_one_ahead(served, store):
    gate = Gate()
    agent = scripted("Desk", call("slow"), "Done.", "Hello.", tools=[gate.tool()])
    async with calling(await served(agent, store=store)) as caller:
        first = await caller.send("One", context_id="c", at_once=True)
        await gate.reached.wait()
        second = await caller.send("Two", context_id="c", at_once=True)
        assert outcome(second)[0] == "SUBMITTED"
        assert told(await caller.cancel(second)) == told(await caller.get(second.id))
        assert outcome(await caller.get(first.id))[0] == "WORKING"
        gate.open.set()
        await until(lambda: store.conversations("cancelled"))
    async with calling(await served(agent, store=store)) as caller:
        assert outcome(await caller.get(first.id)) == ("COMPLETED", "Done.")
        assert told(await caller.get(second.id)) == ("CANCELED", "cancelled")
        assert outcome(await caller.send("Three", context_id="c")) == ("COMPLETED", "Hello.")
    assert "user: Two" not in seen(agent)


async def test_a_cancelled_queued_task_withdraws_no_approval(store, bank):
    gate, pay = Gate(), bank.tool(needs_approval=True)
    agent = scripted("Desk", call("slow"), call("pay", {"to": "ann"}), tools=[gate.tool(), pay])
    async with running(create_app(agent, store=store)) as url, calling(url) as caller:
        await caller.send("One", context_id="c", at_once=True)
        await gate.reached.wait()
        await caller.cancel(await caller.send("Two", context_id="c", at_once=True))
        gate.open.set()
    assert len(await store.approvals()) == 1


async def test_a_cancel_by_run_id_spares_a_later_run(bank):
    asks = [call("pay", {"to": to}) for to in ("ann", "bob")]
    chat = Conversation(scripted("Desk", *asks, tools=[bank.tool(needs_approval=True)]))
    await chat.send("One")
    first = await chat.run()
    await chat.send("Two")
    assert (await chat.cancel(run_id=first.id), await chat.status()) == (False, "paused")


async def test_a_subscriber_elsewhere_is_sent_each_message_as_it_is_stored(served, store):
    first, second = Gate(), Gate()
    steps = iter([lambda: first.through(["Looking.", call("slow")]), lambda: "Found."])
    agent = Agent("Desk", model=FunctionModel(lambda _: next(steps)()), tools=[second.tool()])
    host = Host(agent, store=store)
    run = host.send(host.conversation("c"), "Hi", message_id="m")
    await first.reached.wait()
    ask, texts = types.SubscribeToTaskRequest(id=TaskKey.of("c", "m").id), []
    async with calling(await served(agent, store=store), streaming=True) as caller:
        async for event in caller.client.subscribe(ask):
            first.open.set()
            if text := helpers.get_stream_response_text(event):
                texts.append(text)
                second.open.set()
    assert texts == ["Looking.", "Found."]
    assert event.status_update.status.state == types.TaskState.TASK_STATE_COMPLETED
    await run.result()


async def test_a_message_sent_again_elsewhere_joins_its_task(served, store):
    gate, ids = Gate(), {"context_id": "c", "message_id": "m"}
    here, there = [await served(held(gate), store=store, wait=False) for _ in range(2)]
    async with calling(here) as caller, calling(there) as other:
        await caller.send("Hi", at_once=True, **ids)
        await gate.reached.wait()
        assert told(await other.send("Else", context_id="c")) == ("FAILED", "busy")
        assert outcome(await other.send("Hi", at_once=True, **ids))[0] == "WORKING"
        asyncio.get_running_loop().call_later(0.2, gate.open.set)
        assert (outcome(await other.send("Hi", **ids)), gate.passed) == (
            ("COMPLETED", "through"),
            1,
        )


@pytest.mark.parametrize("in_a_tool", [False, True])
async def test_a_task_that_was_cut_off(served, store, in_a_tool):
    gate, id = Gate(), TaskKey.of("c", "m").id
    agent = scripted("Desk", call("slow"), tools=[gate.tool()]) if in_a_tool else held(gate)
    host = Host(agent, store=store)
    host.send(host.conversation("c"), "Hi", message_id="m")
    await gate.reached.wait()
    await host.close(0)
    async with calling(await served(agent, store=store)) as caller:
        expected = ("FAILED", "calls_in_doubt") if in_a_tool else ("WORKING", None)
        assert told(await caller.get(id)) == expected
        gate.open.set()
        await comes_to(caller, id, "FAILED" if in_a_tool else "COMPLETED")


async def test_a_cancelled_remote_task_is_resumed_with_the_local_run(served, bank):
    gate = Gate()
    steps = iter([lambda: call("pay", {"to": "ann"}), gate.through, lambda: "Paid."])
    far = Agent("Far", model=FunctionModel(lambda _: next(steps)()), tools=[bank.tool()])
    store = MemoryStore()
    chat = Conversation(RemoteAgent("Billing", url=await served(far, store=store)))
    sending = asyncio.create_task(chat.send("Pay"))
    await gate.reached.wait()
    [theirs] = await store.conversations()
    await Conversation(id=theirs.id, store=store).cancel()
    with pytest.raises(RemoteAgentError, match="is canceled"):
        await sending
    assert ((await chat.resume()).final_output, bank.paid) == ("Paid.", ["ann"])


async def test_a_fleet_streams_waits_and_fails(served, store, bank):
    steps = [call("pay", {"to": "ann"}, "p1"), "Paid.", RuntimeError("hunter2")]
    agent = scripted("Desk", *steps, tools=[bank.tool(needs_approval=True)])
    url = await served(
        scripted("Desk", tools=agent.tools), store=store, fleet=Workers(agent, store)
    )
    chat = Conversation(RemoteAgent("Billing", url=url))
    await chat.approve((await chat.send("Pay")).interruptions[0].call_id)
    assert ((await chat.resume()).final_output, bank.paid) == ("Paid.", ["ann"])
    async with calling(url) as caller:
        task = await caller.send("Hi")
    assert told(task) == ("FAILED", "internal_error") and "hunter2" not in str(task)


@pytest.mark.parametrize("has_begun", [True, False])
async def test_a_task_on_a_fleet_is_cancelled(served, store, has_begun):
    gate = Gate()
    fleet = Workers(held(gate), store)
    if not has_begun:
        fleet.open.clear()
    async with calling(await served(scripted("Desk"), store=store, fleet=fleet)) as caller:
        task = await caller.send("Hi", at_once=True)
        if has_begun:
            await gate.reached.wait()
        asyncio.get_running_loop().call_later(0.3, fleet.open.set)
        assert told(await caller.cancel(task)) == ("CANCELED", "cancelled")
    assert [each.status for each in await store.conversations()] == ["cancelled"]


@pytest.fixture
async def old(store):
    """Logs that version 1's server wrote, each for a first message with the id "m"."""
    for id, log in json.loads(Path(__file__).with_name("tasks-v1.json").read_text()).items():
        async with store.claim(id) as claim:
            await claim.append(0, log["records"], Summary("Cashier", log["status"]))
    return store


async def test_tasks_of_version_1_stand_as_they_did(served, old, bank):
    agent = scripted("Cashier", "Paid.", "Up again.", tools=[bank.tool(needs_approval=True)])
    async with calling(await served(agent, store=old)) as caller:
        ids = ("cancelled", "resumed", "waiting", "failed")
        cancelled, resumed, waiting, failed = [await caller.get(TaskKey.of(i, "m").id) for i in ids]
        assert (told(cancelled)[0], told(resumed)[0]) == ("CANCELED", "INPUT_REQUIRED")
        assert await caller.send("Pay", context_id="cancelled", message_id="m") == cancelled
        for said in (CARRY_ON, "Any news?"):
            with pytest.raises(errors.UnsupportedOperationError):
                await caller.send(said, task_id=cancelled.id)
        assert (await old.due("Cashier", 10), agent.model.remaining_steps) == ([], 2)
        [asked] = data_in(waiting.status)["approvals"]
        done = await caller.decide(waiting, call_id=asked["call_id"], approved=True)
        assert (outcome(done), bank.paid) == (("COMPLETED", "Paid."), ["ann"])
        assert told(failed) == ("FAILED", "stopped")
        again = await caller.send("Fail", context_id="failed", message_id="m")
        assert outcome(again) == ("COMPLETED", "Up again.")


async def test_a_drop_that_version_1_put_through_a_filter_is_still_known(old):
    other = scripted("Other", "Ok.")
    await Conversation(scripted("Cashier", handoffs=[other]), "dropped", store=old).send("Hi")
    history = other.model.requests[0].history
    assert briefing(history, "a2a:elsewhere", "B").drops_unanswered
    words = next(line for line in lines(history) if "withdrawn." in line).removeprefix("user: ")
    await Conversation(other := scripted("Other", "Ok.")).send(words)
    assert not briefing(other.model.requests[0].history, "a2a:elsewhere", "B").drops_unanswered


def sending(**message):
    params = {"message": {"messageId": "m", "role": "ROLE_USER", **message}}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32-le"])
async def test_a_body_of_too_many_values_is_not_parsed(served, encoding):
    body = sending(parts=[{"text": "?"}, *[{}] * 30_000]).replace("?", "\u0122")
    async with httpx2.AsyncClient() as http:
        reply = await http.post(await served(scripted("Desk")), content=body.encode(encoding))
    assert reply.json()["error"]["code"] == "body_too_large"


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        ({"parts": ["x" * 100_000]}, "params.message.parts must be"),
        ({"parts": [{"text": "a", "metadata": "x" * 100_000}]}, "parts.metadata must be"),
        ({"parts": [{"data": json.loads("[" * 200 + "]" * 200)}]}, "Invalid params"),
    ],
)
async def test_a_body_of_the_wrong_shape_gets_a_short_answer(served, message, problem):
    async with httpx2.AsyncClient(headers={"a2a-version": "1.0"}) as http:
        reply = await http.post(await served(scripted("Desk")), content=sending(**message))
    assert (reply.json()["error"]["code"], reply.json()["id"]) == (-32602, 1)
    assert problem in reply.text and len(reply.text) < 1_000
