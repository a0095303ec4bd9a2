"""Owners, handoffs to a human, and handoffs that code chooses."""

import asyncio
from dataclasses import dataclass

import pytest

from agents import (
    Agent,
    Budget,
    BudgetExceededError,
    Conversation,
    HandoffTo,
    Host,
    Human,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    RunCancelledError,
    RunConfig,
    RunContextWrapper,
    Runner,
    UserError,
    function_tool,
    handoff,
)
from agents.exceptions import NotWithHumanError, RequirementNotMetError, TakenError, WrongOwnerError
from agents.extensions.handoff_filters import payload_only
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from agents.timeline import timeline
from tests.support.hosts import cut_off, settles
from tests.support.scripted import Gate, call, results_seen, scripted, seen, trips_on


@pytest.mark.parametrize(
    "other", [{"owner": "bob", "tenant": "t"}, {"owner": "ann"}, {"tenant": "u"}], ids=str
)
async def test_a_conversation_opens_only_for_its_owner(store, bank, other):
    agent = scripted("a", call("pay", {"to": "x"}, "p"), tools=[bank.tool(needs_approval=True)])
    await Conversation(agent, "c", store=store, owner="ann", tenant="t", metadata={"n": 1}).send(
        "hi"
    )
    chat = Conversation(agent, "c", store=store, **other)
    reads = ("status", "pending", "deferred", "history", "transcript", "run", "usage", "export")
    writes = [
        chat.send("x"),
        chat.resume(),
        chat.approve("p"),
        chat.complete("p", 1),
        chat.cancel(),
    ]
    writes += [chat.take("eve"), chat.transfer(agent), chat.delete(), chat.handoffs()]
    for attempt in (*(getattr(chat, name)() for name in reads), *writes, anext(chat.events())):
        with pytest.raises(WrongOwnerError):
            await attempt
    (info,) = await store.conversations(owner="ann", tenant="t")
    assert (info.status, info.metadata) == ("paused", {"n": 1})
    assert len(await Conversation(id="c", store=store, tenant="t").pending()) == 1


async def test_an_owner_is_given_on_purpose_and_once():
    await (chat := Conversation(agent := scripted("a", "one", "two"))).send("hi")
    owned = Conversation(agent, chat.id, store=chat.store, owner="ann")
    with pytest.raises(WrongOwnerError, match="set_owner"):
        await owned.send("mine")
    await chat.set_owner("ann")
    with pytest.raises(WrongOwnerError):
        await chat.set_owner("bob")
    assert (await owned.send("mine")).final_output == "two"


async def test_settings_go_by_the_owner_whoever_resumes(bank):
    def config(owner, tenant):
        return RunConfig(budgets=[Budget(tool_calls=0)] if owner == "ann" else [])

    agent = scripted("a", call("pay", {"to": "x"}, "p"), tools=[bank.tool(needs_approval=True)])
    host = Host(agent, run_config=config)
    await host.conversation("c", owner="ann").send("hi")
    await host.conversation("c").approve("p")
    with pytest.raises(BudgetExceededError):
        await host.conversation("c").resume()


def desk(*replies, **options):
    asks = call("transfer_to_tier2", {"reason": "Upset about a fee."})
    return scripted("desk", asks, *replies, handoffs=[Human("tier2", **options)])


async def test_a_person_takes_over_and_hands_back(store):
    agent, told = desk("Anything else?"), []
    agent.input_guardrails = [InputGuardrail(trips_on("bad"))]
    chat = Conversation(agent, "c", store=store, on_attention=told.append)
    staff = Conversation(id="c", store=store)
    assert (await chat.send("I want a person")).final_output is None
    (waiting,) = await store.queue("tier2")
    assert (waiting.status, waiting.reason) == ("with_human", "Upset about a fee.")
    await staff.post("Check their card.", by="bo", private=True)
    await staff.post("I have waived the fee.", by="al")
    assert await store.queue() == []
    for attempt in (staff.take("bo"), staff.post("Hi", by="bo"), staff.hand_back(by="bo")):
        with pytest.raises(TakenError, match="al has"):
            await attempt
    await chat.send("Thank you")
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat.send("bad")
    assert (len(agent.model.requests), await chat.status()) == (1, "with_human")
    await staff.hand_back(note="Waived the fee.")
    with pytest.raises(NotWithHumanError):
        await staff.hand_back()
    assert await chat.status() == "idle"
    assert (await chat.send("One more thing")).final_output == "Anything else?"
    shown = "\n".join(seen(agent))
    assert (
        "al, a member of staff, wrote to the user:\nI have waived the fee.\nuser: Thank you"
        in shown
    )
    assert ("Waived the fee." in shown, "their card" in shown, "bad" in shown) == (
        True,
        False,
        False,
    )
    assert [(each.kind, each.subject) for each in told] == [("human", "tier2")]
    assert [(h.target, h.directed_by) for h in await chat.handoffs()] == [
        ("tier2", None),
        ("desk", "al"),
    ]
    for_user = [(e.author, e.data.get("content")) for e in await chat.transcript(for_staff=False)]
    assert for_user[2:4] == [("al", "I have waived the fee."), (None, "Thank you")]
    notes = [e.data["content"] for e in await chat.transcript() if e.type == "note"]
    assert notes == ["Check their card.", "Waived the fee."]
    assert [turn.status for turn in await timeline(store, "c")] == ["ok", "ok", "blocked", "ok"]


