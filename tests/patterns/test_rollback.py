"""A transaction rolls back however it ends, and each undo gets what its call returned."""

import asyncio
from dataclasses import dataclass

import pytest

from agents import (
    Budget,
    Capability,
    Conversation,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    ToolContext,
    function_tool,
)
from agents.patterns import (
    END,
    AgentNode,
    Pipeline,
    Swarm,
    Transaction,
    TransactionFailed,
    Workflow,
)
from agents.stores import MemoryStore
from tests.support.scripted import Gate, call, events_of, results_seen, scripted, seen, trips_on

NO_SECRET = [OutputGuardrail(trips_on("s3cret"))]
PAY = call("pay", {"to": "x"})


class Seats:
    def __init__(self, bank):
        self.bank, self.held, self.released = bank, [], []

    def clerk(self, *script, size=0, terminal=False, **fields):
        def release(context, seat):
            self.held.remove(seat["seat"])
            self.released.append(seat)

        @function_tool(undo=release, terminal=terminal)
        def reserve() -> dict:
            self.held.append("F12")
            return {"seat": "F12", "ticket": "s3cret" * size}

        @function_tool
        async def hang() -> None:
            await asyncio.Future()

        tools = [reserve, hang, self.bank.tool(needs_approval=True)]
        return scripted("clerk", call("reserve"), *script, tools=tools, **fields)


@pytest.fixture
def seats(bank):
    return Seats(bank)


def in_a_tool(sale, **options):
    @function_tool(**options)
    async def sell(context: ToolContext) -> str:
        return (await context.run(sale, "go")).final_output

    return scripted("a", call("sell"), "ok", tools=[sell])


@pytest.mark.parametrize(
    "around",
    [
        lambda sale: sale,
        lambda sale: Transaction("outer", agent=sale),
        lambda sale: Pipeline("p", steps=[str.strip, sale]),
        lambda sale: Swarm("p", members=[str.upper, sale]),
        lambda sale: scripted("a", call("sale", {"input": "go"}), "ok", tools=[sale.as_tool()]),
        lambda sale: in_a_tool(sale, idempotent=True),
    ],
)
async def test_a_new_message_rolls_back_a_paused_transaction_in_any_process(seats, around):
    team, store = around(Transaction("sale", agent=seats.clerk(PAY, "Hello again."))), MemoryStore()
    assert (await Conversation(team, "c", store=store).send("One seat")).interruptions
    await (chat := Conversation(team, "c", store=store)).send("Never mind")
    await chat.cancel()  # One that a model called as a tool outlives the message.
    assert (seats.held, len(seats.released), seats.bank.paid) == ([], 1, [])
    assert "Undone: reserve." in repr(await chat.history())
    assert await chat.pending() == []


@pytest.mark.parametrize("holder", ["transaction", "run"])
async def test_a_blocked_output_rolls_it_back(seats, holder):
    own, shared = (NO_SECRET, []) if holder == "transaction" else ([], NO_SECRET)
    sale = Transaction("sale", agent=seats.clerk("s3cret"), output_guardrails=own)
    with pytest.raises(OutputGuardrailTripwireTriggered) as blocked:
        await Runner.run(sale, "go", run_config=RunConfig(output_guardrails=shared))
    assert (seats.held, [each.name for each in blocked.value.__cause__.undone]) == ([], ["reserve"])


async def test_a_terminal_result_that_is_blocked_is_undone(seats):
    clerk = seats.clerk(size=1, terminal=True, output_guardrails=NO_SECRET)
    with pytest.raises(TransactionFailed, match="Undone: reserve"):
        await Runner.run(Transaction("sale", agent=clerk), "go")
    assert seats.held == []


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("is_idempotent", [False, True])
@pytest.mark.parametrize("around", [lambda sale: sale, lambda sale: Pipeline("p", steps=[sale])])
async def test_cancelling_a_run_in_memory_rolls_it_back(
    seats, around, is_idempotent, is_streamed, caplog
):
    gate, clerk = Gate(), seats.clerk(call("wait"))
    clerk.tools.append(gate.tool(idempotent=is_idempotent))
    team = around(Transaction("sale", agent=clerk))
    stream = Runner.run_streamed(team, "go") if is_streamed else None
    task = asyncio.create_task(events_of(stream) if stream else Runner.run(team, "go"))
    await gate.reached()
    assert seats.held == ["F12"]
    (stream or task).cancel()
    await asyncio.wait([task])
    assert (seats.held, len(seats.released), task.cancelled()) == ([], 1, not is_streamed)
    assert "Undone: reserve." in caplog.text


