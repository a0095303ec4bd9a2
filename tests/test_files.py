"""What we create is private to its user, and what exists keeps its mode."""

import os
import stat

import pytest

from agents import Agent, Conversation, Runner, SQLiteSession
from agents.stores import SQLiteStore
from agents.testing import Case, FunctionModel, RecordingModel, evaluate
from agents.toolkit import Retriever

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has no modes.")
MODEL = FunctionModel(lambda _: "Hello.")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*")}


async def store(path):
    async with SQLiteStore(path) as opened:
        await Conversation(Agent("a", model=MODEL), "7", store=opened).send("Hi")
        return modes(path.parent)


async def session(path):
    await (opened := SQLiteSession("7", path)).add_items([{"role": "user", "content": "Hi"}])
    opened.close()


async def index(path):
    await (retriever := Retriever(path)).add_text("Lamps", source="a")
    retriever.index.close()


async def report(path):
    (await evaluate(Agent("a", model=MODEL), [Case("Hi", contains="Hello")])).save(path)


async def recording(path):
    await Runner.run(Agent("a", model=RecordingModel(MODEL, path)), "Hi")


async def whole_recording(path):
    with RecordingModel(MODEL, path) as model:
        await Runner.run(Agent("a", model=model), "Hi")


async def test_a_database_and_its_log_are_private(tmp_path):
    assert await store(tmp_path / "a") == dict.fromkeys(["a", "a-wal", "a-shm"], 0o600)


@pytest.mark.parametrize("write", [store, session, index, report, recording, whole_recording])
async def test_a_new_file_is_private_even_through_a_link(tmp_path, write):
    await write(tmp_path / "a")
    if write is not recording:  # It starts only where there is nothing at all.
        (tmp_path / "link").symlink_to("b")
        await write(tmp_path / "link")
        assert (tmp_path / "link").is_symlink()
    assert set(modes(tmp_path).values()) == {0o600}


@pytest.mark.parametrize("write", [report, recording, whole_recording])
async def test_so_is_each_new_folder(tmp_path, write):
    (tmp_path / "old").mkdir(0o755)
    await write(tmp_path / "old/new/newer/a")
    assert modes(tmp_path) == {"old": 0o755, "new": 0o700, "newer": 0o700, "a": 0o600}


@pytest.mark.parametrize("write", [store, session, index, report, whole_recording])
async def test_a_file_that_exists_keeps_its_mode(tmp_path, write):
    await write(path := tmp_path / "a")
    path.chmod(0o664)
    await write(path)
    assert modes(tmp_path)["a"] == 0o664


async def test_deleted_text_leaves_the_file(tmp_path):
    await store(path := tmp_path / "a")
    assert b"Hello." in path.read_bytes()
    async with SQLiteStore(path) as opened:
        await opened.delete("7")
    assert b"Hello." not in path.read_bytes()
