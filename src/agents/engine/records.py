"""The facts that a run is made of. Everything else is worked out from them.

Records are stored, so a field's name and meaning may never change. Agents appear by their keys
in the `Roster`.
"""

from __future__ import annotations

import json
import time
from contextlib import suppress
from dataclasses import field
from typing import Annotated, Any, Literal, TypeAlias

from agents._core.tool_output import to_content
from agents._core.util import Json, immutable
from agents.engine.fields import LIVE, AnyItem, ByKind, Filtered, Flag, ServerHistory
from agents.items import CallStatus
from agents.messages import Content, ToolCall
from agents.usage import Usage


@immutable
class _Record:
    at: float = field(default_factory=time.time, compare=False, kw_only=True)


@immutable
class Input(_Record):
    """A run begins."""

    run_id: str
    agent: str
    input: str | tuple[AnyItem, ...]
    history: tuple[AnyItem, ...] | None = None
    """A session's history combined with the input: all that the model is to see."""

    server: ServerHistory | None = None
    message_id: str | None = None
    restarts: bool = False
    """The entry agent takes the conversation back, and sees what filters hid from others."""

    drops_unanswered: bool = False
    """No model is shown again what has been said or returned since the last answer."""

    safeguards: tuple[str, ...] = ()
    """The `RunConfig`'s guardrails, capabilities and filters, which a resume must have too."""

    trace: dict[str, str] | None = None
    """The trace that the run began in, if it was recorded, for it to continue on resuming."""

    team: str = ""
    """The name of the entry agent."""

    kind: Literal["input"] = "input"


@immutable
class Resumed(_Record):
    """A stored run is being carried on."""

    is_recovery: bool = False
    """By a host, and not because anybody asked."""

    kind: Literal["resumed"] = "resumed"


@immutable
class Stopped(_Record):
    """A stored run has ended early. It stands so until it is resumed, or a message follows."""

    status: Literal["failed", "cancelled"]
    code: str
    reason: str
    retry_at: float | None = None
    """When a host is to try again."""

    kind: Literal["stopped"] = "stopped"


@immutable
class InputAccepted(_Record):
    """The input guardrails, if any, have passed."""

    kind: Literal["input_accepted"] = "input_accepted"


@immutable
class HandoffAccepted(_Record):
    """The input guardrails of a handoff's target have passed."""

    kind: Literal["handoff_accepted"] = "handoff_accepted"


@immutable
class ModelReplied(_Record):
    """The model answered, and a turn is open until its calls are settled."""

    agent: str
    items: tuple[AnyItem, ...]
    usage: Usage
    roles: dict[str, Literal["handoff", "output"]] = field(default_factory=dict)
    """By call id, the calls that are not to tools."""

    needs_review: bool = False
    """The agent's `tool_use_behavior` may take a result as the final output."""

    model: str | None = None
    provider: str | None = None
    response_id: str | None = None
    request_id: str | None = None
    raw_usage: Json | None = None
    in_order: bool = False
    """Each tool call waits for those before it."""

    is_guarded: bool = False
    """There are output guardrails, so an attempt at an output is for no caller until it passes."""

    held: tuple[str, ...] = ()
    """The calls whose arguments or result those guardrails may have to check."""

    kind: Literal["model_replied"] = "model_replied"


@immutable
class ModelUsed(_Record):
    """Tokens were spent on something that is no turn: a summary, or a reply that was unusable."""

    agent: str
    usage: Usage
    model: str | None = None
    provider: str | None = None
    kind: Literal["model_used"] = "model_used"


@immutable
class ApprovalRequested(_Record):
    call_id: str
    expires_at: float | None = None
    scope: str = ""
    """Tells a nested agent from its namesakes, for a decision that is to hold for later calls."""

    kind: Literal["approval_requested"] = "approval_requested"


@immutable
class ApprovalDecided(_Record):
    call_id: str
    approved: bool
    by: str | None = None
    message: str | None = None
    """What the model is told of a rejection."""

    arguments: str | None = None
    """To be used in place of the model's."""

    always: Flag = False
    """The same goes for this agent's other calls to the tool."""

    cancels: bool = False
    """It stands for a cancel of the run, which version 1 had no record for."""

    kind: Literal["approval_decided"] = "approval_decided"


@immutable
class CallStarted(_Record):
    """Written before the tool runs, so a call with no such record has had no effect."""

    call_id: str
    repeatable: Flag = False
    rolls_back: bool = False
    """If the call is given up, its tool must be entered again to undo what it has done."""

    has_effects: bool = True
    """False for a stand-in, which only takes note of a call."""

    kind: Literal["call_started"] = "call_started"


@immutable
class CallSuspended(_Record):
    """The tool can get no further until someone decides on a call nested inside it."""

    call_id: str
    kind: Literal["call_suspended"] = "call_suspended"


@immutable
class Noted(_Record):
    """A tool has saved a value, to have it again if it is entered again."""

    call_id: str
    key: str
    value: str | None
    kind: Literal["noted"] = "noted"


@immutable
class RetryAllowed(_Record):
    """Someone has said that a call left in doubt may run again."""

    call_id: str
    kind: Literal["retry_allowed"] = "retry_allowed"


