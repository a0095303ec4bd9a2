"""Contexts that programs build, to invoke a tool themselves."""

import asyncio
from dataclasses import replace

import pytest
from openai.types.responses import ResponseFunctionToolCall

from agents import Agent, RunContextWrapper, ToolTimeoutError, Usage, function_tool
from agents.tool import invoke_function_tool
from agents.tool_context import ToolContext

CALL = ResponseFunctionToolCall(
    type="function_call", call_id="c1", name="pay", arguments='{"to":"Ann"}', namespace="bank"
)


def test_a_given_call_is_kept_and_otherwise_one_is_made():
    given = ToolContext(None, Usage(), "pay", "c1", CALL.arguments, CALL)
    assert given.tool_call is CALL
    assert given.qualified_tool_name == "bank.pay"
    changed = replace(given, tool_arguments="{}")
    assert (changed.tool_call.arguments, changed.qualified_tool_name) == ("{}", "pay")


def test_one_is_made_from_a_runs_context_or_from_another():
    run, agent = RunContextWrapper({"user": 1}), Agent("teller")
    first = ToolContext.from_agent_context(run, "c1", CALL, agent, run_config={"max_depth": 3})
    assert (first.tool_name, first.tool_arguments) == ("pay", CALL.arguments)
    second = ToolContext.from_agent_context(first, "c2", tool_name="refund")
    assert second.context is run.context and second.usage is run.usage
    assert (second.agent, second.run_config.max_depth) == (agent, 3)
    assert (second.tool_call.call_id, second.tool_call.name) == ("c2", "refund")


async def invoked(arguments, **options):
    async def brew(hangs: bool) -> str:
        if hangs:
            await asyncio.Event().wait()
        return "tea"

    tool = function_tool(brew, **options)
    return await invoke_function_tool(
        function_tool=tool, context=ToolContext(None), arguments=arguments
    )


async def test_invoking_a_tool_keeps_to_its_timeout():
    hangs = '{"hangs": true}'
    assert await invoked('{"hangs": false}') == "tea"
    assert await invoked(hangs, timeout=0.01) == str(ToolTimeoutError("brew", 0.01))
    assert await invoked(hangs, timeout=0.01, timeout_error_function=lambda *_: "Slow.") == "Slow."
    with pytest.raises(ToolTimeoutError):
        await invoked(hangs, timeout=0.01, timeout_behavior="raise_exception")
