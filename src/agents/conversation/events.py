"""What people are shown of a log. Reasoning and providers' own fields are left out."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, TypeAlias

from agents._core.util import Json
from agents.conversation.runs import cancellation
from agents.engine import records as r
from agents.engine.decisions import awaiting_approval, in_doubt
from agents.engine.deferral import deferred_calls
from agents.engine.records import Record, innermost
from agents.engine.records.fields import Entry
from agents.engine.state import State
from agents.engine.steps import next_step
from agents.engine.waits import tell_ending
from agents.exceptions import UnresolvedCall, UserError
from agents.messages import Message, ToolCall, ToolResult, is_from_user, text_of
from agents.stored.records import following
from agents.stored.summary import approvals_of, moment
from agents.stores import DeferredCall, PendingApproval
from agents.usage import Usage

EventType: TypeAlias = Literal[
    "run", "message", "tool_call", "tool_result", "handoff", "approval", "decision", "status",
    "deferred", "question", "note", "taken", "retracted",
    "agent", "text", "restart", "progress", "nested",
]  # fmt: skip
_EARLIER = ""
"""In place of the agent of a call that an earlier run made."""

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


class RunReader:
    """Folds one run's records into events. It does without the runs before."""

    def __init__(self, conversation_id: str, position: int, records: Iterable[Record] = ()) -> None:
        self.state, self.position = State(), position
        self.events: list[Event] = []
        self._id, self._at = conversation_id, 0.0
        self._told: dict[Hashable, tuple[Event, Entry]] = {}
        """Each entry is kept, so that its item's id is not given to another."""

        self._transcript_told, self._was_cancelled = 0, False
        self._asked: dict[str, tuple[str, ToolCall]] = {}
        self._undos: set[str] = set()
        self._reopened: dict[str, str] = {}
        self._status: tuple[str, str | None] | None = None
        self._late_endings: dict[str, Literal["finished", "withdrawn"]] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        if self._was_cancelled:  # Version 1 went on from there with no record of a resume.
            self.state.run.stopped = None
        inner, is_parked = innermost(record), self._is_about_parked_call(record)
        if not is_parked:
            with following(self.position):
                self.state.apply(record)
        elif isinstance(inner, r.ModelReplied | r.ModelUsed):
            self.state.run.usage.add(inner.usage)
        elif isinstance(record, r.Reopened):
            self._reopened[record.call_id] = record.about
            self.state.run.visible.update([record.call_id] if record.is_visible else [])
        elif isinstance(record, r.Withdrawn | r.CallFinished):
            if isinstance(record, r.CallFinished):
                about = self._reopened.get(record.call_id, "")
                tell_ending(self.state, about, record, record.output)
            is_withdrawn = isinstance(record, r.Withdrawn)
            self._late_endings.setdefault(
                record.call_id, "withdrawn" if is_withdrawn else "finished"
            )
        self._was_cancelled = isinstance(inner, r.ApprovalDecided) and inner.cancels
        if self._was_cancelled:
            self.state.run.stopped = cancellation()
        self._at, first = record.at, len(self.events)

        def tell(event: Event) -> Event:
            self.events.append(replace(event, id=f"{self.position}.{len(self.events) - first}"))
            return self.events[-1]

        if isinstance(record, r.Input):
            data = {"run_id": record.run_id, "message_id": record.message_id}
            tell(Event("run", data, None, moment(record.at)))
        for entry in self._late_result(record) if is_parked else self._new_entries(record):
            event = event_of(entry, moment(record.at), self.state.run.visible)
            if event and (is_parked or _key(entry) not in self._told):
                self._told[_key(entry)] = tell(event), entry
        for event in (*self._about_people(record), *self._about_status(record)):
            tell(event)
        self.position += 1

    def entries(self, *, is_latest: bool) -> list[Entry]:
        """What stands of the run: nothing that was blocked, or has yet to be checked."""
        if not is_latest:
            self.state.leave_run()
        turn = self.state.turn
        return [*self.state.transcript, *(turn.entries_without_answer() if turn else ())]

    def transcript(self, *, is_latest: bool) -> list[Event]:
        events = []
        for number, entry in enumerate(self.entries(is_latest=is_latest)):
            if event := event_of(entry, moment(self._at), self.state.run.visible):
                told, _ = self._told.get(_key(entry), (None, None))
                id = told.id if told else f"{self.position - 1}.{len(self.events) + number}"
                events.append(replace(event, id=id, at=(told or event).at))
        late = (event for event, entry in self._told.values() if entry.agent == _EARLIER)
        for extra in (*late, *(event for event in self.events if event.type == "note")):
            place = place_of(extra.id or "")
            events.insert(sum(place_of(each.id or "") < place for each in events), extra)
        return events

    def info(self, *, is_latest: bool, whole: State | None = None) -> RunInfo:
        """`whole` is the state with the calls of earlier runs, of which this knows nothing."""
        shown = (event for event in self.events if event.audience == "everyone")
        return replace(
            run_info(self._id, whole or self.state, moment(self._at), is_latest=is_latest),
            left_waiting=list(self.state.waits),
            late_endings=dict(self._late_endings),
            extras=[
                event
                for event in shown
                if event.type in ("tool_call", "tool_result") or event.data.get("role") == "staff"
            ],
        )

    def _new_entries(self, record: Record) -> Iterator[Entry]:
        transcript, turn = self.state.transcript, self.state.turn
        yield from transcript[self._transcript_told :]
        self._transcript_told = len(transcript)
        if turn and turn.calls and isinstance(record, r.ModelReplied):
            held = {id for id in turn.reply.held if turn.calls[id].role != "tool"}
            # Words beside an attempt at an output are checked along with it.
            yield from () if held else turn.entries_for_callers()
        elif isinstance(record, r.CallFinished) and record.call_id in self._undos:
            yield from self._late_result(record)
        elif turn and isinstance(record, r.CallFinished):
            call = turn.calls[record.call_id]
            yield from [turn.result(call)] if call.role == "tool" and not turn.holds(call) else ()

    def _is_about_parked_call(self, record: Record) -> bool:
        """One from an earlier run, of which this reader knows nothing."""
        id, turn = getattr(record, "call_id", None), self.state.turn
        is_here = id in self.state.waits or (turn and id in turn.calls)
        return id is not None and not is_here

    def _late_result(self, record: Record) -> Iterator[Entry]:
        if isinstance(record, r.CallFinished):
            yield Entry(_EARLIER, ToolResult(record.call_id, record.output))

    def _about_people(self, record: Record) -> Iterator[Event]:
        at, agent = moment(record.at), self.state.agent
        data: Json
        match inner := innermost(record):
            case r.ModelReplied(by, items):
                self._asked |= {i.call_id: (by, i) for i in items if isinstance(i, ToolCall)}
            case r.Dequeued(call) | r.Reissued(call):
                self._asked[call.call_id] = agent, call
            case r.ApprovalRequested(id) if id in self._asked:
                agent, call = self._asked[id]
                data = {"call_id": id, "tool_name": call.name, "arguments": call.arguments}
                yield Event("approval", data, agent, at, audience="staff")
            case r.ApprovalDecided(id, approved, decider):
                data = {"call_id": id, "approved": approved, "message": inner.message}
                data |= {"arguments": inner.arguments, "always": inner.always}
                yield Event("decision", data, decider, at, audience="staff")
            case r.CallDeferred(id, _, None):
                yield Event("deferred", {"call_id": id}, agent, at, audience="staff")
            case r.CallDeferred(id, _, question, schema):
                data = {"call_id": id, "question": question, "answer_schema": schema}
                yield Event("question", data, agent, at)
            case r.UndoAsked(call, _, _, _, asker):
                data = {
                    "call_id": call.call_id,
                    "tool_name": call.name,
                    "arguments": call.arguments,
                }
                self._undos.add(call.call_id)
                yield Event("tool_call", data, asker or agent, at, audience="staff")
            case r.Retracted():
                yield Event("retracted", {"run_id": self.state.run.input.run_id}, None, at)
            case r.Taken(by):
                yield Event("taken", {}, by, at, audience="staff")
            case r.Posted(by, text, True):
                yield Event("note", {"content": text}, by, at, audience="staff")
            case r.HandedBack(giver, text) if text:
                yield Event("note", {"content": text}, giver, at, audience="staff")

    def _about_status(self, record: Record) -> Iterator[Event]:
        status = _standing(self.state)
        if status != self._status:
            self._status = status
            data = {"status": status[0], "error_code": status[1]}
            yield Event("status", data, self.state.agent, moment(record.at))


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
    run, (status, code) = state.run, _standing(state)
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


def _standing(state: State) -> tuple[RunStatus, str | None]:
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


def _key(entry: Entry) -> Hashable:
    item = entry.item
    return (item.kind, item.call_id) if isinstance(item, ToolCall | ToolResult) else id(item)
