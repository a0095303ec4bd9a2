import asyncio
import json
import sqlite3
import subprocess
import sys
from collections import Counter, defaultdict, deque
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, SecretStr

from agents import (
    Agent,
    ApprovalNotPendingError,
    CallResult,
    RunConfig,
    Runner,
    RunState,
    UnresolvedToolCallError,
    UserError,
    function_tool,
)
from tests.support import wire as replies
from tests.support.scripted import call, events_of, results_seen, scripted


def payer(bank, *script, needs_approval=True):
    script = script or [call("pay", {"to": "x"}), "ok"]
    return scripted("a", *script, tools=[bank.tool(needs_approval=needs_approval)])


async def reloaded(agent, state, **options):
    return await RunState.from_string(agent, state.to_string(), **options)


@pytest.mark.parametrize("streamed", [False, True])
async def test_siblings_run_while_one_call_waits_and_are_not_repeated(bank, streamed):
    async def run(input):
        if not streamed:
            return await Runner.run(agent, input, max_turns=2)
        result = Runner.run_streamed(agent, input, max_turns=2)
        await events_of(result)
        return result

    calls = [call("pay", {"to": "x", "amount": "500"}), call("pay", {"to": "y", "amount": None})]
    agent = payer(bank, calls, "ok", needs_approval=lambda c, given, id: given["amount"] > 100)
    paused = await run("hi")
    (waiting,) = paused.interruptions
    assert (paused.final_output, bank.paid, waiting.name, waiting.agent) == (
        None,
        ["y"],
        "pay",
        agent,
    )
    assert "Waiting for approval: pay" in str(paused)
    assert (await run(paused.to_state())).interruptions[0].call_id == waiting.call_id

    state = await reloaded(agent, paused.to_state())
    state.approve(waiting)
    done = await run(state)
    assert (done.final_output, bank.paid) == ("ok", ["y", ("x", 500)])
    assert results_seen(agent) == ["paid x", "paid y"]
    assert (await run(state)).final_output == "ok"
    assert len(bank.paid) == 2


@pytest.mark.parametrize(
    ("message", "formatter", "told"),
    [
        (None, None, "Tool execution was not approved."),
        (None, lambda given: f"{given.kind}: {given.tool_name}", "approval_rejected: pay"),
        ("Too much.", lambda given: "unused", "Too much."),
    ],
)
async def test_a_rejection_is_the_calls_result(bank, message, formatter, told):
    agent = payer(bank)
    state = (await Runner.run(agent, "hi")).to_state()
    state.approve(waiting := state.get_interruptions()[0])
    state.reject(waiting, rejection_message=message)
    await Runner.run(agent, state, run_config=RunConfig(tool_error_formatter=formatter))
    assert (results_seen(agent), bank.paid) == ([told], [])
    with pytest.raises(ApprovalNotPendingError):
        state.approve(waiting)


@pytest.mark.parametrize(("decide", "paid"), [("approve", ["x", "y", "z"]), ("reject", [])])
async def test_a_standing_decision_covers_waiting_and_later_calls(bank, decide, paid):
    x, y, z = (call("pay", {"to": to}) for to in "xyz")
    agent = payer(bank, [x, y], z, "ok")
    state = (await Runner.run(agent, "hi")).to_state()
    getattr(state, decide)(state.get_interruptions()[0], True)
    assert (await Runner.run(agent, await reloaded(agent, state))).final_output == "ok"
    assert bank.paid == paid


async def test_one_state_cannot_be_run_twice_at_once(bank):
    agent = payer(bank)
    state = (await Runner.run(agent, "hi")).to_state()
    state.approve(state.get_interruptions()[0])
    runs = [Runner.run(agent, state) for _ in range(2)]
    first, second = await asyncio.gather(*runs, return_exceptions=True)
    assert (first.final_output, type(second), bank.paid) == ("ok", UserError, ["x"])


