"""The agents behind an entry agent, and how to tell those of one name apart."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Iterator
from typing import Any

from agents.agent import Agent
from agents.capability import tools_brought_by
from agents.handoffs import Handoff
from agents.tool import FunctionTool


def reachable(*entries: Agent[Any]) -> list[Agent[Any]]:
    """The entries and every agent behind their handoffs and tools, nearest first."""
    found = list(dict.fromkeys(entries))
    seen = set(found)
    for agent in found:
        targets = [entry.agent if isinstance(entry, Handoff) else entry for entry in agent.handoffs]
        targets += [tool._agent for tool in agent.tools if isinstance(tool, FunctionTool)]
        for target in (*targets, agent.otherwise):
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


def tools_behind(entry: Agent[Any]) -> Iterator[tuple[Agent[Any], FunctionTool]]:
    """Each tool and its holder, through handoffs, agents used as tools, and patterns."""
    for agent in everyone_behind(entry):
        brought = tools_brought_by(agent.capabilities)
        yield from ((agent, t) for t in (*agent.tools, *brought) if isinstance(t, FunctionTool))
        yield from agent._tools_inside()


def named_by_tools(*entries: Agent[Any]) -> list[Agent[Any]]:
    """The agents that the team's tools refer to in their code, and so may hand off to."""
    found: list[Agent[Any]] = []
    for tool in (tool for agent in reachable(*entries) for tool in agent.tools):
        function = inspect.unwrap(getattr(tool, "function", None) or object)
        if inspect.isfunction(function) or inspect.ismethod(function):
            names = inspect.getclosurevars(function)
            for value in (*names.nonlocals.values(), *names.globals.values()):
                inside = list(value.values()) if isinstance(value, dict) else value
                parts = inside if isinstance(inside, list | tuple) else [value]
                found += [each for each in parts if isinstance(each, Agent)]
    return found


def name_in(key: str) -> str:
    name, _, number = key.rpartition("#")
    return name if name and number.isdigit() else key


def is_named(key: str, name: str) -> bool:
    """Whether a call's `agent` may be the agent of this name. Namesakes are numbered."""
    return name in (key, name_in(key))


def traits_of(agent: Agent[Any]) -> str:
    """A digest of what another process can see of an agent, besides its name."""
    texts = [each for each in (agent.instructions, agent.model) if isinstance(each, str)]
    seen = (agent.handoff_description, texts, [tool.name for tool in agent.tools])
    return hashlib.sha256(ascii(seen).encode()).hexdigest()[:12]
