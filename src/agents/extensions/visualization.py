"""The picture of `agents.graph.to_graphviz`, under the OpenAI Agents SDK's names."""

from __future__ import annotations

from typing import Any

from agents._core.util import needs_extra
from agents.agent import Agent
from agents.graph import to_graphviz

with needs_extra("viz"):
    import graphviz  # type: ignore[import-untyped]

__all__ = ["draw_graph", "get_main_graph"]


def get_main_graph(agent: Agent[Any]) -> str:
    """The team that starts at `agent`, with its tools, in Graphviz's DOT language."""
    return to_graphviz(agent, tools=True)


def draw_graph(agent: Agent[Any], filename: str | None = None) -> graphviz.Source:
    """The team, for a notebook to show. With `filename`, Graphviz's `dot` writes `filename.png`."""
    graph = graphviz.Source(get_main_graph(agent))
    if filename:
        # Not `render`, which writes the source to `filename` and then deletes that file.
        picture = graph.pipe(format="png")
        with open(f"{filename}.png", "wb") as file:
            file.write(picture)
    return graph
