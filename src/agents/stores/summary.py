"""What a store knows about a conversation without reading its log."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args

from agents._core.numbers import check_count
from agents.exceptions import UserError

Status: TypeAlias = Literal["idle", "running", "paused", "with_human", "failed", "cancelled"]
Match: TypeAlias = dict[str, str | None]
"""The value that each field must have, with the field that narrows a listing most first."""

MAX_ID_CHARS = 512
MAX_COUNT = 2**63 - 1
_STATUSES = get_args(Status)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class PendingApproval:
    """A tool call that waits for someone's decision."""

    conversation_id: str
    call_id: str
    agent: str
    tool_name: str
    arguments: str
    """The call's arguments, as JSON text."""
    requested_at: datetime
    expires_at: datetime | None = None

    def __post_init__(self) -> None:
        _check_zones(self.requested_at, self.expires_at)


@dataclass(frozen=True, slots=True)
class DeferredCall:
    """A tool call that waits for its result from another system, or for the user's answer."""

    conversation_id: str
    call_id: str
    agent: str
    tool_name: str
    arguments: str
    requested_at: datetime
    expires_at: datetime | None = None
    question: str | None = None
    """What the user is asked, if it is the user who is waited for."""

    answer_schema: dict[str, Any] | None = None
    """The JSON schema of the answer."""

    def __post_init__(self) -> None:
        _check_zones(self.requested_at, self.expires_at)


Waiting = TypeVar("Waiting", PendingApproval, DeferredCall)


def unexpired(approvals: Iterable[Waiting]) -> list[Waiting]:
    now = datetime.now(UTC)
    return [each for each in approvals if each.expires_at is None or each.expires_at > now]


@dataclass(frozen=True, slots=True)
class Summary:
    """Where a conversation stands after an append. It replaces the summary before it."""

    agent: str
    """The name of the agent that has the conversation."""
    status: Status
    title: str = ""
    approvals: Sequence[PendingApproval] = ()
    _: KW_ONLY
    error_code: str | None = None
    reason: str | None = None
    """Why the run failed or was cancelled, or why it is with a human."""

    has_open_calls: bool = False
    """A call that must not be repeated has begun, and has no result yet."""

    team: str = ""
    """The name of the entry agent, by which a host knows its own conversations."""

    due_at: datetime | None = None
    """From when a host is to carry the conversation on, if nobody else has it."""

    deferred: Sequence[DeferredCall] = ()
    owner: str | None = None
    tenant: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    queue: str | None = None
    queued_at: datetime | None = None
    taken_by: str | None = None

    def __post_init__(self) -> None:
        check_status(self.status)
        check_owner(self.owner, self.tenant)
        _check_zones(self.queued_at)


@dataclass(frozen=True, slots=True)
class ConversationInfo:
    """One line of a store's listing."""

    id: str
    agent: str
    status: Status
    title: str
    record_count: int
    created_at: datetime
    updated_at: datetime
    error_code: str | None = None
    """If the run failed or was cancelled, the `code` of its error."""

    reason: str | None = None
    """For staff and not for callers: that error's own text, or why it is with a human."""

    has_writer: bool = False
    """Some process holds its claim now."""

    in_doubt: bool = False
    """It has no writer, and a call that may or may not have taken effect."""

    owner: str | None = None
    tenant: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    queue: str | None = None
    """While it is with a human: the `Human`'s name, or empty if someone stepped in uninvited."""

    queued_at: datetime | None = None
    taken_by: str | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """What the first `position` records add up to. It is a cache, and may be thrown away."""

    position: int
    text: str


@dataclass(slots=True)
class Tail:
    """The records of a log from index `start` on, as of one moment."""

    start: int
    records: list[str]
    snapshot: Snapshot | None = None
    """Of those before them, if it was asked for and there is a sound one."""


class Grant(NamedTuple):
    """What comes with a claim."""

    token: str
    """For its writes to show."""

    has_mail: bool = False
    tail: Tail | None = None


class Append(NamedTuple):
    """One write to a log, as `Claim.append` describes it."""

    position: int
    records: Sequence[str]
    summary: Summary
    rewrites: Mapping[int, str]
    ends_claim: bool


def check_status(status: str) -> None:
    if status not in _STATUSES:
        raise UserError(f"A status is one of {', '.join(_STATUSES)}, not {status!r}.")


def check_name(what: str, name: object) -> None:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_ID_CHARS or _UNSTORABLE.search(name):
        raise UserError(
            f"{what} is text of 1 to {MAX_ID_CHARS} characters with no NUL or lone "
            f"surrogate, not {name!r:.80}."
        )


def check_owner(owner: str | None, tenant: str | None) -> None:
    if owner is not None:
        check_name("An owner", owner)
    if tenant is not None:
        check_name("A tenant", tenant)


def check_page(limit: int, offset: int) -> None:
    check_count("limit", limit, least=0, most=MAX_COUNT)
    check_count("offset", offset, least=0, most=MAX_COUNT)


def _check_zones(*moments: datetime | None) -> None:
    for moment in moments:
        if moment is not None and moment.utcoffset() is None:
            raise UserError(f"{moment} has no time zone. Use datetime.now(UTC).")


def exact_matches(**wanted: str | None) -> Match:
    """A listing's filters, checked, and without those that are None."""
    check_owner(wanted.get("owner"), wanted.get("tenant"))
    for name, value in wanted.items():
        if not isinstance(value, str | None):
            raise UserError(f"The {name} to list by is text, not {value!r:.80}.")
    return {name: value for name, value in wanted.items() if value is not None}


def metadata_text(metadata: dict[str, Any]) -> str | None:
    """As JSON, or None if there is none."""
    try:
        return json.dumps(metadata) if metadata else None
    except (TypeError, ValueError, RecursionError) as error:
        raise UserError(f"A conversation's metadata must be JSON data: {error}.") from error


def searchable(conversation_id: str, title: str) -> str:
    """The text that a casefolded search term is looked for in."""
    return f"{conversation_id}\n{title}".casefold()
