from dataclasses import replace

import pytest
from pydantic import BaseModel

from agents import Agent, Conversation, ModelSettings, Runner, function_tool, handoff
from agents.exceptions import ModelRefusalError, UserError
from agents.extensions.handoff_filters import remove_all_tools
from agents.history import History
from agents.messages import Message
from agents.models.interface import ModelRequest
from agents.tracing import TracingProcessor, add_trace_processor, remove_trace_processor
from agents.triage import KeywordMatcher, LocalTriage, Match
from tests.triage.helpers import Says, WordEmbedder, billing, shipping

IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}


class Ticket(BaseModel):
    number: int


def desk(fallback=None, handoffs=None, **settings):
    model = LocalTriage(fallback, matcher=KeywordMatcher(), no_match_reply="nobody")
    handoffs = [billing(), shipping()] if handoffs is None else handoffs
    return Agent(name="triage", handoffs=handoffs, model=model, **settings)


async def answer(agent, input):
    return (await Runner.run(agent, input)).final_output


async def test_a_sure_handoff_costs_no_model_call():
    fallback = Says("fallback")
    result = await Runner.run(desk(fallback), "I want a refund")
    assert result.last_agent.name == "billing"
    assert not fallback.requests
    usage = result.context_wrapper.usage
    assert (usage.requests, usage.input_tokens) == (1, 1000)  # The specialist's.


@pytest.mark.parametrize(
    ("input", "without_fallback"),
    [
        ("a refund for my parcel delivery", "shipping here"),
        ("hello", "nobody"),
        ("  \n", "nobody"),
        ([{"role": "user", "content": [IMAGE]}], "nobody"),
        ([{"role": "system", "content": "refund"}], "nobody"),
        ("blah " * 100_000 + "refund", "billing here"),
    ],
    ids=["mixed", "unmatched", "blank", "image", "no user", "long"],
)
async def test_what_is_not_sure(input, without_fallback):
    assert await answer(desk(Says("fallback")), input) == "fallback"
    assert await answer(desk(), input) == without_fallback


async def test_only_the_latest_message_counts_and_its_parts_stay_apart():
    parts = [{"type": "input_text", "text": "my"}, IMAGE, {"type": "input_text", "text": "parcel"}]
    earlier = (await Runner.run(desk(), "refund")).to_input_list()
    assert await answer(desk(), [*earlier, {"role": "user", "content": parts}]) == "shipping here"
    assert await answer(desk(), [*earlier, {"role": "user", "content": "refund"}]) == "billing here"


@pytest.mark.parametrize(("text", "output"), [("refund", "billing here"), ("hi", "fallback")])
async def test_streams(text, output):
    result = Runner.run_streamed(desk(Says("fallback")), text)
    deltas = [
        event.data.delta
        async for event in result.stream_events()
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta"
    ]
    assert "".join(deltas) == result.final_output == output


async def test_a_disabled_handoff_is_not_taken():
    agent = desk(handoffs=[handoff(billing(), is_enabled=lambda run, _: run.context), shipping()])
    assert (await Runner.run(agent, "refund", context=False)).final_output == "nobody"
    assert (await Runner.run(agent, "refund", context=True)).final_output == "billing here"


async def test_no_handoffs():
    assert await answer(desk(Says("fallback"), handoffs=[]), "refund") == "fallback"


async def test_a_payload_is_left_to_the_fallback():
    tickets = []
    way = handoff(billing(), input_type=Ticket, on_handoff=lambda _, t: tickets.append(t.number))
    fallback = Says(("transfer_to_billing", '{"number": 7}'))
    assert await answer(desk(fallback, [way]), "refund") == "billing here"
    assert tickets == [7]
    with pytest.raises(UserError, match=r"payload.*Give it a fallback"):
        await answer(desk(None, [way]), "refund")


async def test_two_handoffs_to_one_agent_are_left_to_the_fallback():
    agent = billing()
    ways = [handoff(agent), handoff(agent, tool_name_override="escalate")]
    decision = await desk(Says("fallback")).model.decide("refund", ways)
    assert (decision.reason, [*decision.scores]) == ("unsure", ["transfer_to_billing", "escalate"])


