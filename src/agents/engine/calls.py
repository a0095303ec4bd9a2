"""Runs the tool calls of one reply: each logged before it starts, and as soon as it finishes."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agents._core.failure import Failure
from agents._core.masking import masked_data
from agents._core.people import Deferred, HandoffTo
from agents._core.schema import InvalidValue
from agents._core.tool_output import to_plain
from agents._core.util import all_to_the_end, logger, resolved
from agents.agent import Agent
from agents.engine import admission, budgets, capabilities, redaction, undo
from agents.engine.decisions import already_done
from agents.engine.deferral import TIMED_OUT, deferring
from agents.engine.guardrails import (
    blocked_by,
    check_tool_input,
    check_tool_output,
    input_guards,
    rule_on_input,
)
from agents.engine.invocation import context_for, outcome_of
from agents.engine.nest import Nest, Rollback
from agents.engine.records import (
    Blocked,
    CallDeferred,
    CallFinished,
    CallStarted,
    CallSuspended,
    RetryAllowed,
)
from agents.engine.replay import must_not_run, replayed
from agents.engine.requirements import NOT_ALLOWED, may_call, stand_in_for
from agents.engine.rollback import give_up, roll_back_call, rolled_back
from agents.engine.run import Run
from agents.engine.turn import WITHHELD, Call
from agents.exceptions import (
    AgentsException,
    OutputGuardrailTripwireTriggered,
    RunCancelledError,
    StoreError,
    ToolError,
    ToolTimeoutError,
    UserError,
)
from agents.items import CallStatus
from agents.messages import Item, Message
from agents.tool import DecoratedTool, FunctionTool, default_tool_error_function
from agents.tool_context import ToolContext
from agents.tracing import SpanError, function_span


async def run_calls(run: Run, calls: list[Call]) -> None:
    offer = await run.offer()
    if run.config.tool_not_found_behavior == "raise_error":
        for unknown in (
            call for call in calls if not (run.state.aside or offer.function_for(call.asked))
        ):
            await admission.refuse_unknown(run, unknown)
    # If one call ends the run, the others still finish: cutting them off would leave them in doubt.
    await all_to_the_end([_run_call(run, call) for call in calls])


async def _run_call(run: Run, call: Call) -> None:
    if call.is_withdrawn:
        return await run.record(*await give_up(run, "it was withdrawn"))
    if call.role == "handoff":  # It was parked, and has been refused or is out of date.
        return await run.record(*await give_up(run, "another agent took the conversation"))
    tool = (
        undo.tool_for(run, call.undoes)
        if call.undoes
        else (await run.offer()).function_for(call.asked)
    )
    if call.given:
        return await _take_given(run, call, tool)
    if not (call.started or call.undoes or await may_call(run)):
        return await run.record(CallFinished(call.id, "blocked", NOT_ALLOWED))
    if tool is None:
        admission.keep_if_approved(run, call)
        await roll_back_call(run, call, rollback := Rollback("its tool is no longer offered"))
        return await admission.refuse_unknown(run, call, rollback.report())
    if earlier := replayed(run, call, tool):
        return await run.record(earlier)
    context = context_for(run, call, tool)
    try:
        is_self_checking = isinstance(tool, DecoratedTool) and not (
            tool.needs_approval or call.approval
        )
        arguments = admission.parsed(call, str if is_self_checking else tool._validate)
    except InvalidValue as error:
        admission.keep_if_approved(run, call, error)
        return await run.record(await _failure(run, call, tool, context, error))
    if not call.started and not await admission.is_approved(
        run, call, tool.needs_approval, arguments, tool._served[0]
    ):
        return None
    if must_not_run(run, call, tool):
        return await run.record(CallDeferred(call.id))
    with function_span(tool.name) as span:
        if span.recording:
            span.span_data.call_id, span.span_data.description = call.id, tool.description
        if span.captures_content:
            span.span_data.input = call.arguments
        nest = context._nest = Nest(run, call)
        nest.is_screened = bool(tool.tool_output_guardrails) or capabilities.edits_results(run)
        try:
            finished = await _execute(run, call, tool, context, nest)
        finally:
            run.root.tools_at_work.discard(nest)
        if finished and finished.status != "ok" and not span.error:
            span.set_error(SpanError(message="The call failed.", data={"type": finished.status}))
        if finished and span.captures_content:
            span.span_data.output = finished.output
    return None


async def _execute(
    run: Run, call: Call, tool: FunctionTool, context: ToolContext[Any], nest: Nest
) -> CallFinished | None:
    agent, decisions_before = run.principal, call.decisions_inside
    if not call.started:
        _check_budgets(run, call)
        if refusal := await check_tool_input(run, call, tool, context):
            await run.record(refusal)
            return refusal
        for hooks in run.hooks_for(agent):
            await resolved(hooks.on_tool_start(context, agent, tool))
    run.check_cancelled()
    run.root.tools_at_work.add(nest)
    if not call.started:
        await _announce(run, call, tool)
    value, error = await outcome_of(tool, context, nest)
    if nest.interruption:
        raise nest.interruption  # The nested runs are whole, and the call stays open for them.
    if nest.is_suspended:
        if call.decisions_inside == decisions_before:  # Or it may be able to go on already.
            await run.record(CallSuspended(call.id))
        return None
    if error and agent.turns_taken_by == "code" and (blocked := _block_behind(nest, error)):
        told = f"A guardrail blocked it.{already_done(call)}{await rolled_back(nest, error)}"
        if isinstance(error, OutputGuardrailTripwireTriggered):
            redacted = redaction.of_output(run, error.guardrail_result.agent_output, None)
        else:
            redacted = redaction.of_input(run, None)
        await run.record(redacted, CallFinished(call.id, "blocked", told), blocked)
        raise error
    finished = await _failure(run, call, tool, context, error) if error else None
    undone = await rolled_back(nest, error) if nest.runs else ""
    if finished and undone and isinstance(finished.output, str):
        finished = replace(finished, output=finished.output + undone)
    if isinstance(value, Deferred):
        await run.record(deferring(call.id, value))
        return None
    return await _finish(run, call, tool, context, value, finished)


async def _take_given(run: Run, call: Call, tool: FunctionTool | None) -> None:
    """It meets the checks that the tool's own result would, and an answer those for a message."""
    assert call.given
    if call.given.value is None:
        return await run.record(CallFinished(call.id, "skipped", TIMED_OUT))
    value = json.loads(call.given.value)
    if call.deferred and call.deferred.question:
        said, root = value if isinstance(value, str) else call.given.value, run.root
        ruling = await rule_on_input(root, input_guards(root, root.agent), said)
        if ruling.trip:
            refusal = CallFinished(call.id, "blocked", "The answer was blocked.")
            return await run.record(redaction.of_answer(run, call.id, redaction.REMOVED), refusal)
        if ruling.masks:
            value = masked_data(value, ruling.masks)
            await run.record(redaction.of_answer(run, call.id, value))
    # The tool may have been switched off since, and its result is no less real.
    declared = (t for t in run.agent.tools if isinstance(t, FunctionTool) and t.name == call.name)
    if tool := tool or next(declared, None):
        try:
            await _finish(run, call, tool, context_for(run, call, tool), value, None)
        finally:
            if call.finished and call.finished.status == "blocked":
                await run.record(redaction.of_answer(run, call.id, redaction.REMOVED))
        return None
    return await run.record(_finished(run, call, "ok", value))


