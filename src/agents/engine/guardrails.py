"""Applies guardrails, and records what they block."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from agents._core.masking import Masks, masked_data, masked_input, masked_item
from agents._core.tool_output import to_plain
from agents._core.util import cancel_and_wait, immutable, logger
from agents.agent_output import output_schema_of
from agents.engine import redaction
from agents.engine.progress import items_in
from agents.engine.records import Blocked, CallFinished, HandoffAccepted, Masked, ModelUsed, Timed
from agents.engine.run import Run
from agents.engine.turn import Call
from agents.exceptions import (
    AgentsException,
    InputGuardrailTripwireTriggered,
    ModelBehaviorError,
    OutputGuardrailTripwireTriggered,
    StoreError,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailTripwireTriggered,
    UserError,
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
    if custody := run.state.custody:  # That agent will be shown the message.
        returns_to = run.roster.agent(custody.asked.return_to)
        owned += [(returns_to, guardrail) for guardrail in returns_to.input_guardrails]
    owned += [(agent, guardrail) for guardrail in run.config.input_guardrails or ()]
    return list({id(guard[1]): guard for guard in reversed(owned)}.values())[::-1]


@immutable
class Ruling:
    """What several guardrails, which all saw the same, have made of it."""

    trip: InputGuardrailTripwireTriggered | OutputGuardrailTripwireTriggered | None
    masks: Masks


async def rule_on_input(run: Run, guards: Sequence[Guard], input: str | Sequence[Item]) -> Ruling:
    """Each guardrail gets a copy of its own."""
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
    results: list[InputGuardrailResult] = []
    try:
        tripped = await _first_to_trip(checks, results)
    finally:
        run.verdicts.input += results
    return Ruling(InputGuardrailTripwireTriggered(tripped) if tripped else None, _masks(results))


async def check_input(run: Run, guards: Sequence[Guard], input: str | Sequence[Item]) -> None:
    if not guards:
        return
    ruling = await rule_on_input(run, guards, input)
    if ruling.trip or ruling.masks:
        run.root.sender = None
    if ruling.trip:
        await run.record(redaction.of_input(run, None), blocked_by(ruling.trip))
        raise ruling.trip
    if ruling.masks:
        await _mask_input(run, ruling.masks)


async def _mask_input(run: Run, masks: Masks) -> None:
    progress, items = run.state.run, run.state.view.items
    if progress.input.server and progress.replies:
        raise UserError(
            "A guardrail cannot mask a message that the provider holds already. Put it on the "
            "first agent, or use a session in place of previous_response_id."
        )
    given, start = progress.input, 0 if progress.accepted else progress.before.view_length
    shown = {
        index: masked
        for index in range(start - len(items), 0)
        if (masked := masked_item(items[index], masks)) != items[index]
    }
    history = given.history and tuple(masked_item(item, masks) for item in given.history)
    if run.session:
        await run.session.start_over(run.state)
    await run.record(
        redaction.of_input(run, masks), Masked(masked_input(given.input, masks), history, shown)
    )
    run.context.turn_input = as_input_items(progress.input_items)


def _masks(results: Sequence[InputGuardrailResult | OutputGuardrailResult]) -> Masks:
    """A verdict of another library's class has none."""
    return {k: v for each in results for k, v in getattr(each.output, "masks", {}).items()}


def checks_handoffs(run: Run, target: Agent[Any]) -> bool:
    return bool(target.input_guardrails) and run.config.run_handoff_input_guardrails is not False


async def check_handed_input(run: Run) -> None:
    """Apply the guardrails of a handoff's target to what it has been handed."""
    agent, state = run.agent, run.state
    if checks_handoffs(run, agent) and (state.run.input_items or state.run.steered):
        _refuse_server_history(run)
        handed = list(state.view.history()) if run.config.run_handoff_input_guardrails else None
        subject = handed or _handed_message(run)
        is_as_sent = subject == state.run.input.input
        passed = [result.guardrail for result in run.verdicts.input if is_as_sent]
        guards = [(agent, each) for each in agent.input_guardrails if each not in passed]
        await check_input(run, guards, subject)
    if state.run.handed and state.run.handed.awaits_check:
        await run.record(HandoffAccepted())


