import asyncio
import pickle
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass

import pytest

from agents import (
    Agent,
    AgentHooks,
    IncompleteReplyError,
    ItemHelpers,
    MaxTurnsExceeded,
    ModelBehaviorError,
    ModelRefusalError,
    ModelSettings,
    OutputGuardrail,
    RunConfig,
    RunContextWrapper,
    RunErrorHandlerResult,
    RunHooks,
    Runner,
    ToolsToFinalOutputResult,
    Usage,
    UserError,
    function_tool,
    handoff,
)
from agents.messages import Message
from agents.models.interface import ModelReply
from agents.run import ModelInputData
from agents.testing import ScriptedModel, assistant_message
from tests.support import wire as replies
from tests.support.scripted import call, results_seen, scripted, seen, trips_on


async def test_a_message_without_calls_is_final(bank):
    agent = scripted("a", ["On it.", call("pay", {"to": "x"})], "Done.", tools=[bank.tool()])
    result = await Runner.run(agent, input="pay x")
    assert (result.final_output, bank.paid, result.last_agent) == ("Done.", ["x"], agent)
    assert [item.type for item in result.new_items] == [
        "message_output_item",
        "tool_call_item",
        "tool_call_output_item",
        "message_output_item",
    ]
    assert ItemHelpers.text_message_outputs(result.new_items) == "On it.Done."
    assert result.usage.requests == len(result.raw_responses) == 2


async def test_the_last_message_wins():
    assert (await Runner.run(scripted("a", ["one", "two"]), "hi")).final_output == "two"


@pytest.mark.parametrize("empty", [[], "", " \n"])
async def test_an_empty_reply_is_no_answer(empty):
    assert (await Runner.run(scripted("a", empty, "there"), "hi")).final_output == "there"
    agent = scripted("a", empty, empty, "at last")
    with pytest.raises(ModelBehaviorError, match="two empty replies") as failed:
        await Runner.run(agent, "hi", max_turns=None)
    assert (await Runner.run(agent, failed.value.run_data.to_state())).final_output == "at last"


async def test_print_shows_the_path_and_the_output():
    triage = scripted("triage", call("transfer_to_b"), handoffs=[scripted("b", "All good")])
    printed = str(await Runner.run(triage, "hi"))
    assert "triage -> b" in printed
    assert "All good" in printed


async def test_input_list_has_the_shapes_that_programs_rely_on(wire, bank):
    wire.script(replies.call("pay", {"to": "x"}, id="c1"), replies.say("ok"))
    agent = Agent("a", model=wire.model(api="responses"), tools=[bank.tool()])
    result = await Runner.run(agent, "hi")
    user, asked, answered, said = result.to_input_list()
    assert user == {"role": "user", "content": "hi"}
    assert asked.keys() >= {"type", "id", "call_id", "name", "arguments"}
    assert answered == {"type": "function_call_output", "call_id": "c1", "output": "paid x"}
    assert (said["type"], said["status"], said["content"][0]["text"]) == (
        "message",
        "completed",
        "ok",
    )
    assert type(result.new_items[0].raw_item).__name__ == "ResponseFunctionToolCall"

    result.new_items[-1].raw_item.content[0].text = "edited"
    await Runner.run(agent, [*result.to_input_list(), {"role": "user", "content": "more"}])
    assert "edited" in str(wire.requests()[-1]["input"][3])


async def test_context_reaches_user_code_and_never_the_model():
    @dataclass
    class Account:
        token: str
        calls: int = 0

    @function_tool
    def count(context: RunContextWrapper[Account]) -> int:
        context.context.calls += 1
        return context.context.calls

    async def instructions(context, agent):
        return f"{context.context.calls} calls by {agent.name}"

    agent = scripted("a", call("count"), "ok", tools=[count], instructions=instructions)
    account = Account("s3cret")
    await Runner.run(agent, "hi", context=account)
    assert [r.instructions for r in agent.model.requests] == ["0 calls by a", "1 calls by a"]
    assert count.params_json_schema["properties"] == {}
    assert "s3cret" not in repr(agent.model.requests)


