"""Callers, questions, late results and staff, through the official client and our own."""

import asyncio
from typing import Annotated, Literal

import httpx2
import pytest
from a2a import helpers, types
from a2a.client import A2ACardResolver
from a2a.client.errors import A2AClientError
from a2a.utils import errors
from pydantic import BaseModel, Field

from agents import Agent, Conversation, Deferred, Human, InputGuardrail, function_tool
from agents.a2a import RemoteAgent, RemoteAgentError, watch
from agents.a2a.tasks import TaskKey
from agents.serving import Caller
from agents.stores import SQLiteStore
from tests.a2a.caller import calling, data_in, outcome
from tests.a2a.test_tasks import CARRY_ON, Workers, comes_to
from tests.support.scripted import call, results_seen, scripted, seen, trips_on

PAY, ORDER = call("pay", {"to": "acct-9"}, "p"), call("order", {}, "o")
TO_STAFF = call("transfer_to_tier2", {"reason": "private"})


class Size(BaseModel):
    kind: Literal["S", "M"]


class Shirt(BaseModel):
    size: Size
    count: int


@pytest.fixture
async def store(monkeypatch, tmp_path):
    monkeypatch.setattr("agents.conversation.view._POLL_SECONDS", 0.01)
    monkeypatch.setattr("agents.conversation.host.SWEEP_SECONDS", 0.01)
    monkeypatch.setattr(watch, "ACCEPT_SECONDS", 0.05)
    async with SQLiteStore(tmp_path / "store.db") as store:
        yield store


def shop(*replies, steps=(ORDER,), **deferred):
    @function_tool
    def order():
        agent.began.append(1)
        return Deferred(**deferred)

    agent = scripted("Shop", *steps, *replies, tools=[order])
    agent.began = []
    return agent


def identify(request):
    name, _, tenant = request.headers.get("x-user", "").partition("@")
    return Caller(name, name.startswith("staff"), tenant or None) if name else None


def as_user(url, name, streaming=False):
    return calling(url, streaming, headers={"x-user": name})


def subscription(caller, id):
    return caller.client.subscribe(types.SubscribeToTaskRequest(id=id))


def listing(caller, context_id="c"):
    return caller.client.list_tasks(types.ListTasksRequest(context_id=context_id))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bob@t", "ann@u", "ann", "staff2@u"])
async def test_each_method_keeps_callers_apart(served, store, bank, name):
    agent = scripted("Desk", PAY, tools=[bank.tool(needs_approval=True)])
    url = await served(agent, store=store, identify=identify)
    async with as_user(url, "ann@t") as ann:
        task = await ann.send("Pay", context_id="c", message_id="m")
    answers = helpers.new_data_part({"answers": [{"call_id": "p", "answer": 1}]})
    async with as_user(url, name) as other, as_user(url, name, True) as streaming:
        for attempt in (
            other.get(task.id),
            other.cancel(task),
            listing(other),
            other.send("Pay", context_id="c", message_id="m"),
            other.send("Hi", task_id=task.id),
            other.send(CARRY_ON, task_id=task.id),
            other.send(answers, task_id=task.id),
            other.decide(task, call_id="p", approved=True),
            streaming.send("Hi", context_id="c"),
            anext(subscription(streaming, task.id)),
        ):
            with pytest.raises(A2AClientError, match="403"):
                await attempt
    async with as_user(url, "staff1@t") as staff:
        assert list((await listing(staff)).tasks) == [task]
    info = await store.info("c")
    assert (info.owner, info.tenant, info.status, bank.paid) == ("ann", "t", "paused", [])


async def test_a_first_message_is_its_senders_before_it_is_stored(served, store):
    begun, go = asyncio.Event(), asyncio.Event()

    async def slow_config(owner, tenant):
        begun.set()
        await go.wait()

    url = await served(scripted("Desk", "For Ann."), identify=identify, run_config=slow_config)
    async with as_user(url, "ann") as ann, as_user(url, "bob") as bob:
        task = await ann.send("Hi", context_id="c", message_id="m", at_once=True)
        await begun.wait()
        for attempt in (bob.get(task.id), bob.send("Hi", context_id="c", message_id="m")):
            with pytest.raises(A2AClientError, match="403"):
                await attempt
        assert outcome(await ann.get(task.id))[0] == "SUBMITTED"
        go.set()
        await comes_to(ann, task.id, "COMPLETED")


async def test_the_same_first_message_from_namesakes_and_from_nobody(served):
    url, contexts = await served(scripted("Desk", "One.", "Two."), identify=identify), []
    for name in ("ann@t", "ann@u", "ann@t"):
        async with as_user(url, name) as caller:
            contexts.append((await caller.send("Hi", message_id="0" * 32)).context_id)
    assert contexts[0] == contexts[2] != contexts[1]
    async with calling(url) as caller:
        with pytest.raises(A2AClientError, match="401"):
            await caller.send("Hi")