def bouncing(fallback):
    agent = desk(fallback, [billing(model=Says(("transfer_to_triage", "{}"))), shipping()])
    agent.handoffs[0].handoffs.append(agent)
    return agent


async def test_a_message_that_comes_back_is_not_sent_to_the_same_agent():
    for fallback, text, output in [
        (Says("fallback"), "refund", "fallback"),
        (None, "refund", "nobody"),
        (None, "refund the invoice for my parcel", "shipping here"),
    ]:
        agent = bouncing(fallback)
        assert await answer(agent, text) == output
        assert len(agent.handoffs[0].model.requests) == 1


async def test_the_bouncing_ends_even_if_a_filter_hides_the_earlier_handoff():
    agent = bouncing(None)
    agent.handoffs[0].handoffs[:] = [handoff(agent, input_filter=remove_all_tools)]
    assert await answer(agent, "refund") == "nobody"


async def test_a_blank_message_does_not_send_the_one_before_elsewhere():
    earlier = (await Runner.run(desk(), "refund the invoice for my parcel")).to_input_list()
    assert await answer(desk(), [*earlier, {"role": "user", "content": ""}]) == "nobody"


@pytest.mark.parametrize(("fallback", "output"), [(None, "Refunded."), ("fallback", "fallback")])
async def test_a_result_returned_in_a_later_turn_is_not_routed(fallback, output):
    specialist = billing(model=Says("For what?", ("return_to_triage", '{"result": "Refunded."}')))
    agent = desk(fallback and Says(fallback), [handoff(specialist, returns=True), shipping()])
    conversation = Conversation(agent)
    assert (await conversation.send("refund")).final_output == "For what?"
    assert (await conversation.send("the parcel")).final_output == output


async def test_a_triage_that_owes_a_return_gives_the_conversation_back():
    specialist = billing(model=Says(("return_to_money", '{"result": "Refunded."}')))
    money = desk(None, [handoff(specialist, returns=True)])
    money.name, money.handoff_tags = "money", ["money"]
    top = desk(None, [handoff(money, returns=True), shipping()])
    conversation = Conversation(top)
    for message, output in [("money", "nobody"), ("money: a refund", "Refunded.")]:
        result = await conversation.send(message)
        assert (result.last_agent, result.final_output) == (top, output)
    assert (await conversation.send("the parcel")).last_agent.name == "shipping"

    money.output_type = Ticket
    with pytest.raises(ModelRefusalError):
        await Runner.run(top, "money")


async def test_the_way_back_is_not_scored_as_an_agent():
    class Noting:
        async def match(self, text, targets):
            scored.extend(target.name for target in targets)
            return Match([1.0] * len(targets), threshold=0)

    scored = []
    money = Agent("money", model=LocalTriage(matcher=Noting()), handoffs=[billing()])
    money.handoff_tags = ["money"]
    await Runner.run(desk(None, [handoff(money, returns=True)]), "money")
    assert scored == ["billing"]


async def test_a_programs_own_handoff_is_not_taken_for_the_way_back():
    named_so = handoff(billing(), tool_name_override="return_to_sender")
    own = replace(named_so, agent=None, input_json_schema=Ticket.model_json_schema())
    assert await answer(desk(None, [own]), "hello") == "nobody"


async def test_a_refused_handoff_is_not_tried_again():
    def fail(_):
        attempts.append(True)
        raise ConnectionError

    attempts = []
    way = handoff(billing(), on_handoff=fail, failure_error_function=lambda *_: "down")
    assert await answer(desk(None, [way]), "refund") == "nobody"
    assert len(attempts) == 1


async def test_the_trace_has_scores_and_reason_but_no_text():
    class Keep(TracingProcessor):
        def on_span_end(self, span):
            if span.span_data.type == "custom":
                kept.append((span.span_data.name, span.span_data.data))

    kept, processor = [], Keep()
    add_trace_processor(processor)
    try:
        await answer(desk(Says("fallback")), "refund my parcel")
    finally:
        remove_trace_processor(processor)
    scores = {"billing": 0.5, "shipping": 0.5}
    data = {"reason": "unsure", "agent": None, "scores": scores, "lead": 0, "threshold": 0.5}
    assert kept == [("triage", {**data, "deferred": True})]


