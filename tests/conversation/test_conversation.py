import asyncio
import json
import threading
import time
from dataclasses import dataclass, field

import pytest

from agents import (
    Agent,
    ApprovalNotPendingError,
    CallResult,
    Conversation,
    ConversationBusyError,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    RunConfig,
    RunContextWrapper,
    StoreError,
    UnresolvedToolCallError,
    UserError,
    function_tool,
)
from agents.models.interface import ModelReply
from agents.stores import MemoryStore, Summary
from agents.testing import FunctionModel
from agents.tool_context import ToolContext
from tests.support.scripted import call, events_of, results_seen, scripted, seen, text_of, trips_on


@pytest.fixture
def chat(store):
    """Opens the same conversation afresh, as another process would."""
    return lambda agent, **options: Conversation(agent, "c", store=store, **options)


def payer(bank, *more):
    return scripted(
        "a", call("pay", {"to": "x"}, "p"), "ok", *more, tools=[bank.tool(needs_approval=True)]
    )


@pytest.mark.parametrize(("restart", "answer"), [(False, "b again"), (True, "a again")])
async def test_the_next_message_goes_to_whoever_spoke_last(chat, store, restart, answer):
    b = scripted("b", "b here", "b again")
    a = scripted("a", call("transfer_to_b"), "a again", handoffs=[b])
    await chat(a).send("one")
    assert await chat(a).active_agent() is b
    result = chat(a, restart=restart).send_streamed("two")
    assert text_of(await events_of(result)) == result.final_output == answer
    assert seen(result.last_agent)[-2:] == ["assistant: b here", "user: two"]
    assert result.to_input_list() == await chat(a).history()
    assert (result.usage.requests, (await chat(a).usage()).requests) == (1, 3)
    (info,) = await store.conversations()
    assert (info.id, info.title, info.status, info.agent) == ("c", "one", "idle", answer[0])


@pytest.mark.parametrize("owner", ["a", "b"])
async def test_the_entry_agents_and_the_specialists_guardrails_check_each_message(chat, owner):
    b = scripted("b", "one", "two")
    a = scripted("a", call("transfer_to_b"), handoffs=[b])
    {"a": a, "b": b}[owner].input_guardrails = [
        InputGuardrail(trips_on("bad"), run_in_parallel=False)
    ]
    await chat(a).send("hi")
    for _ in range(2):
        with pytest.raises(InputGuardrailTripwireTriggered):
            await chat(a).send("bad", message_id="m")
    await chat(a).send("good")
    assert "bad" not in str(seen(b)) + json.dumps(await chat(a).history())