@pytest.mark.parametrize("approvals", ["ask_staff", "ask_caller"])
async def test_an_owner_approves_only_if_callers_are_asked(served, store, bank, approvals):
    agent = scripted("Desk", PAY, "Paid.", tools=[bank.tool(needs_approval=True)])
    url = await served(agent, store=store, identify=identify, approvals=approvals)
    async with as_user(url, "ann") as ann:
        task = await ann.send("Pay", context_id="c")
        deciding = ann.decide(task, call_id="p", approved=True, by="the boss")
        if approvals == "ask_caller":
            assert outcome(await deciding) == ("COMPLETED", "Paid.")
            events = Conversation(id="c", store=store).events(follow=False)
            assert [e.author async for e in events if e.type == "decision"] == ["ann"]
            return
        with pytest.raises(A2AClientError, match="403"):
            await deciding
        answers = helpers.new_data_part({"answers": [{"call_id": "p", "answer": "paid"}]})
        with pytest.raises(errors.InvalidParamsError, match="does not await"):
            await ann.send(answers, task_id=task.id)
    assert (bank.paid, "acct-9" in str(task)) == ([], False)


@pytest.mark.parametrize("is_visible", [False, True])
async def test_only_visible_tools_are_shown_and_no_notes(served, store, bank, is_visible):
    agent = scripted("Desk", PAY, "Done.", tools=[bank.tool(visible_to_user=is_visible)])
    async with as_user(await served(agent, store=store, identify=identify), "ann", True) as ann:
        events = await ann.events("Pay", context_id="c")
        await Conversation(agent, "c", store=store).post("A liar.", by="sam", private=True)
        task = await ann.get(events[0].task.id)
        shown = str([events, task, await listing(ann)])
    assert ("acct-9" in shown, "liar" in shown) == (is_visible, False)
    data = [d for message in task.history for d in helpers.get_data_parts(message.parts)]
    assert [key for each in data for key in each] == ["tool_call", "tool_result"] * is_visible


async def test_a_blocked_message_can_be_sent_again_though_it_was_not_kept(served):
    agent = scripted("Desk", "Hi.", input_guardrails=[InputGuardrail(trips_on("rude"))])
    async with calling(await served(agent)) as caller:
        tasks = [await caller.send("rude", context_id="c", message_id="m") for _ in range(2)]
    assert [outcome(task)[0] for task in tasks] == ["REJECTED"] * 2


SHIRT = {"size": {"kind": "M"}, "count": 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "wrong", "reply", "told"),
    [
        (Literal["S", "M"], "XL", "M", "M"),
        (int, "many", "2", "2"),
        (Shirt, "{}", helpers.new_data_part(SHIRT), '{"count": 2, "size": {"kind": "M"}}'),
        (bool, "2", helpers.new_data_part({"answers": [{"call_id": "o", "answer": True}]}), "true"),
    ],
)
async def test_a_reply_answers_a_question(served, store, kind, wrong, reply, told):
    agent = shop("Ordered.", question="Which?", answer_type=kind)
    async with as_user(await served(agent, store=store, identify=identify), "ann") as ann:
        task = await ann.send("A shirt")
    [asked], [stored] = data_in(task.status)["questions"], await store.deferred()
    assert outcome(task) == ("INPUT_REQUIRED", "Which?")
    assert asked == {"call_id": "o", "question": "Which?", "answer_schema": stored.answer_schema}
    url = await served(agent, store=store, identify=identify, approvals="ask_staff")
    async with as_user(url, "ann") as ann:
        with pytest.raises(errors.InvalidParamsError, match="does not fit"):
            await ann.send(wrong, task_id=task.id)
        done = await ann.send(reply, task_id=task.id)
    assert (done.id, outcome(done)) == (task.id, ("COMPLETED", "Ordered."))
    assert (results_seen(agent), agent.began) == ([told], [1])


@pytest.mark.slow
@pytest.mark.parametrize("on_fleet", [False, True])
@pytest.mark.parametrize("waits_for", ["approval", "answer"])
async def test_a_task_still_waits_after_other_messages(served, store, bank, waits_for, on_fleet):
    replies = "Two days.", "Welcome.", "Done."
    agent = shop(*replies, question="Which?")
    if waits_for == "approval":
        agent = scripted("Shop", PAY, *replies, tools=[bank.tool(needs_approval=True)])
    fleet = Workers(agent, store) if on_fleet else None
    async with calling(await served(agent, store=store, fleet=fleet)) as caller:
        task = await caller.send("Go", context_id="c")
        assert outcome(await caller.send("When?", context_id="c")) == ("COMPLETED", "Two days.")
        await caller.send("Thanks", context_id="c")
        assert data_in((await caller.get(task.id)).status) == data_in(task.status)
        if waits_for == "approval":
            done = await caller.decide(task, call_id="p", approved=True)
        else:
            done = await caller.send("M", task_id=task.id)
        assert (done.id, outcome(done)) == (task.id, ("COMPLETED", "Done."))
        listed = (await listing(caller)).tasks
    assert [outcome(each)[0] for each in listed] == ["COMPLETED"] * 3
    assert seen(agent)[-1].endswith("paid acct-9" if waits_for == "approval" else "\nM")


