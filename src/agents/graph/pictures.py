"""A team as Mermaid or Graphviz text. Names appear only in labels, and are escaped there."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

from agents.agent import Agent
from agents.graph.structure import Graph, TeamLike
from agents.handoffs import Handoff
from agents.tool import FunctionTool, Tool

_MAX_LABEL = 200

NodeKind: TypeAlias = Literal["entry", "agent", "human", "tool"]
LinkKind: TypeAlias = Literal["handoff", "returning", "otherwise", "agent tool", "tool"]

_MERMAID_NODES = {
    "entry": '(["{}"])',
    "agent": '["{}"]',
    "human": '[/"{}"/]',
    "tool": '{{{{"{}"}}}}',
}
_MERMAID_LINKS = {
    "handoff": "-->",
    "returning": "<-->",
    "otherwise": "==>",
    "agent tool": "-.->",
    "tool": "-.-",
}
_DOT_NODES = {
    "entry": ", style=rounded, peripheries=2",
    "agent": "",
    "human": ", shape=parallelogram",
    "tool": ", shape=hexagon",
}
_DOT_LINKS = {
    "handoff": "",
    "returning": ", dir=both",
    "otherwise": ", style=bold",
    "agent tool": ", style=dashed",
    "tool": ", style=dotted, arrowhead=none",
}


class Node(NamedTuple):
    id: str
    kind: NodeKind
    name: str


class Link(NamedTuple):
    source: str
    target: str
    kind: LinkKind
    note: str


def to_mermaid(
    agent: Agent[Any] | TeamLike, *, agents: Iterable[Agent[Any]] = (), tools: bool = False
) -> str:
    """A flowchart of the team that starts at `agent`, or of a loaded team, and of any `agents`."""
    nodes, links = drawing(Graph(agent, agents), tools)
    lines = [node.id + _MERMAID_NODES[node.kind].format(mermaid_label(node.name)) for node in nodes]
    for source, target, kind, note in links:
        label = f'|"{note}"|' if note else ""
        lines.append(f"{source} {_MERMAID_LINKS[kind]}{label} {target}")
    return "flowchart LR\n" + _indented(lines)


def to_graphviz(
    agent: Agent[Any] | TeamLike, *, agents: Iterable[Agent[Any]] = (), tools: bool = False
) -> str:
    """The picture that `to_mermaid` draws, in Graphviz's DOT language."""
    nodes, links = drawing(Graph(agent, agents), tools)
    lines = ["rankdir=LR;", "node [shape=box];"]
    lines += [f'{id} [label="{_dot_label(name)}"{_DOT_NODES[kind]}];' for id, kind, name in nodes]
    for source, target, kind, note in links:
        lines.append(f'{source} -> {target} [label="{note}"{_DOT_LINKS[kind]}];')
    return "digraph team {\n" + _indented(lines) + "}\n"


def drawing(graph: Graph, with_tools: bool) -> tuple[list[Node], list[Link]]:
    nodes: dict[object, Node] = {}

    def node(key: object, kind: NodeKind, name: str) -> str:
        return nodes.setdefault(key, Node(f"n{len(nodes)}", kind, name)).id

    def kind_of(agent: Agent[Any]) -> NodeKind:
        if agent.turns_taken_by == "human":
            return "human"
        return "entry" if agent is graph.entry else "agent"

    ids = {agent: node(agent, kind_of(agent), agent.name) for agent in graph.agents}
    links = []
    for agent, source in ids.items():
        for via, target in graph.edges[agent]:
            if isinstance(via, Handoff):
                end = ids[target] if target else node(via.agent_name, "agent", via.agent_name)
                links.append(_link(source, end, "returning" if via.returns else "handoff", via))
            elif target:
                links.append(_link(source, ids[target], "agent tool", via))
        if agent.otherwise:
            links.append(Link(source, ids[agent.otherwise], "otherwise", "otherwise"))
        for tool in agent.tools if with_tools else ():
            if not (isinstance(tool, FunctionTool) and tool._agent):
                links.append(_link(source, node(id(tool), "tool", tool.name), "tool", tool))
    return list(nodes.values()), list(dict.fromkeys(links))


def _link(source: str, target: str, kind: LinkKind, via: Handoff[Any, Any] | Tool) -> Link:
    notes = {"returning": ["returns"], "agent tool": ["as tool"]}.get(kind, [])
    if isinstance(via, Handoff | FunctionTool):
        if via.needs_approval:
            notes.append("may need approval" if callable(via.needs_approval) else "needs approval")
        if callable(via.is_enabled) or not via.is_enabled:
            notes.append("if enabled" if via.is_enabled else "disabled")
    return Link(source, target, kind, ", ".join(notes))


def _indented(lines: list[str]) -> str:
    return "".join(f"    {line}\n" for line in lines)


def _label_lines(name: str) -> list[str]:
    """The name by line, less the characters that an SVG file or UTF-8 cannot hold."""
    name = name if len(name) <= _MAX_LABEL else name[: _MAX_LABEL - 1] + "…"
    return [
        "".join("\ufffd" if _is_unwritable(c) else c for c in line.replace("\t", " "))
        for line in name.splitlines()
    ]


def _is_unwritable(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff"


# Quotes do not protect a label from Markdown, HTML, maths, or the rule that finds "direction LR".
_MERMAID_SYNTAX = re.compile(r"[^\w -]|(?<![^\W_])[_-]|[_-](?![^\W_])|(?<=direction) |(?<!\S) ")


def mermaid_label(name: str) -> str:
    lines = (_MERMAID_SYNTAX.sub(lambda m: f"#{ord(m[0])};", line) for line in _label_lines(name))
    return "<br>".join(lines) or "#32;"


def _dot_label(name: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return "\\n".join(line.translate(escapes) for line in _label_lines(name))