async def test_the_last_turns_tools_run_before_max_turns_and_the_run_can_go_on(bank):
    agent = scripted("a", *[call("pay", {"to": to}) for to in "xy"], "ok", tools=[bank.tool()])
    with pytest.raises(MaxTurnsExceeded) as stopped:
        await Runner.run(agent, "hi", max_turns=2)
    assert bank.paid == ["x", "y"]
    assert len(stopped.value.run_data.new_items) == 4
    result = await Runner.run(agent, stopped.value.run_data.to_state(), max_turns=None)
    assert (result.final_output, bank.paid, result.usage.requests) == ("ok", ["x", "y"], 3)


async def test_a_providers_error_carries_a_resumable_state(wire, bank):
    import openai

    wire.script(replies.call("pay", {"to": "x"}), {"status": 400}, replies.say("ok"))
    agent = Agent("a", model=wire.model(), tools=[bank.tool()])
    with pytest.raises(openai.BadRequestError) as failed:
        await Runner.run(agent, "hi")
    assert (await Runner.run(agent, failed.value.run_data.to_state())).final_output == "ok"
    assert bank.paid == ["x"]


async def test_an_error_with_run_data_can_leave_a_worker_process(bank):
    with pytest.raises(MaxTurnsExceeded) as stopped:
        await Runner.run(scripted("a", tools=[bank.tool()]), "hi", max_turns=0)
    assert str(pickle.loads(pickle.dumps(stopped.value))) == str(stopped.value)


async def test_a_reply_cut_by_the_token_limit_raises_and_still_counts():
    cut = ModelReply([assistant_message("It is not")], Usage(1, total_tokens=7), "length")
    with pytest.raises(IncompleteReplyError) as failed:
        await Runner.run(scripted("a", cut), "hi")
    assert failed.value.partial_text == "It is not"
    assert (failed.value.run_data.usage.total_tokens, failed.value.run_data.new_items) == (7, [])


async def test_a_cut_call_does_not_run_even_if_its_arguments_parse(bank):
    calls = [call("pay", {"to": "x"}, "c1"), call("pay", {"to": "y"}, "c2")]
    agent = scripted("a", ModelReply(calls, finish="length"), "ok", tools=[bank.tool()])
    await Runner.run(agent, "hi")
    assert bank.paid == ["x"]
    assert "token limit" in results_seen(agent)[1]


REFUSAL = Message("assistant", [{"type": "refusal", "refusal": "No."}])


async def test_a_refusal_raises():
    with pytest.raises(ModelRefusalError, match="No"):
        await Runner.run(scripted("a", REFUSAL), "hi")


@pytest.mark.parametrize("kind", ["max_turns", "model_refusal", "invalid_final_output"])
@pytest.mark.parametrize("in_history", [True, False])
async def test_an_error_handler_gives_the_output(kind, in_history):
    agent = scripted("a", REFUSAL if kind == "model_refusal" else "junk", output_type=list[int])
    handlers = {kind: lambda given: RunErrorHandlerResult([len(given.run_data.input)], in_history)}
    turns = 0 if kind == "max_turns" else 5
    result = await Runner.run(agent, "hi", error_handlers=handlers, max_turns=turns)
    assert result.final_output == [2]
    assert ItemHelpers.text_message_outputs(result.new_items) == ("[2]" if in_history else "")


async def test_a_handlers_output_is_checked_like_any_other():
    guarded = scripted("a", output_guardrails=[OutputGuardrail(trips_on("bad"))])
    with pytest.raises(Exception, match="blocked the output"):
        await Runner.run(guarded, "hi", max_turns=0, error_handlers={"max_turns": lambda _: "bad"})
    with pytest.raises(UserError, match="does not fit"):
        handlers = {"max_turns": lambda _: {"final_output": "bad"}}
        await Runner.run(scripted("a", output_type=int), "hi", max_turns=0, error_handlers=handlers)
    with pytest.raises(MaxTurnsExceeded):
        await Runner.run(guarded, "hi", max_turns=0, error_handlers={"max_turns": lambda _: None})


