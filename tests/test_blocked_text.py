"""What a guardrail blocks reaches no caller and no later request, by any route."""

import json
from contextlib import suppress
from dataclasses import replace

import pytest
from pydantic import BaseModel

from agents import (
    Agent,
    Conversation,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    SQLiteSession,
    function_tool,
    handoff,
)
from agents.extensions.handoff_filters import payload_only
from agents.messages import from_input
from agents.patterns import PatternError, Pipeline, Swarm, Transaction
from agents.testing import FunctionModel
from tests.support.scripted import call, events_of, lines, scripted, seen, text_of, trips_on

NO_SECRET = [OutputGuardrail(trips_on("s3cret"))]
NO_BAD = [InputGuardrail(trips_on("bad"))]


class Note(BaseModel):
    text: str


def look(result="s3cret", **options):
    return function_tool(lambda: result, name_override="look", **options)


def speaker(route, guardrails):
    """An agent that lets the secret out by one route, and answers a later message harmlessly."""
    if route == "pattern":
        writer = scripted("w", "s3cret", "later")
        return Pipeline("a", steps=[writer], output_guardrails=guardrails), writer
    typed = call("final_output", {"text": "later"})
    secret = call("final_output", {"text": "s3cret"})
    script, fields = {
        "answer": (["s3cret", "later"], {}),
        "first of two messages": ([["s3cret", "fine"], "later"], {}),
        "on the way": ([["s3cret", call("look")], "fine", "later"], {"tools": [look("nothing")]}),
        "terminal tool": ([call("look"), "later"], {"tools": [look(terminal=True)]}),
        "stop at tool": (
            [call("look"), "later"],
            {"tools": [look()], "tool_use_behavior": "stop_on_first_tool"},
        ),
        "typed": ([secret, typed], {"output_type": Note}),
        "prose draft": (["s3cret", secret, typed], {"output_type": Note}),
        "invalid draft": (
            [call("final_output", {"text": ["s3cret"]}), secret, typed],
            {"output_type": Note},
        ),
    }[route]
    agent = scripted("a", *script, output_guardrails=guardrails, **fields)
    return agent, agent


ROUTES = ["answer", "first of two messages", "on the way", "terminal tool", "stop at tool"]
ROUTES += ["typed", "prose draft", "invalid draft", "pattern"]


async def shown_by(result):
    events = []
    with suppress(OutputGuardrailTripwireTriggered, TimeoutError):
        async for event in result.stream_events():
            events.append(event.data if event.type == "raw_response_event" else event)
    return repr(events)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("holder", ["agent", "run"])
@pytest.mark.parametrize("keeper", ["conversation", "session"])
async def test_blocked_output_gets_nowhere(route, holder, keeper):
    agent, writer = speaker(route, NO_SECRET if holder == "agent" else [])
    config = RunConfig(output_guardrails=NO_SECRET if holder == "run" else None)
    chat, session = Conversation(agent, run_config=config), SQLiteSession("s")

    def send(message):
        if keeper == "conversation":
            return chat.send_streamed(message)
        return Runner.run_streamed(agent, message, session=session, run_config=config)

    assert "s3cret" not in await shown_by(send("one"))
    assert "later" in await shown_by(send("two"))
    kept = json.dumps([await chat.history(), await session.get_items()])
    assert "two" in kept
    assert "s3cret" not in kept + repr(list(writer.model.requests[-1].history))


@pytest.mark.parametrize("route", ROUTES)
async def test_with_no_guardrail_each_route_does_show_it(route):
    assert "s3cret" in await shown_by(Runner.run_streamed(speaker(route, [])[0], "one"))


async def test_a_result_whose_check_crashed_is_kept_back_until_it_passes():
    verdicts = [TimeoutError(), trips_on("nothing")(None, None, "")]

    def flaky(*_):
        if isinstance(verdict := verdicts.pop(0), Exception):
            raise verdict
        return verdict

    chat = Conversation(speaker("terminal tool", [OutputGuardrail(flaky)])[0])
    assert "s3cret" not in await shown_by(chat.send_streamed("one")) + repr(await chat.history())
    assert (await chat.resume()).final_output == "s3cret"
    assert "s3cret" in repr(await chat.history())


async def test_a_blocked_return_is_not_streamed_or_kept():
    b = scripted("b", call("return_to_a", {"result": "s3cret"}), output_guardrails=NO_SECRET)
    chat = Conversation(scripted("a", call("transfer_to_b"), handoffs=[handoff(b, returns=True)]))
    assert "s3cret" not in await shown_by(chat.send_streamed("hi")) + repr(await chat.history())


