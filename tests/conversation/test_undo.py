"""Undoing a call or a transaction after it has finished."""

import asyncio

import pytest

from agents import Conversation, RunConfig, UnresolvedToolCallError, function_tool
from agents.exceptions import CannotUndoError
from agents.patterns import Pipeline, Transaction
from agents.timeline import timeline
from tests.support.scripted import Gate, call, scripted, seen


class Shop:
    def __init__(self):
        self.undone, self.faults, self.gate = [], [], None

        def book(what: str):
            return {"booked": what, "terms": "x" * 100}

        self.book = function_tool(book, undo=self.unbook)
        self.look = function_tool(lambda: "seen", name_override="look")
        self.pay = function_tool(lambda: "paid", name_override="pay", needs_approval=True)

    async def unbook(self, context, result):
        if self.faults:
            raise self.faults.pop()
        self.undone.append(result["booked"])
        if self.gate:
            await self.gate.reply()

    def clerk(self, *replies):
        return scripted("clerk", *replies, tools=[self.book, self.look, self.pay])


def book(what):
    return call("book", {"what": what}, what)


async def test_a_call_is_undone_once_from_any_process_and_the_model_is_told(store, monkeypatch):
    monkeypatch.setattr("agents.stored.log.SNAPSHOT_AFTER_CHARS", 0)
    shop, config = Shop(), RunConfig(max_tool_result_chars=20)
    agent = shop.clerk(book("room"), "Booked.", "Hello.", "It is off.")

    def opened():
        return Conversation(agent, "c", store=store, run_config=config)

    await opened().send("Book")
    await opened().send("Hello")
    ends = await asyncio.gather(
        *(opened().undo("room", by="al") for _ in "12"), return_exceptions=True
    )
    (report,) = (each for each in ends if not isinstance(each, CannotUndoError))
    assert ([each.call_id for each in report.undone], shop.undone) == (["room"], ["room"])
    assert (await opened().status(), len(agent.model.requests)) == ("idle", 3)
    shown = [
        (e.type, e.author) async for e in opened().events(follow=False) if "undo" in str(e.data)
    ]
    assert shown == [("tool_call", "al"), ("tool_result", None)]
    assert (await timeline(store, "c"))[-1].steps[0].name == "undo_book"
    await opened().send("And now?")
    assert "The undoing of the earlier call to book" in seen(agent)[-2]


@pytest.mark.parametrize("is_tool", [False, True])
async def test_a_transaction_is_undone_latest_first_less_what_has_been(is_tool):
    shop = Shop()
    steps = [shop.clerk(book("a"), call("look"), book("b"), "ok"), shop.clerk(book("c"), "ok")]
    agent = Transaction("trip", agent=Pipeline("p", steps=steps))
    if is_tool:
        agent = scripted("a", call("trip", {"input": "go"}), "Done.", tools=[agent.as_tool()])
    result = await (chat := Conversation(agent)).send("Go")
    await chat.undo("b")
    report = await chat.undo(trip := result.calls[-1].call_id)
    assert (shop.undone, [each.name for each in report.without_undo]) == (["b", "c", "a"], ["look"])
    for id in (trip, "a", "undo_a", "nothing", report.without_undo[0].call_id):
        with pytest.raises(CannotUndoError):
            await chat.undo(id)


async def test_an_undo_that_raised_can_be_tried_again_and_what_waits_still_waits():
    shop = Shop()
    chat = Conversation(shop.clerk(book("a"), call("pay", {}, "p"), "Paid."))
    await chat.send("Go")
    shop.faults.append(OSError("down"))
    assert (await chat.undo("a")).undo_failed[0][1] == "OSError: down"
    assert (len((await chat.undo("a")).undone), shop.undone) == (1, ["a"])
    await chat.approve("p")
    assert (await chat.resume()).final_output == "Paid."


async def test_an_undo_that_is_cut_off_is_in_doubt_and_not_repeated():
    shop = Shop()
    await (chat := Conversation(shop.clerk(book("a"), "Booked."))).send("Go")
    shop.gate = Gate()
    undoing = asyncio.create_task(chat.undo("a"))
    await shop.gate.reached()
    undoing.cancel()
    await asyncio.wait([undoing])
    with pytest.raises(UnresolvedToolCallError):
        await chat.resume()
    await chat.resume(resolve="skip")
    with pytest.raises(CannotUndoError):
        await chat.undo("a")
    assert (shop.undone, await chat.status()) == (["a"], "idle")


async def test_a_call_in_a_transaction_that_is_still_open_is_left_to_that():
    shop = Shop()
    sale = Transaction("sale", agent=shop.clerk(book("a"), call("pay")))
    chat = Conversation(scripted("x", call("sale", {"input": "go"}), tools=[sale.as_tool()]))
    await chat.send("Go")
    with pytest.raises(CannotUndoError, match="has not finished"):
        await chat.undo("a")
