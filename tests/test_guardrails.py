import asyncio

import pytest

from agents import (
    Agent,
    Conversation,
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailTripwireTriggered,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
    UserError,
    WebSearchTool,
    input_guardrail,
    tool_input_guardrail,
    tool_output_guardrail,
)
from agents.testing import FunctionModel
from tests.support.scripted import (
    call,
    events_of,
    results_seen,
    scripted,
    seen,
    text_of,
    trips_on,
)


def slow(word):
    """Gives its verdict only once everything else has had every chance to run."""

    async def check(*given):
        await asyncio.sleep(0.02)
        return trips_on(word)(*given)

    return check


async def test_the_model_may_overlap_the_check_but_no_tool_or_text_gets_ahead_of_it(bank):
    agent = scripted("a", ["secret", call("pay", {"to": "x"})], tools=[bank.tool()])
    agent.input_guardrails = [InputGuardrail(slow("bad"), run_in_parallel=True)]
    events = []
    with pytest.raises(InputGuardrailTripwireTriggered) as blocked:
        async for event in Runner.run_streamed(agent, "bad").stream_events():
            events.append(event.type)
    assert (len(agent.model.requests), bank.paid) == (1, [])
    assert events == ["agent_updated_stream_event"]
    assert blocked.value.guardrail_result.output.output_info == "bad"


@pytest.mark.parametrize(
    ("parallel", "tools", "options"),
    [(False, [], {}), (True, [WebSearchTool()], {}), (True, [], {"conversation_id": "c"})],
)
async def test_no_overlap_if_asked_or_if_the_request_has_effects(parallel, tools, options):
    guard = input_guardrail(run_in_parallel=parallel)(slow("bad"))
    agent = scripted("a", tools=tools, input_guardrails=[guard])
    with pytest.raises(InputGuardrailTripwireTriggered):
        await Runner.run(agent, "bad", **options)
    assert agent.model.requests == []


async def test_a_trip_stops_the_other_checks_and_the_model():
    async def hang(*_):
        await asyncio.Future()

    guards = [InputGuardrail(hang, None, True), InputGuardrail(slow("bad"), "named", True)]
    before = asyncio.all_tasks()
    with pytest.raises(InputGuardrailTripwireTriggered, match="named"):
        await Runner.run(Agent("a", model=FunctionModel(hang), input_guardrails=guards), "bad")
    assert asyncio.all_tasks() <= before


async def test_results_of_checks_that_pass_are_kept():
    agent = scripted("a", "ok", input_guardrails=[InputGuardrail(trips_on("one"))])
    config = RunConfig(
        input_guardrails=[InputGuardrail(slow("two"))],
        output_guardrails=[OutputGuardrail(trips_on("three"))],
    )
    result = await Runner.run(agent, "hi", run_config=config)
    results = [*result.input_guardrail_results, *result.output_guardrail_results]
    assert [each.output.output_info for each in results] == ["one", "two", "three"]


async def test_input_whose_check_crashed_is_checked_again_and_never_shown_unchecked():
    verdicts = [ValueError("down"), ValueError("down"), GuardrailFunctionOutput(None, False)]

    def flaky(*_):
        if isinstance(verdict := verdicts.pop(0), Exception):
            raise verdict
        return verdict

    agent = scripted("a", "ok", input_guardrails=[InputGuardrail(flaky, run_in_parallel=False)])
    chat = Conversation(agent)
    with pytest.raises(ValueError, match="down"):
        await chat.send("unchecked")
    with pytest.raises(ValueError, match="down"):
        await chat.resume()
    await chat.send("next")
    assert seen(agent) == ["user: next"]


async def test_a_blocked_run_stays_blocked():
    agent = scripted("a", "bad", output_guardrails=[OutputGuardrail(trips_on("bad"), "polite")])
    with pytest.raises(OutputGuardrailTripwireTriggered) as blocked:
        await Runner.run(agent, "hi")
    with pytest.raises(OutputGuardrailTripwireTriggered, match="polite"):
        await Runner.run(agent, blocked.value.run_data.to_state())


async def test_a_blocked_answer_is_not_saved_but_the_work_before_it_is(bank):
    agent = scripted("a", call("pay", {"to": "x"}), "bad", "ok", tools=[bank.tool()])
    agent.output_guardrails, session = [OutputGuardrail(trips_on("bad"))], SQLiteSession("s")
    with pytest.raises(OutputGuardrailTripwireTriggered):
        await Runner.run(agent, "one", session=session)
    await Runner.run(agent, "two", session=session)
    assert seen(agent) == ["user: one", "call: pay", "result: paid x", "user: two"]


