"""Applies guardrails, and records what they block."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from agents._core.util import cancel_and_wait, logger
from agents.agent_output import output_schema_of
from agents.engine.records import Blocked, CallFinished, HandoffAccepted, ModelUsed, Timed
from agents.engine.run import Run
from agents.engine.turn import Call
from agents.exceptions import (
    AgentsException,
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    StoreError,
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
from agents.items import as_input_items
from agents.messages import Item, Message, is_from_user
from agents.models.ban import FailedTest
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
    from agents.tool import FunctionTool
    from agents.tool_context import ToolContext

Result = TypeVar("Result", InputGuardrailResult, OutputGuardrailResult)
Guard: TypeAlias = "tuple[Agent[Any], InputGuardrail[Any]]"

_guarded: ContextVar[Run | None] = ContextVar("guarded_run", default=None)


def guarded_run() -> Run | None:
    """From inside a guardrail: the run that it guards."""
    return _guarded.get()


async def charge(run: Run, usage: Usage) -> None:
    """Put what a guardrail spent in the run's log, and so on its budgets."""
    run.context.usage.add(usage)
    await run.record(ModelUsed(run.state.agent, usage))


def input_guards(run: Run, agent: Agent[Any]) -> list[Guard]:
    """The entry agent's guardrails hold even when a conversation has moved on to a specialist."""
    if agent._principal() is not agent:
        return []
    owned = [(run.entry, guardrail) for guardrail in run.entry.input_guardrails]
    owned += [(agent, guardrail) for guardrail in agent.input_guardrails]
    owned += [(agent, guardrail) for guardrail in run.config.input_guardrails or ()]
    return list({id(guard[1]): guard for guard in reversed(owned)}.values())[::-1]


async def input_trip(
    run: Run, guards: Sequence[Guard], input: str | Sequence[Item]
) -> InputGuardrailTripwireTriggered | None:
    """The error to raise if one of them blocks the input. Each gets a copy of its own."""
    checks = [
        _traced(
            run,
            guardrail.get_name(),
            guardrail.run,
            agent,
            input if isinstance(input, str) else as_input_items(input),
            run.context,
        )
        for agent, guardrail in guards
    ]
    tripped = await _first_to_trip(checks, run.verdicts.input)
    return InputGuardrailTripwireTriggered(tripped) if tripped else None


async def check_input(run: Run, guards: Sequence[Guard], input: str | Sequence[Item]) -> None:
    if guards and (trip := await input_trip(run, guards, input)):
        await run.record(blocked_by(trip))
        raise trip


def checks_handoffs(run: Run, target: Agent[Any]) -> bool:
    return bool(target.input_guardrails) and run.config.run_handoff_input_guardrails is not False


async def check_handed_input(run: Run) -> None:
    """Apply the guardrails of a handoff's target to what it has been handed."""
    agent, state = run.agent, run.state
    if checks_handoffs(run, agent):
        handed = list(state.view.history()) if run.config.run_handoff_input_guardrails else None
        subject = handed or _handed_message(run)
        is_as_sent = subject == state.run.input.input
        passed = [result.guardrail for result in run.verdicts.input if is_as_sent]
        guards = [(agent, each) for each in agent.input_guardrails if each not in passed]
        await check_input(run, guards, subject)
    if state.run.handed and state.run.handed.awaits_check:
        await run.record(HandoffAccepted())


def _handed_message(run: Run) -> str | Sequence[Item]:
    """The run's input, or what a filter has made of it."""
    state = run.state
    given = state.run.input.input
    if state.view.lineage is state.run.before.view.lineage:
        return given
    count = sum(map(is_from_user, state.run.input_items)) or 1
    said = [item for item in state.view.items if is_from_user(item)][-count:]
    match said:
        case [Message(content=str(text))] if isinstance(given, str):
            return text
    return said


async def output_trip(
    run: Run, output: Any, *, own: bool, shared: bool
) -> OutputGuardrailTripwireTriggered | None:
    """Apply the agent's own guardrails, the run's, or both."""
    tripped = await _first_to_trip(_output_checks(run, output, own, shared), run.verdicts.output)
    return OutputGuardrailTripwireTriggered(tripped) if tripped else None


async def check_output(run: Run, output: Any, *, own: bool, shared: bool) -> None:
    if run.output_has_passed:
        run.output_has_passed = False
    elif trip := await output_trip(run, output, own=own, shared=shared):
        await run.record(blocked_by(trip))
        raise trip


async def may_say(run: Run, text: str) -> bool:
    """Whether words on the way to an output pass. If not, they are dropped and the run goes on."""
    if (await run.offer()).output:
        return False  # The guardrails are written for the output's type.
    own = output_schema_of(run.agent.output_type) is None
    try:
        return not await _first_to_trip(_output_checks(run, text, own, True), [])
    except (StoreError, FailedTest):
        raise
    except Exception:  # The run's may be written for the type that another agent gives.
        logger.debug("A guardrail could not check what was said on the way.", exc_info=True)
        return False


def _output_checks(
    run: Run, output: Any, own: bool, shared: bool
) -> list[Coroutine[Any, Any, OutputGuardrailResult]]:
    agent = run.agent
    guardrails = [*(agent.output_guardrails if own else ())]
    guardrails += (run.config.output_guardrails or ()) if shared else ()
    return [
        _traced(run, guardrail.get_name(), guardrail.run, run.context, agent, output)
        for guardrail in guardrails
    ]


def blocked_by(trip: InputGuardrailTripwireTriggered | OutputGuardrailTripwireTriggered) -> Blocked:
    name = trip.guardrail_result.guardrail.get_name()
    return Blocked("input" if isinstance(trip, InputGuardrailTripwireTriggered) else "output", name)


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
        data = ToolInputGuardrailData(context, run.principal)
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
        data = ToolOutputGuardrailData(context, run.principal, finished.returned)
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