async def test_two_tasks_wait_and_are_decided_apart(served, bank):
    steps = PAY, call("pay", {"to": "bob"}, "q"), "Both paid."
    agent = scripted("Desk", *steps, tools=[bank.tool(needs_approval=True)])
    async with calling(await served(agent)) as caller:
        first, second = [await caller.send(text, context_id="c") for text in "12"]
        await caller.decide(first, call_id="p", approved=True)
        assert bank.paid == ["acct-9"]
        done = await caller.decide(second, call_id="q", approved=True)
        assert outcome(done) == outcome(await caller.get(first.id)) == ("COMPLETED", "Both paid.")


@pytest.mark.slow
@pytest.mark.parametrize("by", ["caller", "model"])
async def test_an_earlier_task_is_withdrawn_alone(served, store, bank, by):
    withdraws = [call("withdraw_call", {"call_id": "p"})] * (by == "model")
    steps = PAY, *withdraws, call("pay", {"to": "bob"}, "q"), "Paid."
    agent = scripted("Desk", *steps, tools=[bank.tool(needs_approval=True)])
    async with calling(await served(agent, store=store)) as caller:
        first, second = [await caller.send(text, context_id="c") for text in "12"]
        ended = await (caller.cancel(first) if by == "caller" else caller.get(first.id))
        assert outcome(ended)[0] == "CANCELED"
        assert [each.call_id for each in await store.approvals()] == ["q"]
        assert outcome(await caller.decide(second, call_id="q", approved=True))[1] == "Paid."
    assert bank.paid == ["bob"]


@pytest.mark.slow
@pytest.mark.parametrize("is_parked", [False, True])
async def test_a_task_works_until_its_result_comes(served, store, is_parked):
    agent, texts = shop(*["Soon."] * is_parked, "It came."), []
    url, webhook = await served(agent, store=store), Conversation(agent, "c", store=store)
    async with calling(url) as caller, calling(url, streaming=True) as streaming:
        task = await caller.send("Order", context_id="c")
        assert (outcome(task)[0], data_in(task.status)) == ("WORKING", {"waiting_for": "result"})
        events = subscription(streaming, task.id)
        await anext(events)
        if is_parked:
            assert outcome(await caller.send("When?", task_id=task.id))[1] == "Soon."
        await webhook.complete("o", "private")
        assert outcome(await caller.get(task.id))[0] == "WORKING"
        await webhook.resume()
        async for event in events:
            if event.HasField("artifact_update"):
                texts.append(helpers.get_stream_response_text(event))
        assert outcome(await caller.get(task.id)) == ("COMPLETED", "It came.")
    assert event.status_update.status.state == types.TaskState.TASK_STATE_COMPLETED
    assert ("".join(texts), agent.began) == ("It came.", [1])


@pytest.mark.slow
async def test_staff_answer_a_task(served, store):
    agent = scripted("Desk", TO_STAFF, "Anything else?", handoffs=[Human("tier2")])
    url, staff = await served(agent, store=store), Conversation(agent, "c", store=store)
    async with calling(url) as caller, calling(url, streaming=True) as streaming:
        task = await caller.send("A person", context_id="c")
        assert (outcome(task)[0], data_in(task.status)) == ("WORKING", {"waiting_for": "staff"})
        events, heard = subscription(streaming, task.id), {}
        await anext(events)
        await staff.post("private", by="sam", private=True)
        await staff.post("Hello.", by="sam")
        await staff.post("Waived.", by="sam")
        async for event in events:
            message = event.status_update.status.message
            if "staff" in message.metadata:
                heard[helpers.get_message_text(message)] = message.metadata["staff"]
            if len(heard) == 2:
                break
        await events.aclose()
        assert heard == {"Hello.": "sam", "Waived.": "sam"}
        assert outcome(await caller.get(task.id)) == ("WORKING", "Waived.")
        with pytest.raises(errors.TaskNotCancelableError):
            await caller.cancel(task)
        thanks = await caller.send("Thanks", task_id=task.id)
        assert outcome(thanks)[0] == "WORKING"
        assert outcome(await caller.get(task.id)) == ("COMPLETED", "Hello.\n\nWaived.")
        await staff.hand_back(note="private")
        assert outcome(await caller.get(thanks.id))[0] == "INPUT_REQUIRED"
        done = await caller.send(CARRY_ON, task_id=thanks.id)
        assert outcome(done) == ("COMPLETED", "Anything else?")
        listed = await listing(caller)
    assert (len(listed.tasks), "private" in str(listed)) == (2, False)


