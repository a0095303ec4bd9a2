"""The step that asks whoever takes the turn.

The input guardrails come first, or if they ask, beside it.
"""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from operator import is_

from agents._core.hosted_tools import HostedTool
from agents._core.masking import masked_input
from agents._core.util import cancel_and_wait, resolved
from agents.engine import capabilities, redaction
from agents.engine.budgets import check_before_model_call
from agents.engine.finish import handled
from agents.engine.guardrails import (
    Guard,
    as_passed,
    check_handed_input,
    check_input,
    input_guards,
    rule_on_input,
)
from agents.engine.handoff import asking_human
from agents.engine.model_call import call_model, cost_of, model_of
from agents.engine.offer import Offer
from agents.engine.records import (
    CallFinished,
    InputAccepted,
    ModelReplied,
    ModelUsed,
    Queued,
    Record,
    Steered,
    Unqueued,
    Yielded,
)
from agents.engine.request import make_request
from agents.engine.requirements import divert
from agents.engine.run import Run
from agents.engine.run_items import finished_calls
from agents.engine.settings import chosen_model, writes_text
from agents.engine.summaries import shorten_history
from agents.exceptions import (
    AgentsException,
    IncompleteReplyError,
    MaxTurnsExceeded,
    ModelRefusalError,
)
from agents.handoffs import way_back_among
from agents.history import with_unique_id
from agents.items import as_input_items
from agents.messages import Item, Message, ToolCall, arguments_value, assistant_text, refusal_in
from agents.models.events import replayed
from agents.models.interface import ModelReply

_CUT = "Not run: your reply hit the token limit in the middle of this call. Try a shorter one."


async def take_turn(run: Run) -> None:
    progress = run.state.run
    if progress.handed:
        await check_handed_input(run)
    if await _is_for_another(run):
        return
    try:
        if run.has_messages:
            _check_limits(run)
    except AgentsException as error:
        if not progress.accepted:  # So that the message is kept, and a handler sees it checked.
            await _accept(run, input_guards(run, run.agent))
        if not (isinstance(error, MaxTurnsExceeded) and await handled(run, "max_turns", error)):
            raise
    else:
        await _take(run, await (_ask(run) if progress.accepted else _ask_while_checking(run)))


async def _is_for_another(run: Run) -> bool:
    """See to whatever comes before the agent's turn. True if the next step must be chosen again."""
    state, agent = run.state, run.agent
    is_under_way = (
        agent.turns_taken_by == "code" and not state.is_fresh
    )  # It cannot be taken up later.
    is_humans = (state.custody and not is_under_way) or agent.turns_taken_by == "human"
    steering = [each for each in state.inbox.values() if each.steers]
    if not state.run.accepted and (is_humans or agent.requires or state.waits or steering):
        await _accept(run, input_guards(run, agent))
    elif agent.turns_taken_by == "human" and not state.custody and await divert(run):
        pass
    elif is_humans:
        await run.record(*([] if state.custody else [asking_human(run)]), Yielded(to_human=True))
    elif state.run.input.is_automatic and not _can_speak_unasked(run):
        await run.record(Yielded())
    elif steering and agent.turns_taken_by == "model":
        await _steer(run, steering[0])
    else:
        return bool(agent.requires) and await divert(run)
    return True


async def _steer(run: Run, queued: Queued) -> None:
    id, ruling = (
        queued.message_id,
        await rule_on_input(run, input_guards(run, run.agent), queued.input),
    )
    if ruling.trip:
        await run.record(*redaction.of_queued(run, id, None), Unqueued(id))
    elif not run.take_context_of(queued):
        await run.record(replace(queued, steers=False))
    else:
        redacted = redaction.of_queued(run, id, ruling.masks) if ruling.masks else []
        await run.record(*redacted, Steered(id, masked_input(queued.input, ruling.masks)))