@pytest.mark.parametrize(("reset", "second"), [(True, None), (False, "required")])
async def test_tool_choice_resets_for_each_agent_once_it_has_used_a_tool(bank, reset, second):
    forced = {"model_settings": ModelSettings(tool_choice="required"), "tools": [bank.tool()]}
    b = scripted("b", call("pay", {"to": "x"}), "ok", reset_tool_choice=reset, **forced)
    await Runner.run(scripted("a", call("transfer_to_b"), handoffs=[b], **forced), "hi")
    assert [r.settings.tool_choice for r in b.model.requests] == ["required", second]


async def shout(context, results):
    return ToolsToFinalOutputResult(results[0].tool.name == "pay", results[0].output.upper())


@pytest.mark.parametrize(
    ("behavior", "output"),
    [
        ("stop_on_first_tool", "paid x"),
        ({"stop_at_tool_names": ["pay"]}, "paid x"),
        ({"stop_at_tool_names": ["other"]}, "from the model"),
        (shout, "PAID X"),
    ],
)
async def test_tool_use_behavior_takes_only_a_real_result_as_final(bank, behavior, output):
    script = [call("pay", {}), call("pay", {"to": "x"}), "from the model"]
    agent = scripted("a", *script, tools=[bank.tool()], tool_use_behavior=behavior)
    assert (await Runner.run(agent, "hi")).final_output == output


@pytest.mark.parametrize(("output_type", "output"), [(None, "{'n': 1}"), (dict, {"n": 1})])
async def test_a_final_tool_result_is_text_unless_the_agent_has_a_type(output_type, output):
    tool = function_tool(lambda: {"n": 1}, name_override="get")
    fields = {"tool_use_behavior": "stop_on_first_tool", "output_type": output_type}
    result = await Runner.run(scripted("a", call("get"), tools=[tool], **fields), "hi")
    assert result.final_output == output


def recorder(base, label, log, is_async):
    def hook(name):
        def record(self, *args, **kwargs):
            log.append(f"{label}.{name}")

        async def record_later(self, *args, **kwargs):
            await asyncio.sleep(0)
            record(self)

        return record_later if is_async else record

    return type("Recorder", (base,), {n: hook(n) for n in dir(base) if n.startswith("on_")})()


@pytest.mark.parametrize("is_async", [True, False])
async def test_hook_order(bank, is_async):
    log = []

    def guard(*given):
        log.append("guardrail")
        return trips_on("never")(*given)

    b = scripted("b", "ok", hooks=recorder(AgentHooks, "b", log, is_async))
    b.output_guardrails = [OutputGuardrail(guard)]
    route = handoff(b, on_handoff=lambda context: log.append("callback"))
    a = scripted("a", [call("transfer_to_b"), call("pay", {"to": "x"})], handoffs=[route])
    a.tools, a.hooks = [bank.tool()], recorder(AgentHooks, "a", log, is_async)
    await Runner.run(a, "hi", hooks=recorder(RunHooks, "run", log, is_async))
    assert " ".join(log) == (
        "run.on_agent_start a.on_start run.on_llm_start a.on_llm_start a.on_llm_end run.on_llm_end "
        "run.on_tool_start a.on_tool_start run.on_tool_end a.on_tool_end "
        "callback run.on_handoff a.on_handoff "
        "run.on_agent_start b.on_start run.on_llm_start b.on_llm_start b.on_llm_end run.on_llm_end "
        "run.on_agent_end b.on_end guardrail"
    )


async def test_run_config_overrides_models_and_settings_and_edits_requests():
    def edit(data):
        return ModelInputData(data.model_data.input[-1:], f"{data.model_data.instructions}!")

    model = ScriptedModel(["ok"])
    agent = scripted("a", instructions="Hi", model_settings={"temperature": 1, "max_tokens": 5})
    config = RunConfig(model=model, model_settings={"temperature": 0}, call_model_input_filter=edit)
    history = [{"role": "user", "content": text} for text in ("old", "new")]
    result = await Runner.run(agent, history, run_config=config)
    request = model.requests[0]
    assert (request.settings.temperature, request.settings.max_tokens) == (0, 5)
    assert (request.instructions, [item.text for item in request.history]) == ("Hi!", ["new"])
    assert len(result.to_input_list()) == 3