async def test_words_on_the_way_that_pass_are_streamed_before_the_tool_is_called():
    script = ["One moment. ", call("look")], "Done."
    agent = scripted("a", *script, tools=[look("it")], output_guardrails=NO_SECRET)
    events = await events_of(result := Runner.run_streamed(agent, "hi"))
    names = [event.name for event in events if event.type == "run_item_stream_event"]
    assert text_of(events) == "One moment. Done."
    assert names == ["message_output_created", "tool_called", "tool_output", names[0]]
    assert [each.agent_output for each in result.output_guardrail_results] == ["Done."]


@pytest.mark.parametrize(
    ("guardrails", "config", "is_held"),
    [(NO_SECRET, {}, True), ([], {}, False), (NO_SECRET, {"hold_streamed_text": False}, False)],
)
async def test_text_is_held_only_while_the_speaker_has_a_guardrail(guardrails, config, is_held):
    class Breaks(FunctionModel):
        async def stream(self, request):
            yield {"type": "response.output_text.delta", "delta": "so far"}
            raise TimeoutError

    other = Agent("b", output_guardrails=NO_SECRET)
    agent = Agent("a", model=Breaks(str), output_guardrails=guardrails, handoffs=[other])
    config = RunConfig(model_settings={"retry": {"max_retries": 0}}, **config)
    shown = await shown_by(Runner.run_streamed(agent, "hi", run_config=config))
    assert ("so far" not in shown) == is_held


async def test_a_patterns_output_is_checked_once_and_a_handlers_too():
    checked = []
    counting = [OutputGuardrail(lambda *given: checked.append(given[2]) or trips_on("x")(*given))]
    await Runner.run(Pipeline("p", steps=[str.upper], output_guardrails=counting), "hi")
    assert checked == ["HI"]
    with pytest.raises(OutputGuardrailTripwireTriggered):
        pattern = Pipeline("p", steps=[scripted("w", "ok")], output_guardrails=NO_SECRET)
        await Runner.run(
            pattern, "hi", max_turns=1, error_handlers={"max_turns": lambda _: "s3cret"}
        )


async def test_by_default_no_model_sees_input_before_it_has_passed():
    agent = scripted("a", "ok", input_guardrails=NO_BAD)
    with pytest.raises(InputGuardrailTripwireTriggered):
        await Runner.run(agent, "bad")
    assert agent.model.requests == []


def desk(bank, *guardrails, **options):
    b = scripted("b", "b here", input_guardrails=list(guardrails or NO_BAD))
    first = ["You said bad.", call("pay", {"to": "x"})], call("transfer_to_b", {"text": "bad"})
    route = handoff(b, input_type=Note, **options)
    later = call("transfer_to_b", {"text": "fine"})
    return scripted("a", *first, later, tools=[bank.tool()], handoffs=[route]), b


@pytest.mark.parametrize("keeper", ["conversation", "session"])
async def test_a_message_that_a_specialist_blocks_is_gone_but_for_what_was_done(bank, keeper):
    (a, b), session = desk(bank), SQLiteSession("s")
    chat = Conversation(a)
    send = chat.send if keeper == "conversation" else lambda m: Runner.run(a, m, session=session)
    with pytest.raises(InputGuardrailTripwireTriggered):
        await send("bad")
    assert b.model.requests == []
    assert (await send("good")).final_output == "b here"
    assert seen(b)[:3] == ["call: pay", "result: paid x", "user: good"]
    assert "bad" not in repr([await chat.history(), await session.get_items()])
    assert "bad" not in [record.request for record in await chat.handoffs()]


async def test_a_specialist_checks_what_a_filter_hands_it(bank):
    with pytest.raises(InputGuardrailTripwireTriggered):
        await Runner.run(desk(bank, input_filter=payload_only)[0], "good")
    masked = desk(bank, input_filter=lambda data: replace(data, input_history="***"))[0]
    assert (await Runner.run(masked, "bad")).final_output == "b here"


@pytest.mark.parametrize(("setting", "subjects"), [(None, [str]), (True, [list]), (False, [])])
async def test_a_specialist_can_check_all_that_it_sees_or_nothing(bank, setting, subjects):
    given = []
    guardrail = InputGuardrail(lambda *args: given.append(type(args[2])) or trips_on("!")(*args))
    config = RunConfig(run_handoff_input_guardrails=setting)
    await Runner.run(desk(bank, guardrail)[0], "hi", run_config=config)
    assert given == subjects