def _can_speak_unasked(run: Run) -> bool:
    """Code, remote agents and routers would take the user's last message for a new one."""
    if run.state.run.replies:
        return True
    return (
        not run.state.run.input.is_silent
        and run.agent.turns_taken_by == "model"
        and writes_text(chosen_model(run.config, run.agent))
    )


def _check_limits(run: Run) -> None:
    if run.max_turns is not None and len(run.state.run.replies) >= run.max_turns:
        raise MaxTurnsExceeded(
            f"Max turns ({run.max_turns}) exceeded. Pass a larger max_turns, or None for no limit."
        )
    check_before_model_call(run)


async def _ask_while_checking(run: Run) -> ModelReply:
    guards = input_guards(run, run.agent)
    may_overlap = bool(guards) and not _asking_has_effects(run)
    overlapping = [guard for guard in guards if may_overlap and guard[1].run_in_parallel]
    first = [guard for guard in guards if not (may_overlap and guard[1].run_in_parallel)]
    if not overlapping:
        await _accept(run, first)
        return await _ask(run)
    await check_input(run, first, run.state.run.input.input)
    passed = asyncio.Event()
    asking = asyncio.create_task(_ask(run, passed))
    try:
        await _accept(run, overlapping)
        passed.set()
        return await asking
    finally:
        await cancel_and_wait(asking)
        if not passed.is_set() and not asking.cancelled() and not asking.exception():
            await run.record(cost_of(run, asking.result()))


def _asking_has_effects(run: Run) -> bool:
    """It does if the provider keeps the conversation or runs tools, or the agent is remote."""
    agent = run.agent
    is_hosted = any(isinstance(tool, HostedTool) for tool in agent.tools)
    return bool(run.state.run.input.server) or is_hosted or agent.turns_taken_by != "model"


async def _accept(run: Run, guards: list[Guard]) -> None:
    await check_input(run, guards, run.state.run.input.input)
    await run.record(InputAccepted())


async def _ask(run: Run, input_passed: asyncio.Event | None = None) -> ModelReply:
    agent, state = run.agent, run.state
    if state.is_fresh and run.has_messages:
        if run.hooks is not None:
            await resolved(run.hooks.on_agent_start(run.hook_context(), agent))
        if agent.hooks is not None:
            await resolved(agent.hooks.on_start(run.hook_context(), agent))
    await capabilities.on_start(run)
    if run.events:
        run.events.begin_reply()
    return await (
        _ask_code(run) if agent.turns_taken_by == "code" else _ask_model(run, input_passed)
    )


async def _ask_code(run: Run) -> ModelReply:
    """Code is sent no request, so nothing that watches or edits requests applies."""
    state = run.state
    if state.is_fresh:
        await shorten_history(run, None, keeps_message=True)
    calls = [] if state.is_fresh or not state.latest_turn else state.latest_turn.calls.values()
    last = next(iter(finished_calls((state.agent, call) for call in calls)), None)
    way_back = way_back_among((await run.offer(renew=True)).handoffs.values())
    reply = ModelReply([run.agent._next_move(last, way_back.tool_name if way_back else None)])
    if run.events:
        run.events.restate(replayed(reply), is_new=True)
    return reply


async def _ask_model(run: Run, input_passed: asyncio.Event | None) -> ModelReply:
    agent, run.passed_output = run.agent, None
    await shorten_history(run, input_passed)
    request = await make_request(run)
    for hooks in run.hooks_for(agent):
        items = as_input_items(request.history)
        await resolved(hooks.on_llm_start(run.context, agent, request.instructions, items))
    events = run.events if run.events and not capabilities.rewrites_replies(run) else None
    return await call_model(run, model_of(run), request, events, input_passed)


