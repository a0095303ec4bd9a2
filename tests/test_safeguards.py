"""A run's guardrails, capabilities and filters hold wherever its text goes."""

import json
from dataclasses import replace

import pytest

from agents import (
    Agent,
    CallResult,
    Capability,
    Conversation,
    InputGuardrail,
    OutputGuardrail,
    RollingSummary,
    RunConfig,
    Runner,
    SessionSettings,
    SQLiteSession,
    StopRun,
    UserError,
    handoff,
)
from agents.extensions.handoff_filters import brief, last_turns, payload_only, remove_all_tools
from agents.history import History
from agents.messages import Message
from agents.patterns import Pipeline, PlanFirst
from agents.stores import MemoryStore
from agents.testing import FunctionModel
from agents.toolkit.guardrails import judge
from tests.support.scripted import call, results_seen, scripted, seen, trips_on

PASSES = call("final_output", {"reason": "Fine.", "passes": True})


class DryRun(Capability):
    def on_call(self, turn, call):
        return CallResult("Would have paid.") if call.name == "pay" else call


class Mask(Capability):
    def on_request(self, turn, request):
        items = (
            replace(i, content=i.text.replace("4111", "****")) if isinstance(i, Message) else i
            for i in request.history
        )
        return replace(request, history=History.of(items))


def mask(data):
    masked = json.loads(json.dumps(data.model_data.input).replace("4111", "****"))
    return replace(data.model_data, input=masked)


MASKS = [{"capabilities": [Mask()]}, {"call_model_input_filter": mask}]


def asking(inner, own, task="go"):
    tool = inner.as_tool("ask", run_config=own)
    return scripted("outer", call("ask", {"input": task}), "done", tools=[tool])


async def test_a_nested_config_keeps_the_outer_capabilities_and_guardrails(bank):
    inner = scripted("inner", call("pay", {"to": "x"}), "s3cret", tools=[bank.tool()])
    config = RunConfig(
        capabilities=[DryRun()], output_guardrails=[OutputGuardrail(trips_on("s3cret"))]
    )
    await Runner.run(
        outer := asking(inner, RunConfig(workflow_name="own")), "hi", run_config=config
    )
    assert (bank.paid, results_seen(inner)) == ([], ["Would have paid."])
    assert "s3cret" not in results_seen(outer)[0]


@pytest.mark.parametrize("masking", MASKS)
async def test_a_nested_config_with_a_filter_of_its_own_keeps_the_outer_one(masking):
    def sign(data):
        return replace(
            data.model_data, input=[*data.model_data.input, {"role": "user", "content": "4111"}]
        )

    inner = scripted("inner", "ok")
    outer = asking(inner, RunConfig(call_model_input_filter=sign), "card 4111")
    await Runner.run(outer, "hi", run_config=RunConfig(**masking))
    assert seen(inner) == ["user: card ****", "user: ****"]


async def test_a_nested_agent_with_no_model_has_the_runs_and_not_the_default():
    model = scripted("", call("ask", {"input": "go"}), "inner", "done").model
    outer = asking(Agent("inner"), RunConfig(workflow_name="own"))
    result = await Runner.run(outer, "hi", run_config=RunConfig(model=model))
    assert result.calls[0].output == "inner"


@pytest.mark.parametrize("masking", MASKS)
@pytest.mark.parametrize("aside", ["summary", "brief", "judge"])
async def test_a_summary_or_a_judge_is_shown_no_more_than_the_model(masking, aside):
    writer = FunctionModel(lambda request: PASSES if aside == "judge" else "In short.")
    route = handoff(scripted("b", "ok"), input_filter=brief(writer) if aside == "brief" else None)
    config = RunConfig(
        history_policy=RollingSummary(120, writer) if aside == "summary" else None,
        input_guardrails=[judge("Polite.", model=writer).on_input()] if aside == "judge" else [],
        **masking,
    )
    said = [("user", "card 4111"), ("assistant", "noted " * 70), ("user", "go on")]
    said = [{"role": role, "content": text} for role, text in said]
    await Runner.run(
        scripted("a", call("transfer_to_b"), handoffs=[route]), said, run_config=config
    )
    assert "card ****" in next(iter(writer.requests[0].history)).text


@pytest.mark.parametrize("where", ["run", "agent", "member"])
async def test_a_judge_uses_the_model_of_the_run_and_its_way_to_the_provider(where):
    guardrails = [judge("Polite.").on_input()]
    agent = scripted("a", PASSES, "ok", model_settings={"store": False, "tool_choice": "none"})
    model, config = agent.model, RunConfig(input_guardrails=guardrails)
    if where == "run":
        agent.model, config.model = None, model
    agent = Pipeline("p", steps=[agent]) if where == "member" else agent
    assert (await Runner.run(agent, "hi", run_config=config)).final_output == "ok"
    assert (model.requests[0].settings.store, model.requests[0].settings.tool_choice) == (
        False,
        None,
    )


