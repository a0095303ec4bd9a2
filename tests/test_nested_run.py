import asyncio
from contextlib import suppress

import pytest

from agents import (
    Agent,
    Budget,
    BudgetExceededError,
    Conversation,
    RunConfig,
    Runner,
    RunState,
    ToolContext,
    Usage,
    function_tool,
)
from agents.testing import FunctionModel, ScriptedModel
from tests.support.scripted import call, lines, results_seen, scripted, seen


def clerk(bank, **options):
    """Made inside the tool, so that no other agent knows of it."""

    async def reply(request):
        (asked, *rest) = request.history
        await asyncio.sleep(0.01 * (asked.text == "slow"))
        return f"{asked.text} done" if rest else call("pay", {"to": asked.text})

    return Agent("clerk", model=FunctionModel(reply), tools=[bank.tool(**options)])


def running(program, **options):
    tool = function_tool(program, name_override="work", **{"idempotent": True} | options)
    return scripted("outer", call("work"), "ok", tools=[tool])


def for_x(context, given, call_id):
    return given["to"] == "x"


@pytest.mark.parametrize("style", ["in turn", "gather", "swallow"])
async def test_a_tool_that_runs_agents_pauses_and_repeats_none_of_them(bank, style):
    async def program(context: ToolContext):
        agent, names = clerk(bank, needs_approval=for_x), ["slow", "x"]
        if style == "gather":
            results = await asyncio.gather(*(context.run(agent, name) for name in names))
        else:
            results = []
            with suppress(BaseException if style == "swallow" else ()):
                for name in names:
                    results.append(await context.run(agent, name))
        return [result.final_output for result in results]

    outer = running(program)
    paused = await Runner.run(outer, "hi")
    assert (bank.paid, paused.interruptions[0].agent.tools[0].name) == (["slow"], "pay")
    state = await RunState.from_json(outer, paused.to_state().to_json())
    assert state.get_interruptions()[0].agent.name == "clerk"
    state.approve(state.get_interruptions()[0])
    result = await Runner.run(outer, state)
    assert (bank.paid, results_seen(outer)) == (["slow", "x"], ['["slow done", "x done"]'])
    assert result.usage.requests == 6
    assert [(c.agent, c.name, c.arguments, c.status) for c in result.calls] == [
        ("clerk", "pay", {"to": "slow"}, "ok"),
        ("clerk", "pay", {"to": "x"}, "ok"),
        ("outer", "work", {}, "ok"),
    ]


async def test_only_an_idempotent_tool_can_pause(bank, caplog):
    async def program(context: ToolContext):
        await context.run(clerk(bank, needs_approval=True), "x")

    assert not (await Runner.run(running(program, idempotent=False), "hi")).interruptions
    assert "idempotent=True" in caplog.text


@pytest.mark.parametrize(("key", "paid"), [(None, []), ("payment", ["1"])])
async def test_an_input_that_changes_between_entries_never_starts_a_second_run(bank, key, paid):
    entries = []

    async def program(context: ToolContext):
        entries.append(1)
        await context.run(clerk(bank, needs_approval=True), str(len(entries)), key=key)

    chat = Conversation(running(program))
    await chat.approve((await chat.send("hi")).interruptions[0].call_id)
    await chat.resume()
    assert bank.paid == paid


async def test_a_tool_cannot_swallow_its_callers_budget(bank):
    async def program(context: ToolContext):
        with suppress(Exception):
            await context.run(clerk(bank), "x")

    outer = running(program)
    with pytest.raises(BudgetExceededError) as spent:
        await Runner.run(outer, "hi", run_config=RunConfig(budgets=[Budget(tool_calls=1)]))
    await Runner.run(outer, spent.value.run_data.to_state())
    assert bank.paid == ["x"]


async def test_a_fatal_failure_leaves_an_idempotent_call_to_be_tried_again(bank):
    flaky = scripted("flaky", OSError("down"), "up")

    async def program(context: ToolContext):
        await context.run(clerk(bank), "x")
        return (await context.run(flaky, "go")).final_output

    chat = Conversation(outer := running(program, failure_error_function=None))
    with pytest.raises(Exception, match="down"):
        await chat.send("hi")
    await chat.resume()
    assert (bank.paid, results_seen(outer)) == (["x"], ["up"])


async def test_cancelling_reaches_runs_in_tasks_of_the_tools_own():
    began, kept = asyncio.Event(), []

    async def hang(request):
        began.set()
        await asyncio.Future()

    async def program(context: ToolContext):
        kept.append(asyncio.create_task(context.run(Agent("a", model=FunctionModel(hang)), "go")))
        await asyncio.Future()

    task = asyncio.create_task(Runner.run(running(program), "hi"))
    await began.wait()
    task.cancel()
    await asyncio.wait([task])
    assert kept[0].cancelled()


HISTORY = [{"role": "user", "content": text} for text in ("one", "two")]


@pytest.mark.parametrize(
    ("sees", "earlier"),
    [
        ("task", []),
        ("history", ["user: one", "user: two"]),
        (lambda items: items[-1:], ["user: two"]),
    ],
)
async def test_what_a_sub_agent_sees(sees, earlier):
    inner = scripted("inner", "done")
    outer = scripted(
        "outer", call("inner", {"input": "go"}), "ok", tools=[inner.as_tool(sees=sees)]
    )
    await Runner.run(outer, HISTORY)
    assert seen(inner) == [*earlier, "user: go"]


@pytest.mark.parametrize(
    ("wanted", "copied"), [(False, False), (True, True), (lambda c: False, False)]
)
async def test_a_sub_agent_can_copy_back_what_it_found(bank, wanted, copied):
    tool = clerk(bank).as_tool(copy_back=wanted)
    outer = scripted("outer", call("clerk", {"input": "x"}), "ok", tools=[tool])
    await Runner.run(outer, "hi")
    told = lines(outer.model.requests[-1].history)[-1]
    assert ("x done" in told, "paid x" in told) == (True, copied)


async def test_a_separate_run_that_spends_the_same_budget_is_only_a_failed_tool():
    config = RunConfig(budgets=[Budget(tokens=100)])
    costly = Usage(requests=1, total_tokens=200)

    @function_tool(failure_error_function=None)
    async def look() -> None:
        model = ScriptedModel([call("nothing")], default_usage=costly)
        await Runner.run(Agent("separate", model=model), "go", run_config=config)

    inner = scripted("inner", call("look"), tools=[look]).as_tool()
    outer = scripted("outer", call("inner", {"input": "go"}), "carried on", tools=[inner])
    assert (await Runner.run(outer, "go", run_config=config)).final_output == "carried on"
