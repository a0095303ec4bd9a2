"""Forks, answering again, and feedback."""

import asyncio
from dataclasses import dataclass

import pytest

from agents import (
    Conversation,
    Deferred,
    Human,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    RunConfig,
    RunContextWrapper,
    UserError,
    function_tool,
)
from agents.conversation import find_feedback
from agents.exceptions import WrongOwnerError
from agents.patterns import Pipeline, Transaction
from agents.timeline import timeline
from tests.support.scripted import Gate, call, events_of, results_seen, scripted, seen, trips_on

PAY, OTHER = call("pay", {"to": "x"}, "p"), call("pay", {"to": "y"}, "q")


async def said(chat):
    return [e.data["content"] for e in await chat.transcript() if e.type == "message"]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"idempotent": True}, {"needs_approval": True}], ids=str)
async def test_a_fork_from_any_point_repeats_no_effect(store, bank, options):
    def team(*replies):
        b = scripted("b", *replies, tools=[bank.tool(**options)])
        return scripted("a", call("transfer_to_b"), handoffs=[b])

    chat = Conversation(team(PAY, "Paid."), "c", store=store, owner="ann")
    if (await chat.send("Pay x", message_id="m")).interruptions:
        await chat.approve("p")
        await chat.resume()
    records = await store.read("c")
    for at in ["m", *(f"{position}.0" for position in range(len(records) - 2))]:
        fork = await chat.fork(at, agent=(entry := team(PAY, "Sorry. Paid.")), store=store)
        assert (await store.approvals(), await store.due("a", 9)) == ([], [])
        for waiting in await fork.pending():
            await fork.approve(waiting.call_id)
        assert (await fork.resume()).final_output == "Sorry. Paid."
        assert set(results_seen(entry.handoffs[0])[1:]) == {"paid x"}
    assert (bank.paid, await store.read("c")) == (["x"], records)
    assert await store.erase(owner="ann") == len(records)


@pytest.mark.parametrize("inside", ["agent", "tool", "pattern"])
async def test_a_call_that_is_new_waits_unless_its_tool_is_live(store, bank, inside):
    def team(*replies):
        payer = scripted("payer", *replies, tools=[bank.tool()], handoffs=[Human("staff")])
        if inside == "tool":
            return scripted("a", call("payer", {"input": "x"}), "Done.", tools=[payer.as_tool()])
        return Pipeline("p", steps=[payer]) if inside == "pattern" else payer

    await (chat := Conversation(team(PAY, "Done."), store=store)).send("Pay", message_id="m")
    fork = await chat.fork("m", agent=(entry := team(OTHER, "Done.")), store=store)
    await fork.resume()
    fork = Conversation(entry, fork.id, store=store)
    (waiting,) = await fork.deferred()
    assert (await store.deferred(), await fork.status()) == ([], "paused")
    await fork.complete(waiting.call_id, "as if paid")
    assert ((await fork.resume()).final_output, bank.paid) == ("Done.", ["x"])
    await (await chat.fork("m", agent=team(OTHER, "Done."), live_tools=["pay"])).resume()
    assert bank.paid == ["x", "y"]


async def test_what_waits_or_is_at_work_in_the_original_is_not_done_or_undone_by_its_fork(bank):
    gate, undone = Gate(), []
    tools = [bank.tool(undo=lambda *_: undone.append(1)), gate.tool()]
    chat = Conversation(
        Transaction("t", agent=scripted("c", PAY, call("wait"), "Done.", tools=tools))
    )
    sending = asyncio.create_task(chat.send("Go"))
    await gate.reached()
    fork = await chat.fork()
    assert [each.tool_name for each in (await fork.resume()).deferred] == ["wait"]
    await fork.cancel()
    gate.open()
    assert ((await sending).final_output, undone) == ("Done.", [])


@dataclass
class Cart:
    items: list


async def test_a_fork_has_the_context_of_its_moment_and_leaves_the_originals_alone():
    @function_tool
    def add(run: RunContextWrapper[Cart]):
        run.context.items.append(len(run.context.items))

    chat = Conversation(scripted("a", *[call("add"), "ok"] * 4, tools=[add]), context=Cart([]))
    await chat.send("One")
    first = (await chat.transcript())[-1].id
    await chat.send("Two")
    await (fork := await chat.fork(first, live_tools="add")).send("Other")
    assert (await said(fork), fork.context) == (["One", "ok", "Other", "ok"], Cart([0, 1]))
    assert fork.context.items is not chat.context.items
    assert (
        await (await chat.fork("0.0", live_tools="add")).resume()
    ).context_wrapper.context == Cart([0])
    for wrong in ("99.0", "nonsense", 7):
        with pytest.raises(UserError):
            await chat.fork(wrong)


