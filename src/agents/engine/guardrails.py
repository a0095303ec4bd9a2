"""Applies guardrails, and records what they block."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from agents._util import cancel_and_wait
from agents.engine.records import Blocked, CallFinished, ModelUsed, Timed
from agents.engine.run import Run
from agents.engine.turn import Call
from agents.exceptions import (
    AgentsException,
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
)
from agents.guardrail import (
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailResult,
    OutputGuardrail,
    OutputGuardrailResult,
)
from agents.items import ItemHelpers
from agents.tool_guardrails import (
    ToolGuardrailFunctionOutput,
    ToolInputGuardrailData,
    ToolInputGuardrailResult,
    ToolOutputGuardrailData,
    ToolOutputGuardrailResult,
)
from agents.tracing import GuardrailSpanData, guardrail_span
from agents.usage import Usage

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.items import TResponseInputItem
    from agents.tool import FunctionTool
    from agents.tool_context import ToolContext

Result = TypeVar("Result", InputGuardrailResult, OutputGuardrailResult)
Guard: TypeAlias = "tuple[Agent[Any], InputGuardrail[Any]]"

_guarded: ContextVar[Run | None] = ContextVar("guarded_run", default=None)


async def charge(usage: Usage) -> None:
    """From inside a guardrail: put what it spent in the run's log, and so on its budgets."""
    if run := _guarded.get():
        run.context.usage.add(usage)
        await run.record(ModelUsed(run.state.agent, usage))


def input_guards(run: Run) -> list[Guard]:
    """The entry agent's guardrails hold even when a conversation has moved on to a specialist."""
    owned = [(run.entry, guardrail) for guardrail in run.entry.input_guardrails]
    owned += [(run.agent, guardrail) for guardrail in run.agent.input_guardrails]
    owned += [(run.agent, guardrail) for guardrail in run.config.input_guardrails or ()]
    return list({id(guard[1]): guard for guard in reversed(owned)}.values())[::-1]


async def check_input(
    run: Run, guards: Sequence[Guard], input: str | list[TResponseInputItem]
) -> None:
    def own_copy() -> str | list[TResponseInputItem]:
        return input if isinstance(input, str) else ItemHelpers.input_to_new_input_list(input)

    checks = [
        _traced(run, guardrail.get_name(), guardrail.run, agent, own_copy(), run.context)
        for agent, guardrail in guards
    ]
    if tripped := await _first_to_trip(checks, run.verdicts.input):
        await run.record(Blocked("input", tripped.guardrail.get_name()))
        raise InputGuardrailTripwireTriggered(tripped)


async def check_output(run: Run, output: Any, *, own: bool, shared: bool) -> None:
    """Apply the agent's own guardrails, the run's, or both."""
    agent = run.agent
    guardrails = [*(agent.output_guardrails if own else ())]
    guardrails += (run.config.output_guardrails or ()) if shared else ()
    checks = [
        _traced(run, guardrail.get_name(), guardrail.run, run.context, agent, output)
        for guardrail in guardrails
    ]
    if tripped := await _first_to_trip(checks, run.verdicts.output):
        await run.record(Blocked("output", tripped.guardrail.get_name()))
        raise OutputGuardrailTripwireTriggered(tripped)


def tripwire_again(run: Run, blocked: Blocked) -> AgentsException:
    """For a blocked run that is resumed. The log has the guardrail's name, but not its report."""
    verdict = GuardrailFunctionOutput(None, tripwire_triggered=True)
    if blocked.stage == "input":
        on_input = InputGuardrail[Any](lambda *_: verdict, blocked.guardrail)
        return InputGuardrailTripwireTriggered(InputGuardrailResult(on_input, verdict))
    on_output = OutputGuardrail[Any](lambda *_: verdict, blocked.guardrail)
    return OutputGuardrailTripwireTriggered(
        OutputGuardrailResult(on_output, None, run.agent, verdict)
    )


async def check_tool_input(
    run: Run, call: Call, tool: FunctionTool, context: ToolContext[Any]
) -> CallFinished | None:
    """The call's result, if a guardrail gives one in the tool's place."""
    for guardrail in tool.tool_input_guardrails or ():
        data = ToolInputGuardrailData(context, run.agent)
        verdict = await _tool_verdict(run, guardrail.get_name(), guardrail.run(data))
        run.verdicts.tool_input.append(ToolInputGuardrailResult(guardrail, verdict))
        if verdict.behavior["type"] == "raise_exception":
            await run.record(CallFinished(call.id, "blocked", "Not run: a guardrail blocked it."))
            raise ToolInputGuardrailTripwireTriggered(guardrail, verdict)
        if verdict.behavior["type"] == "reject_content":
            return CallFinished(call.id, "blocked", str(verdict.behavior["message"]))
    return None


async def check_tool_output(
    run: Run, tool: FunctionTool, context: ToolContext[Any], finished: CallFinished
) -> CallFinished:
    """The call's result, or what a guardrail puts in its place."""
    for guardrail in tool.tool_output_guardrails or ():
        data = ToolOutputGuardrailData(context, run.agent, finished.returned)
        verdict = await _tool_verdict(run, guardrail.get_name(), guardrail.run(data))
        run.verdicts.tool_output.append(ToolOutputGuardrailResult(guardrail, verdict))
        if verdict.behavior["type"] == "raise_exception":
            raise ToolOutputGuardrailTripwireTriggered(guardrail, verdict)
        if verdict.behavior["type"] == "reject_content":
            return CallFinished(finished.call_id, "blocked", str(verdict.behavior["message"]))
    return finished


async def _tool_verdict(
    run: Run, name: str, check: Awaitable[ToolGuardrailFunctionOutput]
) -> ToolGuardrailFunctionOutput:
    with _observed(run, name) as seen:
        verdict = await check
        seen.triggered = verdict.behavior["type"] != "allow"
    return verdict


async def _traced(
    run: Run, name: str, check: Callable[..., Awaitable[Result]], *args: Any
) -> Result:
    with _observed(run, name) as seen:
        result = await check(*args)
        seen.triggered = bool(result.output.tripwire_triggered)
    return result


@contextmanager
def _observed(run: Run, name: str) -> Iterator[GuardrailSpanData]:
    began, restore = time.perf_counter(), _guarded.set(run)
    try:
        with guardrail_span(name) as span:
            yield span.span_data
    finally:
        _guarded.reset(restore)
    run.note(Timed("guardrail", name, time.perf_counter() - began, span.span_data.triggered))


async def _first_to_trip(
    checks: list[Coroutine[Any, Any, Result]], results: list[Result]
) -> Result | None:
    """Run the checks at once, and stop the rest as soon as one trips or fails."""
    tasks = [asyncio.create_task(check) for check in checks]
    waiting = set(tasks)
    try:
        while waiting:
            done, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            for task in sorted(done, key=tasks.index):
                results.append(result := task.result())
                if result.output.tripwire_triggered:
                    return result
        return None
    finally:
        await cancel_and_wait(*tasks)
