"""Events and pages, and what it costs to open a long conversation."""

import asyncio
import json
from contextlib import aclosing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents import (
    Agent,
    Budget,
    BudgetExceededError,
    Conversation,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    Price,
    RunConfig,
    RunContextWrapper,
    Usage,
    UserError,
    Window,
    function_tool,
    handoff,
    set_price,
)
from agents.engine.records import ContextSaved
from agents.extensions.handoff_filters import remove_all_tools
from agents.messages import ToolCall, is_from_user
from agents.models.interface import ModelReply
from agents.patterns import Pipeline
from agents.stored.differences import Bases
from agents.stores import MemoryStore
from agents.stores.summary import Snapshot
from agents.testing import FunctionModel, assistant_message
from tests.support.scripted import call, scripted, seen, trips_on
from tests.support.stores import open_store


async def test_events_replay_and_then_follow_from_another_process(location, bank):
    agent = scripted(
        "a", "Hi.", call("pay", {"to": "x"}, "p"), "Paid.", tools=[bank.tool(needs_approval=True)]
    )
    async with open_store(location) as here, open_store(location) as there:
        chat, reader = Conversation(agent, "c", store=here), Conversation(id="c", store=there)
        await chat.send("hi")
        cursor = await reader.cursor()
        async with aclosing(reader.events(after=cursor)) as events:
            first = asyncio.create_task(anext(events))
            await chat.send("pay", message_id="m")
            await chat.approve("p", by="ann")
            await chat.resume()
            got = [await first] + [await anext(events) for _ in range(10)]
            await chat.delete()
            assert [event async for event in events] == []
    assert [(e.type, e.author, e.audience, e.data.get("status")) for e in got] == [
        ("run", None, "everyone", None),
        ("status", "a", "everyone", "running"),
        ("message", None, "everyone", None),
        ("tool_call", "a", "staff", None),
        ("approval", "a", "staff", None),
        ("status", "a", "everyone", "paused"),
        ("decision", "ann", "staff", None),
        ("status", "a", "everyone", "running"),
        ("tool_result", "a", "staff", None),
        ("message", "a", "everyone", None),
        ("status", "a", "everyone", "completed"),
    ]
    assert got[0].data["message_id"] == "m"


@pytest.mark.parametrize("behavior", ["run_llm_again", "stop_on_first_tool"])
async def test_nothing_that_was_blocked_or_unchecked_is_shown(behavior):
    look = function_tool(
        lambda: "rude" if behavior == "stop_on_first_tool" else "", name_override="look"
    )
    agent = scripted("a", call("look"), "rude", tools=[look], tool_use_behavior=behavior)
    agent.input_guardrails = [InputGuardrail(trips_on("rude"))]
    agent.output_guardrails = [OutputGuardrail(trips_on("rude"))]
    chat = Conversation(agent)
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat.send("rude")
    with pytest.raises(OutputGuardrailTripwireTriggered):
        await chat.send("fine")
    shown = [*await chat.transcript(), *[event async for event in chat.events(follow=False)]]
    assert "rude" not in json.dumps([event.data for event in shown])
    assert [run.error_code async for run in chat.runs()] == ["output_blocked", "input_blocked"]


@pytest.mark.parametrize("cursor", ["", "12", "a.b", "-1.0", 12, "9" * 30 + ".0"])
async def test_a_bad_cursor_is_refused(cursor):
    chat = Conversation(scripted("a"))
    for reading in (chat.transcript(before=cursor), anext(chat.events(cursor, follow=False))):
        with pytest.raises(UserError, match="id of an event"):
            await reading


async def test_an_unknown_conversation_reads_as_empty():
    chat = Conversation(id="c")
    assert (await chat.info(), await chat.run(), await chat.run("m")) == (None, None, None)
    assert (await chat.transcript(), await chat.history(3), await chat.cancel()) == ([], [], False)
    with pytest.raises(UserError, match="needs the agents"):
        await chat.send("hi")


class Metered(MemoryStore):
    """Counts the characters that are read."""

    chars = 0

    async def _read(self, *where):
        texts = await super()._read(*where)
        self.chars += sum(map(len, texts))
        return texts

    async def _read_latest(self, id):
        snapshot, texts = await super()._read_latest(id)
        self.chars += sum(map(len, texts)) + len(snapshot.text if snapshot else "")
        return snapshot, texts


def talker(name="a", tool=None, **fields):
    def reply(request):
        model.requests[:-1] = []
        if tool and is_from_user(list(request.history)[-1]):
            return call(tool)
        usage = Usage(1, input_tokens=1_000_000, total_tokens=1_000_000)
        return ModelReply([assistant_message("a" * 200)], usage, model="dollar-a-call")

    return Agent(name, model=(model := FunctionModel(reply)), **fields)


