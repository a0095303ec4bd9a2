"""Records that share a commit are still stored before anyone relies on them."""

import pytest

from agents import Conversation, OutputGuardrail, RunConfig, Window
from agents.exceptions import StoreError
from agents.stores import MemoryStore
from agents.stores.threads import Threads
from tests.support.scripted import events_of, scripted, seen, trips_on
from tests.support.stores import open_store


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
    class Full(MemoryStore):
        async def _append(self, id, token, append):
            if '"answered"' in "".join(append.records):
                raise StoreError("The disk is full.")
            await super()._append(id, token, append)

    chat = Conversation(scripted("a", "Hello.", output_guardrails=guards), store=Full())
    with pytest.raises(StoreError, match="disk is full"):
        await (events_of(chat.send_streamed("hi")) if is_streamed else chat.send("hi"))
    assert await chat.store.due("a", 10) == [chat.id]