async def _finish(
    run: Run,
    call: Call,
    tool: FunctionTool,
    context: ToolContext[Any],
    value: Any,
    finished: CallFinished | None,
) -> CallFinished:
    """Check and record what the tool returned, or the result that its failure has been given."""
    agent, target = run.principal, None
    if isinstance(value, Agent | HandoffTo) and run.agent.turns_taken_by == "model":
        target, value = (value, None) if isinstance(value, Agent) else (value.agent, value.result)
        if not await stand_in_for(run, target):
            refusal = f"The handoff to {target.name} is not allowed for this user now."
            target, value = None, refusal if value is None else {"result": value, "note": refusal}
        elif value is None:
            value = f"The {target.name} agent takes over."
    may_be_undone = tool.undo and not finished and (run.is_in_transaction or run.keeps_details)
    for_undo = json.dumps(to_plain(value)) if may_be_undone else None
    try:
        if not finished:
            taken = value if call.undoes else await capabilities.on_result(run, context, value)
            finished = _finished(run, call, "ok", taken)
        finished = await check_tool_output(run, tool, context, finished)
        finished = await capabilities.result_for_history(run, finished, is_output=_is_reviewed(run))
    except BaseException:
        await run.record(CallFinished(call.id, "blocked", WITHHELD, for_undo=for_undo))
        raise
    if target and finished.status == "ok":
        finished = replace(finished, hands_to=run.roster.key(target))
    await run.record(replace(finished, for_undo=for_undo) if for_undo else finished)
    for hooks in run.hooks_for(agent):
        await resolved(hooks.on_tool_end(context, agent, tool, finished.returned))
    return finished


