"""What every store does alike."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

from agents.exceptions import ClaimLostError, ConversationBusyError, StoreError, UserError
from agents.stores import PendingApproval, Summary
from agents.stores.summary import Snapshot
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
    assert await store.read("a", 1, 2) == ["1"]
    assert await store.read("a", 1, 9) == ["1", "2"]
    assert await store.read("a", 2, 1) == await store.read("a", 0, 0) == []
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


async def test_approvals_are_paged_exactly(store):
    now = datetime.now(UTC)
    expiries = [
        None,
        now + timedelta(hours=1),
        now - timedelta(hours=1),
        datetime.max.replace(tzinfo=UTC),
    ]
    live = []
    for name in ("b", "é", "B", "a"):
        calls = [
            PendingApproval(
                name,
                str(9 - n),
                "A",
                "t",
                "{}",
                now - timedelta(microseconds=n % 3),
                expiries[n % 4],
            )
            for n in range(9)
        ]
        await add(store, name, "0", summary=paused(*calls))
        live += [each for each in calls if each.expires_at != expiries[2]]
    live.sort(key=lambda each: (each.requested_at, each.conversation_id))
    pages = [await store.approvals(limit=5, offset=offset) for offset in range(0, 35, 5)]
    assert pages == [live[offset : offset + 5] for offset in range(0, 35, 5)]
    own = [each for each in live if each.conversation_id == "é"]
    assert await store.approvals("é") == own
    assert await store.approvals("é", offset=2) == own[2:]
    assert await store.approvals("unknown") == await store.approvals(limit=0) == []


async def test_approvals_follow_each_summary(store):
    one, two = approval("a", "1"), approval("a", "2")
    async with store.claim("a") as claim:
        await claim.append(0, ["0"], IDLE)
        for calls in ([one], [one], [one, two], [two], [], [], [one]):
            await claim.append(1, [], paused(*calls))
            assert await store.approvals() == calls


@pytest.mark.parametrize("status", ["failed", "cancelled"])
async def test_an_ended_run_has_its_reason_until_the_next(store, status):
    await add(store, "a", "0", summary=Summary("A", status, error_code="x", reason=AWKWARD))
    await add(store, "b", "0")
    info = await store.info("a")
    assert (info.status, info.error_code, info.reason) == (status, "x", AWKWARD)
    assert await store.conversations(status) == [info]
    await add(store, "a", "1")
    info = await store.info("a")
    assert (info.status, info.error_code, info.reason) == ("idle", None, None)
    assert await store.info("unknown") is None


async def test_an_open_call_is_in_doubt_once_it_has_no_writer(store):
    await add(store, "b", "0", summary=Summary("A", "running"))
    async with store.claim("a") as claim:
        await claim.append(0, ["0"], Summary("A", "running", has_open_calls=True))
        info = await store.info("a")
        assert (info.has_writer, info.in_doubt) == (True, False)
        assert await listed(store, in_doubt=True) == []
    info = await store.info("a")
    assert (info.has_writer, info.in_doubt) == (False, True)
    assert await store.conversations("running", in_doubt=True) == [info]
    assert await listed(store, status="failed", in_doubt=True) == []


async def test_a_teams_due_conversations_come_longest_due_first(store):
    team = AWKWARD + random.Random(1).randbytes(9000).hex()

    def due(hours, team=team, **more):
        at = datetime.now(UTC) + timedelta(hours=hours)
        return Summary("A", "running", team=team, due_at=at, **more)

    for name, summary in {
        "recent": due(-1),
        "old": due(-2),
        "later": due(1),
        "theirs": due(-1, "Other"),
        "in doubt": due(-1, has_open_calls=True),
        "held": due(-1),
        "done": due(-1),
    }.items():
        await add(store, name, "0", summary=summary)
    await add(store, "done", "1", summary=Summary("A", "idle", team=team))
    async with store.claim("held"):
        assert await store.due(team, 10) == ["old", "recent"]
        assert await store.due(team, 1) == ["old"]


async def test_the_latest_is_the_snapshot_and_what_follows_it(store):
    ids = {f"m{n}": n for n in range(10_000)} | {AWKWARD * 1000: 1, "": 0}
    assert await store.read_latest("a") == (None, [])
    async with store.claim("a") as claim:
        await claim.save_snapshot(Snapshot(0, "of nothing"), {"early": 0})
        await claim.append(0, ["0", "1", "2"], IDLE)
        assert await store.read_latest("a") == (None, ["0", "1", "2"])
        await claim.save_snapshot(Snapshot(2, AWKWARD), ids)
        assert await store.read_latest("a") == (Snapshot(2, AWKWARD), ["2"])
        await claim.save_snapshot(Snapshot(3, ""), {"m1": 2})
        await claim.save_snapshot(Snapshot(3, "all"), {})
    assert await store.read_latest("a") == (Snapshot(3, "all"), [])
    wanted = ["m9999", AWKWARD * 1000, "", "m1", "early"]
    assert [await store.find_message("a", id) for id in wanted] == [9999, 1, 0, 2, None]
    assert await store.find_message("b", "m1") is None


async def test_a_letter_is_either_taken_or_retracted(store):
    for letter_id, text in [("z", "draft"), (AWKWARD * 1000, AWKWARD), ("y", "no"), ("x", "")]:
        await store.post("a", letter_id, text)
    await store.post("a", "z", "first")
    await store.post("b", "z", "other")
    assert await store.retract("a", "y")
    assert not await store.retract("a", "y")
    async with store.claim("a") as claim:
        assert await claim.take_mail() == ["first", AWKWARD, ""]
        assert await claim.take_mail() == []
        assert not await store.retract("a", "z")
        await store.post("a", "w", "new")
        await store.post("a", "z", "again")
        assert await claim.take_mail() == ["new", "again"]
    assert await store.retract("b", "z")


async def test_a_check_leaves_no_trace(store):
    await asyncio.gather(store.check(), store.check())
    assert await store.conversations() == []
    await store.close()
    with pytest.raises(StoreError, match="closed"):
        await store.check()


async def test_delete_removes_the_snapshot_and_the_mail(store):
    async with store.claim("a") as claim:
        await claim.append(0, ["0"], IDLE)
        await claim.save_snapshot(Snapshot(1, "old"), {"m": 0})
    await store.post("a", "1", "stop")
    await store.delete("a")
    async with store.claim("a") as claim:
        await claim.append(0, ["new"], IDLE)
        assert await claim.take_mail() == []
    assert await store.read_latest("a") == (None, ["new"])
    assert await store.find_message("a", "m") is None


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
    for attempt in (
        claim.append(1, ["1"], IDLE),
        claim.save_snapshot(Snapshot(1, ""), {}),
        claim.take_mail(),
    ):
        with pytest.raises(ClaimLostError):
            await attempt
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


@pytest.mark.slow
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