@pytest.mark.slow
@pytest.mark.parametrize("restart", [False, True])
async def test_what_is_read_for_a_message_does_not_grow(restart):
    routes = [handoff(talker("b"), input_filter=remove_all_tools)]
    agent, store = talker(tool="transfer_to_b", handoffs=routes), Metered()
    config, costs = RunConfig(history_policy=Window(1000)), []
    for number in range(300):
        chat = Conversation(agent, "c", store=store, run_config=config, restart=restart)
        store.chars = 0
        await chat.send("u" * 200, message_id=str(number))
        await chat.transcript(4)
        costs.append(store.chars)
    assert max(costs[200:]) < 1.2 * max(costs[:100])
    store.chars = 0
    assert (await chat.status(), await chat.pending(), store.chars) == ("idle", [], 0)
    assert (await chat.run("3")).message_id == "3"
    assert (await chat.send("u" * 200, message_id="3")).final_output == "a" * 200
    assert len([run async for run in chat.runs()]) == 300


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2}'])
async def test_a_snapshot_that_cannot_be_used_is_passed_over(text):
    chat = Conversation(agent := scripted("a", "one", "two"))
    await chat.send("hi")
    async with chat.store.claim(chat.id) as claim:
        await claim.save_snapshot(Snapshot(0, text), {})
    await Conversation(agent, chat.id, store=chat.store).send("again")
    assert seen(agent) == ["user: hi", "assistant: one", "user: again"]


@pytest.mark.parametrize("limit", [{"usd": 30}, {"tokens": 30_000_000}])
async def test_a_budget_counts_what_a_snapshot_covers(monkeypatch, limit):
    monkeypatch.setattr("agents._core.pricing._overrides", {})
    set_price("dollar-a-call", Price(input=1, output=0))
    agent, store = talker(), MemoryStore()
    budgeted = RunConfig(budgets=[Budget(**limit, per="conversation")])
    for number in range(30):
        config = budgeted if number > 15 else None
        await Conversation(agent, "c", store=store, run_config=config).send("u" * 2000)
    with pytest.raises(BudgetExceededError):
        await Conversation(agent, "c", store=store, run_config=budgeted).send("more")
    assert (await Conversation(id="c", store=store).usage()).cost_usd == 30


@function_tool
async def note(run: RunContextWrapper[dict]) -> str:
    run.context["notes"].append("n" * 300)
    run.context["inner"]["text"] += "t" * 300
    return "ok"


def as_one_message(data):
    history = data.input_history
    text = history if isinstance(history, str) else "\n".join(map(str, history))
    return data.clone(input_history=text, pre_handoff_items=(), input_items=())


def behind(filter):
    return talker(tool="transfer_to_b", handoffs=[handoff(talker("b"), input_filter=filter)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "agent",
    [
        behind(remove_all_tools),
        behind(as_one_message),
        talker(tool="note", tools=[note]),
        Pipeline("p", steps=[talker("b"), talker("c")]),
    ],
    ids=["filter", "one message", "context", "pattern"],
)
async def test_the_log_grows_linearly(agent):
    store, sizes = MemoryStore(), []
    for number in range(60):
        context = {"notes": [], "inner": {"text": ""}}
        chat = Conversation(agent, "c", store=store, restart=True, context=context)
        await chat.send(f"{number} " + "u" * 200)
        sizes.append(sum(map(len, await store.read("c"))))
    assert sizes[-1] - sizes[-11] < 1.2 * (sizes[19] - sizes[9])
    assert len(chat.context["notes"]) == 60 * bool(agent.tools and agent.tools[0] is note)


_values = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 0, "", "x" * 600, "x" * 700]),
    lambda inner: (
        st.lists(inner, max_size=5) | st.dictionaries(st.sampled_from(["a", "b", "set"]), inner)
    ),
    max_leaves=8,
)


@pytest.mark.slow
@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(_values, _values)
def test_a_context_is_restored_exactly_from_its_difference(old, new):
    bases, record = Bases(context={"v": old}), ContextSaved("t", {"v": new, "pad": "x" * 600})
    shortened, patch = bases.shortened(record)
    restored = bases.restored(shortened, json.loads(json.dumps(patch)))
    assert json.dumps(restored.data) == json.dumps(record.data)


async def test_an_id_that_a_provider_repeats_is_never_given_out_twice(bank):
    def reply(request):
        model.requests.clear()
        asks = [ToolCall("call_0", "pay", f'{{"to": "{n}"}}') for n in range(10)]
        return ModelReply(asks) if is_from_user(list(request.history)[-1]) else "ok"

    agent, store = (
        Agent("a", model=(model := FunctionModel(reply)), tools=[bank.tool()]),
        MemoryStore(),
    )
    for _ in range(35):
        chat = Conversation(
            agent, "c", store=store, run_config=RunConfig(history_policy=Window(500))
        )
        await chat.send("pay")
    ids = [event.data["call_id"] for event in await chat.transcript() if event.type == "tool_call"]
    assert len(ids) == len(set(ids)) == 350


async def test_a_page_of_history_counts_only_the_users_messages():
    chat = Conversation(scripted("a", "One.", "Two.", "Back again."))
    await chat.send("1")
    await chat.send("2")
    await chat.take("al")
    await chat.hand_back()
    await chat.resume()
    assert await chat.history(2) == await chat.history()
    assert (await chat.history(1))[0]["content"] == "2"
