"""Runs and scores one case. Whatever goes wrong goes into its result."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from agents._core.tool_output import to_plain
from agents._core.util import MaybeAwaitable, resolved
from agents.exceptions import UserError
from agents.models.sender import as_trial
from agents.run import Runner
from agents.testing.evals.cases import Case, Scorer, expectations
from agents.testing.evals.checks import calls_of, checked, path_of
from agents.testing.evals.judge import Judge
from agents.testing.evals.report import CaseResult, Score
from agents.testing.evals.unknown_names import unknown_tools
from agents.usage import Usage, whole_cost

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.models.interface import Model
    from agents.result import RunResultBase
    from agents.run import RunOptions
    from agents.run_config import RunConfig

T = TypeVar("T")
_RAISED = "the scorer raised"


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """What is the same for every case of a suite."""

    agent: Agent[Any]
    scorers: Sequence[Scorer]
    judge: str | Model | None
    timeout: float | None
    make_context: Callable[[Case], MaybeAwaitable[Any]] | None
    config: RunConfig
    options: RunOptions[Any]

    async def of(self, case: Case) -> CaseResult:
        started = time.perf_counter()
        result: RunResultBase | None
        result, error = await self._attempt(lambda: self._run(case))
        seconds = time.perf_counter() - started
        if error is not None:
            result = getattr(error, "run_data", None)
        scores = {}
        if case.raises and (error is None or case.raises in _kinds(error)):
            scores["raises"] = Score(error is not None, "" if error else "the run raised nothing")
            error = None
        if error is None:
            scores |= await self._scores(case, result)
        usage = result.usage if result else Usage()
        return CaseResult(
            name=case.name,
            input=to_plain(case.input),
            expectations=expectations(case),
            output=to_plain(result.final_output, redact=True) if result else None,
            path=path_of(result) if result else [],
            calls=calls_of(result) if result else [],
            scores=scores,
            error=None if error is None else str(error),
            error_type=None if error is None else type(error).__name__,
            seconds=seconds,
            requests=usage.requests,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cost_usd=whole_cost(usage),
        )

    async def _run(self, case: Case) -> RunResultBase:
        context = await resolved(self.make_context(case)) if self.make_context else case.context
        with as_trial():
            result = await Runner.run(self.agent, case.input, context=context, **self.options)
            while approved := [call for call in result.interruptions if call.name in case.approve]:
                state = result.to_state()
                for call in approved:
                    state.approve(call)
                result = await Runner.run(self.agent, state, context=context, **self.options)
        return result

    async def _scores(self, case: Case, result: RunResultBase | None) -> dict[str, Score]:
        if result is None:
            return {"run": Score(False, "the error came before the run began")}
        scores = checked(case, result)
        unknown, error = await self._attempt(
            lambda: unknown_tools(case, result, self.agent, self.config)
        )
        if error is not None:
            unknown = {"run": Score(False, f"the team's tools could not be listed: {error}")}
        scores |= {name: s for name, s in (unknown or {}).items() if scores.get(name, True)}
        judges: list[Scorer] = (
            [Judge(case.rubric, self.judge, name="rubric")] if case.rubric else []
        )
        for scorer in [*judges, *self.scorers, *case.scorers]:
            name = _name(scorer)
            while name in scores or name == "raises":
                name += "'"
            scores[name] = await self._score(scorer, case, result)
        return scores

    async def _score(self, scorer: Scorer, case: Case, result: RunResultBase) -> Score:
        score, error = await self._attempt(lambda: resolved(scorer(case, result)))
        if error is not None:
            spent = getattr(error, "run_data", None)  # A judge's, which was paid for all the same.
            cost = whole_cost(spent.usage) if spent else 0.0
            return Score(False, f"{_RAISED} {type(error).__name__}: {error}", cost_usd=cost)
        if isinstance(score, Score):
            return score
        if isinstance(score, bool):
            return Score(score)
        return Score(False, f"a scorer returns True, False or a Score, not {score!r:.100}")

    async def _attempt(
        self, work: Callable[[], Awaitable[T]]
    ) -> tuple[T | None, BaseException | None]:
        try:
            async with asyncio.timeout(self.timeout) as limit:
                return await work(), None
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return None, error  # Not the suite, but something that the work was waiting for.
        except Exception as error:
            if isinstance(error, TimeoutError) and limit.expired():
                error.args = (f"It was stopped after {self.timeout:g} s. Raise timeout= for more.",)
                vars(error)["run_data"] = getattr(error.__cause__, "run_data", None)
            return None, error


def mistake_in(result: CaseResult) -> str | None:
    """The mistake in the settings that kept a case from starting or from being scored."""
    if result.error_type == UserError.__name__ and not (result.calls or result.requests):
        return result.error
    start = f"{_RAISED} {UserError.__name__}: "
    reasons = (score.reason for score in result.scores.values())
    return next((each.removeprefix(start) for each in reasons if each.startswith(start)), None)


def _kinds(error: BaseException) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]


def _name(scorer: object) -> str:
    function = getattr(scorer, "func", scorer)  # A partial.
    return str(getattr(function, "__name__", type(function).__name__)).replace("<lambda>", "scorer")
