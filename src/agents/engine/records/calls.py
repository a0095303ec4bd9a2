"""How a call gets from the model's asking to its result."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import field
from typing import Any, Literal

from agents._core.tool_output import to_content
from agents._core.util import Json, immutable
from agents.engine.records.fields import LIVE, Fact, Flag
from agents.items import CallStatus
from agents.messages import Content, ToolCall


@immutable
class ApprovalRequested(Fact):
    call_id: str
    expires_at: float | None = None
    scope: str = ""
    """Tells a nested agent from its namesakes, for a decision that is to hold for later calls."""

    server: str | None = None
    """The MCP server whose tool it is, or empty for any other tool. Version 1 has None."""

    kind: Literal["approval_requested"] = "approval_requested"


@immutable
class ApprovalDecided(Fact):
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
class CallStarted(Fact):
    """Written before the tool runs, so a call with no such record has had no effect."""

    call_id: str
    repeatable: Flag = False
    rolls_back: bool = False
    """If the call is given up, its tool must be entered again to undo what it has done."""

    has_effects: bool = True
    """False for a stand-in, which only takes note of a call."""

    kind: Literal["call_started"] = "call_started"


@immutable
class CallSuspended(Fact):
    """The tool can get no further until someone decides on a call nested inside it."""

    call_id: str
    kind: Literal["call_suspended"] = "call_suspended"


@immutable
class CallDeferred(Fact):
    """The tool has returned, and its result is to come from elsewhere."""

    call_id: str
    expires_at: float | None = None
    question: str | None = None
    answer_schema: Json | None = None
    kind: Literal["call_deferred"] = "call_deferred"


@immutable
class ResultGiven(Fact):
    """For a call that waits. It has yet to meet the tool's guardrails."""

    call_id: str
    value: str | None
    """As JSON. None if the time for it has run out."""

    by: str | None = None
    kind: Literal["result_given"] = "result_given"


@immutable
class Noted(Fact):
    """A tool has saved a value, to have it again if it is entered again."""

    call_id: str
    key: str
    value: str | None
    kind: Literal["noted"] = "noted"


@immutable
class RetryAllowed(Fact):
    """Someone has said that a call left in doubt may run again."""

    call_id: str
    kind: Literal["retry_allowed"] = "retry_allowed"


@immutable
class Parked(Fact):
    """A call that waits leaves its turn, so that the conversation can go on without it."""

    call_id: str
    kind: Literal["parked"] = "parked"


@immutable
class Reopened(Fact):
    """A parked call can go on. It has a turn of its own, beside any that is open."""

    call_id: str
    about: str = ""
    """What a note to the model calls it."""

    is_visible: bool = False
    kind: Literal["reopened"] = "reopened"


@immutable
class Reissued(Fact):
    """A parked handoff has been approved. It opens a turn, as if it had just been asked for."""

    call: ToolCall
    replaces: str
    kind: Literal["reissued"] = "reissued"


@immutable
class Withdrawn(Fact):
    """A parked call is no longer wanted."""

    call_id: str
    kind: Literal["withdrawn"] = "withdrawn"


@immutable
class UndoAsked(Fact):
    """A finished call is to be undone, by a call that is parked until its turn comes."""

    call: ToolCall
    agent: str
    tool: str
    result: str
    """As JSON, what the tool returned."""

    by: str | None = None
    kind: Literal["undo_asked"] = "undo_asked"


@immutable
class CallFinished(Fact):
    """A call has its result, whether or not anything ran."""

    call_id: str
    status: CallStatus
    output: Content
    """What the model is told."""

    is_json: bool = False
    value: Any = field(default=None, compare=False, metadata=LIVE)
    for_undo: str | None = None
    """As JSON, what the tool returned, before anything cut, changed or withheld it."""

    hands_to: str | None = None
    """The agent that the tool has chosen to take over."""

    cause: str | None = None
    """For staff, in a conversation: the error that the tool raised. No model is told."""

    whole: Content | None = None
    """The result that may become the output, if `output` is what a capability keeps of it."""

    is_replayed: bool = False
    """It is the result of an earlier call that was the same."""

    kind: Literal["call_finished"] = "call_finished"

    @classmethod
    def of(cls, call_id: str, status: CallStatus, value: Any, limit: int | None) -> CallFinished:
        return cls(call_id, status, to_content(value, limit), not isinstance(value, str), value)

    @property
    def returned(self) -> Any:
        """What the tool returned, or once read back from storage, the nearest JSON value."""
        if self.value is not None:
            return self.value
        output = self.output if self.whole is None else self.whole
        if self.is_json and isinstance(output, str):
            with suppress(ValueError):  # It was cut short, or had no JSON form.
                return json.loads(output)
        return output
