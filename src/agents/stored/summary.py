"""Where a conversation stands, in the terms that a store lists it by."""

from __future__ import annotations

from datetime import UTC, datetime

from agents.engine.decisions import awaiting_approval
from agents.engine.state import State
from agents.engine.steps import HandOff, RunCalls, next_step
from agents.messages import Message, is_from_user
from agents.stores.summary import PendingApproval, Status, Summary

_TITLE_CHARS = 200


def summary_of(conversation_id: str, state: State, *, is_under_way: bool) -> Summary:
    """`is_under_way` says that the writer is running the agents, so a host must finish for it."""
    run, status = state.run, status_of(state)
    approvals = approvals_of(conversation_id, state)
    stopped = None if run.outcome else run.stopped
    if stopped:
        due_at = None if stopped.retry_at is None else moment(stopped.retry_at)
    elif status == "running" and (is_under_way or not _awaits_resume(state)):
        due_at = moment(run.input.at)
    else:
        due_at = min((each.expires_at for each in approvals if each.expires_at), default=None)
    return Summary(
        state.agent,
        status,
        title_of(state),
        approvals,
        error_code=stopped.code if stopped else None,
        reason=stopped.reason if stopped else None,
        has_open_calls=any(found.call.in_doubt for found in state.open_calls()),
        team=run.input.team,
        due_at=due_at,
    )


def _awaits_resume(state: State) -> bool:
    """Whether all that there is to do comes of decisions, and none of it was cut off."""
    step = next_step(state)
    calls = (
        step.calls
        if isinstance(step, RunCalls)
        else [step.call]
        if isinstance(step, HandOff)
        else []
    )
    return bool(calls) and all(c.decisions_inside or (c.decision and not c.started) for c in calls)


def status_of(state: State) -> Status:
    if not state.progress or state.run.outcome:
        return "idle"
    if state.run.stopped:
        return state.run.stopped.status
    return "running" if next_step(state) else "paused"


def title_of(state: State) -> str:
    said = (entry.item for entry in state.transcript if is_from_user(entry.item))
    titles = (item.text[:_TITLE_CHARS] for item in said if isinstance(item, Message))
    return state.skipped.title or next(titles, "")


def approvals_of(conversation_id: str, state: State) -> list[PendingApproval]:
    return [
        PendingApproval(
            conversation_id,
            found.call.id,
            found.agent,
            found.call.name,
            found.call.arguments,
            moment(asked.at),
            None if asked.expires_at is None else moment(asked.expires_at),
        )
        for found in awaiting_approval(state)
        if (asked := found.call.approval)
    ]


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)
