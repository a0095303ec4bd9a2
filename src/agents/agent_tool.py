"""An agent as a tool. Its run is nested in the caller's log, so it pauses and resumes with it."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

from agents._util import Json, MaybeAwaitable, logger, resolved
from agents.agent_output import AgentOutputSchema
from agents.engine.calls import NestedRunPaused
from agents.engine.driver import Opening, drive
from agents.engine.log import Log
from agents.engine.records import Nested, Record
from agents.engine.roster import Roster
from agents.engine.run import Run
from agents.engine.session import SessionKeeper
from agents.exceptions import NestingTooDeepError, UserError
from agents.names import snake_name
from agents.result import RunResultBase, RunResultStreaming, result_of
from agents.run import check_options, server_history
from agents.run_config import DEFAULT_MAX_TURNS, RunConfig, as_run_config
from agents.run_context import RunContextWrapper
from agents.stream_events import AgentToolStreamEvent, AgentUpdatedStreamEvent
from agents.tool import FunctionTool, IsEnabled, NeedsApproval, ToolErrorFunction
from agents.tool_context import ToolContext
from agents.tool_output import to_plain

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.lifecycle import RunHooks
    from agents.memory.session import Session

_depth: ContextVar[int] = ContextVar("agent_tool_depth", default=0)


class AgentToolOptions(TypedDict, total=False):
    """The keywords of `Agent.as_tool`. The rest are those of `FunctionTool` and `Runner.run`."""

    parameters: Any
    """A dataclass or pydantic model for the arguments. By default there is one string, `input`."""

    input_builder: Callable[[Json], Any] | None
    """Makes the agent's input from a dict of `params`, `summary` and `json_schema`."""

    include_input_schema: bool
    """Show the agent the whole schema of `parameters`, and not just their descriptions."""

    on_stream: Callable[[AgentToolStreamEvent], MaybeAwaitable[None]] | None
    """Called with each event of the nested run, which is then streamed."""

    is_enabled: IsEnabled
    needs_approval: NeedsApproval
    failure_error_function: ToolErrorFunction | None
    run_config: RunConfig | Mapping[str, Any] | None
    max_turns: int | None
    hooks: RunHooks[Any] | None
    session: Session | None
    previous_response_id: str | None
    conversation_id: str | None


class AgentToolInput(TypedDict):
    input: str


def agent_tool(
    agent: Agent[Any],
    name: str | None,
    description: str | None,
    extract: Callable[[RunResultBase], Any] | None,
    options: AgentToolOptions,
) -> FunctionTool:
    check_options("as_tool", options, AgentToolOptions.__optional_keys__)
    schema = AgentOutputSchema(options.get("parameters") or AgentToolInput)

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        params = to_plain(schema.validate_json(arguments))
        run = _nested_run(agent, context, options, params if options.get("parameters") else None)
        opening = None
        if not run.state.progress:
            input = await _input(params, schema.json_schema(), options)
            opening = Opening.of(input, run.roster.key(agent), server_history(options))
        result = await _result(run, partial(drive, run, opening), context, options)
        if result.interruptions and run.log:
            raise UserError(
                f"Agent {agent.name} needs an approval, so put its tool in an agent's tools."
            )
        if result.interruptions:
            raise NestedRunPaused
        return await resolved(extract(result)) if extract else result.final_output

    given: Json = dict(options)
    shared = given.keys() & {"is_enabled", "needs_approval", "failure_error_function"}
    return FunctionTool(
        name or snake_name(agent.name),
        description or agent.handoff_description or "",
        schema.json_schema(),
        invoke,
        schema.is_strict_json_schema(),
        _validate=schema.validate_json,
        _agent=agent,
        **{key: given[key] for key in shared},
    )


def _nested_run(
    agent: Agent[Any], context: ToolContext[Any], options: AgentToolOptions, tool_input: Any
) -> Run:
    config = as_run_config(options.get("run_config") or getattr(context, "run_config", None))
    log = Log()
    run = Run(
        entry=agent,
        roster=Roster(agent),
        state=log.state,
        write=log.write,
        log=log,
        context=RunContextWrapper(context.context, context.usage, tool_input=tool_input),
        config=config,
        max_turns=options.get("max_turns") or DEFAULT_MAX_TURNS,
        hooks=options.get("hooks"),
    )
    # There is no outer run when a program invokes the tool itself.
    if outer := getattr(context, "_run", None):
        call_id = context.tool_call_id

        async def write(records: Sequence[Record]) -> None:
            await outer.write([Nested(call_id, record) for record in records])

        state = outer.state.inside(call_id)
        run = replace(run, roster=outer.roster, state=state, write=write, log=None, outer=outer)
    if (session := options.get("session")) is not None:
        run.session = SessionKeeper(session, config, run.state)
    return run


async def _result(
    run: Run,
    work: Callable[[], Awaitable[None]],
    context: ToolContext[Any],
    options: AgentToolOptions,
) -> RunResultBase:
    if _depth.get() >= run.config.max_depth:
        raise NestingTooDeepError(
            f"Agents used as tools are nested more than {run.config.max_depth} deep, at "
            f"{run.entry.name}. If that is meant, raise RunConfig.max_depth."
        )
    restore = _depth.set(_depth.get() + 1)
    try:
        if on_stream := options.get("on_stream"):
            return await _relayed(RunResultStreaming(run, work), on_stream, context)
        return await result_of(run, work)
    finally:
        _depth.reset(restore)


async def _relayed(
    result: RunResultStreaming,
    on_stream: Callable[[AgentToolStreamEvent], MaybeAwaitable[None]],
    context: ToolContext[Any],
) -> RunResultStreaming:
    agent, call = result.last_agent, getattr(context, "tool_call", None)
    async with aclosing(result.stream_events()) as events:
        async for event in events:
            if isinstance(event, AgentUpdatedStreamEvent):
                agent = event.new_agent
            try:
                await resolved(on_stream({"event": event, "agent": agent, "tool_call": call}))
            except Exception:
                logger.exception("on_stream failed. The nested run goes on.")
    return result


async def _input(params: Json, schema: Json, options: AgentToolOptions) -> Any:
    fields = schema.get("properties", {}).items()
    summary = "\n".join(f"- {k}: {v['description']}" for k, v in fields if "description" in v)
    shown = schema if options.get("include_input_schema") else None
    if build := options.get("input_builder"):
        return await resolved(
            build({"params": params, "summary": summary or None, "json_schema": shown})
        )
    if not options.get("parameters"):
        return params["input"]
    data = json.dumps(params, ensure_ascii=False)
    legend = json.dumps(shown, ensure_ascii=False) if shown else summary
    return f"{data}\n\nWhat the fields above mean:\n{legend}" if legend else data