async def test_an_approval_is_listed_edited_consumed_once_and_recorded(chat, store, bank):
    agent = payer(bank)
    paused = await chat(agent).send("pay x")
    (waiting,) = await chat(agent).pending()
    assert [(c.conversation_id, c.call_id) for c in await store.approvals()] == [("c", "p")]
    assert (waiting.tool_name, await chat(agent).status()) == ("pay", "paused")
    with pytest.raises(UserError, match="Approve and resume it there"):
        paused.to_state()
    with pytest.raises(UserError, match="amount"):
        await chat(agent).approve("p", arguments={"to": "x", "amount": "lots"})

    edited = {"to": "x", "amount": 5}
    racing = [chat(agent).approve("p", by=name, arguments=edited) for name in ("ann", "bob")]
    outcomes = await asyncio.gather(*racing, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {type(None), ApprovalNotPendingError}
    results = await asyncio.gather(chat(agent).resume(), chat(agent).resume())
    assert ([r.final_output for r in results], bank.paid) == (["ok", "ok"], [("x", 5)])
    assert "A reviewer changed the arguments" in results_seen(agent)[0]
    records = (await chat(agent).export())["records"]
    assert [r["by"] for r in records if r["kind"] == "approval_decided"] == ["ann"]
    assert await store.approvals() == []


async def test_an_approval_expires(bank, monkeypatch):
    agent = payer(bank)
    then = time.time() - 3600
    with monkeypatch.context() as an_hour_ago:
        an_hour_ago.setattr(time, "time", lambda: then)
        paused = await Conversation(
            agent, "c", store=(store := MemoryStore()), run_config=RunConfig(approval_timeout=60)
        ).send("pay")
    later = Conversation(agent, "c", store=store)
    assert (len(paused.interruptions), await later.pending(), await store.approvals()) == (
        1,
        [],
        [],
    )
    with pytest.raises(ApprovalNotPendingError, match="run out"):
        await later.approve("p")
    await later.resume()
    assert (bank.paid, results_seen(agent)) == ([], ["Not run: nobody approved this call in time."])


@pytest.mark.parametrize("nested", [False, True])
async def test_a_cancel_withdraws_an_approval_and_tells_the_model(chat, bank, nested):
    agent = payer(bank)
    if nested:
        agent = scripted("outer", call("a", {"input": "pay"}), "ok", tools=[agent.as_tool()])
    await chat(agent).send("pay x")
    await chat(agent).cancel()
    await chat(agent).send("never mind")
    assert "the run was cancelled" in seen(agent)[-2]
    with pytest.raises(ApprovalNotPendingError):
        await chat(agent).approve("p")
    assert (bank.paid, await chat(agent).pending()) == ([], [])


@pytest.mark.parametrize("verdict", [InputGuardrailTripwireTriggered, TimeoutError])
async def test_a_message_that_does_not_pass_withdraws_nothing(chat, bank, verdict):
    def check(context, agent, input):
        if input == "bad" and verdict is TimeoutError:
            raise TimeoutError
        return trips_on("bad")(context, agent, input)

    agent = payer(bank)
    agent.input_guardrails = [InputGuardrail(check, run_in_parallel=True)]
    await chat(agent).send("pay x")
    with pytest.raises(verdict):
        await chat(agent).send("bad", drop_unanswered=True)
    await chat(agent).approve("p")
    assert ((await chat(agent).resume()).final_output, bank.paid) == ("ok", ["x"])
    assert seen(agent) == ["user: pay x", "call: pay", "result: paid x"]


async def test_a_double_submit_is_harmless(chat, bank):
    script = [call("pay", {"to": "x"}), call("final_output", {"response": [1]}), "[2]"]
    agent = scripted("a", *script, tools=[bank.tool()], output_type=tuple[int])
    results = await asyncio.gather(*(chat(agent).send("pay", message_id="m") for _ in range(2)))
    await chat(agent).send("next")
    results.append(await chat(agent).send("pay", message_id="m"))
    assert ([r.final_output for r in results], bank.paid) == ([(1,)] * 3, ["x"])
    with pytest.raises(UserError, match="another message"):
        await chat(agent).send("other", message_id="m")


async def test_sending_again_after_a_failure_carries_on(chat, bank):
    agent = scripted("a", call("pay", {"to": "x"}), OSError(), "ok", tools=[bank.tool()])
    with pytest.raises(OSError):
        await chat(agent).send("pay", message_id="m")
    assert await chat(agent).status() == "failed"
    assert (await chat(agent).send("pay", message_id="m")).final_output == "ok"
    assert seen(agent) == ["user: pay", "call: pay", "result: paid x"]


async def test_one_writer_at_a_time(chat):
    began, may_answer = asyncio.Event(), asyncio.Event()

    async def reply(request):
        began.set()
        await may_answer.wait()
        return "ok"

    agent = Agent("a", model=FunctionModel(reply))
    shared = chat(agent)
    sends = asyncio.gather(shared.send("one"), shared.send("two"))
    await began.wait()
    with pytest.raises(ConversationBusyError):
        await chat(agent, wait=False).send("three")
    assert len(await shared.history()) == 1
    may_answer.set()
    first, _ = await sends
    assert seen(agent) == ["user: one", "assistant: ok", "user: two"]
    assert len(first.new_items) == 1


class CutOff:
    """A team whose one tool is cancelled in the middle of its first call."""

    def __init__(self, nested=False, idempotent=False):
        self.keys, self.began = [], asyncio.Event()

        @function_tool(idempotent=idempotent)
        async def send(context: ToolContext) -> str:
            self.keys.append(context.idempotency_key)
            if len(self.keys) == 1:
                self.began.set()
                await asyncio.Future()
            return "sent"

        self.caller = self.entry = scripted("a", call("send", call_id="s"), "ok", tools=[send])
        if nested:
            self.entry = scripted(
                "outer", call("a", {"input": "go"}), "ok", tools=[self.caller.as_tool()]
            )

    async def crash(self, chat):
        task = asyncio.create_task(chat(self.entry).send("go"))
        await self.began.wait()
        task.cancel()
        await asyncio.wait([task])
        return chat(self.entry)


async def look_up(call):
    return CallResult(f"found {len(call.idempotency_key)}")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("resolve", "attempts", "told"),
    [
        ("retry", 2, "sent"),
        ("skip", 1, "may or may not"),
        ({"s": CallResult("real")}, 1, "real"),
        (look_up, 1, "found 32"),
    ],
)
async def test_a_call_in_flight_is_not_run_again_unasked(chat, nested, resolve, attempts, told):
    team = CutOff(nested)
    later = await team.crash(chat)
    for attempt in (later.resume(), later.send("hello?"), later.resume(resolve=lambda call: None)):
        with pytest.raises(UnresolvedToolCallError):
            await attempt
    assert [(c.agent, c.idempotency_key) for c in await later.unresolved()] == [("a", team.keys[0])]
    assert (await later.resume(resolve=resolve)).final_output == "ok"
    assert team.keys == team.keys[:1] * attempts
    assert told in results_seen(team.caller)[0]


