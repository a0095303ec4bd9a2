"""The team as an SVG picture, with the active agent and the path taken lit."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, TypeAlias

from agents.agent import Agent
from agents.graph.structure import Graph
from agents.handoffs import Handoff
from agents.timeline import name_in_timelines

Link: TypeAlias = tuple[str, str]
Point: TypeAlias = tuple[float, float]

_HEIGHT, _ROW, _GAP, _MARGIN, _BOW = 30, 38, 64, 6, 34
_CELL, _PADDING, _MIN_CELLS, _MAX_CELLS = 7.6, 18, 12, 40


class Picture:
    def __init__(self, entry: Agent[Any]) -> None:
        graph, name_of = Graph(entry), name_in_timelines(entry)
        self._entry = entry.name
        self._is_handoff: dict[Link, bool] = {}
        for agent in graph.agents:
            for via, target in graph.edges[agent]:
                named = via.agent_name if isinstance(via, Handoff) else via.name
                link = name_of(agent), name_of(target) if target else named
                self._is_handoff.setdefault(link, isinstance(via, Handoff))

    def svg(self, active: str, taken: Sequence[Link] = ()) -> str:
        """Agents that only the log knows, as from another program, are drawn too."""
        links = [link for link in dict.fromkeys([*self._is_handoff, *taken]) if link[0] != link[1]]
        slots = _slots([self._entry, active, *(source for source, _ in taken)], links)
        cells = min(max(_MIN_CELLS, *map(_cells, slots)), _MAX_CELLS)
        wide = round(cells * _CELL) + _PADDING
        places = {
            name: (_MARGIN + column * (wide + _GAP), _MARGIN + row * _ROW)
            for name, (column, row) in slots.items()
        }
        lit, drawn = set(taken), []
        visited = {name for link in lit for name in link}
        for link in sorted(links, key=lit.__contains__):
            tone = "lit" if link in lit else ""
            dashes = "" if self._is_handoff.get(link, True) else "as-tool"
            drawn.append(_arrow(places[link[0]], places[link[1]], wide, f"link {tone} {dashes}"))
        for name, place in places.items():
            tone = "active" if name == active else "visited" if name in visited else ""
            drawn.append(_node(name, place, wide, f"node {tone}"))
        spans = [abs(places[a][0] - places[b][0]) for a, b in links]
        width = max(x for x, _ in places.values()) + wide + _MARGIN + _BOW * (0 in spans)
        height = max(y for _, y in places.values()) + _HEIGHT + _MARGIN
        height += _BOW * any(each > wide + _GAP for each in spans)
        size = f'viewBox="0 0 {width} {height}" style="--wide: {width:g}; --high: {height:g}"'
        label = escape(f"The team. {active} is active.")
        return f'<svg {size} role="img" aria-label="{label}">{"".join(drawn)}</svg>'


def _slots(roots: Iterable[str], links: Sequence[Link]) -> dict[str, Point]:
    """Each agent's column, which is its distance from the entry, and its row."""
    targets: dict[str, list[str]] = {}
    for source, target in links:
        targets.setdefault(source, []).append(target)
    depths: dict[str, int] = {}
    for root in (root for root in roots if root not in depths):
        depths[root], queue = 0, [root]
        for name in queue:
            for target in (t for t in targets.get(name, ()) if t not in depths):
                depths[target] = depths[name] + 1
                queue.append(target)
    columns: dict[int, list[str]] = {}
    for name, depth in depths.items():
        columns.setdefault(depth, []).append(name)
    tallest = max(map(len, columns.values()))
    return {
        name: (depth, row + (tallest - len(names)) / 2)
        for depth, names in columns.items()
        for row, name in enumerate(names)
    }


def _arrow(source: Point, target: Point, wide: int, classes: str) -> str:
    (x1, y1), (x2, y2) = source, target
    if abs(x2 - x1) > wide + _GAP:  # Underneath, clear of the columns between.
        start, end = (x1 + wide / 2, y1 + _HEIGHT), (x2 + wide / 2, y2 + _HEIGHT)
        low = max(start[1], end[1]) + _BOW * 1.25
        pulls = (start[0], low), (end[0], low)
    else:
        # Both ways between two agents lie on one curve, and read as one line with two heads.
        fan = max(-11, min(11, (y2 - y1) / _ROW * 10)) if x1 != x2 else 0
        start = (x1 + wide * (x2 >= x1), y1 + _HEIGHT / 2 + fan * (x2 > x1))
        end = (x2 + wide * (x2 <= x1), y2 + _HEIGHT / 2 - fan * (x2 < x1))
        middle = start[0] + _BOW * 1.2 if x1 == x2 else (start[0] + end[0]) / 2
        pulls = (middle, start[1]), (middle, end[1])
    curve = " ".join(f"{x:g},{y:g}" for x, y in (*pulls, end))
    angle = math.degrees(math.atan2(end[1] - pulls[1][1], end[0] - pulls[1][0]))
    head = f'transform="translate({end[0]:g} {end[1]:g}) rotate({angle:g})"'
    return (
        f'<g class="{classes}"><path d="M{start[0]:g},{start[1]:g} C{curve}"/>'
        f'<polygon points="0,0 -8,-4 -8,4" {head}/></g>'
    )


def _node(name: str, place: Point, wide: int, classes: str) -> str:
    return (
        f'<g class="{classes}" transform="translate({place[0]:g} {place[1]:g})">'
        f'<title>{escape(name)}</title><rect width="{wide}" height="{_HEIGHT}" rx="9"/>'
        f'<text x="{wide / 2:g}" y="{_HEIGHT / 2:g}">{escape(_shortened(name))}</text></g>'
    )


def _cells(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def _shortened(name: str) -> str:
    if _cells(name) <= _MAX_CELLS:
        return name
    name = name[:_MAX_CELLS]
    while _cells(name) >= _MAX_CELLS:
        name = name[:-1]
    return f"{name}…"
