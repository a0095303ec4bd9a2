"""What a run gives back: when it ends, while it streams, and when it fails."""

from __future__ import annotations

import asyncio
import textwrap
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from agents._core.util import cancel_and_wait
from agents.engine import attempts, decisions
from agents.engine.audit import HandoffRecord, handoff_records
from agents.engine.events import Events
from agents.engine.run import Run
from agents.engine.run_items import finished_calls
from agents.engine.snapshot import Snapshot
from agents.exceptions import UserError
from agents.run_state import RunState

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.compat.failure_stage import FailureStage
    from agents.items import (
        FinishedCall,
        ModelResponse,
        RunItem,
        ToolApprovalItem,
        TResponseInputItem,
    )
    from agents.run_config import RunConfig
    from agents.stores import DeferredCall
    from agents.stream_events import StreamEvent
    from agents.usage import Usage

__all__ = [
    "AgentToolInvocation",
    "RunErrorDetails",
    "RunResult",
    "RunResultBase",
    "RunResultStreaming",
]

T = TypeVar("T")


@dataclass(frozen=True)
class AgentToolInvocation:
    """The call for which an agent was run as a tool."""

    tool_name: str
    tool_call_id: str
    tool_arguments: str


class RunResultBase:
    """What a run has done."""

    final_output: Any = None
    """Text, or a value of the last agent's `output_type`. None until there is one."""

    agent_tool_invocation: AgentToolInvocation | None = None
    """Set in the result that `as_tool` gives to a `custom_output_extractor`."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._settled: Snapshot | None = None
        self.context_wrapper = run.context
        self.max_turns = run.max_turns
        self.input_guardrail_results = run.verdicts.input
        self.output_guardrail_results = run.verdicts.output
        self.tool_input_guardrail_results = run.verdicts.tool_input
        self.tool_output_guardrail_results = run.verdicts.tool_output

    @property
    def input(self) -> str | list[TResponseInputItem]:
        """The input, after a session's history if there was one."""
        return self._now.input

    @property
    def new_items(self) -> list[RunItem]:
        """Messages, calls, results and handoffs, in order."""
        return self._now.produced

    @property
    def raw_responses(self) -> list[ModelResponse]:
        """The model's replies, one for each turn."""
        return self._now.responses

    @property
    def last_agent(self) -> Agent[Any]:
        """The agent that has the conversation."""
        return self._now.agent

    @property
    def last_response_id(self) -> str | None:
        """For the next run's `previous_response_id`."""
        return next((reply.response_id for reply in self._now.replies[-1:]), None)

    @property
    def interruptions(self) -> list[ToolApprovalItem]:
        """The calls that wait for approval."""
        return self._now.interruptions

    @property
    def deferred(self) -> list[DeferredCall]:
        """The calls that wait for a result, or for the user's answer."""
        return self._now.deferred

    @property
    def calls(self) -> list[FinishedCall]:
        """The tool calls that have a result, nested agents' too, in the order of finishing."""
        return finished_calls(self._now.calls)

    @property
    def handoffs(self) -> list[HandoffRecord]:
        """Who handed to whom, why, and who approved."""
        return handoff_records(self._now.handoffs)

    @property
    def usage(self) -> Usage:
        """Requests, tokens and cost, nested agents included."""
        return self.context_wrapper.usage

    @property
    def run_config(self) -> RunConfig:
        """The settings that it ran with."""
        return self._run.config

    @property
    def names_called(self) -> list[str]:
        """Every name that a model called, at any depth: handoffs, hosted and remote tools too."""
        return attempts.names_tried(self._run.state)

    @property
    def names_cut_off(self) -> list[str]:
        """The tools whose calls got no result, as when an error ended the run first."""
        return attempts.names_cut_off(self._run.state)

    @property
    def has_run_tools(self) -> bool:
        """Whether a tool has run, so that to start afresh might repeat an effect."""
        has_finished = any(call.has_run for _, call in self._now.calls)
        return has_finished or bool(decisions.in_doubt(self._run.state))

    def final_output_as(self, cls: type[T], raise_if_incorrect_type: bool = False) -> T:
        """The final output, typed as `cls`. It is checked only if you ask."""
        if raise_if_incorrect_type and not isinstance(self.final_output, cls):
            raise TypeError(
                f"The final output is {self.final_output!r:.100}, not a {cls.__name__}."
            )
        return cast(T, self.final_output)

    def to_input_list(
        self, *, mode: Literal["preserve_all", "normalized"] = "preserve_all"
    ) -> list[TResponseInputItem]:
        """The input and the new items, to add to and pass to another run.

        With `mode="normalized"`, only what handoff filters left in the last agent's view.
        """
        return self._now.model_view() if mode == "normalized" else self._now.to_input_list()

    def to_state(self) -> RunState[Any]:
        """The run as something to approve calls on, store and resume."""
        if not self._run.has_begun:
            raise UserError("This run has not begun, so it has no state. Start it again.")
        if not self._run.log:
            raise UserError(
                "This run belongs to a Conversation or an outer run. Approve and resume it there."
            )
        return RunState._of(self._run, self._run.log.records[: self._now.log_length])

    def __str__(self) -> str:
        now = self._now
        path = [record.source for record in self.handoffs] + [now.agent.name]
        lines = [
            f"Agents: {' -> '.join(path)}",
            f"Usage: {self.usage}",
            *(f"Waiting for approval: {call.name} {call.arguments}" for call in now.interruptions),
            f"Final output ({type(self.final_output).__name__}):",
            textwrap.indent(_readable(self.final_output), "  "),
        ]
        return f"{type(self).__name__}:\n" + textwrap.indent("\n".join(lines), "  ")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(final_output={self.final_output!r})"

    @property
    def _now(self) -> Snapshot:
        return self._settled or Snapshot(self._run)

    def _settle(self) -> None:
        self._settled = Snapshot(self._run)
        self.final_output = self._settled.final_output()


