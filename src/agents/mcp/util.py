"""The tools of MCP servers, as function tools."""

from typing import Any

from agents.agent import Agent
from agents.run_context import RunContextWrapper
from agents.tool import FunctionTool


async def tools_of(agent: Agent[Any], run_context: RunContextWrapper[Any]) -> list[FunctionTool]:
    raise NotImplementedError("The MCP client is not written yet.")
