"""Owners, staff, late results and second messages, from a client and from a host with a fleet."""

import asyncio
from typing import Literal

import pytest

from agents import (
    Agent,
    Conversation,
    ConversationBusyError,
    Deferred,
    Host,
    Human,
    RunCancelledError,
    RunConfig,
    function_tool,
)
from agents.exceptions import (
    InvalidEditError,
    MessageQueuedError,
    NotWaitingError,
    NotWithHumanError,
    TakenError,
    WrongOwnerError,
)
from agents.temporal import TemporalFleet, commands
from agents.testing import FunctionModel
from tests.contract.team import until
from tests.conversation.test_waits import PAY, busy_agent, deferring, stored
from tests.support.scripted import Gate, call, scripted, seen

pytestmark = [pytest.mark.temporal, pytest.mark.postgres]


class Hosted:
    """A host's conversation, whose runs go to the fleet. The host never looks for work."""

    def __init__(self, host, **options):
        self._host, self._chat = host, host.conversation("customer-7", **options)

    def __getattr__(self, name):
        return getattr(self._chat, name)

    async def send(self, message, **options):
        return await self._host.send(self._chat, message, **options).result()

    async def resume(self):
        return await self._host.resume(self._chat).result()


@pytest.fixture(params=["client", "host"])
def serve(request, fleet):
    """Starts a worker, and gives a function that opens the conversation."""

    async def serve(agent, **options):
        await fleet.serve(agent, **options)
        if request.param == "client":
            return fleet.chat
        workers = TemporalFleet(fleet.client, task_queue=fleet.task_queue)
        host = Host(agent, store=fleet.store, fleet=workers)
        return lambda **options: Hosted(host, **options)

    return serve


def said(result):
    return result.answer if hasattr(result, "answer") else result.final_output


def desk(*replies, **options):
    asks = call("transfer_to_tier2", {"reason": "Upset."})
    return scripted("desk", asks, *replies, handoffs=[Human("tier2", **options)])


async def test_a_conversation_opens_only_for_its_owner(fleet, serve, bank):
    open = await serve(agent := scripted("a", PAY, "Paid.", tools=[bank.tool(needs_approval=True)]))
    own = open(owner="ann", tenant="t", metadata={"n": 1})
    await own.send("Pay")
    await own.approve("p")
    [before] = await fleet.store.conversations(owner="ann", tenant="t")
    chat = open(owner="bob", tenant="t")
    for attempt in (
        *(chat.status(), chat.pending(), chat.deferred(), chat.unresolved(), chat.resume()),
        *(chat.send("x", if_busy=how) for how in ("queue", "steer", "interrupt")),
        *(chat.reject("p"), chat.complete("p", 1), chat.answer("p", 1), chat.cancel()),
        *(chat.take("eve"), chat.post("x", by="eve"), chat.hand_back(), chat.transfer(agent)),
    ):
        with pytest.raises(WrongOwnerError):
            await attempt
    assert (await fleet.store.info(chat.id), before.metadata, bank.paid) == (before, {"n": 1}, [])
    assert said(await own.resume()) == "Paid."


async def test_a_client_cannot_overrule_the_workers_owner(fleet):
    await fleet.serve(scripted("a", "Hello."), owner="ann")
    with pytest.raises(WrongOwnerError):
        await fleet.chat(owner="bob").send("Hi")
    await fleet.chat(metadata={"n": 1}).send("Hi")
    assert [info.metadata for info in await fleet.store.conversations(owner="ann")] == [{"n": 1}]


async def test_a_person_takes_over_and_hands_back(serve):
    agent, billing = desk(), scripted("billing", "Sorted.")
    agent.handoffs.append(billing)
    chat = (await serve(agent))()
    await chat.send("A person")
    await chat.post("Check their card.", by="bo", private=True)
    await chat.post("I have waived the fee.", by="al")
    with pytest.raises(TakenError) as raised:
        await chat.take("bo")
    assert said(await chat.send("Thank you")) is None
    assert (raised.value.taken_by, await chat.status()) == ("al", "with_human")
    await chat.hand_back(note="Waived it.", to="billing", by="al")
    with pytest.raises(NotWithHumanError):
        await chat.hand_back()
    assert said(await chat.resume()) == "Sorted."
    shown = str(seen(billing))
    assert [text in shown for text in ("the fee", "Thank you", "Waived it", "card")] == [
        *[True] * 3,
        False,
    ]


