"""Owners, staff, and messages that come at a busy time."""

from __future__ import annotations

from dataclasses import field
from typing import Literal

from agents._core.util import Json, immutable
from agents.engine.records.fields import AnyItem, Fact


@immutable
class Owned(Fact):
    """Whose conversation it is. There is at most one."""

    owner: str | None
    tenant: str | None = None
    metadata: Json = field(default_factory=dict)
    kind: Literal["owned"] = "owned"


@immutable
class HumanAsked(Fact):
    """No model is asked until the conversation is handed back."""

    queue: str
    """Empty if someone has stepped in uninvited."""

    reason: str
    return_to: str
    expires_at: float | None = None
    kind: Literal["human_asked"] = "human_asked"


@immutable
class Taken(Fact):
    by: str
    kind: Literal["taken"] = "taken"


@immutable
class Posted(Fact):
    """A member of staff has written to the user, or made a note for other staff."""

    by: str
    text: str
    is_private: bool = False
    kind: Literal["posted"] = "posted"


@immutable
class HandedBack(Fact):
    by: str | None
    """None if nobody came in time."""

    note: str = ""
    kind: Literal["handed_back"] = "handed_back"


@immutable
class Queued(Fact):
    """A message that came during a run. It leaves the inbox with a record that has its id."""

    message_id: str
    input: str | tuple[AnyItem, ...]
    steers: bool = False
    drops_unanswered: bool = False
    context: Json | None = None
    """The fields of its sender's context."""

    context_type: str = ""
    kind: Literal["queued"] = "queued"


@immutable
class Steered(Fact):
    """A queued message has passed the input guardrails, and joins the run."""

    message_id: str
    input: str | tuple[AnyItem, ...]
    kind: Literal["steered"] = "steered"


@immutable
class Unqueued(Fact):
    """A queued message will get no run."""

    message_id: str
    kind: Literal["unqueued"] = "unqueued"
