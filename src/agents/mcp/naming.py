"""The names under which servers' tools are offered.

A stored call finds its tool by name, perhaps in another process. So no name depends on the order of
servers or of tools, and where names clash none of the rivals keeps the plain one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

from agents._core.names import legal_name, unique_name
from agents.exceptions import UserError
from agents.mcp.base import MCPServer


def offered_names(
    tools: Sequence[tuple[MCPServer, str]], reserved: Collection[str], qualified: Collection[int]
) -> list[str]:
    """A name for each pair of a server and its own name for a tool.

    Args:
        qualified: The indexes of those that take their server's name even without a clash.
    """
    taken, names = set(reserved), dict[int, str]()
    for style in (_plain, _qualified, _exact):
        wanted = {i: style(*tool) for i, tool in enumerate(tools) if i not in names}
        rivals = Counter(wanted.values())
        if style is _plain:
            wanted = {i: name for i, name in wanted.items() if i not in qualified}
        names |= {i: name for i, name in wanted.items() if rivals[name] == 1 and name not in taken}
        taken |= set(wanted.values())
    for i, (server, name) in enumerate(tools):
        if i not in names:
            raise UserError(
                f"Two MCP servers named {server._label!r} both have a tool {name!r}. "
                "Give each server a name of its own."
            )
    return [names[i] for i in range(len(tools))]


def aliases(server: MCPServer, name: str) -> set[str]:
    """Each name under which one of the server's tools may come to be offered."""
    return {style(server, name) for style in (_plain, _qualified, _exact)}


def _plain(server: MCPServer, name: str) -> str:
    return legal_name(name)


def _qualified(server: MCPServer, name: str) -> str:
    return legal_name(f"mcp_{server._label}__{name}")


def _exact(server: MCPServer, name: str) -> str:
    stem = _qualified(server, name)
    return unique_name(stem, repr((server._label, server._whereabouts(), name)), [stem])
