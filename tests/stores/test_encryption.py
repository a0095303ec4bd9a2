"""What a store with keys keeps, and rotating them."""

import asyncio
import base64
import json
import signal
import traceback
from contextlib import suppress

import psycopg
import pytest

from agents.exceptions import StoreError, UserError
from agents.stores import SQLiteStore, rotation
from agents.stores.summary import Snapshot
from tests.stores.helpers import (
    IDLE,
    add,
    add_everything,
    connected,
    eventually,
    program,
    sql,
    stored_bytes,
)
from tests.stores.test_migration import RECORDS, REFUND, load
from tests.support.stores import open_store

OLD, NEW, WRONG = (base64.b64encode(bytes([n]) * 32).decode() for n in (251, 2, 3))
TEXT = "private café\0\ud800"


async def assert_whole(store, id, text=TEXT):
    assert await store.read(id) == [text, text]
    assert await store.read_latest(id) == (Snapshot(1, text), [text])
    info = await store.info(id)
    assert (info.title, info.reason, info.metadata) == (text, text, {"k": text})
    [approval], [deferred] = await store.approvals(id), await store.deferred(id)
    assert approval.arguments == deferred.question == text
    async with store.claim(id) as claim:
        assert await claim.take_mail() == [text]


async def test_no_text_is_readable_and_all_of_it_comes_back(location):
    async with open_store(location, keys=[OLD]) as store:
        await add_everything(store, "Chat-1", TEXT, owner="ann")
        assert b"private" not in stored_bytes(location)
        assert len(await store.conversations(search="chat", owner="ann")) == 1
        assert await store.conversations(search="private") == []
        await assert_whole(store, "Chat-1")


@pytest.mark.parametrize("keys", [None, [WRONG]])
async def test_without_the_key_nothing_is_read_written_or_lost(location, keys):
    async with open_store(location, keys=[OLD]) as store, open_store(location, keys=keys) as other:
        await add_everything(store, "a", TEXT)
        async with other.claim("a") as claim:
            for attempt in (
                lambda: other.read("a"),
                lambda: other.read_latest("a"),
                lambda: other.post("a", "another", "plain"),
                lambda: claim.append(2, ["plain"], IDLE),
                lambda: claim.save_snapshot(Snapshot(2, "plain"), {}),
                lambda: add(other, "b", "plain"),
                *(claim.take_mail, other.conversations, other.approvals, other.check),
            ):
                with pytest.raises(StoreError, match=r"is encrypted.*keys=") as raised:
                    await attempt()
                shown = repr(other) + "".join(traceback.format_exception(raised.value))
                assert "damaged" not in shown
                assert WRONG not in shown
        await assert_whole(store, "a")


async def test_a_running_process_stops_writing_plain_once_the_store_is_encrypted(location):
    async with open_store(location) as plain, open_store(location, keys=[NEW]) as store:
        await store.check()
        async with plain.claim("a") as claim:
            await claim.append(0, ["1"], IDLE)
            await add(store, "b", "1")
            with pytest.raises(StoreError, match="is encrypted"):
                await claim.append(1, ["2"], IDLE)
        assert await store.read("a") == ["1"]


@pytest.mark.parametrize("before", [None, [OLD]])
async def test_after_rotating_only_the_first_key_is_needed(location, before, monkeypatch):
    monkeypatch.setattr(rotation, "_BATCH_ROWS", 3)
    monkeypatch.setattr(rotation, "_BATCH_BYTES", 100)
    texts = {"a": TEXT, "b": "", "c": TEXT * 1000}
    async with open_store(location, keys=before) as store:
        for id, text in texts.items():
            await add_everything(store, id, text)
        written = [info.updated_at for info in await store.conversations()]
    async with open_store(location, keys=[NEW, OLD]) as store:
        await store.rotate()
        assert b"private" not in stored_bytes(location)
    async with open_store(location, keys=[NEW]) as store:
        assert [info.updated_at for info in await store.conversations()] == written
        for id, text in texts.items():
            await assert_whole(store, id, text)
        await add(store, "a", "more")
        assert await store.approvals("a") == []


async def test_a_store_of_version_1_can_be_encrypted(location):
    load(location, 1)
    async with open_store(location, keys=[NEW]) as store:
        await store.rotate()
        assert not any(text in stored_bytes(location) for text in (b"A100", b"efund", b"caf"))
        assert (await store.read("customer-7"), await store.approvals()) == (RECORDS, [REFUND])


def before_first_rewrite(store, of_table, action, monkeypatch):
    rewrite, loop, actions = store._tables.rewrite, asyncio.get_running_loop(), [action]

    def late(table, *rest):
        if table == of_table and actions:
            asyncio.run_coroutine_threadsafe(actions.pop()(), loop).result()
        rewrite(table, *rest)

    monkeypatch.setattr(store._tables, "rewrite", late)


@pytest.mark.parametrize("table", ["conversations", "records", "snapshots", "waits", "letters"])
async def test_rotating_never_undoes_a_write(location, table, monkeypatch):
    async def write():
        await writer.delete("a")
        await add_everything(writer, "a", TEXT)

    async with open_store(location, keys=[OLD]) as store:
        await add_everything(store, "a", "earlier")
    async with (
        open_store(location, keys=[NEW, OLD]) as store,
        open_store(location, keys=[NEW, OLD]) as writer,
    ):
        before_first_rewrite(store, table, write, monkeypatch)
        await store.rotate()
        await assert_whole(store, "a")


