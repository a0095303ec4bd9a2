"""What people are shown of a log. Reasoning and providers' own fields are left out."""

from __future__ import annotations

from collections.abc import Container
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

from agents._core.util import Json
from agents.engine import records as r
from agents.engine.decisions import awaiting_approval, in_doubt
from agents.engine.deferral import deferred_calls
from agents.engine.records.fields import Entry
from agents.engine.state import State
from agents.engine.steps import next_step
from agents.exceptions import UnresolvedCall, UserError
from agents.messages import Message, ToolCall, ToolResult, is_from_user, text_of
from agents.stored.summary import approvals_of
from agents.stores import DeferredCall, PendingApproval
from agents.usage import Usage

EventType: TypeAlias = Literal[
    "run", "message", "tool_call", "tool_result", "handoff", "approval", "decision", "status",
    "deferred", "question", "note", "taken", "retracted",
    "agent", "text", "restart", "progress", "nested",
]  # fmt: skip

RunStatus: TypeAlias = Literal[
    "running", "paused", "completed", "blocked", "failed", "cancelled", "superseded", "with_human"
]


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened in a conversation."""

    type: EventType
    data: Json
    """Plain data, whose fields depend on the type."""

    author: str | None
    """The agent, or the member of staff. None for the user."""

    at: datetime
    id: str | None = None
    """The cursor for `after=` and `before=`. What a `HostedRun` says as it goes has none."""

    audience: Literal["everyone", "staff"] = "everyone"
    """Notes, approvals, and most tools' arguments and results, are not written for the user."""


@dataclass(frozen=True, slots=True)
class ParkedCall:
    """A call that has outlived its run, and what it or the agents inside it wait for."""

    call_id: str
    approvals: list[PendingApproval]
    deferred: list[DeferredCall]
    is_decided: bool
    """An approver has decided, and that has yet to be acted on."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RunInfo:
    """A user's message, and where the work on it stands."""

    id: str
    message_id: str | None
    messages: list[Json]
    """The role and content of each message that was sent, as far as guardrails have left it."""

    is_redacted: bool = False
    """A guardrail has removed or masked some of its text."""

    status: RunStatus
    """It is `superseded` if another message came before it ended."""

    error_code: str | None
    """Why it was blocked, failed or was cancelled."""

    is_latest: bool
    is_recoverable: bool
    """If it was cut off or has failed, with nothing in doubt, a host goes on with it unasked."""

    trace_id: str | None = None
    team: str
    """The name of the entry agent that it was run with. Empty if an earlier release ran it."""

    agent: str
    answer: str | None
    """The final output, as JSON if `is_json`."""

    is_json: bool
    approvals: list[PendingApproval]
    """The calls that wait for a decision, expired ones too."""

    deferred: list[DeferredCall]
    has_waits: bool
    """Some call waits, even if it is one of an earlier run."""

    approval_scopes: dict[str, str]
    """By call id, a key that the calls share for which one `always=True` would hold."""

    approved: list[str]
    """The tool of each call that has been approved, and has not begun."""

    rejected: list[str]
    """Likewise, of each whose rejection the model has yet to be given."""

    open_calls: list[UnresolvedCall]
    """Those that have begun and must not be repeated. With no writer, they are in doubt."""

    usage: Usage
    updated_at: datetime
    parked: list[ParkedCall] = field(default_factory=list)
    """In the latest run, the calls of earlier runs that have yet to end."""

    left_waiting: list[str] = field(default_factory=list)
    """The ids of its own calls that outlived it."""

    late_endings: dict[str, Literal["finished", "withdrawn"]] = field(default_factory=dict)
    """By id, the calls of earlier runs that ended in this one."""

    extras: list[Event] = field(default_factory=list)
    """What the user may see besides the agents' words: staff's messages and visible tools."""


