"""What brings people, and code's own choices, into a conversation."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from typing_extensions import TypedDict

from agents._core.numbers import check_seconds
from agents.agent import Agent, TurnTaker
from agents.exceptions import UserError

__all__ = ["Deferred", "HandoffTo", "Human"]

_MAX_SECONDS = 100 * 365 * 24 * 3600


class Referral(TypedDict, total=False):
    """For the person who takes over."""

    reason: str
    """Why they are needed, and what the user wants."""


@dataclass(eq=False, repr=False)
class Human(Agent[Any]):
    """A queue of your staff, as the target of a handoff. No model is asked until they hand back."""

    _: KW_ONLY
    timeout: float | None = None
    """Seconds after which the conversation goes back to the agent, if nobody has taken it."""

    turns_taken_by: ClassVar[TurnTaker] = "human"
    _payload_type: ClassVar[Any] = Referral

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.timeout is not None:
            check_seconds("timeout", self.timeout, most=_MAX_SECONDS)


@dataclass(frozen=True)
class HandoffTo:
    """Return this from a tool to hand off, and give the call a result too.

    It goes through the filter of the agent's own handoff to that target, if there is one. List a
    target there with `is_enabled=False` so that another process can find it.
    """

    agent: Agent[Any]
    result: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.agent, Agent):
            raise UserError(f"HandoffTo takes an Agent, not {self.agent!r:.100}.")


@dataclass(frozen=True, kw_only=True)
class Deferred:
    """Return this from a tool whose result will come later, through `complete`."""

    timeout: float | None = None
    """Seconds after which the model is told that none came."""

    question: str | None = None
    """Makes it the user's answer that is waited for."""

    answer_type: Any = str
    """Any type that pydantic has a JSON schema for."""

    def __post_init__(self) -> None:
        if self.timeout is not None:
            check_seconds("timeout", self.timeout, most=_MAX_SECONDS)
        if not isinstance(self.question, str | None):
            raise UserError(f"A question is text, not {self.question!r:.100}.")
        if self.question is None and self.answer_type is not str:
            raise UserError("answer_type= goes with question=.")
