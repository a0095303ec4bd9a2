"""What a guardrail blocks or masks is in no record, request, stream or session."""

import asyncio
import json
import re
from contextlib import nullcontext, suppress

import pytest
from pydantic import BaseModel

from agents import (
    Agent,
    Conversation,
    Deferred,
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    SQLiteSession,
    UserError,
    function_tool,
    handoff,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.patterns import Pipeline
from agents.stores import SQLiteStore
from agents.testing import FunctionModel
from agents.timeline import timeline
from tests.contract.team import until
from tests.support.scripted import Gate, call, events_of, scripted, seen, trips_on

CARD = "4111-1111"
SAID = f'My "card" is {CARD}.'
TRIPPED = InputGuardrailTripwireTriggered, OutputGuardrailTripwireTriggered


def masks_cards(context, agent, value):
    found = re.findall(r"\d{4}-\d{4}", str(value))
    return GuardrailFunctionOutput(None, False, masks=dict.fromkeys(found, "[card]"))


either = pytest.mark.parametrize("check", [trips_on(CARD), masks_cards], ids=["block", "mask"])


async def kept(chat):
    """All that another process can read."""
    other = Conversation(id=chat.id, store=chat.store)
    assert await other.history() == await chat.history()
    views = await other.info(), await other.handoffs(), await other.transcript()
    return str([await chat.store.read(chat.id), views, await timeline(chat.store, chat.id)])


def guarded_input(where, check):
    guard = {"input_guardrails": [InputGuardrail(check)]}
    last = scripted("b", "ok", "ok", **(guard if where != "entry" else {}))
    if where == "member":
        return Pipeline("p", steps=[last]), last
    route = handoff(last, input_filter=remove_all_tools if where == "filtered" else None)
    first = scripted(
        "a", *[call("transfer_to_b")] * 2, handoffs=[route], **(guard if where == "entry" else {})
    )
    return first, last


@either
@pytest.mark.parametrize("where", ["entry", "specialist", "filtered"])
@pytest.mark.parametrize(
    "message", [SAID, [{"role": "user", "content": [{"type": "input_text", "text": SAID}]}]]
)
async def test_a_message(store, check, where, message):
    entry, last = guarded_input(where, check)
    chat = Conversation(entry, "c", store=store)
    for _ in range(2):  # A repeat is known for one, though its words are gone.
        with suppress(*TRIPPED):
            await chat.send(message, message_id="m")
    assert CARD not in await kept(chat)
    await Conversation(entry, "c", store=store).send("Next")
    assert CARD not in str(seen(last))
    assert ("[card]" in str(seen(last))) == (check is masks_cards)


async def test_a_message_that_a_patterns_member_blocks():
    chat = Conversation(guarded_input("member", trips_on(CARD))[0])
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat.send(SAID)
    assert CARD not in await kept(chat)


@pytest.mark.parametrize("where", ["entry", "specialist", "filtered"])
async def test_a_session_and_a_state_get_the_masked_message(where):
    (entry, last), session = guarded_input(where, masks_cards), SQLiteSession("s")
    result = await Runner.run(entry, SAID, session=session)
    left = str([await session.get_items(), result.to_input_list(), result.to_state().to_json()])
    assert CARD not in left + str(seen(last))
    assert str(await session.get_items()).count("[card]") >= 1


class Note(BaseModel):
    text: str


@function_tool(terminal=True)
def look_up() -> str:
    return SAID


def guarded_output(how, check):
    guard = {"output_guardrails": [OutputGuardrail(check)]}
    match how:
        case "text":
            return scripted("a", SAID, **guard)
        case "typed":
            return scripted("a", call("final_output", {"text": SAID}), output_type=Note, **guard)
        case "terminal":
            return scripted("a", call("look_up"), tools=[look_up], **guard)
        case "pattern":
            return Pipeline("p", steps=[scripted("b", SAID), scripted("c", SAID)], **guard)
    helper = scripted("b", call("return_to_a", {"result": SAID}), **guard)
    model = FunctionModel(
        lambda r: str(list(r.history)[-2]) if list(r.history)[1:] else call("transfer_to_b")
    )
    return Agent("a", model=model, handoffs=[handoff(helper, returns=True)])


@either
@pytest.mark.parametrize("how", ["text", "typed", "terminal", "pattern", "return"])
async def test_an_answer(store, check, how):
    chat = Conversation(guarded_output(how, check), "c", store=store)
    result, events = chat.send_streamed("hi"), []
    with suppress(*TRIPPED):
        async for event in result.stream_events():
            events.append(event.item.to_input_item() if hasattr(event, "item") else event)
    assert CARD not in await kept(chat) + str(events)
    if check is masks_cards:
        assert "[card]" in str(result.final_output)
        assert isinstance(result.final_output, Note) == (how == "typed")
        assert how == "return" or "[card]" in str([getattr(e, "data", "") for e in events])


async def test_words_on_the_way_are_masked():
    tool = function_tool(lambda: "x", name_override="t")
    agent = scripted(
        "a", [SAID, call("t")], "ok", tools=[tool], output_guardrails=[OutputGuardrail(masks_cards)]
    )
    await events_of((chat := Conversation(agent)).send_streamed("hi"))
    assert (CARD in await kept(chat), "[card]" in await kept(chat)) == (False, True)


async def test_an_output_that_a_mask_would_break_is_blocked():
    def masks_number(*_):
        return GuardrailFunctionOutput(None, False, masks={"4111": "[card]"})

    agent = scripted("a", call("final_output", {"response": 4111}), output_type=int)
    agent.output_guardrails = [OutputGuardrail(masks_number)]
    with pytest.raises(OutputGuardrailTripwireTriggered):
        await Runner.run(agent, "hi")


@either
@pytest.mark.parametrize("if_busy", ["queue", "steer"])
async def test_a_message_that_was_stored_while_a_run_was_busy(store, monkeypatch, check, if_busy):
    monkeypatch.setattr("agents.stored.log.SNAPSHOT_AFTER_CHARS", 0)
    gate = Gate()
    agent = scripted(
        "a",
        call("wait"),
        "one",
        "two",
        tools=[gate.tool()],
        input_guardrails=[InputGuardrail(check)],
    )
    chat = Conversation(agent, "c", store=store)
    sends = [asyncio.create_task(chat.send("hi"))]
    await gate.reached()
    sends.append(asyncio.create_task(chat.send(SAID, if_busy=if_busy)))

    async def is_stored():
        return CARD in str(await store.read("c"))

    await until(is_stored)
    gate.open()
    await asyncio.gather(*sends, return_exceptions=True)
    assert CARD not in await kept(chat) + str(seen(agent)) + str(await store.read_latest("c"))
    assert await chat.status() == "idle"


@either
@pytest.mark.parametrize("is_answer", [False, True])
async def test_what_is_said_while_a_call_waits(check, is_answer):
    ask = function_tool(lambda: Deferred(question="Card?"), name_override="ask")
    agent = scripted(
        "a", call("ask", {}, "q"), "ok", tools=[ask], input_guardrails=[InputGuardrail(check)]
    )
    await (chat := Conversation(agent)).send("hi")
    with suppress(*TRIPPED):
        if is_answer:
            await chat.answer("q", SAID)
        await (chat.resume() if is_answer else chat.send(SAID))
    assert CARD not in await kept(chat) + str(seen(agent))
    assert ("[card]" in str(seen(agent))) == (check is masks_cards)


async def test_a_follower_is_not_cut_off_when_what_it_last_read_is_redacted():
    gate = Gate()

    async def slowly(*given):
        await gate.reply()
        return trips_on(CARD)(*given)

    chat = Conversation(scripted("a", input_guardrails=[InputGuardrail(slowly)]))
    sending = asyncio.create_task(chat.send(SAID))
    await gate.reached()
    async for event in chat.events():
        gate.open()
        if event.data.get("status") == "blocked":
            break
    assert event.data["status"] == "blocked"
    await asyncio.gather(sending, return_exceptions=True)


async def test_it_is_kept_if_asked_and_otherwise_leaves_the_file(tmp_path):
    for keeps in (True, False):
        async with SQLiteStore(path := tmp_path / f"{keeps}.db") as store:
            config = RunConfig(keep_blocked_text=keeps)
            chat = Conversation(
                guarded_input("entry", trips_on(CARD))[0], store=store, run_config=config
            )
            with pytest.raises(InputGuardrailTripwireTriggered):
                await chat.send(SAID)
            assert (CARD in json.dumps(await chat.export())) == keeps
        assert (CARD.encode() in path.read_bytes()) == keeps


async def test_a_guardrail_that_runs_beside_the_model_cannot_mask():
    agent = scripted(
        "a", "ok", input_guardrails=[InputGuardrail(masks_cards, run_in_parallel=True)]
    )
    with pytest.raises(UserError, match="run_in_parallel"):
        await Runner.run(agent, SAID)


@either
@pytest.mark.parametrize("output_type", [None, list[str]])
async def test_the_reasoning_behind_an_answer_goes_with_it(check, output_type):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": SAID}]}
    answer = call("final_output", {"response": [SAID]}) if output_type else SAID
    guards = [OutputGuardrail(check)]
    agent = scripted("a", [thought, answer], output_guardrails=guards, output_type=output_type)
    chat = Conversation(agent)
    with suppress(*TRIPPED):
        await chat.send("hi")
    assert '"reasoning"' in "".join(await chat.store.read(chat.id))
    assert CARD not in await kept(chat)


ON_THE_SERVER = [
    {"conversation_id": "c"},
    {"previous_response_id": "r"},
    {"auto_previous_response_id": True},
]


@pytest.mark.parametrize("history", ON_THE_SERVER)
@pytest.mark.parametrize("where", ["entry", "specialist", "run"])
async def test_no_guarded_answer_is_written_into_a_history_that_the_provider_holds(where, history):
    guards = [OutputGuardrail(trips_on(CARD))]
    last = scripted("b", SAID, output_guardrails=[] if where == "run" else guards)
    entry = scripted("a", call("transfer_to_b"), handoffs=[last]) if where == "specialist" else last
    config = RunConfig(output_guardrails=guards if where == "run" else [])
    with pytest.raises(UserError, match="Use a session"):
        await Runner.run(entry, "hi", run_config=config, **history)
    assert last.model.requests == []


@pytest.mark.parametrize(
    ("history", "check", "reads_all", "is_refused"),
    [
        (ON_THE_SERVER[0], trips_on("else"), None, True),
        (ON_THE_SERVER[0], trips_on("else"), False, False),
        (ON_THE_SERVER[1], trips_on("else"), True, True),
        (ON_THE_SERVER[1], trips_on("else"), None, False),
        (ON_THE_SERVER[1], masks_cards, None, True),
        (ON_THE_SERVER[2], trips_on("else"), True, False),
    ],
)
async def test_a_specialists_guardrail_does_not_pretend_to_reach_the_providers_history(
    history, check, reads_all, is_refused
):
    last = scripted("b", "ok", input_guardrails=[InputGuardrail(check)])
    entry = scripted("a", call("transfer_to_b"), handoffs=[last])
    config = RunConfig(run_handoff_input_guardrails=reads_all)
    with pytest.raises(UserError, match="provider holds") if is_refused else nullcontext():
        await Runner.run(entry, SAID, run_config=config, **history)
    assert len(last.model.requests) == (not is_refused)
