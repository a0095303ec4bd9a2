"""Cancels and decisions reach a run that is under way, from any process."""

import asyncio
import threading

import pytest

from agents import (
    Agent,
    ApprovalNotPendingError,
    CallResult,
    Conversation,
    ConversationBusyError,
    GuardrailFunctionOutput,
    InputGuardrail,
    ModelTimeoutError,
    RunCancelledError,
    UnresolvedToolCallError,
    UserError,
    function_tool,
)
from agents.patterns import Transaction
from agents.stores import SQLiteStore
from agents.testing import FunctionModel
from agents.tool_context import ToolContext
from tests.support.scripted import Gate, call, events_of, results_seen, scripted
from tests.support.stores import open_store


@pytest.fixture
async def two(location):
    """Opens one conversation through either of two stores, as two processes would."""
    async with open_store(location) as here, open_store(location) as there:
        yield (
            lambda agent, **options: Conversation(agent, "c", store=here, **options),
            Conversation(id="c", store=there),
        )


async def test_a_model_call_is_cut_off_and_the_next_message_is_answered(two):
    (opened, other), gate = two, Gate()
    chat = opened(Agent("a", model=FunctionModel(gate.reply)))
    events = asyncio.create_task(events_of(chat.send_streamed("one", message_id="m")))
    await gate.reached()
    assert await other.cancel() is True
    with pytest.raises(RunCancelledError):
        await events
    assert [each.id for each in await other.store.conversations("cancelled")] == ["c"]
    assert await other.cancel() is False
    gate.open()
    with pytest.raises(RunCancelledError):
        await chat.send("one", message_id="m")
    assert (await chat.send("two")).final_output == "through"
    assert (await other.cancel(), await other.status()) == (False, "idle")


async def test_a_tool_that_has_begun_is_recorded_and_one_that_waits_is_withdrawn(two, bank):
    (opened, other), gate = two, Gate()
    tools = [gate.tool(), bank.tool(needs_approval=True)]
    agent = scripted("a", [call("wait"), call("pay", {"to": "x"})], "ok", tools=tools)
    sending = asyncio.create_task(opened(agent).send("go"))
    await gate.reached()
    cancelling = asyncio.create_task(other.cancel())
    await asyncio.wait([cancelling], timeout=0.8)
    assert not cancelling.done()
    gate.open()
    assert await cancelling is True
    with pytest.raises(RunCancelledError):
        await sending
    assert (await other.pending(), await other.unresolved()) == ([], [])
    await opened(agent).send("again")
    withdrawn = "Not run: the run was cancelled before it was approved."
    assert (results_seen(agent), bank.paid) == (["through", withdrawn], [])


async def test_a_tool_that_outlasts_the_grace_is_in_doubt():
    gate = Gate()
    chat = Conversation(scripted("a", call("wait"), "ok", tools=[gate.tool()]))
    sending = asyncio.create_task(chat.send("go"))
    await gate.reached()
    assert await chat.cancel(grace=0)
    with pytest.raises(RunCancelledError):
        await sending
    assert [each.status for each in await chat.store.conversations(in_doubt=True)] == ["cancelled"]
    with pytest.raises(UnresolvedToolCallError):
        await chat.send("again")
    assert (await chat.send("again", resolve="skip")).final_output == "ok"


async def test_a_nested_agents_model_is_not_waited_for():
    gate = Gate()
    inner = Agent("inner", model=FunctionModel(gate.reply))
    agent = scripted("a", call("inner", {"input": "x"}), "ok", tools=[inner.as_tool()])
    sending = asyncio.create_task((chat := Conversation(agent)).send("go"))
    await gate.reached()
    assert await chat.cancel(grace=600)
    with pytest.raises(RunCancelledError):
        await sending
    await chat.send("again")
    assert results_seen(agent) == ["The agent was stopped because the run was cancelled."]


