"""What happened in a stored conversation, step by step. It needs the store, and no agent code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from agents._core.util import Json
from agents.agent import Agent
from agents.engine import records as r
from agents.engine.log import Log
from agents.engine.progress import items_in
from agents.engine.records import Record
from agents.engine.roster import Roster
from agents.engine.sent import SentRequest, request_after
from agents.exceptions import UserError
from agents.messages import Item, Message, ToolCall, assistant_text, is_from_user, text_of
from agents.stored.log import StoredLog
from agents.stored.summary import status_of
from agents.stores import Store
from agents.usage import Usage

__all__ = ["Remark", "SentRequest", "Step", "Turn", "timeline"]

_ENDED = ("ok", "blocked")
_OPEN = ("running", "paused")


@dataclass(slots=True, eq=False)
class Step:
    """A model call, tool call, guardrail, handoff, approval, or run inside a tool."""

    kind: Literal["model", "tool", "guardrail", "handoff", "approval", "run"]
    name: str
    """Of the model, tool or guardrail, of a handoff's target, or of a run's first agent."""

    agent: str
    start: datetime
    status: str
    """`ok`, `running` (or cut off), `paused`, `stopped`, `blocked`, `approved`, `rejected`,
    `withdrawn`, or any other status of a finished call."""

    duration: float | None = None
    """Seconds, or None if it has not ended."""

    details: Json = field(default_factory=dict)
    """Plain data that depends on the kind:

    - `model`: `provider`, and the reply's `text` and `calls`.
    - `tool`: `call_id`, `arguments`, `result`, and where they apply `cause` (its error),
      `given_by` and `retried` (how often).
    - `run`: `input` and `answer`.
    - `handoff`: `call_id`, `arguments`, and `mode` and `filtered` if it took place, or `result`.
    - `approval`: `call_id`, `arguments`, and once decided `by`, `message` and `edited`.
    - `guardrail`: nothing. Its status is `blocked` if it tripped.
    """

    usage: Usage = field(default_factory=Usage)
    """Tokens and cost, with those of the steps inside it."""

    steps: list[Step] = field(default_factory=list)
    _request: Callable[[], SentRequest] | None = field(default=None, repr=False)

    @property
    def has_request(self) -> bool:
        """True of a model call, unless it wrote a summary or its reply was thrown away."""
        return self._request is not None

    def request(self) -> SentRequest:
        """What the model was sent, worked out from the log when you ask.

        It is as it was before a provider's format or a model wrapper changed it, and has no model
        settings or output schema.
        """
        if self._request is None:
            raise UserError(f"The log holds no request for this {self.kind} step. See has_request.")
        return self._request()


@dataclass(frozen=True, slots=True)
class Remark:
    """What a person said or did in a turn, besides sending its first message."""

    kind: Literal["steered", "human_asked", "taken", "posted", "note", "handed_back"]
    by: str | None
    """The member of staff, or for `human_asked` their queue."""

    text: str
    at: datetime


@dataclass(frozen=True, slots=True, eq=False)
class Turn:
    """A user's message, and all that came of it."""

    message: str
    answer: str | None
    agent: str
    """The agent who had the conversation last."""

    start: datetime
    status: str
    """`ok`, `blocked`, `paused`, `running`, `failed`, `cancelled`, or `stopped` by a message."""

    duration: float | None
    """Seconds, with any wait for an approval. None if it has not reached an end."""

    usage: Usage
    steps: list[Step]
    reason: str | None = None
    """Why it failed or was cancelled. A model call that raised an error leaves no step."""

    remarks: Sequence[Remark] = ()
    is_automatic: bool = False
    """No message began it, but a late result, a transfer or the like."""

    is_redacted: bool = False
    """A guardrail has blocked or masked some of its text."""

    trace_id: str | None = None

    def walk(self) -> Iterator[tuple[int, Step]]:
        """Each step and its depth, with those inside a step straight after it."""
        return _walk(self.steps, 0)


async def timeline(store: Store, conversation_id: str) -> list[Turn]:
    """The conversation's turns, the oldest first. An unknown conversation has none."""
    return await TimelineReader(store, conversation_id).turns()


class TimelineReader:
    """For whoever asks again and again: it reads only the records that are new."""

    def __init__(self, store: Store, conversation_id: str) -> None:
        self._log = StoredLog(store, conversation_id)
        self.queued: list[str] = []
        """The messages that were waiting for their turn at the last `turns`."""

    async def turns(self) -> list[Turn]:
        log = await self._log.follow_whole()
        self.queued = [_said(each.input) for each in log.state.inbox.values()]
        return _turns_of(log)


def name_in_timelines(entry: Agent[Any]) -> Callable[[Agent[Any]], str]:
    """Gives what a timeline calls each of a team's agents, which tells namesakes apart."""
    return Roster(entry).key