@pytest.mark.parametrize(
    ("resolve", "attempts", "told"),
    [("retry", 2, "2"), ("skip", 1, "may or may not"), (CallResult({"n": 1}), 1, '{"n": 1}')],
)
async def test_a_call_cut_off_by_cancelling_must_be_resolved(resolve, attempts, told):
    made = []

    @function_tool
    async def send() -> int:
        made.append(1)
        if len(made) == 1:
            result.cancel()
            await asyncio.Future()
        return len(made)

    agent = scripted("a", call("send"), "ok", tools=[send])
    await events_of(result := Runner.run_streamed(agent, "hi"))
    state = await reloaded(agent, result.to_state())
    with pytest.raises(UnresolvedToolCallError, match="send"):
        await Runner.run(agent, state)
    assert [each.name for each in state.unresolved()] == ["send"]
    state.resolve(resolve)
    await Runner.run(agent, state)
    assert len(made) == attempts
    assert told in results_seen(agent)[0]


async def test_namesakes_are_told_apart_and_a_missing_agent_is_explained(bank):
    def team(name="a"):
        second = payer(bank).clone(name=name)
        return scripted("a", call("transfer_to_a"), handoffs=[second]), second

    data = (await Runner.run(team()[0], "hi")).to_state().to_json()
    first, second = team()
    assert (await RunState.from_json(first, data)).get_interruptions()[0].agent is second
    first, renamed = team("b")
    with pytest.raises(UserError, match="aliases="):
        await RunState.from_json(first, data)
    state = await RunState.from_json(first, data, aliases={"a#2": renamed})
    assert state.get_interruptions()[0].agent is renamed


class Customer(BaseModel):
    since: date = Field(alias="Since")
    tags: set[str] = set()


@dataclass(frozen=True)
class Desk:
    customer: Customer
    limits: tuple[int, ...] = ()
    count: int = field(default=0, init=False)


CUSTOMER = Customer(Since=date(2026, 1, 2), tags={"vip"})


async def paused_with(bank, context):
    return (await Runner.run(payer(bank), "hi", context=context)).to_state()


class Member(Customer):
    level: int = Field(0, serialization_alias="Level")
    _seen: int = 0


class Size(Enum):
    BIG = (1, 2)


MEMBER = Member(Since=date(2026, 1, 2)).model_copy(update={"level": 9.5})
MEMBER._seen = 3
EXOTIC = {
    "refunded": {7: True, (1, "a"): None, "$": 1},
    "numbers": [Decimal("1.10"), float("inf"), Size.BIG, b"\xff", UUID(int=1), Path("a")],
    "times": (datetime(2026, 1, 2, tzinfo=UTC), timedelta(seconds=1.5)),
    "boxes": [Counter("aab"), defaultdict(list, a=[1]), deque([1], 3), frozenset({1})],
    "$": CUSTOMER,
}


@pytest.mark.parametrize(
    "context", [None, 5, [1], {1: 2}, EXOTIC, CUSTOMER, Desk(CUSTOMER, (1, 2)), Desk(MEMBER)]
)
async def test_a_context_comes_back_as_its_type(bank, context, caplog):
    state = await reloaded(payer(bank), await paused_with(bank, context), strict_context=True)
    assert (state.context, repr(state.context), caplog.text) == (context, repr(context), "")


@dataclass
class Connected:
    key: SecretStr
    db: sqlite3.Connection
    user: str


async def test_secrets_and_connections_are_left_out_and_asked_for(bank, caplog):
    with closing(sqlite3.connect(":memory:")) as db:
        context = Connected(SecretStr("s3cret"), db, "ann")
        state = await paused_with(bank, context)
        text = state.to_string()
    assert "ann" in text
    assert "s3cret" not in text and "****" not in text
    assert "key, db is a secret or not plain data" in caplog.text
    with pytest.raises(UserError, match="context_override"):
        state.to_string(strict_context=True)
    with pytest.raises(UserError, match="Pass the context yourself"):
        await RunState.from_string(payer(bank), text)
    assert (
        await RunState.from_string(payer(bank), text, context_override=context)
    ).context is context


async def test_a_context_can_be_stored_in_the_programs_own_way(bank):
    data = (await paused_with(bank, range(3))).to_json(
        context_serializer=lambda r: {"stop": r.stop}
    )
    state = await RunState.from_json(
        payer(bank), data, context_deserializer=lambda d: range(d["stop"])
    )
    assert state.context == range(3)


async def test_a_stored_type_name_imports_and_calls_nothing(bank):
    data = (await paused_with(bank, {"args": "x"})).to_json()
    for name in ("this:s", "argparse:Namespace", "builtins:print"):
        data["records"][-1]["data"] = {"it": {"$": name, "value": {"args": "x"}}}
        with pytest.raises(UserError, match="cannot be restored"):
            await RunState.from_json(payer(bank), data)
    assert "this" not in sys.modules


