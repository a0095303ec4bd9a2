"""What SQLite and PostgreSQL do alike, between store objects and between real processes."""

import asyncio
import gc
import os
import signal
import threading
import time
from contextlib import AsyncExitStack

import pytest

from agents.exceptions import ClaimLostError, ConversationBusyError, StoreError, UserError
from agents.stores.summary import Snapshot, Tail
from tests.stores.helpers import IDLE, add, connected, eventually, output_of, program, sql
from tests.support.stores import open_store

HOLD_THEN_APPEND = """
    async def main():
        async with open_store(location, lease=0.5).claim("a") as claim:
            await claim.append(0, ["0"], IDLE)
            print("holding")
            sys.stdin.readline()
            try:
                await claim.append(1, ['"stale"'], IDLE)
            except ClaimLostError:
                print("lost")
    asyncio.run(main())
"""


async def test_processes_make_the_schema_together_and_take_turns(location):
    source = """
        store = open_store(location)
        print("ready")
        sys.stdin.readline()
        async def main():
            for _ in range(20):
                async with store.claim("a") as claim:
                    length = len(await store.read("a"))
                    await claim.append(length, [str(length)], IDLE)
        asyncio.run(main())
    """
    async with program(location, source) as a, program(location, source) as b:
        for process in (a, b):
            await process.stdout.readline()
        assert await asyncio.gather(a.communicate(b"\n"), b.communicate(b"\n")) == [(b"", b"")] * 2
    async with open_store(location) as store:
        assert await store.read("a") == [str(number) for number in range(40)]


async def test_many_stores_can_make_the_schema_at_once(location):
    stores = [open_store(location) for _ in range(12)]
    await asyncio.gather(*(add(store, "a", "0") for store in stores))
    assert await stores[0].read("a") == ["0"] * 12
    await asyncio.gather(*(store.close() for store in stores))


async def test_a_killed_writer_frees_its_claim_and_keeps_its_records(location):
    async with open_store(location) as store, program(location, HOLD_THEN_APPEND) as writer:
        assert await writer.stdout.readline() == b"holding\n"
        writer.kill()
        await writer.wait()
        async with store.claim("a", wait=60):
            assert await store.read("a") == ["0"]


async def test_a_frozen_writer_is_replaced_and_then_fenced_out(location):
    async with open_store(location) as store, program(location, HOLD_THEN_APPEND) as writer:
        assert await writer.stdout.readline() == b"holding\n"
        with connected(location) as other:
            # With SQLite's lock held here, the writer cannot be frozen while it has it.
            other.execute("SELECT 1" if location.startswith("postgres") else "BEGIN IMMEDIATE")
            writer.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, writer.pid, os.WSTOPPED)
        async with store.claim("a", wait=60) as claim:
            writer.send_signal(signal.SIGCONT)
            assert await writer.communicate(b"\n") == (b"lost\n", b"")
            await claim.append(1, ["1"], IDLE)
        assert await store.read("a") == ["0", "1"]


async def test_a_lost_claim_stays_lost_after_its_successor_leaves(location):
    async with (
        open_store(location, lease=600) as first,
        open_store(location) as second,
        first.claim("a") as claim,
    ):
        sql(location, "UPDATE {p}claims SET expires_at = " + long_ago(location))
        async with second.claim("a", wait=False):
            pass
        with pytest.raises(ClaimLostError):
            await claim.append(0, ["0"], IDLE)
        assert await second.conversations() == []


async def test_a_lapsed_claim_is_no_writer_and_once_lost_can_touch_nothing(location):
    async with (
        open_store(location, lease=600) as first,
        open_store(location) as second,
        first.claim("a") as stale,
    ):
        await stale.append(0, ["0"], IDLE)
        assert (await second.info("a")).has_writer
        sql(location, "UPDATE {p}claims SET expires_at = " + long_ago(location))
        assert not (await second.info("a")).has_writer
        async with second.claim("a", wait=False) as claim:
            await second.post("a", "1", "stop")
            for attempt in (stale.take_mail(), stale.save_snapshot(Snapshot(1, ""), {"m": 0})):
                with pytest.raises(ClaimLostError):
                    await attempt
            assert await claim.take_mail() == ["stop"]
        assert await second.read_latest("a") == (None, ["0"])
        assert await second.find_message("a", "m") is None


