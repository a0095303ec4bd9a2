import asyncio
from dataclasses import dataclass, field

import pytest

from agents import Agent, Conversation, Host, ModelTimeoutError, RunConfig, UserError, function_tool
from agents.conversation.runs import MAX_RECOVERIES
from agents.run_context import RunContextWrapper
from agents.stores import MemoryStore, SQLiteStore, Summary
from agents.testing import FunctionModel
from tests.contract.team import until
from tests.support.hosts import Nearby, cut_off, settles
from tests.support.scripted import Gate, call, results_seen, scripted


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("agents.conversation.host.SWEEP_SECONDS", 0.01)
    monkeypatch.setattr("agents.conversation.runs.RETRY_SECONDS", 0.001)


async def test_it_finishes_only_its_own_teams_accepted_messages(store, bank):
    await cut_off(store, "theirs", name="other")
    await cut_off(store, "doubted", in_tool=True)
    pay = [bank.tool(needs_approval=True)]
    approved = Conversation(
        scripted("a", call("pay", {"to": "x"}, "p"), tools=pay), "approved", store=store
    )
    await approved.send("hi")
    await approved.approve("p")
    with pytest.raises(ModelTimeoutError):
        await Conversation(scripted("a", ModelTimeoutError(1)), "failed", store=store).send("hi")
    await cut_off(store)
    agent = scripted("a", "done", tools=pay)
    async with Host(agent, store=store), Host(agent, store=store):
        await settles(store, "idle")
    assert {each.id: each.status for each in await store.conversations()} == {
        "c": "idle",
        "theirs": "running",
        "doubted": "running",
        "approved": "running",
        "failed": "failed",
    }
    assert (len(agent.model.requests), bank.paid) == (1, [])


async def test_a_backlog_is_cleared_behind_a_conversation_that_cannot_be_read(monkeypatch):
    monkeypatch.setattr("agents.conversation.host.MAX_RECOVERING", 1)
    await cut_off(store := MemoryStore(), "damaged")
    info = await store.info("damaged")
    async with store.claim("damaged") as claim:
        summary = Summary("a", "running", team="a", due_at=info.created_at)
        await claim.append(info.record_count, ["{}"], summary)
    for id in "123":
        await cut_off(store, id)
    async with Host(Agent("a", model=FunctionModel(lambda request: "done")), store=store):
        for id in "123":
            await settles(store, "idle", id)


@pytest.mark.parametrize(
    ("error", "attempts", "code"),
    [(ModelTimeoutError(1), MAX_RECOVERIES, "model_timeout"), (KeyError("k"), 1, "internal_error")],
)
async def test_it_gives_up_on_a_run_that_keeps_failing(error, attempts, code):
    await cut_off(store := MemoryStore())
    agent = scripted("a", *[error] * attempts, "done")

    async def has_tried():
        return len(agent.model.requests) == attempts

    async with Host(agent, store=store):
        await until(has_tried)
        assert (await settles(store, "failed")).error_code == code
        await asyncio.sleep(0.1)
    assert (len(agent.model.requests), await store.due("a", 1)) == (attempts, [])
    assert (await Conversation(agent, "c", store=store).resume()).final_output == "done"


async def test_it_gives_up_on_a_run_that_keeps_stopping_its_process():
    await cut_off(store := MemoryStore())
    gate = Gate()
    host = Host(Agent("a", model=FunctionModel(gate.reply)), store=store)
    for _ in range(MAX_RECOVERIES):
        host.start()
        await gate.reached()
        await host.close(0)
    async with host:
        assert (await settles(store, "failed")).error_code == "recovery_failed"


async def test_it_tells_the_model_of_an_approval_that_expired(store, bank):
    agent = scripted("a", call("pay", {"to": "x"}), "sorry", tools=[bank.tool(needs_approval=True)])
    async with Host(agent, store=store, run_config=RunConfig(approval_timeout=0.05)) as host:
        assert (await host.send(host.conversation("c"), "pay").result()).status == "paused"
        await settles(store, "idle")
    assert (results_seen(agent), bank.paid) == (["Not run: nobody approved this call in time."], [])


@dataclass
class Caller:
    name: str
    lock: object = field(default_factory=asyncio.Lock)


async def test_a_recovered_run_has_the_users_context_or_does_not_run():
    @function_tool
    def who(run: RunContextWrapper[Caller]) -> str:
        return run.context.name

    store, agent = MemoryStore(), scripted("a", call("who"), "done", tools=[who])
    await cut_off(store, "lacking", context=Caller("ann"))
    async with Host(agent, store=store):
        assert "lock" in (await settles(store, "failed", "lacking")).reason
    await cut_off(store, context=Caller("ann"))
    async with Host(agent, store=store, recovery_context=lambda: Caller("the host")):
        await settles(store, "idle")
    assert results_seen(agent) == ["ann"]


async def test_closing_waits_for_a_run_that_nobody_is_listening_to():
    gate = Gate()
    host = Host(scripted("a", call("wait"), "done", tools=[gate.tool()]))
    run = host.send(host.conversation("c"), "hi")
    waiting = asyncio.create_task(run.result())
    await gate.reached()
    waiting.cancel()
    closing = asyncio.create_task(host.close())
    assert host.runs("c") == [run]
    gate.open()
    await closing
    assert ((await run.result()).answer, host.runs("c")) == ("done", [])


@pytest.mark.parametrize("has_fleet", [False, True])
async def test_a_run_says_the_same_here_and_on_a_fleet(tmp_path, bank, has_fleet):
    b = scripted(
        "b", call("pay", {"to": "x"}, "p"), "Paid.", tools=[bank.tool(needs_approval=True)]
    )
    a = scripted("a", "Hello.", call("transfer_to_b"), handoffs=[b])

    async def said(run):
        types = [event.type async for event in run.updates()]
        return [each for each in types if each != "text"], run.output, (await run.result()).status

    async with (
        SQLiteStore(tmp_path / "s.db") as store,
        Host(a, store=store, fleet=Nearby(a, store) if has_fleet else None) as host,
    ):
        chat = host.conversation("c")
        assert await said(host.send(chat, "hi", stream=True)) == (
            ["agent", "message"],
            "Hello.",
            "completed",
        )
        told = await said(host.send(chat, "pay", stream=True))
        assert told == (["agent", "handoff", "agent", "tool_call"], None, "paused")
        await chat.approve("p")
        told = await said(host.resume(chat, stream=True))
        assert told == (["agent", "tool_result", "message"], "Paid.", "completed")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"fleet": "localhost:7233"}, "takes a Fleet"),
        ({"fleet": Nearby(None, None)}, "the store that the workers use"),
        ({"recovery_context": {}}, "takes a function"),
        ({"store": "desk.db"}, "takes a Store"),
    ],
)
def test_a_mistake_shows_when_the_host_is_made(options, problem):
    with pytest.raises(UserError, match=problem):
        Host(Agent("a"), **options)
