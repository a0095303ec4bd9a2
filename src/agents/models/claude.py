"""What each generation of Claude accepts, told from its name."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from agents._util import Json

_NAME = re.compile(r"claude-(?:([a-z]+)-)?(\d+)(?:[-.](\d\d?)(?!\d))?")
# The first version that refuses a forced tool. An unknown family is taken to refuse.
_NEVER_FORCED_FROM = {"opus": (5, 5), "sonnet": (5, 5), "haiku": (5, 6), "fable": (5, 1)}
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}
_LARGEST_BUDGET = 32000
LEAST_BUDGET = 1024


@dataclass(frozen=True, slots=True)
class Claude:
    thinks_by_budget: bool = False
    """It has no adaptive thinking."""

    can_be_forced: bool = True
    can_stop_thinking: bool = True

    def thinking_fields(self, reasoning: Json) -> tuple[Json | None, str | None]:
        """`thinking` and `output_config.effort`, for OpenAI's `reasoning`."""
        effort = reasoning.get("effort")
        if effort == "none":
            return ({"type": "disabled"}, None) if self.can_stop_thinking else (None, "low")
        if not (effort or reasoning.get("summary")):
            return None, None
        if self.thinks_by_budget:
            budget = _BUDGETS.get(effort or "medium", _LARGEST_BUDGET)
            return {"type": "enabled", "budget_tokens": budget}, None
        shown = {"display": "summarized"} if reasoning.get("summary") else {}
        return {"type": "adaptive", **shown}, "low" if effort == "minimal" else effort


@lru_cache(maxsize=256)
def claude(name: str) -> Claude:
    """A model that is not Claude is sent whatever was asked for."""
    if not (match := _NAME.search(name)):
        return Claude()
    family, version = match[1], (int(match[2]), int(match[3] or 0))
    return Claude(
        thinks_by_budget=version < (4, 6),
        can_be_forced=version < _NEVER_FORCED_FROM.get(family, (5, 1)),
        can_stop_thinking=version < ((5, 0) if family in ("fable", "mythos") else (5, 5)),
    )
