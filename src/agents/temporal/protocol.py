"""What clients, the workflow and workers say to each other.

It is plain JSON, which any of Temporal's data converters can carry. It is kept in the histories of
open workflows, so a name's meaning may never change.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypeAlias

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from agents._core.tool_output import CallResult, to_plain
from agents.exceptions import UnresolvedCall, UserError
from agents.stores import DeferredCall, PendingApproval
from agents.usage import Usage

WORKFLOW = "agents.conversation.v1"
DIRECT_WORKFLOW = "agents.direct.v1"
ACTIVITY = "agents.perform.v1"
UPDATE = "submit"
RUN_IS_FULL = "RunIsFull"
DEFAULT_TASK_QUEUE = "agents"

# Ten commands may reach the workflow in one gRPC message, which holds 4 MB.
MAX_PAYLOAD_BYTES = 250_000

Read: TypeAlias = Literal["pending", "deferred", "unresolved", "status", "length", "open_run"]
Method: TypeAlias = Literal[
    "send", "resume", "expire", "hand_back", "transfer", "set_timer",
    "approve", "reject", "complete", "answer", "post", "cancel", "withdraw", "take", "make_way",
    Read,
]  # fmt: skip
QUEUED = ("send", "resume", "expire", "unresolved", "hand_back", "transfer", "set_timer")
"""The methods that wait their turn and set the timer. Each other has a workflow to itself."""

LOCAL = (
    "cancel", "withdraw", "take", "make_way", "pending", "deferred", "status", "length", "open_run",
)  # fmt: skip
"""Those that are local activities, whose slots no run can take."""


class Owned(TypedDict):
    owner: str | None
    tenant: str | None
    metadata: dict[str, Any] | None


class Command(TypedDict):
    """A call to a method of a `Conversation`, a step on the way to one, or the timer's."""

    conversation_id: str
    method: Method
    keywords: dict[str, Any]
    attempts: int
    heartbeat_timeout: float
    owned: NotRequired[Owned]


class Fault(TypedDict):
    type: str
    message: str
    fields: dict[str, Any]
    transient: bool
    code: NotRequired[str]
    public_message: NotRequired[str]


class Outcome(TypedDict):
    value: NotRequired[Any]
    fault: NotRequired[Fault]
    expires_in: NotRequired[float | None]
    """Seconds until the timer is due, or None for no timer. Absent if that is not known."""


class Timer(TypedDict):
    at: float
    command: Command
    failures: int


@dataclass(frozen=True, slots=True)
class TemporalResult:
    """A run that has ended, or has paused for calls that wait.

    An output's `repr=False` fields never go through Temporal. `usage.cost_usd` is worked out in the
    client, so repeat any `set_price` there.
    """

    final_output: Any
    """Text, or an `output_type`'s value as plain data. None until there is one."""

    last_agent: str
    """The name of the agent that has the conversation."""

    interruptions: list[PendingApproval]
    """The calls that wait for approval."""

    usage: Usage
    """Requests and tokens, nested agents included."""

    deferred: list[DeferredCall] = field(default_factory=list)
    """The calls that wait for a result, or for the user's answer."""


RESULT = TypeAdapter(TemporalResult)
APPROVALS = TypeAdapter(list[PendingApproval])
DEFERRED = TypeAdapter(list[DeferredCall])
DOUBTS = TypeAdapter(tuple[UnresolvedCall, ...])


def size_of(payload: Any) -> int:
    return len(json.dumps(payload))


def plain_resolve(resolve: Any) -> Any:
    if isinstance(resolve, Mapping):
        return {call_id: _plain_answer(answer) for call_id, answer in resolve.items()}
    return _plain_answer(resolve)


def _plain_answer(answer: Any) -> Any:
    if isinstance(answer, CallResult):
        return [to_plain(answer.value, redact=True)]  # In a list, as it may itself be "retry".
    if answer in ("retry", "skip"):
        return answer
    raise UserError(
        f'A call is resolved with "retry", "skip" or CallResult(its result), not {answer!r:.100}.'
    )


def resolve_from(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {call_id: resolve_from(answer) for call_id, answer in plain.items()}
    return CallResult(plain[0]) if isinstance(plain, list) else plain