class RunResult(RunResultBase):
    """A run that has ended, or has paused for approvals."""


class RunErrorDetails(RunResultBase):
    """The work done before an error, found on the error as `run_data`."""

    def __reduce__(self) -> tuple[Any, ...]:
        # An error may be pickled on its way out of a worker process. A live run cannot be.
        return type(None), ()


class RunResultStreaming(RunResultBase):
    """A run in progress. Its fields fill in as it goes.

    A typed output streams as the arguments of the `final_output` call, or as text with
    `output_mode="native"`. Any task on the same loop may read the events, which wait in memory.
    """

    def __init__(self, run: Run, work: Callable[[], Awaitable[None]]) -> None:
        super().__init__(run)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            raise UserError("Start a streamed run inside an async function.") from None
        self._events = run.events = Events(run)
        self.run_loop_task = loop.create_task(self._work(work))
        self.run_loop_task.add_done_callback(lambda _: self._events.changed.set())
        self._was_stopped = self._was_cut_off = self._is_reread = False

    @property
    def is_complete(self) -> bool:
        """Whether the run has ended, paused, failed or been cancelled."""
        return self.run_loop_task.done() or bool(self.run_loop_task.cancelling())

    @property
    def current_agent(self) -> Agent[Any]:
        """The agent that has the conversation now."""
        return self.last_agent

    @property
    def current_turn(self) -> int:
        """How many replies the model has given."""
        return len(self._now.replies)

    @property
    def run_loop_exception(self) -> BaseException | None:
        """The error that ended the run, if one has."""
        task = self.run_loop_task
        return task.exception() if task.done() and not task.cancelled() else None

    @property
    def failure_stage(self) -> FailureStage | None:
        """Whether a model or a guardrail ended the run with an error. None for anything else."""
        from agents.compat.failure_stage import stage_of

        return stage_of(self)

    def cancel(self, mode: Literal["immediate", "after_turn"] = "immediate") -> None:
        """Stop now, or once this turn's calls have finished. What has finished is kept."""
        self._run.stop_after_turn = self._was_stopped = True
        if mode == "immediate":
            self._events.ready.clear()
            self.run_loop_task.cancel()

    def to_state(self) -> RunState[Any]:
        """As for any result. Calls that a live run is about to make are in doubt in the state."""
        state = super().to_state()
        if not self.is_complete:
            state._log.add(decisions.as_if_started(state._log.state))
        return state

    def stream_events(self) -> AsyncGenerator[StreamEvent, None]:
        """The run's events, and then its error if it fails.

        Closing this stops the run, and so does cancelling a wait for the next event.
        """
        return _EventStream(self)

    async def _read_events(self) -> AsyncGenerator[StreamEvent, None]:
        events, task = self._events, self.run_loop_task
        try:
            while events.ready or not task.done():
                if events.ready:
                    yield events.ready.popleft()
                else:
                    events.changed.clear()
                    await events.changed.wait()
        except GeneratorExit:
            if self._was_stopped:
                await asyncio.wait([task])
            raise
        except asyncio.CancelledError:
            self._was_cut_off = not task.done() and not self._was_stopped
            self._is_reread = True
            raise
        finally:
            await cancel_and_wait(task)
        if (error := self.run_loop_exception) is not None:
            raise error
        if task.cancelled() and not task.cancelling():
            task.result()  # Nobody stopped the run: something that it awaited was cancelled.

    async def _work(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await carry_out(self._run, work)
        finally:
            self._settle()


class _EventStream(AsyncGenerator["StreamEvent", None]):
    """A generator whose wait was cancelled just ends, which would pass for the end of the run."""

    def __init__(self, result: RunResultStreaming) -> None:
        self._result, self._events = result, result._read_events()

    def __anext__(self) -> Coroutine[Any, Any, StreamEvent]:
        result = self._result
        if result._was_cut_off:
            raise UserError(
                "The run was stopped when a wait for its next event was cancelled, as by "
                "asyncio.wait_for. To wait with a timeout, make a task of anext(events) and use "
                "asyncio.wait([task], timeout=...), which cancels nothing."
            )
        if result._is_reread:  # The run had ended by then, so what is left is still to be had.
            result._is_reread, self._events = False, result._read_events()
        return self._events.__anext__()

    async def asend(self, value: None) -> StreamEvent:
        return await self.__anext__()

    async def athrow(self, *error: Any) -> StreamEvent:
        return await self._events.athrow(*error)

    async def aclose(self) -> None:
        await self._events.aclose()


async def carry_out(run: Run, work: Callable[[], Awaitable[None]]) -> None:
    """Do the work. Whatever error ends it carries what had been done."""
    try:
        await work()
    except (Exception, asyncio.CancelledError) as error:
        if run.has_begun:
            details = RunErrorDetails(run)
            details._settled = Snapshot(run)
            with suppress(AttributeError):  # A frozen exception.
                error.run_data = details  # type: ignore[union-attr]
        raise


async def result_of(run: Run, work: Callable[[], Awaitable[None]]) -> RunResult:
    await carry_out(run, work)
    result = RunResult(run)
    result._settle()
    return result


def _readable(output: Any) -> str:
    if hasattr(output, "model_dump_json"):
        return str(output.model_dump_json(indent=2, fallback=str))
    return str(output)
