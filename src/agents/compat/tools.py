"""Calling a function tool outside a run, as programs' own tests do."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from agents._core.util import resolved
from agents.exceptions import ToolTimeoutError

if TYPE_CHECKING:
    from agents.tool import FunctionTool
    from agents.tool_context import ToolContext


async def invoke_function_tool(
    *, function_tool: FunctionTool, context: ToolContext[Any], arguments: str
) -> Any:
    """The tool's result, within its timeout. Its guardrails and approval rule play no part."""
    tool, seconds = function_tool, function_tool.timeout_seconds
    try:
        async with asyncio.timeout(seconds) as limit:
            return await resolved(tool.on_invoke_tool(context, arguments))
    except TimeoutError as error:
        if not (seconds and limit.expired()):
            raise
        late = ToolTimeoutError(tool.name, seconds)
        if tool.timeout_behavior == "raise_exception":
            raise late from error
    explain = tool.timeout_error_function
    return await resolved(explain(context, late)) if explain else str(late)