async def test_a_capability_cannot_stop_a_judge_or_force_a_tool_on_it():
    class Stops(Capability):
        def on_request(self, turn, request):
            raise StopRun("Stopped.")

    agent = scripted("a", PASSES, output_guardrails=[judge("Polite.").on_output()])
    result = await Runner.run(
        agent, "hi", run_config=RunConfig(capabilities=[PlanFirst(), Stops()])
    )
    assert (result.final_output, agent.model.requests[0].settings.tool_choice) == ("Stopped.", None)


@pytest.mark.parametrize(
    ("safeguard", "name"),
    [
        ({"output_guardrails": [OutputGuardrail(trips_on("bad"), "polite")]}, "polite"),
        ({"input_guardrails": [InputGuardrail(trips_on("bad"))]}, "check"),
        ({"capabilities": [Mask()]}, "Mask"),
        ({"call_model_input_filter": mask}, "call_model_input_filter"),
        ({"handoff_input_filter": remove_all_tools}, "handoff_input_filter"),
    ],
)
@pytest.mark.parametrize("remedy", ["the same config", "on purpose"])
async def test_a_process_that_lacks_a_safeguard_does_not_resume(bank, safeguard, name, remedy):
    agent = scripted(
        "a", call("pay", {"to": "x"}, "p"), "ok", tools=[bank.tool(needs_approval=True)]
    )
    store, config = MemoryStore(), RunConfig(**safeguard)
    await Conversation(agent, "c", store=store, run_config=config).send("hi")
    await (bare := Conversation(agent, "c", store=store)).approve("p")
    with pytest.raises(UserError, match=f"that had {name}, and cannot go on without"):
        await bare.resume()
    assert bank.paid == []
    config = RunConfig(resume_without=name) if remedy == "on purpose" else config
    await Conversation(agent, "c", store=store, run_config=config).resume()
    assert (bank.paid, (await bare.resume()).final_output) == (["x"], "ok")


def team(edit, *vendors_script):
    """Triage hands over each message that names the vendor."""

    def route(request):
        last = list(request.history)[-1]
        return (
            call("transfer_to_vendor", {"response": "task"}) if "vendor" in last.text else "Noted."
        )

    vendor = scripted("vendor", *vendors_script, handoffs=[scripted("sub", "sub here", "again")])
    way = handoff(vendor, input_filter=edit, input_type=str)
    return Agent("triage", model=FunctionModel(route), handoffs=[way]), vendor


@pytest.mark.parametrize("edit", [last_turns(1), payload_only])
@pytest.mark.parametrize("limit", [None, 50])
@pytest.mark.parametrize("first", ["ok", call("transfer_to_sub"), TimeoutError()])
async def test_what_a_filter_hid_stays_hidden_in_a_session(edit, limit, first):
    triage, _ = team(edit, first, "again")
    session = SQLiteSession("s", session_settings=SessionSettings(limit=limit))
    await Runner.run(triage, "My card is s3cret", session=session)
    try:
        config = RunConfig(model_settings={"retry": {"max_retries": 0}})
        last = (
            await Runner.run(triage, "Ask the vendor", session=session, run_config=config)
        ).last_agent
    except TimeoutError as error:
        last = error.run_data.last_agent
    before = seen(last)
    if first == "ok":
        await session.pop_item()  # To have the answer made again.
    await Runner.run(last, "And then?", session=session)
    assert seen(last)[: len(before)] == before
    assert "s3cret" not in repr(seen(last)) and seen(last)[-1] == "user: And then?"
    await Runner.run(triage, "Thanks", session=session)
    assert seen(triage)[0] == "user: My card is s3cret"
    assert "handed off" not in repr(seen(triage))


async def test_a_session_grows_by_what_is_new_however_often_it_is_filtered():
    (triage, vendor), session, sizes = team(remove_all_tools, *["ok"] * 21), SQLiteSession("s"), []
    for number in range(20):
        await Runner.run(triage, f"vendor {number:02}", session=session)
        sizes.append(len(json.dumps(await session.get_items())))
    assert sizes[19] - sizes[18] < 1.1 * (sizes[3] - sizes[2])
    await Runner.run(vendor, "more", session=session)
    assert len(seen(vendor)) == 41
