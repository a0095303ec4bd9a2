"""Trees, drawn a line at a time."""

from __future__ import annotations

from dataclasses import dataclass, field

from agents.cli import terminal
from agents.cli.terminal import Part, symbol


@dataclass
class Branch:
    parts: list[Part]
    children: list[Branch] = field(default_factory=list)
    below: list[str] = field(default_factory=list)
    """Lines that go under it, whole."""


def draw(root: Branch) -> None:
    waiting = [(root, "", "")]
    while waiting:
        branch, lead, indent = waiting.pop()
        terminal.row(terminal.out, (symbol(lead), "dim"), *branch.parts)
        margin = symbol(indent + ("│ " if branch.children else "  "))
        for line in branch.below:
            terminal.out.print(terminal.styled((margin, "dim"), line))
        for place, child in enumerate(reversed(branch.children)):
            fork, trunk = ("├─ ", "│  ") if place else ("└─ ", "   ")
            waiting.append((child, indent + fork, indent + trunk))
