"""Undo, approvals for one run, capabilities and streams, where they meet each other."""

from contextlib import suppress
from dataclasses import replace

import pytest
from pydantic import BaseModel

from agents import (
    Budget,
    CallResult,
    Capability,
    Conversation,
    RunConfig,
    Runner,
    StopRun,
    ToolContext,
    function_tool,
)
from agents.exceptions import CannotUndoError, StoreError, UserError
from agents.messages import Message, ToolResult
from agents.patterns import Pipeline
from agents.stores import MemoryStore
from tests.support.scripted import Bank, call, events_of, results_seen, scripted, text_of


def booking():
    done = []

    @function_tool(undo=lambda context, seat: done.append("release"))
    async def reserve() -> str:
        done.append("reserve")
        return "F12"

    return done, reserve


class Shorten(Capability):
    async def on_history(self, turn, item):
        if isinstance(item, ToolResult):
            return replace(item, output="[cut]")
        return Message("assistant", item.text.replace("4111", "****"))


class Card(BaseModel):
    number: str


async def test_a_fork_that_could_not_be_stored_raises():
    class Full(MemoryStore):
        async def _append(self, *args):
            raise StoreError("The disk is full.")

    chat = Conversation(scripted("desk", "Hello"))
    await chat.send("Hi")
    with pytest.raises(StoreError):
        await chat.fork(store=Full())


async def test_on_end_may_change_a_typed_output_in_place():
    class Mask(Capability):
        async def on_end(self, turn, output):
            output.number = "****"
            return output

    reply = '{"number": "4111"}'
    desk = scripted("desk", reply, output_type=Card, output_mode="native", capabilities=[Mask()])
    chat = Conversation(desk)
    first = chat.send_streamed("Hi", message_id="m")
    streamed = text_of(await events_of(first))
    again = await chat.send("Hi", message_id="m")
    assert first.final_output.number == "****"
    assert (again.final_output.number, "4111" in streamed) == ("****", False)


async def test_on_history_does_not_cut_the_final_output_after_a_pause():
    @function_tool(terminal=True)
    async def report() -> str:
        return "The whole report"

    tools = [report, Bank().tool(needs_approval=True)]
    calls = [call("report"), call("pay", {"to": "ann"})]
    desk, store = scripted("desk", calls, tools=tools, capabilities=[Shorten()]), MemoryStore()
    (waiting,) = (await Conversation(desk, id="c", store=store).send("Hi")).interruptions
    chat = Conversation(desk, id="c", store=store)
    await chat.approve(waiting.call_id)
    assert (await chat.resume()).final_output == "The whole report"


async def test_on_history_sees_a_result_given_by_on_call():
    class Cached(Shorten):
        async def on_call(self, turn, call):
            return CallResult("card 4111")

    replies = call("pay", {"to": "ann"}), "Done"
    desk = scripted("desk", *replies, tools=[Bank().tool()], capabilities=[Cached()])
    await Runner.run(desk, "Hi")
    assert results_seen(desk) == ["[cut]"]


async def test_the_runs_on_history_covers_a_patterns_result():
    steps = Pipeline("steps", steps=[scripted("desk", "card 4111")])
    chat = Conversation(steps, run_config=RunConfig(capabilities=[Shorten()]))
    await chat.send("Hi")
    assert "4111" not in str(await chat.history())


async def test_an_answer_that_on_history_edits_is_announced_once():
    result = Runner.run_streamed(scripted("desk", "card 4111", capabilities=[Shorten()]), "Hi")
    names = [getattr(event, "name", "") for event in await events_of(result)]
    assert names.count("message_output_created") == 1


async def test_a_stop_in_on_end_still_meets_the_runs_on_end():
    class Stop(Capability):
        async def on_end(self, turn, output):
            raise StopRun("card 4111")

    class Mask(Capability):
        async def on_end(self, turn, output):
            return output.replace("4111", "****")

    desk = scripted("desk", "Hello", capabilities=[Stop()])
    result = await Runner.run(desk, "Hi", run_config=RunConfig(capabilities=[Mask()]))
    assert result.final_output == "card ****"


async def test_words_that_on_result_will_mask_are_not_streamed():
    class Mask(Capability):
        async def on_result(self, context, result):
            return result.replace("4111", "****")

    tool = scripted("clerk", "card 4111").as_tool("clerk", "Looks it up.")
    replies = call("clerk", {"input": "Go"}), "Done"
    desk = scripted("desk", *replies, tools=[tool], capabilities=[Mask()])
    events = await events_of(Runner.run_streamed(desk, "Hi"))
    assert "4111" not in text_of(e.event for e in events if e.type == "nested_stream_event")


async def test_a_mistyped_name_for_approval_is_refused_on_resume():
    bank, store = Bank(), MemoryStore()
    desk = scripted("desk", OSError(), call("pay", {"to": "ann"}), "Done", tools=[bank.tool()])
    with suppress(OSError):
        await Conversation(desk, id="c", store=store).send("Hi")
    config = RunConfig(needs_approval=["pya"])
    with suppress(UserError):
        await Conversation(desk, id="c", store=store, run_config=config).resume()
    assert not bank.paid


