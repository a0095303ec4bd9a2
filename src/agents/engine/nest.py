"""The runs that one tool call makes. Their records go in the caller's log."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agents._core.util import cancel_and_wait
from agents.engine import budgets
from agents.engine.records import Nested, Record
from agents.exceptions import (
    CallCannotRunError,
    NestingTooDeepError,
    RunCancelledError,
    StoreError,
    UnresolvedToolCallError,
    UserError,
)
from agents.models.ban import FailedTest

if TYPE_CHECKING:
    from agents.engine.run import Run, Writer
    from agents.engine.turn import Call

_FATAL = (CallCannotRunError, StoreError, UnresolvedToolCallError, NestingTooDeepError, FailedTest)


class Suspended(BaseException):
    """Unwinds a tool whose nested run waits for an approval. `except Exception` lets it by."""


class GivenUp(BaseException):
    """Unwinds a tool that was entered again only so that its transactions could roll back."""


@dataclass
class Rollback:
    because: str
    """Why the call is being given up."""

    reports: list[str] = field(default_factory=list)
    """What each transaction undid, and what it could not."""

    def report(self, besides: str = "") -> str:
        return "".join(f" {report}" for report in self.reports if report not in besides)


class Nest:
    def __init__(self, run: Run, call: Call, rollback: Rollback | None = None) -> None:
        self.run, self.call, self.rollback = run, call, rollback
        self.runs: dict[str, Run] = {}
        """By step, those made since the tool was last entered."""

        self.is_screened = False
        """Its result has guardrails to pass, so what its agents say is not streamed."""

        self.is_suspended = False
        self.interruption: Exception | None = None
        """An error that ends the outer run too, whatever the tool makes of it."""

        self._uses: dict[str, int] = {}
        self._tasks: list[asyncio.Task[Any]] = []
        self._is_closed = False

    @property
    def can_be_entered_again(self) -> bool:
        return bool(self.call.started and self.call.started.repeatable)

    @property
    def is_running_agents(self) -> bool:
        return bool(self._tasks)

    def step_for(self, name: str) -> str:
        """What a nested run is filed under: the same each time that the tool is entered."""
        self._uses[name] = self._uses.get(name, 0) + 1
        return f"{name}/{self._uses[name]}"

    def writer(self, step: str) -> Writer:
        async def write(records: Sequence[Record]) -> None:
            await self.run.write([Nested(self.call.id, record, step) for record in records])

        return write

    @contextmanager
    def running(self) -> Iterator[None]:
        if self._is_closed:
            raise UserError("This tool call is over, so it can run no more agents.")
        task = asyncio.current_task()
        assert task
        self._tasks.append(task)
        try:
            yield
        except Exception as error:
            # A tool that cannot be entered again is told of a cancel, and so has a result.
            is_cancel = isinstance(error, RunCancelledError) and self.can_be_entered_again
            if isinstance(error, _FATAL) or is_cancel or budgets.stops(self.run, error):
                self.interruption = self.interruption or error
            raise
        finally:
            self._tasks.remove(task)

    def suspend(self) -> BaseException:
        if not self.can_be_entered_again:
            return UserError(
                f"An agent inside tool {self.call.name} needs an approval. To pause, the tool must "
                "be entered again afterwards, so mark it idempotent=True."
            )
        self.is_suspended = True
        return Suspended()

    async def close(self, *, may_finish: bool) -> None:
        """Deal with the runs that the tool has left going, as `gather` does when one raises."""
        self._is_closed = True
        if tasks := list(self._tasks):
            try:
                if may_finish:
                    await asyncio.wait(tasks)
            finally:
                await cancel_and_wait(*tasks)
