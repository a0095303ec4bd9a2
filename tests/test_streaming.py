import asyncio
from contextlib import aclosing, suppress

import pytest
from openai.types.responses import ResponseTextDeltaEvent

from agents import (
    Agent,
    ModelRetrySettings,
    ModelSettings,
    Runner,
    UnresolvedToolCallError,
    UserError,
    function_tool,
    retry_policies,
)
from agents.testing import FunctionModel
from tests.support.scripted import call, events_of, scripted, text_of
from tests.support.wire import say


def outline(events):
    names = [
        getattr(e, "name", None) or getattr(e, "new_agent", None) or e.data.type for e in events
    ]
    names = [name.name if isinstance(name, Agent) else name for name in names]
    return [name for name in names if name == "response.completed" or "." not in name]


async def test_event_order(bank):
    reply = [call("pay", {"to": "x"}), call("transfer_to_b")]
    a = scripted("a", reply, tools=[bank.tool()], handoffs=[scripted("b", "Hello there")])
    result = Runner.run_streamed(a, "hi")
    assert (result.current_agent, result.new_items, result.is_complete) == (a, [], False)
    events = await events_of(result)
    assert " ".join(outline(events)) == (
        "a response.completed tool_called handoff_requested tool_output handoff_occured "
        "b response.completed message_output_created"
    )
    assert any(isinstance(getattr(e, "data", None), ResponseTextDeltaEvent) for e in events)
    assert (text_of(events), result.final_output) == ("Hello there", "Hello there")
    assert (result.current_agent.name, result.current_turn, result.is_complete) == ("b", 2, True)


async def test_a_typed_output_is_announced_as_a_message():
    script = [call("final_output", {"response": value}) for value in ("x", 1)]
    events = await events_of(Runner.run_streamed(scripted("a", *script, output_type=int), "hi"))
    assert outline(events)[-2:] == ["response.completed", "message_output_created"]
    assert "tool_called" not in outline(events)


async def test_an_error_comes_after_the_events_before_it(bank):
    agent = scripted("a", call("pay", {"to": "x"}), KeyError("down"), tools=[bank.tool()])
    result = Runner.run_streamed(agent, "hi")
    await asyncio.wait([result.run_loop_task])
    events = []
    with pytest.raises(KeyError) as failed:
        async for event in result.stream_events():
            events.append(event)
    assert outline(events)[-1] == "tool_output"
    assert len(failed.value.run_data.new_items) == len(result.new_items) == 2


def hanging():
    async def hang(request):
        await asyncio.Future()

    return Agent("a", model=FunctionModel(hang))


@pytest.mark.parametrize("how", ["close", "cancel", "cancel the reader", "cancel at once"])
async def test_stopping_leaves_no_task(how):
    before = asyncio.all_tasks()
    result = Runner.run_streamed(hanging(), "hi")
    if how == "close":
        async with aclosing(result.stream_events()) as events:
            await anext(events)
    elif how == "cancel the reader":
        reader = asyncio.create_task(events_of(result))
        await asyncio.sleep(0.01)
        reader.cancel()
        await asyncio.wait([reader])
    else:
        if how == "cancel at once":
            result.cancel()
        async for _ in result.stream_events():
            result.cancel()
    assert (result.is_complete, result.final_output) == (True, None)
    assert asyncio.all_tasks() <= before


async def test_cancel_after_turn_finishes_its_calls_and_can_be_resumed(bank):
    async def reply(request):
        await asyncio.sleep(0.01)
        return "ok" if bank.paid else call("pay", {"to": "x"})

    agent = Agent("a", model=FunctionModel(reply), tools=[bank.tool()])
    result = Runner.run_streamed(agent, "hi")
    async with aclosing(result.stream_events()) as events:
        await anext(events)
        result.cancel("after_turn")
    assert (bank.paid, result.final_output) == (["x"], None)
    assert (await Runner.run(agent, result.to_state())).final_output == "ok"


@pytest.mark.parametrize("stops", [True, False])
async def test_a_state_of_a_live_run_does_not_repeat_its_call(bank, stops):
    async def wait_for_the_reader(*_):
        await may_go_on.wait()
        return False

    may_go_on = asyncio.Event()
    tools = [bank.tool(needs_approval=wait_for_the_reader)]
    agent = scripted("a", call("pay", {"to": "x"}), "ok", "ok", tools=tools)
    result = Runner.run_streamed(agent, "hi")
    async for event in result.stream_events():
        if getattr(event, "name", "") == "tool_called":
            if stops:
                result.cancel("after_turn")
            early = result.to_state()
            may_go_on.set()
    with pytest.raises(UnresolvedToolCallError):
        await Runner.run(agent, early)
    assert (await Runner.run(agent, result.to_state())).final_output == "ok"
    assert bank.paid == ["x"]


async def test_a_stream_started_in_one_task_is_read_in_another():
    async def start():
        return Runner.run_streamed(scripted("a", "ok"), "hi")

    result = await asyncio.create_task(start())
    assert text_of(await asyncio.create_task(events_of(result))) == "ok"


async def test_text_is_never_shown_twice_without_an_event_that_says_so(wire):
    wire.script(say("one two three", cut=3), say("one two three"))
    policy = retry_policies.network_error()
    retry = ModelRetrySettings(max_retries=1, backoff={"initial_delay": 0}, policy=policy)
    agent = Agent("a", model=wire.model(), model_settings=ModelSettings(retry=retry))
    events = await events_of(Runner.run_streamed(agent, "hi"))
    at = [event.type for event in events].index("reply_restarted_stream_event")
    assert (text_of(events[:at]), text_of(events[at:])) == ("one two ", "one two three")


def test_streaming_needs_a_loop():
    with pytest.raises(UserError, match="async function"):
        Runner.run_streamed(scripted("a"), "hi")


def slow_reporter(may_finish):
    @function_tool
    async def report() -> str:
        await may_finish.wait()
        return "ready"

    return scripted("a", call("report"), "Here it is.", tools=[report])


async def test_a_keep_alive_loop_that_cancels_its_wait_is_told_that_it_stopped_the_run():
    events = Runner.run_streamed(slow_reporter(asyncio.Event()), "go").stream_events()
    with pytest.raises(UserError, match=r"use asyncio\.wait"):
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(anext(events), 0.05)


async def test_the_keep_alive_loop_that_the_error_suggests_gets_the_answer():
    result = Runner.run_streamed(slow_reporter(may_finish := asyncio.Event()), "go")
    events = result.stream_events()
    while True:
        step = asyncio.ensure_future(anext(events, None))
        while not (await asyncio.wait([step], timeout=0.05))[0]:
            may_finish.set()
        if step.result() is None:
            break
    assert result.final_output == "Here it is."
