"""Asks an agent's servers for their tools. One that does not answer spares the rest."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mcp.types import Tool as MCPTool

from agents._core.failure import is_transient
from agents._core.util import cancel_and_wait, logger
from agents.agent import Agent
from agents.exceptions import UserError
from agents.mcp.base import MCPServer
from agents.mcp.connection import MCPConnectionError
from agents.mcp.rule_names import check_names, remember_names
from agents.run_context import RunContextWrapper


@dataclass(frozen=True)
class Listing:
    server: MCPServer
    tools: list[MCPTool]
    error: Exception | None = None
    """If there is one, `tools` are from the last time that the server answered."""

    @property
    def is_incomplete(self) -> bool:
        """Whether this server, or one that would be beside it, has tools that are not known."""
        return bool((self.error and not self.tools) or self.server._failed_peers)


async def list_all(
    servers: Sequence[MCPServer], run_context: RunContextWrapper[Any], agent: Agent[Any]
) -> list[Listing]:
    """Raises a server's failure only if the agent would be left with nothing to call."""
    if not isinstance(servers, Sequence) or not all(isinstance(s, MCPServer) for s in servers):
        raise UserError(
            f"Agent {agent.name}: mcp_servers is a list of servers such as MCPServerStdio(...). "
            "load_mcp_servers() makes them from JSON."
        )
    distinct = {id(server): server for server in servers}.values()
    asking = [asyncio.create_task(_listing(server, run_context, agent)) for server in distinct]
    try:
        listings = await asyncio.gather(*asking)
    finally:
        await cancel_and_wait(*asking)
    errors = [each.error for each in listings if each.error]
    if errors and len(errors) == len(listings) and not (agent.tools or agent.handoffs):
        if isinstance(errors[0], MCPConnectionError):
            errors[0].is_retryable = is_transient(errors[0])  # Listing changes nothing.
        raise errors[0]
    for each in listings:
        if each.error:
            logger.warning("Going on without MCP server %r. %s", each.server._label, each.error)
        else:
            check_names(each.server)
    return listings


async def _listing(
    server: MCPServer, run_context: RunContextWrapper[Any], agent: Agent[Any]
) -> Listing:
    failure = None
    try:
        tools = await server.list_tools(run_context, agent)
        remember_names(server, server.cached_tools or tools)
    except Exception as error:
        if isinstance(error, UserError) and not isinstance(error, MCPConnectionError):
            raise
        # Keeping them keeps every tool's name, and a call tells the model what is wrong.
        tools, failure = await server._last_listed(run_context, agent), error
    return Listing(server, list({tool.name: tool for tool in tools}.values()), failure)