async def _take(run: Run, reply: ModelReply) -> None:
    """Record the reply, or if it is of no use, what it cost."""
    agent, is_restated = run.agent, False
    records: list[Record] = [cost := cost_of(run, reply)]
    try:
        reply = await capabilities.on_reply(run, reply)
        if not (error := _fault_in(reply)):
            reply, answered = await capabilities.on_calls(run, _with_usable_ids(run, reply))
            reply = await _screened(run, said := reply)
            kept = await capabilities.words_for_history(run, reply)
            records = await _records(run, kept, cost, answered)
            is_restated = reply is not said
        if run.events and (capabilities.rewrites_replies(run) or is_restated):
            run.events.restate(replayed(reply), is_new=capabilities.rewrites_replies(run))
    finally:
        await run.record(*records)
    for hooks in reversed(run.hooks_for(agent) if agent.turns_taken_by != "code" else []):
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
    items = [with_unique_id(i, taken) if isinstance(i, ToolCall) else i for i in _once(reply)]
    is_same = len(items) == len(reply.items) and all(map(is_, items, reply.items))
    return reply if is_same else replace(reply, items=items)


def _once(reply: ModelReply) -> list[Item]:
    """Some servers send a call twice. One with an id of its own is another call, however alike."""
    sent: dict[tuple[str, str], list[str]] = {}
    items = []
    for item in reply.items:
        if isinstance(item, ToolCall) and item.call_id:
            earlier = sent.setdefault((item.call_id, item.name), [])
            if earlier and arguments_value(item.arguments) in map(arguments_value, earlier):
                continue
            earlier.append(item.arguments)
        items.append(item)
    return items


async def _screened(run: Run, reply: ModelReply) -> ModelReply:
    """With only what the output guardrails pass of what is said on the way to the output."""
    if not run.is_guarded:
        return reply
    said = [item for item in reply.items if isinstance(item, Message)]
    if not any(isinstance(item, ToolCall) for item in reply.items):
        del said[-1:]  # That is the output.
    passed = {id(each): await as_passed(run, each) for each in said if each.text.strip()}
    items = [kept for item in reply.items if (kept := passed.get(id(item), item))]
    return reply if items == list(reply.items) else replace(reply, items=items)


def _may_give_output(run: Run, offer: Offer, call: ToolCall) -> bool:
    if route := offer.handoffs.get(call.name):
        return route._is_way_back
    if call.name == offer.output_tool or offer.is_terminal(call.name):
        return True
    behavior = run.agent.tool_use_behavior
    if isinstance(behavior, Mapping):
        return call.name in behavior["stop_at_tool_names"]
    return behavior != "run_llm_again"


async def _records(
    run: Run, reply: ModelReply, cost: ModelUsed, answered: list[CallFinished]
) -> list[Record]:
    """`cost` is as the reply came, before any capability or guardrail had it."""
    offer = await run.offer()
    calls = [item for item in reply.items if isinstance(item, ToolCall)]
    replied = ModelReplied(
        at=cost.at,
        seconds=cost.seconds,
        agent=run.state.agent,
        items=tuple(reply.items),
        usage=reply.usage,
        roles={call.call_id: role for call in calls if (role := offer.role_of(call.name))},
        needs_review=run.agent.tool_use_behavior != "run_llm_again"
        or any(offer.is_terminal(call.name) for call in calls),
        model=reply.model or cost.model,
        provider=reply.provider,
        response_id=reply.response_id,
        request_id=reply.request_id,
        raw_usage=reply.raw_usage,
        visible=tuple(
            c.call_id for c in calls if (t := offer.functions.get(c.name)) and t.visible_to_user
        ),
        in_order=offer.settings.parallel_tool_calls is False,
        is_guarded=(is_guarded := run.is_guarded),
        held=tuple(c.call_id for c in calls if is_guarded and _may_give_output(run, offer, c)),
    )
    if reply.finish == "length" and all(each.call_id != calls[-1].call_id for each in answered):
        # Even if its arguments parse, some may be missing, and defaults would fill their place.
        return [replied, *answered, CallFinished(calls[-1].call_id, "invalid", _CUT)]
    return [replied, *answered]