async def test_a_chain_of_responses_is_sent_only_what_is_new(bank):
    steps = [ModelReply([call("pay", {"to": "x"}, "c")], response_id="r1")]
    steps += [call("pay", {"to": "y"}), ModelReply([assistant_message("ok")], response_id="r2")]
    agent = scripted("a", *steps, tools=[bank.tool()])
    result = await Runner.run(agent, "hi", previous_response_id="r0")
    assert [r.previous_response_id for r in agent.model.requests] == ["r0", "r1", "r1"]
    assert seen(agent, 1) == ["result: paid x"]
    assert seen(agent, 2) == ["result: paid x", "call: pay", "result: paid y"]
    assert result.last_response_id == "r2"


class RunHooksThatFail(RunHooks):
    async def on_tool_end(self, *_):
        raise RuntimeError("hook")


async def test_cancelling_leaves_no_task_and_keeps_what_finished(bank):
    running = asyncio.Event()

    @function_tool
    async def hang() -> None:
        running.set()
        await asyncio.Future()

    agent = scripted("a", [call("pay", {"to": "x"}), call("hang")], tools=[bank.tool(), hang])
    before = asyncio.all_tasks()
    task = asyncio.create_task(Runner.run(agent, "hi"))
    await running.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError) as cancelled:
        await task
    assert asyncio.all_tasks() <= before
    assert cancelled.value.run_data.new_items[-1].output == "paid x"


@pytest.mark.parametrize("calls", [1, 2])
@pytest.mark.parametrize("after", [None, RunHooksThatFail()])
async def test_a_tool_cannot_swallow_a_cancel(calls, after):
    running = asyncio.Event()

    @function_tool
    async def stubborn() -> str:
        running.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        return "still here"

    agent = scripted("a", [call("stubborn") for _ in range(calls)], "never", tools=[stubborn])
    task = asyncio.create_task(Runner.run(agent, "hi", hooks=after))
    await running.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError) as cancelled:
        await task
    assert cancelled.value.run_data.new_items[-1].output == "still here"


@pytest.mark.parametrize("calls", [1, 2])
async def test_a_context_variable_that_a_tool_sets_stays_in_its_call(calls):
    tenant = ContextVar("tenant", default="none")

    @function_tool
    async def switch() -> str:
        before = tenant.get()
        tenant.set("other")
        return before

    replies = [[call("switch") for _ in range(calls)] for _ in range(2)]
    result = await Runner.run(scripted("a", *replies, "ok", tools=[switch]), "hi")
    assert {each.output for each in result.calls} | {tenant.get()} == {"none"}


@pytest.mark.parametrize(
    ("arguments", "options", "complaint"),
    [
        (("a", "hi"), {}, "starts at an Agent"),
        ((Agent("a"), 5), {}, "string or a list"),
        ((Agent("a"), ["hi"]), {}, "An input item is a dict"),
        ((Agent("a"), "hi"), {"max_turn": 1}, "no option max_turn"),
        ((Agent("a"), "hi"), {"max_turns": "3"}, "whole number"),
        ((Agent("a"), "hi"), {"hooks": AgentHooks()}, "RunHooks"),
        ((Agent("a"), "hi"), {"session": "s1"}, "SQLiteSession"),
        ((Agent("a"), "hi"), {"error_handlers": {"oops": print}}, "max_turns"),
        ((Agent("a"), "hi"), {"conversation_id": "c", "previous_response_id": "r"}, "one place"),
    ],
)
async def test_a_mistaken_call_is_explained(arguments, options, complaint):
    with pytest.raises((UserError, TypeError), match=complaint):
        await Runner.run(*arguments, **options)
