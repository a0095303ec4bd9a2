"""A workflow's edges: checked, and drawn."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from agents._core.names import did_you_mean
from agents._core.util import MaybeAwaitable
from agents.graph.pictures import mermaid_label

END: Final = "__end__"
"""The target of an edge that ends the workflow."""

Condition: TypeAlias = Callable[[Any], MaybeAwaitable[bool]] | Literal[True]
Edge: TypeAlias = str | Mapping[str, Condition]
"""The next node, or a condition on the state for each that may be next. The first true one wins."""


class Link(NamedTuple):
    source: str
    target: str
    label: str = ""


def links_of(edges: Mapping[str, Edge], on_rejected: Mapping[str, str]) -> list[Link]:
    links = []
    for source, edge in edges.items():
        if isinstance(edge, Mapping):
            links += [Link(source, target, _label(when)) for target, when in edge.items()]
        else:
            links.append(Link(source, edge))
    return links + [Link(source, target, "rejected") for source, target in on_rejected.items()]


def _label(condition: Condition) -> str:
    name = "otherwise" if condition is True else getattr(condition, "__name__", "<lambda>")
    return "if" if name == "<lambda>" else name


def edge_faults(
    nodes: Collection[str], edges: Mapping[str, Edge], on_rejected: Mapping[str, str]
) -> Iterator[str]:
    if malformed := [node for node, edge in edges.items() if not _is_well_formed(edge)]:
        yield (
            f"The edge from {malformed[0]!r} is a node's name, or a dict from names to functions "
            "of the state, of which the last may be True."
        )
        return
    links = links_of(edges, on_rejected)
    named = [link.source for link in links] + [link.target for link in links if link.target != END]
    if unknown := [name for name in dict.fromkeys(named) if name not in nodes]:
        for name in unknown:
            yield f"An edge names {name!r}, which is no node.{did_you_mean(str(name), [*nodes])}"
        return
    reached = _reached(next(iter(nodes)), [(link.source, link.target) for link in links])
    ending = _reached(END, [(link.target, link.source) for link in links])
    for node in nodes:
        if node not in edges:
            yield f"No edge leaves {node!r}. If it is the last, give it one to END."
        elif node not in reached:
            yield f"No path leads to {node!r}. A workflow starts at its first node."
        elif node not in ending and edges.keys() >= set(nodes):
            yield f"No path leads from {node!r} to END."


def _is_well_formed(edge: object) -> bool:
    if not isinstance(edge, Mapping) or not edge:
        return isinstance(edge, str)
    *earlier, last = edge.values()
    return all(map(callable, earlier)) and (last is True or callable(last))


def _reached(start: str, steps: Iterable[tuple[str, str]]) -> set[str]:
    onward: dict[str, list[str]] = {}
    for source, target in steps:
        onward.setdefault(source, []).append(target)
    found, queue = {start}, [start]
    while queue:
        fresh = set(onward.get(queue.pop(), ())) - found
        found |= fresh
        queue += fresh
    return found


def mermaid(nodes: Collection[str], links: Iterable[Link], path: Collection[str]) -> str:
    ids = {name: f"n{number}" for number, name in enumerate([*nodes, END])}
    lines = ['start(("start"))', *(f'{ids[name]}["{mermaid_label(name)}"]' for name in nodes)]
    lines += [f'{ids[END]}(("end"))', f"start {'==>' if path else '-->'} n0"]
    taken = set(zip(path, [*path, END][1:], strict=True))
    for source, target, label in links:
        arrow = "==>" if (source, target) in taken else "-->"
        note = f'|"{mermaid_label(label)}"|' if label else ""
        lines.append(f"{ids[source]} {arrow}{note} {ids[target]}")
    return "flowchart TD\n" + "".join(f"    {line}\n" for line in lines)
