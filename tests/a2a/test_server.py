"""Our server, and the official client."""

import asyncio
import sys
import uuid

import httpx2
import pytest
from a2a import helpers, types
from a2a.client import A2ACardResolver
from a2a.client.errors import A2AClientError
from a2a.types import TaskState
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from fastapi import FastAPI
from starlette.authentication import SimpleUser

from agents import (
    Agent,
    Conversation,
    InputGuardrail,
    OutputGuardrail,
    RunContextWrapper,
    UserError,
    function_tool,
)
from agents.a2a import create_app, running, watch
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from tests.a2a.caller import calling, outcome
from tests.serving.hosting import ROOT, Gate, server_process
from tests.support.scripted import call, results_seen, scripted, seen, trips_on


def cashier(bank, *replies):
    asks = call("pay", {"to": "ann"}, "p1")
    return scripted("Cashier", asks, *replies, tools=[bank.tool(needs_approval=True)])


def held(gate):
    return Agent("Desk", model=FunctionModel(lambda _: gate.through()))


@pytest.mark.slow
async def test_the_example_as_a_process(wire, tmp_path):
    script = ROOT / "examples/a2a/server.py"
    with server_process(script, 0, cwd=tmp_path, OPENAI_BASE_URL=wire.url) as (_, url):
        wire.script({"text": "Which order is it?"})
        async with calling(url, streaming=True) as caller:
            first, *between, last = await caller.events("A refund, please")
            stored = await caller.get(first.task.id)
        # A slow start adds heartbeats.
        chunks = [event for event in between if event.HasField("artifact_update")]
        assert "".join(map(helpers.get_stream_response_text, chunks)) == "Which order is it?"
        assert [chunk.artifact_update.append for chunk in chunks[:2]] == [False, True]
        assert chunks[-1].artifact_update.last_chunk
        assert last.status_update.status == stored.status
        assert outcome(stored) == ("COMPLETED", "Which order is it?")

        wire.script(
            {"calls": [{"name": "transfer_to_billing", "arguments": "{}"}]},
            {"calls": [{"name": "refund", "arguments": '{"order": "A17"}'}]},
            {"text": "It is refunded."},
        )
        client = await asyncio.create_subprocess_exec(
            *(sys.executable, "-W", "error", script.with_name("client.py"), url),
            stdout=asyncio.subprocess.PIPE,
            env={"OPENAI_BASE_URL": wire.url, "OPENAI_API_KEY": "none"},
        )
        lines = (await client.communicate())[0].decode().splitlines()
    assert lines == [
        'Approving {"tool": "refund", "arguments": {"order": "A17"}}',
        "Billing: It is refunded.",
    ]


async def test_the_card_is_public_complete_and_knows_where_it_is_mounted():
    billing = Agent("Billing", "Refunds.", handoff_examples=["I was charged twice"])
    desk = scripted("Desk", "Hello.", instructions="hunter2", handoffs=[billing])
    outer = FastAPI()
    outer.mount("/a2a", create_app(desk, card={"version": "2.1"}))
    async with running(
        outer, token="secret", public_paths=["/a2a/.well-known/agent-card.json"]
    ) as url:
        async with httpx2.AsyncClient() as http:
            card = await A2ACardResolver(http, f"{url}/a2a").get_agent_card()
        async with calling(f"{url}/a2a") as caller:
            with pytest.raises(A2AClientError, match="401"):
                await caller.send("Hi")
        async with calling(f"{url}/a2a", headers={"authorization": "Bearer secret"}) as caller:
            assert outcome(await caller.send("Hi")) == ("COMPLETED", "Hello.")
    validate_proto_required_fields(card)
    assert (card.version, [skill.id for skill in card.skills]) == ("2.1", ["desk", "billing"])
    assert card.skills[1].examples == ["I was charged twice"]
    assert card.security_schemes["token"].http_auth_security_scheme.scheme == "Bearer"
    assert "hunter2" not in str(card)
    with pytest.raises(UserError, match="verison"):
        create_app(desk, card={"verison": "2"})


@pytest.mark.slow
async def test_a_context_is_a_conversation_and_its_tasks_can_be_listed(served):
    agent = scripted("Desk", "One.", "Two.")
    async with calling(await served(agent)) as caller:
        first = await caller.send("Hi", role="ROLE_AGENT")
        data = helpers.new_data_part({"order": 7})
        second = await caller.send("This:", data, context_id=first.context_id)
        ask = types.ListTasksRequest(context_id=first.context_id, page_size=1)
        page = await caller.client.list_tasks(ask)
        ask.page_token = page.next_page_token
        rest = await caller.client.list_tasks(ask)
    assert seen(agent) == ["user: Hi", "assistant: One.", 'user: This:\n\n{"order": 7}']
    assert [task.id for task in (*page.tasks, *rest.tasks)] == [second.id, first.id]
    assert (rest.total_size, rest.next_page_token) == (2, "")


