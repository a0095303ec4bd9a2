"""Decisions that do not simply go through, and messages that must be taken back."""

import json
import time

import pytest

from agents import Agent, Conversation, RunConfig
from agents.a2a import RemoteAgent, RemoteAgentError
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from tests.support.scripted import call, lines, results_seen, scripted


@pytest.fixture
def asked_to_pay(served, bank):
    """Gives a conversation with a remote agent, the calls that it waits on, and that agent."""

    async def start(*payees, **options):
        asks = [call("pay", {"to": payee}) for payee in payees]
        far = scripted("Far", asks, "Ok.", tools=[bank.tool(needs_approval=True)])
        chat = Conversation(RemoteAgent("Billing", url=await served(far, **options)))
        return chat, [each.call_id for each in (await chat.send("Pay")).interruptions], far

    return start


def edit(**arguments):
    return {"tool": "pay", "arguments": arguments}


@pytest.mark.parametrize("resumes", [True, False])
async def test_a_new_message_withdraws_what_was_not_passed_on(asked_to_pay, bank, resumes):
    store = MemoryStore()
    chat, (first, _), _ = await asked_to_pay("ann", "bob", store=store)
    await chat.approve(first)
    if resumes:
        await chat.resume()
    assert (await chat.send("Cancel everything")).final_output == "Ok."
    assert (bank.paid, await store.approvals()) == ([], [])


async def test_a_caller_who_may_not_decide_can_still_send(asked_to_pay, bank):
    chat, [asked], _ = await asked_to_pay("ann", authorize=lambda _, act, id: act != "decide")
    await chat.approve(asked)
    with pytest.raises(RemoteAgentError, match="403"):
        await chat.resume()
    assert ((await chat.send("Never mind")).final_output, bank.paid) == ("Ok.", [])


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
    chat, [asked], far = await asked_to_pay("ann")
    await chat.approve(asked, arguments=edit(), always=True)
    assert ((await chat.resume()).final_output, bank.paid) == ("Ok.", [])
    assert "do not fit" in results_seen(far)[0]


async def test_an_approval_that_expired_there_is_not_run(asked_to_pay, bank, monkeypatch):
    chat, [asked], far = await asked_to_pay("ann", run_config=RunConfig(approval_timeout=600))
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 601)
    await chat.approve(asked)
    assert ((await chat.resume()).final_output, bank.paid) == ("Ok.", [])
    assert "in time" in results_seen(far)[0]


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
