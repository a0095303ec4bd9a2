from dataclasses import dataclass, replace
from typing import Annotated

import pytest

from agents import (
    CallResult,
    Capability,
    FromContext,
    OutputGuardrail,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    StopRun,
    UserError,
    function_tool,
)
from agents.engine import run_items
from agents.patterns import PatternError, Pipeline
from agents.testing import assistant_message
from tests.support.scripted import call, events_of, results_seen, scripted, text_of, trips_on


class Tag(Capability):
    def __init__(self, tag):
        self.tag = tag

    async def on_request(self, turn, request):
        progress = f"{turn.turn}{len(turn.calls)}"
        return replace(request, instructions=f"{request.instructions} {self.tag}{progress}")

    async def on_call(self, turn, call):
        return replace(call, arguments=call.arguments.replace('"}', f'{self.tag}"}}'))

    async def on_result(self, context, result):
        return f"{result} {self.tag}"


async def test_capabilities_wrap_each_other_and_an_approver_sees_the_changed_call(bank):
    tools = [bank.tool(needs_approval=True)]
    agent = scripted("a", call("pay", {"to": "x"}), "ok", tools=tools, instructions="Hi")
    agent.capabilities, config = [Tag("i")], RunConfig(capabilities=[Tag("o")])
    state = (await Runner.run(agent, "hi", run_config=config)).to_state()
    (waiting,) = state.get_interruptions()
    assert waiting.arguments == '{"to": "xoi"}'
    state.approve(waiting)
    await Runner.run(agent, state, run_config=config)
    assert results_seen(agent) == ["paid xoi i o"]
    assert [r.instructions for r in agent.model.requests] == ["Hi o00 i00", "Hi o11 i11"]


class Plain(Capability):
    def on_request(self, turn, request):
        return replace(request, instructions="Changed")

    def on_call(self, turn, call):
        return replace(call, arguments=call.arguments.replace('"x"', '"y"'))

    def on_result(self, context, result):
        return result.upper()


async def test_a_capabilitys_methods_may_be_sync(bank):
    class Redact(Plain):
        def on_reply(self, turn, reply):
            return replace(reply, items=[assistant_message("[redacted]")]) if turn.turn else reply

    agent = scripted("a", call("pay", {"to": "x"}), "ok", tools=[bank.tool()])
    result = await Runner.run(agent, "hi", run_config=RunConfig(capabilities=[Redact()]))
    assert (result.final_output, results_seen(agent)) == ("[redacted]", ["PAID Y"])
    assert agent.model.requests[0].instructions == "Changed"


async def test_sync_methods_apply_to_a_patterns_tool_steps():
    steps = [function_tool(lambda to: f"paid {to}", name_override="pay")]
    config = RunConfig(capabilities=[Plain()])
    result = await Runner.run(Pipeline("p", steps=steps), "x", run_config=config)
    assert result.final_output == "PAID Y"


async def test_a_turns_calls_are_parsed_only_if_read_and_are_as_they_were_then(bank, monkeypatch):
    class Keep(Capability):
        async def on_request(self, turn, request):
            turns.append(turn)
            return request

    turns, parsed = [], []
    monkeypatch.setattr(run_items, "arguments_value", lambda text: parsed.append(text) or text)
    replies = call("pay", {"to": "x"}), call("pay", {"to": "y"}), "ok"
    await Runner.run(scripted("a", *replies, tools=[bank.tool()], capabilities=[Keep()]), "hi")
    assert parsed == []
    assert [[each.output for each in replace(turn).calls] for turn in turns] == [
        [],
        ["paid x"],
        ["paid x", "paid y"],
    ]
    assert len(parsed) == 3


async def test_a_stream_shows_only_the_rewritten_reply():
    class Redact(Capability):
        async def on_reply(self, turn, reply):
            return replace(reply, items=[assistant_message("[redacted]")])

    result = Runner.run_streamed(scripted("a", "s3cret", capabilities=[Redact()]), "hi")
    events = await events_of(result)
    assert text_of(events) == result.final_output == "[redacted]"
    assert "s3cret" not in repr(events)


