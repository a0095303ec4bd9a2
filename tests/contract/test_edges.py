"""One team behaves the same through every edge, as far as each protocol goes."""

import asyncio
from importlib import import_module

import pytest

from agents import Conversation, Host
from agents.stores import SQLiteStore
from tests.contract import team
from tests.contract.team import GREETING, PRIVATE, mark, marked, until

pytestmark = pytest.mark.slow

EDGES = [
    "http",
    "vercel",
    "ag_ui",
    "a2a",
    "mcp",
    "cli",
    pytest.param("temporal", marks=pytest.mark.temporal),
    pytest.param("fleet", marks=pytest.mark.temporal),
    pytest.param("studio", marks=pytest.mark.browser),
]


@pytest.fixture
async def store(tmp_path, monkeypatch):
    monkeypatch.setenv(team.FOLDER, str(tmp_path))
    async with SQLiteStore(mark("store.db")) as store:
        yield store


@pytest.fixture(params=EDGES)
def opened(request, store):
    return lambda: import_module(f"tests.contract.over_{request.param}").opened(store)


@pytest.fixture
def chat(store):
    return Conversation(id="c", store=store)


async def assert_stands(edge, chat, status, code=None):
    if edge.keeps_conversations:
        info = await chat.info()
        assert (info.status, info.error_code) == (status, code)


async def test_a_message_is_answered_whole_or_streamed(opened, chat):
    async with opened() as edge:
        reply = await edge.send("c", "hi")
        assert (reply.text, reply.code) == (GREETING, None)
        if edge.streams:
            reply = await edge.send("c", "again", stream=True)
            assert reply.streamed.strip() == reply.text == GREETING
        await assert_stands(edge, chat, "idle")


async def test_text_that_fails_its_check_is_never_shown(opened, chat):
    async with opened() as edge:
        reply = await edge.send("c", "tell", stream=edge.streams)
        assert (reply.text, reply.code) == (None, "output_blocked")
        assert "Hush" not in reply.shown
        await assert_stands(edge, chat, "idle")


async def test_a_call_runs_once_and_only_when_approved(opened, chat):
    async with opened() as edge:
        (call_id,) = (await edge.send("c", "pay")).waiting
        assert not mark("paid").exists()
        await assert_stands(edge, chat, "paused")
        assert (await edge.approve("c", call_id)).text == "Paid."
        assert mark("paid").read_text() == "x"
        await assert_stands(edge, chat, "idle")


async def test_each_error_has_its_code_and_leaves_the_conversation_usable(opened, chat):
    async with opened() as edge:
        assert (await edge.send("c", "forbidden")).code == "input_blocked"
        for text, code in [("loop", "max_turns"), ("fail", "internal_error")]:
            reply = await edge.send("c", text)
            assert (reply.text, reply.code) == (None, code)
            assert edge.is_for_staff or PRIVATE not in reply.shown
            await assert_stands(edge, chat, "failed", code)
        assert (await edge.send("c", "hi")).text == GREETING


@pytest.mark.parametrize("by", ["edge", "another process"])
async def test_a_cancel_stops_the_run_and_leaves_the_conversation_usable(opened, chat, by):
    async with opened() as edge:
        if by != "edge" and not edge.keeps_conversations:
            pytest.skip("It has no conversation for another process to find.")
        sending = asyncio.create_task(edge.send("c", "hang"))
        await marked("hanging")
        await (edge.cancel("c") if by == "edge" else chat.cancel())
        assert (await sending).code == "cancelled"
        await assert_stands(edge, chat, "cancelled", "cancelled")
        assert (await edge.send("c", "hi")).text == GREETING


async def test_a_run_that_was_cut_off_is_finished(opened, store, chat):
    host = Host(team.agent, store=store)
    host.send(host.conversation("c"), "hang")
    await marked("hanging")
    await host.close(0)
    assert await chat.status() == "running"

    async def is_idle():
        return await chat.status() == "idle"

    async with opened() as edge:
        if not edge.keeps_conversations:
            pytest.skip("It keeps no conversations.")
        await edge.recover("c")
        await until(is_idle)
    assert (await chat.run()).answer == "Recovered."
