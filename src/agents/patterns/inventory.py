"""The tools that an agent and all those behind it declare."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from agents._core.team import everyone_behind, name_in
from agents.agent import Agent
from agents.capability import tools_brought_by
from agents.patterns.base import Pattern
from agents.tool import FunctionTool


def tools_behind(entry: Agent[Any]) -> Iterator[tuple[Agent[Any], FunctionTool]]:
    """Each tool and its holder, through handoffs, agents used as tools, and patterns."""
    for agent in everyone_behind(entry):
        brought = tools_brought_by(agent.capabilities)
        yield from ((agent, t) for t in (*agent.tools, *brought) if isinstance(t, FunctionTool))
        if isinstance(agent, Pattern):
            yield from agent._tools_inside()


def is_named(key: str, name: str) -> bool:
    """Whether a call's `agent` may be the agent of this name. Namesakes are numbered."""
    return name in (key, name_in(key))
