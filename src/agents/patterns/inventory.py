"""The tools that an agent and all those behind it declare."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from agents.agent import Agent
from agents.engine.roster import reachable
from agents.patterns.base import Pattern
from agents.tool import FunctionTool


def tools_behind(entry: Agent[Any]) -> Iterator[tuple[Agent[Any], FunctionTool]]:
    """Each tool and its holder, through handoffs, agents used as tools, and patterns."""
    agents = reachable(entry)
    for agent in agents:
        members = agent._members() if isinstance(agent, Pattern) else ()
        brought = (tool for capability in agent.capabilities for tool in capability.tools)
        for tool in (*agent.tools, *brought, *members):
            if isinstance(tool, FunctionTool):
                yield agent, tool
        inner = (m._agent if isinstance(m, FunctionTool) else m for m in members)
        behind = reachable(*(member for member in inner if isinstance(member, Agent)))
        agents += [other for other in behind if other not in agents]


def is_named(key: str, name: str) -> bool:
    """Whether a call's `agent` may be the agent of this name. Namesakes are numbered."""
    stem, _, number = key.rpartition("#")
    return key == name or (stem == name and number.isdigit())