async def test_writers_hear_of_their_own_mail_from_another_store(location, caplog):
    heard = []
    async with (
        open_store(location) as store,
        open_store(location) as other,
        store.claim("a") as a,
        store.claim("b") as b,
        store.claim("c") as c,
    ):
        with (
            a.watching_mail(lambda: heard.append("a")),
            b.watching_mail(lambda: heard.append("b")),
            c.watching_mail(lambda: 1 / 0),
        ):
            await other.post("c", "1", "stop")
            await eventually(lambda: "ZeroDivisionError" in caplog.text)
            await other.post("a", "1", "stop")
            await eventually(lambda: heard)
    assert set(heard) == {"a"}


@pytest.mark.parametrize(
    "damage", ["data = '7'", "position = 1", "position = 9", "position = -1", "checksum = 0"]
)
async def test_a_damaged_snapshot_is_as_none(location, damage):
    async with open_store(location) as store, store.claim("a") as claim:
        await claim.append(0, ["0", "1", "2"], IDLE)
        await claim.save_snapshot(Snapshot(2, "state"), {})
        sql(location, "UPDATE {p}snapshots SET " + damage)
        assert await store.read_latest("a") == (None, ["0", "1", "2"])


def long_ago(location):
    return "'epoch'" if location.startswith("postgres") else "0"


async def test_a_claim_is_renewed_while_the_event_loop_is_blocked(location):
    async with open_store(location, lease=1) as store, store.claim("a"):
        expiries = set()
        for _ in range(1200):
            expiries.update(sql(location, "SELECT expires_at FROM {p}claims"))
            if len(expiries) == 3:
                break
            time.sleep(0.05)
        assert len(expiries) == 3


@pytest.mark.parametrize("wait", [False, 0.1])
async def test_another_store_object_is_refused_until_the_first_closes(location, wait):
    first = open_store(location, lease=600)
    async with first.claim("a"), open_store(location) as second:
        with pytest.raises(ConversationBusyError):
            await second.delete("a", wait)
        await first.close()
        await second.delete("a", wait)


async def test_a_locked_database_does_not_block_the_loop(location):
    lock = "LOCK agents_claims" if location.startswith("postgres") else "BEGIN IMMEDIATE"
    async with open_store(location) as store:
        await add(store, "a", "0")
        with connected(location) as other:
            other.execute(lock)
            writing = asyncio.create_task(add(store, "a", "1"))
            await asyncio.sleep(0.1)
            assert not writing.done()
        await writing
        assert await store.read("a") == ["0", "1"]


async def test_a_store_that_is_never_closed_exits_in_silence(location):
    source = """
        kept = open_store(location)
        for number in range(3):
            asyncio.run(add(kept, "a", str(number)))
            asyncio.run(add(open_store(location), "b", str(number)))
        async def abandon():
            async def hold():
                async with kept.claim("a"):
                    held.set()
                    await asyncio.sleep(600)
            held = asyncio.Event()
            task = asyncio.create_task(hold())
            await held.wait()
        asyncio.run(abandon())
        print(asyncio.run(kept.read("a")))
    """
    assert await output_of(location, source) == "['0', '1', '2']\n"
    assert sql(location, "SELECT * FROM {p}claims") == []


@pytest.mark.parametrize("closed", [True, False])
async def test_no_thread_outlives_a_store(location, closed):
    before = set(threading.enumerate())
    store = open_store(location, lease=0.2)
    await add(store, "a", "0")
    started = {each for each in set(threading.enumerate()) - before if "asyncio" not in each.name}
    assert started
    if closed:
        await store.close()
    else:
        del store
        gc.collect()
    await eventually(lambda: not any(thread.is_alive() for thread in started))


