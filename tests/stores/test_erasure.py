"""Erasing an owner, and pruning by age."""

from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from agents.exceptions import ConversationBusyError, StoreError, UserError
from agents.stores import DeferredCall, PendingApproval, SQLiteStore, base, sqlite_tables
from tests.stores.helpers import IDLE, add, add_everything, connected, stored_bytes
from tests.support.stores import open_store

PAST = datetime(2020, 1, 1, tzinfo=UTC)
ANNS = replace(IDLE, owner="ann")


async def ids(store):
    return {info.id for info in await store.conversations()}


async def test_erasing_takes_all_of_one_person_and_nothing_of_another(store):
    await add_everything(store, "a", "text", owner="ann")
    await add(store, "b", "1", summary=ANNS)
    others = {"c": ("ann", "acme"), "d": ("ann", "Acme"), "e": ("anna", None), "f": (None, None)}
    for id, (owner, tenant) in others.items():
        await add(store, id, "1", summary=replace(IDLE, owner=owner, tenant=tenant))
    assert await store.erase(owner="ann") == 2
    assert await ids(store) == set(others)
    assert await store.approvals() == await store.deferred() == []
    await add(store, "a", "new", "log")
    assert await store.read_latest("a") == (None, ["new", "log"])
    assert await store.find_message("a", "message") is None
    async with store.claim("a") as claim:
        assert await claim.take_mail() == []
    assert await store.erase(owner="ann", tenant="acme") == 1
    assert await store.erase(owner="ann") == 0
    assert await ids(store) == {"a", "d", "e", "f"}


async def test_a_busy_conversation_does_not_save_the_rest(store):
    for id in "abc":
        await add(store, id, "1", summary=ANNS)
    async with store.claim("b"):
        with pytest.raises(ConversationBusyError, match="'b'"):
            await store.erase(owner="ann", wait=False)
    assert await ids(store) == {"b"}


def before_each_claim(store, monkeypatch, action):
    exclusive = store._exclusive

    @asynccontextmanager
    async def late(id, *terms):
        async with exclusive(id, *terms) as grant:
            await action(base.Claim(store, id, grant))
            yield grant

    monkeypatch.setattr(store, "_exclusive", late)


async def test_one_that_changes_after_it_is_listed_is_left(store, monkeypatch):
    await add(store, "a", "1", summary=ANNS)

    async def write(claim):
        await claim.append(len(await store.read("a")), ["2"], replace(IDLE, owner="bob"))

    before_each_claim(store, monkeypatch, write)
    assert await store.erase(owner="ann") == 0
    assert await store.prune(older_than=timedelta(0)) == 0
    assert await store.read("a") == ["1", "2", "2"]


async def test_no_row_is_left(location):
    async with open_store(location) as store:
        await add_everything(store, "private-id", "private", owner="private-owner")
        assert b"private" in stored_bytes(location)
        await store.erase(owner="private-owner")
        assert b"private" not in stored_bytes(location)


async def test_no_copy_is_left_in_the_unused_parts_of_the_file(tmp_path):
    path = str(tmp_path / "store.db")
    async with SQLiteStore(path) as store:
        await add(store, "kept", "ordinary")
        await add(store, "a", "private" * 10_000, summary=ANNS)
        # SQLite leaves such copies by itself, but only now and then, as rows move between pages.
        with connected(path) as other:
            other.execute("PRAGMA secure_delete = OFF")
            other.execute("CREATE TABLE copy AS SELECT * FROM records")
            other.execute("DROP TABLE copy")
        await store.erase(owner="ann")
        assert b"private" not in stored_bytes(path)
        assert await store.read("kept") == ["ordinary"]


async def test_a_reader_that_keeps_the_text_in_the_file_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_tables, "_READER_SECONDS", 0)
    path = str(tmp_path / "store.db")
    async with SQLiteStore(path) as store:
        await add(store, "a", "private", summary=ANNS)
        with connected(path) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM records").fetchall()
            with pytest.raises(StoreError, match="another program is reading"):
                await store.erase(owner="ann")
        assert await store.erase(owner="ann") == 0
        assert b"private" not in stored_bytes(path)


async def test_pruning_leaves_what_is_recent_or_in_use(store, monkeypatch):
    monkeypatch.setattr(base, "_PRUNE_BATCH", 2)
    call = ("x", "c", "A", "refund", "{}", PAST)
    in_use = {
        "approval": replace(IDLE, approvals=[PendingApproval(*call)]),
        "deferred": replace(IDLE, deferred=[DeferredCall(*call)]),
        "in doubt": replace(IDLE, has_open_calls=True),
        "human": replace(IDLE, status="with_human", taken_by="sam"),
        "due": replace(IDLE, status="running", due_at=PAST),
        "mail": IDLE,
        "writer": IDLE,
    }
    unused = {
        "idle": IDLE,
        "failed": replace(IDLE, status="failed"),
        "expired": replace(IDLE, approvals=[PendingApproval(*call, PAST)]),
    }
    for id, summary in (in_use | unused).items():
        await add(store, id, "1", summary=summary)
    await store.post("mail", "letter", "Hello")
    await store.post("idle", "letter", "Hello")
    await store.retract("idle", "letter")
    for age in (timedelta(hours=1), timedelta.max):
        assert await store.prune(older_than=age) == 0
    async with store.claim("writer"):
        assert await store.prune(older_than=timedelta(0)) == 3
    assert await ids(store) == set(in_use)


async def test_bad_arguments_remove_nothing(store):
    await add(store, "a", "1")
    for owner in (None, "", 7):
        with pytest.raises(UserError, match="An owner is text"):
            await store.erase(owner=owner)
    for age in (30, timedelta(-1), PAST):
        with pytest.raises(UserError, match="older_than is an age"):
            await store.prune(older_than=age)
    assert await ids(store) == {"a"}
