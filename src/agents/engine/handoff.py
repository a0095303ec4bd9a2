"""The step that moves the conversation to another agent."""

from __future__ import annotations

import json
import time
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from agents._core.masking import Masks, masked_json
from agents._core.schema import InvalidValue
from agents._core.tool_output import to_plain
from agents._core.util import resolved
from agents.agent import Agent
from agents.agent_output import output_schema_of
from agents.engine import admission, redaction
from agents.engine.guardrails import Ruling, check_output, checks_handoffs
from agents.engine.records import (
    CallFinished,
    Continued,
    Dequeued,
    HandedOff,
    HumanAsked,
    ModelReplied,
    Record,
)
from agents.engine.records.fields import Entry, Filtered
from agents.engine.requirements import NOT_ALLOWED, stand_in_for
from agents.engine.run import Run
from agents.engine.run_items import as_entry, as_run_item
from agents.engine.staff import direction
from agents.engine.summaries import summarise
from agents.engine.turn import Call, Turn
from agents.exceptions import HandoffLoopError, UserError
from agents.handoffs import Handoff, HandoffInputData, HandoffInputFilter, handoff, handoffs_of
from agents.history import with_unique_id
from agents.items import as_input_items
from agents.messages import Message, ToolCall, arguments_value, from_input
from agents.models.ban import FailedTest
from agents.tool import default_tool_error_function
from agents.tracing import handoff_span
from agents.usage import Usage

_MAX_BOUNCES = 3
_IGNORED = "Multiple handoffs detected, ignoring this one."
_OVERRULED = "Not taken: a tool has chosen the agent who goes on."
_MASKED = "Not taken as it was: a guardrail has masked it."
_QUEUED = "Queued: this agent takes over once the one before has done its part."


async def hand_off(run: Run, call: Call) -> None:
    assert run.state.turn
    if directed := run.state.turn.directed:
        return await _as_directed(run, call, run.roster.agent(directed.target))
    route = (await run.offer()).handoffs.get(call.name)
    if route is None:
        admission.keep_if_approved(run, call)
        return await admission.refuse_unknown(run, call)
    try:
        payload = admission.parsed(call, route._validate) if _takes_payload(route) else {}
    except InvalidValue as error:
        admission.keep_if_approved(run, call, error)
        problem = default_tool_error_function(run.context, error)
        return await run.record(CallFinished(call.id, "invalid", problem))
    if not route._is_way_back and (cycle := _cycle(run, route)):
        return await _refuse_bounce(run, call, cycle)
    if route.agent and not await stand_in_for(run, route.agent):
        return await run.record(CallFinished(call.id, "blocked", NOT_ALLOWED))
    if route._is_way_back:
        is_typed = output_schema_of(run.agent.output_type) is not None
        output = payload if is_typed else _plain(payload)
        if masks := await check_output(run, output, own=True, shared=False):
            await _return_masked(run, call, output, masks)
            return None
    if await admission.is_approved(run, call, route.needs_approval, payload):
        with handoff_span(from_agent=run.agent.name, to_agent=route.agent_name):
            if target := await _target(run, call, route):
                await _move(run, call, route, target, payload)
    return None


async def _return_masked(run: Run, call: Call, output: Any, masks: Masks) -> None:
    """The call is made again in its masked form, in place of the model's."""
    assert run.state.turn
    again = with_unique_id(
        ToolCall("", call.name, masked_json(call.arguments, masks)), run.state.call_ids
    )
    dropped = [CallFinished(each.id, "ignored", _MASKED) for each in run.state.turn.unfinished()]
    held = (again.call_id,)
    reply = ModelReplied(
        run.state.agent, (again,), Usage(), {again.call_id: "handoff"}, is_guarded=True, held=held
    )
    closing = [Continued()] if run.state.turn.reply.needs_review else []
    await run.record(redaction.of_output(run, output, masks), *dropped, *closing)
    await run.record(reply)
    run.passed_output = Ruling(None, {})


async def redirect(run: Run) -> None:
    """A tool's choice comes before any handoff or output that the model gave beside the call."""
    state = run.state
    assert state.run.next_agent
    target, tool = state.run.next_agent
    calls = state.turn.unfinished() if state.turn else []
    records: list[Record] = [CallFinished(call.id, "ignored", _OVERRULED) for call in calls]
    if state.turn and state.turn.reply.needs_review:
        records.append(Continued())
    await run.record(*records, direction(state, target, f"tool {tool}"))


async def _as_directed(run: Run, call: Call, target: Agent[Any]) -> None:
    """Nobody is asked, but the target sees no more than the agent's own handoff would show it."""
    own = next((route for route in handoffs_of(run.agent) if route.agent is target), None)
    route = handoff(target, input_filter=own.input_filter if own else None)
    with handoff_span(from_agent=run.agent.name, to_agent=target.name):
        await _move(run, call, route, target, {})


async def serve_queue(run: Run, queued: ToolCall) -> None:
    again = ToolCall("", queued.name, queued.arguments)
    await run.record(Dequeued(with_unique_id(again, run.state.call_ids)))