def _turns_of(log: Log) -> list[Turn]:
    runs: list[Step] = []
    fold = _Fold(runs, ())
    for record in log.records:
        fold.add(record)
    if runs and runs[-1].status in _OPEN:
        status = status_of(log.state)
        runs[-1].status = status if status in _OPEN else "running"
    return [
        Turn(
            run.details["input"],
            run.details.get("answer"),
            run.agent,
            run.start,
            run.status,
            run.duration,
            run.usage,
            run.steps,
            run.details.get("reason"),
            run.details.get("remarks", ()),
            run.details.get("is_automatic", False),
            run.details.get("is_redacted", False),
            run.details.get("trace_id"),
        )
        for run in runs
    ]


class _Fold:
    """Turns the records of one level of nesting into `run` steps."""

    def __init__(self, runs: list[Step], around: tuple[Step, ...]) -> None:
        self._runs, self._around = runs, around
        self._records: list[Record] = []
        self._run: Step
        self._timed: r.Timed | None = None
        self._asked: dict[str, tuple[ToolCall, str | None]] = {}
        self._said = ""
        self._parked: set[str] = set()
        self._queued_by: dict[str, str] = {}
        self._calls: dict[str, Step] = {}
        self._approvals: dict[str, Step] = {}
        self._inner: dict[tuple[str, str], _Fold] = {}

    def add(self, record: Record) -> None:  # noqa: C901 - one short case for each record
        match record:
            case r.Nested():
                return self._nest(record)
            case r.Input():
                self._begin(record)
            case r.Timed("model"):
                self._timed = record
            case r.Timed(_, name, seconds, triggered):
                status = "blocked" if triggered else "ok"
                self._step("guardrail", name, record.at - seconds, status).duration = seconds
            case r.ModelReplied() | r.ModelUsed():
                self._model(record)
            case r.Dequeued(call):
                self._asked[call.call_id] = call, "handoff"
                self._run.agent = self._queued_by[call.name]
                self._run.status, self._run.duration = "running", None
            case r.Directed(call):
                self._asked[call.call_id] = call, "handoff"
                self._call(call.call_id, record.at).details["directed_by"] = record.by
            case r.Reissued(call, replaces):
                self._asked[call.call_id] = call, "handoff"
                self._parked.discard(replaces)
            case r.UndoAsked(call):
                self._asked[call.call_id] = call, None
                self._parked.add(call.call_id)
                self._call(call.call_id, record.at).details["asked_by"] = record.by
            case r.Parked(call_id):
                self._parked.add(call_id)
            case r.CallDeferred(call_id):
                self._call(call_id, record.at).status = "paused"
            case r.ResultGiven(call_id, _, by):
                self._call(call_id, record.at).details["given_by"] = by
            case r.Retracted():
                self._run.details["reason"] = "It was taken back, and answered again."
            case r.Yielded():
                _end(self._run, "ok", record.at)
            case r.ApprovalRequested(call_id):
                self._approvals[call_id] = self._about(call_id, "approval", record.at, "paused")
            case r.ApprovalDecided():
                self._decide(record)
            case r.CallStarted(call_id):
                self._call(call_id, record.at).status = "running"
            case r.RetryAllowed(call_id):
                details = self._call(call_id, record.at).details
                details["retried"] = details.get("retried", 0) + 1
            case r.Redacted():
                (self._around or [self._run])[0].details["is_redacted"] = True
            case r.Steered() | r.HumanAsked() | r.Taken() | r.Posted() | r.HandedBack():
                self._run.details.setdefault("remarks", []).append(_remark(record))
            case r.CallSuspended(call_id):
                _mark([self._call(call_id, record.at)], "paused")
            case r.CallFinished():
                self._finish(record)
            case r.HandedOff():
                self._hand_off(record)
            case r.Answered(text):
                self._run.details["answer"] = self._said if record.is_reply else text
                _end(self._run, "ok", record.at)
            case r.Stopped(status, _, reason) if self._run.status not in _ENDED:
                self._run.details["reason"] = reason
                _end(self._run, status, record.at)
            case r.Resumed() if self._run.status not in _ENDED:
                self._run.details.pop("reason", None)
                self._run.status, self._run.duration = "running", None
            case r.Blocked():
                self._run.details.pop("answer", None)
                _end(self._run, "blocked", record.at)
        return self._records.append(record)

    def _begin(self, record: r.Input) -> None:
        if self._records:
            if self._run.status in _OPEN:
                self._run.status = "stopped"
            left = [s for s in self._run.steps if s.details.get("call_id") not in self._parked]
            _mark(left if self._run.status == "stopped" else (), "stopped")
        self._run = Step("run", record.agent, record.agent, _time(record.at), "running")
        self._run.details["input"] = _said(record.input)
        self._run.details |= {"is_automatic": True} if record.is_automatic else {}
        if not self._around:
            self._run.details["trace_id"] = record.trace_id or (record.trace or {}).get("id")
        self._runs.append(self._run)
        self._calls = {id: step for id, step in self._calls.items() if id in self._parked}
        self._approvals = {id: step for id, step in self._approvals.items() if id in self._parked}
        self._inner = {key: fold for key, fold in self._inner.items() if key[0] in self._parked}

    def _step(
        self,
        kind: Literal["model", "tool", "guardrail", "handoff", "approval"],
        name: str,
        at: float,
        status: str,
    ) -> Step:
        self._run.steps.append(step := Step(kind, name, self._run.agent, _time(at), status))
        return step

    def _about(
        self, call_id: str, kind: Literal["tool", "handoff", "approval"], at: float, status: str
    ) -> Step:
        call, _ = self._asked[call_id]
        step = self._step(kind, call.name, at, status)
        step.details = {"call_id": call_id, "arguments": call.arguments}
        return step

    def _call(self, call_id: str, at: float) -> Step:
        if call_id not in self._calls:
            is_handoff = self._asked[call_id][1] == "handoff"
            self._calls[call_id] = self._about(
                call_id, "handoff" if is_handoff else "tool", at, "running"
            )
        return self._calls[call_id]

    def _model(self, record: r.ModelReplied | r.ModelUsed) -> None:
        for outer in (*self._around, self._run):
            outer.usage.add(record.usage)
        items = record.items if isinstance(record, r.ModelReplied) else ()
        calls = [item for item in items if isinstance(item, ToolCall)]
        if isinstance(record, r.ModelReplied):
            self._run.agent, self._said = record.agent, assistant_text(items)
            self._asked |= {call.call_id: (call, record.roles.get(call.call_id)) for call in calls}
        timed, self._timed = self._timed, None
        if record.seconds is not None:
            timed = r.Timed("model", record.model or "", record.seconds, at=record.at)
        if timed is None:  # A pattern's fixed code stood in for a model.
            return
        step = self._step("model", record.model or timed.name, timed.at - timed.seconds, "ok")
        step.duration, step.usage = timed.seconds, record.usage
        step.details = {
            "provider": record.provider,
            "text": "\n\n".join(item.text for item in items if isinstance(item, Message)),
            "calls": [{"name": call.name, "arguments": call.arguments} for call in calls],
        }
        if isinstance(record, r.ModelReplied):
            step._request = partial(request_after, self._records, len(self._records))

    def _decide(self, record: r.ApprovalDecided) -> None:
        step = self._approvals[record.call_id]
        _end(step, "approved" if record.approved else "rejected", record.at)
        step.details |= {"by": record.by, "message": record.message, "edited": record.arguments}
        if record.arguments:
            call, role = self._asked[record.call_id]
            self._asked[record.call_id] = replace(call, arguments=record.arguments), role

    def _finish(self, record: r.CallFinished) -> None:
        self._parked.discard(record.call_id)
        approval = self._approvals.get(record.call_id)
        if approval and approval.status == "paused":
            _end(approval, "withdrawn", record.at)
        step = self._call(record.call_id, record.at)
        step.details["result"] = text_of(record.output)
        step.details |= {"cause": record.cause} if record.cause else {}
        if record.status == "queued":
            self._queued_by[step.name] = step.agent
        _mark(step.steps, "stopped")
        _end(step, record.status, record.at)

    def _hand_off(self, record: r.HandedOff) -> None:
        step = self._call(record.call_id, record.at)
        step.name = self._run.agent = record.target
        step.details |= {"mode": record.mode, "filtered": record.filtered is not None}
        _end(step, "ok", record.at)

    def _nest(self, record: r.Nested) -> None:
        call, key = self._call(record.call_id, record.at), (record.call_id, record.step)
        if key not in self._inner:
            self._inner[key] = _Fold(call.steps, (*self._around, self._run, call))
        inner = self._inner[key]
        inner.add(record.record)
        for step in (call, inner._run):
            if step.status == "paused":
                step.status = "running"


