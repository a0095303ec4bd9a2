"""What callers are told when something goes wrong. It is never an exception's own text."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from agents._core.failure import Failure
from agents._core.util import Json, logger
from agents.exceptions import AgentsException, MessageQueuedError, UnresolvedToolCallError

_STATUSES = {
    400: ["invalid_arguments"],
    403: ["forbidden", "requirement_not_met"],
    402: ["budget_exceeded"],
    409: [
        "busy",
        "call_cannot_run",
        "calls_in_doubt",
        "cancelled",
        "cannot_undo",
        "message_id_reused",
        "not_in_doubt",
        "not_pending",
        "not_with_human",
        "queued",
        "taken",
    ],
    413: ["body_too_large"],
    422: ["input_blocked", "output_blocked", "tool_blocked", "model_refused", "max_turns"],
    502: ["model_failed"],
    503: ["store_failed", "shutting_down"],
    504: ["model_timeout"],
}


class Refusal(Exception):
    """An error that was worded for the caller."""

    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status, self.code, self.message = status, code, message
        self.body: Json = {"error": {"code": code, "message": message, **details}}


def failed() -> Refusal:
    return Refusal(500, AgentsException.code, AgentsException.public_message)


def refusal_for(error: Exception, *, for_staff: bool = False) -> Refusal:
    """What to say of an error. If it is no fault of the caller's, this logs it."""
    if isinstance(error, Refusal):
        return error
    failure, details = Failure.of(error), Json()
    status = next((status for status, codes in _STATUSES.items() if failure.code in codes), 500)
    if status >= 500:
        logger.error("A request failed with %s.", failure.code, exc_info=error)
    if isinstance(error, UnresolvedToolCallError) and for_staff:
        details["calls"] = [asdict(call) for call in error.calls]
    if isinstance(error, MessageQueuedError):
        details["message_id"] = error.message_id
    return Refusal(status, failure.code, failure.public_message, **details)
