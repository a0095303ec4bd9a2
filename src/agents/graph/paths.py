"""Checks that depend on the ways a run can go: which guardrails it meets, and how it ends."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from agents.agent_output import AgentOutputSchema, AgentOutputSchemaBase
from agents.graph.findings import Finding
from agents.graph.structure import Graph, Member, listed
from agents.run_config import RunConfig


def idle_guardrails(
    graph: Graph, live: Collection[Member], config: RunConfig, conversation: bool
) -> Iterator[Finding]:
    """Mirrors `engine.guardrails.input_guards`. An agent used as a tool starts a run of its own."""
    if config.run_handoff_input_guardrails is not False:
        return
    edges = (edge for agent in live for edge in graph.open_edges(agent))
    starts = {graph.entry, *(edge.target for edge in edges if edge.target and not edge.is_handoff)}
    everywhere = [guardrail.guardrail_function for guardrail in config.input_guardrails or ()]

    @cache
    def behind(agents: frozenset[Member]) -> Collection[Member]:
        return graph.distances(agents, lambda edge: edge.is_handoff)

    def is_applied(function: object, agent: Member) -> bool:
        holders = frozenset(
            start
            for start in starts
            if any(guardrail.guardrail_function == function for guardrail in start.input_guardrails)
        )
        return function in everywhere or agent in behind(holders)

    speakers = behind(frozenset([graph.entry]))
    for agent in live:
        if agent in starts or (conversation and agent in speakers):
            continue
        idle = [g for g in agent.input_guardrails if not is_applied(g.guardrail_function, agent)]
        if idle:
            later = (
                " In a Conversation they check only later messages, sent while it is active: if "
                "that is meant, check with conversation=True."
            )
            yield Finding(
                "warning",
                "input-guardrail-never-runs",
                (agent.name,),
                f"{agent.name!r} is reached only by handoff, and the config skips its input "
                f"guardrails ({listed(guardrail.get_name() for guardrail in idle)}). Move them to "
                "the agent that the run starts at, or leave out run_handoff_input_guardrails=False."
                + (later if agent in speakers else ""),
            )


def humans_inside_runs(graph: Graph, live: Collection[Member]) -> Iterator[Finding]:
    """Mirrors `engine.handoff.asking_human`."""
    edges = (edge for agent in live for edge in graph.open_edges(agent))
    for start in dict.fromkeys(e.target for e in edges if e.target and not e.is_handoff):
        behind = graph.distances([start], lambda edge: edge.is_handoff)
        if humans := [agent.name for agent in behind if agent.turns_taken_by == "human"]:
            yield Finding(
                "error",
                "human-inside-run",
                tuple(dict.fromkeys([start.name, *humans])),
                f"{start.name!r} runs inside a tool or a pattern, where a Human cannot take over, "
                f"and leads to {listed(humans)}. Hand off to them from the agent that calls it.",
            )


def differing_outputs(graph: Graph) -> Iterator[Finding]:
    # Behind a returning handoff every output goes to the caller, even after further transfers.
    steps = graph.distances([graph.entry], lambda edge: edge.is_transfer)
    endings: list[tuple[Any, list[str]]] = []
    for agent in steps:
        kind = _output_of(agent)
        if agent.turns_taken_by == "human" or (kind is str and _only_routes(agent, graph, steps)):
            continue
        # Not a dict, as a type need not be hashable.
        names = next((names for known, names in endings if known == kind), None)
        if names is None:
            endings.append((kind, names := []))
        names.append(agent.name)
    if len(endings) > 1:
        ways = [f"{_label(kind)} from {listed(names)}" for kind, names in endings]
        if len(ways) > 6:
            ways[5:] = [f"{len(ways) - 5} more types"]
        yield Finding(
            "warning",
            "output-types-differ",
            tuple(name for _, names in endings for name in names),
            f"The type of the final output depends on who ends the run: {'; '.join(ways)}. Give "
            "them one output_type, or hand off with returns=True so that one agent always ends it.",
        )


def _only_routes(agent: Member, graph: Graph, steps: dict[Member, int]) -> bool:
    """Whether the agent's job is to pass requests on: it has no tools, and sends them onward."""
    edges = graph.open_edges(agent)
    onward = [e.target for e in edges if e.target and e.target.turns_taken_by != "human"]
    return (
        not (agent.tools or agent.mcp_servers)
        and all(edge.is_transfer for edge in edges)
        and any(steps[target] > steps[agent] for target in onward)
    )


def _output_of(agent: Member) -> Any:
    kind = agent.output_type
    if isinstance(kind, AgentOutputSchema):
        kind = kind.output_type
    elif isinstance(kind, AgentOutputSchemaBase):
        kind = None if kind.is_plain_text() else kind.name()
    return str if kind is None else kind


def _label(kind: Any) -> str:
    return "text" if kind is str else kind.__name__ if isinstance(kind, type) else str(kind)