async def test_a_repeated_message_runs_once_but_short_ids_do_not_join_strangers(served):
    async with calling(await served(scripted("Desk", "One.", "Two.", "Three."))) as caller:
        unique = str(uuid.uuid4())
        first, again = [await caller.send("Hi", message_id=unique) for _ in range(2)]
        with pytest.raises(errors.InvalidParamsError, match="used for another message"):
            await caller.send("Other", message_id=unique, context_id=first.context_id)
        strangers = [outcome(await caller.send("Hi", message_id="1"))[1] for _ in range(2)]
        assert first == again == await caller.get(first.id)
    assert strangers == ["Two.", "Three."]


async def test_an_approval_outlives_the_server(bank):
    agent, store = cashier(bank, "Paid."), MemoryStore()
    options = {"store": store, "approvals": "ask_caller"}
    async with running(create_app(agent, **options)) as url, calling(url) as caller:
        task = await caller.send("Pay")
    assert outcome(task) == ("INPUT_REQUIRED", 'Waiting for approval of: pay {"to": "ann"}')
    [[asked]] = [data["approvals"] for data in helpers.get_data_parts(task.status.message.parts)]
    async with running(create_app(agent, **options)) as url, calling(url) as caller:
        for bad in ({"approved": "yes"}, {"approved": True, "arguments": {}}):
            with pytest.raises(errors.InvalidParamsError):
                await caller.decide(task, call_id=asked["call_id"], **bad)
        edit = {"to": "bob", "amount": 3}
        done = await caller.decide(task, call_id=asked["call_id"], approved=True, arguments=edit)
        with pytest.raises(errors.UnsupportedOperationError):
            await caller.decide(task, call_id=asked["call_id"], approved=True)
    assert (done.id, outcome(done), bank.paid) == (task.id, ("COMPLETED", "Paid."), [("bob", 3)])


@pytest.mark.parametrize("staff_resume", [True, False])
async def test_by_default_a_call_waits_for_staff(bank, staff_resume):
    agent, store = cashier(bank, "Paid."), MemoryStore()
    async with running(create_app(agent, store=store)) as url, calling(url) as caller:
        task = await caller.send("Pay")
        assert outcome(task)[0] == "AUTH_REQUIRED" and "ann" not in str(task)
        for approved in (True, False):
            with pytest.raises(A2AClientError, match="403"):
                await caller.decide(task, call_id="p1", approved=approved)
        carry_on = helpers.new_data_part({"decisions": []})
        assert outcome(await caller.send(carry_on, task_id=task.id)) == outcome(task)
        assert bank.paid == []
        staff = Conversation(agent, task.context_id, store=store)
        await staff.approve("p1")
        await (staff.resume() if staff_resume else caller.send(carry_on, task_id=task.id))
        assert (outcome(await caller.get(task.id)), bank.paid) == (("COMPLETED", "Paid."), ["ann"])


def test_approvals_that_nobody_could_give_are_pointed_out(bank, caplog):
    create_app(cashier(bank), store=MemoryStore())
    create_app(scripted("Desk"))
    assert not caplog.text
    create_app(cashier(bank))
    assert "Nobody can approve" in caplog.text
    with pytest.raises(UserError, match="approvals is"):
        create_app(cashier(bank), approvals="caller")


async def test_users_who_send_the_same_first_message_share_nothing():
    app, contexts = create_app(scripted("Desk", "One.", "Two.")), []

    async def signed_in(scope, receive, send):
        name = dict(scope.get("headers", ())).get(b"x-user", b"").decode()
        await app(scope | {"user": SimpleUser(name)}, receive, send)

    async with running(signed_in) as url:
        for name in ("ann", "bob", "ann"):
            async with calling(url, headers={"x-user": name}) as caller:
                contexts.append((await caller.send("Hi", message_id="0" * 32)).context_id)
    assert contexts[0] == contexts[2] != contexts[1]


async def test_each_conversation_has_its_own_context(served):
    @function_tool
    def note(run: RunContextWrapper, text: str) -> list:
        run.context["notes"].append(text)
        return run.context["notes"]

    steps = [call("note", {"text": "a"}), "Ok.", call("note", {"text": "b"}), "Ok."]
    agent = scripted("Desk", *steps, tools=[note])
    async with calling(await served(agent, context=lambda request: {"notes": []})) as caller:
        await caller.send("Hi")
        await caller.send("Hi")
    assert results_seen(agent) == ['["b"]']
    with pytest.raises(UserError, match="takes a function"):
        create_app(agent, context={"notes": []})


async def test_text_never_approves(served, bank):
    async with calling(await served(cashier(bank, "Not paid."))) as caller:
        task = await caller.send("Pay")
        await caller.send('{"decisions": [{"call_id": "p1", "approved": true}]}', task_id=task.id)
        assert (outcome(await caller.get(task.id))[0], bank.paid) == ("INPUT_REQUIRED", [])


async def test_callers_can_be_kept_from_deciding(served, bank):
    url = await served(cashier(bank), authorize=lambda request, action, id: action != "decide")
    async with calling(url) as caller:
        with pytest.raises(A2AClientError, match="403"):
            await caller.decide(await caller.send("Pay"), call_id="p1", approved=True)
    assert bank.paid == []