@pytest.mark.parametrize(("answer", "shown"), [("all fine", "all fine"), ("a rude word", "")])
async def test_held_text_is_streamed_only_if_the_output_passes(bank, answer, shown):
    agent = scripted("a", call("pay", {"to": "x"}), answer, tools=[bank.tool()])
    agent.output_guardrails = [OutputGuardrail(slow("rude"))]
    result = Runner.run_streamed(agent, "hi")
    events = []
    try:
        async for event in result.stream_events():
            events.append(event)
    except OutputGuardrailTripwireTriggered:
        assert "rude" not in repr(events)
    assert text_of(events) == shown
    assert "tool_output" in [getattr(event, "name", None) for event in events]


async def test_a_guardrail_that_returns_no_verdict_fails_closed():
    agent = scripted("a", "ok", output_guardrails=[OutputGuardrail(lambda *_: True)])
    with pytest.raises(UserError, match="Return GuardrailFunctionOutput"):
        await Runner.run(agent, "hi")


def guarded(bank, side, verdict):
    decorate = tool_input_guardrail if side == "input" else tool_output_guardrail
    tool = bank.tool(**{f"tool_{side}_guardrails": [decorate(lambda data: verdict)]})
    return scripted("a", call("pay", {"to": "x"}), "ok", tools=[tool])


@pytest.mark.parametrize(("side", "paid"), [("input", []), ("output", ["x"])])
async def test_a_tool_guardrail_can_put_its_own_words_in_place_of_the_result(bank, side, paid):
    agent = guarded(bank, side, ToolGuardrailFunctionOutput.reject_content("No."))
    result = await Runner.run(agent, "hi")
    assert (results_seen(agent), bank.paid) == (["No."], paid)
    assert len(getattr(result, f"tool_{side}_guardrail_results")) == 1


@pytest.mark.parametrize(
    ("side", "verdict", "error", "paid"),
    [
        (
            "input",
            ToolGuardrailFunctionOutput.raise_exception(),
            ToolInputGuardrailTripwireTriggered,
            [],
        ),
        (
            "output",
            ToolGuardrailFunctionOutput.raise_exception(),
            ToolOutputGuardrailTripwireTriggered,
            ["x"],
        ),
        ("output", None, UserError, ["x"]),
    ],
)
async def test_a_tool_tripwire_neither_leaks_the_result_nor_repeats_the_call(
    bank, side, verdict, error, paid
):
    agent = guarded(bank, side, verdict)
    with pytest.raises(error) as tripped:
        await Runner.run(agent, "hi")
    await Runner.run(agent, tripped.value.run_data.to_state())
    assert bank.paid == paid
    assert "paid" not in results_seen(agent)[0]


async def test_a_blocked_output_that_is_a_tools_result_is_not_saved(bank):
    agent = scripted("a", call("pay", {"to": "x"}), tools=[bank.tool(terminal=True)])
    agent.output_guardrails, session = [OutputGuardrail(trips_on("paid"))], SQLiteSession("s")
    with pytest.raises(OutputGuardrailTripwireTriggered):
        await Runner.run(agent, "hi", session=session)
    assert (await session.get_items())[-1]["output"] == "The tool ran, but its result was withheld."


@pytest.mark.parametrize("handlers", [{}, {"invalid_final_output": lambda given: 1}])
async def test_held_words_that_were_not_the_output_are_never_shown(handlers):
    agent, config = (
        scripted("a", "s3cret", "1", output_type=int),
        RunConfig(output_guardrails=[OutputGuardrail(trips_on("nothing"))]),
    )
    result = Runner.run_streamed(agent, "hi", run_config=config, error_handlers=handlers)
    events = await events_of(result)
    assert "s3cret" not in repr(events)
    assert events[-1].item.raw_item.content[0].text == "1"


async def test_tokens_spent_beside_a_blocked_input_still_count():
    chat = Conversation(
        scripted("a", "ok", input_guardrails=[InputGuardrail(slow("bad"), run_in_parallel=True)])
    )
    with pytest.raises(InputGuardrailTripwireTriggered):
        await chat.send("bad")
    assert (await chat.usage()).requests == 1
