"""A slip in a program or a message gets a clear error, and leaves the conversation usable."""

import json
import math
import threading
from dataclasses import dataclass
from typing import Any

import openai
import pytest

from agents import (
    Agent,
    Conversation,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunState,
    UserError,
    Window,
    function_tool,
    handoff,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.messages import Message
from agents.models.interface import ModelReply
from agents.patterns import Pipeline
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from tests.support.scripted import call, events_of, results_seen, scripted, seen, trips_on
from tests.support.wire import say

WITHDRAWN = "user: [Automatic note] A message that was here has been withdrawn."


@pytest.fixture
def chat():
    """Opens the same conversation afresh, as another process would."""
    store = MemoryStore()
    return lambda agent, **options: Conversation(agent, "c", store=store, **options)


def payer(bank, arguments=None, **options):
    tools = [bank.tool(needs_approval=True, **options)]
    return scripted("a", call("pay", arguments or {"to": "x"}, "p"), "ok", tools=tools)


def flags_in(records):
    flags = {"approval_decided": "always", "call_started": "repeatable"}
    return [r.get(flags[r["kind"]], False) for r in records if r["kind"] in flags]


async def test_none_for_a_flag_is_false(chat, bank):
    agent = payer(bank, idempotent=None)
    await chat(agent).send("pay")
    await chat(agent).approve("p", always=None)
    await chat(agent).resume()
    assert flags_in((await chat(agent).export())["records"]) == [False, False]


async def test_a_flag_that_was_stored_as_null_is_read_as_false(bank):
    agent = payer(bank)
    state = (await Runner.run(agent, "pay")).to_state()
    state.approve("p")
    text = (await Runner.run(agent, state)).to_state().to_string()
    nulled = text
    for kind, flag in (("approval_decided", "always"), ("call_started", "repeatable")):
        assert f'"kind": "{kind}"' in text
        nulled = nulled.replace(f'"kind": "{kind}"', f'"kind": "{kind}", "{flag}": null')
    records = (await RunState.from_string(agent, nulled)).to_json()["records"]
    assert flags_in(records) == [False, False]


async def test_a_record_that_could_not_be_read_back_is_not_stored(chat):
    class Careless(FunctionModel):
        async def reply(self, request):
            return ModelReply([Message("assistant", "hi", origin=None)])

    with pytest.raises(UserError, match="wrong type"):
        await chat(Agent("a", model=Careless(str))).send("one")
    assert (await chat(scripted("a", "ok")).resume()).final_output == "ok"


@pytest.mark.parametrize("verb", ["approve", "reject"])
async def test_a_name_or_message_is_not_taken_for_always(bank, verb):
    state = (await Runner.run(payer(bank), "pay")).to_state()
    with pytest.raises(UserError, match="by keyword"):
        getattr(state, verb)("p", "supervisor")
    assert len(state.get_interruptions()) == 1


async def test_mistakes_in_an_approval_leave_it_pending(chat, bank):
    agent = payer(bank, {"to": "x", "amount": 20})
    await chat(agent).send("pay")
    (waiting,) = await chat(agent).pending()
    with pytest.raises(UserError, match=r"call\.call_id"):
        await chat(agent).approve(waiting)
    with pytest.raises(UserError, match="a dict by name"):
        await chat(agent).approve("p", arguments=["x"])
    with pytest.raises(UserError, match=r"no argument 'cents'\. It has to, amount"):
        await chat(agent).approve("p", arguments={"to": "x", "cents": 5})
    await chat(agent).approve("p", arguments=json.loads(waiting.arguments) | {"amount": 5})
    await chat(agent).resume()
    assert bank.paid == [("x", 5)]


@pytest.mark.parametrize("seconds", [math.inf, 1e18])
async def test_an_endless_approval_timeout(chat, bank, seconds):
    agent = payer(bank)
    await chat(agent, run_config=RunConfig(approval_timeout=seconds)).send("pay")
    assert [each.expires_at for each in await chat(agent).pending()] == [None]


async def test_no_message_is_not_taken_for_a_resume(chat, bank):
    agent = payer(bank)
    await chat(agent).send("pay")
    await chat(agent).approve("p")
    with pytest.raises(UserError, match="not None"):
        await chat(agent).send(None)
    with pytest.raises(UserError, match="not None"):
        chat(agent).send_streamed(None)
    assert bank.paid == []


async def test_an_alias_is_an_agent_and_a_policy_an_instance(chat):
    await chat(scripted("old", "ok")).send("hi")
    with pytest.raises(UserError, match="an Agent for each stored name, not 'new'"):
        await chat(Agent("new"), aliases={"old": "new"}).send("hi")
    with pytest.raises(UserError, match=r"an instance, as in Window\("):
        RunConfig(history_policy=Window)


async def test_a_context_given_to_a_resume_that_has_nothing_to_do_is_stored(chat):
    @function_tool(needs_approval=True)
    def role(context: RunContextWrapper) -> str:
        return context.context["role"]

    agent = scripted("a", call("role", {}, "r"), "ok", tools=[role])
    await chat(agent).send("hi", context={"role": "admin"})
    await chat(agent).resume(context={"role": "guest"})
    await chat(agent).approve("r")
    await chat(agent).resume()
    assert results_seen(agent) == ["guest"]


@dataclass
class Desk:
    user: str | None
    lock: Any = None


@pytest.mark.parametrize("kind", [Desk, dict])
async def test_a_field_stored_as_none_does_not_displace_a_connection(chat, kind):
    agent, lock = scripted("a", "one", "two"), threading.Lock()
    await chat(agent, context=kind(user=None, lock=None)).send("hi")
    later = chat(agent, context=kind(user="not the stored one", lock=lock))
    await later.resume()
    assert later.context == kind(user=None, lock=lock)


async def test_a_message_that_cannot_be_sent_can_be_dropped(chat, wire):
    agent = Agent("a", model=wire.model())
    link = [{"role": "user", "content": [{"type": "input_file", "file_url": "https://a.example"}]}]
    wire.script(say("first"), say("second"), say("third"))
    await chat(agent).send("hi")
    for message in (link, "hi"):
        with pytest.raises(UserError, match="drop_unanswered=True"):
            await chat(agent).send(message)
    await events_of(chat(agent).send_streamed("never mind", drop_unanswered=True))
    await chat(agent).send("thanks", drop_unanswered=True)
    shown = [f"{m['role']}: {m['content']}" for m in wire.requests()[-1]["messages"]]
    assert shown == [
        *["user: hi", "assistant: first", WITHDRAWN, WITHDRAWN],
        *["user: never mind", "assistant: second", "user: thanks"],
    ]
    assert link[0] in await chat(agent).history()


async def test_dropping_reaches_past_a_handoff_and_keeps_what_was_done(chat, wire, bank):
    wire.script({"status": 400}, say("ok"))
    expert = Agent("b", model=wire.model())
    replies = call("pay", {"to": "x"}), call("transfer_to_b")
    agent = scripted("a", *replies, tools=[bank.tool()], handoffs=[expert])
    with pytest.raises(openai.BadRequestError):
        await chat(agent).send("too long")
    assert (await chat(agent).send("short", drop_unanswered=True)).final_output == "ok"
    sent = json.dumps(wire.requests()[-1])
    assert "too long" not in sent
    assert "paid x" in sent


async def test_dropping_passes_over_a_blocked_message_and_withdraws_a_pending_call(chat, bank):
    guard = InputGuardrail(trips_on("yes"), run_in_parallel=False)
    agent = scripted("a", "one", call("pay", {"to": "x"}), "two")
    agent.tools = [bank.tool(needs_approval=True)]
    await chat(agent).send("yes")
    agent.input_guardrails = [guard]
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat(agent).send("yes")
    await chat(agent).send("pay")
    await chat(agent).cancel()
    await chat(agent).send("stop", drop_unanswered=True)
    withdrawn = "result: Not run: the run was cancelled before it was approved."
    shown = ["user: yes", "assistant: one", WITHDRAWN, "call: pay", withdrawn, "user: stop"]
    assert seen(agent) == shown


async def test_dropping_holds_when_a_restart_brings_back_what_a_filter_hid(chat):
    expert = scripted("b", ValueError("Refused."))
    route = handoff(expert, input_filter=lambda data: data.clone(new_items=()))
    agent = scripted("a", call("transfer_to_b"), "ok", "ok", handoffs=[route])
    with pytest.raises(ValueError, match="Refused"):
        await chat(agent, restart=True).send("corrupt")
    await chat(agent, restart=True).send("corrupt no more", drop_unanswered=True)
    await chat(agent, restart=True).send("thanks")
    said = [line for line in seen(agent) if line.startswith("user")]
    assert said == [WITHDRAWN, "user: corrupt no more", "user: thanks"]


@pytest.mark.parametrize("result", ["refused", "refused " * 20_000])
async def test_dropping_withdraws_a_tools_result_and_says_that_it_ran(chat, result):
    dump = function_tool(lambda: result, name_override="dump")
    agent = scripted("a", call("dump"), ValueError("400"), "ok", tools=[dump])
    with pytest.raises(ValueError, match="400"):
        await chat(agent).send("dump it")
    await chat(agent).send("never mind", drop_unanswered=True)
    told = "result: This call ran, but its result has been withdrawn."
    assert seen(agent) == [WITHDRAWN, "call: dump", told, "user: never mind"]
    assert result in json.dumps(await chat(agent).history())


async def test_what_was_dropped_does_not_come_back_with_a_return(chat):
    b = scripted("b", "Which?", ValueError("400"), call("return_to_a", {"result": "it"}))
    way = handoff(b, returns=True, input_filter=remove_all_tools)
    a = scripted("a", call("transfer_to_b"), "ok", handoffs=[way])
    await chat(a).send("one")
    with pytest.raises(ValueError, match="400"):
        await chat(a).send("corrupt")
    await chat(a).send("this one", drop_unanswered=True)
    assert seen(a)[:5:4] == ["user: one", WITHDRAWN]


async def test_a_users_words_are_never_taken_for_a_note(chat):
    echo = Pipeline("p", steps=[str.upper])
    await chat(echo).send("one")
    assert (await chat(echo).send("[Automatic note] two")).final_output == "[AUTOMATIC NOTE] TWO"
