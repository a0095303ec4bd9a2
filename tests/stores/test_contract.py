"""What every store does alike."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from agents.exceptions import ClaimLostError, ConversationBusyError, StoreError, UserError
from agents.stores import PendingApproval, Summary
from tests.stores.helpers import IDLE, add

AWKWARD = "nul \0 half \ud83d whole 😀 'quote' \"double\" \\x00 %s 100% עברית\r\n"


def approval(conversation_id, call_id, age=0, expires_in=None):
    now = datetime.now(timezone(timedelta(hours=5, minutes=30)))
    expiry = None if expires_in is None else now + timedelta(hours=expires_in)
    asked = now - timedelta(hours=age)
    return PendingApproval(conversation_id, call_id, "Billing", "refund", AWKWARD, asked, expiry)


def paused(*approvals):
    return Summary("Billing", "paused", "Refund", approvals)


async def listed(store, **filters):
    return [info.id for info in await store.conversations(**filters)]


async def test_records_come_back_in_order_from_any_index(store):
    await add(store, "a", "0", "1")
    await add(store, "b", '"other"')
    await add(store, "a", "2")
    assert await store.read("a") == ["0", "1", "2"]
    assert await store.read("a", 2) == ["2"]
    assert await store.read("a", 3) == await store.read("a", 2**40) == []
    assert await store.read("unknown") == []


async def test_any_text_is_kept_exactly(store):
    records = [AWKWARD, '{"text": "\\u0000", "b": 1,  "b": 1e999}', "", "x" * 3_000_000]
    name = "'; DROP TABLE records; -- 😀 %s".ljust(512, "😀")
    await add(store, name, *records, summary=Summary(AWKWARD, "idle", AWKWARD))
    assert await store.read(name) == records
    [info] = await store.conversations(search="\0 HALF \ud83d")
    assert (info.id, info.agent, info.title) == (name, AWKWARD, AWKWARD)


@pytest.mark.parametrize("name, position", [("a", 0), ("a", 1), ("a", 3), ("new", 1)])
async def test_a_wrong_position_changes_nothing(store, name, position):
    await add(store, "a", "0", "1")
    before = await store.conversations()
    async with store.claim(name) as claim:
        with pytest.raises(StoreError, match=f"position {position}"):
            await claim.append(position, ["9"], paused(approval(name, "c")))
    assert await store.read("a") == ["0", "1"]
    assert await store.conversations() == before
    assert await store.approvals() == []


async def test_a_conversation_exists_from_its_first_record(store):
    async with store.claim("a"):
        pass
    await add(store, "b")
    assert await store.conversations() == []


async def test_the_listing_shows_the_latest_summary(store):
    await add(store, "a", "0", "1")
    [first] = await store.conversations()
    await add(store, "a", summary=paused())
    [info] = await store.conversations()
    assert (info.agent, info.status, info.title) == ("Billing", "paused", "Refund")
    assert info.record_count == 2
    assert first.created_at == info.created_at < info.updated_at
    assert info.updated_at.tzinfo == UTC


async def test_the_listing_is_ordered_filtered_and_paged(store):
    for name, title in [("a", "Straße 5"), ("b", "100% wrong"), ("Cx", "a_b")]:
        await add(store, name, "0", summary=Summary("Triage", "idle", title))
    await add(store, "a", "1", summary=Summary("Triage", "running", "Straße 5"))
    assert await listed(store) == ["a", "Cx", "b"]
    assert await listed(store, limit=1, offset=1) == ["Cx"]
    assert await listed(store, limit=0) == []
    assert await listed(store, status="idle", offset=1) == ["b"]
    assert await listed(store, search="STRASSE") == ["a"]
    assert await listed(store, search="%") == ["b"]
    assert await listed(store, search="_") == await listed(store, search="cX") == ["Cx"]
    assert await listed(store, status="running", search="wrong") == []


async def test_approvals_are_listed_until_replaced_or_expired(store):
    old, new = approval("b", "old", age=2, expires_in=1), approval("a", "new")
    await add(store, "a", "0", summary=paused(new, approval("a", "late", expires_in=-1)))
    await add(store, "b", "0", summary=paused(old))
    assert await store.approvals() == [old, new]
    await add(store, "b", "1")
    assert await store.approvals() == [new]


async def test_delete_removes_one_conversation_wholly(store):
    await add(store, "a", "0", "1", summary=paused(approval("a", "c")))
    await add(store, "b", "0")
    await store.delete("a")
    await store.delete("unknown")
    assert (await store.read("a"), await store.approvals(), await listed(store)) == ([], [], ["b"])
    await add(store, "a", "2")
    assert await store.read("a") == ["2"]


async def test_delete_respects_a_writer(store):
    await add(store, "a", "0")
    async with store.claim("a"):
        with pytest.raises(ConversationBusyError):
            await store.delete("a", wait=False)
    assert await store.read("a") == ["0"]


@pytest.mark.parametrize("wait", [False, 0, 0.05])
async def test_a_second_writer_can_be_refused(store, wait):
    async with store.claim("a", wait) as claim:
        with pytest.raises(ConversationBusyError, match="'a'"):
            async with store.claim("a", wait):
                pass
        async with store.claim("b", wait):
            await claim.append(0, ["0"], IDLE)
            assert await store.read("a") == ["0"]


async def test_waiting_writers_go_in_order_of_arrival(store):
    records = [str(number) for number in range(30)]
    await asyncio.gather(*(add(store, "a", record) for record in records))
    assert await store.read("a") == records


async def test_a_claim_ends_with_its_block(store):
    with pytest.raises(TimeoutError, match="mine"):
        async with store.claim("a", wait=5) as claim:
            await claim.append(0, ["0"], IDLE)
            raise TimeoutError("mine")
    with pytest.raises(ClaimLostError):
        await claim.append(1, ["1"], IDLE)
    async with store.claim("a", wait=False):
        assert await store.read("a") == ["0"]


async def test_cancelling_at_any_point_leaves_whole_appends_and_no_claim(store):
    async def write():
        while True:
            await add(store, "a", "1", "2", "3")
            await asyncio.sleep(0)

    choose = random.Random(1)
    await add(store, "a", "1", "2", "3")
    for _ in range(40):
        writers = [asyncio.create_task(write()) for _ in range(3)]
        for _ in range(2):
            await asyncio.sleep(choose.choice([0, 0.0002, 0.001, 0.004]))
            for writer in choose.sample(writers, 3):
                writer.cancel()
        await asyncio.wait(writers)
        assert all(writer.cancelled() for writer in writers)
        async with store.claim("a", wait=False):
            [info] = await store.conversations()
            assert await store.read("a") == ["1", "2", "3"] * (info.record_count // 3)


def test_threads_and_successive_loops_share_a_store(store):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: asyncio.run(add(store, "a", str(n))), range(40)))
    assert sorted(map(int, asyncio.run(store.read("a")))) == list(range(40))


async def test_a_thousand_claims_can_be_held_at_once(store):
    everyone = asyncio.Barrier(1000)

    async def converse(name):
        async with store.claim(name) as claim:
            await everyone.wait()
            await claim.append(0, [name], IDLE)
        return await store.read(name)

    names = [str(number) for number in range(1000)]
    assert await asyncio.gather(*map(converse, names)) == [[name] for name in names]


async def test_a_closed_store_says_so(store):
    async with store:
        await add(store, "a", "0")
    await store.close()
    for attempt in (store.read("a"), store.conversations(), store.approvals(), add(store, "a")):
        with pytest.raises(StoreError, match="closed"):
            await attempt


@pytest.mark.parametrize("name", ["", None, 7, "a\0", "\ud83d", "x" * 513])
async def test_a_bad_id_is_refused(store, name):
    for attempt in (store.read(name), store.delete(name)):
        with pytest.raises(UserError, match="conversation's id"):
            await attempt


async def test_bad_arguments_are_refused(store):
    async with store.claim("a") as claim:
        for attempt, word in [
            (store.read("a", -1), "start"),
            (store.conversations(limit=-1), "limit"),
            (store.conversations(offset=2**70), "offset"),
            (store.conversations(status="done"), "status"),
            (store.delete("b", wait=-1), "wait"),
            (store.delete("b", wait=float("nan")), "wait"),
            (store.delete("b", wait=None), "wait"),
            (claim.append(0, "{}", IDLE), "list of strings"),
            (claim.append(0, [{}], IDLE), "list of strings"),
        ]:
            with pytest.raises(UserError, match=word):
                await attempt
        with pytest.raises(StoreError, match="at most 100,000,000"):
            await claim.append(0, ["x" * 1_000_000] * 101, IDLE)
    assert await store.conversations() == []


def test_an_approval_needs_a_time_zone():
    with pytest.raises(UserError, match="time zone"):
        PendingApproval("a", "c", "Billing", "refund", "{}", datetime(2026, 1, 1))
