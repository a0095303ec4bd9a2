"""Limits on what a run or a conversation may spend."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from agents.exceptions import UserError

__all__ = ["Budget"]


@dataclass(frozen=True, kw_only=True)
class Budget:
    """`RunConfig(budgets=[...])`. Agents used as tools spend from their caller's budgets."""

    usd: float | None = None
    """No model call starts once this much is spent, so the last one may take the total past it."""

    tokens: int | None = None
    """Likewise, in input and output tokens together."""

    tool_calls: int | None = None
    """No more than this many start.

    A call to an agent used as a tool counts as one, as does a pattern's own call and each of its
    function steps. A handoff counts as none.
    """

    per: Literal["run", "conversation"] = "run"
    """In a `Conversation`, a run is one message and all that comes of it."""

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.usd, self.tokens, self.tool_calls) if limit is not None]
        if not limits or not all(isinstance(limit, int | float) and limit >= 0 for limit in limits):
            raise UserError("A Budget has usd, tokens or tool_calls, each a number from 0 up.")
        if self.per not in ("run", "conversation"):
            raise UserError(f'A Budget is per "run" or "conversation", not {self.per!r}.')
