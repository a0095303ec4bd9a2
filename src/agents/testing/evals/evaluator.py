"""The one loop of every evaluation: it gives each case to a trial, several at a time."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeVar

from agents.exceptions import UserError

MAX_REPEATS = 1000


class Outcome(Protocol):
    @property
    def passed(self) -> bool: ...


T = TypeVar("T")
R = TypeVar("R", bound=Outcome)


@dataclass(frozen=True, slots=True, kw_only=True)
class Evaluator:
    concurrency: int
    repeats: int
    timeout: float | None
    progress: bool

    def __post_init__(self) -> None:
        if type(self.concurrency) is not int or self.concurrency < 1:
            raise UserError(f"concurrency must be 1 or more, not {self.concurrency!r}.")
        if type(self.repeats) is not int or not 1 <= self.repeats <= MAX_REPEATS:
            raise UserError(f"repeats must be from 1 to {MAX_REPEATS:,}, not {self.repeats!r}.")
        timeout = self.timeout
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise UserError(f"timeout is a positive number of seconds or None, not {timeout!r}.")

    async def run(
        self,
        name: str,
        cases: Sequence[T],
        trial: Callable[[T, int], Awaitable[R]],
        check_first: Callable[[R], None] | None = None,
    ) -> list[R]:
        """What the trial made of each case and repeat, in that order. Repeats count from 1.

        Args:
            check_first: The first trial goes alone, and this may raise to spare the rest.
        """
        waiting = enumerate((case, n + 1) for case in cases for n in range(self.repeats))
        total, results = len(cases) * self.repeats, dict[int, R]()

        async def one(case: T, repeat: int) -> R:
            return await trial(case, repeat)

        async def work(trials: Iterable[tuple[int, tuple[T, int]]]) -> None:
            for index, each in trials:
                # A task of its own, so that no case sees the context variables of another.
                results[index] = await asyncio.create_task(one(*each))
                advance(results[index].passed)

        with _progress_bar(name, total, self.progress) as advance:
            if check_first:
                await work([next(waiting)])
                check_first(results[0])
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(self.concurrency, total)):
                    workers.create_task(work(waiting))
        return [results[index] for index in range(total)]

    async def attempt(
        self, work: Callable[[], Awaitable[T]]
    ) -> tuple[T | None, BaseException | None]:
        """What one step of a trial gives within the timeout, or else its error."""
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


def named_apart(names: Sequence[str]) -> Iterator[str]:
    """Comparisons go by name, so a second case of one name becomes "name (2)"."""
    taken, seen = set(names), Counter[str]()
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        yield name if seen[name] == 1 else f"{name} ({seen[name]})"


@contextmanager
def _progress_bar(name: str, total: int, is_wanted: bool) -> Iterator[Callable[[bool], None]]:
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
        disable=not (is_wanted and console.is_terminal),
    )
    task, failed = bar.add_task(name, total=total, failed=0), 0

    def advance(passed: bool) -> None:
        nonlocal failed
        failed += not passed
        bar.update(task, advance=1, failed=failed)

    with bar:
        yield advance