async def test_staff_step_in_on_a_run(serve):
    gate = Gate()
    chat = (await serve(Agent("desk", model=FunctionModel(gate.reply))))()
    sending = asyncio.create_task(chat.send("Hi"))
    await gate.reached()
    await chat.take("al")
    with pytest.raises(RunCancelledError):
        await sending
    assert await chat.status() == "with_human"


@pytest.mark.parametrize("by", ["the model", "a transfer"])
async def test_it_goes_back_if_nobody_comes(fleet, serve, by):
    agent = desk("Sorry.", timeout=0.5)
    if by == "a transfer":
        agent = scripted("desk", "Sorry.", handoffs=agent.handoffs)
    chat = (await serve(agent))()
    await (chat.transfer("tier2") if by == "a transfer" else chat.send("A person"))
    await fleet.closed(fleet.chat())
    assert "No member of staff came in time" in seen(agent)[-1]
    assert await chat.status() == "idle"


@pytest.mark.parametrize("kind", ["approval", "parked approval", "result", "parked result"])
async def test_a_wait_runs_out(fleet, serve, bank, kind):
    is_parked, is_approval = "parked" in kind, "approval" in kind
    seconds = 4 if is_parked else 0.1
    tools = [bank.tool(needs_approval=True), deferring([], timeout=seconds)]
    first = PAY if is_approval else call("order")
    agent = scripted("a", first, *["Soon."] * is_parked, "Sorry.", tools=tools)
    chat = (await serve(agent, run_config=RunConfig(approval_timeout=seconds)))()
    await chat.send("Go")
    if is_parked:
        assert said(await chat.send("When?")) == "Soon."
    await fleet.closed(fleet.chat())
    assert "in time" in str(seen(agent))
    assert (await chat.status(), bank.paid) == ("idle", [])


async def test_a_result_and_an_answer_come_after_another_message(serve):
    ask = function_tool(
        lambda: Deferred(question="Which size?", answer_type=Literal["M"]), name_override="ask"
    )
    asks = [call("order", {}, "o"), call("ask", {}, "q")]
    agent = scripted("a", asks, "Soon.", "It came.", tools=[deferring([]), ask])
    chat = (await serve(agent))()
    waiting = (await chat.send("A shirt")).deferred
    await chat.send("When?")
    assert {each.call_id: each for each in await chat.deferred()} == {e.call_id: e for e in waiting}
    with pytest.raises(NotWaitingError):
        await chat.answer("o", "Not the user's to say")
    with pytest.raises(InvalidEditError, match="does not fit"):
        await chat.answer("q", "XL")
    await chat.answer("q", "M")
    await chat.complete("o", {"parcel": 7})
    with pytest.raises(NotWaitingError):
        await chat.complete("o", {"parcel": 7})
    assert said(await chat.resume()) == "It came."
    assert sorted(line.splitlines()[-1] for line in seen(agent)[-2:]) == ["M", '{"parcel": 7}']


@pytest.mark.parametrize("how", ["approve", "cancel"])
async def test_an_approval_outlives_a_message_unless_it_is_withdrawn(serve, bank, how):
    agent = scripted("a", PAY, "Soon.", "Paid.", tools=[bank.tool(needs_approval=True)])
    chat = (await serve(agent))()
    await chat.send("Pay")
    await chat.send("When?")
    if how == "approve":
        await chat.approve("p")
        await chat.resume()
    assert await chat.cancel() == (how == "cancel")
    assert (await chat.status(), bank.paid) == ("idle", ["x"] * (how == "approve"))


