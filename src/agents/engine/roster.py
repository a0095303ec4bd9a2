"""Records name agents by key. The roster finds the agent for a key, in any process."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from agents._core.names import did_you_mean
from agents._core.team import everyone_behind, name_in, named_by_tools, reachable, traits_of
from agents.agent import Agent
from agents.engine.progress import Arrival, OpenCall
from agents.exceptions import UserError
from agents.handoffs import handoffs_of


class Roster:
    """A key is the agent's name, with `#2` and so on for namesakes.

    Namesakes are numbered in the order of `reachable`, which a deploy may change. So a log's keys
    are matched to agents by the handoffs that led to them: see `follow`.
    """

    def __init__(
        self,
        entry: Agent[Any],
        aliases: Mapping[str, Agent[Any]] | None = None,
        key: str | None = None,
    ) -> None:
        if not isinstance(entry, Agent):
            raise UserError(f"A run starts at an Agent, not at {entry!r:.100}.")
        self.entry = entry
        self._aliases = aliases or {}
        self._agents = {key or entry.name: entry}
        self._keys = {entry: key or entry.name}
        self._roots = [entry]
        self._guests: dict[str, Agent[Any]] = {}
        self._followed = set(self._agents)
        """Keys whose agent is certain."""

        self._lost: set[str] = set()
        """Keys of namesakes that can no longer be told apart."""

    def key(self, agent: Agent[Any]) -> str:
        if agent not in self._keys:
            self._enrol([*reachable(*self._roots), agent])
        return self._keys[agent]

    def agent(self, key: str) -> Agent[Any]:
        if key in self._agents:
            return self._agents[key]
        for alias in (each for each in self._aliases.values() if not isinstance(each, Agent)):
            raise UserError(f"aliases= gives an Agent for each stored name, not {alias!r:.100}.")
        self._enrol(reachable(*self._roots, *self._aliases.values()))
        if found := self._agents.get(key) or self._aliases.get(key):
            return found
        if more := [a for a in named_by_tools(*self._roots) if a not in reachable(*self._roots)]:
            self._roots += more
            return self.agent(key)
        if key in self._lost:
            raise UserError(
                f"The stored run involves {key!r}, one of several agents of that name, and it is "
                f"not clear which. Say with aliases={{{key!r}: agent}}, and give each its own name."
            )
        raise UserError(
            f"The stored run involves an agent named {key!r}, and none can be reached from "
            f"{self.entry.name!r}.{did_you_mean(key, list(self._agents))} If it was renamed or "
            f"removed, say who stands in for it with aliases={{{key!r}: agent}}."
        )

    def mark(self, source: Agent[Any], target: Agent[Any]) -> str:
        """For a handoff's record: what tells its target from any namesakes."""
        self._followed.add(self.key(target))
        namesakes = self._named(target.name)
        return _mark(source, target, namesakes) if any(a is not target for a in namesakes) else ""

    def follow(self, arrivals: Iterable[Arrival]) -> None:
        """Give each key in a log that has been read the agent that it meant."""
        for each in arrivals:
            key, mark = each.target, each.mark
            if key in self._followed:
                continue
            self._followed.add(key)
            namesakes = self._named(name_in(key))
            if not namesakes or (len(namesakes) == 1 and not mark and key == name_in(key)):
                continue
            source = self._agents.get(each.source) or self._sole(each.source)
            if key in self._aliases:
                meant = [self._aliases[key]]
            elif mark:
                meant = [a for a in namesakes if _mark(source, a, namesakes) == mark]
            else:
                meant = [a for a in namesakes if each.tool_name in _ways(source, a)]
            if len(meant) == 1 or mark is not None:  # Failing that, version 1 goes by order.
                self._bind(key, meant[0] if len(meant) == 1 else None)

    def alias_for(self, key: str) -> Agent[Any] | None:
        return self._aliases.get(key)

    def can_find(self, agent: Agent[Any]) -> bool:
        """Whether another process would know the agent by its key."""
        roots = [*self._roots, *self._aliases.values()]
        return agent in reachable(*roots, *named_by_tools(*roots))

    def is_sole(self, agent: Agent[Any]) -> bool:
        """Whether it is the team's one agent of its name, or a pattern's copy of that."""
        namesakes = [each for each in everyone_behind(self.entry) if each.name == agent.name]
        if len(namesakes) != 1:
            return False
        own = set(map(id, namesakes[0].tools))
        return (
            agent is namesakes[0]
            or agent.turns_taken_by == "code"
            or any(id(t) in own for t in agent.tools)
        )

    def for_nested(self, agent: Agent[Any], stored_key: str | None) -> Roster:
        """The roster for a run inside a tool, which knows its agent whatever that is filed as."""
        if stored_key and name_in(stored_key) == agent.name:
            key = stored_key
        else:
            key = self.key(agent) if agent in reachable(self.entry) else agent.name
        roster = Roster(agent, self._aliases, key)
        roster._roots += self._roots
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

    def _named(self, name: str) -> list[Agent[Any]]:
        return [agent for agent in reachable(*self._roots) if agent.name == name]

    def _sole(self, key: str) -> Agent[Any] | None:
        named = self._named(key)
        return named[0] if len(named) == 1 else self._aliases.get(key)

    def _bind(self, key: str, agent: Agent[Any] | None) -> None:
        """Other keys that were given by order alone are given afresh."""
        self._agents = {k: a for k, a in self._agents.items() if k in self._followed and k != key}
        if agent:
            self._agents[key] = agent
        else:
            self._lost.add(key)
        self._keys = {each: k for k, each in reversed(self._agents.items())}

    def _enrol(self, agents: list[Agent[Any]]) -> None:
        for agent in agents:
            if agent not in self._keys:
                keys = (agent.name if n == 1 else f"{agent.name}#{n}" for n in count(1))
                key = next(key for key in keys if key not in self._agents and key not in self._lost)
                self._agents[key], self._keys[agent] = agent, key


def _ways(source: Agent[Any] | None, target: Agent[Any]) -> list[str]:
    routes = handoffs_of(source) if source else []
    return sorted({route.tool_name for route in routes if route.agent is target})


def _mark(source: Agent[Any] | None, target: Agent[Any], namesakes: list[Agent[Any]]) -> str:
    """The names of the handoffs to it if those will do, as they outlast a change of prompt."""
    ways = _ways(source, target)
    is_enough = ways and all(each is target or _ways(source, each) != ways for each in namesakes)
    return " ".join(ways if is_enough else [*ways, traits_of(target)])