@pytest.mark.parametrize("nested", [False, True])
async def test_an_idempotent_call_is_simply_run_again_with_the_same_key(chat, nested):
    team = CutOff(nested, idempotent=True)
    assert (await (await team.crash(chat)).resume()).final_output == "ok"
    assert team.keys == team.keys[:1] * 2


async def test_a_new_message_can_resolve_on_its_way_in(chat):
    team = CutOff()
    later = await team.crash(chat)
    for mistake in ("again", {"other": "skip"}):
        with pytest.raises(UserError):
            await later.send("hello?", resolve=mistake)
    await later.send("hello?", resolve=CallResult("real"))
    assert seen(team.caller)[-2:] == ["result: real", "user: hello?"]


class FailingStore(MemoryStore):
    """Refuses every append that holds a certain word."""

    word = None

    async def _append(self, conversation_id, token, append):
        if self.word and self.word in "".join(append.records):
            raise StoreError("The disk is full.")
        await super()._append(conversation_id, token, append)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("word", "paid"), [('"name":"pay"', []), ("paid x", ["x"])])
async def test_nothing_runs_unlogged_and_a_lost_result_is_in_doubt(bank, nested, word, paid):
    def pay_once(request):
        return "ok" if len([*request.history]) > 1 else call("pay", {"to": "x"})

    agent = Agent("a", model=FunctionModel(pay_once), tools=[bank.tool()])
    if nested:
        agent = scripted("outer", call("a", {"input": "go"}), "ok", tools=[agent.as_tool()])
    chat = Conversation(agent, store=(store := FailingStore()))
    store.word = word
    with pytest.raises(StoreError):
        await chat.send("pay")
    store.word = None
    assert (bank.paid, len(await chat.unresolved())) == (paid, len(paid))
    await chat.resume(resolve="skip")
    assert bank.paid == ["x"]


@dataclass
class Basket:
    lock: object = field(default_factory=threading.Lock)
    items: list[str] = field(default_factory=list)


@function_tool
def add(context: RunContextWrapper[Basket]) -> int:
    with context.context.lock:
        context.context.items.append("tea")
    return len(context.context.items)


async def test_the_context_is_stored_and_the_caller_supplies_the_rest(chat):
    agent = scripted("a", *[call("add"), "ok"] * 4, tools=[add])
    await chat(agent, context=(first := Basket())).send("one")
    assert first.items == ["tea"]
    second = chat(agent, context=(fresh := Basket()))
    await second.send("two")
    assert (second.context.items, second.context.lock, fresh.items) == (["tea"] * 2, fresh.lock, [])
    second.context.items.append("milk")
    await second.send("three")
    with pytest.raises(UserError, match="lock is a secret or not plain data"):
        await chat(agent).send("four")
    await chat(agent).send("four", context=Basket())
    assert results_seen(agent) == ["1", "2", "4", "1"]


