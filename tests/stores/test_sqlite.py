from datetime import UTC, datetime
from pathlib import Path

import pytest

from agents.exceptions import StoreError, UserError
from agents.stores import PendingApproval, SQLiteStore, Summary
from tests.stores.helpers import IDLE, add, output_of, sql


async def test_a_full_disk_loses_nothing_and_writing_goes_on_once_there_is_room(tmp_path):
    # The kernel refuses to grow any file past the limit, as it would on a full disk.
    source = """
        import resource
        async def main():
            store = open_store(location)
            _, ceiling = resource.getrlimit(resource.RLIMIT_FSIZE)
            await add(store, "a", "0")
            async with store.claim("a") as claim:
                resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, ceiling))
                try:
                    await claim.append(1, ["1", "9" * 1_000_000], IDLE)
                except StoreError as error:
                    print(error)
                print(await store.read("a"))
                resource.setrlimit(resource.RLIMIT_FSIZE, (ceiling, ceiling))
                await claim.append(1, ["2"], IDLE)
        asyncio.run(main())
    """
    path = str(tmp_path / "store.db")
    error, records = (await output_of(path, source)).splitlines()
    assert "disk may be full" in error
    assert records == "['0']"
    async with SQLiteStore(path) as store:
        assert await store.read("a") == ["0", "2"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: bytes(100) + data[100:],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data.replace(b'"refund": 10', b'"refund": 90'),
        lambda data: b"name,amount\r\n" * 100,
    ],
    ids=["cut short", "header", "pages", "one digit", "another kind of file"],
)
async def test_a_corrupt_file_is_reported_and_not_touched(tmp_path, damage):
    path = tmp_path / "store.db"
    async with SQLiteStore(path) as store:
        await add(store, "a", *['{"refund": 10}'] * 1000)
    path.write_bytes(damaged := damage(path.read_bytes()))
    async with SQLiteStore(path) as store:
        with pytest.raises(StoreError, match="damaged") as raised:
            await store.read("a")
    assert str(path) in str(raised.value)
    assert path.read_bytes() == damaged


async def test_another_programs_file_is_not_changed_by_a_byte(tmp_path):
    path = tmp_path / "orders.db"
    sql(str(path), "CREATE TABLE orders (id)")
    before = path.read_bytes()
    async with SQLiteStore(path) as store:
        with pytest.raises(StoreError, match="a file of its own"):
            await store.conversations()
    assert path.read_bytes() == before


async def test_a_missing_folder_is_named_and_can_be_put_right(tmp_path):
    async with SQLiteStore(tmp_path / "later" / "store.db") as store:
        with pytest.raises(StoreError, match=r"later.*folder exists"):
            await store.read("a")
        (tmp_path / "later").mkdir()
        assert await store.read("a") == []


async def test_a_relative_path_is_fixed_when_the_store_is_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with SQLiteStore("file:a b?.db") as store:
        Path("elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
        await add(store, "a", "0")
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["elsewhere", "file:a b?.db"]


async def test_deleted_text_leaves_the_file(tmp_path):
    async with SQLiteStore(tmp_path / "store.db") as store:
        await add(store, "a", '"my card number"' * 1000)
        await store.delete("a")
    assert not any(b"card number" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("path", ["", ":memory:"])
def test_a_path_that_would_keep_nothing_is_refused(path):
    with pytest.raises(UserError, match="MemoryStore"):
        SQLiteStore(path)


async def test_every_append_is_flushed_though_changes_to_claims_are_not(tmp_path):
    def flushes():
        with store._tables._file.reading() as db:
            return db.execute("PRAGMA synchronous").fetchone() == (2,)  # FULL

    async with SQLiteStore(tmp_path / "store.db", lease=600) as store, store.claim("a") as claim:
        for position in (0, 2):
            async with store.claim("b"):
                assert not flushes()
            for each in (position, position + 1):
                await claim.append(each, ["0"], IDLE)
                assert flushes()


async def test_the_work_of_an_append_and_a_listing_does_not_grow(tmp_path):
    async def instructions():
        counted = []
        with store._tables._file.reading() as db:
            db.set_progress_handler(lambda: counted.append(1), 1)
        async with store.claim("long") as claim:
            [info] = await store.conversations(limit=1)
            await claim.append(info.record_count, ["0"], IDLE)
            await store.read("long", info.record_count)
            await store.approvals(limit=1)
            await store.approvals("long")
            await store.conversations("failed")
            await store.conversations(in_doubt=True)
            await store.conversations("paused", in_doubt=True)
            await store.due("Triage", 10)
            for name in ("owner", "tenant", "agent"):
                for listing in (store.conversations, store.approvals, store.deferred):
                    await listing(**{name: "other"})
            await store.conversations("paused", owner="other", tenant="acme", agent="A")
            await store.conversations(taken_by="sam")
            await store.queue(limit=1)
            await store.queue("other")
            await store.queue(tenant="other")
        db.set_progress_handler(None, 1)
        return len(counted)

    past = datetime(2020, 1, 1, tzinfo=UTC)
    calls = [PendingApproval("a", "c", "A", "refund", "{}", past, end) for end in (past, None)]
    summary = Summary("A", "paused", "", calls, team="Other", due_at=past, tenant="acme")
    queued = Summary("A", "with_human", queue="tier2", queued_at=past, owner="ann")
    async with SQLiteStore(tmp_path / "store.db", lease=600) as store:
        await add(store, "long", "0")
        await add(store, "first", "0", summary=summary)
        await add(store, "queued", "0", summary=queued)
        at_first = await instructions()
        for number in range(100):
            await add(store, str(number), "0", summary=summary)
            await add(store, f"queued {number}", "0", summary=queued)
        await add(store, "long", *["0"] * 10_000)
        assert 0 < await instructions() < at_first * 1.2