async def test_staff_step_in_on_a_run_and_hand_it_to_another_agent():
    gate, billing = Gate(), scripted("billing", "Sorted.")
    chat = Conversation(Agent("desk", model=FunctionModel(gate.reply), handoffs=[billing]))
    sending = asyncio.create_task(chat.send("hi"))
    await gate.reached()
    await chat.take("al")
    with pytest.raises(RunCancelledError):
        await sending
    await chat.take("bo", force=True)
    await chat.hand_back(to=billing, by="bo")
    assert (await chat.status(), await chat.active_agent()) == ("idle", billing)
    assert (await chat.resume()).final_output == "Sorted."


async def test_it_goes_back_if_nobody_comes(monkeypatch):
    monkeypatch.setattr("agents.conversation.host.SWEEP_SECONDS", 0.01)
    async with Host(agent := desk("Sorry, nobody is in.", timeout=0.05)) as host:
        await (chat := host.conversation("c")).send("A person")
        await settles(host.store, "idle")
    assert (await chat.run()).answer == "Sorry, nobody is in."
    assert "No member of staff came in time" in seen(agent)[-1]


async def test_a_host_reports_a_call_that_a_crash_left_in_doubt():
    await cut_off(store := MemoryStore(), in_tool=True)
    told = asyncio.Queue()
    async with Host(Agent("a"), store=store, on_attention=told.put):
        assert (await asyncio.wait_for(told.get(), 60)).kind == "in_doubt"


async def test_a_human_cannot_be_reached_from_inside_a_tool():
    inner = desk().as_tool(failure_error_function=None)
    with pytest.raises(UserError, match="tier2 is a Human"):
        await Runner.run(scripted("a", call("desk", {"input": "x"}), tools=[inner]), "hi")


@pytest.mark.parametrize("behavior", ["run_llm_again", "stop_on_first_tool"])
@pytest.mark.parametrize("result", [None, "Gold member."])
async def test_a_tool_hands_off_over_the_models_choice(behavior, result):
    vip, other = scripted("vip", "Welcome.", "Again."), scripted("other")

    @function_tool
    def look_up():
        return HandoffTo(vip, result=result) if result else vip

    asks = [call("look_up"), call("transfer_to_other")]
    agent = scripted("a", asks, tools=[look_up], handoffs=[other], tool_use_behavior=behavior)
    ended = await (chat := Conversation(agent)).send("hi")
    assert (ended.final_output, ended.last_agent) == ("Welcome.", vip)
    assert results_seen(vip)[0] == (result or "The vip agent takes over.")
    assert [(h.target, h.directed_by) for h in ended.handoffs] == [("vip", "tool look_up")]
    assert (
        await Conversation(agent, chat.id, store=chat.store).send("more")
    ).final_output == "Again."


async def test_a_program_transfers_through_the_handoffs_own_filter():
    billing = scripted("billing", "Hello.")
    agent = scripted("a", "Noted.", handoffs=[handoff(billing, input_filter=payload_only)])
    await (chat := Conversation(agent)).send("my secret")
    await chat.transfer(billing, by="router")
    with pytest.raises(UserError, match="cannot be reached"):
        await chat.transfer(Agent("stranger"))
    await chat.send("hi")
    assert "my secret" not in str(seen(billing))
    assert [record.directed_by for record in await chat.handoffs()] == ["router"]


async def test_a_transfer_can_begin_a_conversation():
    chat = Conversation(agent := desk(), owner="ann")
    await chat.transfer(agent.handoffs[0])
    (info,) = await chat.store.queue("tier2")
    assert (info.owner, agent.model.requests) == ("ann", [])


@dataclass
class Rights:
    verified: bool


def verified(run):
    return run.context.verified


async def test_a_requirement_holds_on_entry_and_when_it_is_revoked():
    @function_tool
    def verify(run: RunContextWrapper[Rights]):
        run.context.verified = True
        return billing

    verifier = scripted("verifier", call("verify"), "Who are you?", tools=[verify])
    billing = scripted("billing", "You owe 5.", requires=verified, otherwise=verifier)
    agent, store = scripted("a", call("transfer_to_billing"), handoffs=[billing]), MemoryStore()
    result = await Conversation(agent, "c", store=store, context=Rights(False)).send("Balance?")
    assert [record.target for record in result.handoffs] == ["billing", "verifier", "billing"]
    result = await Conversation(agent, "c", store=store).send("Again?", context=Rights(False))
    assert (result.final_output, len(billing.model.requests)) == ("Who are you?", 1)


async def test_a_call_that_was_approved_does_not_run_once_the_right_is_gone(bank):
    tools = [bank.tool(needs_approval=True)]
    chat = Conversation(
        scripted("a", call("pay", {"to": "x"}, "p"), tools=tools, requires=verified)
    )
    await chat.send("pay", context=Rights(True))
    await chat.approve("p")
    with pytest.raises(RequirementNotMetError):
        await chat.resume(context=Rights(False))
    assert bank.paid == []


async def test_a_handoff_to_an_agent_with_no_stand_in_is_refused():
    billing = scripted("billing", requires=lambda run: None)
    agent = scripted("a", call("transfer_to_billing"), "No.", handoffs=[billing])
    assert (await Runner.run(agent, "hi")).last_agent is agent
    assert "not allowed" in results_seen(agent)[0]


async def test_a_hand_back_that_the_model_has_answered_is_not_answered_again(bank):
    tools = [bank.tool(needs_approval=True)]
    agent = scripted("a", call("pay", {"to": "x"}, "p"), "Paid.", "Unasked.", tools=tools)
    await (chat := Conversation(agent)).send("Pay")
    await chat.take("al")
    await chat.hand_back()
    await chat.approve("p")
    assert [(await chat.resume()).final_output for _ in range(2)] == ["Paid."] * 2
