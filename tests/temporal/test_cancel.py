"""What does not wait for a run: cancels, decisions and reads."""

import asyncio

import pytest

from agents import Agent, Conversation, RunConfig, function_tool
from agents.exceptions import RunCancelledError
from agents.temporal.commands import carry_out
from agents.testing import FunctionModel, ScriptedModel, function_call
from tests.contract.team import until
from tests.temporal.desk import desk

pytestmark = [pytest.mark.temporal, pytest.mark.postgres]


def hanging(started):
    async def reply(request):
        if started.is_set():
            return "Went on."
        started.set()
        return await asyncio.Event().wait()

    return Agent("Clerk", model=FunctionModel(reply))


async def test_reads_and_a_cancel_need_no_activity_slot(fleet):
    agent = hanging(started := asyncio.Event())
    await fleet.start(
        lambda id: Conversation(agent, id, store=fleet.store), max_concurrent_activities=1
    )
    chat = fleet.chat()
    assert not await chat.cancel()
    sending = asyncio.create_task(chat.send("Go"))
    await started.wait()
    assert (await chat.status(), await chat.pending()) == ("running", [])
    assert await chat.cancel()
    with pytest.raises(RunCancelledError):
        await sending
    assert (await chat.status(), await chat.cancel()) == ("cancelled", False)
    assert (await chat.resume()).final_output == "Went on."


async def test_a_resume_that_was_queued_does_not_undo_a_cancel(fleet):
    await fleet.serve(hanging(started := asyncio.Event()))
    chat = fleet.chat()
    sending = asyncio.create_task(chat.send("Go"))
    await started.wait()
    resuming = asyncio.create_task(chat.resume())

    async def both_are_taken():
        events = (await fleet.workflow(chat).fetch_history()).events
        accepted = "workflow_execution_update_accepted_event_attributes"
        return sum(event.HasField(accepted) for event in events) == 2

    await until(both_are_taken)
    await chat.cancel()
    ends = await asyncio.gather(sending, resuming, return_exceptions=True)
    assert ([*map(type, ends)], await chat.status()) == ([RunCancelledError] * 2, "cancelled")


@pytest.mark.parametrize("method", ["send", "resume"])
async def test_a_retry_does_not_undo_a_cancel(fleet, method):
    model = ScriptedModel([ValueError("Bad."), ConnectionError("Down."), "Went on."])
    agent, chat, attempts = Agent("Clerk", model=model), fleet.chat(), []
    with pytest.raises(ValueError, match="Bad"):
        await Conversation(agent, chat.id, store=fleet.store).send("Hello")

    async def open(id):
        conversation = Conversation(agent, id, store=fleet.store)
        if len(model.requests) == 2:
            attempts.append(await conversation.cancel())
        return conversation

    await fleet.start(open)
    with pytest.raises(RunCancelledError):
        await (chat.send("Again") if method == "send" else chat.resume())
    assert (attempts, len(model.requests)) == ([True], 2)


async def test_a_cancel_that_is_tried_again_spares_the_next_run(fleet):
    chat = Conversation(desk(print), "c", store=fleet.store)
    await chat.send("Refund A100")
    command = {"method": "cancel", "keywords": {"grace": 0, "run_id": (await chat.run()).id}}
    assert await carry_out(chat, command, 1, None)
    await chat.send("Refund A101")
    assert await carry_out(chat, command, 1, None)
    assert await chat.status() == "paused"


async def test_cancelling_a_workflow_that_only_has_a_timer_withdraws_the_approval(fleet):
    await fleet.serve(desk(print), run_config=RunConfig(approval_timeout=3600))
    chat = fleet.chat()
    await chat.send("Refund A100")
    await fleet.workflow(chat).cancel()

    async def has_closed():
        return not await fleet.is_open(chat)

    await until(has_closed)
    assert (await chat.status(), await chat.pending()) == ("cancelled", [])


async def test_a_decision_does_not_wait_for_a_sibling_call(fleet):
    may_finish, paid = asyncio.Event(), []

    @function_tool
    async def slow() -> str:
        await may_finish.wait()
        return "ok"

    @function_tool(needs_approval=True)
    async def pay() -> str:
        paid.append(1)
        return "ok"

    model = ScriptedModel([[function_call("slow"), function_call("pay")], "Done."])
    await fleet.serve(Agent("Clerk", model=model, tools=[slow, pay]))
    chat = fleet.chat()
    sending = asyncio.create_task(chat.send("Go"))
    await until(chat.pending)
    await chat.approve((await chat.pending())[0].call_id)
    resuming = asyncio.create_task(chat.resume())
    may_finish.set()
    assert [(await each).final_output for each in (sending, resuming)] == ["Done."] * 2
    assert paid == [1]
