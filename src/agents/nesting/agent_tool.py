"""An agent as a tool: what it is given, and what its caller gets back."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, cast

from typing_extensions import TypedDict

from agents._core.names import snake_name
from agents._core.tool_output import to_plain
from agents._core.util import Json, resolved
from agents.agent_output import PayloadSchema
from agents.exceptions import UserError
from agents.items import FinishedCall, ItemHelpers, TResponseInputItem
from agents.nesting.nested_run import NestedRunOptions, run_nested
from agents.result import AgentToolInvocation, RunResultBase
from agents.run import check_options
from agents.tool import FunctionTool, IsEnabled, NeedsApproval, ToolErrorFunction
from agents.tool_context import ToolContext

if TYPE_CHECKING:
    from agents.agent import Agent


class AgentToolOptions(NestedRunOptions, total=False):
    """The keywords of `Agent.as_tool`. The rest are those of `FunctionTool` and a nested run."""

    parameters: Any
    """A dataclass or pydantic model for the arguments. By default there is one string, `input`."""

    input_builder: Callable[[Json], Any] | None
    """Makes the agent's input from a dict of `params`, `summary` and `json_schema`."""

    include_input_schema: bool
    """Show the agent the whole schema of `parameters`, and not just their descriptions."""

    sees: Literal["task", "history"] | Callable[[list[TResponseInputItem]], Any]
    """Only its input, or before it the caller's history, or what a function picks from that."""

    copy_back: bool | Callable[[FinishedCall], bool]
    """Give the caller the agent's tool results too: all, or those that a function picks."""

    is_enabled: IsEnabled
    needs_approval: NeedsApproval
    failure_error_function: ToolErrorFunction | None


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
    if (most := options.get("on_stream_max_pending_events")) is not None and most < 1:
        raise UserError("on_stream_max_pending_events is a number from 1 up, or None for no limit.")
    sees = options.get("sees", "task")
    if sees not in ("task", "history") and not callable(sees):
        raise UserError(f'sees is "task", "history" or a function of the history, not {sees!r}.')
    schema = PayloadSchema(options.get("parameters") or AgentToolInput)
    given: Json = dict(options)
    for_run = {k: v for k in NestedRunOptions.__optional_keys__ if (v := given.get(k)) is not None}
    for_tool = given.keys() & {"is_enabled", "needs_approval", "failure_error_function"}

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        params = to_plain(schema.validate_json(arguments))
        input = await _task(params, schema.json_schema(), options)
        if sees != "task":
            earlier = await resolved(sees(context.history)) if callable(sees) else context.history
            input = [*earlier, *ItemHelpers.input_to_new_input_list(input)]
        tool_input = params if options.get("parameters") else None
        nested_options = cast(NestedRunOptions, for_run)
        result = await run_nested(context, agent, input, "agent", nested_options, tool_input)
        if isinstance(context, ToolContext):  # A program's own test may pass a plainer one.
            result.agent_tool_invocation = AgentToolInvocation(
                context.tool_name, context.tool_call_id, context.tool_arguments
            )
        output = await resolved(extract(result)) if extract else result.final_output
        return _with_findings(output, result, options.get("copy_back", False))

    return FunctionTool(
        name or snake_name(agent.name),
        description or agent.handoff_description or "",
        schema.json_schema(),
        invoke,
        schema.is_strict_json_schema(),
        idempotent=True,  # The agent's own calls are in the log, so going back in repeats none.
        _validate=schema.validate_json,
        _agent=agent,
        _is_inert=True,
        **{key: given[key] for key in for_tool},
    )


async def _task(params: Json, schema: Json, options: AgentToolOptions) -> Any:
    fields = schema.get("properties", {}).items()
    summary = "\n".join(f"- {k}: {v['description']}" for k, v in fields if "description" in v)
    shown = schema if options.get("include_input_schema") else None
    if build := options.get("input_builder"):
        return await resolved(
            build({"params": params, "summary": summary or None, "json_schema": shown})
        )
    if not options.get("parameters"):
        return params["input"]
    # A lone surrogate, as in a file's name, cannot be sent, but its JSON escape can.
    data = json.dumps(params, ensure_ascii=False).encode(errors="backslashreplace").decode()
    legend = json.dumps(shown, ensure_ascii=False) if shown else summary
    return f"{data}\n\nWhat the fields above mean:\n{legend}" if legend else data


def _with_findings(
    output: Any, result: RunResultBase, wanted: bool | Callable[[FinishedCall], bool]
) -> Any:
    if not wanted:
        return output
    findings = [
        {"tool": call.name, "arguments": call.arguments, "result": call.output}
        for call in result.calls
        if call.status == "ok" and (not callable(wanted) or wanted(call))
    ]
    return {"output": output, "findings": findings}