async def test_a_mistyped_name_for_approval_is_refused_in_a_nested_config():
    bank = Bank()
    clerk = scripted("clerk", call("pay", {"to": "ann"}), "Paid", tools=[bank.tool()])
    tool = clerk.as_tool("clerk", "Pays.", run_config=RunConfig(needs_approval=["pya"]))
    with suppress(UserError):
        await Runner.run(scripted("desk", call("clerk", {"input": "Go"}), "Ok", tools=[tool]), "Hi")
    assert not bank.paid


async def test_a_call_inside_one_that_was_undone_is_not_undone_again():
    done, reserve = booking()
    clerk = scripted("clerk", call("reserve"), "Booked", tools=[reserve])
    book = replace(clerk.as_tool("book", "Books."), undo=lambda *_: done.append("cancel"))
    chat = Conversation(scripted("desk", call("book", {"input": "Go"}), "Done", tools=[book]))
    inner, outer = (await chat.send("Hi")).calls
    await chat.undo(outer.call_id)
    with suppress(CannotUndoError):
        await chat.undo(inner.call_id)
    assert done == ["reserve", "cancel"]


async def test_a_spent_budget_does_not_stop_an_undo():
    done, reserve = booking()
    config = RunConfig(budgets=[Budget(tool_calls=1, per="conversation")])
    desk = scripted("desk", call("reserve"), "Done", tools=[reserve])
    chat = Conversation(desk, run_config=config)
    await chat.undo((await chat.send("Hi")).calls[0].call_id)
    assert done == ["reserve", "release"]


async def test_undo_a_call_of_an_agent_that_a_tool_ran():
    done, reserve = booking()
    clerk = scripted("clerk", call("reserve"), "Booked", tools=[reserve])

    @function_tool
    async def book(context: ToolContext) -> str:
        return (await context.run(clerk, "Go")).final_output

    chat = Conversation(scripted("desk", call("book"), "Done", tools=[book]))
    await chat.undo((await chat.send("Hi")).calls[0].call_id)
    assert done == ["reserve", "release"]


async def test_undo_a_call_of_an_agent_that_a_tool_handed_to():
    done, reserve = booking()
    clerk = scripted("clerk", call("reserve"), "Booked", tools=[reserve])

    @function_tool
    async def route():
        return clerk

    chat = Conversation(scripted("desk", call("route"), tools=[route]))
    await chat.undo((await chat.send("Hi")).calls[-1].call_id)
    assert done == ["reserve", "release"]


async def test_undo_a_call_of_a_renamed_agent():
    (done, reserve), store = booking(), MemoryStore()
    old, new = scripted("old", call("reserve"), "Done", tools=[reserve]), scripted("new")
    (booked,) = (await Conversation(old, id="c", store=store).send("Hi")).calls
    chat = Conversation(new := new.clone(tools=[reserve]), "c", store=store, aliases={"old": new})
    await chat.undo(booked.call_id)
    assert done == ["reserve", "release"]


async def test_undo_a_call_by_the_id_that_regenerate_gave():
    done, reserve = booking()
    replies = call("reserve"), "Done", call("reserve"), "Booked"
    chat = Conversation(scripted("desk", *replies, tools=[reserve]))
    await chat.send("Hi")
    await chat.undo((await chat.regenerate()).calls[0].call_id)
    assert done == ["reserve", "release"]


async def test_an_undo_that_worked_is_reported_whatever_on_result_expects():
    class Mask(Capability):
        async def on_result(self, context, result):
            return result.replace("F", "*")

    _, reserve = booking()
    desk = scripted("desk", call("reserve"), "Done", tools=[reserve], capabilities=[Mask()])
    chat = Conversation(desk)
    assert (await chat.undo((await chat.send("Hi")).calls[0].call_id)).undone


async def test_an_undo_leaves_an_approved_call_and_its_answer_to_resume():
    (_, reserve), bank = booking(), Bank()
    replies = call("reserve"), call("pay", {"to": "ann"}), "Paid"
    tools = [reserve, bank.tool(needs_approval=True)]
    chat = Conversation(scripted("desk", *replies, tools=tools))
    paused = await chat.send("Hi")
    await chat.approve(paused.interruptions[0].call_id)
    await chat.undo(paused.calls[0].call_id)
    paid_by_undo = list(bank.paid)
    assert (paid_by_undo, (await chat.resume()).final_output) == ([], "Paid")


async def test_an_undo_leaves_a_failed_run_to_be_answered():
    _, reserve = booking()
    chat = Conversation(scripted("desk", call("reserve"), OSError(), "It is off.", tools=[reserve]))
    with suppress(OSError):
        await chat.send("Hi")
    await chat.undo((await chat.transcript())[1].data["call_id"])
    assert (await chat.resume()).final_output == "It is off."