@pytest.mark.parametrize("edit", [None, "Pay x, please"])
async def test_answering_again_repeats_no_effect(store, bank, monkeypatch, edit):
    monkeypatch.setattr("agents.stored.log.SNAPSHOT_AFTER_CHARS", 0)
    b = scripted("b", PAY, "First.", PAY, "Second.", PAY, "Third.", "Bye.", tools=[bank.tool()])
    a = scripted("a", "Hi.", *[call("transfer_to_b")] * 3, handoffs=[b])

    def opened():
        return Conversation(a, "c", store=store)

    await opened().send("Hello")
    await opened().send("Pay x")
    await opened().regenerate(edit)
    assert (await opened().regenerate()).final_output == "Third."
    assert (bank.paid, await said(opened())) == (["x"], ["Hello", "Hi.", edit or "Pay x", "Third."])
    await opened().send("Thanks")
    assert "First." not in str([seen(b), await opened().history()]) and await timeline(store, "c")
    assert [run.status async for run in opened().runs()][1:4] == ["completed", *["superseded"] * 2]


async def test_an_edit_withdraws_what_waits_unless_it_is_blocked(bank):
    guards, tools = [InputGuardrail(trips_on("bad"))], [bank.tool(needs_approval=True)]
    chat = Conversation(scripted("a", PAY, "Fine.", tools=tools, input_guardrails=guards))
    await chat.send("Pay x")
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat.regenerate("bad")
    assert (len(await chat.pending()), await said(chat)) == (1, ["Pay x"])
    await chat.regenerate("Pay nobody")
    assert (await chat.pending(), await said(chat)) == ([], ["Pay nobody", "Fine."])
    await chat.post("Hello", by="al")
    await chat.hand_back()
    with pytest.raises(UserError, match="Staff"):
        await chat.regenerate()


async def test_feedback_is_found_replaced_removed_and_erased(store):
    config = RunConfig(trace_id="trace_" + "a" * 32)
    chat = Conversation(
        scripted("a", "One.", "Two."), "c", store=store, owner="ann", run_config=config
    )
    await chat.send("1")
    await chat.send("2")
    ids = [event.id for event in await chat.transcript()]
    await chat.give_feedback(rating="good", by="ann")
    await chat.give_feedback(rating="bad", comment="Too 100% curt", tags=["Tone"], by="ann")
    await chat.give_feedback(ids[1], tags="tone", by="al")
    (bad,) = await find_feedback(store, rating="bad", tag="TONE", search="100%")
    assert (bad.message, bad.tags, bad.trace_id) == (ids[3], ("tone",), config.trace_id)
    assert [each.by for each in await find_feedback(store, tag="tone")] == ["al", "ann"]
    assert await find_feedback(store, rating="good") == []
    await chat.give_feedback(ids[1], by="al")
    assert await chat.feedback() == [bad]
    for wrong in ({"message": "0.0"}, {"rating": 1}, {"tags": [""]}, {"comment": "x" * 10_001}):
        with pytest.raises(UserError):
            await chat.give_feedback(**wrong)
    with pytest.raises(WrongOwnerError):
        await Conversation(id="c", store=store, owner="bob").give_feedback(rating="bad")
    await store.erase(owner="ann")
    assert await find_feedback(store) == []


async def test_a_forks_results_follow_the_originals_from_message_to_message():
    numbers = iter("123")

    @function_tool
    def balance():
        return next(numbers)

    def team():
        return scripted("a", *[call("balance"), "So."] * 4, tools=[balance])

    async def results(source, at, *messages):
        fork = await source.fork(at, agent=(entry := team()))
        await fork.resume()
        for message in messages:
            await fork.send(message, message_id=message)
        return fork, "".join(results_seen(entry))

    chat = Conversation(team())
    for message in "abc":
        await chat.send(message, message_id=message)
    fork, seen_in_fork = await results(chat, "a", "x")
    assert seen_in_fork == "12"
    assert (await results(fork, "x", "y", "z"))[1] == "1233"
    assert (await results(fork, "a", "y", "z"))[1] == "123"
    assert (await results(fork, None, "y"))[1] == "123"
    assert (await results(chat, None, "y", "z"))[1] == "12333"
    await fork.regenerate()
    assert results_seen(await fork.active_agent()) == ["1", "2", "2"]


