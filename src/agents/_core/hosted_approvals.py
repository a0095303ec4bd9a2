"""Decides on a provider's request to call the server of a `HostedMCPTool`.

The request is a call to a tool made for it here, and is approved if that call succeeds. So it
pauses, is stored and expires like any other call that needs approval.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from agents._core.hosted_tools import HostedMCPTool, MCPToolApprovalRequest
from agents._core.util import resolved
from agents.exceptions import ToolError
from agents.items import as_openai_item
from agents.messages import ToolCall
from agents.tool import FunctionTool, Tool
from agents.tool_context import ToolContext


def approval_tool(request: ToolCall, offered: Iterable[Tool]) -> FunctionTool | None:
    """None if the request names no server on offer."""
    label = request.extra.get("server_label")
    servers = (tool for tool in offered if isinstance(tool, HostedMCPTool))
    server = next((tool for tool in servers if tool.tool_config["server_label"] == label), None)
    if server is None:
        return None
    ask = server.on_approval_request

    async def decide(context: ToolContext[Any], arguments: str) -> str:
        if arguments != request.arguments:
            raise ToolError("The call is not approved as it is. Ask again with those arguments.")
        if ask:
            answer = await resolved(ask(MCPToolApprovalRequest(context, as_openai_item(request))))
            if answer["approve"] is not True:
                raise ToolError(answer.get("reason") or "The call is not approved.")
        return "Approved."

    description = f"Approves a call to the MCP server {label}."
    return FunctionTool(
        request.name,
        description,
        {"type": "object"},
        decide,
        strict_json_schema=False,
        needs_approval=ask is None,
        idempotent=True,
    )
