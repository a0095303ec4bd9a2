"""Owners, tenants, queues and deferred calls."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from agents.exceptions import UserError
from agents.stores import DeferredCall, PendingApproval, Summary
from tests.stores.helpers import IDLE, add

THEN = datetime(2026, 1, 2, 3, 4, 5, 678901, tzinfo=UTC)


def waiting(id, agent="Billing", **fields):
    call = (agent, "refund", "{}", THEN)
    approvals, deferred = [PendingApproval(id, "a", *call)], [DeferredCall(id, "d", *call)]
    return Summary(agent, "paused", approvals=approvals, deferred=deferred, **fields)


def queued(minutes, queue="tier2", **fields):
    at = THEN + timedelta(minutes=minutes)
    return Summary("Desk", "with_human", queue=queue, queued_at=at, **fields)


def ids(infos):
    return [info.id for info in infos]


async def test_the_fields_are_kept_and_replaced(store):
    metadata = {"plan": ["café\0\ud800", 1, None]}
    fields = {"owner": "ann", "tenant": "acme", "metadata": metadata, "taken_by": "sam"}
    await add(store, "a", "1", summary=queued(0, **fields))
    info = await store.info("a")
    assert info == replace(info, queue="tier2", queued_at=THEN, **fields)
    metadata.clear()
    info.metadata.clear()
    assert (await store.info("a")).metadata["plan"]
    await add(store, "a", "2")
    info = await store.info("a")
    assert (info.owner, info.metadata, info.queued_at, info.taken_by) == (None, {}, None, None)


@pytest.mark.parametrize("field", ["owner", "tenant", "agent"])
async def test_names_are_matched_exactly(store, field):
    longest = "".join(map(chr, random.Random(0).sample(range(0x20000, 0x2A000), 512)))
    names = ["ann", "Ann", "anna", "an%", "an_", "ann ", "7", "07", longest]
    await add(store, "nobody's", "1", summary=waiting("nobody's"))
    for name in names:
        await add(store, name, "1", summary=waiting(name, **{field: name}))
    for name in names:
        assert ids(await store.conversations(**{field: name})) == [name]
        for listing in (store.approvals, store.deferred):
            assert [call.conversation_id for call in await listing(**{field: name})] == [name]
            assert await listing("nobody's", **{field: name}) == []


async def test_filters_add_up(store):
    for id, owner, tenant in [("a", "ann", "acme"), ("b", "ann", "other"), ("c", "bob", "acme")]:
        await add(store, id, "1", summary=waiting(id, owner=owner, tenant=tenant))
    assert ids(await store.conversations(owner="ann")) == ["b", "a"]
    assert ids(await store.conversations("paused", owner="ann", tenant="acme")) == ["a"]
    assert await store.conversations("idle", owner="ann") == []
    assert await store.conversations(owner="ann", in_doubt=True) == []
    assert await store.conversations(tenant="acme", agent="Desk") == []
    assert len(await store.approvals(owner="ann", tenant="acme", agent="Billing")) == 1


async def test_those_without_a_tenant_come_in_full_pages(store):
    for id, owner, tenant in [("a", "ann", None), ("b", "bob", None), ("c", "ann", "acme")]:
        await add(store, id, "1", summary=waiting(id, owner=owner, tenant=tenant))
    assert ids(await store.conversations(owner="ann", without_tenant=True, limit=1)) == ["a"]
    assert ids(await store.conversations(without_tenant=True)) == ["b", "a"]


async def test_a_call_is_listed_under_its_own_agent_and_the_latest_owner(store):
    await add(store, "a", "1", summary=waiting("a"))
    await add(store, "a", "2", summary=replace(waiting("a", owner="ann"), agent="Desk"))
    assert len(await store.approvals(owner="ann", agent="Billing")) == 1
    assert await store.deferred(agent="Desk") == []


async def test_deferred_calls_are_listed_until_they_expire(store):
    plain = DeferredCall("a", "1", "Desk", "ship", "{}", THEN)
    asked = replace(plain, call_id="2", question="Which?", answer_schema={"type": "string"})
    older = replace(asked, requested_at=THEN - timedelta(1), expires_at=THEN + timedelta(99999))
    expired = replace(plain, call_id="3", expires_at=THEN)
    await add(store, "a", "1", summary=replace(IDLE, deferred=[plain, expired, older]))
    assert await store.deferred() == await store.deferred("a") == [older, plain]
    assert await store.deferred(limit=1, offset=1) == [plain]
    assert await store.approvals() == []
    await add(store, "a", "2")
    assert await store.deferred() == []


async def test_a_queue_has_those_not_taken_and_the_oldest_first(store):
    for id, summary in {
        "new": queued(3, tenant="acme"),
        "old": queued(1),
        "uninvited": queued(2, "", tenant="acme"),
        "taken": queued(0, taken_by="sam"),
        "given back": replace(queued(0), status="idle"),
    }.items():
        await add(store, id, "1", summary=summary)
    assert ids(await store.queue()) == ["old", "uninvited", "new"]
    assert ids(await store.queue(limit=1, offset=1)) == ["uninvited"]
    assert ids(await store.queue("tier2")) == ["old", "new"]
    assert ids(await store.queue("")) == ["uninvited"]
    assert ids(await store.queue("tier2", tenant="acme")) == ["new"]
    assert ids(await store.conversations(taken_by="sam")) == ["taken"]


async def test_bad_names_and_metadata_are_refused(store):
    for bad in ("", "x" * 513, "a\0", "\ud800", 7):
        for field in ("owner", "tenant"):
            with pytest.raises(UserError, match=f"{field} is text of 1 to 512"):
                replace(IDLE, **{field: bad})
            for listing in (store.conversations, store.approvals, store.deferred):
                with pytest.raises(UserError, match=f"{field} is text of 1 to 512"):
                    await listing(**{field: bad})
    with pytest.raises(UserError, match="metadata must be JSON"):
        await add(store, "a", "1", summary=replace(IDLE, metadata={"at": THEN}))
    assert await store.read("a") == []
