"""`agents triage`: how a triage that learns is doing."""

from __future__ import annotations

import asyncio
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agents._core.pricing import in_dollars
from agents.cli import options, terminal
from agents.cli.storage import open_store

if TYPE_CHECKING:
    from agents.triage import TriagePeriod, TriageProgress

_HOURS = {"hour": 1, "day": 24, "week": 7 * 24}
_HEADINGS = (
    "FROM (UTC)",
    "REQUESTS",
    "LOCAL",
    "AUDITS",
    "AGREEMENT",
    "AT LEAST",
    "CALLS SAVED",
    "SAVED",
)


def progress(
    every: Annotated[
        Literal["hour", "day", "week"], typer.Option(help="The length of a row's period.")
    ] = "day",
    days: Annotated[
        int, typer.Option(min=1, max=36_500, metavar="N", help="How far to go back.")
    ] = 30,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Show what a triage that learns routes locally, how well it agrees, and what that saves."""
    from agents.triage import triage_progress

    async def read() -> list[TriageProgress]:
        since = datetime.now(UTC) - timedelta(days=days)
        async with open_store(store, must_exist=True) as opened:
            return await triage_progress(opened, every=timedelta(hours=_HOURS[every]), since=since)

    found = asyncio.run(read())
    if as_json:
        terminal.result_json([asdict(each) for each in found])
        return
    when = "%Y-%m-%d %H:%M" if every == "hour" else "%Y-%m-%d"
    for each in found:
        rows = [_row(f"{period.start:{when}}", period, "") for period in each.periods]
        terminal.row(terminal.out, (each.name, "bold"))
        terminal.table(_HEADINGS, [*rows, _row("In all", each.total, "bold")])
    if found:
        terminal.note(("Agreement is with the fallback, and AT LEAST is its 95% bound.", "dim"))
    else:
        terminal.note(("No triage has learned here in that time. See LocalTriage(learn=).", "dim"))


def _row(label: str, period: TriagePeriod, style: str) -> list[tuple[str, str]]:
    cells = (
        label,
        f"{period.requests:,}",
        f"{period.local_share:.0%}",
        f"{period.audits:,}",
        *("-" if n is None else f"{n:.1%}" for n in (period.agreement, period.agreement_bound)),
        f"{period.calls_saved:,}",
        "unknown" if period.dollars_saved is None else in_dollars(period.dollars_saved),
    )
    return [(cell, style) for cell in cells]
