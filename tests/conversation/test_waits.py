"""Calls that wait past their turn, and messages that come at a busy time."""

import asyncio
import hashlib
from dataclasses import dataclass
from typing import Literal

import pytest

from agents import (
    Agent,
    ApprovalNotPendingError,
    Conversation,
    ConversationBusyError,
    Deferred,
    Host,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    RunCancelledError,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    UserError,
    function_tool,
    tool_output_guardrail,
)
from agents.exceptions import InvalidEditError, MessageQueuedError, NotWaitingError
from agents.patterns import Transaction
from agents.testing import FunctionModel
from agents.timeline import timeline
from agents.tool_context import ToolContext
from tests.contract.team import until
from tests.support.hosts import settles
from tests.support.scripted import (
    Gate,
    call,
    events_of,
    lines,
    results_seen,
    scripted,
    seen,
    trips_on,
)

PAY = call("pay", {"to": "x"}, "p")


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("agents.conversation.host.SWEEP_SECONDS", 0.01)


def deferring(began, **options):
    @function_tool
    def order(context: ToolContext):
        began.append((context.conversation_id, context.tool_call_id))
        return Deferred(**options)

    return order


async def test_an_approval_outlives_a_message_and_a_handoff(store):
    keys = []

    @function_tool(needs_approval=True)
    def pay(context: ToolContext, to: str) -> str:
        keys.append((context.agent.name, context.idempotency_key))
        return "paid x"

    b = scripted("b", "Two days.", "It is paid.")
    a = scripted("a", PAY, call("transfer_to_b"), tools=[pay], handoffs=[b])
    await Conversation(a, "c", store=store).send("Refund me")
    first = (await Conversation(id="c", store=store).run()).id
    chat = Conversation(a, "c", store=store)
    result = await chat.send("How long will it take?")
    assert (result.final_output, result.interruptions, await chat.status()) == (
        "Two days.",
        [],
        "paused",
    )
    assert "waiting for approval" in results_seen(b)[0]
    assert "pay (call_id p), for approval" in b.model.requests[-1].tools[0].description
    await Conversation(id="c", store=store).approve((await store.approvals())[0].call_id, by="al")
    events = await events_of(result := Conversation(a, "c", store=store).resume_streamed())
    assert "tool_output" in [getattr(event, "name", "") for event in events]
    assert (result.final_output, await chat.status()) == ("It is paid.", "idle")
    assert seen(b)[-1].endswith("paid x") and b.model.requests[-1].tools == []
    assert keys == [("a", hashlib.sha256(f"{first}:p".encode()).hexdigest()[:32])]
    assert [e.data["output"] for e in await chat.transcript() if e.type == "tool_result"] == [
        "paid x"
    ]
    steps = (await timeline(store, "c"))[0].steps
    assert [step.status for step in steps if step.kind == "approval"] == ["approved"]


async def test_the_model_can_withdraw_a_call_even_after_it_was_approved(bank):
    tools = [bank.tool(needs_approval=True)]
    chat = Conversation(
        scripted("a", PAY, call("withdraw_call", {"call_id": "p"}), "Dropped.", tools=tools)
    )
    await chat.send("Pay")
    await chat.approve("p")
    assert (await chat.send("No, do not")).final_output == "Dropped."
    await chat.resume()
    assert (bank.paid, await chat.status()) == ([], "idle")


@pytest.mark.parametrize("how", ["cancel", "withdraw_call", "approve"])
async def test_a_parked_transaction_goes_on_or_rolls_back(bank, how):
    undone = []
    book = function_tool(lambda: "booked", name_override="book", undo=lambda *_: undone.append(1))
    clerk = scripted(
        "clerk", call("book"), PAY, "Booked.", tools=[book, bank.tool(needs_approval=True)]
    )
    agent = scripted(
        "a",
        call("trip", {"input": "go"}, "t"),
        "Soon.",
        tools=[Transaction("trip", agent=clerk).as_tool()],
    )
    chat = Conversation(agent)
    await chat.send("Book it")
    await chat.send("When?")
    if how == "withdraw_call":
        agent.model.enqueue(call(how, {"call_id": "t"}))
    agent.model.enqueue("Done.")
    if how == "approve":
        await chat.approve("p")
    await {"cancel": chat.cancel, "withdraw_call": lambda: chat.send("No"), "approve": chat.resume}[
        how
    ]()
    assert (bank.paid, undone) == ((["x"], []) if how == "approve" else ([], [1]))
    assert (await chat.status(), await chat.pending()) == ("idle", [])


