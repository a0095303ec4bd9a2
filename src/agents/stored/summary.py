"""Where a conversation stands, in the terms that a store lists it by."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from agents._core.util import Json
from agents.engine.decisions import awaiting_approval
from agents.engine.deferral import deferred_calls
from agents.engine.records import Owned
from agents.engine.state import State
from agents.engine.steps import HandOff, Reopen, RunCalls, next_step
from agents.engine.waits import ready_wait
from agents.messages import Message, is_from_user
from agents.stores.summary import PendingApproval, Status, Summary

_TITLE_CHARS = 200


def summary_of(conversation_id: str, state: State, *, is_under_way: bool) -> Summary:
    """`is_under_way` says that the writer is running the agents, so a host must finish for it."""
    stopped, custody, owned = state.run.stopped, state.custody, state.owned or Owned(None)
    approvals, deferred = (
        approvals_of(conversation_id, state),
        deferred_calls(conversation_id, state),
    )
    due = [moment(state.run.input.at)] if inbox_is_due(state) else []
    if stopped:
        if stopped.retry_at is not None:
            due.append(moment(stopped.retry_at))
        elif not state.aside:
            due += deadlines_of(state)
    elif _was_cut_off(state, is_under_way):
        due.append(moment(state.run.input.at))
    else:
        due += deadlines_of(state)
    summary = Summary(
        state.agent,
        status_of(state),
        title_of(state),
        approvals,
        error_code=stopped.code if stopped else None,
        reason=custody.asked.reason if custody else stopped.reason if stopped else None,
        has_open_calls=any(found.call.in_doubt for found in state.open_calls()),
        team=state.run.input.team,
        due_at=min(due, default=None),
        deferred=deferred,
        owner=owned.owner,
        tenant=owned.tenant,
        metadata=owned.metadata,
        queue=custody.asked.queue if custody else None,
        queued_at=moment(custody.asked.at) if custody else None,
        taken_by=custody.taken_by if custody else None,
    )
    if not state.fork:
        return summary
    metadata = {**owned.metadata, "fork_of": state.fork.source}
    unlisted: Json = {"approvals": [], "deferred": [], "has_open_calls": False, "due_at": None}
    return replace(summary, metadata=metadata, queue=None, queued_at=None, **unlisted)


def deadlines_of(state: State) -> list[datetime]:
    """Of the approvals, the deferred calls and the wait for a human, past ones too."""
    return [
        *(each.expires_at for each in approvals_of("", state) if each.expires_at),
        *(each.expires_at for each in deferred_calls("", state) if each.expires_at),
        *([moment(at)] if state.custody and (at := state.custody.expires_at) else []),
    ]


def inbox_is_due(state: State) -> bool:
    stopped = state.run.stopped if state.progress else None
    return bool(state.inbox) and not (stopped and stopped.code == "recovery_failed")


def messages_come_first(state: State) -> bool:
    """A call that has only been approved does not run ahead of what the user has said since."""
    return bool(state.inbox) and not state.run.outcome and _awaits_resume(state)


def _was_cut_off(state: State, is_under_way: bool) -> bool:
    """Or would be, if its writer stopped now."""
    if state.run.outcome:
        return is_under_way and bool(ready_wait(state, may_have_effects=True))
    return bool(next_step(state)) and (is_under_way or not _awaits_resume(state))


def _awaits_resume(state: State) -> bool:
    """Whether all that there is to do comes of decisions, and none of it was cut off."""
    if isinstance(step := next_step(state), Reopen):
        return True
    calls = (
        step.calls
        if isinstance(step, RunCalls)
        else [step.call]
        if isinstance(step, HandOff)
        else []
    )
    return bool(calls) and all(
        c.decisions_inside or c.given or (c.decision and not c.started) for c in calls
    )


def status_of(state: State) -> Status:
    if not state.progress:
        return "idle"
    if state.custody:
        return "with_human"
    if state.run.stopped:
        return state.run.stopped.status
    if next_step(state) or state.inbox or ready_wait(state, may_have_effects=True):
        return "running"
    return "idle" if state.run.outcome and not state.waits else "paused"


def title_of(state: State, length: int | None = None) -> str:
    """The start of the user's first message, if it is within that length of the transcript."""
    if state.skipped.title:
        return state.skipped.title
    said = (entry.item for entry in islice(state.transcript, length) if is_from_user(entry.item))
    return next((item.text[:_TITLE_CHARS] for item in said if isinstance(item, Message)), "")


def approvals_of(
    conversation_id: str, state: State, *, parked: bool = True
) -> list[PendingApproval]:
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
        for found in awaiting_approval(state, parked=parked)
        if (asked := found.call.approval)
    ]


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)
