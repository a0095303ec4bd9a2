"""Faults that pass are tried again. The others reach the client at once."""

import asyncio
import time
from datetime import timedelta

import pytest

from agents import (
    Agent,
    AgentsException,
    Budget,
    BudgetExceededError,
    Conversation,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    MaxTurnsExceeded,
    RunConfig,
    StoreError,
    UnresolvedToolCallError,
    UserError,
    function_tool,
    input_guardrail,
)
from agents.temporal import WorkerError
from agents.testing import ScriptedModel, function_call

pytestmark = [pytest.mark.temporal, pytest.mark.postgres]


class Counted:
    """Opens conversations, once for each attempt."""

    def __init__(self, agent, store):
        self.agent, self.store, self.attempts = agent, store, 0

    def __call__(self, id):
        self.attempts += 1
        return Conversation(self.agent, id, store=self.store)


async def counted(fleet, agent):
    await fleet.start(opener := Counted(agent, fleet.store))
    return opener


def provider_error(status):
    return {"status": status, "message": "No luck.", "headers": {"retry-after-ms": "1"}}


async def test_a_provider_outage_is_ridden_out_without_repeating_the_tool(fleet, wire):
    refunds = []

    @function_tool
    def refund() -> str:
        refunds.append(1)
        return "ok"

    # The client library makes three tries of its own.
    wire.script(
        {"calls": [{"name": "refund", "arguments": "{}"}]},
        *[provider_error(503)] * 3,
        {"text": "Refunded."},
    )
    opener = await counted(fleet, Agent("Billing", model=wire.model(), tools=[refund]))
    assert (await fleet.chat().send("Refund")).final_output == "Refunded."
    assert (opener.attempts, refunds) == (2, [1])
    assert [m["role"] for m in wire.requests()[-1]["messages"]] == ["user", "assistant", "tool"]


async def test_a_bad_key_is_not_tried_again(fleet, wire):
    wire.script(provider_error(401), {"text": "Hello."})
    opener = await counted(fleet, Agent("Clerk", model=wire.model()))
    with pytest.raises(WorkerError, match=r"AuthenticationError: .*No luck") as raised:
        await fleet.chat().send("Hello")
    assert (raised.value.type, opener.attempts) == ("AuthenticationError", 1)
    assert (await fleet.chat().resume()).final_output == "Hello."


async def test_an_error_with_half_an_emoji_is_final_too(fleet):
    opener = await counted(fleet, Agent("Clerk", model=ScriptedModel([ValueError("No \ud83d")])))
    with pytest.raises(WorkerError, match=r"ValueError: No \?"):
        await fleet.chat().send("Hello")
    assert opener.attempts == 1


async def test_a_store_error_reaches_the_client_once_the_attempts_are_spent(fleet):
    await fleet.store.close()
    opener = await counted(fleet, Agent("Clerk", model=ScriptedModel()))
    with pytest.raises(StoreError, match="is closed"):
        await fleet.chat(attempts=2).send("Hello")
    assert opener.attempts == 2
    with pytest.raises(StoreError, match="is closed"):
        await fleet.chat(attempts=2).status()
    assert opener.attempts == 4


async def test_a_run_fails_only_with_its_last_attempt(fleet):
    await fleet.serve(Agent("Clerk", model=ScriptedModel([ConnectionError("Down.")] * 2)))
    chat = fleet.chat(attempts=2)
    with pytest.raises(WorkerError, match="Down"):
        await chat.send("Hello")
    events = Conversation(id=chat.id, store=fleet.store).events(follow=False)
    assert [e.data["status"] async for e in events if e.type == "status"] == ["running", "failed"]


@pytest.mark.parametrize("method", ["send", "resume"])
async def test_a_retry_does_not_resume_a_run_that_failed_for_good(fleet, method):
    class Unheard(Conversation):
        """Its failure is recorded, but Temporal is told of a fault that may pass."""

        async def _recording(self, call):
            try:
                return await call
            except ValueError:
                raise ConnectionError from None

        async def send(self, *args, **keywords):
            return await self._recording(super().send(*args, **keywords))

        async def resume(self, **keywords):
            return await self._recording(super().resume(**keywords))

    agent = Agent(
        "A", model=ScriptedModel([ValueError("Bad."), ValueError("Bad."), "All is well."])
    )
    await fleet.start(lambda id: Unheard(agent, id, store=fleet.store))
    chat = fleet.chat()
    with pytest.raises(ValueError, match="Bad"):
        await Conversation(agent, chat.id, store=fleet.store).send("Hello")
    with pytest.raises(AgentsException, match="ValueError: Bad"):
        await (chat.send("Again") if method == "send" else chat.resume())
    assert await chat.status() == "failed"
    assert (await chat.resume()).final_output == "All is well."


