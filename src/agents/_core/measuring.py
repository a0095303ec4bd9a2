"""What the evaluations of routing and of cases share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager


def quantile_of(values: Sequence[float], quantile: float) -> float:
    """The least of the values that this share of them do not exceed."""
    if not 0 <= quantile <= 1:
        raise ValueError(f"A quantile is from 0 to 1, such as 0.95, not {quantile!r}.")
    return sorted(values)[max(math.ceil(quantile * len(values)) - 1, 0)]


@contextmanager
def progress_bar(name: str, total: int) -> Iterator[Callable[[bool], None]]:
    """Gives a function to call as each case ends. Only a terminal is drawn on."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, force_jupyter=False)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[failed]} failed"),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,  # Or what tools print would go to standard error.
        disable=not console.is_terminal,
    )
    task, failed = bar.add_task(name, total=total, failed=0), 0

    def advance(passed: bool) -> None:
        nonlocal failed
        failed += not passed
        bar.update(task, advance=1, failed=failed)

    with bar:
        yield advance