@pytest.mark.parametrize(
    ("if_busy", "first", "second"),
    [
        ("queue", "1", "1 2"),
        ("steer", "1 2", "1 2"),
        ("interrupt", RunCancelledError, "1 2"),
        ("reject", "1", ConversationBusyError),
    ],
)
async def test_a_second_message(fleet, serve, if_busy, first, second):
    gate, reader = Gate(), Conversation(id="customer-7", store=fleet.store)
    agent = busy_agent(gate)
    if if_busy == "interrupt":
        answer = agent.model
        agent.model = FunctionModel(gate.reply)
    chat = (await serve(agent))()
    sends = [asyncio.create_task(chat.send("1"))]
    await gate.reached()
    if if_busy == "interrupt":
        agent.model = answer
    sends.append(asyncio.create_task(chat.send("2", if_busy=if_busy)))
    if if_busy != "queue":
        await (stored(reader, 1) if if_busy == "steer" else asyncio.wait(sends[1:]))
    gate.open()
    ends = await asyncio.gather(*sends, return_exceptions=True)
    assert [type(e) if isinstance(e, Exception) else said(e) for e in ends] == [first, second]
    assert await chat.status() == "idle"


async def test_of_two_messages_sent_together_one_is_rejected(serve):
    gate = Gate()
    chat = (await serve(Agent("a", model=FunctionModel(gate.reply))))()
    sends = [asyncio.create_task(chat.send(text, if_busy="reject")) for text in "12"]
    [refused], [taken] = await asyncio.wait(sends, return_when=asyncio.FIRST_COMPLETED, timeout=30)
    assert isinstance(refused.exception(), ConversationBusyError)
    gate.open()
    await taken


async def test_a_stored_message_is_answered_though_its_sender_has_gone(fleet, monkeypatch):
    monkeypatch.setattr(commands, "INBOX_SECONDS", 0.01)
    await fleet.serve(agent := busy_agent(gate := Gate()))
    sending = asyncio.create_task((chat := fleet.chat()).send("1"))
    await gate.reached()
    hasty = Conversation(agent, chat.id, store=fleet.store, wait=0.5)
    with pytest.raises(MessageQueuedError):
        await hasty.send("2")
    gate.open()
    await sending
    await fleet.closed(chat)
    assert [run.answer async for run in hasty.runs()] == ["1 2", "1"]


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        ("complete", {"call_id": "o", "value": {"parcel": 7}, "by": None}),
        ("take", {"by": "al", "force": False}),
        ("post", {"text": "Hello.", "by": "al", "private": False, "asked_at": 0}),
        ("hand_back", {"note": "Done.", "to": "billing", "by": None, "asked_at": 0}),
        ("transfer", {"to": "billing", "by": "router", "asked_at": 0}),
        ("transfer", {"to": "tier2", "by": "router", "asked_at": 0}),
    ],
)
async def test_a_second_attempt_adds_nothing(method, keywords):
    others = [Human("tier2"), Agent("billing")]
    chat = Conversation(
        scripted("a", call("order", {}, "o"), tools=[deferring([])], handoffs=others)
    )
    await chat.send("Go")
    if method == "hand_back":
        await chat.take("al")
    logs = [await chat.store.read(chat.id)]
    for attempt in (1, 2):
        await commands.carry_out(chat, {"method": method, "keywords": keywords}, attempt, None)
        logs.append(await chat.store.read(chat.id))
    assert logs[0] != logs[1] == logs[2]


async def test_an_approved_call_that_a_message_held_back_runs_unasked(serve, bank, monkeypatch):
    monkeypatch.setattr("agents.temporal.commands.INBOX_SECONDS", 0.1)
    agent = scripted("a", PAY, "Soon.", "Paid.", tools=[bank.tool(needs_approval=True)])
    chat = (await serve(agent))()
    await chat.send("Pay")
    await chat.approve("p")
    await chat.send("When?")

    async def is_idle():
        return await chat.status() == "idle"

    await until(is_idle)
    assert bank.paid == ["x"]
