"""Generate, judge and retry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from agents.agent import Agent
from agents.patterns.base import Pattern, giving
from agents.patterns.errors import PatternError
from agents.patterns.steps import Step, Steps, check_step, output_type_of, user
from agents.patterns.values import as_text, typed
from agents.run_context import TContext


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Whether a draft will do, and if not, what to change."""

    feedback: str = ""
    passed: bool


@dataclass(eq=False, repr=False)
class Refine(Pattern[TContext]):
    """Has `writer` try again, with the judge's feedback, until a draft passes.

    A judge that is an agent sees each draft afresh. A writer that is a pattern gets the task and
    the feedback in one message.
    """

    _: KW_ONLY
    writer: Agent[Any]
    judge: Step
    """An agent, or a function from a draft to a `Verdict`."""

    max_attempts: int = 3
    on_failure: Literal["raise", "last"] = "raise"
    """With "last", the last draft is the output even if it did not pass."""

    def _verify(self) -> None:
        self._check_agents("writer", self.writer)
        check_step(self.judge, self._title)
        self._check_counts("max_attempts")
        self._check_choice("on_failure", "raise", "last")

    def _members(self) -> Sequence[Step]:
        return [self.writer, self.judge]

    def _gives(self) -> Any:
        return output_type_of(self.writer)

    async def _perform(self, steps: Steps) -> Any:
        seen = steps.history
        for _ in range(self.max_attempts):
            result = await steps.run("draft", self.writer, seen)
            verdict = await self._judged(steps, result.final_output)
            if verdict.passed:
                return result.final_output
            feedback = f"That did not pass. Try again. {verdict.feedback}"
            if (
                self.writer.turns_taken_by == "code"
            ):  # A workflow or a function reads only the latest message.
                feedback = f"{steps.task}\n\nAn earlier try did not pass. {verdict.feedback}"
            seen = [*result.to_input_list(), user(feedback)]
        if self.on_failure == "last":
            return result.final_output
        raise PatternError(
            f"No draft of {self._title} passed in {self.max_attempts} tries. {verdict.feedback}"
        )

    async def _judged(self, steps: Steps, draft: Any) -> Verdict:
        if isinstance(self.judge, Agent):
            message = f"Judge this answer to the request.\n\n{as_text(draft)}"
            given = await steps.ask("verdict", giving(self.judge, Verdict), message)
        else:
            given = await steps.output("verdict", self.judge, draft)
        verdict: Verdict = typed(given, Verdict, "The judge's output")
        return verdict
