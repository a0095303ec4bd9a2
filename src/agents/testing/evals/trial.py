"""Runs and scores one case. Whatever goes wrong goes into its result."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from agents._core.tool_output import to_plain
from agents._core.util import MaybeAwaitable, resolved
from agents.conversation import Conversation, copied_context
from agents.exceptions import UserError
from agents.testing.evals.cases import Case, Scorer, expectations, plain_input
from agents.testing.evals.checks import calls_of, checked, path_of
from agents.testing.evals.dialogue import Dialogue
from agents.testing.evals.judge import Judge
from agents.testing.evals.report import CaseResult, Score
from agents.testing.evals.simulated_user import Move, next_move
from agents.testing.evals.unknown_names import unknown_tools
from agents.usage import Usage, whole_cost

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.models.interface import Model
    from agents.result import RunResultBase
    from agents.run_config import RunConfig
    from agents.testing.evals.evaluator import Evaluator

_RAISED = "the scorer raised"


@dataclass(slots=True)
class _Outcome:
    """What has come of a case so far."""

    scores: dict[str, Score] = field(default_factory=dict)
    error: BaseException | None = None
    seconds: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """What is the same for every case of a suite."""

    agent: Agent[Any]
    evaluator: Evaluator
    scorers: Sequence[Scorer]
    judge: str | Model | None
    user_model: str | Model | None
    live_tools: Sequence[str]
    make_context: Callable[[Case], MaybeAwaitable[Any]] | None
    config: RunConfig
    max_turns: int | None

    async def of(self, case: Case, repeat: int) -> CaseResult:
        if self.evaluator.repeats > 1 and case.context is not None and not self.make_context:
            case = replace(case, context=copied_context(case.context))
        outcome = _Outcome()
        dialogue, outcome.error = await self.evaluator.attempt(lambda: self._open(case))
        if dialogue:
            await self._follow_script(case, dialogue, outcome)
        if dialogue and case.user_goal and outcome.error is None:
            await self._simulate_user(case, dialogue, outcome)
        result = dialogue.result() if dialogue else None
        outcome.scores |= await self._verdict(case, result, outcome, self.scorers)
        usage, error = result.usage if result else Usage(), outcome.error
        return CaseResult(
            name=case.name,
            repeat=repeat,
            input=plain_input(case),
            expectations=expectations(case),
            output=to_plain(result.final_output, redact=True) if result else None,
            messages=dialogue.messages if dialogue and (case.turns or case.user_goal) else [],
            path=path_of(result) if result else [],
            calls=calls_of(result) if result else [],
            scores=outcome.scores,
            error=None if error is None else str(error),
            error_type=None if error is None else type(error).__name__,
            seconds=outcome.seconds,
            requests=usage.requests,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cost_usd=whole_cost(usage),
        )

    async def _open(self, case: Case) -> Dialogue:
        context = await resolved(self.make_context(case)) if self.make_context else case.context
        options: dict[str, Any] = {"max_turns": self.max_turns, "run_config": self.config}
        options |= {"context": context, "store_context": False}
        if not (start := case.starts_from):
            return Dialogue(Conversation(self.agent, **options), [])
        live = [*self.live_tools, *case.live_tools]
        return Dialogue(await start.fork(self.agent, live_tools=live, **options), start.history)

    async def _follow_script(self, case: Case, dialogue: Dialogue, outcome: _Outcome) -> None:
        if not (turns := case.turns):
            await self._say(case.input, case, dialogue, outcome)
        for number, turn in enumerate(turns, 1):
            await self._say(turn.input, case, dialogue, outcome, turn.approve)
            scores = await self._verdict(turn, dialogue.result(only_last=True), outcome, ())
            outcome.scores |= {f"turn {number} {name}": each for name, each in scores.items()}
            if outcome.error is not None:
                if number < len(
                    turns
                ):  # Even if the case expects the error, the rest is unchecked.
                    outcome.scores["turns"] = Score(False, f"it ended at turn {number}")
                return

    async def _simulate_user(self, case: Case, dialogue: Dialogue, outcome: _Outcome) -> None:
        costs: list[float | None] = []
        passed, reason = False, f"not reached in {case.max_messages} more messages"
        for sent in range(case.max_messages + 1):
            so_far = dialogue.result()
            assert so_far
            ask = partial(next_move, case.user_goal, self.user_model, so_far, dialogue.question)
            asked, error = await self.evaluator.attempt(ask)
            if spent := asked or getattr(error, "run_data", None):
                costs.append(whole_cost(spent.usage))
            if asked is None:
                reason = f"{_RAISED} {type(error).__name__}: {error}"
                break
            move = asked.final_output_as(Move)
            if move.status != "continue":
                passed = move.status == "reached"
                reason = move.message if passed else f"the user gave up: {move.message}"
                break
            if sent < case.max_messages:
                await self._say(move.message, case, dialogue, outcome)
            if outcome.error is not None:
                reason = "an error ended the conversation"
                break
        cost = None if None in costs else math.fsum(filter(None, costs))
        outcome.scores["user_goal"] = Score(passed, reason, cost_usd=cost)

    async def _say(
        self,
        message: Any,
        case: Case,
        dialogue: Dialogue,
        outcome: _Outcome,
        approve: Sequence[str] = (),
    ) -> None:
        started = time.perf_counter()
        say = partial(dialogue.say, message, (*case.approve, *approve), case.stubs)
        _, outcome.error = await self.evaluator.attempt(say)
        outcome.seconds += time.perf_counter() - started

    async def _verdict(
        self, case: Case, result: RunResultBase | None, outcome: _Outcome, scorers: Sequence[Scorer]
    ) -> dict[str, Score]:
        """An error that the case expects is taken off the outcome."""
        scores, error = {}, outcome.error
        if case.raises and (error is None or case.raises in _kinds(error)):
            scores["raises"] = Score(error is not None, "" if error else "the run raised nothing")
            outcome.error = None
        return scores | (await self._scores(case, result, scorers) if outcome.error is None else {})

    async def _scores(
        self, case: Case, result: RunResultBase | None, scorers: Sequence[Scorer]
    ) -> dict[str, Score]:
        if result is None:
            return {"run": Score(False, "the error came before the run began")}
        scores = checked(case, result)
        unknown, error = await self.evaluator.attempt(
            lambda: unknown_tools(case, result, self.agent, self.config)
        )
        if error is not None:
            unknown = {"run": Score(False, f"the team's tools could not be listed: {error}")}
        scores |= {name: s for name, s in (unknown or {}).items() if scores.get(name, True)}
        judges: list[Scorer] = (
            [Judge(case.rubric, self.judge, name="rubric")] if case.rubric else []
        )
        for scorer in [*judges, *scorers, *case.scorers]:
            name = _name(scorer)
            while name in scores or name in ("raises", "turns", "user_goal"):
                name += "'"
            scores[name] = await self._score(scorer, case, result)
        return scores

    async def _score(self, scorer: Scorer, case: Case, result: RunResultBase) -> Score:
        score, error = await self.evaluator.attempt(lambda: resolved(scorer(case, result)))
        if error is not None:
            spent = getattr(error, "run_data", None)  # A judge's, which was paid for all the same.
            cost = whole_cost(spent.usage) if spent else 0.0
            return Score(False, f"{_RAISED} {type(error).__name__}: {error}", cost_usd=cost)
        if isinstance(score, Score):
            return score
        if isinstance(score, bool):
            return Score(score)
        return Score(False, f"a scorer returns True, False or a Score, not {score!r:.100}")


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