def asking_human(run: Run) -> HumanAsked:
    state, human = run.state, run.agent
    if run.outer:
        raise UserError(
            f"{human.name} is a Human, who can take over a conversation but not a run inside a "
            "tool or a pattern. Hand off to them from the agent that calls it."
        )
    reason, source = "", run.entry.name
    if state.handoffs and (last := state.handoffs[-1]).record.target == state.agent:
        given = arguments_value(last.call.arguments)
        fields = {k: v for k, v in given.items() if v} if isinstance(given, dict) else {}
        reason = str(fields["reason"] if fields.keys() == {"reason"} else last.call.arguments)
        reason, source = reason if fields else last.request, last.record.source
    timeout = getattr(human, "timeout", None)
    return HumanAsked(human.name, reason, source, timeout and time.time() + timeout)


def _takes_payload(route: Handoff[Any, Any]) -> bool:
    return bool(route._validate or route.input_json_schema.get("properties"))


def _cycle(run: Run, route: Handoff[Any, Any]) -> list[str]:
    """The agents that the request has been round, if this handoff would start it round again."""
    if run.config.allow_handoff_loops:
        return []
    made = run.state.run.idle_handoffs
    edge = (run.state.agent, run.roster.key(route.agent) if route.agent else route.agent_name)
    return [edge[0], *(target for _, target in made[made.index(edge) :])] if edge in made else []


async def _refuse_bounce(run: Run, call: Call, cycle: list[str]) -> None:
    why = (
        f"Handoff refused: this request has already gone {' -> '.join(cycle)} and nothing was done "
        "about it. Deal with it yourself, or ask the user for what you need."
    )
    await run.record(CallFinished(call.id, "bounced", why))
    if run.state.run.bounces >= _MAX_BOUNCES:
        raise HandoffLoopError(cycle)


async def _target(run: Run, call: Call, route: Handoff[Any, Any]) -> Agent[Any] | None:
    try:
        target = await resolved(route.on_invoke_handoff(run.context, call.arguments))
    except Exception as error:
        if not route.failure_error_function or isinstance(error, FailedTest):
            raise
        problem = await resolved(route.failure_error_function(run.context, error))
        await run.record(CallFinished(call.id, "failed", str(problem)))
        return None
    if not isinstance(target, Agent):
        raise UserError(f"Handoff {route.tool_name} gave {target!r:.100}, which is not an Agent.")
    return target


async def _move(
    run: Run, call: Call, route: Handoff[Any, Any], target: Agent[Any], payload: Any
) -> None:
    source, state, is_return = run.agent, run.state, route._is_way_back
    if run.hooks is not None:
        await resolved(
            run.hooks.on_handoff(context=run.context, from_agent=source, to_agent=target)
        )
    if source.hooks is not None:
        await resolved(source.hooks.on_handoff(run.context, agent=target, source=source))
    said = {"assistant": target.name}
    if is_return:
        said |= {"returned_from": source.name, "result": _plain(payload)}
    mode: Literal["transfer", "returning", "return"]
    mode = "return" if is_return else "returning" if route.returns else "transfer"
    key = state.frames[-1].caller.agent if is_return else run.roster.key(target)
    moved = HandedOff(
        call.id,
        state.agent,
        key,
        json.dumps(said, ensure_ascii=False),
        mode,
        awaits_check=checks_handoffs(run, target),
        target_mark=run.roster.mark(source, target),
        to_human=target.turns_taken_by == "human",
    )
    assert state.turn
    others = _others(state.turn, call, may_queue=source.queue_handoffs and not is_return)
    edit = route.input_filter or run.config.handoff_input_filter
    if edit and not is_return:
        this_turn = state.turn.with_results(others).entries(moved)
        moved = replace(moved, filtered=await _filtered(run, edit, this_turn))
    await run.record(*others, moved)


def _plain(result: Any) -> Any:
    data = to_plain(result)
    return data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data


def _others(turn: Turn, winner: Call, may_queue: bool) -> list[CallFinished]:
    """Results for the reply's other handoffs."""
    seen = {(winner.name, winner.asked.arguments)}
    results = []
    for call in turn.unfinished("handoff"):
        if call is winner:
            continue
        if may_queue and (call.name, call.arguments) not in seen:
            seen.add((call.name, call.arguments))
            results.append(CallFinished(call.id, "queued", _QUEUED))
        else:
            results.append(CallFinished(call.id, "ignored", _IGNORED))
    return results


async def _filtered(run: Run, edit: HandoffInputFilter, this_turn: list[Entry]) -> Filtered:
    state, roster = run.state, run.roster
    if state.run.input.server:
        raise UserError(
            "A handoff filter cannot hide a history that the provider holds. Use a session in "
            "place of previous_response_id or conversation_id."
        )
    view = state.view.without(state.run.drafts)
    given, before = state.run.input.input, view.input
    is_bare_text = isinstance(given, str) and before == [Message("user", given)]
    data = HandoffInputData(
        input_history=str(given) if is_bare_text else tuple(as_input_items(before)),
        pre_handoff_items=tuple(as_run_item(entry, roster) for entry in view.produced),
        new_items=tuple(as_run_item(entry, roster) for entry in this_turn),
        run_context=run.context,
        _summarise=partial(summarise, run),
        _is_directed=bool(run.state.turn and run.state.turn.directed),
    )
    edited = await resolved(edit(data))
    if not isinstance(edited, HandoffInputData):
        raise UserError(
            "A handoff's input_filter must return a HandoffInputData: use data.clone()."
        )
    shown = edited.new_items if edited.input_items is None else edited.input_items
    return Filtered(
        input=tuple(from_input(edited.input_history)),
        shown=tuple(as_entry(item, roster) for item in (*edited.pre_handoff_items, *shown)),
        kept=tuple(as_entry(item, roster) for item in edited.new_items),
    )
