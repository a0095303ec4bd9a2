"""Runs every check, and holds those on reach and descriptions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, get_args

from agents._core.names import did_you_mean
from agents._core.team import named_by_tools
from agents.agent import Agent
from agents.exceptions import UserError
from agents.graph.clashes import name_clashes
from agents.graph.examples import overlapping_examples
from agents.graph.findings import Code, Finding, Findings
from agents.graph.paths import differing_outputs, humans_inside_runs, idle_guardrails
from agents.graph.structure import Edge, Graph, Member, TeamLike, listed
from agents.handoffs import Handoff
from agents.run_config import RunConfig, as_run_config

if TYPE_CHECKING:
    from agents.triage import Embedder


def check(
    agent: Agent[Any] | TeamLike,
    *,
    agents: Iterable[Agent[Any]] = (),
    conversation: bool = False,
    run_config: RunConfig | Mapping[str, Any] | None = None,
    embedder: Embedder | None = None,
    similarity: float = 0.9,
    ignore: Collection[Code] = (),
) -> Findings:
    """What is wrong with the team that starts at `agent`, or with a loaded team.

    Output types are not compared behind a returning handoff, inside a tool, or for a `Human` or an
    agent that only routes, though a router can still end a run with text. Targets that only a
    `LocalTriage` chooses between need no description, and nor do a pattern's members. A function
    for `is_enabled` counts as true, but namesakes that all have one do not clash. A tool whose code
    names an agent leads to it, and a hand-made `Handoff` leads to its `agent_name`. The
    `run_config` given to `as_tool` is not seen. Without an embedder, examples are similar if they
    share 75% of their three-letter runs.

    Args:
        agents: The whole team, so that those who cannot be reached are found.
        conversation: The team runs in a `Conversation` without `restart`, where later messages go
            straight to the specialist and meet its input guardrails.
        run_config: The one that the team runs with, for its guardrail settings.
        embedder: Also compare examples by meaning. Needs the `triage` extra.
        similarity: The cosine from which two embedded examples overlap.
        ignore: Codes to leave out.
    """
    if isinstance(ignore, str):
        raise UserError(f"ignore is a list of codes, such as [{ignore!r}].")
    for code in (code for code in ignore if code not in get_args(Code)):
        raise UserError(f"No check is called {code!r}.{did_you_mean(code, [*get_args(Code)])}")
    if not 0 < similarity <= 1:
        raise UserError(f"similarity is a cosine above 0 and up to 1, not {similarity!r}.")
    if embedder is not None and not hasattr(embedder, "embed"):
        raise UserError(f"embedder takes one such as OnnxEmbedder(), not {embedder!r:.100}.")
    graph = Graph(agent, agents, inside_patterns=True)
    live = graph.distances([graph.entry], lambda _: True)
    returned = [agent for agent in named_by_tools(*live) if agent in graph.edges]
    live = graph.distances([graph.entry, *returned], lambda _: True)
    found = [
        *name_clashes(graph),
        *_unreachable(graph, live),
        *humans_inside_runs(graph, live),
        *_unused_stand_ins(graph),
        *_undescribed(graph),
        *overlapping_examples(graph, embedder, similarity),
        *idle_guardrails(graph, live, as_run_config(run_config), conversation),
        *differing_outputs(graph),
    ]
    found.sort(key=lambda finding: finding.severity != "error")
    return Findings(finding for finding in found if finding.code not in ignore)


def _unreachable(graph: Graph, live: Collection[Member]) -> Iterator[Finding]:
    for agent in graph.agents:
        if agent not in live:
            yield Finding(
                "warning",
                "unreachable-agent",
                (agent.name,),
                f"No enabled handoff or tool leads from {graph.entry.name!r} to {agent.name!r}. "
                "Add it to the handoffs of an agent that can be reached, or remove it.",
            )


def _unused_stand_ins(graph: Graph) -> Iterator[Finding]:
    for agent in graph.agents:
        if agent.otherwise and not agent.requires:
            yield Finding(
                "warning",
                "unused-otherwise",
                (agent.name, agent.otherwise.name),
                f"{agent.name!r} serves everyone, so {agent.otherwise.name!r} never stands in for "
                "it. Give it requires=, or leave out otherwise=.",
            )


def _undescribed(graph: Graph) -> Iterator[Finding]:
    bare = {agent: Handoff.default_tool_description(Agent(agent.name)) for agent in graph.agents}
    choosers: defaultdict[Member, dict[str, None]] = defaultdict(dict)
    entries = {graph.entry, *(inner for agent in graph.agents for inner in agent._agents_inside())}
    for source in (agent for agent in graph.agents if agent.turns_taken_by != "code"):
        for edge in graph.open_edges(source):
            # A way back to an entry agent is the usual exit, and needs no description.
            is_way_back = edge.is_handoff and (edge.target is source or edge.target in entries)
            if edge.target is None or is_way_back:
                continue
            text = (
                edge.via.tool_description if isinstance(edge.via, Handoff) else edge.via.description
            )
            if text.strip() in ("", bare[edge.target]) and not _chosen_by_example(source, edge):
                choosers[edge.target][source.name] = None
    for target, sources in choosers.items():
        remedy = (
            "Set its handoff_description before calling handoff() or as_tool(), which copy it."
            if (target.handoff_description or "").strip()
            else "Give it a handoff_description."
        )
        yield Finding(
            "warning",
            "no-description",
            (target.name,),
            f"{listed(sources)} can choose {target.name!r} only by its name. {remedy}",
        )


def _chosen_by_example(source: Member, edge: Edge) -> bool:
    """A `LocalTriage` with no fallback has no language model to read a description."""
    model: Any = source.model
    is_local = getattr(model, "name", None) == "local-triage" and model.fallback is None
    target = edge.target
    return bool(is_local and target and (target.handoff_examples or target.handoff_tags))