@pytest.mark.parametrize("amount", [1, 1.0])
async def test_answering_again_knows_a_call_that_is_spelt_another_way(bank, amount):
    again = call("pay", {"amount": amount, "to": "x"})
    await (chat := Conversation(scripted("a", PAY, "1", again, "2", tools=[bank.tool()]))).send(
        "Go"
    )
    assert ((await chat.regenerate()).final_output, bank.paid) == ("2", ["x"])


async def test_answering_again_knows_the_call_as_its_approver_changed_it(bank):
    team = scripted("a", PAY, "1", OTHER, "2", tools=[bank.tool(needs_approval=True)])
    await (chat := Conversation(team)).send("Go")
    await chat.approve("p", arguments={"to": "y"}, always=True)
    await chat.resume()
    assert ((await chat.regenerate()).final_output, bank.paid) == ("2", ["y"])


async def test_answering_again_does_what_was_rolled_back(bank):
    pay = bank.tool(undo=lambda *_: bank.paid.append("undone"))
    payer = scripted("p", PAY, RuntimeError(), PAY, "Paid.", tools=[pay])
    chat = Conversation(Transaction("t", agent=payer))
    with pytest.raises(Exception, match="Undone: pay"):
        await chat.send("Go")
    assert ((await chat.regenerate()).final_output, bank.paid) == ("Paid.", ["x", "undone", "x"])


@pytest.mark.parametrize("ending", ["complete", "withdraw"])
async def test_answering_again_does_not_begin_a_deferred_job_twice(ending):
    begun = []

    @function_tool
    def ship():
        begun.append(1)
        return Deferred()

    replies = [call("ship", call_id="s"), *["1"] * (ending == "complete"), call("ship"), "2"]
    chat = Conversation(scripted("a", *replies, tools=[ship]))
    await chat.send("Go")
    with pytest.raises(UserError, match="would be made again"):
        await chat.regenerate()
    if ending == "complete":
        await chat.complete("s", "sent")
        with pytest.raises(UserError, match="would be made again"):
            await chat.regenerate()
    await (chat.resume() if ending == "complete" else chat.withdraw("s"))
    assert ((await chat.regenerate()).final_output, begun) == ("2", [1])


async def test_a_fork_leaves_an_unstored_context_alone():
    cart = Cart([])
    await (chat := Conversation(scripted("a", "Hi"), context=cart, store_context=False)).send("Hi")
    (await chat.fork()).context.items.append(1)
    assert cart.items == []


@pytest.mark.parametrize("context", [Cart([]), {"items": []}], ids=["object", "dict"])
async def test_a_recorded_result_brings_what_its_tool_did_to_the_context(context):
    def items_in(run):
        return run.context["items"] if isinstance(run.context, dict) else run.context.items

    @function_tool
    def add(run: RunContextWrapper):
        items_in(run).append("lamp")
        return till

    till = scripted("till", "Pay now.", "Pay, please.", requires=items_in)
    chat = Conversation(scripted("a", *[call("add")] * 2, tools=[add]), context=context)
    await chat.send("A lamp", message_id="m")
    result = await (await chat.fork("m")).resume()
    assert (result.final_output, items_in(result.context_wrapper)) == ("Pay, please.", ["lamp"])


async def test_answering_again_can_be_streamed(bank):
    chat = Conversation(scripted("a", PAY, "First.", PAY, "Second.", tools=[bank.tool()]))
    await chat.send("Go")
    events = await events_of(chat.regenerate_streamed())
    words = "".join(event.text for event in events if event.type == "raw_response_event")
    assert (words, bank.paid, await said(chat)) == ("Second.", ["x"], ["Go", "Second."])


async def test_a_fork_that_asks_for_a_person_is_in_no_queue(store):
    chat = Conversation(scripted("a", handoffs=[Human("tier2")]), "live", store=store)
    await chat.transfer("tier2")
    await chat.fork(store=store, id="trial")
    assert [info.id for info in await store.queue()] == ["live"]
