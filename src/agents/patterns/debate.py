"""Agents answer each other for some rounds, and a judge decides."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from agents.agent import Agent
from agents.patterns.base import Pattern, check_names_differ
from agents.patterns.steps import Step, Steps, output_type_of
from agents.patterns.together import together
from agents.patterns.values import labelled
from agents.run_context import TContext


@dataclass(eq=False, repr=False)
class Debate(Pattern[TContext]):
    """In each round all debaters speak at once, having read the rounds before."""

    _: KW_ONLY
    debaters: Sequence[Agent[Any]]
    judge: Agent[Any]
    """Reads every round, and gives the output."""

    rounds: int = 2
    concurrency: int = 8

    def _verify(self) -> None:
        self._check_steps("debaters", self.debaters, at_least=2)
        self._check_agents("debaters", *self.debaters)
        self._check_agents("judge", self.judge)
        check_names_differ(self._title, self.debaters)
        self._check_counts("rounds", "concurrency")

    def _members(self) -> Sequence[Step]:
        return [*self.debaters, self.judge]

    def _first_steps(self) -> Sequence[Step]:
        return self.debaters

    def _gives(self) -> Any:
        return output_type_of(self.judge)

    async def _perform(self, steps: Steps) -> Any:
        debaters = {debater.name: debater for debater in self.debaters}
        rounds: dict[str, Any] = {}

        async def speak(name: str, _: object) -> Any:
            key = f"round {len(rounds) + 1} {name}"
            if not rounds:
                return await steps.start(key, debaters[name])
            message = (
                f"You are {name} in this debate. Answer the others' points, and give your "
                f"position as it now stands.\n{labelled(rounds)}"
            )
            return await steps.ask(key, debaters[name], message)

        for number in range(1, self.rounds + 1):
            said = await together(dict.fromkeys(debaters, ()), speak, self.concurrency)
            rounds[f"round {number}"] = said
        message = f"Weigh this debate, and give the best answer to the request.\n{labelled(rounds)}"
        return await steps.ask("judge", self.judge, message)
