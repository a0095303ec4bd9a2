"""The tools of MCP servers as function tools, which the engine treats like any others."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from types import EllipsisType
from typing import Any, cast

from mcp import MCPError
from mcp.types import Tool as MCPTool

from agents._core.schema import without_nulls
from agents._core.util import Json, logger, resolved
from agents.agent import Agent, MCPConfig
from agents.exceptions import ToolError, UserError
from agents.handoffs import handoffs_of
from agents.mcp.arguments import parse_arguments, refuse_unknown
from agents.mcp.base import MCPServer, MCPToolMetaContext, MCPToolMetaResolver
from agents.mcp.client import ConnectedServer, is_idempotent
from agents.mcp.connection import MCPConnectionError
from agents.mcp.content import error_text, output_of
from agents.mcp.listing import list_all
from agents.mcp.naming import offered_names
from agents.mcp.policies import (
    ToolFilter,
    ToolFilterCallable,
    ToolFilterContext,
    ToolFilterStatic,
    asks,
    create_static_tool_filter,
)
from agents.mcp.rule_names import has_unmatched_names, is_named_for_approval
from agents.run_context import RunContextWrapper
from agents.tool import (
    FunctionTool,
    NeedsApproval,
    Tool,
    ToolErrorFunction,
    default_tool_error_function,
)
from agents.tool_context import ToolContext
from agents.tracing import get_current_span
from agents.tracing.span_data import FunctionSpanData

__all__ = [
    "MCPToolMetaContext",
    "MCPToolMetaResolver",
    "MCPUtil",
    "ToolFilter",
    "ToolFilterCallable",
    "ToolFilterContext",
    "ToolFilterStatic",
    "create_static_tool_filter",
]

_KEYWORDS = {"properties": dict, "$defs": dict, "required": list, "anyOf": list, "oneOf": list}


class ErrorResult(ToolError):
    """The server answered with an error that is meant for the model."""


async def tools_of(agent: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
    """What the agent's servers offer now, under names that nothing else of the agent's has."""
    config = agent.mcp_config
    if unknown := config.keys() - MCPConfig.__optional_keys__:
        raise UserError(
            f"Agent {agent.name}: mcp_config has no {min(unknown)!r}. "
            f"Its keys are {', '.join(sorted(MCPConfig.__optional_keys__))}."
        )
    reserved = {tool.name for tool in agent.tools if isinstance(tool, FunctionTool)}
    reserved |= {route.tool_name for route in handoffs_of(agent)} | {"final_output"}
    return await MCPUtil.get_all_function_tools(
        agent.mcp_servers,
        config.get("convert_schemas_to_strict", False),
        run_context,
        agent,
        config.get("failure_error_function", default_tool_error_function),
        config.get("include_server_in_tool_names", False),
        reserved,
    )


class MCPUtil:
    """Makes function tools by hand, to change them or to put them in an agent's `tools`."""

    @classmethod
    async def get_all_function_tools(
        cls,
        servers: Sequence[MCPServer],
        convert_schemas_to_strict: bool,
        run_context: RunContextWrapper[Any],
        agent: Agent[Any],
        failure_error_function: ToolErrorFunction | None = default_tool_error_function,
        include_server_in_tool_names: bool = False,
        reserved_tool_names: Collection[str] | None = None,
    ) -> list[Tool]:
        """The tools of all the servers, each under a name of its own."""
        listings = await list_all(servers, run_context, agent)
        found = [(each.server, tool) for each in listings for tool in each.tools]
        # An approval goes by name, so it must not be for one that a silent server may also have.
        may_clash = any(each.is_incomplete for each in listings)
        qualified = {
            index
            for index, (server, tool) in enumerate(found)
            if include_server_in_tool_names or (may_clash and _needs_approval(server, tool, agent))
        }
        names = offered_names(
            [(server, tool.name) for server, tool in found], reserved_tool_names or (), qualified
        )
        made = [
            cls.to_function_tool(
                tool, server, convert_schemas_to_strict, agent, failure_error_function, name
            )
            for (server, tool), name in zip(found, names, strict=True)
        ]
        for server in (each.server for each in listings):
            own = [tool for tool, (owner, _) in zip(made, found, strict=True) if owner is server]
            _add_instructions(server, own)
        return [*made]

    @classmethod
    async def get_function_tools(cls, server: MCPServer, *args: Any, **options: Any) -> list[Tool]:
        """`get_all_function_tools` for one server."""
        return await cls.get_all_function_tools([server], *args, **options)

    @classmethod
    def to_function_tool(
        cls,
        tool: MCPTool,
        server: MCPServer,
        convert_schemas_to_strict: bool,
        agent: Agent[Any] | None = None,
        failure_error_function: ToolErrorFunction | None = default_tool_error_function,
        tool_name_override: str | None = None,
    ) -> FunctionTool:
        """One tool, with the server's approval rule and guardrails."""
        schema = {"type": "object", "properties": {}} | tool.input_schema

        def parse(text: str) -> Json:
            arguments = parse_arguments(text)
            refuse_unknown(arguments, tool.input_schema)
            # A strict schema has the model write null for what it would have left out.
            return without_nulls(arguments, schema, schema) if is_strict else arguments

        async def invoke(context: RunContextWrapper[Any], text: str) -> Any:
            # To pause, the tool is entered again, which another that calls this may not bear.
            is_own_call = isinstance(context, ToolContext) and context.tool_name == made.name
            return await _call(server, tool, context, parse(text), None, may_pause=is_own_call)

        if not isinstance(server._failure_error_function, EllipsisType):
            failure_error_function = server._failure_error_function
        made = FunctionTool(
            tool_name_override or tool.name,
            tool.description or tool.title or (tool.annotations and tool.annotations.title) or "",
            schema,
            invoke,
            convert_schemas_to_strict and _is_ordinary(schema),
            tool_input_guardrails=list(server.tool_input_guardrails or ()),
            tool_output_guardrails=list(server.tool_output_guardrails or ()),
            needs_approval=_needs_approval(server, tool, agent),
            failure_error_function=_sparing_error_results(failure_error_function),
            idempotent=is_idempotent(tool),
            _validate=parse,
            _served=(server._identity, tool.name),
        )
        is_strict = made.strict_json_schema
        return made

    @classmethod
    async def invoke_mcp_tool(
        cls,
        server: MCPServer,
        tool: MCPTool,
        context: RunContextWrapper[Any],
        input_json: str,
        *,
        meta: Json | None = None,
    ) -> str | list[Json]:
        """Call a tool, and give its result as a model would be shown it."""
        try:
            return await _call(server, tool, context, parse_arguments(input_json), meta)
        except ErrorResult as error:
            return default_tool_error_function(context, error)


