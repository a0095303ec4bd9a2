"""What a client can do, and what it gets back."""

import asyncio

import pytest
from pydantic import BaseModel, Field
from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter

from agents import Agent, ApprovalNotPendingError, Conversation, UserError, function_tool
from agents.testing import FunctionModel, ScriptedModel, function_call
from tests.temporal.desk import desk

pytestmark = [pytest.mark.temporal, pytest.mark.postgres]


async def test_a_refund_is_approved_with_other_arguments_from_another_client(fleet):
    steps = []
    triage = desk(steps.append)
    await fleet.serve(triage)

    paused = await fleet.chat().send("Refund A100")
    assert (paused.final_output, paused.last_agent) == (None, "Billing")
    clerk = fleet.chat()
    [call] = await clerk.pending()
    assert paused.interruptions == [call] == await fleet.store.approvals()
    assert await clerk.status() == "paused"

    with pytest.raises(UserError, match="do not fit refund"):
        await clerk.approve(call.call_id, arguments={"amount": "lots"})
    await clerk.approve(call.call_id, by="clerk-1", arguments={"amount": 25})
    with pytest.raises(ApprovalNotPendingError):
        await clerk.approve(call.call_id, by="clerk-1", arguments={"amount": 25})
    result = await clerk.resume()

    assert result.final_output.endswith("Refunded 25.")
    assert (result.interruptions, result.usage.requests) == ([], 3)
    assert await fleet.chat().resume() == result
    assert steps == ["route", "ask", "refund 25", "answer"]
    log = await Conversation(triage, clerk.id, store=fleet.store).export()
    assert [r["by"] for r in log["records"] if r["kind"] == "approval_decided"] == ["clerk-1"]


async def test_a_rejection_reaches_the_model_and_the_specialist_stays(fleet):
    steps = []
    await fleet.serve(desk(steps.append))
    chat = fleet.chat()
    [call] = (await chat.send("Refund A100")).interruptions
    await chat.reject(call.call_id, message="Too late.")
    assert (await chat.resume()).final_output == "Done. Too late."
    result = await chat.send([{"role": "user", "content": "Grüße 👋"}])
    assert result.final_output == "You said: Grüße 👋"
    assert steps == ["route", "ask", "answer"]


async def test_a_double_submit_runs_once(fleet):
    steps = []
    await fleet.serve(desk(steps.append, needs_approval=False))
    sends = [fleet.chat().send("Refund A100", message_id="m1") for _ in range(3)]
    assert {r.final_output for r in await asyncio.gather(*sends)} == {"Done. Refunded 40."}
    assert steps.count("refund 40") == 1


async def test_typed_output_comes_as_plain_data_with_any_converter(fleet):
    class Verdict(BaseModel):
        score: int
        key: str = Field("the-secret", repr=False)

    model = ScriptedModel([function_call("final_output", {"score": 3})])
    fleet.client = Client(**fleet.client.config() | {"data_converter": pydantic_data_converter})
    await fleet.serve(Agent("Judge", model=model, output_type=Verdict))
    assert (await fleet.chat().send("Judge it")).final_output == {"score": 3}


async def test_tool_calls_and_results_stay_out_of_temporals_history(fleet):
    @function_tool
    def look_up(name: str) -> str:
        return "the-secret-result"

    model = ScriptedModel([function_call("look_up", {"name": "the-secret-name"}), "the-answer"])
    await fleet.serve(Agent("Clerk", model=model, tools=[look_up]))
    chat = fleet.chat()
    await chat.send("the-question")
    history = await fleet.workflow(chat).fetch_history()
    kept = b"".join(event.SerializeToString() for event in history.events)
    assert b"the-question" in kept and b"the-answer" in kept
    assert b"the-secret" not in kept


async def test_a_run_outlives_its_client_and_reads_do_not_wait_for_it(fleet):
    started, may_finish = asyncio.Event(), asyncio.Event()

    @function_tool
    async def slow() -> str:
        started.set()
        await may_finish.wait()
        return "ok"

    model = ScriptedModel([function_call("slow"), "Finished."])
    await fleet.serve(Agent("Clerk", model=model, tools=[slow]))
    sending = asyncio.create_task(fleet.chat().send("Go"))
    await started.wait()
    sending.cancel()
    with pytest.raises(asyncio.CancelledError):
        await sending
    assert await fleet.chat().status() == "running"
    may_finish.set()
    assert (await fleet.chat().resume()).final_output == "Finished."


async def test_with_no_worker_a_client_waits_and_can_time_out(fleet):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.3):
            await fleet.chat().send("Hello")
    await fleet.workflow(fleet.chat()).terminate()


async def test_payloads_up_to_the_limit_pass_and_a_larger_result_is_kept_in_the_store(fleet):
    agent = Agent("Writer", model=ScriptedModel(["y" * 249_000] * 10 + ["z" * 251_000]))
    await fleet.serve(agent)
    chat = fleet.chat()
    results = await asyncio.gather(*(chat.send("x" * 249_000) for _ in range(10)))
    assert [len(result.final_output) for result in results] == [249_000] * 10
    with pytest.raises(UserError, match="at most 250,000 go through Temporal"):
        await chat.send("More")
    stored = await Conversation(agent, chat.id, store=fleet.store).resume()
    assert stored.final_output == "z" * 251_000


@pytest.mark.parametrize("mistake", ["no store", "no id", "no conversation"])
async def test_a_worker_that_would_lose_the_conversation_says_so(fleet, mistake):
    agent = Agent("Clerk", model=ScriptedModel())
    openers = {
        "no store": lambda id: Conversation(agent, id),
        "no id": lambda id: Conversation(agent, store=fleet.store),
        "no conversation": lambda id: agent,
    }
    await fleet.start(openers[mistake])
    with pytest.raises(UserError, match=r"must return Conversation\(agent, id, store=store\)"):
        await fleet.chat().send("Hello")


@pytest.mark.parametrize("text", ["", "a\0b", "half an emoji \ud83d"], ids=ascii)
async def test_odd_text_goes_there_and_back(fleet, text):
    await fleet.serve(Agent("Echo", model=FunctionModel(lambda r: f"<{[*r.history][-1].text}>")))
    assert (await fleet.chat("a/b c?é").send(text)).final_output == f"<{text}>"