async def test_an_agent_that_no_longer_exists_is_explained_and_nothing_is_lost(chat):
    await chat(
        scripted("a", call("transfer_to_billing"), handoffs=[scripted("billing", "ok")])
    ).send("hi")
    renamed = scripted("billings", "still here")
    entry = Agent("a", handoffs=[renamed])
    with pytest.raises(UserError, match="Did you mean 'billings'"):
        await chat(entry).send("two")
    assert (
        await chat(entry, aliases={"billing": renamed}).send("two")
    ).final_output == "still here"
    assert seen(renamed).count("user: two") == 1


async def test_a_deleted_conversation_begins_afresh_for_everyone(chat, store):
    agent = scripted("a", "1", "2", "3")
    stale = chat(agent)
    await stale.send("old")
    await chat(agent).delete()
    assert await store.conversations() == []
    with pytest.raises(UserError, match="nothing to resume"):
        await chat(agent).resume()
    await chat(agent).send("new")
    await stale.send("more")
    assert seen(agent) == ["user: new", "assistant: 2", "user: more"]


@pytest.mark.parametrize(
    ("record", "complaint"),
    [
        ('{"v": 99}', "newer release"),
        ("{", "cannot be read"),
        ('{"v": 1, "kind": "?"}', "record 1 is damaged"),
    ],
)
async def test_an_unreadable_log_is_explained_and_left_alone(chat, store, record, complaint):
    async with store.claim("c") as claim:
        await claim.append(0, [record], Summary("a", "idle"))
    with pytest.raises(StoreError, match=complaint):
        await chat(scripted("a")).send("hi")
    assert await store.read("c") == [record]


async def test_a_value_that_could_not_be_read_back_is_never_committed(chat, bank):
    agent = payer(bank)
    await chat(agent).send("pay x")
    with pytest.raises(UserError, match="strings"):
        await chat(agent).approve("p", by=42)
    odd = scripted("a", ModelReply([], response_id=42))
    with pytest.raises(UserError, match="wrong type"):
        await chat(odd).send("hi")
    assert (await chat(agent).resume()).final_output == "ok"


async def test_a_new_message_cannot_retry(chat):
    later = await (team := CutOff()).crash(chat)
    with pytest.raises(UserError, match="resume"):
        await later.send("hello?", resolve="retry")
    assert (len(team.keys), len(await later.unresolved())) == (1, 1)


async def test_a_cancelled_tool_whose_clean_up_fails_is_in_doubt():
    @function_tool
    async def send() -> None:
        try:
            task.cancel()
            await asyncio.Future()
        finally:
            raise OSError

    chat = Conversation(scripted("a", call("send"), tools=[send]))
    await asyncio.wait([task := asyncio.create_task(chat.send("go"))])
    assert len(await chat.unresolved()) == 1


class Outage(MemoryStore):
    """Fails the first append that starts a call, perhaps after committing it."""

    def __init__(self, commits):
        super().__init__()
        self.commits, self.failures = commits, 0

    async def _append(self, id, token, append):
        fails = not self.failures and '"call_started"' in "".join(append.records)
        if self.commits or not fails:
            await super()._append(id, token, append)
        if fails:
            self.failures += 1
            raise StoreError("down")


@pytest.mark.parametrize("commits", [False, True])
async def test_a_call_whose_start_could_not_be_stored_is_not_in_doubt(bank, commits):
    agent = scripted("a", call("pay", {"to": "x"}), "ok", tools=[bank.tool()])
    chat = Conversation(agent, store=Outage(commits))
    with pytest.raises(StoreError):
        await chat.send("hi")
    info = await chat.info()
    assert (info.status, info.error_code, info.in_doubt, bank.paid) == (
        "failed",
        "store_failed",
        False,
        [],
    )
    assert ((await chat.resume()).final_output, bank.paid) == ("ok", ["x"])