def damaged(data, **changes):
    return json.dumps(data | changes)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: json.dumps(data)[:-9], "not the text"),
        (lambda data: "[]", "not the data"),
        (lambda data: '{"$schemaVersion": "1.0"}', "OpenAI Agents SDK"),
        (lambda data: damaged(data, version=99), "newer release"),
        (lambda data: damaged(data, records=[]), "missing"),
        (lambda data: damaged(data, records=data["records"][:-1]), "missing"),
        (lambda data: damaged(data, records=data["records"][1:]), "record 1 does not follow"),
        (lambda data: damaged(data, records=[{"v": 1, "kind": "input"}]), "record 1 is damaged"),
        (lambda data: damaged(data, records=None), "cannot be read"),
    ],
)
async def test_a_damaged_state_is_explained(bank, damage, complaint):
    data = (await paused_with(bank, None)).to_json()
    with pytest.raises(UserError, match=complaint):
        await RunState.from_string(payer(bank), damage(data))


async def test_a_state_as_an_editor_saves_it_and_with_any_text_in_it(bank):
    text = "caf\udce9 \0 销"
    data = (await Runner.run(payer(bank), text)).to_state().to_json()
    saved = "\ufeff" + json.dumps(data, indent=2).replace("\n", "\r\n") + "\r\n\r\n"
    agent = payer(bank)
    assert (await Runner.run(agent, await RunState.from_string(agent, saved))).input == text


RESUME = """
import asyncio, sys
from agents import Agent, Runner, RunState, function_tool
@function_tool(needs_approval=True)
def pay(to: str) -> str:
    print("paying", to)
async def main(agent):
    state = await RunState.from_string(agent, sys.stdin.read())
    state.approve(state.get_interruptions()[0])
    print((await Runner.run(agent, state)).final_output)
asyncio.run(main(Agent("a", tools=[pay])))
"""


@pytest.mark.slow
async def test_resuming_in_another_process_needs_no_key_from_the_state(wire, bank, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-s3cret")
    wire.script(replies.call("pay", {"to": "x"}), replies.say("ok"))
    settings = {"extra_headers": {"X-Key": "s3cret"}}
    agent = Agent("a", tools=[bank.tool(needs_approval=True)], model_settings=settings)
    text = (await Runner.run(agent, "hi")).to_state().to_string()
    assert "s3cret" not in text
    printed = subprocess.check_output([sys.executable, "-c", RESUME], input=text, text=True)
    assert printed == "paying x\nok\n"


async def test_a_standing_rejection_holds_whatever_the_predicate_says_and_can_be_revised(bank):
    big, small = (call("pay", {"to": "x", "amount": amount}) for amount in (200, 100))
    agent = payer(bank, big, small, "ok", needs_approval=lambda c, given, id: given["amount"] > 100)
    state = (await Runner.run(agent, "hi")).to_state()
    state.approve(waiting := state.get_interruptions()[0], always_approve=True)
    state.reject(waiting, always_reject=True)
    assert ((await Runner.run(agent, state)).final_output, bank.paid) == ("ok", [])


async def test_a_predicate_gets_decimals_as_numbers():
    @function_tool(needs_approval=lambda context, given, id: given["amounts"][0] > 100)
    def pay(amounts: list[Decimal]) -> None: ...

    agent = scripted("a", call("pay", {"amounts": ["100.5"]}), tools=[pay])
    assert (await Runner.run(agent, "hi")).interruptions


async def test_an_output_given_beside_a_rejected_call_is_not_taken(bank):
    hopeful, honest = (call("final_output", {"response": paid}) for paid in (True, False))
    agent = payer(bank, [call("pay", {"to": "x"}), hopeful], honest).clone(output_type=bool)
    state = (await Runner.run(agent, "hi")).to_state()
    state.reject(state.get_interruptions()[0])
    assert (await Runner.run(agent, state)).final_output is False


async def test_a_typed_output_from_a_terminal_tool_comes_back_typed():
    tool = function_tool(lambda: CUSTOMER, name_override="get", terminal=True)
    agent = scripted("a", call("get"), tools=[tool], output_type=Customer)
    state = await reloaded(agent, (await Runner.run(agent, "hi")).to_state())
    assert (await Runner.run(agent, state)).final_output == CUSTOMER
