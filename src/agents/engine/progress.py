"""The parts that a `State` is made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from agents._util import immutable
from agents.engine import records as r
from agents.engine.records import Record
from agents.engine.turn import Call
from agents.engine.view import View
from agents.messages import Item, Message, ToolCall
from agents.usage import Usage

Path: TypeAlias = tuple[tuple[str, str], ...]
"""The call id and step of each run that something is nested in, outermost first."""


@immutable
class Mark:
    """A moment to come back to: who was active, what they saw, and the transcript's length."""

    agent: str
    view: View
    view_length: int
    transcript_length: int


@immutable
class Frame:
    """An agent that handed off and is owed the conversation back."""

    caller: Mark
    returns: bool
    """Whether it waits for a result. If not, it waits only for an answer, to serve `queued`."""

    queued: tuple[ToolCall, ...]


@immutable
class Handover:
    """A handoff that took place, and what led to it."""

    record: r.HandedOff
    call: Call
    reply: r.ModelReplied
    request: str


@dataclass(slots=True, eq=False)
class Progress:
    """What belongs to one run, where a conversation has many."""

    input: r.Input
    before: Mark
    frames_before: tuple[Frame, ...]
    handoffs_before: int
    was_handed_to: bool
    accepted: bool = False
    replies: list[r.ModelReplied] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    tool_calls: int = 0
    calls: list[tuple[str, Call]] = field(default_factory=list)
    """Each finished tool call, and its agent."""

    answers: list[r.Answered] = field(default_factory=list)
    outcome: r.Answered | r.Blocked | None = None
    tool_users: set[str] = field(default_factory=set)
    idle_handoffs: list[tuple[str, str]] = field(default_factory=list)
    """Source and target of each handoff since anything was last done about the request."""

    bounces: int = 0

    @property
    def input_items(self) -> Sequence[Item]:
        given = self.input.input
        return [Message("user", given)] if isinstance(given, str) else given


@immutable
class OpenCall:
    """A call without a result, and where it is."""

    path: Path
    agent: str
    call: Call
    idempotency_key: str

    def addressed(self, record: Record) -> Record:
        """A record about this call, as it goes in the outermost log."""
        for call_id, step in reversed(self.path):
            record = r.Nested(call_id, record, step)
        return record