@pytest.mark.slow
async def test_a_timeout_around_it_rolls_it_back(seats):
    agent = in_a_tool(Transaction("sale", agent=seats.clerk(call("hang"))), timeout=2)
    await Runner.run(agent, "go")
    assert (seats.held, len(seats.released)) == ([], 1)
    assert "Undone: reserve. May have taken effect: hang." in results_seen(agent)[0]


async def test_a_spent_budget_does_not_stop_a_rollback(seats):
    sale = Transaction("sale", agent=seats.clerk(RuntimeError("The provider is down.")))
    with pytest.raises(TransactionFailed, match="Undone: reserve"):
        await Runner.run(sale, "go", run_config=RunConfig(budgets=[Budget(tool_calls=2)]))


async def test_a_member_that_is_left_out_has_its_paused_transaction_rolled_back(seats):
    async def fail(text):
        raise ValueError

    pair = Swarm("pair", members=[Transaction("sale", agent=seats.clerk(PAY)), fail])
    result = await Runner.run(Swarm("all", members=[pair, str.upper], on_failure="skip"), "go")
    assert (result.final_output, seats.held, len(seats.released)) == ({"upper": "GO"}, [], 1)


@dataclass
class Order:
    text: str
    done: dict | None = None


async def test_a_rejected_node_has_its_paused_transaction_rolled_back(seats, bank):
    @function_tool(needs_approval=True)
    def confirm(text: str) -> str:
        return text

    both = Swarm("both", members=[Transaction("sale", agent=seats.clerk(PAY)), confirm])
    nodes, edges = {"sell": AgentNode(both, into="done")}, {"sell": END}
    chat = Conversation(
        Workflow(
            "w", state=Order, input="text", nodes=nodes, edges=edges, on_rejected={"sell": END}
        )
    )
    waiting = {each.name: each.call_id for each in (await chat.send("go")).interruptions}
    await chat.reject(waiting["confirm"])
    assert (await chat.resume()).final_output.path == ["sell"]
    assert (seats.held, bank.paid) == ([], [])


async def test_an_undo_gets_the_whole_result_whatever_the_model_was_told(seats):
    class Hides(Capability):
        def on_result(self, context, result):
            return "A seat. " * 10 if context.tool_name == "reserve" else result

    clerk, store = seats.clerk(PAY, size=100), MemoryStore()
    config = RunConfig(max_tool_result_chars=20, capabilities=[Hides()])
    chats = [
        Conversation(Transaction("sale", agent=clerk), "c", store=store, run_config=config)
        for _ in "ab"
    ]
    await chats[1].reject((await chats[0].send("go")).interruptions[0].call_id)
    with pytest.raises(TransactionFailed):
        await chats[1].resume()
    assert seats.released == [{"seat": "F12", "ticket": "s3cret" * 100}]
    assert "s3cret" not in repr([seen(clerk), await chats[1].history()])


async def test_an_undo_has_the_context_of_its_call_even_if_its_tool_is_now_disabled(bank):
    accounts = []
    undo = bank.tool(undo=lambda context, result: accounts.append(context.context["account"]))
    confirm = function_tool(lambda: "ok", name_override="confirm", needs_approval=True)
    clerk = scripted("c", *[PAY, call("confirm")] * 2, "ok", tools=[undo, confirm])
    tool = (sale := Transaction("sale", agent=clerk)).as_tool()
    agent, store = scripted("a", call("sale", {"input": "go"}), "ok", tools=[tool]), MemoryStore()
    await Conversation(agent, "c", store=store, context={"account": 1}).send("go")
    tool.is_enabled = False
    await Conversation(agent, "c", store=store, context={"account": 2}).cancel()
    await Conversation(sale, "d", store=store, context={"account": 3}).send("go")
    await (chat := Conversation(sale, "d", store=store, context={"account": 4})).send("no")
    assert (accounts, chat.context) == ([1, 3], {"account": 4})


@pytest.mark.parametrize("hangs", [False, True])
async def test_cancelling_again_does_not_cut_a_rollback_short(hangs, caplog, monkeypatch):
    monkeypatch.setattr("agents.run.ROLLBACK_SECONDS", 0.01 if hangs else 60)
    gate, undoing, released = Gate(), Gate(), []

    async def release(context, seat):
        released.append(await undoing.reply())

    reserve = function_tool(lambda: "F12", name_override="reserve", undo=release)
    clerk = scripted("clerk", call("reserve"), call("wait"), tools=[reserve, gate.tool()])
    task = asyncio.create_task(Runner.run(Transaction("sale", agent=clerk), "go"))
    await gate.reached()
    task.cancel()
    if not hangs:
        await undoing.reached()
        task.cancel()
        await asyncio.sleep(0)
        undoing.open()
    await asyncio.wait([task])
    assert (task.cancelled(), len(released)) == (True, not hangs)
    assert ("cut off" if hangs else "Undone: reserve") in caplog.text