def _said(input: str | Sequence[Item]) -> str:
    said = [i.text for i in items_in(input) if isinstance(i, Message) and is_from_user(i)]
    return said[-1] if said else ""


def _remark(record: r.Steered | r.HumanAsked | r.Taken | r.Posted | r.HandedBack) -> Remark:
    at = _time(record.at)
    match record:
        case r.Steered(_, input):
            return Remark(record.kind, None, _said(input), at)
        case r.HumanAsked(by, text) | r.HandedBack(by, text):
            return Remark(record.kind, by, text, at)
        case r.Posted(by, text, is_private):
            return Remark("note" if is_private else "posted", by, text, at)
    return Remark(record.kind, record.by, "", at)


def _time(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def _end(step: Step, status: str, at: float) -> None:
    step.status, step.duration = status, max(0.0, (_time(at) - step.start).total_seconds())


def _mark(steps: Iterable[Step], status: str) -> None:
    """Give the status to each of these that has not ended, and to those inside it."""
    for step in steps:
        if step.status in _OPEN:
            is_withdrawn = step.kind == "approval" and status == "stopped"
            step.status = "withdrawn" if is_withdrawn else status
            _mark(step.steps, status)


def _walk(steps: Iterable[Step], depth: int) -> Iterator[tuple[int, Step]]:
    for step in steps:
        yield depth, step
        yield from _walk(step.steps, depth + 1)