async def test_a_capability_brings_tools_and_can_answer_a_call_itself(bank):
    class DryRun(Capability):
        tools = (bank.tool(),)

        async def on_call(self, turn, call):
            return CallResult({"dry": True})

    agent = scripted("a", call("pay", {"to": "x"}), "ok", capabilities=[DryRun()])
    result = await Runner.run(agent, "hi")
    assert (bank.paid, results_seen(agent)) == ([], ['{"dry": true}'])
    assert result.calls[0].status == "answered"


def stopping(where, output="Stopped."):
    async def stop(self, *_):
        raise StopRun(output)

    return type("Stop", (Capability,), {where: stop})()


@pytest.mark.parametrize(
    ("where", "requests", "paid"),
    [("on_request", 0, []), ("on_reply", 1, []), ("on_call", 1, []), ("on_result", 1, ["x"])],
)
async def test_stopping_the_run_from_anywhere(bank, where, requests, paid):
    tool = bank.tool(needs_approval=lambda context, given, id: given["to"] == "y")
    calls = [call("pay", {"to": to}) for to in "xy"]
    result = await Runner.run(
        scripted("a", calls, tools=[tool], capabilities=[stopping(where)]), "hi"
    )
    assert (result.final_output, bank.paid, result.interruptions) == ("Stopped.", paid, [])
    assert (await Runner.run(result.last_agent, result.to_state())).usage.requests == requests


async def test_a_stop_cannot_get_round_the_output_guardrails():
    agent = scripted("a", capabilities=[stopping("on_request", "bad")])
    agent.output_guardrails = [OutputGuardrail(trips_on("bad"))]
    with pytest.raises(OutputGuardrailTripwireTriggered):
        await Runner.run(agent, "hi")


async def test_forgetting_to_return_is_explained():
    class Forgetful(Capability):
        async def on_request(self, turn, request): ...

    with pytest.raises(UserError, match="Return a ModelRequest"):
        await Runner.run(scripted("a", capabilities=[Forgetful()]), "hi")


async def test_a_terminal_tool_ends_the_run_once_it_succeeds(bank):
    agent = scripted("a", call("pay"), call("pay", {"to": "x"}), tools=[bank.tool(terminal=True)])
    assert (await Runner.run(agent, "hi")).final_output == "paid x"


@dataclass
class Login:
    user: str
    tenant: str


@pytest.mark.parametrize("context", [Login("ann", "acme"), {"user": "ann", "tenant": "acme"}])
async def test_injected_parameters_are_hidden_and_cannot_be_overridden(context):
    @function_tool
    def who(
        user: Annotated[str, FromContext()],
        org: Annotated[str, FromContext("tenant")],
        kind: Annotated[str, FromContext(lambda given: type(given).__name__)] | None = None,
        mood: str = "",
    ) -> str:
        return f"{user} {org} {kind} {mood}"

    calls = [call("who", {"user": "root", "mood": "glad"}), call("who", {"mood": "glad"})]
    agent = scripted("a", calls, "ok", tools=[who])
    await Runner.run(agent, "hi", context=context)
    assert list(who.params_json_schema["properties"]) == ["mood"]
    refused, ran = results_seen(agent)
    assert "no argument 'user'" in refused
    assert ran == f"ann acme {type(context).__name__} glad"


@pytest.mark.parametrize(("where", "paid"), [("on_call", []), ("on_result", ["x"])])
async def test_stopping_a_patterns_tool_step(where, paid):
    done = []
    step = function_tool(lambda to: done.append(to) or "paid", name_override="pay")
    config = RunConfig(capabilities=[stopping(where)])
    with pytest.raises(PatternError, match=r"A capability stopped step pay\. Stopped\."):
        await Runner.run(Pipeline("p", steps=[step, done.append]), "x", run_config=config)
    assert done == paid
