"""A tool that is served by itself is checked as if its agent's model had called it."""

from dataclasses import dataclass, field, replace

import pytest
from mcp import Client

from agents import (
    AgentHooks,
    Budget,
    CallResult,
    InputGuardrail,
    OutputGuardrail,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    ToolGuardrailFunctionOutput,
    function_tool,
    tool_input_guardrail,
)
from agents.capability import Capability, StopRun
from agents.mcp import MCPService
from agents.toolkit.guardrails import judge
from tests.mcp.served import ask, error_of, said, tools_of
from tests.support.scripted import call, scripted, trips_on


@function_tool
def echo(text: str) -> str:
    return text


def served(agent, **options):
    return MCPService(agent, expose="tools", **options)


@pytest.mark.parametrize("terminal", [False, True])
async def test_nothing_that_is_for_messages_is_given_one(terminal):
    class Hooks(RunHooks):
        async def on_agent_start(self, *given):
            seen.append(given)

        on_agent_end = on_llm_start = on_agent_start

    def watch(*given):
        seen.append(given)

    seen = []
    guards = {
        "input_guardrails": [InputGuardrail(watch)],
        "output_guardrails": [OutputGuardrail(watch)],
    }
    agent = scripted("A", tools=[replace(echo, terminal=terminal)], **guards)
    config = RunConfig(budgets=[Budget(tokens=0)], **guards)
    service = served(agent, run_config=config, hooks=Hooks(), max_turns=1)
    assert (said(await ask(service, "echo", {"text": "hi"})), seen) == ("hi", [])


async def test_the_runs_guardrails_hold_for_an_agent_used_as_a_tool():
    inner = scripted("Inner", "fine", "a secret")
    config = RunConfig(
        input_guardrails=[InputGuardrail(trips_on("rude"), run_in_parallel=False)],
        output_guardrails=[OutputGuardrail(trips_on("secret"))],
    )
    service = tools_of(inner.as_tool(), run_config=config)
    fine, rude, secret = [await ask(service, "inner", {"input": t}) for t in ("hi", "rude", "hi")]
    assert (said(fine), rude.is_error, secret.is_error) == ("fine", True, True)
    assert "a secret" not in said(secret) and len(inner.model.requests) == 2


async def test_checks_and_hooks_are_shown_the_agent_itself():
    class Hooks(AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            shown.extend([agent, context.agent])

    def note(agent):
        shown.append(agent)
        return ToolGuardrailFunctionOutput.allow()

    shown = []
    tool = replace(
        echo,
        is_enabled=lambda context, agent: bool(note(agent)),
        tool_input_guardrails=[tool_input_guardrail(lambda data: note(data.agent))],
    )
    agent = scripted("A", tools=[tool], hooks=Hooks())
    assert said(await ask(served(agent), "echo", {"text": "hi"})) == "hi"
    assert set(shown) == {agent} and len(shown) >= 4  # The client lists the tools too.


async def test_a_judge_uses_the_agents_model():
    tool = replace(echo, tool_input_guardrails=[judge("No insults.").on_tool_input()])
    agent = scripted("A", RuntimeError("Down."), tools=[tool])
    assert (await ask(served(agent), "echo", {"text": "hi"})).is_error
    assert len(agent.model.requests) == 1


@pytest.mark.parametrize("owner", ["agent", "run"])
async def test_capabilities_bring_tools_and_meet_calls_and_results(owner):
    class Extra(Capability):
        tools = (replace(echo), replace(echo, name="off", is_enabled=False))

        async def on_reply(self, turn, reply):
            raise AssertionError("No model has replied.")

        async def on_call(self, turn, call):
            if "stop" in call.arguments:
                raise StopRun("unchecked")
            return CallResult("cached") if "again" in call.arguments else call

        async def on_result(self, context, result):
            return result.upper()

    own, shared = ([Extra()], []) if owner == "agent" else ([], [Extra()])
    agent = scripted("A", tools=[echo], capabilities=own)
    async with Client(served(agent, run_config=RunConfig(capabilities=shared)).server) as client:
        first, second = [tool.name for tool in (await client.list_tools()).tools]
        assert first == "echo" != second != "off"
        assert said(await client.call_tool(second, {"text": "hi"})) == "HI"
        assert said(await client.call_tool(first, {"text": "again"})) == "cached"
        stopped = await client.call_tool(first, {"text": "stop"})
    assert error_of(stopped)["code"] == "tool_blocked" and "unchecked" not in said(stopped)


async def test_a_budget_for_tool_calls_holds(bank):
    service = tools_of(bank.tool(), run_config=RunConfig(budgets=[Budget(tool_calls=0)]))
    result = await ask(service, "pay", {"to": "x"})
    assert (error_of(result), bank.paid) == ({"code": "budget_exceeded", "tools_ran": False}, [])


async def test_a_result_is_cut_short_and_has_no_hidden_fields():
    @dataclass
    class Account:
        name: str
        pin: str = field(default="hidden", repr=False)

    @function_tool
    def account(name: str):
        return Account(name)

    service = tools_of(account, run_config=RunConfig(max_tool_result_chars=50))
    short, long = [await ask(service, "account", {"name": name}) for name in ("ann", "x" * 500)]
    assert (said(short), short.structured_content) == ('{"name": "ann"}', {"name": "ann"})
    assert "Cut short" in said(long) and "x" * 51 not in long.model_dump_json()


async def test_each_error_has_a_code(bank):
    @function_tool
    def crash():
        raise RuntimeError

    service = tools_of(echo, crash, bank.tool(needs_approval=True))
    for name, arguments, code, tools_ran in [
        ("ech", {}, "not_found", False),
        ("echo", {"text": []}, "invalid_arguments", False),
        ("crash", {}, "tool_failed", True),
        ("pay", {"to": "x"}, "approval_required", False),
    ]:
        result = await ask(service, name, arguments)
        assert error_of(result) == {"code": code, "tools_ran": tools_ran}


async def test_the_context_is_passed_on_and_never_read():
    class Rows(dict):
        def __iter__(self):
            reads.append("iter")
            return super().__iter__()

        def items(self):
            reads.append("items")
            return super().items()

    @function_tool
    def same(run: RunContextWrapper) -> bool:
        return run.context["rows"] is rows

    rows, reads = Rows(a=1), []
    agent = scripted("A", call("same"), "Done.", tools=[same])
    service = served(agent, context=lambda request: {"rows": rows})
    assert (said(await ask(service, "same")), reads) == ("true", [])
