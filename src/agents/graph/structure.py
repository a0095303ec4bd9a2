"""A team as a graph, read from its declarations alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

from agents._core.team import everyone_behind, reachable
from agents.agent import Agent
from agents.exceptions import UserError
from agents.handoffs import Handoff, handoff
from agents.tool import FunctionTool

Member: TypeAlias = Agent[Any]


@runtime_checkable
class TeamLike(Protocol):
    """What `agents.teams.load_team` returns."""

    @property
    def entry(self) -> Member: ...

    @property
    def agents(self) -> Mapping[str, Member]: ...


class Edge(NamedTuple):
    via: Handoff[Any, Any] | FunctionTool
    target: Member | None
    """None for a hand-made `Handoff` that names no agent of the team."""

    @property
    def is_handoff(self) -> bool:
        return isinstance(self.via, Handoff)

    @property
    def is_transfer(self) -> bool:
        """Whether the conversation moves for good."""
        return isinstance(self.via, Handoff) and not self.via.returns


class Graph:
    """With `inside_patterns`, a pattern's tool is an edge to each agent that it runs."""

    def __init__(
        self, start: Member | TeamLike, others: Iterable[Member] = (), inside_patterns: bool = False
    ) -> None:
        if not isinstance(others, Iterable):
            raise UserError(f"agents is a list of Agents, not {others!r:.100}.")
        given = [start.entry, *start.agents.values()] if isinstance(start, TeamLike) else [start]
        given += others
        for stranger in (agent for agent in given if not isinstance(agent, Agent)):
            raise UserError(f"Expected an Agent or a loaded team, not {stranger!r:.100}.")
        self.entry = given[0]
        self.outermost = reachable(*given)
        self.agents = everyone_behind(*given) if inside_patterns else self.outermost
        self._inside_patterns = inside_patterns
        self._named = {agent.name: agent for agent in reversed(self.agents)}
        self._plain_edge = cache(lambda target: Edge(handoff(target), target))
        self.edges = {agent: self._edges_of(agent) for agent in self.agents}

    def distances(
        self, starts: Iterable[Member], follows: Callable[[Edge], bool]
    ) -> dict[Member, int]:
        """The agents that such edges lead to, and in how few steps. Disabled ones lead nowhere."""
        steps = dict.fromkeys(starts, 0)
        queue = list(steps)
        for agent in queue:
            # A run goes to `otherwise` as it does by a handoff, though no model can choose it.
            diverted = [self._plain_edge(agent.otherwise)] if agent.otherwise else []
            for edge in (*self.open_edges(agent), *diverted):
                if edge.target and edge.target not in steps and follows(edge):
                    steps[edge.target] = steps[agent] + 1
                    queue.append(edge.target)
        return steps

    def open_edges(self, agent: Member) -> list[Edge]:
        return [edge for edge in self.edges[agent] if edge.via.is_enabled]

    def _edges_of(self, agent: Member) -> list[Edge]:
        edges = [
            Edge(way, way.agent or self._named.get(way.agent_name))
            if isinstance(way, Handoff)
            else self._plain_edge(way)
            for way in agent.handoffs
        ]
        tools = [tool for tool in agent.tools if isinstance(tool, FunctionTool)]
        if self._inside_patterns:
            edges += [Edge(tools[0], inner) for inner in agent._agents_inside()]
        return edges + [Edge(tool, tool._agent) for tool in tools if tool._agent]


def listed(names: Iterable[str]) -> str:
    """Names for a sentence, which stays short however many there are."""
    shown = [f"{name!r:.100}" for name in names]
    if len(shown) > 5:
        shown[4:] = [f"{len(shown) - 4} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