async def test_triage_in_two_levels():
    inner = desk(Says("fallback"), handoff_tags=["refund", "parcel"])
    inner.name = "orders"
    assert await answer(desk(Says("fallback"), [inner]), "parcel") == "shipping here"


async def test_the_fallback_keeps_the_turn_once_it_has_called_a_tool():
    @function_tool
    def unlock() -> str:
        unlocked.append(True)
        return "ok"

    unlocked = []
    way = handoff(billing(), is_enabled=lambda *_: bool(unlocked))
    agent = desk(Says(("unlock", "{}"), "fallback"), [way], tools=[unlock])
    assert await answer(agent, "refund") == "fallback"


async def test_a_forced_tool_choice_is_left_to_the_fallback():
    agent = desk(Says("fallback"), model_settings=ModelSettings(tool_choice="none"))
    assert await answer(agent, "refund") == "fallback"


async def test_a_conversation_on_the_server_is_left_to_the_fallback():
    request = ModelRequest(
        history=History.of([Message("user", "refund")]),
        handoffs=[handoff(billing())],
        previous_response_id="resp_1",
    )
    assert (await desk(Says("fallback")).model.reply(request)).items[0].text == "fallback"


async def test_an_output_type():
    assert await answer(desk(output_type=Ticket), "refund") == "billing here"
    fallback = Says(("final_output", '{"number": 3}'))
    assert await answer(desk(fallback, output_type=Ticket), "hi") == Ticket(number=3)
    with pytest.raises(ModelRefusalError, match="nobody"):
        await answer(desk(output_type=Ticket), "hi")


class Fixed:
    """Reads the scores from the text."""

    async def match(self, text, targets):
        return Match([float(word) for word in text.split()], threshold=0.5, floor=0.1)


@pytest.mark.parametrize(
    ("scores", "threshold", "reason", "agent"),
    [
        ("0.25 0.75", None, "sure", "shipping"),
        ("0.25 0.75", 0.6, "unsure", None),
        ("0.3 -0.4", None, "unsure", None),
        ("0.5 0.5", 0, "unsure", None),
        ("0.1 0", 0, "no_match", None),
    ],
)
async def test_a_matcher_of_ones_own(scores, threshold, reason, agent):
    model = LocalTriage("any-model", matcher=Fixed(), threshold=threshold)
    decision = await model.decide(scores, [billing(), shipping()])
    assert (decision.reason, decision.agent) == (reason, agent)


async def test_calibration_finds_the_lowest_threshold_that_holds_the_precision():
    model, team = LocalTriage("any-model", matcher=Fixed()), [billing(), shipping()]
    traffic = [("0.9 0", "billing")] * 30 + [("0 0.4", "shipping")] * 30
    traffic += [("0.3 0", "billing")] * 10 + [("0.3 0", None)] * 5
    assert await model.calibrate(traffic, team) == 0.4
    assert (await model.decide("0 0.4", team)).agent == "shipping"
    assert await model.calibrate(traffic, team, precision=0.85) == 0.3
    with pytest.raises(UserError, match="at least 33"):
        await model.calibrate(traffic[:30], team)
    assert model.threshold == 0.3


async def test_mistakes_in_setting_up():
    with pytest.raises(UserError, match=r"EmbeddingMatcher\(embedder\)"):
        LocalTriage(matcher=WordEmbedder())
    with pytest.raises(UserError, match="fallback is a model"):
        LocalTriage(billing())
    with pytest.raises(UserError, match="2 finite scores"):
        await LocalTriage(matcher=Fixed()).decide("1", [billing(), shipping()])
    with pytest.raises(UserError, match=r"triage\.handoffs"):
        await desk().model.decide("refund", desk())


def test_a_mistyped_fallback_is_found_before_any_message():
    with pytest.raises(UserError, match="olama"):
        LocalTriage("olama/qwen3", matcher=KeywordMatcher())
