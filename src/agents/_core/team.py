"""The agents behind an entry agent, and how to tell those of one name apart."""

from __future__ import annotations

import hashlib
from typing import Any

from agents.agent import Agent
from agents.handoffs import Handoff
from agents.tool import FunctionTool


def reachable(*entries: Agent[Any]) -> list[Agent[Any]]:
    """The entries and every agent behind their handoffs and tools, nearest first."""
    found = list(dict.fromkeys(entries))
    seen = set(found)
    for agent in found:
        targets = [entry.agent if isinstance(entry, Handoff) else entry for entry in agent.handoffs]
        targets += [tool._agent for tool in agent.tools if isinstance(tool, FunctionTool)]
        for target in targets:
            if isinstance(target, Agent) and target not in seen:
                seen.add(target)
                found.append(target)
    return found


def everyone_behind(*entries: Agent[Any]) -> list[Agent[Any]]:
    """As `reachable`, and through patterns too."""
    found = reachable(*entries)
    for agent in found:
        if inside := agent._agents_inside():
            seen = set(found)
            found += [each for each in reachable(*inside) if each not in seen]
    return found


def name_in(key: str) -> str:
    name, _, number = key.rpartition("#")
    return name if name and number.isdigit() else key


def traits_of(agent: Agent[Any]) -> str:
    """A digest of what another process can see of an agent, besides its name."""
    texts = [each for each in (agent.instructions, agent.model) if isinstance(each, str)]
    seen = (agent.handoff_description, texts, [tool.name for tool in agent.tools])
    return hashlib.sha256(ascii(seen).encode()).hexdigest()[:12]
