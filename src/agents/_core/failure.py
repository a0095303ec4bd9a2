"""What is known of any error, ours or a provider's, for those who must report or retry it."""

from __future__ import annotations

from dataclasses import dataclass

from agents._core.unicode import encodable
from agents._core.util import printable
from agents.exceptions import AgentsException, ModelBehaviorError
from agents.models.failures import default_advice
from agents.retry import ModelRetryAdviceRequest

_MAX_REASON_CHARS = 1_000


@dataclass(frozen=True, slots=True)
class Failure:
    """The facts of an error."""

    code: str
    public_message: str
    """Safe for any caller."""

    is_retryable: bool
    reason: str
    """The error's own text, for staff."""

    @classmethod
    def of(cls, error: Exception) -> Failure:
        # By name, since providers' errors are their SDKs' own, and loading those takes seconds.
        is_providers = any(kind.__name__ == "APIError" for kind in type(error).__mro__)
        is_ours = isinstance(error, AgentsException) and not is_providers
        facts: type[AgentsException] | AgentsException
        if isinstance(error, AgentsException) and is_ours:
            # Its cause does not matter: a tool's failure is on record, and a retry would hide it.
            facts, is_retryable, reason = error, error.is_retryable, printable(error)
        else:
            facts = ModelBehaviorError if is_providers else AgentsException
            is_retryable = is_transient(error)
            reason = f"{type(error).__name__}: {printable(error)}"
        reason = encodable(reason[:_MAX_REASON_CHARS])
        return cls(facts.code, facts.public_message, is_retryable, reason)


def is_transient(error: Exception) -> bool:
    """Whether it, or its cause, is a fault of the network or of a server that tends to pass."""
    return bool(default_advice(ModelRetryAdviceRequest(error, 1, False), False).suggested)


def stored_error(code: str, reason: str) -> AgentsException:
    """An error that is known only from a store."""
    error = AgentsException(reason)
    error.code, error.public_message = code, public_message_for(code)
    return error


def public_message_for(code: str | None) -> str:
    """The words for a code that has been read from a store."""
    kinds = [AgentsException]
    for kind in kinds:
        if kind.code == code:
            return kind.public_message
        kinds += kind.__subclasses__()
    return AgentsException.public_message
