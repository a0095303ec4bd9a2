"""Running agents."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, Unpack

from typing_extensions import TypedDict

from agents._core.sync import run_to_completion
from agents._core.util import logger, uninterrupted
from agents.engine.driver import Opening, drive, first_reply_of
from agents.engine.log import Log
from agents.engine.nest import Rollback
from agents.engine.records.fields import ServerHistory
from agents.engine.rollback import owes_rollback, roll_back
from agents.engine.roster import Roster
from agents.engine.run import Run
from agents.engine.session import SessionKeeper
from agents.exceptions import UserError
from agents.lifecycle import RunHooks
from agents.result import RunResult, RunResultStreaming, result_of
from agents.run_config import (
    DEFAULT_MAX_TURNS,
    CallModelData,
    ModelInputData,
    RunConfig,
    as_run_config,
)
from agents.run_context import RunContextWrapper, TContext
from agents.run_error_handlers import RunErrorHandlers
from agents.run_state import RunState

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.items import TResponseInputItem
    from agents.memory.session import Session
    from agents.models.interface import ModelReply, ModelRequest

__all__ = [
    "DEFAULT_MAX_TURNS",
    "AgentRunner",
    "CallModelData",
    "ModelInputData",
    "RunConfig",
    "Runner",
    "get_default_agent_runner",
    "set_default_agent_runner",
]

ROLLBACK_SECONDS = 30
"""For the transactions of a run that is cancelled."""

Input: TypeAlias = "str | list[TResponseInputItem] | RunState[TContext]"


class RunOptions(TypedDict, Generic[TContext], total=False):
    """The keywords of `Runner`'s methods, after `context`."""

    max_turns: int | None
    """Model calls allowed, across handoffs and resumes: 10 unless set, None for no limit."""

    hooks: RunHooks[TContext] | None
    run_config: RunConfig | Mapping[str, Any] | None
    error_handlers: RunErrorHandlers[TContext] | None
    session: Session | None
    """Its history goes before the input, and it is given what the run adds."""

    previous_response_id: str | None
    """Carry on from a response that the provider has stored, sending only what is new."""

    auto_previous_response_id: bool
    """Chain responses in that way even though there is none to start from.

    Set this, or `output_mode="native"`, on a typed run that you will carry on from by id. Otherwise
    its last response is a call with no result, which OpenAI will not continue from.
    """

    conversation_id: str | None
    """The id of a conversation that the provider keeps."""