def event_of(entry: Entry, at: datetime, visible: Container[str]) -> Event | None:
    agent, item = entry.agent, entry.item
    shown: Literal["everyone", "staff"]
    shown = "everyone" if getattr(item, "call_id", None) in visible else "staff"
    if entry.posted:
        return Event(
            "message", {"role": "staff", "content": entry.posted.text}, entry.posted.by, at
        )
    if entry.target:
        return Event("handoff", {"source": agent, "target": entry.target}, agent, at)
    match item:
        case Message("assistant"):
            return Event("message", {"role": "assistant", "content": item.text}, agent, at)
        case Message() if is_from_user(item):
            return Event("message", {"role": "user", "content": item.content}, None, at)
        case ToolCall(call_id, name, arguments) if not entry.is_handoff:
            data = {"call_id": call_id, "tool_name": name, "arguments": arguments}
            return Event("tool_call", data, agent, at, audience=shown)
        case ToolResult(call_id, output) if not (
            entry.finished and entry.finished.status == "waiting"
        ):
            data = {"call_id": call_id, "output": text_of(output)}
            return Event("tool_result", data, agent or None, at, audience=shown)
    return None


def run_info(conversation_id: str, state: State, at: datetime, *, is_latest: bool) -> RunInfo:
    run, (status, code) = state.run, status_of_run(state)
    last = run.outcome if isinstance(run.outcome, r.Answered) else None
    texts = (answer.text for answer in run.answers if answer.form == "text")
    calls = [found.call for found in state.open_calls(parked=False)] if is_latest else []
    decided = [(c.name, c.decision.approved) for c in calls if c.decision and not c.started]
    return RunInfo(
        id=run.input.run_id,
        message_id=run.input.message_id,
        messages=[
            {"role": item.role, "content": item.content}
            for item in run.input_items
            if isinstance(item, Message)
        ],
        status="superseded" if status in ("running", "paused") and not is_latest else status,
        error_code=code,
        is_redacted=run.is_redacted,
        trace_id=run.input.trace_id or (run.input.trace or {}).get("id"),
        is_latest=is_latest,
        is_recoverable=is_latest
        and bool(run.input.team)
        and (run.stopped.retry_at is not None if run.stopped else status == "running"),
        team=run.input.team,
        agent=state.agent,
        answer=("\n\n".join(texts) if last.form == "text" else last.text) if last else None,
        is_json=bool(last and last.form != "text"),
        approvals=approvals_of(conversation_id, state, parked=False) if is_latest else [],
        deferred=deferred_calls(conversation_id, state, parked=False) if is_latest else [],
        has_waits=is_latest and any(found.call.is_waiting for found in state.open_calls()),
        approval_scopes={f.call.id: repr(f.standing_key) for f in awaiting_approval(state)},
        approved=[name for name, is_approved in decided if is_approved],
        rejected=[name for name, is_approved in decided if not is_approved],
        open_calls=in_doubt(state) if is_latest else [],
        usage=deepcopy(run.usage),
        updated_at=at,
        parked=_parked_calls(conversation_id, state) if is_latest and state.waits else [],
    )


def _parked_calls(conversation_id: str, state: State) -> list[ParkedCall]:
    inside: dict[str, dict[str, bool]] = {id: {} for id in state.waits}
    for found in state.open_calls():
        call, outermost = found.call, found.path[0][0] if found.path else found.call.id
        inside.get(outermost, {})[call.id] = bool(call.decision and not call.started)
    approvals = approvals_of(conversation_id, state)
    deferred = deferred_calls(conversation_id, state)
    return [
        ParkedCall(
            id,
            [each for each in approvals if each.call_id in calls],
            [each for each in deferred if each.call_id in calls],
            any(calls.values()),
        )
        for id, calls in inside.items()
    ]


def place_of(cursor: str) -> tuple[int, int]:
    """The position of an event's record, and its number among that record's events."""
    position, _, number = cursor.partition(".") if isinstance(cursor, str) else ("", "", "")
    if not all(
        part.isascii() and part.isdecimal() and len(part) < 18 for part in (position, number)
    ):
        raise UserError(f"A cursor is the id of an event, such as '12.0', not {cursor!r:.100}.")
    return int(position), int(number)


def status_of_run(state: State) -> tuple[RunStatus, str | None]:
    run = state.run
    if run.is_retracted:
        return "superseded", None
    if isinstance(run.outcome, r.Blocked):
        return "blocked", f"{run.outcome.stage}_blocked"
    if run.outcome:
        is_humans = isinstance(run.outcome, r.Yielded) and run.outcome.to_human
        return ("with_human" if state.custody or is_humans else "completed"), None
    if run.stopped:
        return run.stopped.status, run.stopped.code
    is_parking = state.waits and state.turn and not state.turn.unfinished()
    return ("running" if next_step(state) and not is_parking else "paused"), None
