"""Annotations, on every store."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest

from agents.exceptions import StoreError, UserError
from agents.stores import Annotation, MemoryStore, PostgresStore, annotation, annotation_tables
from tests.stores.helpers import IDLE, add, connected, eventually, sql, stored_bytes
from tests.stores.test_encryption import NEW, OLD
from tests.support.stores import open_store, pgbouncer_url

__all__ = ["pgbouncer_url"]

PAST = datetime(2020, 1, 1, tzinfo=UTC)
AWKWARD = "'; -- %s :at {p} \\x \0 half \ud83d Straße 😀"
ANNS = replace(IDLE, owner="ann")


def note(key, day=None, collection="notes", **fields):
    if day is not None:
        fields["at"] = PAST + timedelta(days=day)
    return Annotation(collection, key, fields.pop("data", {}), **fields)


async def keys(store, collection="notes", **filters):
    return "".join(each.key for each in await store.annotations(collection, **filters))


async def test_one_comes_back_as_it_was_written(store):
    name = "".join(chr(0x10000 + number * 1999) for number in range(512))
    await add(store, name, "1")
    data = {AWKWARD: [1, 2.5, None, True, {"big": 2**70}], "long": "é" * 99_000}
    at = datetime(1960, 1, 2, 3, 4, 5, 6, timezone(timedelta(hours=2)))
    given = Annotation(name, AWKWARD, data, (AWKWARD, "b", "b"), AWKWARD, name, name, name, at)
    await store.annotate([given])
    names = {"conversation_id": name, "owner": name, "tenant": name}
    [found] = await store.annotations(name, label=AWKWARD, search="\ud83d STRASSE", **names)
    assert found == given
    data.clear()
    found.data.clear()
    assert AWKWARD in (await store.annotations(name))[0].data


async def test_a_key_is_replaced_with_its_labels_in_its_own_collection(store):
    await store.annotate([note("a", labels=["old"]), note("a", collection="other", labels=["old"])])
    last = note("a", labels=["new"], data={"n": 2})
    await store.annotate([note("a", labels=["between"]), last])
    assert (
        await store.annotations("notes") == await store.annotations("notes", label="new") == [last]
    )
    assert await keys(store, label="old") == await keys(store, label="between") == ""
    await store.remove_annotations("notes", iter(["a", "unknown"]))
    assert await store.count_annotations("notes") == 0
    await store.annotate([note("b", at=last.at)])
    assert await keys(store, label="new") == ""
    assert await keys(store, "other", label="old") == "a"


async def test_filters_combine_and_pages_are_newest_first(store, monkeypatch):
    monkeypatch.setattr(annotation_tables, "_SEARCH_BATCH", 2)
    await add(store, "chat", "1")
    wanted = {"conversation_id": "chat", "owner": "ann", "tenant": "acme"}
    full = note("a", 1, labels=["x", "y"], text="A Refund", **wanted)
    lacking = {
        "label": replace(full, key="b", labels=["X"]),
        "conversation_id": replace(full, key="c", conversation_id=None),
        "owner": replace(full, key="d", owner="Ann"),
        "tenant": replace(full, key="e", tenant=None),
        "search": replace(full, key="f", text="", data={"text": "refund"}),
        "since": replace(full, key="g", at=PAST),
    }
    await store.annotate([full, *lacking.values(), replace(full, collection="other", key="z")])
    wanted |= {"label": "x", "search": "rEF", "since": full.at}
    for mask in range(2 ** len(wanted)):
        filters = {name: wanted[name] for bit, name in enumerate(wanted) if mask >> bit & 1}
        out = {lacking[name].key for name in filters}
        expected = "".join(key for key in "fedcbag" if key not in out)
        assert await keys(store, limit=None, **filters) == expected
        assert await keys(store, limit=2, offset=3, **filters) == expected[3:5]
    assert await keys(store, search="%") == await keys(store, search="ref", limit=0) == ""


async def test_keep_trims_each_written_collection_to_its_newest(store):
    await store.annotate(note(key, collection="untouched") for key in "abc")
    await store.annotate([note("a", 5), note("b", 1), note("c", 3)])
    others = [note(key, 0, "other") for key in "xzy"]
    await store.annotate([note("d", 4), note("e", 0), *others], keep=2)
    assert [await keys(store), await keys(store, "other")] == ["ad", "yz"]
    assert await store.count_annotations("untouched") == 3


async def test_they_go_with_their_conversation_and_need_no_claim(store):
    await add(store, "one", "1")
    await add(store, "two", "1")
    async with store.claim("one"):
        await store.annotate([note(key, conversation_id="one") for key in "ab"])
    await store.annotate([note("b", conversation_id="two"), note("c")])
    await add(store, "one", "2")
    assert await keys(store) == "cba"
    await store.delete("one")
    await store.annotate([note(key, conversation_id="one") for key in "cd"] + [note("e")])
    await add(store, "one", "new")
    assert await keys(store) == "ecb"
    await store.delete("two")
    await store.annotate([note("f", conversation_id="two"), note("g")])
    assert await keys(store) == "gec"


async def test_erasing_takes_an_owners_wherever_they_are(store):
    await add(store, "anns", "1", summary=ANNS)
    await add(store, "other", "1")
    await store.annotate(
        [
            note("a", conversation_id="anns"),
            note("b", conversation_id="other", owner="ann"),
            note("c", owner="ann"),
            note("d", owner="ann", tenant="acme"),
            note("e", owner="bob"),
            note("f", conversation_id="other"),
        ]
    )
    assert await store.erase(owner="ann") == 1
    assert await keys(store) == "fed"
    assert await store.erase(owner="ann", tenant="acme") == 0
    assert await keys(store) == "fe"


async def test_pruning_takes_old_ones_unless_their_conversation_stays(store, monkeypatch):
    monkeypatch.setattr(annotation_tables, "_PRUNE_BATCH", 2)
    await add(store, "chat", "1")
    old = [note(key, 0) for key in "abcde"]
    await store.annotate([*old, note("f", 0, conversation_id="chat"), note("g")])
    assert await store.prune(older_than=timedelta(days=1)) == 0
    assert await keys(store) == "gf"
    assert await store.prune(older_than=timedelta(0)) == 1
    assert await keys(store) == ""


async def test_bad_arguments_write_nothing(store, monkeypatch):
    monkeypatch.setattr(annotation, "MAX_CALL_CHARS", 1000)
    for bad, message in [
        (note("b", data={"x": float("nan")}), "plain JSON"),
        (note("b", data={"x": PAST}), "plain JSON"),
        (note("b", data={"x": "x" * 100_000}), "the most is 100,000"),
        (note("b", text="x" * 1000), "Make several"),
        ({"key": "b"}, "Annotation objects"),
    ]:
        with pytest.raises(UserError, match=message):
            await store.annotate([note("a"), bad])
    for call, message in [
        (store.annotate(note("a")), "takes a list"),
        (store.annotate([note("a")], keep=-1), "keep is"),
        (store.annotations("notes", since=datetime(2020, 1, 1)), "its zone"),
        (store.annotations("notes", label=["a"]), "label is a string"),
        (store.annotations("notes", limit=-1), "limit is"),
        (store.count_annotations(""), "collection's name"),
        (store.remove_annotations("notes", "abc"), "list of strings"),
    ]:
        with pytest.raises(UserError, match=message):
            await call
    assert await store.count_annotations("notes") == 0


@pytest.mark.parametrize(
    "fields",
    [
        {"key": 7},
        {"text": None},
        {"labels": "one"},
        {"labels": ["x"] * 21},
        {"owner": ""},
        {"conversation_id": ""},
        {"at": datetime(2020, 1, 1)},
    ],
)
def test_a_bad_annotation_is_refused_when_it_is_made(fields):
    with pytest.raises(UserError):
        replace(note("a"), **fields)


async def test_a_closed_store_says_so():
    async with MemoryStore() as store:
        pass
    with pytest.raises(StoreError, match="is closed"):
        await store.annotate([note("a")])


def private(key, **fields):
    return note(f"private {key}", data={"private": 1}, labels=["private"], text="private", **fields)


async def test_no_byte_is_left_after_erasing(location):
    async with open_store(location) as store:
        await add(store, "chat", "1", summary=replace(IDLE, owner="private"))
        for number in range(3):  # Replaced and trimmed ones too.
            batch = [private(n + number * 50, owner="private") for n in range(100)]
            await store.annotate([*batch, private("x", conversation_id="chat")], keep=120)
        await store.annotate([note("a")])
        await store.erase(owner="private")
        assert b"private" not in stored_bytes(location)
        assert sql(location, "SELECT * FROM {p}annotation_labels") == []
        assert await keys(store) == "a"


@pytest.mark.parametrize("before", [None, [OLD]])
async def test_they_are_encrypted_and_rotated(location, before):
    given = [private(1), note("no text")]
    async with open_store(location, keys=before) as store:
        await store.annotate(given)
        assert (b"private" in stored_bytes(location)) == (not before)
    async with open_store(location, keys=[NEW, OLD]) as store:
        await store.rotate()
        assert b"private" not in stored_bytes(location)
    async with open_store(location, keys=[NEW]) as store, open_store(location) as keyless:
        with pytest.raises(StoreError, match="Collection 'notes' is encrypted"):
            await keyless.annotations("notes")
        with pytest.raises(StoreError, match="is encrypted"):
            await keyless.annotate([note("plain")])
        assert await store.annotations("notes") == given[::-1]
        assert await store.annotations("notes", label="private", search="PRIV") == given[:1]


async def test_a_write_that_fails_halfway_leaves_nothing(location):
    async with open_store(location) as store:
        await store.annotate([note("a", 0)])
        sql(location, "CREATE UNIQUE INDEX one_at_a_time ON {p}annotations (at)")
        with pytest.raises(StoreError):
            await store.annotate([note("b", 1), note("c", 0)])
        assert await keys(store) == "a"


async def test_damage_is_reported(location):
    async with open_store(location) as store:
        await store.annotate([note("a")])
        sql(location, "UPDATE {p}annotations SET data = digest")
        with pytest.raises(StoreError, match="Collection 'notes' is damaged"):
            await store.annotations("notes")


async def write_and_erase_at_once(location):
    async def write(store, number):
        about = note(str(number), collection="about", conversation_id="chat", labels=["x"])
        await store.annotate([note("same", labels=["x"]), note(str(number)), about], keep=5)

    async with open_store(location) as one, open_store(location) as two:
        await add(one, "chat", "1", summary=ANNS)
        await write(one, 0)
        writes = (write((one, two)[number % 2], number) for number in range(1, 30))
        await asyncio.gather(two.erase(owner="ann"), *writes)
        assert [await one.count_annotations(name) for name in ("notes", "about")] == [5, 0]


async def test_writers_and_an_erasure_run_at_once(location):
    await write_and_erase_at_once(location)


@pytest.mark.pgbouncer
async def test_they_work_behind_pgbouncer(pgbouncer_url):
    await write_and_erase_at_once(pgbouncer_url)


async def until_a_statement_waits(url):
    waiting = """SELECT count(*) FROM pg_stat_activity
        WHERE wait_event_type = 'Lock' AND application_name = current_schema()"""
    await eventually(lambda: sql(url, waiting) == [(1,)])


@pytest.mark.postgres
async def test_one_written_during_a_deletion_is_left_out(postgres_url):
    async with PostgresStore(postgres_url) as store:
        await add(store, "chat", "1")
        with connected(postgres_url) as deleting:
            deleting.execute("DELETE FROM agents_conversations")
            batch = [note("a", conversation_id="chat"), note("b")]
            writing = asyncio.create_task(store.annotate(batch))
            await until_a_statement_waits(postgres_url)
        await writing
        assert await keys(store) == "b"


@pytest.mark.postgres
async def test_a_write_in_progress_holds_up_a_deletion_but_no_append(postgres_url):
    row = """[{"collection": "notes", "digest": "", "at": 0, "conversation_id": "chat",
        "text": "", "data": "", "labels": []}]"""
    async with PostgresStore(postgres_url) as store:
        await add(store, "chat", "1")
        with connected(postgres_url) as writing:
            writing.execute("SELECT agents_annotate(%s, '{0}', NULL, '{}')", [row])
            assert writing.execute("TABLE agents_annotations").rowcount == 1
            await add(store, "chat", "2")
            deleting = asyncio.create_task(store.delete("chat"))
            await until_a_statement_waits(postgres_url)
        await deleting
        assert await store.count_annotations("notes") == 0