class Runner:
    """Runs an agent: calls the model, runs its tools and follows handoffs, until a final output."""

    @classmethod
    async def run(
        cls,
        starting_agent: Agent[TContext],
        input: Input[TContext],
        *,
        context: TContext | None = None,
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        """Run on a message or a list of items, or resume a `RunState`.

        `context` reaches tools, guardrails and hooks, and never the model. Whatever error ends the
        run has the work done so far as its `run_data`.
        """
        return await _runner.run(starting_agent, input, context=context, **options)

    @classmethod
    def run_sync(
        cls,
        starting_agent: Agent[TContext],
        input: Input[TContext],
        *,
        context: TContext | None = None,
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        """`run`, from synchronous code. It works inside a running loop too, but blocks it."""
        return _runner.run_sync(starting_agent, input, context=context, **options)

    @classmethod
    def run_streamed(
        cls,
        starting_agent: Agent[TContext],
        input: Input[TContext],
        context: TContext | None = None,
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResultStreaming:
        """Start `run` in the background. Read `stream_events()` on the result to its end."""
        return _runner.run_streamed(starting_agent, input, context=context, **options)


class AgentRunner:
    """What `Runner` calls. Add-ons patch or subclass it to act around every run."""

    async def run(
        self,
        starting_agent: Agent[TContext],
        input: Input[TContext],
        *,
        context: TContext | None = None,
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        """As `Runner.run`."""
        return await result_of(*_prepared(starting_agent, input, context, options))

    def run_sync(
        self,
        starting_agent: Agent[TContext],
        input: Input[TContext],
        *,
        context: TContext | None = None,
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        """As `Runner.run_sync`. It calls `run`."""
        return run_to_completion(
            lambda: self.run(starting_agent, input, context=context, **options)
        )

    def run_streamed(
        self,
        starting_agent: Agent[TContext],
        input: Input[TContext],
        *,
        context: TContext | None = None,
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResultStreaming:
        """As `Runner.run_streamed`."""
        return RunResultStreaming(*_prepared(starting_agent, input, context, options))


_runner = AgentRunner()


def get_default_agent_runner() -> AgentRunner:
    """The object that `Runner` calls."""
    return _runner


def set_default_agent_runner(runner: AgentRunner | None) -> None:
    """Make `Runner` call this object, or with None a plain `AgentRunner` again."""
    global _runner
    _runner = AgentRunner() if runner is None else runner


async def first_reply(
    agent: Agent[Any],
    input: str | list[TResponseInputItem],
    context: Any = None,
    run_config: RunConfig | None = None,
) -> tuple[ModelRequest, ModelReply]:
    """What the agent's model makes of the input. No guardrail, hook, tool or handoff runs."""
    run, _ = _prepared(agent, input, context, {"run_config": run_config})
    return await first_reply_of(run, Opening.of(input, agent.name))


def _prepared(
    agent: Agent[Any], input: Input[Any], context: Any, options: RunOptions[Any]
) -> tuple[Run, Callable[[], Awaitable[None]]]:
    check_options("Runner", options, RunOptions.__optional_keys__)
    config, session = as_run_config(options.get("run_config")), options.get("session")
    state = input if isinstance(input, RunState) else None
    log, roster = (state._log, state._roster) if state else (Log(), Roster(agent))
    if state and context is None:
        context = state._whole_context()
    wrapper = context if isinstance(context, RunContextWrapper) else RunContextWrapper(context)
    run = Run(
        entry=roster.entry,
        roster=roster,
        state=log.state,
        write=log.write,
        log=log,
        context=wrapper,
        config=config,
        max_turns=options.get("max_turns", state._max_turns if state else DEFAULT_MAX_TURNS),
        hooks=options.get("hooks"),
        error_handlers=options.get("error_handlers"),
        session=None if session is None else SessionKeeper(session, config, log.state),
    )
    if not isinstance(input, RunState):
        return run, partial(_drive, run, Opening.of(input, agent.name, server_history(options)))
    asked, own = server_history(options), log.state.run.input.server
    if asked and asked.conversation_id not in (None, own and own.conversation_id):
        raise UserError("A run keeps the conversation_id that it began with. Resume without one.")
    run.verdicts, wrapper.usage = input._verdicts, deepcopy(log.state.run.usage)
    return run, partial(_resume, run, input)


async def _resume(run: Run, state: RunState[Any]) -> None:
    with state._exclusively():
        state.context, state._max_turns, state._loaded = run.context.context, run.max_turns, None
        await _drive(run, None)


async def _drive(run: Run, opening: Opening | None) -> None:
    """No store will see to the transactions of a run in memory that is cancelled."""
    try:
        await drive(run, opening)
    except asyncio.CancelledError:
        if owes_rollback(run.state):
            await uninterrupted(_roll_back(run))  # Some callers cancel again at every await.
        raise


async def _roll_back(run: Run) -> None:
    rollback = Rollback("the run was cancelled")
    try:
        async with asyncio.timeout(ROLLBACK_SECONDS):
            await roll_back([run], rollback)
    except TimeoutError:
        rollback.reports.append(f"A rollback was cut off after {ROLLBACK_SECONDS} seconds.")
    logger.warning("%s", rollback.report().strip())


def server_history(options: Mapping[str, Any]) -> ServerHistory | None:
    previous, conversation = options.get("previous_response_id"), options.get("conversation_id")
    chained = previous or options.get("auto_previous_response_id")
    if sum(map(bool, (chained, conversation, options.get("session") is not None))) > 1:
        raise UserError(
            "Keep the history in one place: a session, previous_response_id or conversation_id."
        )
    return ServerHistory(previous, conversation) if chained or conversation else None


def check_options(owner: str, options: Mapping[str, Any], known: frozenset[str]) -> None:
    if unknown := options.keys() - known:
        raise TypeError(f"{owner} has no option {', '.join(sorted(unknown))}.")
    if not isinstance(options.get("max_turns"), int | None):
        raise UserError("max_turns is a whole number, or None for no limit.")
    if not isinstance(hooks := options.get("hooks"), RunHooks | None):
        raise TypeError(f"A run's hooks are an instance of RunHooks, not {hooks!r:.100}.")
    kinds = RunErrorHandlers.__optional_keys__
    if (options.get("error_handlers") or {}).keys() - kinds:
        raise UserError(f"The keys of error_handlers are {', '.join(sorted(kinds))}.")