@pytest.mark.parametrize("is_live", [True, False])
async def test_a_cancelled_transaction_rolls_back(bank, is_live):
    gate, undone = Gate(), []
    book = function_tool(lambda: "booked", name_override="book", undo=lambda *_: undone.append(1))
    last = gate.reply if is_live else lambda request: call("pay", {"to": "x"})
    clerk = Agent(
        "clerk",
        model=FunctionModel(lambda r: last(r) if len(list(r.history)) > 1 else call("book")),
        tools=[book, bank.tool(needs_approval=True)],
    )
    chat = Conversation(Transaction("trip", agent=clerk))
    sending = asyncio.create_task(chat.send("go"))
    await (gate.reached() if is_live else sending)
    if not is_live:
        with pytest.raises(UserError, match="needs the agents"):
            await Conversation(id=chat.id, store=chat.store).cancel()
    assert await chat.cancel()
    await asyncio.gather(sending, return_exceptions=True)
    assert (undone, await chat.status(), await chat.pending()) == ([1], "cancelled", [])


async def test_a_cancel_does_not_reach_the_message_after_it():
    gate = Gate()
    chat = Conversation(Agent("a", model=FunctionModel(gate.reply)))
    first = asyncio.create_task(chat.send("one"))
    await gate.reached()
    second = asyncio.create_task(chat.send("two"))
    assert await asyncio.gather(chat.cancel(), chat.cancel()) == [True, True]
    gate.open()
    assert (await second).final_output == "through"
    assert isinstance(first.exception(), RunCancelledError)
    assert [run.status async for run in chat.runs()] == ["completed", "cancelled"]


async def test_a_call_is_decided_once_while_its_sibling_runs(two, bank):
    (opened, other), gate = two, Gate()
    tools = [gate.tool(), bank.tool(needs_approval=True)]
    agent = scripted("a", [call("pay", {"to": "x"}, "p"), call("wait")], "ok", tools=tools)
    sending = asyncio.create_task(opened(agent).send("go"))
    await gate.reached()
    with pytest.raises(ConversationBusyError):
        await opened(agent, wait=False).approve("p")
    deciding = (chat.approve("p", by="ann") for chat in (other, opened(agent)))
    outcomes = await asyncio.gather(*deciding, return_exceptions=True)
    assert {type(each) for each in outcomes} == {type(None), ApprovalNotPendingError}
    gate.open()
    assert ((await sending).final_output, bank.paid) == ("ok", ["x"])


async def test_a_letter_that_cannot_be_read_is_dropped(caplog):
    gate = Gate()
    sending = asyncio.create_task(
        (chat := Conversation(Agent("a", model=FunctionModel(gate.reply)))).send("x")
    )
    await gate.reached()
    await chat.store.post(chat.id, "letter", '{"from": "a later release"}')
    assert await chat.cancel()
    await asyncio.gather(sending, return_exceptions=True)
    assert "was dropped" in caplog.text


async def test_a_task_that_is_cancelled_says_so_and_can_be_resumed():
    gate = Gate()
    chat = Conversation(Agent("a", model=FunctionModel(gate.reply)))
    sending = asyncio.create_task(chat.send("one"))
    await gate.reached()
    sending.cancel()
    await asyncio.wait([sending])
    info = await chat.info()
    assert (info.status, info.error_code) == ("cancelled", "interrupted")
    gate.open()
    assert (await chat.resume()).final_output == "through"
    assert (await chat.info()).error_code is None


async def test_a_saved_step_is_not_repeated_after_a_pause(bank):
    quotes = []
    clerk = scripted(
        "clerk", call("pay", {"to": "x"}, "p"), "paid", tools=[bank.tool(needs_approval=True)]
    )

    @function_tool(idempotent=True)
    async def buy(context: ToolContext) -> str:
        quote = await context.step("quote", lambda: quotes.append(1) or {"price": len(quotes)})
        return f"{quote['price']} {(await context.run(clerk, 'pay')).final_output}"

    chat = Conversation(agent := scripted("a", call("buy"), "ok", tools=[buy]))
    await chat.send("go")
    await chat.approve("p")
    await Conversation(agent, chat.id, store=chat.store).resume()
    assert (results_seen(agent), quotes) == (["1 paid"], [1])