async def test_a_guardrail_that_triage_and_a_specialist_share_runs_once(bank):
    a, _ = desk(bank)
    a.input_guardrails = NO_BAD
    assert len((await Runner.run(a, "hi")).input_guardrail_results) == 1


async def test_a_message_whose_check_by_a_specialist_crashed_is_never_shown_to_it(bank):
    def flaky(context, agent, input):
        if input == "bad":
            raise TimeoutError
        return trips_on("bad")(context, agent, input)

    a, b = desk(bank, InputGuardrail(flaky))
    chat = Conversation(a)
    for attempt in (lambda: chat.send("bad"), chat.resume):
        with pytest.raises(TimeoutError):
            await attempt()
    await chat.send("hello?")
    assert "bad" not in repr(seen(b))


async def test_a_session_gives_up_an_unchecked_message_and_nobody_elses(bank):
    async def flaky(context, agent, input):
        if not checks:
            checks.append(await session.add_items([{"role": "user", "content": "elsewhere"}]))
            raise TimeoutError
        return trips_on("nothing")(context, agent, input)

    (a, _), session, checks = desk(bank, InputGuardrail(flaky)), SQLiteSession("s"), []
    with pytest.raises(TimeoutError) as failed:
        await Runner.run(a, "bad", session=session)
    assert lines(from_input(await session.get_items())) == [
        "user: elsewhere",
        "call: pay",
        "result: paid x",
    ]
    await Runner.run(a, failed.value.run_data.to_state(), session=session)
    kept = lines(from_input(await session.get_items()))
    assert [kept.count(line) for line in ("user: bad", "call: pay", "assistant: b here")] == [1] * 3


async def test_a_message_that_a_first_member_blocks_withdraws_nothing(bank):
    tools = [bank.tool(needs_approval=True)]
    member = scripted("w", call("pay", {"to": "x"}), tools=tools, input_guardrails=NO_BAD)
    await (chat := Conversation(Transaction("t", agent=Pipeline("p", steps=[member])))).send("pay")
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat.send("bad")
    assert len(await chat.pending()) == 1


async def test_a_message_stays_when_a_later_step_blocks_something_else():
    steps = [scripted("one", "bad"), scripted("two", input_guardrails=NO_BAD)]
    with pytest.raises(InputGuardrailTripwireTriggered):
        await (chat := Conversation(Pipeline("p", steps=steps))).send("innocent")
    assert (await chat.history())[0]["content"] == "innocent"


async def test_a_result_holds_nothing_that_was_not_checked(bank):
    tools = [look(terminal=True), bank.tool(needs_approval=True)]
    paused = scripted("a", [call("look"), call("pay", {"to": "x"})], tools=tools)
    drafted = scripted("a", "s3cret", call("final_output", {"text": "ok"}), output_type=Note)
    for agent in (paused, drafted):
        result = await Runner.run(agent.clone(output_guardrails=NO_SECRET), "hi")
        shown = [result.new_items, result.calls, result.to_input_list(mode="normalized")]
        assert "s3cret" not in repr(shown)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda member: Pipeline("p", steps=[member]),
        lambda member: Pipeline("p", steps=[Pipeline("q", steps=[member])]),
        lambda member: Swarm("p", members=[member], on_failure="skip"),
        lambda member: Swarm("p", members=[member, str.upper], on_failure="skip"),
        lambda member: Transaction("p", agent=Transaction("q", agent=member)),
    ],
)
async def test_a_message_that_a_member_blocks_does_not_stay(wrap):
    member = scripted("w", "ok", input_guardrails=NO_BAD)
    chat = Conversation(wrap(member))
    with pytest.raises((InputGuardrailTripwireTriggered, PatternError)):
        await chat.send("bad")
    assert "ok" in str((await chat.send("good")).final_output)
    assert "bad" not in repr([seen(member), await chat.history()])


@pytest.mark.parametrize("keeper", ["conversation", "session"])
async def test_a_guardrail_can_read_the_earlier_turns(keeper):
    histories = []

    def check(context, agent, input):
        histories.append([item["role"] for item in context.history])
        return trips_on("bad")(context, agent, input)

    agent = scripted("a", "one", "two", input_guardrails=[InputGuardrail(check)])
    chat, session = Conversation(agent), SQLiteSession("s")
    for message in ("about my mortgage", "yes"):
        await (
            chat.send(message)
            if keeper == "conversation"
            else Runner.run(agent, message, session=session)
        )
    assert histories == [[], ["user", "assistant"]]
