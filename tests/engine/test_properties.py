import asyncio
import json
import logging
import os
import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from agents import (
    Conversation,
    HandoffLoopError,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    MaxTurnsExceeded,
    RunCancelledError,
    RunConfig,
    RunErrorDetails,
    Runner,
    RunState,
    SQLiteSession,
    Window,
)
from agents.history import History
from agents.messages import Message, Reasoning, ToolCall, ToolResult, from_input, is_note, to_dict
from agents.stores import MemoryStore
from tests.support.random_teams import Member, Plan, Route, Team, plans
from tests.support.scripted import events_of, lines, trips_on
from tests.support.server import fault_in

pytestmark = pytest.mark.slow

STOPS = (MaxTurnsExceeded, HandoffLoopError, InputGuardrailTripwireTriggered)
TURNS = 6


def seeded(examples):
    return settings(
        max_examples=examples * int(os.environ.get("TEST_EFFORT", 1)),
        derandomize=True,
        phases=list(Phase)
        if "TEST_EFFORT" in os.environ
        else [Phase.generate],  # Shrinking is slow.
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level(logging.CRITICAL, "agents")


async def settled(run):
    """The result, or for a run that was stopped, the work done so far."""
    try:
        return await run
    except STOPS as error:
        return error.run_data


async def streamed(agent, input, **options):
    result = Runner.run_streamed(agent, input, **options)
    await events_of(result)
    return result


async def through_pauses(make_agent, input, run=Runner.run, **options):
    """Approve one call at a time, going through JSON and a newly built team at each pause."""
    result = await settled(run(make_agent(), input, max_turns=TURNS, **options))
    while result.interruptions:
        agent = make_agent()
        state = await RunState.from_string(agent, result.to_state().to_string())
        state.approve(state.get_interruptions()[-1])
        result = await settled(run(agent, state, **options))
    return result


async def to_its_end(chat, run):
    result = await settled(run)
    while pending := await chat.pending():
        await chat.approve(pending[0].call_id)
        result = await settled(chat.resume())
    return result


def outcome(result):
    path = [(record.source, record.target) for record in result.handoffs]
    shown = lines(from_input(result.to_input_list(mode="normalized")))
    kept = lines(from_input(result.to_input_list()))
    return result.final_output, path, shown, kept, result.usage.requests


def assert_valid(history):
    items = [item for exchange in history.exchanges for item in exchange.seen_by("chat:any")]
    calls = [item for item in items if isinstance(item, ToolCall)]
    assert fault_in({"input": [to_dict(item) for item in items]}) is None
    assert len({call.call_id for call in calls}) == len(calls)
    assert not any(isinstance(item, Reasoning) for item in items)
    for call in calls:
        assert re.fullmatch(r"[\w-]{1,40} [\w-]{1,64}", f"{call.call_id} {call.name}", re.ASCII)
        assert isinstance(json.loads(call.arguments), dict)


async def check_request(request):
    assert_valid(request.history)


_ids = st.sampled_from(["", "a", "b", "call00002", "é" * 50])
_items = st.one_of(
    st.builds(
        Message, st.sampled_from(["user", "assistant", "system"]), st.sampled_from(["", "hi"])
    ),
    st.builds(
        ToolCall, _ids, st.sampled_from(["", "pay", "p y"]), st.sampled_from(["{}", "{", "NaN"])
    ),
    st.builds(ToolResult, _ids, st.just("done")),
    st.just(Reasoning("hmm", origin="responses:other")),
)


@seeded(150)
@given(st.lists(_items, max_size=12), st.integers(0, 12))
def test_any_items_make_a_valid_history_that_keeps_every_message_and_call(items, cut):
    history = History.of(items[:cut]).plus(items[cut:])
    assert_valid(history)
    said = [item for item in items if isinstance(item, Message) and item.text]
    assert [item for item in history if isinstance(item, Message) and item.text] == said
    assert sum(i.kind == "call" for i in history) == sum(i.kind == "call" for i in items)
    assert list(History.of(history)) == list(history)


async def test_the_random_teams_do_run_tools_hand_off_and_pause():
    member = Member("a", [Route(0, "everything", False, False)], False, False, False, True)
    teams = [Team(Plan([member], seed)) for seed in range(20)]
    ends = [await settled(Runner.run(team.entry, "hi")) for team in teams]
    assert any(team.ran for team in teams)
    assert any(end.handoffs for end in ends) and any(end.interruptions for end in ends)


@seeded(25)
@given(plans, st.sampled_from([None, Window(60)]))
async def test_a_strict_server_accepts_every_request_on_both_apis(wire, plan, policy):
    models, refused = [wire.model("words-1", api) for api in ("chat", "responses")], []

    async def send(request):
        sent = await asyncio.gather(*(m.reply(request) for m in models), return_exceptions=True)
        refused.extend(each for each in sent if isinstance(each, Exception))

    team = Team(plan, inspect=send)
    chat = Conversation(team.entry, max_turns=4, run_config=RunConfig(history_policy=policy))
    await settled(chat.send("one"))  # What this leaves waiting outlives the next message.
    await to_its_end(chat, chat.send("two"))
    assert refused == []
    assert len(team.ran) == len(set(team.ran))


@seeded(50)
@given(plans)
async def test_whole_and_streamed_runs_give_the_same_log(plan):
    logs = []
    for run in (Runner.run, streamed):
        result = await through_pauses(lambda: Team(plan).entry, "hi", run)
        text = json.dumps(result.to_state().to_json())
        logs.append(re.sub(r'"at": [\d.]+|"run_id": "\w+"', "", text))
    assert logs[0] == logs[1]


@seeded(60)
@given(plans)
async def test_pausing_and_serialising_changes_nothing(plan):
    straight, teams = Team(plan, approvals=False), []
    sessions = SQLiteSession("straight"), SQLiteSession("paused")

    def new_process():
        teams.append(Team(plan, inspect=check_request))
        return teams[-1].entry

    expected = await through_pauses(lambda: straight.entry, "hi", session=sessions[0])
    result = await through_pauses(new_process, "hi", session=sessions[1])
    assert outcome(result) == outcome(expected)
    ran = [key for team in teams for key in team.ran]
    assert len(ran) == len(set(ran)) == len(straight.ran)
    if all(route.view == "everything" for member in plan.members for route in member.routes):
        saved = [sorted(lines(from_input(await session.get_items()))) for session in sessions]
        saved = [[line for line in each if line != "reasoning"] for each in saved]
        assert saved[0] == saved[1]


class Commits(MemoryStore):
    def __init__(self):
        super().__init__()
        self.summaries = {}

    async def _append(self, conversation_id, token, append):
        await super()._append(conversation_id, token, append)
        self.summaries[append.position + len(append.records)] = append.summary


@seeded(25)
@given(plans)
async def test_a_crash_after_any_commit_changes_nothing_and_repeats_no_recorded_step(plan):
    chat = Conversation(Team(plan).entry, "c", store=(store := Commits()), max_turns=TURNS)
    expected = await to_its_end(chat, chat.send("hi"))
    records = await store.read("c")
    # A run that has failed on its last bounce gets another turn if it is resumed from there.
    has_bounced = '"bounced"' in "".join(records[-2:]) and await chat.status() == "failed"
    for length in list(store.summaries)[: -2 if has_bounced else None]:
        async with (survivor := MemoryStore()).claim("c") as claim:
            await claim.append(0, records[:length], store.summaries[length])
        team = Team(plan, inspect=check_request)
        later = Conversation(team.entry, "c", store=survivor, max_turns=TURNS)
        in_doubt = {call.idempotency_key for call in await later.unresolved()}
        assert outcome(await to_its_end(later, later.resume(resolve="retry"))) == outcome(expected)
        unstarted = sum('"call_started"' in record for record in records[length:])
        assert len(team.ran) == len(set(team.ran)) <= unstarted + len(in_doubt)


@seeded(80)
@given(plans, st.lists(st.integers(1, 40), min_size=1, max_size=4))
async def test_cancelling_anywhere_leaves_no_task_and_runs_no_call_twice(plan, cancel_points):
    team, before = Team(plan, approvals=False, inspect=check_request), asyncio.all_tasks()
    chat = Conversation(team.entry, max_turns=TURNS)
    for ticks in cancel_points:
        task = asyncio.create_task(settled(chat.send("hi", message_id="m", resolve="skip")))
        for _ in range(ticks):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() or task.result()
        assert asyncio.all_tasks() <= before
        assert {call.idempotency_key for call in await chat.unresolved()} <= set(team.ran)
    await settled(chat.send("hi", message_id="m", resolve="skip"))
    assert len(team.ran) == len(set(team.ran))
    assert lines(from_input(await chat.history())).count("user: hi") == 1


class NoSnapshots(MemoryStore):
    async def _save_snapshot(self, *_):
        pass


_sends = st.fixed_dictionaries(
    {
        "text": st.sampled_from(["one", "two", "three", "bad"]),
        "restart": st.sampled_from([False, False, True]),
        "drops": st.sampled_from([False, False, False, True]),
        "then": st.sampled_from(["leave", "approve", "always", "cancel"]),
    }
)


async def shown_over(plan, sends, policy, store):
    """What models and people are shown, when each step is taken by a new process."""
    shown = []

    async def inspect(request):
        shown.append([to_dict(item) for item in request.history])

    def opened(**options):
        entry = Team(plan, inspect=inspect).entry
        entry.input_guardrails = [InputGuardrail(trips_on("bad"))]
        config = RunConfig(history_policy=policy)
        return Conversation(entry, "c", store=store, max_turns=4, run_config=config, **options)

    for each in sends:
        chat = opened(restart=each["restart"])
        result = await settled(chat.send(each["text"], drop_unanswered=each["drops"]))
        if each["then"] == "cancel":
            await opened().cancel()
        elif each["then"] != "leave" and (pending := await chat.pending()):
            await opened().approve(pending[0].call_id, always=each["then"] == "always")
            result = await settled(opened().resume())
        info = await chat.info()
        run = await chat.run()
        is_over = run.status in ("completed", "blocked") and not run.has_waits
        assert is_over == (info.status == "idle") or info.status == "running"
        shown.append((result and outcome(result), info.status, info.agent, info.title))
    return shown


@seeded(60)
@given(plans, st.lists(_sends, min_size=3, max_size=7), st.sampled_from([None, Window(80)]))
async def test_a_snapshot_changes_nothing(monkeypatch, plan, sends, policy):
    monkeypatch.setattr("agents.stored.log.SNAPSHOT_AFTER_CHARS", 0)
    store = MemoryStore()
    expected = await shown_over(plan, sends, policy, NoSnapshots())
    assert await shown_over(plan, sends, policy, store) == expected
    assert (await store.read_latest("c"))[0]


@seeded(40)
@given(plans, st.lists(_sends, min_size=1, max_size=4))
async def test_pages_and_events_agree_with_the_whole_log(plan, sends):
    await shown_over(plan, sends, None, store := MemoryStore())
    chat = Conversation(id="c", store=store)

    def spoken(items):
        return lines(item for item in from_input(items) if not is_note(item))

    assert spoken(await chat.history(len(sends))) == spoken(await chat.history())
    whole, paged = await chat.transcript(), []
    while page := await chat.transcript(2, paged[0].id if paged else None):
        paged[:0] = page
    assert paged == whole
    events = [event async for event in chat.events(follow=False)]
    assert len({event.id for event in events}) == len(events)
    assert all(entry in events for entry in whole if entry.type in ("message", "handoff"))
    for count in range(0, len(events), 3):
        rest = [event async for event in chat.events(events[count].id, follow=False)]
        assert rest == events[count + 1 :]


@seeded(60)
@given(plans, st.integers(1, 60))
async def test_a_cancel_at_any_point_leaves_nothing_in_doubt_and_nothing_to_begin(
    monkeypatch, plan, ticks
):
    monkeypatch.setattr("agents.conversation.mailbox._LOOK_SECONDS", 0)
    team, before = Team(plan, inspect=check_request), asyncio.all_tasks()
    chat = Conversation(team.entry, max_turns=TURNS)
    task = asyncio.create_task(settled(chat.send("hi")))
    for _ in range(ticks):
        await asyncio.sleep(0)
    was_cancelled, ran = await chat.cancel(), list(team.ran)
    ending = "idle"
    with suppress(RunCancelledError):
        ending = "failed" if isinstance(await task, RunErrorDetails) else ending
    assert await chat.status() == ("cancelled" if was_cancelled else ending)
    assert (team.ran, await chat.unresolved(), await chat.pending()) == (ran, [], [])
    assert asyncio.all_tasks() <= before
    await to_its_end(chat, chat.send("again"))
    assert len(team.ran) == len(set(team.ran))
