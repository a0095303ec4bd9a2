"""What earlier releases stored opens whole."""

import asyncio
import json
import shutil
import signal
import sqlite3
import zlib
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest

from agents.exceptions import ConversationBusyError, StoreError
from agents.stores import Annotation, DeferredCall, PendingApproval, PostgresStore, SQLiteStore
from agents.stores.summary import Snapshot
from tests.stores.helpers import add, connected, program, sql
from tests.support.stores import open_store

FIXTURES = Path(__file__).parents[1] / "fixtures" / "stores"
ASKED = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
REFUND = PendingApproval("customer-7", "call_1", "Billing", "refund", '{"id":"A100"}', ASKED)
SHIPMENT = DeferredCall("customer-7", "call_2", "Billing", "ship", "{}", ASKED, None, "When?", {})
FEEDBACK = Annotation(
    "feedback", "message-1", {"score": -1}, ("rude",), "Café", "customer-7", "ann", "acme", ASKED
)
KEY = "A" * 43 + "="
RECORDS = ['{"text":"café"}', '{"n":2}']


def load(location, version):
    if location.startswith("postgres"):
        sql(location, (FIXTURES / f"postgres-v{version}.sql").read_text())
    else:
        shutil.copy(FIXTURES / f"sqlite-v{version}.db", location)


def add_version_1(location, logs, status="running", approvals=None):
    is_postgres = location.startswith("postgres")
    prefix, mark = ("agents_", "%s") if is_postgres else ("", "?")
    with connected(location) as connection:
        for name, log in logs.items():
            connection.execute(
                f"""INSERT INTO {prefix}conversations SELECT {mark}, agent, {mark}, title,
                searchable, {mark}, created_at, updated_at, {mark} {", last_append" * is_postgres}
                FROM {prefix}conversations WHERE id = 'customer-7'""",
                (name, status, len(log), approvals),
            )
            texts = [each if isinstance(each, bytes) else json.dumps(each).encode() for each in log]
            connection.cursor().executemany(
                f"INSERT INTO {prefix}records VALUES ({', '.join([mark] * 4)})",
                [(name, n, text, zlib.crc32(text, n)) for n, text in enumerate(texts)],
            )


def record(kind, call_id="c", **more):
    return {"v": 1, "kind": kind, "call_id": call_id, **more}


def inside(inner, call_id="outer", step="0"):
    return record("nested", call_id, record=inner, step=step)


INPUT, STARTED, FINISHED = record("input"), record("call_started"), record("call_finished")
RETRY, OUTER = record("retry_allowed"), record("call_started", "outer", repeatable=True)
IN_DOUBT = {
    "started": [INPUT, STARTED],
    "null flag": [INPUT, record("call_started", repeatable=None)],
    "sibling finished": [INPUT, STARTED, record("call_finished", "other")],
    "started again": [INPUT, STARTED, RETRY, STARTED],
    "long ago": [INPUT, STARTED, *[record("timed")] * 450],
    "nested": [INPUT, OUTER, inside(INPUT), inside(STARTED)],
    "deep": [INPUT, OUTER, inside(inside(STARTED, "middle"))],
    "another step finished": [INPUT, OUTER, inside(STARTED), inside(FINISHED, step="1")],
    "nested run began": [INPUT, STARTED, inside(INPUT, "c")],
    "outer retried": [INPUT, OUTER, inside(STARTED), record("retry_allowed", "outer")],
}
NOT_IN_DOUBT = {
    "finished": [INPUT, STARTED, FINISHED],
    "repeatable": [INPUT, record("call_started", repeatable=True)],
    "retry allowed": [INPUT, STARTED, RETRY],
    "earlier run": [INPUT, STARTED, INPUT],
    "nested finished": [INPUT, OUTER, inside(STARTED), inside(FINISHED)],
    "earlier nested run": [INPUT, OUTER, inside(STARTED), inside(INPUT)],
    "outer finished": [INPUT, inside(inside(STARTED, "middle")), record("call_finished", "outer")],
    "own JSON": [
        7,
        None,
        [],
        {"kind": []},
        record("call_started", {}),
        inside(3),
        record("nested"),
    ],
    "not JSON": [b"", b"{", b"\xff", b"[" * 100_000],
}


async def test_version_1_opens(location):
    load(location, 1)
    async with open_store(location) as store:
        [info] = await store.conversations(status="paused", search="CAFÉ")
        assert (info.id, info.agent, info.title) == ("customer-7", "Billing", "Refund café")
        assert await store.approvals() == [REFUND]
        assert await store.due("", 10) == []
        await add(store, "customer-7", "3")
        assert await store.read_latest("customer-7") == (None, [*RECORDS, "3"])
        assert await store.approvals() == []
        await store.annotate([FEEDBACK])
        assert await store.annotations("feedback") == [FEEDBACK]


async def test_version_2_opens(location):
    load(location, 2)
    async with open_store(location) as store:
        await assert_version_2_is_whole(store)


async def test_an_encrypted_version_2_opens(tmp_path):
    path = shutil.copy(FIXTURES / "sqlite-v2-encrypted.db", tmp_path)
    async with SQLiteStore(path, keys=[KEY]) as store:
        await assert_version_2_is_whole(store)