async def test_a_tripwire_comes_back_as_itself(fleet):
    @input_guardrail(run_in_parallel=False)
    def on_topic(context, agent, input):
        return GuardrailFunctionOutput({"topic": "maths"}, tripwire_triggered=True)

    opener = await counted(fleet, Agent("A", model=ScriptedModel(), input_guardrails=[on_topic]))
    with pytest.raises(InputGuardrailTripwireTriggered, match="on_topic") as raised:
        await fleet.chat().send("2 + 2?")
    assert raised.value.guardrail_result.output.output_info == {"topic": "maths"}
    assert opener.attempts == 1


async def test_max_turns_is_final_until_the_client_allows_more(fleet):
    model = ScriptedModel([function_call("missing"), "Sorry."])
    opener = await counted(fleet, Agent("Clerk", model=model))
    with pytest.raises(MaxTurnsExceeded):
        await fleet.chat().send("Hello", max_turns=1)
    assert opener.attempts == 1
    assert (await fleet.chat().resume(max_turns=2)).final_output == "Sorry."


async def test_a_spent_budget_comes_back_with_its_figures(fleet, wire):
    budget = Budget(tokens=10, per="conversation")
    await fleet.serve(Agent("Clerk", model=wire.model()), run_config=RunConfig(budgets=[budget]))
    await fleet.chat().send("Hello")
    with pytest.raises(BudgetExceededError) as raised:
        await fleet.chat().send("More")
    assert (raised.value.budget, raised.value.limit, raised.value.spent) == (budget, "tokens", 15)


async def test_a_retry_does_not_hide_a_tool_that_ended_the_run(fleet):
    @function_tool(failure_error_function=None)
    def pay() -> str:
        raise ConnectionError("The bank is down.")

    model = ScriptedModel([function_call("pay"), "All is well."])
    await fleet.serve(Agent("Clerk", model=model, tools=[pay]))
    with pytest.raises(UserError, match="The bank is down"):
        await fleet.chat().send("Pay")


def waiting_agent(wait):
    @function_tool
    async def pay() -> str:
        await wait()
        return "Paid."

    return Agent("Clerk", model=ScriptedModel([function_call("pay"), "Done."]), tools=[pay])


async def test_heartbeats_keep_a_slow_tool_alive(fleet):
    await fleet.serve(waiting_agent(lambda: asyncio.sleep(5)))
    chat = fleet.chat(attempts=1, heartbeat_timeout=4)
    assert (await chat.send("Pay")).final_output == "Done."


async def test_an_attempt_that_temporal_gives_up_on_still_finishes_its_call(fleet):
    async def block_the_loop_then_carry_on():
        time.sleep(2.5)
        await asyncio.sleep(2)

    opener = await counted(fleet, waiting_agent(block_the_loop_then_carry_on))
    assert (await fleet.chat(heartbeat_timeout=1).send("Pay")).final_output == "Done."
    assert opener.attempts > 1


@pytest.mark.parametrize("patience", [60, 0])
async def test_a_worker_that_is_shut_down_finishes_its_call_if_given_time(fleet, patience):
    started = asyncio.Event()

    async def wait():
        started.set()
        await asyncio.sleep(1 if patience else 60)

    opener = Counted(waiting_agent(wait), fleet.store)
    async with fleet.worker(opener, graceful_shutdown_timeout=timedelta(seconds=patience)):
        sending = asyncio.create_task(fleet.chat().send("Pay"))
        await started.wait()
    stored = Conversation(id="customer-7", store=fleet.store)
    assert await stored.status() == ("idle" if patience else "running")
    await fleet.start(opener)
    if not patience:
        with pytest.raises(UnresolvedToolCallError):
            await sending
        sending = fleet.chat().resume(resolve="skip")
    assert (await sending).final_output == "Done."


async def test_cancelling_the_workflow_stops_the_run_and_leaves_it_resolvable(fleet):
    started = asyncio.Event()

    async def hang():
        started.set()
        await asyncio.Event().wait()

    await fleet.serve(waiting_agent(hang))
    chat = fleet.chat(heartbeat_timeout=4)
    sending = asyncio.create_task(chat.send("Pay"))
    await started.wait()
    await fleet.workflow(chat).cancel()
    with pytest.raises(WorkerError, match="cancelled") as raised:
        await sending
    assert (raised.value.code, await chat.status()) == ("cancelled", "cancelled")
    assert [call.name for call in await chat.unresolved()] == ["pay"]
    assert (await chat.resume(resolve="skip")).final_output is None
    assert (await chat.resume()).final_output == "Done."
