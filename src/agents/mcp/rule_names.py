"""Which tools the names in a filter or an approval rule stand for. A miss would fail open."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mcp.types import Tool as MCPTool

from agents._util import logger
from agents.mcp.base import MCPServer
from agents.mcp.naming import aliases
from agents.mcp.policies import ToolFilterStatic
from agents.names import did_you_mean


def statically_filtered(
    server: MCPServer, tools: Sequence[MCPTool], lists: ToolFilterStatic
) -> list[MCPTool]:
    own = [tool.name for tool in tools]
    allowed, blocked = lists.get("allowed_tool_names"), set(lists.get("blocked_tool_names", ()))
    _warn_of(server, "allowed_tool_names", set(allowed or ()).difference(own), own)
    _warn_of(server, "blocked_tool_names", _unmatched(server, blocked, own), own)
    if others := blocked.difference(own):
        blocked |= {name for name in own if others & aliases(server, name)}
    return [
        tool
        for tool in tools
        if tool.name not in blocked and (allowed is None or tool.name in allowed)
    ]


def is_named_for_approval(server: MCPServer, rule: dict[str, bool], name: str) -> bool:
    """A tool's own name comes first, and is never taken for another tool's offered one."""
    if name in rule:
        return rule[name]
    named = [alias for alias in aliases(server, name) if rule.get(alias)]
    return bool(named and set(named).difference(tool.name for tool in server.cached_tools or ()))


def check_approval_names(server: MCPServer, listed: Sequence[MCPTool]) -> None:
    if isinstance(rule := server._approval, dict):
        own = [tool.name for tool in server.cached_tools or listed]
        _warn_of(server, "require_approval", _unmatched(server, rule, own), own)


def _unmatched(server: MCPServer, names: Iterable[str], own: list[str]) -> set[str]:
    others = set(names).difference(own)
    return others and others.difference(*(aliases(server, name) for name in own))


def _warn_of(server: MCPServer, setting: str, unmatched: set[str], own: list[str]) -> None:
    for name in sorted(map(str, unmatched)):
        if (setting, name) not in server._warned_of:
            server._warned_of |= {(setting, name)}
            problem = "MCP server %r has no tool %r, which is in %s.%s"
            logger.warning(problem, server._label, name, setting, did_you_mean(name, own))
