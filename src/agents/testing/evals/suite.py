"""Runs a suite of cases."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from agents._core.rows import listed
from agents._core.util import MaybeAwaitable
from agents.agent import Agent
from agents.conversation import copied_context
from agents.exceptions import UserError
from agents.models.interface import Model
from agents.run import RunOptions, check_options
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig, as_run_config
from agents.testing.evals.case_files import read_cases
from agents.testing.evals.cases import (
    EXPECTATIONS,
    Case,
    Scorer,
    as_list,
    checked_scorers,
    expectations,
)
from agents.testing.evals.evaluator import Evaluator, named_apart
from agents.testing.evals.headings import sounds_expected
from agents.testing.evals.judge import Judge
from agents.testing.evals.report import EvalReport
from agents.testing.evals.trial import Trial
from agents.testing.evals.unknown_names import refuse_unknown_agents, refuse_unknown_tools


async def evaluate(
    agent: Agent[Any],
    cases: str | os.PathLike[str] | Iterable[Case],
    *,
    scorers: Sequence[Scorer] = (),
    judge: str | Model | None = None,
    user_model: str | Model | None = None,
    live_tools: Sequence[str] = (),
    repeats: int = 1,
    name: str | None = None,
    concurrency: int = 8,
    timeout: float | None = 300,
    progress: bool = True,
    make_context: Callable[[Case], MaybeAwaitable[Any]] | None = None,
    max_turns: int | None = DEFAULT_MAX_TURNS,
    run_config: RunConfig | Mapping[str, Any] | None = None,
) -> EvalReport:
    """Run `agent`, tools and all, on each case, and score the runs.

    `cases` may be a CSV or JSON Lines file. `scorers` apply to every case, and `judge` is the model
    that reads each `rubric`. `user_model`, or else the judge, plays the user for a `user_goal`.
    A case from a conversation runs only its own `live_tools` and these. Each case is run `repeats`
    times. Each message, and each scorer, gets `timeout` seconds. An error fails that case alone.

    Args:
        name: The report's. By default, the agent's.
        concurrency: How many cases run at a time.
        timeout: It cannot stop code that blocks the event loop, such as a scorer that is not async.
        progress: Show a bar on standard error, if that is a terminal.
        make_context: Gives a case a fresh context, in place of `case.context`. For a case from a
            conversation it supplies only what was left out, and other fields keep saved values.
        run_config: A judge takes from it only the model, if it has none, and the tracing switches.
    """
    if not isinstance(agent, Agent):
        raise UserError(f"evaluate takes an agent and then its cases, not {agent!r:.100}.")
    evaluator = Evaluator(
        concurrency=concurrency, repeats=repeats, timeout=timeout, progress=progress
    )
    if not isinstance(judge, str | Model | None):
        raise UserError(f"judge is a model or its name, not {judge!r:.100}. A Judge is a scorer.")
    if not isinstance(user_model, str | Model | None):
        raise UserError(f"user_model is a model or its name, not {user_model!r:.100}.")
    if not all(isinstance(each, str) for each in as_list(live_tools)):
        raise UserError(f"live_tools is a list of the names of tools, not {live_tools!r:.100}.")
    config = as_run_config(run_config)
    check_options("evaluate", {"max_turns": max_turns}, RunOptions.__optional_keys__)
    trial = Trial(
        agent=agent,
        evaluator=evaluator,
        scorers=checked_scorers(scorers),
        judge=judge,
        user_model=user_model or judge,
        live_tools=as_list(live_tools),
        make_context=make_context,
        config=config,
        max_turns=max_turns,
    )
    given = _cases(cases, trial.scorers)
    names = named_apart([case.name for case in given])
    suite = [
        case if case.name == each else replace(case, name=each)
        for case, each in zip(given, names, strict=True)
    ]
    refuse_unknown_agents(suite, agent)
    refuse_unknown_tools(suite, agent, config)
    if repeats > 1 and not make_context:
        _refuse_shared_contexts(suite)
    name, began = name or agent.name, datetime.now(UTC)
    return EvalReport(name, began, await evaluator.run(name, suite, trial.of))


def _cases(
    source: str | os.PathLike[str] | Iterable[Case], scorers: Sequence[Scorer]
) -> list[Case]:
    if not isinstance(source, os.PathLike | Iterable):
        raise UserError(f"cases is a file's path or a list of Case, not {source!r:.100}.")
    cases = read_cases(source) if isinstance(source, str | os.PathLike) else list(source)
    if not cases:
        raise UserError("There are no cases. Give at least one.")
    unchecked = []
    for case in cases:
        if not isinstance(case, Case):
            raise UserError(f'A case is Case("input", contains="..."), not {case!r:.100}.')
        if not (scorers or any(c.scorers or expectations(c) for c in (case, *case.turns))):
            unknown = f" Nothing reads {', '.join(case.metadata)}." if case.metadata else ""
            unchecked.append(f"Case {case.name!r:.80} expects nothing.{unknown}")
    if unchecked:
        remedy = f"Give a scorer, or one of {', '.join(EXPECTATIONS)}."
        raise UserError("\n".join([*listed(unchecked), remedy]))
    for case in (each for whole in cases for each in (whole, *whole.turns)):
        if all(isinstance(scorer, Judge) for scorer in (*scorers, *case.scorers)):
            _refuse_unread(case)
    return cases


def _refuse_unread(case: Case) -> None:
    if unread := [name for name in case.metadata if sounds_expected(str(name))]:
        raise UserError(
            f"Case {case.name!r:.80}: nothing checks {', '.join(map(repr, unread))}. Give a scorer "
            f"that reads it from case.metadata, or use one of {', '.join(EXPECTATIONS)}."
        )


def _refuse_shared_contexts(cases: list[Case]) -> None:
    for case in cases:
        if hasattr(case.context, "__dict__") and copied_context(case.context) is case.context:
            raise UserError(
                f"Case {case.name!r:.80}: its context cannot be copied, so each repeat would see "
                "what the others did to it. Give make_context, or use a dataclass."
            )
