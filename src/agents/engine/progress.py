"""The parts that a `State` is made of."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from agents._core.util import immutable
from agents.engine import records as r
from agents.engine.records import Record
from agents.engine.turn import Call, Turn
from agents.engine.view import View
from agents.messages import Item, Message, ToolCall
from agents.usage import Usage

_MADE_UP = re.compile(r"call([0-9]{5,12})")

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
    directed_by: str | None = None


@immutable
class Wait:
    """A call that has outlived its turn."""

    agent: str
    call: Call
    run_id: str
    is_visible: bool = False


@immutable
class Aside:
    """What to go back to, once a parked call has had its own turn."""

    call_id: str
    agent: str
    turn: Turn | None
    latest_turn: Turn | None


@immutable
class Custody:
    """The conversation is with a human."""

    asked: r.HumanAsked
    taken_by: str | None = None

    @property
    def expires_at(self) -> float | None:
        return None if self.taken_by else self.asked.expires_at


@immutable
class Arrival:
    """The first handoff to an agent, by which it is known from its namesakes."""

    source: str
    tool_name: str
    target: str
    mark: str | None


class CallIds:
    """The ids that calls have had. A snapshot keeps the latest that models chose, and a count."""

    def __init__(self, latest: Iterable[str] = (), count: int = 0) -> None:
        self.known = dict.fromkeys(latest)
        self._forgotten = max(count - len(self.known), 0)

    def add(self, call_id: str) -> None:
        self.known[call_id] = None

    def __contains__(self, call_id: object) -> bool:
        made = _MADE_UP.fullmatch(str(call_id)) if self._forgotten else None
        return call_id in self.known or bool(made and int(made[1]) <= len(self))

    def chosen(self) -> list[str]:
        """Those that were not made up from the count. A provider that repeats its ids has few."""
        return [each for each in self.known if not _MADE_UP.fullmatch(each)]

    def __len__(self) -> int:
        return self._forgotten + len(self.known)


@immutable
class Skipped:
    """What a state that began at a snapshot has not got of the records before."""

    title: str = ""
    cost_usd: float | None = 0
    """None if it was not worked out."""

    has_unfiltered: bool = False
    """A filter hid something, which a restart would bring back."""

    has_unanswered: bool = False


class NeedsWholeLog(Exception):
    """A record depends on something that the snapshot left out."""


@dataclass(slots=True, eq=False)
class Progress:
    """What belongs to one run, where a conversation has many."""

    input: r.Input
    before: Mark
    frames_before: tuple[Frame, ...]
    handoffs_before: int
    was_queued: bool = False
    is_retracted: bool = False
    is_redacted: bool = False
    """Its messages may no longer be as they were sent."""

    accepted: bool = False
    handed: r.HandedOff | None = None
    """The latest handoff, until its target has checked the input or has replied."""

    drafts: list[Item] = field(default_factory=list)
    """Attempts at an output that are in the model's view, to be corrected, and nowhere else."""

    replies: list[r.ModelReplied] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    tool_calls: int = 0
    calls: list[tuple[str, Call]] = field(default_factory=list)
    """Each finished tool call, and its agent."""

    answers: list[r.Answered] = field(default_factory=list)
    outcome: r.Answered | r.Blocked | r.Yielded | None = None
    has_news: bool = False
    """Since it ended, something has happened that the agent could speak of."""

    is_resumed: bool = False
    owes_reply: bool = False
    """The user has said something since a model last spoke."""

    holds_agent: bool = False
    next_agent: tuple[str, str] | None = None
    """The target that a tool has chosen, and the tool."""

    steered: list[r.Steered] = field(default_factory=list)
    visible: set[str] = field(default_factory=set)
    stopped: r.Stopped | None = None
    recoveries: int = 0
    """How often a host has taken the run up since it last got anywhere."""

    tool_users: set[str] = field(default_factory=set)
    idle_handoffs: list[tuple[str, str]] = field(default_factory=list)
    """Source and target of each handoff since anything was last done about the request."""

    bounces: int = 0

    @property
    def is_unchecked(self) -> bool:
        return not self.outcome and (
            not self.accepted or bool(self.handed and self.handed.awaits_check)
        )

    @property
    def earlier_items(self) -> Sequence[Item]:
        """What was in view before the input."""
        history, said = self.input.history, tuple(self.input_items)
        if history is None:
            return self.before.view.items[: self.before.view_length]
        end = len(history) - len(said)
        return history[:end] if history[end:] == said else history

    @property
    def input_items(self) -> Sequence[Item]:
        return items_in(self.input.input)

    @property
    def request(self) -> str:
        """The user's last words in the input."""
        said = (item for item in reversed(self.input_items) if isinstance(item, Message))
        return next((item.text for item in said if item.role == "user"), "")


def items_in(input: str | Sequence[Item]) -> Sequence[Item]:
    return [Message("user", input)] if isinstance(input, str) else input


@immutable
class OpenCall:
    """A call without a result, and where it is."""

    path: Path
    agent: str
    call: Call
    idempotency_key: str

    @property
    def standing_key(self) -> tuple[str, str]:
        return standing_key(self.agent, self.call)

    def addressed(self, record: Record) -> Record:
        """A record about this call, as it goes in the outermost log."""
        for call_id, step in reversed(self.path):
            record = r.Nested(call_id, record, step)
        return record


def standing_key(agent: str, call: Call, scope: str = "", server: str = "") -> tuple[str, str]:
    """The calls that share this are those that one decision may hold for."""
    # A remote agent's calls all have one name here, and say which tool they stand for.
    tool = call.name + call.asked.extra.get("approval_scope", "")
    if call.approval:
        scope, server = call.approval.scope, call.approval.server or ""
    return scope + agent, f"{tool} at {server}" if server else tool
