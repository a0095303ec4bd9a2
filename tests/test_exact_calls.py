"""A tool runs as it was asked for and approved: once, in order, and by the agent that was meant."""

import asyncio

import pytest

from agents import (
    Agent,
    Conversation,
    Runner,
    RunState,
    ToolContext,
    UserError,
    function_tool,
    handoff,
)
from agents.patterns import Pipeline, Refine, Verdict
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from tests.support import wire as replies
from tests.support.scripted import Bank, call, scripted


def pays_once(request):
    has_paid = getattr(list(request.history)[-1], "output", "") == "paid x"
    return "done" if has_paid else call("pay", {"to": "x"})


def payer(bank, name="billing", **fields):
    return Agent(
        name, model=FunctionModel(pays_once), tools=[bank.tool(needs_approval=True)], **fields
    )


async def test_a_rule_that_returns_none_runs_nothing(bank):
    tool = bank.tool(needs_approval=lambda context, arguments, id: {"y": True}.get(arguments["to"]))
    with pytest.raises(UserError, match="rule of pay returned None"):
        await Runner.run(scripted("a", call("pay", {"to": "x"}), tools=[tool]), "hi")
    assert bank.paid == []


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    ("id", "arguments", "paid"),
    [("c", '{"to":  "x"}', ["x"]), ("d", {"to": "x"}, ["x", "x"]), ("c", {"to": "y"}, ["x", "y"])],
)
async def test_one_call_sent_twice_runs_once(wire, bank, api, id, arguments, paid):
    calls = replies.call("pay", {"to": "x"}, id="c"), replies.call("pay", arguments, id=id)
    wire.script(replies.together(*calls), replies.say("ok"))
    await Runner.run(Agent("a", model=wire.model(api=api), tools=[bank.tool()]), "hi")
    assert bank.paid == paid


async def test_without_parallel_calls_each_waits_for_the_one_before_and_its_approval():
    done = []

    @function_tool(needs_approval=lambda context, arguments, id: arguments["ticks"] == 5)
    async def work(ticks: int) -> None:
        for _ in range(ticks):
            await asyncio.sleep(0)
        done.append(ticks)

    calls = [call("work", {"ticks": ticks}) for ticks in (50, 5, 0)]
    agent = scripted("a", calls, "ok", tools=[work], model_settings={"parallel_tool_calls": False})
    state = await RunState.from_json(agent, (await Runner.run(agent, "hi")).to_state().to_json())
    assert done == [50]
    state.approve(state.get_interruptions()[0])
    await Runner.run(agent, state)
    assert done == [50, 5, 0]


class Regions:
    def __init__(self, told_by):
        self.banks, self.store, self.told_by = {"eu": Bank(), "us": Bank()}, MemoryStore(), told_by

    def chat(self, *regions, **options):
        ways = [
            handoff(
                payer(self.banks[name], instructions=name if self.told_by == "prompt" else None),
                tool_name_override=f"to_{name}" if self.told_by == "tool" else "to_eu",
                is_enabled=name == "eu",
            )
            for name in regions
        ]
        triage = scripted("triage", call("to_eu"), handoffs=ways)
        return Conversation(triage, "c", store=self.store, **options)

    async def approve_in(self, chat):
        for waiting in await chat.pending():
            await chat.approve(waiting.call_id)
        await chat.resume()
        return [name for name, bank in self.banks.items() if bank.paid]


@pytest.mark.parametrize(
    ("told_by", "before", "after"),
    [
        ("tool", "eu us", "us eu"),
        ("tool", "us eu", "eu us"),
        ("tool", "us eu", "eu"),
        ("tool", "eu", "us eu"),
        ("prompt", "eu us", "us eu"),
    ],
)
async def test_a_deploy_does_not_give_an_approved_call_to_a_namesake(told_by, before, after):
    regions = Regions(told_by)
    await regions.chat(*before.split()).send("hi")
    assert await regions.approve_in(regions.chat(*after.split())) == ["eu"]


@pytest.mark.parametrize(("told_by", "after"), [("tool", "us"), ("nothing", "us eu")])
async def test_a_namesake_that_is_gone_or_cannot_be_told_apart_is_asked_for(told_by, after):
    regions = Regions(told_by)
    await regions.chat("eu", "us").send("hi")
    with pytest.raises(UserError, match="one of several agents of that name"):
        await regions.approve_in(regions.chat(*after.split()))
    aliases = {"billing": payer(regions.banks["eu"])}
    assert await regions.approve_in(regions.chat(*after.split(), aliases=aliases)) == ["eu"]


async def test_namesakes_used_as_tools_keep_their_calls_when_reordered():
    banks, store = {"eu": Bank(), "us": Bank()}, MemoryStore()

    def chat(names, *script):
        tools = [payer(banks[name]).as_tool(name) for name in names]
        return Conversation(scripted("a", *script, tools=tools), "c", store=store)

    (waiting,) = (await chat(["eu", "us"], call("eu", {"input": "go"})).send("hi")).interruptions
    await (later := chat(["us", "eu"], "ok")).approve(waiting.call_id)
    await later.resume()
    assert (banks["eu"].paid, banks["us"].paid) == (["x"], [])


async def test_a_pipelines_namesakes_cannot_swap_in_mid_run(bank):
    steps, store = [payer(bank, instructions=name) for name in ("eu", "us")], MemoryStore()
    (waiting,) = (
        await Conversation(Pipeline("p", steps=steps), "c", store=store).send("hi")
    ).interruptions
    await (later := Conversation(Pipeline("p", steps=steps[::-1]), "c", store=store)).approve(
        waiting.call_id
    )
    with pytest.raises(UserError, match="in another order"):
        await later.resume()
    assert bank.paid == []


def by_a_tools_code(agents):
    @function_tool(idempotent=True)
    async def both(context: ToolContext) -> None:
        for agent in agents:
            await context.run(agent, "go")

    return scripted("a", call("both"), "ok", tools=[both])


@pytest.mark.parametrize(
    "team",
    [
        lambda agents: Pipeline("p", steps=agents),
        by_a_tools_code,
        lambda agents: scripted(
            "a",
            [call("one", {"input": "go"}), call("two", {"input": "go"})],
            tools=[agents[0].as_tool("one"), agents[1].as_tool("two")],
        ),
    ],
)
async def test_always_does_not_reach_a_namesake(team):
    first, second = Bank(), Bank()
    chat = Conversation(team([payer(first), payer(second)]))
    await chat.approve((await chat.send("hi")).interruptions[0].call_id, always=True)
    assert (await chat.resume()).interruptions
    assert (first.paid, second.paid) == (["x"], [])


async def test_always_holds_for_one_agent_wherever_a_pattern_runs_it(bank):
    verdicts = iter([False, True])
    chat = Conversation(
        Refine("r", writer=payer(bank), judge=lambda _: Verdict(passed=next(verdicts)))
    )
    await chat.approve((await chat.send("hi")).interruptions[0].call_id, always=True)
    assert ((await chat.resume()).final_output, bank.paid) == ("done", ["x", "x"])
