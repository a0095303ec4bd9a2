"""What the log says of a call that waits, or has done."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime

from agents.conversation import Conversation
from agents.exceptions import UnresolvedCall
from agents.stores import ConversationInfo, DeferredCall, PendingApproval, Store
from agents.timeline import Step, timeline


@dataclass(frozen=True, slots=True)
class Doubt:
    conversation_id: str
    call: UnresolvedCall
    retries: int
    """What is known of one attempt says nothing of the next."""


async def doubts_in(store: Store, info: ConversationInfo | None) -> list[Doubt]:
    if not (info and info.in_doubt):
        return []
    # In this order, so that a retry between the two makes the answer stale and not the reverse.
    steps, run = await _steps(store, info.id), await Conversation(id=info.id, store=store).run()
    calls = run.open_calls if run else ()
    return [Doubt(info.id, call, _retries(steps.get(("tool", call.call_id)))) for call in calls]


async def outcome_of_doubt(store: Store, doubt: Doubt) -> str | None:
    """None while that attempt is still open."""
    step = (await _steps(store, doubt.conversation_id)).get(("tool", doubt.call.call_id))
    if _retries(step) != doubt.retries:
        return "It has been run again."
    return _ending(step)


async def outcome_of(store: Store, call: PendingApproval | DeferredCall) -> str | None:
    """None while it still waits."""
    steps = await _steps(store, call.conversation_id)
    tool = steps.get(("tool", call.call_id))
    is_late = call.expires_at is not None and call.expires_at <= datetime.now(UTC)
    if isinstance(call, PendingApproval) and (asked := steps.get(("approval", call.call_id))):
        if asked.status in ("approved", "rejected"):
            return f"{asked.status.capitalize()}{_by(asked.details['by'])}."
        if asked.status == "paused" and not tool:
            return "The time to approve it has run out." if is_late else None
    return _ending(tool) or ("The time for it has run out." if is_late else None)


def _ending(step: Step | None) -> str | None:
    if step and step.details.get("given_by"):
        return f"Its result was given{_by(step.details['given_by'])}."
    if step and step.status in ("running", "paused") and "given_by" not in step.details:
        return None
    return "It no longer waits."


def _by(name: str | None) -> str:
    return f" by {name}" if name else ""


def _retries(step: Step | None) -> int:
    return int(step.details.get("retried", 0)) if step else 0


async def _steps(store: Store, id: str) -> dict[tuple[str, str | None], Step]:
    steps = (step for turn in await timeline(store, id) for _, step in turn.walk())
    return {(step.kind, step.details.get("call_id")): step for step in steps}