@immutable
class CallFinished(_Record):
    """A call has its result, whether or not anything ran."""

    call_id: str
    status: CallStatus
    output: Content
    """What the model is told."""

    is_json: bool = False
    value: Any = field(default=None, compare=False, metadata=LIVE)
    for_undo: str | None = None
    """As JSON, what the tool returned, before anything cut, changed or withheld it."""

    kind: Literal["call_finished"] = "call_finished"

    @classmethod
    def of(cls, call_id: str, status: CallStatus, value: Any, limit: int | None) -> CallFinished:
        return cls(call_id, status, to_content(value, limit), not isinstance(value, str), value)

    @property
    def returned(self) -> Any:
        """What the tool returned, or once read back from storage, the nearest JSON value."""
        if self.value is not None:
            return self.value
        if self.is_json and isinstance(self.output, str):
            with suppress(ValueError):  # It was cut short, or had no JSON form.
                return json.loads(self.output)
        return self.output


@immutable
class HandedOff(_Record):
    call_id: str
    source: str
    target: str
    output: str
    mode: Literal["transfer", "returning", "return"] = "transfer"
    filtered: Filtered | None = None
    awaits_check: bool = False
    """The target has input guardrails, and the input is unaccepted again until they pass."""

    target_mark: str | None = None
    """Tells the target from its namesakes, and is empty if it had none. Version 1 has None."""

    kind: Literal["handed_off"] = "handed_off"


@immutable
class Dequeued(_Record):
    """A queued handoff's time has come. It opens a turn, as if the model had just asked for it."""

    call: ToolCall
    kind: Literal["dequeued"] = "dequeued"


@immutable
class HistoryShortened(_Record):
    items: tuple[AnyItem, ...]
    kind: Literal["history_shortened"] = "history_shortened"


@immutable
class Continued(_Record):
    """The turn gave no final output, so the model is asked again, perhaps with a note."""

    note: str | None = None
    kind: Literal["continued"] = "continued"


@immutable
class Answered(_Record):
    """An output passed its guardrails. The run is over, unless a queued handoff is next."""

    text: str
    form: Literal["text", "typed", "json"] = "text"
    """How to read `text`: as it is, as the agent's output type, or as plain JSON."""

    message: str | None = None
    """To be added to the history, when the output came in no message of the model's."""

    replaces_reply: bool = False
    """A handler or a capability gave the output, so the model's own is left out."""

    value: Any = field(default=None, compare=False, metadata=LIVE)
    goes_on: bool | None = None
    """A queued handoff is next. Version 1 has None, and leaves that to be worked out."""

    kind: Literal["answered"] = "answered"


@immutable
class Blocked(_Record):
    """A guardrail ended the run."""

    stage: Literal["input", "output"]
    guardrail: str
    kind: Literal["blocked"] = "blocked"


@immutable
class ContextSaved(_Record):
    """The program's context, as far as it can be stored."""

    type: str
    data: Json
    """By field. An empty name stands for the whole of a context that has no fields."""

    kind: Literal["context_saved"] = "context_saved"


@immutable
class ContextGiven(_Record):
    """The context as the caller now gives it. At first that is the first `ContextSaved`."""

    data: Json
    kind: Literal["context_given"] = "context_given"


@immutable
class SessionSaved(_Record):
    """How much of the run a session has been given, so that resuming gives it only the rest."""

    count: int
    ahead: tuple[AnyItem, ...] = ()
    """Items of the turn that was still open."""

    is_narrowed: bool = False
    """The run began with a history that a handoff filter had narrowed."""

    is_unsure: bool = False
    """The last write to the session raised, and may have been kept all the same."""

    kind: Literal["session_saved"] = "session_saved"


@immutable
class RequestMade(_Record):
    """For the curious: what the model is sent besides its view, until the next such record."""

    instructions: str | None
    tools: tuple[Json, ...]
    history: tuple[AnyItem, ...] | None = None
    """Set if a filter or capability changed what this one request showed."""

    kind: Literal["request_made"] = "request_made"


@immutable
class Timed(_Record):
    """For the curious: something that leaves no other record of its duration has just ended."""

    what: Literal["model", "guardrail"]
    name: str
    seconds: float
    triggered: bool = False
    kind: Literal["timed"] = "timed"


@immutable
class Nested(_Record):
    """A record of a run inside a tool call."""

    call_id: str
    record: Record
    step: str
    """Which of that call's runs."""

    kind: Literal["nested"] = "nested"


Record: TypeAlias = Annotated[
    Input
    | Resumed
    | Stopped
    | InputAccepted
    | HandoffAccepted
    | ModelReplied
    | ModelUsed
    | ApprovalRequested
    | ApprovalDecided
    | CallStarted
    | CallSuspended
    | Noted
    | RetryAllowed
    | CallFinished
    | HandedOff
    | Dequeued
    | HistoryShortened
    | Continued
    | Answered
    | Blocked
    | ContextSaved
    | ContextGiven
    | SessionSaved
    | RequestMade
    | Timed
    | Nested,
    ByKind,
]


def innermost(record: Record) -> Record:
    while isinstance(record, Nested):
        record = record.record
    return record