async def test_a_late_call_needs_the_safeguards_that_it_was_asked_under(bank):
    agent = scripted("a", PAY, "Soon.", tools=[bank.tool(needs_approval=True)])
    chat = Conversation(
        agent, run_config=RunConfig(input_guardrails=[InputGuardrail(trips_on("?!"))])
    )
    await chat.send("Pay")
    await chat.send("When")
    await chat.approve("p")
    with pytest.raises(UserError, match="cannot go on without"):
        await Conversation(agent, chat.id, store=chat.store).resume()


@pytest.mark.parametrize("is_parked", [False, True])
@pytest.mark.parametrize("is_nested", [False, True])
async def test_a_deferred_call_gets_its_result_once(store, is_parked, is_nested):
    began = []
    clerk = scripted("clerk", call("order", {}, "o"), "Shipped: 7", tools=[deferring(began)])
    first = call("clerk", {"input": "x"}) if is_nested else call("order", {}, "o")
    tool = clerk.as_tool() if is_nested else clerk.tools[0]
    agent = scripted("a", first, *["Soon."] * is_parked, "It came.", tools=[tool])
    chat, webhook = Conversation(agent, "c", store=store), Conversation(id="c", store=store)
    assert [each.call_id for each in (await chat.send("Order")).deferred] == ["o"]
    if is_parked:
        await chat.send("When?")
    assert (await chat.status(), await chat.unresolved(), len(await store.deferred())) == (
        "paused",
        [],
        1,
    )
    with pytest.raises(NotWaitingError):
        await webhook.answer("o", "The user may not say this")
    await webhook.complete("o", "Shipped: 7")
    with pytest.raises(ApprovalNotPendingError):
        await webhook.complete("o", "again")
    assert (await chat.resume()).final_output == "It came."
    assert (seen(agent)[-1].endswith("Shipped: 7"), began) == (True, [("c", "o")])


async def test_a_result_may_come_before_its_tool_has_returned():
    gate = Gate()

    @function_tool
    async def order():
        await gate.reply()
        return Deferred()

    chat = Conversation(agent := scripted("a", call("order", {}, "o"), "ok", tools=[order]))
    sending = asyncio.create_task(chat.send("go"))
    await gate.reached()
    asyncio.get_running_loop().call_later(0.1, gate.open)
    await chat.complete("o", {"id": 7})
    await sending
    await chat.resume()
    assert results_seen(agent) == ['{"id": 7}']


async def test_an_approvers_result_meets_the_tools_guardrails(bank):
    hide = tool_output_guardrail(
        lambda data: ToolGuardrailFunctionOutput.reject_content(f"hid {data.output}")
    )
    agent = scripted(
        "a", PAY, "ok", tools=[bank.tool(needs_approval=True, tool_output_guardrails=[hide])]
    )
    state = (await Runner.run(agent, "pay")).to_state()
    state = await RunState.from_string(agent, state.to_string())
    state.complete("p", "by hand", by="al")
    await Runner.run(agent, state)
    assert (results_seen(agent), bank.paid) == (["hid by hand"], [])


async def test_a_host_tells_the_model_when_no_result_came():
    async with Host(
        agent := scripted("a", call("order"), "Sorry.", tools=[deferring([], timeout=0.05)])
    ) as host:
        await host.conversation("c").send("go")
        await settles(host.store, "idle")
    assert "Nothing came back in time" in results_seen(agent)[0]


@pytest.mark.parametrize(("answer", "told"), [("M", "M"), ("bad", "The answer was blocked.")])
async def test_a_tool_asks_the_user_a_typed_question(answer, told):
    began = []
    ask = deferring(began, question="Which size?", answer_type=Literal["M", "bad"])
    agent = scripted(
        "a",
        call("order", {}, "o"),
        "ok",
        tools=[ask],
        input_guardrails=[InputGuardrail(trips_on("bad"))],
    )
    chat = Conversation(agent)
    (asked,) = (await chat.send("A shirt")).deferred
    assert (asked.question, asked.answer_schema["enum"]) == ("Which size?", ["M", "bad"])
    with pytest.raises(InvalidEditError, match="does not fit"):
        await chat.answer("o", "XL")
    await chat.answer("o", answer)
    await chat.resume()
    assert (results_seen(agent), len(began)) == ([told], 1)


