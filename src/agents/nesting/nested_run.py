"""Runs an agent inside a tool call, as part of the caller's run."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import aclosing, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

from agents._core.util import MaybeAwaitable, cancel_and_wait, logger, resolved
from agents.engine.driver import Opening, drive
from agents.engine.events import Events
from agents.engine.log import Log
from agents.engine.nest import GivenUp, Nest
from agents.engine.rollback import roll_back
from agents.engine.roster import Roster
from agents.engine.run import Run
from agents.engine.session import SessionKeeper
from agents.exceptions import NestingTooDeepError, UserError
from agents.result import RunResultBase, RunResultStreaming, result_of
from agents.run import check_options, server_history
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig, as_run_config
from agents.run_context import RunContextWrapper
from agents.stream_events import AgentToolStreamEvent, AgentUpdatedStreamEvent
from agents.tool_context import ToolContext

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.lifecycle import RunHooks
    from agents.memory.session import Session

_depth: ContextVar[int] = ContextVar("nested_run_depth", default=0)


class NestedRunOptions(TypedDict, total=False):
    """The keywords of `ToolContext.run`. Those not described here are as for `Runner.run`."""

    on_stream: Callable[[AgentToolStreamEvent], MaybeAwaitable[None]] | None
    """Called with each event of the nested run, which is then streamed."""

    on_stream_max_pending_events: int | None
    """Fail the call if more events than this pile up while `on_stream` waits. No limit if unset."""

    run_config: RunConfig | Mapping[str, Any] | None
    """By default, the caller's, whose guardrails, capabilities and filters hold in any case."""

    max_turns: int | None
    hooks: RunHooks[Any] | None
    session: Session | None
    previous_response_id: str | None
    conversation_id: str | None


async def run_nested(
    context: ToolContext[Any],
    agent: Agent[Any],
    input: Any,
    key: str | None,
    options: NestedRunOptions,
    tool_input: Any = None,
    *,
    inherits: bool = True,
    is_undoing: bool = False,
) -> RunResultBase:
    """A pattern works out its members' config itself, and so `inherits` nothing here."""
    check_options("A nested run", options, NestedRunOptions.__optional_keys__)
    # There is no nest when a program invokes a tool itself.
    nest: Nest | None = getattr(context, "_nest", None)
    with nest.running() if nest else nullcontext():
        run = _prepared(context, nest, agent, key, options, inherits)
        run.is_undoing = is_undoing or bool(nest and nest.run.is_undoing)
        if nest and nest.rollback and not is_undoing and not _has_ended(run):
            await roll_back([run], nest.rollback)
            raise GivenUp
        run.context.tool_input = tool_input
        opening = Opening.of(input, run.roster.key(agent), server_history(options))
        begun = run.state.progress
        if begun and key is None and begun.input.input != opening.input:
            raise UserError(
                f"Tool {context.tool_name} was entered again, and gave {agent.name} another input "
                "than before. Name each of its runs with key=, so that they cannot be mixed up."
            )
        result = await _result(
            run, partial(drive, run, None if begun else opening), context, options
        )
    if not (result.interruptions or result.deferred):
        return result
    raise nest.suspend() if nest else UserError(f"{agent.name} needs an approval, outside any run.")


def callers_config(given: RunConfig | Mapping[str, Any] | None) -> RunConfig:
    """A tool context's settings. One that a program has built may have a dict, or none."""
    return as_run_config(given)


def _has_ended(run: Run) -> bool:
    return bool(run.state.progress and run.state.run.outcome)


def _prepared(
    context: ToolContext[Any],
    nest: Nest | None,
    agent: Agent[Any],
    key: str | None,
    options: NestedRunOptions,
    inherits: bool,
) -> Run:
    outer = callers_config(getattr(context, "run_config", None))
    config = as_run_config(options.get("run_config") or outer)
    config = config._inside(outer, agent) if inherits else config
    if nest:
        step, log = nest.step_for(key or agent.name), None
        state, write = nest.run.state.inside(nest.call.id, step), nest.writer(step)
        roster = nest.run.roster.for_nested(
            agent, state.run.input.agent if state.progress else None
        )
        roster.follow(state.arrivals.values())
    else:
        roster, log = Roster(agent), Log()
        state, write = log.state, log.write
    session = options.get("session")
    run = Run(
        entry=agent,
        roster=roster,
        state=state,
        write=write,
        log=log,
        outer=nest.run if nest else None,
        keeps_details=bool(nest and nest.run.keeps_details),
        context=RunContextWrapper(context.context, context.usage),
        config=config,
        max_turns=options.get("max_turns", DEFAULT_MAX_TURNS),
        hooks=options.get("hooks"),
        session=None if session is None else SessionKeeper(session, config, state),
    )
    if nest:
        run.place = f"{nest.run.place}{nest.run.state.agent}/{nest.call.name}/{step}/"
        nest.runs[step], run.nest = run, nest
        if nest.run.events:
            run.events = Events(run, has_reader=False)
    return run


async def _result(
    run: Run,
    work: Callable[[], Awaitable[None]],
    context: ToolContext[Any],
    options: NestedRunOptions,
) -> RunResultBase:
    if _depth.get() >= run.config.max_depth:
        raise NestingTooDeepError(
            f"Agents used as tools are nested more than {run.config.max_depth} deep, at "
            f"{run.entry.name}. If that is meant, raise RunConfig.max_depth."
        )
    restore = _depth.set(_depth.get() + 1)
    try:
        if on_stream := options.get("on_stream"):
            most = options.get("on_stream_max_pending_events")
            return await _relayed(RunResultStreaming(run, work), on_stream, context, most)
        return await result_of(run, work)
    finally:
        _depth.reset(restore)


async def _relayed(
    result: RunResultStreaming,
    on_stream: Callable[[AgentToolStreamEvent], MaybeAwaitable[None]],
    context: ToolContext[Any],
    most_pending: int | None,
) -> RunResultStreaming:
    agent, call = result.last_agent, getattr(context, "tool_call", None)
    async with aclosing(result.stream_events()) as events:
        async for event in events:
            if isinstance(event, AgentUpdatedStreamEvent):
                agent = event.new_agent
            telling = _tell(on_stream, {"event": event, "agent": agent, "tool_call": call})
            await (_keeping_up(telling, result, most_pending) if most_pending else telling)
    return result


async def _tell(
    on_stream: Callable[[AgentToolStreamEvent], MaybeAwaitable[None]], event: AgentToolStreamEvent
) -> None:
    try:
        await resolved(on_stream(event))
    except Exception:
        logger.exception("on_stream failed. The nested run goes on.")


async def _keeping_up(
    telling: Coroutine[Any, Any, None], result: RunResultStreaming, most_pending: int
) -> None:
    """A run that has ended adds no more events, so its result is never given up for them."""
    events, task = result._events, asyncio.create_task(telling)
    task.add_done_callback(lambda _: events.changed.set())
    try:
        await asyncio.sleep(0)  # A handler that does not wait keeps up with any burst.
        while not task.done():
            if len(events.ready) > most_pending and not result.is_complete:
                raise UserError(
                    f"More than {most_pending} events were waiting for on_stream. Make it faster, "
                    "or raise on_stream_max_pending_events."
                )
            events.changed.clear()
            await events.changed.wait()
        task.result()
    finally:
        await cancel_and_wait(task)