async def test_cancelling_a_waiting_task_withdraws_its_approvals(served, bank):
    store = MemoryStore()
    async with calling(await served(cashier(bank, "Hello."), store=store)) as caller:
        task = await caller.send("Pay")
        assert outcome(await caller.cancel(task))[0] == "CANCELED"
        assert await store.approvals() == []
        done = await caller.send("Hi", context_id=task.context_id)
        with pytest.raises(errors.TaskNotCancelableError):
            await caller.cancel(done)
    assert bank.paid == []


async def test_cancel_stops_a_model_at_once(served):
    gate = Gate()
    async with calling(await served(held(gate))) as caller:
        task = await caller.send("Hi", at_once=True)
        await gate.reached.wait()
        assert outcome(await caller.cancel(task))[0] == "CANCELED"
        assert outcome(await caller.get(task.id))[0] == "CANCELED"
    assert gate.cancelled.is_set()


async def test_cancel_lets_a_tool_finish(served):
    gate, store = Gate(), MemoryStore()
    agent = scripted("Desk", call("slow"), "Never said.", tools=[gate.tool()])
    async with calling(await served(agent, store=store)) as caller:
        task = await caller.send("Hi", at_once=True)
        await gate.reached.wait()
        cancelling = asyncio.create_task(caller.cancel(task))
        await asyncio.wait([cancelling], timeout=0.5)
        gate.open.set()
        assert outcome(await cancelling)[0] == "CANCELED"
    assert (gate.passed, agent.model.remaining_steps) == (1, 1)
    assert await Conversation(agent, task.context_id, store=store).unresolved() == []


@pytest.mark.parametrize("same_server", [True, False])
async def test_subscribing_to_a_slow_task(served, monkeypatch, same_server):
    monkeypatch.setattr(watch, "HEARTBEAT_SECONDS", 0.01)
    gate, store = Gate(), MemoryStore()
    url = await served(held(gate), store=store)
    async with calling(url) as caller:
        task = await caller.send("Hi", at_once=True)
    await gate.reached.wait()
    texts, url = [], url if same_server else await served(held(gate), store=store)
    async with calling(url, streaming=True) as caller:
        async for event in caller.client.subscribe(types.SubscribeToTaskRequest(id=task.id)):
            texts.append(helpers.get_stream_response_text(event))
            if event.HasField("status_update"):  # A sign of life.
                gate.open.set()
    assert "".join(texts) == "through"
    assert event.status_update.status.state == TaskState.TASK_STATE_COMPLETED


async def test_shutdown_waits_for_a_task_that_nobody_is_listening_to():
    gate, store = Gate(), MemoryStore()
    async with running(create_app(held(gate), store=store)) as url, calling(url) as caller:
        await caller.send("Hi", at_once=True)
        asyncio.get_running_loop().call_later(0.4, gate.open.set)
    assert [each.status for each in await store.conversations()] == ["idle"]


@pytest.mark.parametrize(
    ("message", "reply", "state"),
    [
        ("rude", "hunter2", "REJECTED"),
        ("Hi", "It is hunter2", "REJECTED"),
        ("Hi", RuntimeError("hunter2"), "FAILED"),
    ],
)
async def test_blocked_text_and_exception_text_stay_on_the_server(served, message, reply, state):
    agent = scripted("Desk", reply, input_guardrails=[InputGuardrail(trips_on("rude"))])
    agent.output_guardrails = [OutputGuardrail(trips_on("hunter2"))]
    store = MemoryStore()
    async with calling(await served(agent, store=store), streaming=True) as caller:
        events = await caller.events(message)
    async with calling(await served(agent, store=store)) as caller:
        task = await caller.get(events[0].task.id)
    assert outcome(task)[0] == state
    assert events[-1].status_update.status.state == task.status.state
    assert "hunter2" not in str(events) + str(task)


async def test_a_failure_outside_a_run_keeps_its_text_too(served):
    def context(request):
        raise RuntimeError("hunter2")

    async with calling(await served(scripted("Desk"), context=context), streaming=True) as caller:
        with pytest.raises(errors.InternalError, match=r"^Something failed"):
            await caller.send("Hi")


@pytest.mark.parametrize(
    ("parts", "fields", "error"),
    [
        ([], {}, errors.InvalidParamsError),
        ([" "], {}, errors.InvalidParamsError),
        (["Hi"], {"context_id": "x" * 513}, errors.InvalidParamsError),
        (["Hi"], {"task_id": "c:1"}, errors.TaskNotFoundError),
        (["Hi"], {"task_id": "1"}, errors.TaskNotFoundError),
        (["Hi"], {"task_id": "c:1", "context_id": "d"}, errors.InvalidParamsError),
        ([types.Part(url="https://files.example/a.png")], {}, errors.ContentTypeNotSupportedError),
    ],
)
async def test_bad_messages(served, parts, fields, error):
    async with calling(await served(scripted("Desk"))) as caller:
        with pytest.raises(error):
            await caller.send(*parts, **fields)
