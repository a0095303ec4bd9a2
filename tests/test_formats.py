"""What an earlier release stored must open whole. Never rewrite a fixture: add one."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pytest

from agents import Conversation, Runner, RunState, handoff
from agents.engine.records import Record
from agents.extensions.handoff_filters import remove_all_tools
from agents.stored.records import VERSION
from agents.stores import MemoryStore, Summary
from tests.support.scripted import scripted, seen

FIXTURES = Path(__file__).parent / "fixtures" / "formats"
VERSIONS = range(1, VERSION + 1)


@dataclass
class Account:
    name: str


def team(bank):
    clerk = scripted("clerk", tools=[bank.tool(needs_approval=True)])
    billing = scripted("billing", tools=[clerk.as_tool(), bank.tool()])
    routes = [
        handoff(billing, returns=True),
        handoff(scripted("sales"), input_filter=remove_all_tools),
    ]
    return scripted("triage", handoffs=routes, queue_handoffs=True), billing, clerk


def fixture(name, version):
    return json.loads((FIXTURES / f"{name}-v{version}.json").read_text())


@pytest.mark.parametrize("version", VERSIONS)
async def test_a_stored_run_state_resumes(bank, version):
    triage, billing, clerk = team(bank)
    data = fixture("run-state", version)
    state = await RunState.from_json(triage, data, context_deserializer=lambda d: Account(**d))
    state.approve(state.get_interruptions()[0])
    clerk.model.enqueue("Paid.")
    billing.model.enqueue("All done.")
    result = await Runner.run(triage, state)
    assert (result.final_output, bank.paid, state.context) == ("All done.", ["y"], Account("ann"))
    assert (seen(billing)[0], seen(billing)[-1]) == ("user: Pay y", "result: Paid.")
    assert result.usage.requests == 5


@pytest.mark.parametrize("version", VERSIONS)
async def test_a_stored_conversation_opens_whole_and_goes_on(bank, version):
    stored, store = fixture("conversation", version), MemoryStore()
    async with store.claim("c") as claim:
        await claim.append(0, [*map(json.dumps, stored["records"])], Summary("billing", "paused"))
    triage, billing, clerk = team(bank)
    chat = Conversation(triage, "c", store=store, context=Account("nobody"))
    assert await chat.history() == stored["expected"]["history"]
    assert (await chat.usage()).total_tokens == stored["expected"]["total_tokens"]
    assert [record.target for record in await chat.handoffs()] == stored["expected"]["targets"]
    await chat.approve((await chat.pending())[0].call_id)
    clerk.model.enqueue("Paid.")
    billing.model.enqueue("All done.")
    assert (await chat.resume()).final_output == "All done."
    assert (bank.paid, chat.context) == (["y"], Account("ann"))
    assert seen(billing) == stored["expected"]["view"]


async def test_a_conversation_with_staff_waits_and_masks_opens_whole():
    stored, store = fixture("people", 2), MemoryStore()
    async with store.claim("c") as claim:
        await claim.append(0, [*map(json.dumps, stored["records"])], Summary("desk", "idle"))
    chat = Conversation(scripted("desk", "Hello again."), "c", store=store)
    assert await chat.history() == stored["expected"]["history"]
    assert [[e.type, e.author] for e in await chat.transcript()] == stored["expected"]["transcript"]
    assert (await chat.send("Hello")).final_output == "Hello again."


def test_the_latest_fixtures_hold_every_kind_of_record():
    stored = fixture("conversation", VERSION)["records"] + fixture("run-state", VERSION)["records"]
    stored += fixture("people", VERSION)["records"]
    kinds = {cls.__dataclass_fields__["kind"].default for cls in get_args(get_args(Record)[0])}
    assert {record["kind"] for record in stored} == kinds
    assert {r["kind"] for r in stored if "difference" in r} == {"handed_off", "context_saved"}
