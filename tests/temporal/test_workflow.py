"""Timers, and the life of a conversation's workflow."""

import asyncio
import gc

import pytest
from temporalio.client import Client
from temporalio.service import RPCError

from agents import Agent, Conversation, RunConfig, StoreError, UserError
from agents.temporal import TemporalConversation, workflow
from agents.testing import FunctionModel
from tests.temporal.desk import desk

pytestmark = [pytest.mark.temporal, pytest.mark.postgres]

EXPIRED = "Done. Not run: nobody approved this call in time."


async def test_the_workflow_closes_when_there_is_nothing_to_wait_for(fleet):
    await fleet.serve(desk(print))
    chat = fleet.chat()
    assert (await chat.send("Refund A100")).interruptions
    await fleet.closed(chat)
    assert (await chat.send("Never mind")).final_output == "You said: Never mind"


@pytest.mark.parametrize("seconds", [0, 1])
async def test_an_approval_that_expires_resumes_the_conversation(fleet, seconds):
    steps = []
    await fleet.serve(desk(steps.append), run_config=RunConfig(approval_timeout=seconds))
    chat = fleet.chat()
    await chat.send("Refund A100")
    await fleet.closed(chat)
    assert steps == ["route", "ask", "answer"]
    assert (await chat.resume()).final_output == EXPIRED


async def test_the_timer_ends_once_nothing_waits(fleet):
    await fleet.serve(desk(print), run_config=RunConfig(approval_timeout=3600))
    chat = fleet.chat()
    [call] = (await chat.send("Refund A100")).interruptions
    assert await chat.pending() == [call]
    assert await fleet.is_open(chat)
    await chat.approve(call.call_id)
    await chat.resume()
    await fleet.closed(chat)


@pytest.mark.parametrize("meanwhile", ["cancelled", "running"])
async def test_a_timer_resumes_neither_a_cancelled_run_nor_a_decided_one(fleet, meanwhile):
    steps = []
    await fleet.serve(desk(steps.append), run_config=RunConfig(approval_timeout=3))
    chat = fleet.chat()
    [call] = (await chat.send("Refund A100")).interruptions
    stored = Conversation(id=chat.id, store=fleet.store)
    await (stored.cancel() if meanwhile == "cancelled" else stored.approve(call.call_id))
    await fleet.closed(chat)
    assert (await chat.status(), steps) == (meanwhile, ["route", "ask"])


async def test_an_expiry_carries_on_after_an_outage_of_the_model(fleet, monkeypatch):
    monkeypatch.setattr(workflow, "SNOOZE_SECONDS", 0.1)
    errors = [ConnectionError("Down.")]

    def note(step):
        if step == "answer" and errors:
            raise errors.pop()

    await fleet.serve(desk(note), run_config=RunConfig(approval_timeout=0))
    chat = fleet.chat(attempts=1)
    await chat.send("Refund A100")
    await fleet.closed(chat)
    assert (await chat.status(), errors) == ("idle", [])


async def test_commands_as_version_1_sent_them_are_carried_out(fleet):
    await fleet.serve(desk(print))
    chat = fleet.chat()

    async def call(method, **keywords):
        command = {"conversation_id": chat.id, "method": method, "keywords": keywords}
        command |= {"attempts": 1, "heartbeat_timeout": 15}
        return (await chat._offer(command, method))["value"]

    await call("send", message="Refund A100", message_id="m1")
    [waiting] = await call("pending")
    await call("approve", call_id=waiting["call_id"], by=None, arguments=None, always=False)
    assert (await call("resume"))["final_output"] == "Done. Refunded 40."


@pytest.mark.parametrize("error", [StoreError("Down."), UserError("Wrong.")])
async def test_an_expiry_is_tried_again_later_only_if_its_fault_may_pass(fleet, monkeypatch, error):
    monkeypatch.setattr(workflow, "SNOOZE_SECONDS", 0.1)
    triage, errors = desk(print), [error, error]

    class Failing(Conversation):
        async def resume(self, **options):
            if errors:
                raise errors.pop()
            return await super().resume(**options)

    config = RunConfig(approval_timeout=0)
    await fleet.start(lambda id: Failing(triage, id, store=fleet.store, run_config=config))
    chat = fleet.chat(attempts=1)
    await chat.send("Refund A100")
    await fleet.closed(chat)
    expected = ("idle", 0) if isinstance(error, StoreError) else ("paused", 1)
    assert (await chat.status(), len(errors)) == expected


async def test_the_timer_survives_continue_as_new(fleet, monkeypatch):
    monkeypatch.setattr(workflow, "COMMANDS_PER_RUN", 1)
    await fleet.serve(desk(print), run_config=RunConfig(approval_timeout=3))
    chat = fleet.chat()
    await chat.send("Refund A100")
    await fleet.closed(chat)
    [first, *_] = (await fleet.workflow(chat).fetch_history()).events
    assert first.workflow_execution_started_event_attributes.continued_execution_run_id
    assert await chat.status() == "idle"


@pytest.mark.parametrize("text", ["Hello", "Refund"], ids=["closing", "continuing as new"])
async def test_no_command_is_lost_or_repeated_between_runs(fleet, monkeypatch, text):
    monkeypatch.setattr(workflow, "COMMANDS_PER_RUN", 4)
    triage = desk(print)
    await fleet.serve(triage, run_config=RunConfig(approval_timeout=3600))
    chat = fleet.chat()
    await chat.send("Refund A100")
    messages = [f"{text} {number}" for number in range(24)]
    await asyncio.gather(*map(chat.send, messages))
    await chat.send("Bye")
    history = await Conversation(triage, chat.id, store=fleet.store).history()
    said = [item["content"] for item in history if item.get("role") == "user"]
    assert sorted(said[1:-1]) == sorted(messages)


async def test_a_refused_command_leaves_no_error_for_the_loop_to_log(fleet):
    elsewhere = Client(fleet.client.service_client, namespace="no-such-namespace")
    loop, logged = asyncio.get_running_loop(), []
    before = loop.get_exception_handler()
    loop.set_exception_handler(lambda _, context: logged.append(context["message"]))
    try:
        with pytest.raises(RPCError, match="not found"):
            await TemporalConversation(elsewhere, "c", task_queue="q").send("Hello")
        await asyncio.sleep(0)
        gc.collect()
    finally:
        loop.set_exception_handler(before)
    assert logged == []


async def test_each_of_a_crowd_gets_its_own_answer(fleet):
    await fleet.serve(Agent("Echo", model=FunctionModel(lambda r: [*r.history][-1].text)))
    messages = [str(number) for number in range(30)]  # Temporal lets 10 wait in one workflow.
    results = await asyncio.gather(*map(fleet.chat().send, messages))
    assert [result.final_output for result in results] == messages
