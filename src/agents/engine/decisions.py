"""What people decide between steps: approvals, and calls that a crash left in doubt.

Each function gives the records for a decision, and leaves the writing of them to its caller.
"""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from agents._core.arguments import fault_in_edit
from agents._core.resolution import Resolution, Resolve, Resolver
from agents._core.tool_output import MAX_RESULT_CHARS, CallResult, to_plain
from agents._core.util import resolved
from agents.agent import Agent
from agents.engine.deferral import overdue
from agents.engine.deploys import declared
from agents.engine.progress import OpenCall
from agents.engine.records import ApprovalDecided, CallFinished, CallStarted, Record, RetryAllowed
from agents.engine.roster import Roster
from agents.engine.state import State
from agents.engine.turn import Call
from agents.exceptions import (
    ApprovalNotPendingError,
    InvalidEditError,
    NotInDoubtError,
    UnresolvedCall,
    UnresolvedToolCallError,
    UserError,
)

_EXPIRED = "Not run: nobody approved this call in time."
CUT_OFF = "This call was cut off, and was not tried again. It may or may not have taken effect."


def awaiting_approval(state: State, *, parked: bool = True) -> list[OpenCall]:
    return [found for found in state.open_calls(parked=parked) if found.call.awaits_approval]


def has_expired(call: Call) -> bool:
    deadline = call.approval.expires_at if call.approval else None
    return deadline is not None and deadline <= time.time()


def decide(
    state: State, roster: Roster | None, decision: ApprovalDecided, *, may_revise: bool = False
) -> list[Record]:
    """`may_revise` lets a decision replace an earlier one that has not been acted on.

    With no roster, edited arguments are checked only when the call runs.
    """
    decision = well_formed(decision)
    found = next((c for c in state.open_calls() if c.call.id == decision.call_id), None)
    call = found.call if found else None
    if (
        not (found and call and call.approval)
        or call.started
        or call.given
        or (call.decision and not may_revise)
    ):
        waiting = ", ".join(other.call.id for other in awaiting_approval(state)) or "none"
        raise ApprovalNotPendingError(
            f"Call {decision.call_id!r} is not waiting for approval. It may have been decided or "
            f"withdrawn already. Calls that are waiting: {waiting}."
        )
    if decision.approved and not call.decision and has_expired(call):
        raise ApprovalNotPendingError(
            f"The time to approve call {call.id!r} has run out. Resume, and the model is told so."
        )
    if decision.arguments is not None:
        _check_arguments(roster, found, decision.arguments)
    alike = [
        other.addressed(repeated(decision, other.call))
        for other in awaiting_approval(state)
        if decision.always
        and other.call is not call
        and other.standing_key == found.standing_key
        and not has_expired(other.call)
    ]
    return [found.addressed(decision), *alike]


def well_formed(decision: ApprovalDecided) -> ApprovalDecided:
    if hasattr(decision.call_id, "call_id"):
        raise UserError("Give the call's id, as in approve(call.call_id).")
    if not isinstance(decision.by, str | None) or not isinstance(decision.message, str | None):
        raise UserError("Who decided, and the message of a rejection, are strings.")
    if isinstance(text := cast(object, decision.always), str) and text:
        raise UserError(
            f"Whether a decision holds for later calls is True or False, not {text!r:.100}. "
            "Give who decided, or a message, by keyword."
        )
    return replace(decision, always=bool(decision.always))


def repeated(decision: ApprovalDecided, call: Call) -> ApprovalDecided:
    """A standing decision, applied to another call."""
    return ApprovalDecided(call.id, decision.approved, decision.by, decision.message)


def expiries(state: State) -> list[Record]:
    """For the approvals and the deferred calls whose time has run out."""
    return overdue(state) + [
        found.addressed(ApprovalDecided(found.call.id, approved=False, message=_EXPIRED))
        for found in awaiting_approval(state)
        if has_expired(found.call)
    ]


def in_doubt(state: State) -> list[UnresolvedCall]:
    return [
        UnresolvedCall(call.id, call.name, call.arguments, found.agent, found.idempotency_key)
        for found in state.open_calls()
        if (call := found.call).in_doubt
    ]