async def test_a_sync_tool_that_hangs_is_refused_and_starves_no_other(monkeypatch):
    monkeypatch.setattr("agents._core.sync._MAX_ABANDONED", 2)
    release, began = threading.Event(), threading.Semaphore(0)

    @function_tool
    def hang() -> str:
        began.release()
        return str(release.wait(60))

    quick = function_tool(lambda: "done", name_override="quick")
    try:
        for _ in range(2):
            stuck = asyncio.create_task(
                Conversation(scripted("a", call("hang"), tools=[hang])).send("x")
            )
            await asyncio.to_thread(began.acquire)
            stuck.cancel()
            await asyncio.wait([stuck])
        agent = scripted("a", [call("hang"), call("quick")], "ok", tools=[hang, quick])
        await Conversation(agent).send("go")
    finally:
        release.set()
    refused, done = results_seen(agent)
    assert ("too many earlier calls" in refused, done) == (True, "done")


async def test_a_cancelled_run_stays_cancelled_when_its_doubt_is_resolved(bank):
    gate = Gate()
    tools = [gate.tool(), bank.tool()]
    chat = Conversation(scripted("a", call("wait"), call("pay", {"to": "x"}), tools=tools))
    sending = asyncio.create_task(chat.send("go"))
    await gate.reached()
    await chat.cancel(grace=0)
    await asyncio.gather(sending, return_exceptions=True)
    assert (await chat.resume(resolve=CallResult("done"))).final_output is None
    assert (await chat.status(), await chat.unresolved(), bank.paid) == ("cancelled", [], [])


async def test_a_cancel_finds_a_message_that_is_only_just_beginning(bank):
    checking, asking = Gate(), Gate()

    async def slow(*_):
        return GuardrailFunctionOutput(await checking.reply(), False)

    paused = scripted("a", call("pay", {"to": "x"}), tools=[bank.tool(needs_approval=True)])
    await (first := Conversation(paused)).send("pay")
    agent = paused.clone(model=FunctionModel(asking.reply), input_guardrails=[InputGuardrail(slow)])
    chat = Conversation(agent, first.id, store=first.store)
    result = chat.send_streamed("again")
    asyncio.get_running_loop().call_later(0.3, checking.open)
    assert await chat.cancel()
    with pytest.raises(RunCancelledError):
        await events_of(result)


async def test_an_idempotent_tool_gets_its_grace_after_its_agent_has_answered():
    gate = Gate()

    @function_tool(idempotent=True)
    async def charge(context: ToolContext) -> str:
        await context.run(scripted("clerk", "fine"), "check")
        return await gate.reply()

    chat = Conversation(agent := scripted("a", call("charge"), "ok", tools=[charge]))
    sending = asyncio.create_task(chat.send("go"))
    await gate.reached()
    asyncio.get_running_loop().call_later(0.3, gate.open)
    await chat.cancel()
    await asyncio.gather(sending, return_exceptions=True)
    await chat.send("again")
    assert results_seen(agent) == ["through"]


@pytest.mark.parametrize("code", ["model_timeout", "cancelled"])
async def test_a_resume_that_was_waiting_does_not_revive_a_run_that_then_stops(code):
    gate = Gate()

    async def reply(request):
        await gate.reply()
        raise ModelTimeoutError(1)

    chat = Conversation(agent := Agent("a", model=FunctionModel(reply)))
    sending = asyncio.create_task(chat.send("go"))
    await gate.reached()
    resuming = asyncio.create_task(chat.resume())
    await asyncio.sleep(0)
    await chat.cancel() if code == "cancelled" else gate.open()
    errors = await asyncio.gather(sending, resuming, return_exceptions=True)
    assert await chat.cancel() is False
    assert {each.code for each in errors} == {(await chat.info()).error_code} == {code}
    assert len(agent.model.requests) == 1


async def test_it_returns_once_the_writer_has_let_go(tmp_path):
    class SlowToRelease(SQLiteStore):
        async def _give_up(self, *claim):
            await asyncio.sleep(0.3)
            await super()._give_up(*claim)

    gate, path = Gate(), tmp_path / "desk.db"
    async with SlowToRelease(path) as theirs, SQLiteStore(path) as ours:
        chat = Conversation(scripted("a", call("wait"), tools=[gate.tool()]), "c", store=theirs)
        sending = asyncio.create_task(chat.send("Go"))
        await gate.reached()
        assert await Conversation(id="c", store=ours).cancel(grace=0)
        assert (await ours.info("c")).in_doubt
        await asyncio.gather(sending, return_exceptions=True)