async def test_a_store_used_before_a_fork_refuses_rather_than_hangs(location):
    source = """
        import os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        store = open_store(location)
        asyncio.run(add(store, "a", "0"))
        if os.fork() == 0:
            try:
                asyncio.run(store.read("a"))
            except StoreError as error:
                print(error)
            os._exit(0)
        os.wait()
    """
    assert "Make a store in each process" in await output_of(location, source)


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM {p}records WHERE position = 1",
        "DELETE FROM {p}records WHERE position = 2",
        "DELETE FROM {p}records",
        "UPDATE {p}records SET data = '7' WHERE position = 1",
    ],
)
async def test_a_damaged_log_is_reported_and_spares_the_others(location, damage):
    async with open_store(location) as store:
        await add(store, "a", "0", "1", "2")
        sql(location, damage)
        await add(store, "b", "0")
        for attempt in (store.read("a"), store.read_latest("a")):
            with pytest.raises(StoreError, match=r"'a' is damaged.*backup"):
                await attempt
        assert await store.read("b") == ["0"]


async def test_a_newer_schema_is_refused(location):
    async with open_store(location) as store:
        await add(store, "a", "0")
    if location.startswith("postgres"):
        sql(location, "UPDATE agents_schema SET handoff_agents_version = 3")
    else:
        sql(location, "PRAGMA user_version = 3")
    async with open_store(location) as store:
        with pytest.raises(StoreError, match=r"version 3.*Upgrade"):
            await add(store, "a", "1")
    assert sql(location, "SELECT count(*) FROM {p}records") == [(1,)]


async def test_someone_elses_tables_are_left_alone(location):
    sql(location, "CREATE TABLE {p}records (artist text)")
    sql(location, "INSERT INTO {p}records VALUES ('mine')")
    async with open_store(location) as store:
        with pytest.raises(StoreError, match="something else"):
            await add(store, "a", "0")
    assert sql(location, "SELECT * FROM {p}records") == [("mine",)]


@pytest.mark.parametrize("lease", [0, -1, "10", float("inf"), float("nan")])
def test_a_bad_lease_is_refused(location, lease):
    with pytest.raises(UserError, match="lease"):
        open_store(location, lease=lease)


async def test_a_claim_comes_with_the_tail_of_the_log(location):
    async with open_store(location) as store:
        await add(store, "a", "0", "1", "2")

        async def tail(start, id="a"):
            async with store.claim(id, read_from=start) as claim:
                return claim.tail

        assert (await tail(None), await tail(0, "new")) == (None, Tail(0, []))
        assert (await tail(0), await tail(2)) == (Tail(0, ["0", "1", "2"]), Tail(2, ["2"]))
        async with store.claim("a") as claim:
            await claim.save_snapshot(saved := Snapshot(2, "two"), {})
        assert (await tail(0), await tail(1)) == (Tail(2, ["2"], saved), Tail(1, ["1", "2"]))
        assert await tail(7) == Tail(7, [])


async def test_a_last_append_frees_the_claim_only_if_it_is_committed(location):
    async with (
        open_store(location) as first,
        open_store(location) as second,
        AsyncExitStack() as on,
    ):
        async with first.claim("a") as claim:
            with pytest.raises(StoreError, match="position 1"):
                await claim.append(1, ["1"], IDLE, ends_claim=True)
            with pytest.raises(ConversationBusyError):
                await on.enter_async_context(second.claim("a", wait=False))
            await claim.append(0, ["0"], IDLE, ends_claim=True)
            successor = await on.enter_async_context(second.claim("a", wait=False))
            with pytest.raises(ClaimLostError):
                await claim.append(1, ['"stale"'], IDLE)
        await successor.append(1, ["1"], IDLE)
        assert await first.read("a") == ["0", "1"]
