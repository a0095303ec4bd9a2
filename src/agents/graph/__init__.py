"""Checks and pictures of who hands off to whom. Neither calls a model or any callback."""

from agents.graph.checks import check
from agents.graph.findings import CheckError, Finding, Findings
from agents.graph.pictures import to_graphviz, to_mermaid

__all__ = ["CheckError", "Finding", "Findings", "check", "to_graphviz", "to_mermaid"]
