"""Work that version 1 left unfinished reads and goes on just as it did with that release."""

import gzip
import json
from pathlib import Path

import pytest

from agents.stored import log
from agents.stores import SQLiteStore
from tests.fixtures.released.released_cases import CASES, PAUSED, Case

FIXTURES = Path(__file__).parent / "fixtures" / "released"
EXPECTED = json.loads(gzip.decompress((FIXTURES / "expected-v1.json.gz").read_bytes()))


@pytest.fixture
async def store(tmp_path):
    path = tmp_path / "store.db"
    path.write_bytes(gzip.decompress((FIXTURES / "sqlite-v1.db.gz").read_bytes()))
    async with SQLiteStore(path) as store:
        yield store


@pytest.mark.slow
@pytest.mark.parametrize("has_snapshots", [False, True])
@pytest.mark.parametrize("name", CASES)
async def test_a_conversation_reads_whole_and_goes_on(store, monkeypatch, name, has_snapshots):
    monkeypatch.setattr(log, "SNAPSHOT_AFTER_CHARS", 0 if has_snapshots else 10**9)
    case, expected = Case(name, is_later=True), EXPECTED[name]
    assert await case.reading(store) == expected["reading"]
    assert await case.go_on(store) == expected["trace"]
    assert bool((await store.read_latest(name))[0]) == has_snapshots

    chat, history = case.chat(store), expected["reading"]["history"]
    assert (await case.reading(store))["history"][: len(history)] == history
    assert [run.message_id async for run in chat.runs()][-1] == "first 0"
    assert (await chat.transcript())[0].data["content"] == "first 0"


@pytest.mark.parametrize("name", PAUSED)
async def test_a_run_state_goes_on(name):
    trace = await Case(name, is_later=True).go_on_from(EXPECTED[name]["state"])
    assert trace == EXPECTED[name]["state trace"]


async def test_an_old_message_id_is_known_behind_a_snapshot(store):
    case = Case("long", is_later=True)
    trace = list(await case.go_on(store))
    assert (await store.read_latest("long"))[0]
    again = await case.chat(store).send("first 4", message_id="first 4")
    assert (again.final_output, case.trace) == ("right has answered", trace)


async def test_a_cancel_rolls_back_a_paused_transaction(store):
    case = Case("transaction", is_later=True)
    assert await case.chat(store).cancel()
    assert case.trace == ["effect release"]


async def test_calls_in_doubt_are_listed_and_no_host_takes_up_old_work(store):
    listed = await store.conversations(in_doubt=True)
    assert {info.id for info in listed} == {"in doubt", "undo in doubt"}
    # Version 1 did not tell a crash from a failure that its caller was told of.
    assert await store.due(Case("failed", is_later=True).entry.name, 10) == []
