"""Which tools the names in a filter or an approval rule stand for. A miss never lets one run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mcp.types import Tool as MCPTool

from agents._core.names import did_you_mean
from agents._core.util import logger
from agents.exceptions import UserError
from agents.mcp.base import MCPServer
from agents.mcp.naming import aliases
from agents.mcp.policies import ToolFilterStatic

_MEANWHILE = " Until another server of its file is found to have it, all its tools need approval."


def remember_names(server: MCPServer, tools: Iterable[MCPTool]) -> None:
    """A name stays good once it has been listed, since a server's tools may come and go."""
    server._known_names = (server._known_names or frozenset()) | {tool.name for tool in tools}


def statically_filtered(
    server: MCPServer, tools: Sequence[MCPTool], lists: ToolFilterStatic
) -> list[MCPTool]:
    own = [tool.name for tool in tools]
    allowed, blocked = lists.get("allowed_tool_names"), set(lists.get("blocked_tool_names", ()))
    _warn_of(server, "allowed_tool_names", set(allowed or ()).difference(own))
    _require_match(server, "blocked_tool_names", blocked)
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
    if rule and not any(rule.values()):  # Exemptions alone make sense only if the rest must ask.
        return True
    named = {alias for alias in aliases(server, name) if rule.get(alias)}
    return bool(named.difference(server._known_names or ()))


def check_names(server: MCPServer) -> None:
    """Raises if the server's restrictions name a tool that it does not have."""
    for setting, names in _restrictions(server).items():
        _require_match(server, setting, names)
        _warn_of(server, setting, _unmatched(server, names), _MEANWHILE)
    if isinstance(rule := server._approval, dict):
        _warn_of(server, "require_approval", _unmatched(server, rule))


def has_unmatched_names(server: MCPServer) -> bool:
    """If so, any of its tools may be the one that was meant."""
    return any(_unmatched(server, names) for names in _restrictions(server).values())


def _restrictions(server: MCPServer) -> dict[str, list[str]]:
    rule = server._approval if isinstance(server._approval, dict) else {}
    return {
        "require_approval": [name for name, asks in rule.items() if asks],
        "blocked_tool_names": server._blocked_names(),
    }


def _sharing(server: MCPServer, name: str) -> Sequence[MCPServer]:
    """The servers among which a name must match. One keyword may have set it for several."""
    return server._loaded_with if name in server._shared_names else [server]


def _unmatched(server: MCPServer, names: Iterable[str]) -> set[str]:
    return {n for n in names if not any(_has(each, n) for each in _sharing(server, n))}


def _has(server: MCPServer, name: str) -> bool:
    known = server._known_names or ()
    return name in known or any(name in aliases(server, own) for own in known)


def _require_match(server: MCPServer, setting: str, names: Iterable[str]) -> None:
    for name in sorted(_unmatched(server, names), key=str):
        # A server that has yet to answer may be the one that has it.
        if all(each._known_names is not None for each in _sharing(server, name)):
            raise UserError(
                f"{_miss(server, setting, name)} Correct or remove the name. For a tool that is "
                "only sometimes listed, use a function."
            )


def _warn_of(server: MCPServer, setting: str, unmatched: set[str], effect: str = "") -> None:
    for name in sorted(map(str, unmatched)):
        if (setting, name) not in server._warned_of:
            server._warned_of |= {(setting, name)}
            logger.warning("%s%s", _miss(server, setting, name), effect)


def _miss(server: MCPServer, setting: str, name: str) -> str:
    hint = did_you_mean(str(name), sorted(server._known_names or ()))
    return f"MCP server {server._label!r} has no tool {name!r}, which is in {setting}.{hint}"
