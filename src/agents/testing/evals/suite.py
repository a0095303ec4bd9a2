"""Runs a suite of cases."""

from __future__ import annotations

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from agents._core.measuring import progress_bar
from agents._core.rows import listed
from agents._core.util import MaybeAwaitable
from agents.agent import Agent
from agents.exceptions import UserError
from agents.models.interface import Model
from agents.run import RunOptions, check_options
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig, as_run_config
from agents.testing.evals.case_files import read_cases
from agents.testing.evals.cases import EXPECTATIONS, Case, Scorer, checked_scorers, expectations
from agents.testing.evals.headings import sounds_expected
from agents.testing.evals.judge import Judge
from agents.testing.evals.report import CaseResult, EvalReport
from agents.testing.evals.trial import Trial
from agents.testing.evals.unknown_names import refuse_unknown_agents, refuse_unknown_tools


async def evaluate(
    agent: Agent[Any],
    cases: str | os.PathLike[str] | Iterable[Case],
    *,
    scorers: Sequence[Scorer] = (),
    judge: str | Model | None = None,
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
    that reads each `rubric`. A case's run, and each of its scorers, gets `timeout` seconds. An
    error in one fails that case alone.
    """
    if not isinstance(agent, Agent):
        raise UserError(f"evaluate takes an agent and then its cases, not {agent!r:.100}.")
    if type(concurrency) is not int or concurrency < 1:
        raise UserError(f"concurrency must be 1 or more, not {concurrency!r}.")
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise UserError(f"timeout is a positive number of seconds or None, not {timeout!r}.")
    if not isinstance(judge, str | Model | None):
        raise UserError(f"judge is a model or its name, not {judge!r:.100}. A Judge is a scorer.")
    config = as_run_config(run_config)
    options = RunOptions[Any](max_turns=max_turns, run_config=config)
    check_options("evaluate", options, RunOptions.__optional_keys__)
    trial = Trial(
        agent=agent,
        scorers=checked_scorers(scorers),
        judge=judge,
        timeout=timeout,
        make_context=make_context,
        config=config,
        options=options,
    )
    suite = _named_apart(_cases(cases, trial.scorers))
    refuse_unknown_agents(suite, agent)
    refuse_unknown_tools(suite, agent, config)
    name, began = name or agent.name, datetime.now(UTC)
    waiting = iter(suite)
    results: dict[str, CaseResult] = {}

    async def work(advance: Callable[[bool], None] | None) -> None:
        for case in waiting:
            # A task of its own, so that no case sees the context variables that another has set.
            result = results[case.name] = await asyncio.create_task(trial.of(case))
            if advance:
                advance(result.passed)

    with progress_bar(name, len(suite)) if progress else nullcontext() as advance:
        async with asyncio.TaskGroup() as workers:
            for _ in range(min(concurrency, len(suite))):
                workers.create_task(work(advance))
    return EvalReport(name, began, [results[case.name] for case in suite])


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
        if not (scorers or case.scorers or expectations(case)):
            unknown = f" Nothing reads {', '.join(case.metadata)}." if case.metadata else ""
            unchecked.append(f"Case {case.name!r:.80} expects nothing.{unknown}")
    if unchecked:
        remedy = f"Give a scorer, or one of {', '.join(EXPECTATIONS)}."
        raise UserError("\n".join([*listed(unchecked), remedy]))
    for case in cases:
        if all(isinstance(scorer, Judge) for scorer in (*scorers, *case.scorers)):
            _refuse_unread(case)
    return cases


def _refuse_unread(case: Case) -> None:
    if unread := [name for name in case.metadata if sounds_expected(str(name))]:
        raise UserError(
            f"Case {case.name!r:.80}: nothing checks {', '.join(map(repr, unread))}. Give a scorer "
            f"that reads it from case.metadata, or use one of {', '.join(EXPECTATIONS)}."
        )


def _named_apart(cases: list[Case]) -> list[Case]:
    """Comparisons go by name, so a second case of one name becomes "name (2)"."""
    taken, seen, named = {case.name for case in cases}, Counter[str](), []
    for case in cases:
        seen[case.name] += 1
        if seen[case.name] > 1:
            while (name := f"{case.name} ({seen[case.name]})") in taken:
                seen[case.name] += 1
            case = replace(case, name=name)
        named.append(case)
    return named
