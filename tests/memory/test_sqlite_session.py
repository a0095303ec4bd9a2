import asyncio
import gc
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from agents.exceptions import StoreError, UserError
from agents.memory import Session, SessionSettings, SQLiteSession

WRITTEN_BY_PEER = Path(__file__).parents[1] / "fixtures" / "sessions" / "openai-agents-0.28.db"


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sessions.db"


@pytest.fixture(params=["memory", "file"])
def session(request, path):
    with closing(SQLiteSession("a", path if request.param == "file" else ":memory:")) as made:
        yield made


def test_sqlite_is_loaded_only_when_it_is_used():
    source = """
import sys
import agents.memory, agents.stores
print("sqlite3" in sys.modules)
agents.memory.SQLiteSession("a")
print("sqlite3" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", source]).split() == [b"False", b"True"]


async def test_the_protocol(session):
    assert isinstance(session, Session)
    assert (await session.get_items(), await session.pop_item()) == ([], None)
    await session.add_items(said("1", "\0 \ud83d 😀"))
    await session.add_items([])
    await session.add_items(said("3"))
    assert await session.get_items(limit=2) == said("\0 \ud83d 😀", "3")
    assert await session.get_items(limit=0) == await session.get_items(limit=-1) == []
    assert [await session.pop_item()] == said("3")
    assert await session.get_items(limit=9) == said("1", "\0 \ud83d 😀")
    await session.clear_session()
    assert await session.get_items() == []


@pytest.mark.parametrize("settings", [SessionSettings(limit=1), {"limit": 1}])
async def test_the_settings_give_the_default_limit(settings):
    session = SQLiteSession("a", session_settings=settings)
    await session.add_items(said("1", "2", "3"))
    assert await session.get_items() == said("3")
    assert await session.get_items(2) == said("2", "3")


def test_settings_are_overridden_only_by_what_is_set():
    settings = SessionSettings(limit=5)
    assert settings.resolve(None) == settings.resolve(SessionSettings()) == settings
    assert settings.resolve({"limit": 0}).to_dict() == {"limit": 0}
    with pytest.raises(UserError, match="whole number"):
        SessionSettings(limit="five")


async def test_sessions_in_one_file_are_separate_and_last(path):
    names = [str(number) for number in range(20)]
    await asyncio.gather(*(SQLiteSession(name, path).add_items(said(name)) for name in names))
    await SQLiteSession("0", path).clear_session()
    assert await SQLiteSession("0", path).get_items() == []
    for name in names[1:]:
        assert await SQLiteSession(name, path).get_items() == said(name)


async def test_a_database_written_by_the_openai_agents_sdk_opens_whole(path):
    shutil.copy(WRITTEN_BY_PEER, path)
    session = SQLiteSession("customer-7", path)
    await session.add_items(said("Thanks"))
    assert await session.get_items() == [
        *said("Where is my café order? 😀"),
        {"type": "function_call", "call_id": "call_1", "name": "track", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "call_1", "output": "shipped"},
        {"role": "assistant", "content": "It has shipped."},
        *said("Thanks"),
    ]
    assert await SQLiteSession("other", path, "chats", "lines").get_items() == said("Hello")


async def test_table_names_are_only_names(path):
    names = ("order", 'x"; DROP TABLE "order"; --')
    await SQLiteSession("a", path, *names).add_items(said("1"))
    assert await SQLiteSession("a", path, *names).get_items() == said("1")
    with closing(sqlite3.connect(path)) as db:
        assert set(names) <= {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    with pytest.raises(UserError, match="table's name"):
        SQLiteSession("a", path, "")


async def test_an_unreadable_row_is_skipped_with_a_warning_and_kept(path, caplog):
    session = SQLiteSession("a", path)
    await session.add_items(said("1", "2", "3"))
    with closing(sqlite3.connect(path)) as db:
        with db:
            db.execute("UPDATE agent_messages SET message_data = '{cut' WHERE id = 3")
        assert await session.get_items(2) == said("1", "2")
        assert [await session.pop_item()] == said("2")
        assert db.execute("SELECT id FROM agent_messages").fetchall() == [(1,), (3,)]
    assert "row 3" in caplog.text


@pytest.mark.parametrize("bad", ["text", {"role": "user", "content": {1, 2}}])
async def test_a_bad_item_stops_its_whole_batch(session, bad):
    with pytest.raises(UserError, match="session item"):
        await session.add_items([*said("1"), bad])
    assert await session.get_items() == []


def test_threads_and_successive_loops_share_a_session(session):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: asyncio.run(session.add_items(said(n, n))), "abcdefghijkl"))
    texts = [item["content"] for item in asyncio.run(session.get_items())]
    assert texts[::2] == texts[1::2]
    assert sorted(texts[::2]) == list("abcdefghijkl")


async def test_a_write_waits_off_the_loop_and_finishes_though_cancelled(path):
    session = SQLiteSession("a", path)
    await session.add_items(said("1"))
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        writing = asyncio.create_task(session.add_items(said("2")))
        await asyncio.sleep(0.05)
        writing.cancel()
        await asyncio.sleep(0.05)
        assert not writing.done()
    with pytest.raises(asyncio.CancelledError):
        await writing
    assert await session.get_items() == said("1", "2")


@pytest.mark.slow
def test_a_dropped_session_closes_its_connection(path):
    session = SQLiteSession("a", path)
    asyncio.run(session.add_items(said("1")))
    assert len(list(path.parent.iterdir())) == 3  # With the two files of an open connection.
    del session
    gc.collect()
    assert list(path.parent.iterdir()) == [path]


async def test_a_closed_session_says_so(session):
    session.close()
    with pytest.raises(StoreError, match="closed"):
        await session.get_items()


async def test_a_file_of_another_kind_is_explained(path):
    path.write_text("name,amount\n" * 100)
    with pytest.raises(StoreError, match="Check the path"):
        await SQLiteSession("a", path).get_items()