async def assert_version_2_is_whole(store):
    assert await store.deferred(owner="ann") == [SHIPMENT]
    assert [info.metadata for info in await store.conversations(tenant="acme")] == [
        {"plan": "gold"}
    ]
    assert [info.queued_at for info in await store.queue("tier2")] == [ASKED]
    assert [info.id for info in await store.conversations(taken_by="sam")] == ["customer-10"]
    assert await store.approvals() == [REFUND]
    assert await store.due("Triage", 10) == ["customer-7"]
    assert await store.read_latest("customer-7") == (Snapshot(1, "café"), RECORDS[1:])
    assert await store.find_message("customer-7", "message-1") == 0
    [info] = await store.conversations("failed", in_doubt=True)
    assert (info.id, info.error_code, info.reason) == ("customer-8", "timeout", "Too slow")
    async with store.claim("customer-7") as claim:
        assert await claim.take_mail() == ["stop"]
    await add(store, "customer-7", "3")
    assert await store.read("customer-7") == [*RECORDS, "3"]
    assert await store.annotations("feedback", label="rude", search="CAFÉ") == [FEEDBACK]
    await store.annotate([Annotation("feedback", "message-2", {})])
    await store.delete("customer-7")
    assert await store.count_annotations("feedback") == 1


async def test_calls_in_doubt_are_found_in_version_1(location):
    load(location, 1)
    add_version_1(location, IN_DOUBT | NOT_IN_DOUBT)
    async with open_store(location) as store:
        assert {info.id for info in await store.conversations(in_doubt=True)} == set(IN_DOUBT)


async def test_every_approval_is_carried_over_though_one_list_is_damaged(location, caplog):
    load(location, 1)
    [(approvals,)] = sql(location, "SELECT approvals FROM {p}conversations")
    add_version_1(location, {str(n): [n] for n in range(450)}, "paused", approvals)
    add_version_1(location, {"damaged": [0]}, "paused", approvals[:-9])
    async with open_store(location) as store:
        assert len(await store.approvals()) == 451
        assert await store.read("damaged") == ["0"]
    assert "'damaged' is damaged" in caplog.text


@pytest.mark.slow
async def test_a_migration_killed_halfway_loses_nothing(location):
    source = """
        import os
        from agents.stores import migration
        migration._has_open_calls = lambda _: os.kill(os.getpid(), 9)
        asyncio.run(open_store(location).read("a"))
    """
    load(location, 1)
    add_version_1(location, {"a": IN_DOUBT["started"]})
    tables = [f"SELECT * FROM {{p}}{name} ORDER BY 1, 2" for name in ("conversations", "records")]
    before = [sql(location, query) for query in tables]
    async with program(location, source) as process:
        assert await process.wait() == -signal.SIGKILL
    assert [sql(location, query) for query in tables] == before
    async with open_store(location) as store:
        assert await store.approvals() == [REFUND]
        assert (await store.info("a")).in_doubt


@pytest.mark.slow
async def test_processes_can_open_version_1_at_once(location):
    source = """
        store = open_store(location)
        print("ready")
        sys.stdin.readline()
        print(len(asyncio.run(store.approvals())))
    """
    load(location, 1)
    add_version_1(location, IN_DOUBT)
    async with (
        program(location, source) as a,
        program(location, source) as b,
        program(location, source) as c,
    ):
        for process in (a, b, c):
            await process.stdout.readline()
        outputs = await asyncio.gather(*(process.communicate(b"\n") for process in (a, b, c)))
    assert outputs == [(b"1\n", b"")] * 3


async def test_a_writer_of_version_1_keeps_its_lease_and_can_write_no_more(location):
    load(location, 1)
    never = "'infinity'" if location.startswith("postgres") else "1e12"
    sql(location, f"INSERT INTO {{p}}claims VALUES ('customer-7', 'old', {never})")
    fence = "SELECT 1 FROM {p}claims WHERE token = 'old'"  # Each of its writes begins so.
    assert sql(location, fence)
    async with open_store(location) as store:
        with pytest.raises(ConversationBusyError):
            await store.delete("customer-7", wait=False)
    with pytest.raises((sqlite3.Error, psycopg.Error), match="token"):
        sql(location, fence)


@pytest.mark.postgres
async def test_a_migration_does_not_wait_for_ever_on_a_lock(postgres_url):
    load(postgres_url, 1)
    async with PostgresStore(postgres_url, timeout=1) as store:
        with connected(postgres_url) as other:
            other.execute("SELECT * FROM agents_conversations")
            with pytest.raises(StoreError, match="End the transaction"):
                await store.approvals()
    async with PostgresStore(postgres_url) as store:
        assert await store.approvals() == [REFUND]


async def test_a_store_can_be_told_to_leave_an_earlier_one_as_it_is(location):
    load(location, 1)
    async with open_store(location, migrate=False) as store:
        for _ in range(2):
            with pytest.raises(StoreError, match="earlier release"):
                await store.read("customer-7")
    async with open_store(location) as store, open_store(location, migrate=False) as careful:
        assert await store.read("customer-7") == await careful.read("customer-7") == RECORDS
