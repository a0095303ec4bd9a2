"""Records name agents by key. The roster finds the agent for a key, in any process."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count
from typing import Any

from agents.agent import Agent
from agents.engine.progress import OpenCall
from agents.exceptions import UserError
from agents.handoffs import Handoff
from agents.names import did_you_mean
from agents.tool import FunctionTool


class Roster:
    """A key is the agent's name, with `#2` and so on for namesakes, in the order of `reachable`."""

    def __init__(self, entry: Agent[Any], aliases: Mapping[str, Agent[Any]] | None = None) -> None:
        if not isinstance(entry, Agent):
            raise UserError(f"A run starts at an Agent, not at {entry!r:.100}.")
        self.entry = entry
        self._aliases = aliases or {}
        self._agents = {entry.name: entry}
        self._keys = {entry: entry.name}
        self._guests: dict[str, Agent[Any]] = {}

    def key(self, agent: Agent[Any]) -> str:
        if agent not in self._keys:
            self._enrol([*reachable(self.entry), agent])
        return self._keys[agent]

    def agent(self, key: str) -> Agent[Any]:
        if key in self._agents:
            return self._agents[key]
        for alias in (each for each in self._aliases.values() if not isinstance(each, Agent)):
            raise UserError(f"aliases= gives an Agent for each stored name, not {alias!r:.100}.")
        self._enrol(reachable(self.entry, *self._aliases.values()))
        if found := self._agents.get(key) or self._aliases.get(key):
            return found
        raise UserError(
            f"The stored run involves an agent named {key!r}, and none can be reached from "
            f"{self.entry.name!r}.{did_you_mean(key, list(self._agents))} If it was renamed or "
            f"removed, say who stands in for it with aliases={{{key!r}: agent}}."
        )

    def for_nested(self, agent: Agent[Any]) -> Roster:
        """The roster for a run inside a tool. An agent that only the tool knows gets its own."""
        if agent in reachable(self.entry):
            return self
        roster = Roster(agent, self._aliases)
        roster._guests = self._guests
        self._guests.update({guest.name: guest for guest in reachable(agent)})
        return roster

    def agent_or_stand_in(self, found: OpenCall) -> Agent[Any]:
        """The agent of a call. If only a tool knows it, another process can give just its name."""
        try:
            return self.agent(found.agent)
        except UserError:
            if not found.path:
                raise
        if found.agent in self._guests:
            return self._guests[found.agent]
        members = [agent for agent in everyone_behind(self.entry) if agent.name == found.agent]
        return members[0] if len(members) == 1 else Agent(found.agent)

    def _enrol(self, agents: list[Agent[Any]]) -> None:
        for agent in agents:
            if agent not in self._keys:
                keys = (agent.name if n == 1 else f"{agent.name}#{n}" for n in count(1))
                key = next(key for key in keys if key not in self._agents)
                self._agents[key], self._keys[agent] = agent, key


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
