"""Steps in a row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from agents._core.team import traits_of
from agents.agent import Agent
from agents.exceptions import UserError
from agents.patterns.base import Pattern
from agents.patterns.steps import Step, Steps, name_of, output_type_of
from agents.run_context import TContext


@dataclass(eq=False, repr=False)
class Pipeline(Pattern[TContext]):
    """Gives each step the output of the one before. The last one's is the pipeline's.

    An agent is given the value as text or JSON, a function a copy, and a tool the value validated.
    `max_tool_result_chars` does not cut it. `StopRun` at a step that is a tool raises
    `PatternError`.
    """

    _: KW_ONLY
    steps: Sequence[Step]

    def _verify(self) -> None:
        self._check_steps("steps", self.steps)
        for step in self.steps:
            output_type_of(step)  # Refuses one that cannot be stored.

    def _members(self) -> Sequence[Step]:
        return self.steps

    def _gives(self) -> Any:
        return output_type_of(self.steps[-1])

    async def _perform(self, steps: Steps) -> Any:
        await self._check_order(steps)
        first, *rest = self.steps
        value = await steps.start(name_of(first), first)
        for step in rest:
            value = await steps.output(name_of(step), step, value)
        return value

    async def _check_order(self, steps: Steps) -> None:
        """Steps are found again by name, so namesakes that swapped would take each other's work."""
        agents = list(dict.fromkeys(step for step in self.steps if isinstance(step, Agent)))
        names = [agent.name for agent in agents]
        order = [traits_of(agent) for agent in agents if names.count(agent.name) > 1]
        if not order:
            return
        if (noted := steps.journal.recall("namesakes")) is None:
            await steps.journal.note("namesakes", " ".join(order))
        elif noted.split() != order and sorted(noted.split()) == sorted(order):
            raise UserError(
                f"This run of {self._title} began with its steps of one name in another order. "
                "Finish it with that order, and give each step a name of its own."
            )
