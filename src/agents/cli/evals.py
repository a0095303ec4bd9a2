"""`agents eval`: suites, routing and comparisons, with an exit code for CI."""

from __future__ import annotations

import asyncio
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agents.cli import options, references, terminal
from agents.cli.exit_codes import FAILED
from agents.cli.target import load
from agents.exceptions import UserError
from agents.run_config import DEFAULT_MAX_TURNS

if TYPE_CHECKING:
    from agents.testing import Case, EvalReport
    from agents.triage import RoutingReport

_VERDICT = "The verdict"

AtLeast = Annotated[
    str | None,
    typer.Option(
        metavar="SHARE",
        help="Fail if fewer pass, as 0.9 or 90%. Without this or a baseline, all must.",
        rich_help_panel=_VERDICT,
    ),
]
Baseline = Annotated[
    Path | None,
    typer.Option(
        metavar="REPORT",
        help="Compare with this saved report, and fail if a case regressed.",
        rich_help_panel=_VERDICT,
    ),
]
Save = Annotated[
    Path | None,
    typer.Option(metavar="REPORT", help="Save the report as JSON.", rich_help_panel=_VERDICT),
]
Concurrency = Annotated[int, typer.Option(min=1, metavar="N", help="How many run at once.")]
Repeats = Annotated[int, typer.Option(min=1, metavar="N", help="How many times each is run.")]


def suite(
    target: options.Target,
    cases: Annotated[Path, typer.Argument(metavar="CASES", help="A CSV or JSON Lines file.")],
    judge: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model that reads each rubric.")
    ] = None,
    scorer: Annotated[
        list[str] | None, typer.Option(metavar="REF", help="A scorer for every case. Repeatable.")
    ] = None,
    user_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model that plays a simulated user.")
    ] = None,
    live_tool: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Runs even in cases from conversations. Repeatable."),
    ] = None,
    repeats: Repeats = 1,
    concurrency: Concurrency = 8,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For each message.")] = 300,
    at_least: AtLeast = None,
    baseline: Baseline = None,
    save: Save = None,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Run the team on each case, and score the runs. Tools are real, except in saved cases.

    With --context, a case's own context object gives the keywords to call it
    with. If a mistake in the settings keeps every case from starting or from
    being scored, the exit code is 2 and nothing is saved.
    """
    from agents.testing import evaluate
    from agents.testing.evals.trial import mistake_in

    gate = _Gate(at_least, baseline, save, cases)
    setup = load(target, model, context, config, max_turns)
    scorers = [references.find(each, setup.home) for each in scorer or ()]

    def context_for(case: Case) -> Any:
        assert setup.make_context
        if not isinstance(case.context, Mapping | None):
            raise UserError("With --context, a case's own context is an object of its arguments.")
        return setup.make_context(**case.context or {})

    async def run() -> EvalReport:
        async with setup.connected():
            return await evaluate(
                setup.agent,
                cases,
                scorers=scorers,
                judge=judge,
                user_model=user_model,
                live_tools=live_tool or (),
                repeats=repeats,
                name=model,
                concurrency=concurrency,
                timeout=timeout,
                make_context=context_for if setup.make_context else None,
                max_turns=max_turns,
                run_config=setup.config,
            )

    report = asyncio.run(run())
    if all(mistakes := [mistake_in(case) for case in report.results]):
        stage = "run" if report.results[0].error else "be scored"
        raise UserError(f"No case could {stage}. {mistakes[0]}")
    gate.judge(report, str(report))


def routing(
    target: options.Target,
    requests: Annotated[
        Path, typer.Argument(metavar="REQUESTS", help="CSV or JSON Lines, with text and agent.")
    ],
    no_agent: Annotated[
        str, typer.Option(metavar="LABEL", help="The label of requests that nobody should get.")
    ] = "none",
    repeats: Repeats = 1,
    concurrency: Concurrency = 8,
    at_least: AtLeast = None,
    baseline: Baseline = None,
    save: Save = None,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
) -> None:
    """See where the entry agent would send each request. No tool runs."""
    from agents.triage import evaluate_routing

    gate = _Gate(at_least, baseline, save, requests)
    setup = load(target, model, context, config)

    async def run() -> RoutingReport:
        async with setup.connected():
            return await evaluate_routing(
                setup.agent,
                requests,
                concurrency=concurrency,
                repeats=repeats,
                no_agent=no_agent,
                context=await setup.context(),
                run_config=setup.config,
            )

    report = asyncio.run(run())
    gate.judge(report.as_eval_report(model or setup.agent.name), str(report))


def compare(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="A saved report: the baseline.")],
    after: Annotated[list[Path], typer.Argument(metavar="AFTER...", help="One or more others.")],
) -> None:
    """Set saved reports side by side, and fail if a case regressed from the first."""
    from agents import testing

    comparison = testing.compare(before, *after)
    terminal.result(str(comparison))
    if comparison.regressed:
        raise typer.Exit(FAILED)


class _Gate:
    """What a report must meet. Mistakes in that are found before any model is paid for."""

    def __init__(
        self, at_least: str | None, baseline: Path | None, save: Path | None, cases: Path
    ) -> None:
        from agents.testing import EvalReport

        self._baseline = EvalReport.load(baseline) if baseline else None
        self._at_least = _share(at_least) if at_least is not None else 0 if baseline else 1
        self._save = save
        if save and save.resolve() in (path.resolve() for path in (baseline, cases) if path):
            raise UserError(f"--save would overwrite {save}, which this run reads. Name another.")
        if save and (save.is_dir() or not _can_write_beside(save)):
            raise UserError(f"The report cannot be saved as {save}. Name another file.")

    def judge(self, report: EvalReport, printed: str) -> None:
        from agents import testing

        if self._save:
            report.save(self._save)
        terminal.result(printed)
        faults = []
        if report.pass_rate < self._at_least:
            faults.append(f"{report.pass_rate:.1%} passed, and {self._at_least:.1%} must.")
        if self._baseline:
            comparison = testing.compare(self._baseline, report)
            terminal.result(f"\n{comparison}")
            if comparison.regressed:
                faults.append(f"{len(comparison.regressed):,} of the cases regressed.")
        if faults:
            terminal.note(("\nFailed: ", "bold red"), " ".join(faults))
            raise typer.Exit(FAILED)


def _can_write_beside(path: Path) -> bool:
    nearest = next(folder for folder in path.resolve().parents if folder.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _share(text: str) -> float:
    try:
        # Dividing by 100 would put 70% a hair off 7 of 10.
        share = float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise UserError(f"--at-least is a share such as 0.9 or 90%, not {text!r}.")
    return share
