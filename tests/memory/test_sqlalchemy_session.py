import asyncio
import shutil
from pathlib import Path

import pytest
import sqlalchemy as sql
from sqlalchemy.ext.asyncio import create_async_engine

from agents import Runner, SQLiteSession, UserError
from agents.extensions.memory import SQLAlchemySession
from tests.support.scripted import scripted, seen

WRITTEN_BY_PEER = Path(__file__).parents[1] / "fixtures" / "sessions" / "openai-agents-0.28.db"


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


@pytest.fixture(params=["memory", "file", pytest.param("postgres", marks=pytest.mark.postgres)])
def url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url").replace("://", "+psycopg://", 1)
    return f"sqlite+aiosqlite:///{tmp_path / 's.db' if request.param == 'file' else ':memory:'}"


@pytest.fixture
async def session(url):
    made = SQLAlchemySession.from_url("a", url=url, create_tables=True, ensure_ascii=False)
    yield made
    await made.engine.dispose()


def beside(session, session_id):
    return SQLAlchemySession(session_id, engine=session.engine, create_tables=True)


async def test_a_run_sees_the_run_before(session):
    agent = scripted("a", "One.", "Two.")
    await Runner.run(agent, "first", session=session)
    await Runner.run(agent, "second", session=session)
    assert seen(agent) == ["user: first", "assistant: One.", "user: second"]
    assert len(await session.get_items()) == 4


@pytest.mark.parametrize(
    ("name", "made"),
    [("s.db", {"s.db": 0o600}), (":memory:", {}), ("file:s.db?mode=memory&uri=true", {})],
)
async def test_a_new_file_is_private(tmp_path, monkeypatch, name, made):
    monkeypatch.chdir(tmp_path)
    engine = create_async_engine(f"sqlite+aiosqlite:///{name}", poolclass=sql.StaticPool)
    await SQLAlchemySession("a", engine=engine, create_tables=True).add_items(said("Hello"))
    await engine.dispose()
    assert {file.name: file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == made


async def test_items_are_read_popped_and_cleared_by_session(session):
    other = beside(session, "b")
    await other.add_items(said("theirs"))
    await session.add_items(said("1", "é\0\ud800", "3"))
    assert await session.get_items(2) == said("é\0\ud800", "3")
    assert await session.get_items(0) == await session.get_items(-1) == []
    assert await session.pop_item() == said("3")[0]
    await session.clear_session()
    assert (await session.get_items(), await session.pop_item()) == ([], None)
    assert await other.get_items() == said("theirs")


async def test_writers_that_begin_together_lose_and_repeat_nothing(session):
    writers = [beside(session, "a") for _ in range(6)]
    await asyncio.gather(*(w.add_items(said(f"{n}a", f"{n}b")) for n, w in enumerate(writers)))
    texts = [item["content"] for item in await session.get_items()]
    assert sorted(zip(texts[::2], texts[1::2], strict=True)) == [
        (f"{n}a", f"{n}b") for n in range(6)
    ]
    popped = await asyncio.gather(*(writer.pop_item() for writer in writers * 2))
    assert sorted(item["content"] for item in popped) == sorted(texts)


async def test_a_damaged_row_is_skipped_and_kept(session, caplog):
    await session.add_items(said("1", "2", "3"))
    async with session.engine.begin() as db:
        await db.execute(sql.text("UPDATE agent_messages SET message_data = '{' WHERE id = 3"))
    assert await session.get_items(2) == said("1", "2")
    assert await session.pop_item() == said("2")[0]
    assert "Skipped row 3" in caplog.text
    async with session.engine.begin() as db:
        assert list(await db.scalars(sql.text("SELECT id FROM agent_messages ORDER BY id"))) == [
            1,
            3,
        ]


async def test_a_bad_item_is_refused_with_its_batch(session):
    with pytest.raises(UserError, match="only JSON values"):
        await session.add_items([*said("fine"), {"role": "user", "content": object()}])
    assert await session.get_items() == []


async def test_it_reads_and_adds_to_the_tables_of_the_openai_agents_sdk(tmp_path):
    path = shutil.copy(WRITTEN_BY_PEER, tmp_path)
    engine = create_async_engine(f"sqlite+aiosqlite:///{path}")
    async with engine.begin() as db:
        session_id = await db.scalar(sql.text("SELECT session_id FROM agent_messages"))
    session, plain = SQLAlchemySession(session_id, engine=engine), SQLiteSession(session_id, path)
    before = await plain.get_items()
    await session.add_items(said("more"))
    assert before and await session.get_items() == await plain.get_items() == before + said("more")
    plain.close()
    await engine.dispose()


def test_a_sync_engine_is_refused():
    with pytest.raises(UserError, match="create_async_engine"):
        SQLAlchemySession("a", engine=sql.create_engine("sqlite://"))