async def test_a_writer_with_the_old_key_first_is_noticed(location, monkeypatch):
    async with (
        open_store(location, keys=[NEW, OLD]) as store,
        open_store(location, keys=[OLD, NEW]) as behind,
    ):
        await add_everything(behind, "a", TEXT)
        before_first_rewrite(store, "letters", lambda: add(behind, "b", "late"), monkeypatch)
        with pytest.raises(StoreError, match="every key is still needed"):
            await store.rotate()
        await store.rotate()
        with pytest.raises(StoreError, match="Put the newer key first"):
            await add(behind, "b", "later")
    async with open_store(location, keys=[NEW]) as store:
        assert await store.read("b") == ["late"]


async def test_rotations_and_writers_run_at_once(location, monkeypatch):
    monkeypatch.setattr(rotation, "_BATCH_ROWS", 5)
    async with open_store(location, keys=[OLD]) as store:
        await add(store, "a", *map(str, range(50)))

    async def write(store):
        for number in range(50, 70):
            await add(store, "a", str(number))

    a, b, c = (open_store(location, keys=[NEW, OLD]) for _ in range(3))
    async with a, b, c:
        await asyncio.gather(a.rotate(), b.rotate(), write(c))
    async with open_store(location, keys=[NEW]) as store:
        assert await store.read("a") == list(map(str, range(70)))


@pytest.mark.postgres
@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
async def test_no_plain_write_can_slip_in_behind_the_first_encrypted_one(postgres_url, level):
    may_write_plain = "SELECT agents_ledger_is('{}')"
    async with open_store(postgres_url, keys=[NEW]) as store:
        await store.check()
        with connected(postgres_url) as writing, connected(postgres_url) as begun:
            begun.execute(f"SET TRANSACTION ISOLATION LEVEL {level}; SELECT 1")
            assert writing.execute(may_write_plain).fetchone() == (True,)
            rotating = asyncio.create_task(store.rotate())
            waiters = "SELECT FROM pg_locks WHERE objid = 'agents_keys'::regclass AND NOT granted"
            await eventually(lambda: sql(postgres_url, f"SELECT EXISTS ({waiters})") == [(True,)])
            writing.commit()
            await rotating
            with suppress(psycopg.errors.SerializationFailure):
                assert begun.execute(may_write_plain).fetchone() == (False,)


async def test_a_rotation_killed_halfway_can_be_finished(location):
    source = f"""
        import os
        store = open_store(location, keys={json.dumps([NEW, OLD])})
        rewrite = store._tables.rewrite
        store._tables.rewrite = lambda table, *rest: (
            os.kill(os.getpid(), 9) if table == "snapshots" else rewrite(table, *rest)
        )
        asyncio.run(store.rotate())
    """
    async with open_store(location, keys=[OLD]) as store:
        await add_everything(store, "a", TEXT)
        await add_everything(store, "b", TEXT)
    async with program(location, source) as process:
        assert await process.wait() == -signal.SIGKILL
    async with (
        open_store(location, keys=[NEW]) as new,
        open_store(location, keys=[NEW, OLD]) as both,
    ):
        with pytest.raises(StoreError, match="until rotate"):
            await new.check()
        await assert_whole(both, "a")
        await both.rotate()
        await assert_whole(new, "b")


async def test_rotating_does_not_hide_damage(location):
    async with open_store(location) as store:
        await add_everything(store, "a", TEXT)
        await add(store, "b", "1")
    sql(location, "UPDATE {p}records SET checksum = 0 WHERE conversation_id = 'b'")
    sql(location, "UPDATE {p}snapshots SET checksum = 0")
    async with open_store(location, keys=[NEW]) as store:
        with pytest.raises(StoreError, match=r"damaged in 1 .* 'b'"):
            await store.rotate()
        with pytest.raises(StoreError, match="damaged"):
            await store.read("b")
        await store.delete("b")
        await store.rotate()
        assert await store.read_latest("a") == (None, [TEXT, TEXT])
        assert b"private" not in stored_bytes(location)


async def test_a_value_cannot_be_moved_to_another_conversation(location):
    async with open_store(location, keys=[NEW]) as store:
        await add(store, "a", "1")
        await add(store, "b", "2")
        sql(location, "DELETE FROM {p}records WHERE conversation_id = 'b'")
        sql(location, "UPDATE {p}records SET conversation_id = 'b'")
        with pytest.raises(StoreError, match="damaged"):
            await store.read("b")


async def test_a_key_reads_the_same_however_it_was_saved(tmp_path):
    forms = [OLD, f"\ufeff{OLD}\r\n".encode(), base64.urlsafe_b64encode(base64.b64decode(OLD))]
    for form in forms:
        async with SQLiteStore(tmp_path / "store.db", keys=[form]) as store:
            await add(store, "a", "1")


@pytest.mark.parametrize("keys", [[], OLD, {OLD}, [""], [None], [OLD, "hunter2"], [b"\xff" * 32]])
def test_bad_keys_are_refused_without_being_quoted(keys):
    with pytest.raises(UserError, match="openssl rand") as raised:
        SQLiteStore("unused.db", keys=keys)
    assert OLD not in str(raised.value)
    assert "hunter2" not in str(raised.value)


async def test_rotating_needs_a_key(tmp_path):
    with pytest.raises(UserError, match="keys="):
        await SQLiteStore(tmp_path / "store.db").rotate()
