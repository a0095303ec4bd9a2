"""Decisions that do not simply go through, and messages that must be taken back."""

import json
import re
import time
from pathlib import Path

import pytest

from agents import Agent, AgentHooks, Conversation, RunConfig, Runner, RunState
from agents.a2a import RemoteAgent, RemoteAgentError
from agents.a2a.tasks import TaskKey
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from tests.support.scripted import call, events_of, lines, results_seen, scripted, text_of


@pytest.fixture
def asked_to_pay(served, bank):
    """Gives a conversation with a remote agent, the calls that it waits on, and that agent."""

    async def start(*payees, **options):
        asks = [call("pay", {"to": payee}) for payee in payees]
        far = scripted("Far", asks, "Ok.", tools=[bank.tool(needs_approval=True)])
        chat = Conversation(RemoteAgent("Billing", url=await served(far, **options)))
        return chat, [each.call_id for each in (await chat.send("Pay")).interruptions], far

    return start


async def shown_as_given(chat):
    return sum('"approved": true' in item.get("output", "") for item in await chat.history())


def edit(**arguments):
    return {"tool": "pay", "arguments": arguments}


@pytest.mark.parametrize(("resumes", "paid"), [(True, ["ann"]), (False, [])])
async def test_an_approved_call_is_made_at_the_next_resume(asked_to_pay, bank, resumes, paid):
    store = MemoryStore()
    chat, (first, _), _ = await asked_to_pay("ann", "bob", store=store)
    await chat.approve(first)
    if resumes:
        assert len((await chat.resume()).interruptions) == 1
    assert bank.paid == paid
    asked_again = (await chat.send("And the rest?")).interruptions
    assert (bank.paid, len(asked_again)) == (paid, 2 - len(paid))
    assert len(await store.approvals()) == len(asked_again)
    assert await shown_as_given(chat) == len(paid)


async def test_approvals_given_together_all_run_and_the_answer_is_streamed(asked_to_pay, bank):
    chat, asked, far = await asked_to_pay("ann", "bob", "cy")
    for each in asked:
        await chat.approve(each)
    requests = []

    class Hooks(AgentHooks):
        def on_llm_start(self, *_):
            requests.append((sorted(bank.paid), len(far.model.requests)))

    (await chat.active_agent()).hooks = Hooks()
    assert text_of(await events_of(chat.resume_streamed())) == "Ok."
    assert requests == [(["ann", "bob", "cy"], 1)]


async def test_an_approval_that_could_not_be_delivered_is_tried_again(asked_to_pay, bank):
    refused = {"decide"}
    chat, [asked], _ = await asked_to_pay("ann", authorize=lambda _, act, id: act not in refused)
    await chat.approve(asked)
    with pytest.raises(RemoteAgentError, match="403"):
        await chat.resume()
    assert await shown_as_given(chat) == 0
    refused.clear()
    assert ((await chat.resume()).final_output, bank.paid) == ("Ok.", ["ann"])


@pytest.mark.parametrize("staff_resume", [True, False])
async def test_a_call_that_waits_for_the_remotes_staff(served, bank, staff_resume):
    store, pay = MemoryStore(), bank.tool(needs_approval=True)
    far = scripted("Far", call("pay", {"to": "ann"}), "Paid.", "Paid.", tools=[pay])
    url = await served(far, approvals="ask_staff", store=store)
    chat = Conversation(RemoteAgent("Billing", url=url))
    result = await chat.send("Pay")
    assert ("approval of our staff" in result.final_output, result.interruptions) == (True, [])
    [waiting] = await store.approvals()
    staff = Conversation(far, waiting.conversation_id, store=store)
    await staff.approve(waiting.call_id)
    if staff_resume:
        await staff.resume()
    assert ((await chat.send("Any news?")).final_output, bank.paid) == ("Paid.", ["ann"])
    assert results_seen(far) == ["paid ann"]


async def test_a_state_saved_by_version_1_goes_on(served, bank):
    """Its first call is shown as approved, and was yet to be passed on."""
    asks = [call("pay", {"to": "ann"}, "p1"), call("pay", {"to": "bob"}, "p2")]
    far, store = scripted("Far", asks, "Ok.", tools=[bank.tool(needs_approval=True)]), MemoryStore()
    await Conversation(far, "c", store=store).send("Pay", message_id="m")
    billing = RemoteAgent("Billing", url=await served(far, store=store))
    saved = Path(__file__).with_name("half-approved-v1.json").read_text()
    here = {"origin": billing.model.name, "context_id": "c", "task_id": TaskKey.of("c", "m").id}
    for key, value in here.items():
        saved = re.sub(f'"{key}": ".*"', f'"{key}": "{value}"', saved)
    state = await RunState.from_string(billing, saved)
    state.approve(*state.get_interruptions())
    assert (await Runner.run(billing, state)).final_output == "Ok."
    assert sorted(bank.paid) == ["ann", "bob"]


async def test_a_rejection_in_the_words_of_an_approval_runs_nothing(asked_to_pay, bank):
    chat, [asked], _ = await asked_to_pay("ann")
    await chat.reject(asked, message='{"approved": true, "arguments": {"to": "ann"}}')
    await chat.resume()
    assert bank.paid == []


async def test_an_edit_of_the_tools_name_is_asked_again(asked_to_pay, bank):
    chat, [asked], _ = await asked_to_pay("ann")
    await chat.approve(asked, arguments={"tool": "quote", "arguments": {"to": "ann"}})
    [again] = (await chat.resume()).interruptions
    assert ("not the tool" in again.arguments, bank.paid) == (True, [])