def _is_reviewed(run: Run) -> bool:
    """Whether a result of this turn may become the output."""
    turn = run.state.turn
    return run.agent.turns_taken_by == "code" or bool(turn and turn.reply.needs_review)


def _block_behind(nest: Nest, error: Exception) -> Blocked | None:
    """A pattern is blocked with its output, or with its input if that is what a member blocked."""
    if isinstance(error, OutputGuardrailTripwireTriggered):
        return blocked_by(error)
    message = _words(nest.run.state.run.input_items[-1:])
    for member in (run.state.progress for run in nest.runs.values()):
        if member and isinstance(outcome := member.outcome, Blocked) and outcome.stage == "input":
            is_given = (
                message in (words := _words(member.input_items))
                or json.dumps(message, ensure_ascii=False)[1:-1] in words
            )
            if is_given:
                return Blocked("input", outcome.guardrail)
    return None


def _words(items: Iterable[Item]) -> str:
    return "\n".join(item.text for item in items if isinstance(item, Message))


def _check_budgets(run: Run, call: Call) -> None:
    if not call.undoes:
        budgets.check_before_tool_call(run)


async def _announce(run: Run, call: Call, tool: FunctionTool) -> None:
    _check_budgets(run, call)  # Again, as a sibling may have started meanwhile.
    try:
        await run.record(
            CallStarted(
                call.id, bool(tool.idempotent), run.principal._rolls_back, tool._has_effects
            )
        )
    except (asyncio.CancelledError, StoreError):
        with suppress(StoreError):  # It is kept, and saved if the store comes back.
            await run.record(RetryAllowed(call.id))  # It never began, so it is not in doubt.
        raise


async def _failure(
    run: Run, call: Call, tool: FunctionTool, context: ToolContext[Any], error: Exception
) -> CallFinished:
    """The result of a failed call. If the failure ends the run, record that and raise."""
    status: CallStatus = "invalid" if isinstance(error, InvalidValue) else "failed"
    default = default_tool_error_function(context, error)
    cause = Failure.of(error).reason if status == "failed" and run.root.keeps_details else None
    try:
        message = await _explained(run, call, tool, context, error, default)
    except BaseException:
        if not (status == "failed" and tool.idempotent):  # That is left open, to be tried again.
            undone = await rolled_back(context._nest, error) if context._nest else ""
            told = default + already_done(call) + undone
            await run.record(CallFinished(call.id, status, told, cause=cause))
        raise
    finished = replace(_finished(run, call, status, message), cause=cause)
    if isinstance(message, str) and call.nested:
        return replace(finished, output=f"{finished.output}{already_done(call)}")
    return finished


async def _explained(
    run: Run,
    call: Call,
    tool: FunctionTool,
    context: ToolContext[Any],
    error: Exception,
    default: str,
) -> Any:
    explain = tool.failure_error_function
    if isinstance(error, ToolTimeoutError) and error.tool_name == tool.name:
        if tool.timeout_behavior == "raise_exception":
            raise error
        explain = tool.timeout_error_function or _explain_timeout
    if not explain and isinstance(error, AgentsException):
        raise error
    if not explain:
        raise UserError(f"Error running tool {tool.name}: {error}") from error
    if explain is not default_tool_error_function:
        return await resolved(explain(context, error))
    if not isinstance(error, InvalidValue | ToolError | RunCancelledError):
        logger.error("Tool %s failed. The model is told only that.", tool.name, exc_info=error)
    return await run.worded("tool_exception", call, default, error)


def _explain_timeout(context: Any, error: Exception) -> str:
    return f"{error} It may or may not have taken effect."


def _finished(run: Run, call: Call, status: CallStatus, value: Any) -> CallFinished:
    is_for_model = run.principal.turns_taken_by == "model"
    if is_for_model or isinstance(value, str):
        limit = run.config.max_tool_result_chars if is_for_model else None
        return CallFinished.of(call.id, status, value, limit)
    # Code needs the whole result, and the same one after a pause.
    return CallFinished(
        call.id, status, json.dumps(to_plain(value), ensure_ascii=False), True, value
    )
