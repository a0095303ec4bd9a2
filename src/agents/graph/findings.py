"""What the checks report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from agents.exceptions import UserError

Code: TypeAlias = Literal[
    "agent-name-clash",
    "tool-name-clash",
    "handoff-name-clash",
    "human-inside-run",
    "duplicate-example",
    "similar-examples",
    "unreachable-agent",
    "unused-otherwise",
    "no-description",
    "input-guardrail-never-runs",
    "output-types-differ",
]


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong with a team."""

    severity: Literal["error", "warning"]
    code: Code
    """Stays the same from release to release, as the message may not."""

    agents: tuple[str, ...]
    """The names of the agents concerned."""

    message: str
    """The cause and the remedy."""

    def __str__(self) -> str:
        return f"{self.severity} [{self.code}] {self.message}"


class Findings(list[Finding]):
    """A list of findings, errors first. It is empty for a sound team."""

    @property
    def errors(self) -> Findings:
        return Findings(finding for finding in self if finding.severity == "error")

    def raise_on_errors(self, *, warnings: bool = False) -> None:
        """Raise `CheckError` if there is an error, or with `warnings`, any finding at all."""
        if found := self if warnings else self.errors:
            raise CheckError(found)

    def __str__(self) -> str:
        return "\n".join(map(str, self)) or "No problems found."


class CheckError(UserError):
    """A team failed its checks."""

    def __init__(self, findings: Findings) -> None:
        super().__init__(f"The team failed its checks:\n{findings}")
        self.findings = findings
        self.args = (findings,)

    def __str__(self) -> str:
        return self.message
