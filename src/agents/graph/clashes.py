"""Names that two things claim. A run survives them by adding a suffix, which explains nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from agents._core.team import reachable
from agents.graph.findings import Finding
from agents.graph.structure import Edge, Graph, Member
from agents.handoffs import Handoff
from agents.tool import FunctionTool


def name_clashes(graph: Graph) -> Iterator[Finding]:
    for name, count in _namesakes(graph).items():
        if count > 1:
            yield Finding(
                "error",
                "agent-name-clash",
                (name,),
                f"{count} agents are named {name!r}, so traces cannot tell them apart, and a "
                "stored run may resume at the wrong one. Give each a name of its own.",
            )
    for agent in graph.agents:
        for name, claims in _claims(agent, graph).items():
            # Namesakes that callbacks switch on may well take turns.
            if len(claims) > 1 and not all(callable(claim.via.is_enabled) for claim in claims):
                yield _clash(agent, name, claims)


def _namesakes(graph: Graph) -> Counter[str]:
    """The most agents of each name in one run. A pattern gives each member a run of its own."""
    most = Counter(agent.name for agent in graph.outermost)
    for agent in graph.agents:
        for inner in agent._agents_inside():
            most |= Counter(each.name for each in reachable(inner))
    return most


def _claims(agent: Member, graph: Graph) -> dict[str, list[Edge]]:
    claims = defaultdict(list)
    # A run offers a tool once, however often it is listed.
    for tool in {id(tool): tool for tool in agent.tools}.values():
        if isinstance(tool, FunctionTool) and tool.is_enabled:
            claims[tool.name].append(Edge(tool, tool._agent))
    for edge in graph.open_edges(agent):
        if isinstance(edge.via, Handoff):
            claims[edge.via.tool_name].append(edge)
    return claims


def _clash(agent: Member, name: str, claims: list[Edge]) -> Finding:
    concerned = tuple(dict.fromkeys([agent.name, *(c.target.name for c in claims if c.target)]))
    if not any(claim.is_handoff for claim in claims):
        return Finding(
            "error",
            "tool-name-clash",
            concerned,
            f"{agent.name!r} has {len(claims)} tools named {name!r}, so the model will see all but "
            "the first under a made-up name. Rename or remove them.",
        )
    owners = " and ".join(
        f"a handoff to {via.agent_name!r}" if isinstance(via, Handoff) else "a tool"
        for via, _ in claims[:5]
    )
    return Finding(
        "error",
        "handoff-name-clash",
        concerned,
        f"{agent.name!r} has {owners} that share the tool name {name!r}, so the model will see all "
        "but the first under a made-up name. Remove one, or rename it with tool_name_override.",
    )
