"""The facts that a run is made of. Everything else is worked out from them.

Records are stored, so a field's name and meaning may never change. Agents appear by their keys
in the `Roster`.
"""

from __future__ import annotations

from typing import Annotated, Literal, TypeAlias

from agents._core.util import immutable
from agents.engine.records.calls import (
    ApprovalDecided,
    ApprovalRequested,
    CallDeferred,
    CallFinished,
    CallStarted,
    CallSuspended,
    Noted,
    Parked,
    Reissued,
    Reopened,
    ResultGiven,
    RetryAllowed,
    UndoAsked,
    Withdrawn,
)
from agents.engine.records.fields import ByKind, Fact, Recorded
from agents.engine.records.people import (
    HandedBack,
    HumanAsked,
    Owned,
    Posted,
    Queued,
    Steered,
    Taken,
    Unqueued,
)
from agents.engine.records.runs import (
    Answered,
    Blocked,
    ContextGiven,
    ContextSaved,
    Continued,
    Dequeued,
    Directed,
    Forked,
    HandedOff,
    HandoffAccepted,
    HistoryShortened,
    Input,
    InputAccepted,
    Masked,
    ModelReplied,
    ModelUsed,
    Redacted,
    RequestMade,
    Resumed,
    Retracted,
    SessionSaved,
    Stopped,
    Timed,
    Yielded,
)

__all__ = [
    "Answered",
    "ApprovalDecided",
    "ApprovalRequested",
    "Blocked",
    "CallDeferred",
    "CallFinished",
    "CallStarted",
    "CallSuspended",
    "ContextGiven",
    "ContextSaved",
    "Continued",
    "Dequeued",
    "Directed",
    "Forked",
    "HandedBack",
    "HandedOff",
    "HandoffAccepted",
    "HistoryShortened",
    "HumanAsked",
    "Input",
    "InputAccepted",
    "Masked",
    "ModelReplied",
    "ModelUsed",
    "Nested",
    "Noted",
    "Owned",
    "Parked",
    "Posted",
    "Queued",
    "Record",
    "Recorded",
    "Redacted",
    "Reissued",
    "Reopened",
    "RequestMade",
    "ResultGiven",
    "Resumed",
    "Retracted",
    "RetryAllowed",
    "SessionSaved",
    "Steered",
    "Stopped",
    "Taken",
    "Timed",
    "UndoAsked",
    "Unqueued",
    "Withdrawn",
    "Yielded",
    "innermost",
]


@immutable
class Nested(Fact):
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
    | HandedOff
    | Dequeued
    | Directed
    | HistoryShortened
    | Continued
    | Answered
    | Blocked
    | Masked
    | Redacted
    | Retracted
    | Forked
    | Yielded
    | ContextSaved
    | ContextGiven
    | SessionSaved
    | RequestMade
    | Timed
    | ApprovalRequested
    | ApprovalDecided
    | CallStarted
    | CallSuspended
    | CallDeferred
    | ResultGiven
    | Noted
    | RetryAllowed
    | Parked
    | Reopened
    | Reissued
    | Withdrawn
    | UndoAsked
    | CallFinished
    | Owned
    | HumanAsked
    | Taken
    | Posted
    | HandedBack
    | Queued
    | Steered
    | Unqueued
    | Nested,
    ByKind,
]


def innermost(record: Record) -> Record:
    while isinstance(record, Nested):
        record = record.record
    return record
