"""The step that asks the model. On a run's first turn, the input guardrails run beside it."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from operator import is_

from agents._util import cancel_and_wait, resolved
from agents.engine import capabilities
from agents.engine.budgets import check_before_model_call
from agents.engine.finish import handled
from agents.engine.guardrails import Guard, check_input, input_guards
from agents.engine.model_call import call_model, model_of
from agents.engine.records import CallFinished, InputAccepted, ModelReplied, ModelUsed, Record
from agents.engine.request import make_request
from agents.engine.run import Run
from agents.engine.summaries import shorten_history
from agents.exceptions import (
    AgentsException,
    IncompleteReplyError,
    MaxTurnsExceeded,
    ModelRefusalError,
)
from agents.history import with_unique_id
from agents.hosted_tools import HostedTool
from agents.items import as_input_items
from agents.messages import Message, ToolCall, assistant_text, refusal_in
from agents.models.events import replayed
from agents.models.interface import ModelReply

_CUT = "Not run: your reply hit the token limit in the middle of this call. Try a shorter one."


async def ask_model(run: Run) -> None:
    progress = run.state.run
    try:
        _check_limits(run)
    except AgentsException as error:
        if not progress.accepted:  # So that the message is kept, and a handler sees it checked.
            await _accept(run, input_guards(run))
        if not (isinstance(error, MaxTurnsExceeded) and await handled(run, "max_turns", error)):
            raise
    else:
        await _take(run, await (_ask(run) if progress.accepted else _ask_while_checking(run)))


def _check_limits(run: Run) -> None:
    if run.max_turns is not None and len(run.state.run.replies) >= run.max_turns:
        raise MaxTurnsExceeded(
            f"Max turns ({run.max_turns}) exceeded. Pass a larger max_turns, or None for no limit."
        )
    check_before_model_call(run)


async def _ask_while_checking(run: Run) -> ModelReply:
    guards = input_guards(run)
    may_overlap = bool(guards) and not _asking_has_effects(run) and not _checks_target(run)
    overlapping = [guard for guard in guards if may_overlap and guard[1].run_in_parallel]
    first = [guard for guard in guards if not (may_overlap and guard[1].run_in_parallel)]
    if not overlapping:
        await _accept(run, first)
        return await _ask(run)
    await _check(run, first)
    passed = asyncio.Event()
    asking = asyncio.create_task(_ask(run, passed))
    try:
        await _accept(run, overlapping)
        passed.set()
        return await asking
    finally:
        await cancel_and_wait(asking)
        if not passed.is_set() and not asking.cancelled() and not asking.exception():
            await run.record(_cost(run, asking.result()))


def _cost(run: Run, reply: ModelReply) -> ModelUsed:
    return ModelUsed(run.state.agent, reply.usage, reply.model, reply.provider)


def _checks_target(run: Run) -> bool:
    return run.config.run_handoff_input_guardrails and run.state.is_handed_to


def _asking_has_effects(run: Run) -> bool:
    """It does if the provider keeps the conversation or runs tools, or the agent is remote."""
    agent = run.agent
    is_hosted = any(isinstance(tool, HostedTool) for tool in agent.tools)
    return bool(run.state.run.input.server) or is_hosted or agent._keeps_own_model


async def _check(run: Run, guards: list[Guard]) -> None:
    if guards:
        given = run.state.run.input.input
        await check_input(run, guards, given if isinstance(given, str) else as_input_items(given))


async def _accept(run: Run, guards: list[Guard]) -> None:
    await _check(run, guards)
    await run.record(InputAccepted())


async def _ask(run: Run, input_passed: asyncio.Event | None = None) -> ModelReply:
    agent, state = run.agent, run.state
    if state.is_fresh:
        if run.hooks:
            await resolved(run.hooks.on_agent_start(run.hook_context(), agent))
        if agent.hooks:
            await resolved(agent.hooks.on_start(run.hook_context(), agent))
    await shorten_history(run, input_passed)
    request = await make_request(run)
    if _checks_target(run):
        guards = [(agent, guardrail) for guardrail in agent.input_guardrails]
        seen = state.view.history() if state.run.input.server else request.history
        await check_input(run, guards, as_input_items(seen))
    for hooks in run.llm_hooks:
        items = as_input_items(request.history)
        await resolved(hooks.on_llm_start(run.context, agent, request.instructions, items))
    if run.events:
        run.events.drop_held()
    events = run.events if run.events and not capabilities.rewrites_replies(run) else None
    return await call_model(run, model_of(run), request, events, input_passed)


async def _take(run: Run, reply: ModelReply) -> None:
    """Record the reply, or if it is of no use, what it cost."""
    agent = run.agent
    records: list[Record] = [_cost(run, reply)]
    try:
        reply = await capabilities.on_reply(run, reply)
        if not (error := _fault_in(reply)):
            reply, answered = await capabilities.on_calls(run, _with_usable_ids(run, reply))
            records = await _records(run, reply, answered)
        if run.events and capabilities.rewrites_replies(run):
            for part in replayed(reply):
                run.events.relay(part)
    finally:
        await run.record(*records)
    for hooks in reversed(run.llm_hooks):
        await resolved(hooks.on_llm_end(run.context, agent, reply.to_response()))
    if isinstance(error, ModelRefusalError) and await handled(run, "model_refusal", error):
        return
    if error:
        raise error


def _fault_in(reply: ModelReply) -> IncompleteReplyError | ModelRefusalError | None:
    has_calls = any(isinstance(item, ToolCall) for item in reply.items)
    refusal = "".join(refusal_in(i.content) for i in reply.items if isinstance(i, Message))
    if refusal and not has_calls:
        return ModelRefusalError(refusal)
    if reply.finish == "filtered":
        problem = "The provider's content filter stopped the reply."
    elif reply.finish == "length" and not has_calls:
        problem = "The reply hit the token limit. Raise ModelSettings.max_tokens, or ask for less."
    else:
        return None
    return IncompleteReplyError(problem, assistant_text(reply.items))


def _with_usable_ids(run: Run, reply: ModelReply) -> ModelReply:
    """Approvals and idempotency keys go by call id, so none may be empty or used before."""
    taken = run.state.call_ids
    items = [with_unique_id(i, taken) if isinstance(i, ToolCall) else i for i in reply.items]
    return reply if all(map(is_, items, reply.items)) else replace(reply, items=items)


async def _records(run: Run, reply: ModelReply, answered: list[CallFinished]) -> list[Record]:
    offer = await run.offer()
    calls = [item for item in reply.items if isinstance(item, ToolCall)]
    replied = ModelReplied(
        agent=run.state.agent,
        items=tuple(reply.items),
        usage=reply.usage,
        roles={call.call_id: role for call in calls if (role := offer.role_of(call.name))},
        needs_review=run.agent.tool_use_behavior != "run_llm_again"
        or any(offer.is_terminal(call.name) for call in calls),
        model=reply.model,
        provider=reply.provider,
        response_id=reply.response_id,
        request_id=reply.request_id,
        raw_usage=reply.raw_usage,
    )
    if reply.finish == "length" and all(each.call_id != calls[-1].call_id for each in answered):
        # Even if its arguments parse, some may be missing, and defaults would fill their place.
        return [replied, *answered, CallFinished(calls[-1].call_id, "invalid", _CUT)]
    return [replied, *answered]