def busy_agent(gate, **fields):
    """It waits in a tool for the first message, and then repeats all that the user has said."""

    def reply(request):
        said = [line[6:] for line in lines(request.history) if line.startswith("user: ")]
        return call("wait") if len(lines(request.history)) == 1 else " ".join(said)

    return Agent("a", model=FunctionModel(reply), tools=[gate.tool()], **fields)


async def stored(chat, count):
    async def has_them():
        return sum('"queued"' in text for text in await chat.store.read(chat.id)) == count

    await until(has_them)


@pytest.mark.parametrize(
    ("if_busy", "first", "second"),
    [
        ("queue", "1", "1 2"),
        ("steer", "1 2", "1 2"),
        ("interrupt", RunCancelledError, "1 2"),
        ("reject", "1", ConversationBusyError),
    ],
)
async def test_a_second_message(store, if_busy, first, second):
    gate = Gate()
    chat = Conversation(busy_agent(gate), "c", store=store)
    sends = [asyncio.create_task(chat.send("1"))]
    await gate.reached()
    sends.append(asyncio.create_task(chat.send("2", if_busy=if_busy)))
    await (stored(chat, 1) if if_busy in ("queue", "steer") else asyncio.sleep(0.5))
    gate.open()
    ends = await asyncio.gather(*sends, return_exceptions=True)
    assert [type(e) if isinstance(e, Exception) else e.final_output for e in ends] == [
        first,
        second,
    ]
    assert await chat.status() == "idle"


async def test_a_message_that_would_steer_is_checked_first():
    gate = Gate()
    chat = Conversation(busy_agent(gate, input_guardrails=[InputGuardrail(trips_on("bad"))]))
    first = asyncio.create_task(chat.send("1"))
    await gate.reached()
    second = asyncio.create_task(chat.send("bad", if_busy="steer"))
    await stored(chat, 1)
    gate.open()
    assert (await first).final_output == "1"
    with pytest.raises(InputGuardrailTripwireTriggered):
        await second
    assert await chat.status() == "idle"


@dataclass
class Rights:
    may_pay: bool


@pytest.mark.slow
@pytest.mark.parametrize("by", ["host", "send", "resume"])
async def test_messages_whose_senders_gave_up_are_answered_in_order(by):
    gate, rights = Gate(), []

    def instructions(run: RunContextWrapper, agent):
        rights.append(run.context.may_pay)

    chat = Conversation(agent := busy_agent(gate, instructions=instructions), context=Rights(True))
    first = asyncio.create_task(chat.send("1"))
    await gate.reached()
    hasty = Conversation(agent, chat.id, store=chat.store, wait=0.3, context=Rights(False))
    for text in "232":
        with pytest.raises(MessageQueuedError):
            await hasty.send(text, message_id=text)
    gate.open()
    await first
    fresh = Conversation(agent, chat.id, store=chat.store)
    if by == "host":
        async with Host(agent, store=chat.store):
            await settles(chat.store, "idle", chat.id)
    else:
        await (fresh.resume() if by == "resume" else fresh.send("3", message_id="3"))
    assert [run.answer async for run in chat.runs()] == ["1 2 3", "1 2", "1"]
    assert (rights, await chat.status()) == ([True, True, False, False], "idle")


@pytest.mark.parametrize(("if_busy", "again"), [("steer", "1"), ("interrupt", "2")])
async def test_a_message_that_is_sent_again_leaves_the_run_under_way_alone(if_busy, again):
    gate = Gate()
    chat = Conversation(agent := scripted("a", "One.", call("wait"), "Two.", tools=[gate.tool()]))
    await chat.send("1", message_id="1")
    sending = asyncio.create_task(chat.send("2", message_id="2"))
    await gate.reached()
    asyncio.get_running_loop().call_later(0.3, gate.open)
    repeated = await chat.send(again, message_id=again, if_busy=if_busy)
    assert (await sending).final_output == "Two."
    assert repeated.final_output == {"1": "One.", "2": "Two."}[again]
    assert seen(agent).count("user: 1") == 1
