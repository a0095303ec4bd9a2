"""Messages that find a conversation busy are stored at once, and answered in the order sent."""

import asyncio
import json

import pytest

from agents import Agent, Conversation, Host
from agents.engine.records import Queued
from agents.exceptions import MessageQueuedError, RunCancelledError
from agents.stored.records import stored_form
from agents.stores import renewal
from agents.testing import FunctionModel
from tests.contract.team import until
from tests.support.scripted import Gate, scripted, seen
from tests.support.stores import open_store


def slow_at_first(gate):
    async def reply(request):
        last = list(request.history)[-1].text
        return await gate.reply() if last == "first" else f"re {last}"

    return Agent("a", model=FunctionModel(reply))


async def asked(chat):
    return [item["content"] for item in await chat.history() if item.get("role") == "user"]


async def test_a_letter_that_the_last_writer_missed_goes_before_a_later_message(
    location, monkeypatch
):
    monkeypatch.setattr(renewal, "_MAIL_POLL", 60)
    agent = slow_at_first(gate := Gate())
    async with open_store(location) as here, open_store(location) as there:
        first = asyncio.create_task(Conversation(agent, "c", store=here).send("first"))
        await gate.reached()
        # Its process has posted the message, and is slow to see that the claim is free.
        posted, may_go_on, post = asyncio.Event(), asyncio.Event(), there.post
        claim = there._acquire

        async def noted(*letter):
            await post(*letter)
            posted.set()
            await may_go_on.wait()

        async def slowly(id, token, deadline, read_from):
            if deadline == float("inf"):
                await may_go_on.wait()
            return await claim(id, token, deadline, read_from)

        monkeypatch.setattr(there, "post", noted)
        monkeypatch.setattr(there, "_acquire", slowly)
        second = asyncio.create_task(Conversation(agent, "c", store=there).send("second"))
        await posted.wait()
        gate.open()
        await first
        await (chat := Conversation(agent, "c", store=here)).send("third")
        may_go_on.set()
        assert (await second).final_output == "re second"
        assert await asked(chat) == ["first", "second", "third"]


@pytest.mark.parametrize("is_hosted", [False, True])
async def test_resuming_answers_a_stored_message_and_one_that_steers_it(store, is_hosted):
    agent = slow_at_first(gate := Gate())
    chat = Conversation(agent, "c", store=store)
    first = asyncio.create_task(chat.send("first"))
    await gate.reached()
    for text, how in ("b", "queue"), ("c", "steer"):
        with pytest.raises(MessageQueuedError):
            await Conversation(agent, "c", store=store, wait=0.01).send(text, if_busy=how)
    await Conversation(id="c", store=store).cancel()
    with pytest.raises(RunCancelledError):
        await first
    host = Host(agent, store=store)
    if is_hosted:
        assert (await host.resume(host.conversation("c")).result()).answer == "re c"
    else:
        assert (await chat.resume()).final_output == "re c"
    assert await asked(chat) == ["first", "b", "c"]


async def test_a_stored_message_does_not_bring_back_a_conversation_that_was_erased(store):
    agent = slow_at_first(gate := Gate())
    chat = Conversation(agent, "c", store=store, owner="ann")
    first = asyncio.create_task(chat.send("first"))
    await gate.reached()
    erasing = asyncio.create_task(store.erase(owner="ann"))

    async def is_next():
        return len(store._turns._queues["c"]) == 2

    await until(is_next)
    second = asyncio.create_task(Conversation(agent, "c", store=store, owner="ann").send("Elm St"))

    async def is_stored():
        return "Elm St" in "".join(await store.read("c"))

    await until(is_stored)
    gate.open()
    await asyncio.gather(first, erasing)
    with pytest.raises(RunCancelledError, match="deleted"):
        await second
    assert await store.conversations() == []


async def test_an_unread_message_may_need_more_of_the_log_than_the_writers_own(store, monkeypatch):
    monkeypatch.setattr("agents.stored.log.SNAPSHOT_AFTER_CHARS", 0)
    agent = scripted("a", OSError(), OSError(), "One.", "Two.")
    for text in "refused", "again":
        with pytest.raises(OSError):
            await Conversation(agent, "c", store=store).send(text)
    record = stored_form(Queued("m", "drop those", drops_unanswered=True))
    await store.post("c", "letter", json.dumps({"run": "", "terms": {}, "record": record}))
    assert (await Conversation(agent, "c", store=store).send("hello")).final_output == "Two."
    assert "refused" not in str(seen(agent))