def _refuse_server_history(run: Run) -> None:
    """The provider has had the message by now, and has a history that no guardrail can read."""
    server, wants_all = run.state.run.input.server, run.config.run_handoff_input_guardrails
    if server and (server.conversation_id or (wants_all and server.previous_response_id)):
        raise UserError(
            f"The input guardrails of {run.agent.name} can neither read nor change the full input "
            "history, as the provider holds it. Use a session in place of previous_response_id or "
            "conversation_id, or set RunConfig(run_handoff_input_guardrails=False)."
        )


def _handed_message(run: Run) -> str | Sequence[Item]:
    """The run's input, or what a filter has made of it."""
    state = run.state
    given, items = state.run.input.input, [*state.run.input_items]
    if state.run.steered:
        given = (*items, *(item for each in state.run.steered for item in items_in(each.input)))
        items = list(given)
    if state.view.lineage is state.run.before.view.lineage:
        return given
    count = sum(map(is_from_user, items)) or 1
    said = [item for item in state.view.items if is_from_user(item)][-count:]
    match said:
        case [Message(content=str(text))] if isinstance(given, str):
            return text
    return said


async def rule_on_output(run: Run, output: Any, *, own: bool, shared: bool) -> Ruling:
    """Apply the agent's own guardrails, the run's, or both."""
    results: list[OutputGuardrailResult] = []
    try:
        tripped = await _first_to_trip(_output_checks(run, output, own, shared), results)
    finally:
        run.verdicts.output += results
    masks = _masks(results)
    if masks and not tripped and not _can_be_masked(run, output, masks):
        tripped = next(each for each in results if _masks([each]))
    return Ruling(OutputGuardrailTripwireTriggered(tripped) if tripped else None, masks)


def _can_be_masked(run: Run, output: Any, masks: Masks) -> bool:
    """Not if it would then no longer fit its type, as when a number is masked."""
    schema = output_schema_of(run.agent.output_type)
    try:
        if schema and not isinstance(output, str):
            schema.validate_json(json.dumps(masked_data(to_plain(output), masks)))
    except (ModelBehaviorError, ValueError):
        return False
    return True


async def check_output(run: Run, output: Any, *, own: bool, shared: bool) -> Masks:
    """Gives what has to be masked in it."""
    if run.passed_output:
        run.passed_output = None
        return {}
    ruling = await rule_on_output(run, output, own=own, shared=shared)
    if ruling.trip:
        await run.record(redaction.of_output(run, output, None), blocked_by(ruling.trip))
        raise ruling.trip
    return ruling.masks


async def as_passed(run: Run, said: Message) -> Item | None:
    """Words on the way to an output, as they may be said. If None, the run goes on without."""
    if (await run.offer()).output:
        return None  # The guardrails are written for the output's type.
    own, results = output_schema_of(run.agent.output_type) is None, list[OutputGuardrailResult]()
    try:
        if await _first_to_trip(_output_checks(run, said.text, own, True), results):
            return None
    except (StoreError, FailedTest):
        raise
    except Exception:  # The run's may be written for the type that another agent gives.
        logger.debug("A guardrail could not check what was said on the way.", exc_info=True)
        return None
    return masked_item(said, masks) if (masks := _masks(results)) else said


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
            tripped = None
            for task in sorted(done, key=tasks.index):
                if tripped and (task.cancelled() or task.exception() is not None):
                    continue
                results.append(result := task.result())
                tripped = tripped or (result if result.output.tripwire_triggered else None)
            if tripped:
                return tripped
        return None
    finally:
        await cancel_and_wait(*tasks)