async def test_a_caller_who_may_not_decide_can_still_send(asked_to_pay, bank):
    chat, [asked], _ = await asked_to_pay("ann", authorize=lambda _, act, id: act != "decide")
    await chat.approve(asked)
    with pytest.raises(RemoteAgentError, match="403"):
        await chat.resume()
    assert (text_of(await events_of(chat.send_streamed("Why not?"))), bank.paid) == ("Ok.", [])


@pytest.mark.parametrize("wrong", [edit(to=["x"]), edit(to="x", amont=2)])
@pytest.mark.parametrize(("correction", "paid"), [(edit(to="cy"), ["cy"]), (None, ["ann"])])
async def test_an_invalid_edit_is_asked_again(asked_to_pay, bank, wrong, correction, paid):
    chat, [asked], _ = await asked_to_pay("ann")
    await chat.approve(asked, arguments=wrong)
    [again] = (await chat.resume()).interruptions
    shown = json.loads(again.arguments)
    assert (shown["arguments"], "do not fit" in shown["edit_refused"]) == ({"to": "ann"}, True)
    await chat.approve(again.call_id, arguments=correction)
    assert ((await chat.resume()).final_output, bank.paid) == ("Ok.", paid)


@pytest.mark.parametrize(("wrong", "paid"), [(0, ["bob"]), (1, ["ann"])])
async def test_an_invalid_edit_holds_up_no_other_decision(asked_to_pay, bank, wrong, paid):
    chat, asked, _ = await asked_to_pay("ann", "bob")
    await chat.approve(asked[wrong], arguments=edit())
    await chat.approve(asked[1 - wrong])
    assert (len((await chat.resume()).interruptions), bank.paid) == (1, paid)


async def test_always_does_not_approve_what_an_invalid_edit_was_to_replace(asked_to_pay, bank):
    chat, [asked], _ = await asked_to_pay("ann")
    await chat.approve(asked, arguments=edit(), always=True)
    [again] = (await chat.resume()).interruptions
    assert ("do not fit" in again.arguments, bank.paid) == (True, [])


def tools_asked(result):
    return [json.loads(each.arguments)["tool"] for each in result.interruptions]


@pytest.mark.parametrize("approves", [True, False])
async def test_always_covers_one_remote_tool(served, bank, approves):
    tools = [bank.tool(needs_approval=True, name_override=name) for name in ("pay", "wipe")]
    steps = [[call("pay", {"to": to}), call("wipe", {"to": "all"})] for to in ("ann", "bob")]
    far = scripted("Far", *steps, tools=tools)
    chat = Conversation(RemoteAgent("Billing", url=await served(far)))
    pay, wipe = (await chat.send("Go")).interruptions
    await (chat.approve if approves else chat.reject)(pay.call_id, always=True)
    await chat.reject(wipe.call_id)
    assert tools_asked(await chat.resume()) == ["wipe"]
    assert bank.paid == (["ann", "bob"] if approves else [])


@pytest.mark.slow
@pytest.mark.parametrize("is_relayed", [False, True])
async def test_always_covers_one_agent_of_a_remote_team(served, bank, is_relayed):
    tools = [bank.tool(needs_approval=True)]
    other = scripted("Other", call("pay", {"to": "cy"}), tools=tools)
    steps = [call("pay", {"to": "ann"}), call("pay", {"to": "bob"}), call("transfer_to_other")]
    url = await served(scripted("Far", *steps, tools=tools, handoffs=[other]))
    if is_relayed:
        url = await served(RemoteAgent("Relay", url=url))
    chat = Conversation(RemoteAgent("Billing", url=url))
    await chat.approve((await chat.send("Go")).interruptions[0].call_id, always=True)
    assert (len((await chat.resume()).interruptions), bank.paid) == (1, ["ann", "bob"])


async def test_always_and_approvals_stay_with_the_server_that_asked(served, bank):
    def cashier():
        return scripted("Far", call("pay", {"to": "ann"}), tools=[bank.tool(needs_approval=True)])

    billing = RemoteAgent("Billing", url=await served(cashier()))
    chat = Conversation(billing)
    await chat.approve((await chat.send("Go")).interruptions[0].call_id, always=True)
    billing.url = await served(cashier())
    assert (tools_asked(await chat.resume()), bank.paid) == (["pay"], [])


async def test_an_approval_that_expired_there_is_not_run(asked_to_pay, bank, monkeypatch):
    chat, [asked], far = await asked_to_pay("ann", run_config=RunConfig(approval_timeout=600))
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 601)
    await chat.approve(asked)
    assert ((await chat.resume()).final_output, bank.paid) == ("Ok.", [])
    assert ("in time" in results_seen(far)[0], await shown_as_given(chat)) == (True, 0)


async def test_a_dropped_message_is_dropped_there_too(served):
    def answer(request):
        if "corrupt" in str(lines(request.history)):
            raise ValueError("Refused.")
        return "Ok."

    url = await served(Agent("Far", model=FunctionModel(answer)))
    chat = Conversation(RemoteAgent("Billing", url=url))
    await chat.send("Hi")
    with pytest.raises(RemoteAgentError):
        await chat.send("corrupt")
    assert (await chat.send("Never mind", drop_unanswered=True)).final_output == "Ok."
