"""Records that share a commit are still stored before anyone relies on them."""

import asyncio
import gc
import threading

import pytest

from agents import Agent, Conversation, OutputGuardrail, RunConfig, Window, handoff
from agents.exceptions import StoreError
from agents.extensions.handoff_filters import remove_all_tools
from agents.stores import MemoryStore
from agents.stores.threads import Threads
from agents.testing import FunctionModel
from tests.contract.team import until
from tests.support.scripted import Gate, call, events_of, scripted, seen, trips_on
from tests.support.stores import open_store


class FullAtTheAnswer(MemoryStore):
    async def _append(self, id, token, append):
        if '"answered"' in "".join(append.records):
            raise StoreError("The disk is full.")
        await super()._append(id, token, append)


async def test_a_plain_message_waits_for_the_database_three_times(location, monkeypatch):
    waits, start = [], Threads.start
    agent, config = scripted("a", *["x" * 200] * 6), RunConfig(history_policy=Window(200))
    async with open_store(location) as store:
        await Conversation(agent, "c", store=store).send("hi")
        monkeypatch.setattr(Threads, "start", lambda *a, **k: waits.append(a) or start(*a, **k))
        for _ in range(5):
            await Conversation(agent, "c", store=store, run_config=config).send("hi")
        assert len(waits) == 5 * 3
        assert len(seen(agent)) < 6
        assert not (await store.info("c")).has_writer


async def test_a_process_sees_what_another_wrote_since_its_last_message(location):
    agent = scripted("a", *"123456")
    async with open_store(location) as here, open_store(location) as there:
        for store, text in zip([here, there, here, here], "abcd", strict=True):
            await Conversation(agent, "c", store=store).send(text)
        assert [line[-1] for line in seen(agent)] == list("a1b2c3d")
        await there.delete("c")
        await Conversation(agent, "c", store=there).send("e")
        await Conversation(agent, "c", store=here).send("f")
        assert [line[-1] for line in seen(agent)] == list("e5f")


@pytest.mark.parametrize("guards", [[], [OutputGuardrail(trips_on("no"))]])
@pytest.mark.parametrize("is_streamed", [False, True])
async def test_an_answer_that_could_not_be_stored_is_an_error(is_streamed, guards):
    chat = Conversation(scripted("a", "Hello.", output_guardrails=guards), store=FullAtTheAnswer())
    with pytest.raises(StoreError, match="disk is full"):
        await (events_of(chat.send_streamed("hi")) if is_streamed else chat.send("hi"))
    assert await chat.store.due("a", 10) == [chat.id]


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("word", ['"input"', '"call_started"', '"call_finished"', '"answered"'])
async def test_a_cancel_during_a_commit_neither_loses_nor_repeats_it(bank, word, is_committed):
    gate = Gate()

    class Slow(MemoryStore):
        has_stalled = False

        async def _append(self, id, token, append):
            stalls = not self.has_stalled and word in "".join(append.records)
            self.has_stalled |= stalls
            if is_committed or not stalls:
                await super()._append(id, token, append)
            if stalls:
                await gate.reply()

    agent = scripted("a", call("pay", {"to": "x"}), "Paid.", tools=[bank.tool()])
    sending = asyncio.create_task(Conversation(agent, "c", store=(store := Slow())).send("Pay"))
    await gate.reached()
    sending.cancel()
    await asyncio.wait([sending])
    assert sending.cancelled()
    assert sum(word in record for record in await store.read("c")) == 1
    result = await Conversation(agent, "c", store=store).resume()
    assert (result.final_output, bank.paid) == ("Paid.", ["x"])


async def test_a_store_that_is_let_go_of_ends_its_threads(location):
    before, store = set(threading.enumerate()), open_store(location)
    await store.read("c")
    started = [each for each in set(threading.enumerate()) - before if each.name == "agents-store"]
    del store

    async def have_ended():
        gc.collect()
        return not any(thread.is_alive() for thread in started)

    assert started
    await until(have_ended)


async def test_a_snapshot_does_not_have_the_message_that_comes_after_it(monkeypatch):
    monkeypatch.setattr("agents.stored.log.SNAPSHOT_AFTER_CHARS", 0)
    helper = scripted("b", "Which?", call("return_to_a", {"result": "done"}))
    way = handoff(helper, input_filter=remove_all_tools, returns=True)
    agent, store = (
        scripted("a", call("transfer_to_b"), "Done.", "Bye.", handoffs=[way]),
        MemoryStore(),
    )
    for text in "one", "two", "three":
        await Conversation(agent, "c", store=store).send(text)
    assert [line for line in seen(agent) if "user" in line] == [
        f"user: {text}" for text in ("one", "two", "three")
    ]


@pytest.mark.parametrize("is_typed", [False, True])
async def test_an_answer_that_was_held_is_shown_only_once_it_is_stored(is_typed):
    answer = call("final_output", {"response": ["Hi."]}) if is_typed else "Hi."
    guards = [] if is_typed else [OutputGuardrail(trips_on("no"))]
    kind = list[str] if is_typed else None
    agent = scripted("a", answer, output_guardrails=guards, output_type=kind)
    result, shown = Conversation(agent, store=FullAtTheAnswer()).send_streamed("hi"), []
    with pytest.raises(StoreError):
        async for event in result.stream_events():
            shown.append(getattr(event, "name", None))
    assert "message_output_created" not in shown


async def test_an_answer_is_stored_before_a_model_learns_from_it():
    statuses = []

    async def learn():
        statuses.append(await chat.status())

    def reply(request):
        request.sender.once_checked.append(learn)
        return "Hi."

    await (chat := Conversation(Agent("a", model=FunctionModel(reply)))).send("hi")
    assert statuses == ["idle"]