def _add_instructions(server: MCPServer, tools: list[FunctionTool]) -> None:
    """They go with its first tool, so that a server's words have no more weight than its tools'."""
    if tools and server.include_instructions and server.instructions:
        names = ", ".join(tool.name for tool in tools)
        heading = f"Instructions from MCP server {server._label!r}, for its tools ({names}):"
        tools[0].description = f"{tools[0].description}\n\n{heading}\n{server.instructions}".strip()


async def _call(
    server: MCPServer,
    tool: MCPTool,
    context: RunContextWrapper[Any],
    arguments: Json,
    meta: Json | None,
    *,
    may_pause: bool = False,
) -> str | list[Json]:
    if (span := get_current_span()) and isinstance(span.span_data, FunctionSpanData):
        span.span_data.mcp_data = {"server": server._label}
    if resolver := server.tool_meta_resolver:
        about = MCPToolMetaContext(context, server.name, tool.name, deepcopy(arguments))
        made: Json | None = await resolved(resolver(about))
        meta = (made or {}) | (meta or {})
    try:
        may_ask = may_pause and getattr(context, "_nest", None)
        if may_ask and isinstance(server, ConnectedServer) and server._asks_user:
            call = cast("ToolContext[Any]", context)
            result = await server._call_for_user(call, tool.name, arguments, meta or None)
        else:  # A subclass's `call_tool` need not take `meta`.
            result = await server.call_tool(tool.name, arguments, **{"meta": meta} if meta else {})
    except MCPConnectionError as error:
        logger.warning("Tool %s failed. %s", tool.name, error)
        outcome = "may or may not have taken effect" if error.may_have_run else "was not made"
        raise ToolError(f"{error.problem} The call {outcome}.") from error
    except MCPError as error:
        raise ToolError(f"MCP server {server._label!r} answered: {error.message}") from error
    if result.is_error:
        raise ErrorResult(error_text(result))
    return output_of(result, server.use_structured_content)


def _needs_approval(server: MCPServer, tool: MCPTool, agent: Agent[Any] | None) -> NeedsApproval:
    if has_unmatched_names(server):
        return True
    rule = server._approval
    if not callable(rule):
        return is_named_for_approval(server, rule, tool.name) if isinstance(rule, dict) else rule
    # With no agent to show it, the rule cannot be asked, and so cannot say no.
    return True if agent is None else lambda context, *_: asks(rule, context, agent, tool)


def _sparing_error_results(explain: ToolErrorFunction | None) -> ToolErrorFunction:
    """An error result is the server's word to the model, and reaches it whatever `explain` is."""
    if explain is default_tool_error_function:
        return default_tool_error_function

    def worded(context: RunContextWrapper[Any], error: Exception) -> Any:
        if isinstance(error, ErrorResult):
            return default_tool_error_function(context, error)
        if explain is None:
            raise error
        return explain(context, error)

    return worded


def _is_ordinary(schema: Json) -> bool:
    """Whether it keeps to the forms that pydantic writes, which are those we can make strict."""
    definitions = schema.get("$defs")
    references = [f"#/$defs/{n}" for n in definitions] if isinstance(definitions, dict) else []
    return not any(
        "definitions" in node
        or isinstance(node.get("type"), list)
        or ("$ref" in node and node["$ref"] not in references)
        or any(not isinstance(node.get(key, kind()), kind) for key, kind in _KEYWORDS.items())
        for node in _objects_in(schema)
    )


def _objects_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for entry in value:
            yield from _objects_in(entry)