def as_if_started(state: State) -> list[Record]:
    """For a copy of a run that goes on: it cannot know whether the calls that were next ran."""
    return [
        found.addressed(CallStarted(call.id))
        for found in state.open_calls()
        if (call := found.call).role == "tool" and not (call.started or call.is_waiting)
    ]


def refuse_doubt(state: State) -> None:
    if calls := in_doubt(state):
        raise UnresolvedToolCallError(calls)


def resolutions(state: State, resolve: Resolve) -> list[Record]:
    """`resolve` is one answer for every call in doubt, or answers by call id."""
    doubted = {found.call.id: found for found in state.open_calls() if found.call.in_doubt}
    if isinstance(resolve, Mapping):
        answers = dict(resolve)
    elif isinstance(resolve, CallResult) and len(doubted) > 1:
        raise UserError(f"Several calls are in doubt, so resolve them by id: {', '.join(doubted)}.")
    else:
        _resolution("", resolve)
        answers = dict.fromkeys(doubted, resolve)
    for call_id in answers.keys() - doubted.keys():
        known = ", ".join(doubted) or "none"
        raise NotInDoubtError(f"Call {call_id!r} is not in doubt. Calls that are: {known}.")
    return [doubted[id].addressed(_resolution(id, answer)) for id, answer in answers.items()]


async def looked_up(state: State, find_out: Resolver) -> Resolve:
    """The resolver's answers, for the calls that it has an answer for."""
    answers = {call.call_id: await resolved(find_out(call)) for call in in_doubt(state)}
    return {call_id: answer for call_id, answer in answers.items() if answer is not None}


def withdrawal(calls: list[Call], because: str, rolled_back: Mapping[str, str]) -> list[Record]:
    """Results for calls, when the run is left before they have their own.

    Args:
        rolled_back: By call id, what came of rolling back the transactions in it.
    """
    return [
        CallFinished(call.id, "skipped", why_dropped(call, because) + rolled_back.get(call.id, ""))
        for call in calls
    ]


def withdrawable(state: State) -> list[Call]:
    """The open turn's calls, but for those with something in doubt, which must be resolved."""
    doubted = {f.path[0][0] if f.path else f.call.id for f in state.open_calls() if f.call.in_doubt}
    calls = state.turn.unfinished() if state.turn else []
    return [call for call in calls if call.role != "output" and call.id not in doubted]


def already_done(call: Call) -> str:
    """For a nested agent that did not finish: what its caller must not have done twice."""
    runs = [inner for inner in call.nested.values() if inner.progress]
    calls = [each for inner in runs for _, each in inner.run.calls]
    calls += [found.call for inner in runs for found in inner.open_calls()]
    ran = sorted(call.name for call in calls if call.has_run)  # They finish in no fixed order.
    return f" Before that, the agent had called: {', '.join(ran)}." if ran else ""


def why_dropped(call: Call, because: str) -> str:
    if call.nested:
        return f"The agent was stopped because {because}.{already_done(call)}"
    if call.deferred:
        return f"Its result is no longer waited for, because {because}. What it began still stands."
    if call.started:
        return CUT_OFF
    if call.decision and not call.decision.approved:
        return call.decision.message or "Not run: this call was rejected."
    return f"Not run: {because} {'before it was approved' if call.awaits_approval else 'first'}."


def _resolution(call_id: str, answer: Resolution) -> Record:
    if isinstance(answer, CallResult):
        finished = CallFinished.of(call_id, "ok", answer.value, MAX_RESULT_CHARS)
        return replace(finished, for_undo=json.dumps(to_plain(answer.value)))
    if answer == "retry":
        return RetryAllowed(call_id)
    if answer == "skip":
        return CallFinished(call_id, "skipped", CUT_OFF)
    raise UserError(
        f'A call is resolved with "retry", "skip" or CallResult(its result), not {answer!r:.100}.'
    )


def _check_arguments(roster: Roster | None, found: OpenCall, arguments: str) -> None:
    agent = roster.agent_or_stand_in(found) if roster else Agent(found.agent)
    name = found.call.name
    taker = declared(agent).get(name)
    validate = taker._validate if taker else None
    schema = getattr(taker, "params_json_schema", None) or getattr(taker, "input_json_schema", {})
    if fault := fault_in_edit(validate, schema, arguments, [found.call.asked.arguments]):
        raise InvalidEditError(f"Those arguments do not fit {name}: {fault}")
