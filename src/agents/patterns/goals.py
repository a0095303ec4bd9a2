"""Instructions made of goals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from agents._core.util import MaybeAwaitable, evaluated
from agents.agent import Agent
from agents.exceptions import UserError
from agents.run_context import RunContextWrapper


@dataclass(frozen=True)
class Goal:
    """Something for an agent to aim at."""

    text: str
    _: KW_ONLY
    priority: float = 0
    """Higher comes first, and wins a conflict. Equals keep their order."""

    when: bool | Callable[[RunContextWrapper[Any]], MaybeAwaitable[bool]] = True
    """Whether it applies on this turn."""

    def __post_init__(self) -> None:
        if not (isinstance(self.text, str) and self.text.strip()):
            raise UserError(f"A goal is some text, not {self.text!r:.100}.")
        if not isinstance(self.priority, int | float):
            raise UserError(f"A goal's priority is a number, not {self.priority!r:.100}.")


class Goals:
    """`Agent(instructions=Goals(...))` lists the goals that apply, the most important first."""

    def __init__(self, *goals: Goal | str, intro: str = "") -> None:
        self.goals = [goal if isinstance(goal, Goal) else Goal(goal) for goal in goals]
        self.intro = intro

    async def __call__(self, context: RunContextWrapper[Any], agent: Agent[Any]) -> str:
        ranked = sorted(self.goals, key=lambda goal: -goal.priority)
        texts = [goal.text for goal in ranked if await evaluated(goal.when, context)]
        lines = [f"{n}. " + text.strip().replace("\n", "\n   ") for n, text in enumerate(texts, 1)]
        heading = "Your goals follow. Where two conflict, the earlier one wins."
        listed = "\n".join([heading, *lines]) if lines else ""
        return "\n\n".join(filter(None, [self.intro, listed]))
