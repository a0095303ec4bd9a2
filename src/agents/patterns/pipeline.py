"""Steps in a row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from agents.patterns.base import Pattern
from agents.patterns.steps import Step, Steps, name_of, output_type_of
from agents.run_context import TContext


@dataclass(eq=False, repr=False)
class Pipeline(Pattern[TContext]):
    """Gives each step the output of the one before. The last one's is the pipeline's."""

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
        first, *rest = self.steps
        value = await steps.start(name_of(first), first)
        for step in rest:
            value = await steps.output(name_of(step), step, value)
        return value
