"""What a cache does because it is in a file. test_cache.py runs on files too."""

import asyncio
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from uuid import UUID

import pytest

from agents import UserError
from agents.exceptions import StoreError
from agents.messages import Message
from agents.models.openai_provider import OpenAIProvider
from agents.testing import FunctionModel, ScriptedModel, function_call
from agents.wrappers import CachedModel, FallbackModel, TextToolsModel, sqlite_shelf
from tests.models.asking import ask, calls, request
from tests.wrappers.test_cache import answers, semantic

FIXTURE = Path(__file__).parents[1] / "fixtures/formats/cache-v1.db"
WORKER = """
import sys
from agents import Agent, Runner
from agents.testing import FunctionModel
from agents.wrappers import CachedModel

model = CachedModel(FunctionModel(lambda _: sys.argv[2]), path=sys.argv[1], namespace="n")
for number in range(30):
    Runner.run_sync(Agent("a", model=model), f"{sys.argv[2]} {number}")
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "replies.db"


def saying(text, path, **options):
    return CachedModel(FunctionModel(lambda _: text), path=path, **{"namespace": "n"} | options)


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir())


@pytest.mark.slow
async def test_processes_share_a_file_that_they_race_to_make(path):
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, path, name]) for name in "ab"]
    assert [await asyncio.to_thread(worker.wait) for worker in workers] == [0, 0]
    questions = [f"{name} {number}" for name in "ab" for number in range(30)]
    assert await answers(saying("?", path), *questions) == "a" * 30 + "b" * 30


async def test_it_is_private_holds_no_question_and_clears_without_a_trace(path):
    model = saying("The reply.", path, scope=lambda: "customer-17")
    await ask(model, request("The question.", extra_headers={"Key": "The secret."}))
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    held = on_disk(path)
    assert b"The reply." in held
    assert not any(text in held for text in (b"The question.", b"The secret.", b"customer-17"))
    model.clear()
    assert b"The reply." not in on_disk(path)


async def test_only_the_same_model_on_the_same_server_shares_a_reply(wire, path):
    elsewhere = OpenAIProvider(base_url=wire.url.replace("127.0.0.1", "localhost"), api_key="k")
    for _ in range(2):
        for model in ("a", "b", TextToolsModel("a"), FallbackModel("a", "b"), wire.model("a")):
            await ask(CachedModel(model, path=path))
        await ask(CachedModel("a", path=path, namespace="2"))
        await ask(CachedModel("a", path=path, scope=lambda: ()))
        await ask(CachedModel("a", path=path), request(model_provider=elsewhere))
        assert len(wire.requests()) == 8


async def test_a_model_of_your_own_needs_a_namespace(path):
    with pytest.raises(UserError, match="namespace="):
        await ask(CachedModel(TextToolsModel(ScriptedModel(["So."])), path=path))


async def test_a_scope_must_mean_the_same_in_every_process(path):
    one = UUID(int=1)
    scopes = [1, "1", True, one, one.hex, ("1",), ("1", None)]
    for text in "ab":
        models = [saying(f"{text}{n}", path, scope=lambda s=s: s) for n, s in enumerate(scopes)]
        assert "".join([await answers(model, "hi") for model in models]) == "a0a1a2a3a4a5a6"
    with pytest.raises(UserError, match="Return the user's id"):
        await ask(saying("c", path, scope=object))


async def test_the_shorter_ttl_holds_and_expired_replies_are_deleted(path, monkeypatch):
    monkeypatch.setattr(sqlite_shelf, "time", lambda: now)
    now = 0
    await answers(saying("a", path, ttl=10), "short")
    await answers(saying("a", path, ttl=100), "long", "other")
    now = 10
    assert await answers(saying("b", path, ttl=100), "short", "long") == "ba"
    assert await answers(saying("c", path, ttl=5), "long") == "c"
    now = 200
    await answers(saying("d", path), "new")
    assert sql(path, "SELECT count(*) FROM replies") == [(1,)]


async def test_the_whole_file_is_bounded(path):
    await answers(saying("a", path), *"12345")
    await answers(saying("b", path, namespace="other", max_entries=3), "1")
    await answers(saying("c" * sqlite_shelf.MAX_REPLY_BYTES, path), "6")
    assert sql(path, "SELECT count(*) FROM replies") == [(3,)]
    assert await answers(saying("d", path), *"543") == "aad"


async def test_a_reply_comes_back_whole(path):
    said = Message(
        "assistant",
        [{"type": "output_text", "text": "\ud800\0\u00e9"}],
        origin="chat:x",
        extra={"phase": 1},
    )
    inner = ScriptedModel([[said, function_call("pay", {"to": "x"})]])
    first, again = [await ask(CachedModel(inner, path=path, namespace="n")) for _ in range(2)]
    assert again.items[0] == said and calls(again)[0][1:] == calls(first)[0][1:]
    assert calls(again)[0][0] not in ("", calls(first)[0][0])


async def test_later_trouble_is_a_miss_and_closing_is_harmless(path, caplog):
    await answers(saying("a", path), "hi")
    sql(path, "UPDATE replies SET reply = '{'")
    model = saying("b", path)
    assert await answers(model, "hi") == "b"
    await model.close()
    assert await answers(model, "hi") == await answers(saying("c", path), "hi") == "b"
    assert not caplog.messages
    sql(path, "DROP TABLE replies")
    assert await answers(model, "hi") == "b" and "without the cache" in caplog.text


async def test_a_wrong_path_is_refused_before_the_model_is_asked(path):
    sql(path, "CREATE TABLE orders (id)")
    before = path.read_bytes()
    for wrong, why in [(path, "another kind"), (path.parent / "no/such.db", "folder exists")]:
        with pytest.raises(StoreError, match=why):
            await ask(CachedModel(ScriptedModel([]), path=wrong, namespace="n"))
    assert path.read_bytes() == before


async def test_version_1_opens_and_a_later_one_is_refused(path, monkeypatch):
    monkeypatch.setattr(sqlite_shelf, "time", lambda: 1)
    shutil.copy(FIXTURE, path)
    options = {"path": path, "namespace": "n"}
    assert calls(await ask(CachedModel(ScriptedModel([]), **options)))[0][1] == "pay"
    assert await answers(semantic(ScriptedModel([]), **options), "is the shop open") == "Yes."
    sql(path, "PRAGMA user_version = 2")
    with pytest.raises(StoreError, match="later version"):
        await ask(saying("a", path))