async def test_the_agent_answers_if_nobody_comes(served, store):
    agent = scripted("Desk", TO_STAFF, "Sorry.", handoffs=[Human("tier2", timeout=0.1)])
    async with calling(await served(agent, store=store), streaming=True) as caller:
        first, *_, last = await caller.events("A person")
        assert last.status_update.status.state == types.TaskState.TASK_STATE_COMPLETED
        assert outcome(await caller.get(first.task.id)) == ("COMPLETED", "Sorry.")


async def test_a_finished_task_stays_so_when_staff_step_in(served, store):
    agent = scripted("Desk", "No.")
    async with calling(await served(agent, store=store)) as caller:
        await caller.send("Refund?", context_id="c", message_id="m")
        await Conversation(agent, "c", store=store).post("Yes.", by="sam")
        task = await caller.get(TaskKey.of("c", "m").id)
    assert outcome(task) == ("COMPLETED", "No.")
    assert helpers.get_message_text(task.history[-1]) == "Yes."


@pytest.mark.parametrize("list_tools", [False, True])
async def test_the_card_lists_tools_if_asked(served, bank, list_tools):
    tools = [
        bank.tool(description_override="Pays."),
        bank.tool(name_override="x", is_enabled=False),
    ]
    url = await served(Agent("Pay", tools=tools), list_tools=list_tools)
    async with httpx2.AsyncClient() as http:
        card = await A2ACardResolver(http, url).get_agent_card()
    listed = [(skill.id, skill.description, skill.tags) for skill in card.skills[1:]]
    assert listed == [("tool:pay", "Pays.", ["pay"])] * list_tools


@pytest.mark.slow
@pytest.mark.parametrize("as_tool", [False, True])
@pytest.mark.parametrize(("kind", "answer"), [(Shirt, SHIRT), (str | None, None)])
async def test_a_remote_question_is_put_to_our_user(served, store, as_tool, kind, answer):
    far = shop("Ordered.", question="Which?", answer_type=kind)
    desk = remote = RemoteAgent("Shop", url=await served(far))
    if as_tool:
        desk = scripted("Desk", call("shop", {"input": "x"}), tools=[remote.as_tool()])
        desk.tool_use_behavior = "stop_on_first_tool"
    [asked] = (await Conversation(desk, "c", store=store).send("A shirt")).deferred
    later = Conversation(desk, "c", store=store)
    await later.answer(asked.call_id, answer)
    assert (asked.question, (await later.resume()).final_output) == ("Which?", "Ordered.")
    told = '{"count": 2, "size": {"kind": "M"}}' if answer else "null"
    assert (results_seen(far), far.began) == ([told], [1])


async def test_a_remote_question_outlives_a_message_and_a_refused_answer(served):
    far = shop("Blue.", "Ok.", question="Code?", answer_type=Annotated[str, Field(pattern="^A")])
    chat = Conversation(RemoteAgent("Shop", url=await served(far)))
    await chat.send("A shirt")
    [asked] = (await chat.send("What colour is it?")).deferred
    await chat.answer(asked.call_id, "B7")
    [again] = (await chat.resume()).deferred
    assert "does not fit" in again.question and again.question.endswith("Code?")
    await chat.answer(again.call_id, "A7")
    assert ((await chat.resume()).final_output, far.began) == ("Ok.", [1])


async def test_a_timeout_does_not_lose_a_remote_result(served, store):
    far = shop("It came.")
    chat = Conversation(RemoteAgent("Shop", url=await served(far, store=store), timeout=1.5))
    with pytest.raises(RemoteAgentError, match="resume to wait again"):
        await chat.send("Order")
    [waiting] = await store.deferred()
    webhook = Conversation(far, waiting.conversation_id, store=store)
    await webhook.complete("o", "Shipped")
    await webhook.resume()
    assert ((await chat.resume()).final_output, far.began) == ("It came.", [1])


async def test_a_remotes_staff_reach_our_user(served, store):
    far = scripted("Far", TO_STAFF, "Bye.", handoffs=[Human("tier2")])
    chat = Conversation(RemoteAgent("Desk", url=await served(far, store=store)))
    assert (await chat.send("A person")).final_output.endswith("who will answer.")
    staff = Conversation(far, (await store.queue())[0].id, store=store)
    await staff.post("Hello.", by="sam")
    assert (await chat.send("Anyone?")).final_output.startswith("Hello.")
    await staff.post("Waived.", by="sam")
    await staff.hand_back()
    assert (await chat.send("Well?")).final_output == "Waived.\n\nBye."
