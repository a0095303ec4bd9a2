"""What callers are told when something goes wrong. It is never an exception's own text."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from agents import exceptions as errors
from agents._util import Json, logger


class Refusal(Exception):
    """An error that was worded for the caller."""

    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status, self.code, self.message = status, code, message
        self.body: Json = {"error": {"code": code, "message": message, **details}}


_TOOL_TRIPWIRES = (
    errors.ToolInputGuardrailTripwireTriggered,
    errors.ToolOutputGuardrailTripwireTriggered,
)
_LOGGED = "The server's log says why."
_KINDS: list[tuple[type[Exception] | tuple[type[Exception], ...], int, str, str]] = [
    (errors.InputGuardrailTripwireTriggered, 422, "input_blocked", "The message was blocked."),
    (errors.OutputGuardrailTripwireTriggered, 422, "output_blocked", "The answer was blocked."),
    (_TOOL_TRIPWIRES, 422, "tool_blocked", "A tool call was blocked."),
    (errors.ModelRefusalError, 422, "model_refused", "The model declined to answer."),
    (errors.MaxTurnsExceeded, 422, "max_turns", "The agents took too many turns over this."),
    (errors.BudgetExceededError, 402, "budget_exceeded", "The budget has been spent."),
    (errors.ConversationBusyError, 409, "busy", "The conversation is busy. Try again shortly."),
    (errors.ApprovalNotPendingError, 409, "not_pending", "That call does not await a decision."),
    (errors.ModelTimeoutError, 504, "model_timeout", "The model took too long."),
    (errors.ModelBehaviorError, 502, "model_failed", f"The model failed. {_LOGGED}"),
    (errors.StoreError, 503, "store_failed", f"The store failed. {_LOGGED}"),
]


def failed() -> Refusal:
    return Refusal(500, "internal_error", f"Something failed. {_LOGGED}")


def refusal_for(error: Exception) -> Refusal:
    """What to say of an error. If it is no fault of the caller's, this logs it."""
    if isinstance(error, Refusal):
        return error
    refusal = _worded(error)
    if refusal.status >= 500:
        logger.error("A request failed with %s.", refusal.code, exc_info=error)
    return refusal


def _worded(error: Exception) -> Refusal:
    if isinstance(error, errors.UnresolvedToolCallError):
        calls = [asdict(call) for call in error.calls]
        problem = "Tool calls were cut off, and may have taken effect. Someone must resolve them."
        return Refusal(409, "calls_in_doubt", problem, calls=calls)
    for kind, status, code, message in _KINDS:
        if isinstance(error, kind):
            return Refusal(status, code, message)
    # Providers' errors are their SDKs' own, and loading those just to compare takes seconds.
    if any(kind.__name__ == "APIError" for kind in type(error).__mro__):
        return Refusal(502, "model_failed", f"The model failed. {_LOGGED}")
    return failed()
