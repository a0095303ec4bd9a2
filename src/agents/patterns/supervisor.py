"""A model that delegates as it goes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from agents.agent import Agent
from agents.exceptions import UserError
from agents.patterns.base import check_names_differ
from agents.run_context import TContext
from agents.tool import FunctionTool

_WORKER = "supervisor's worker"
_INSTRUCTIONS = (
    "You lead a team, whose members are your tools. Give each part of the request to the member "
    "best suited to it, with all that they need: they cannot see the conversation. Check what "
    "comes back, ask again if it falls short, and then answer."
)


@dataclass(eq=False, repr=False)
class Supervisor(Agent[TContext]):
    """An agent with a model of its own, which has each worker as a tool."""

    _: KW_ONLY
    workers: Sequence[Agent[Any]]

    def __post_init__(self) -> None:
        super().__post_init__()
        workers = self.workers if isinstance(self.workers, list | tuple) else ()
        if not workers or not all(isinstance(worker, Agent) for worker in workers):
            raise UserError(f"Supervisor {self.name}: workers is a list of at least 1 Agent.")
        check_names_differ(f"Supervisor {self.name}", workers)
        self.instructions = self.instructions or _INSTRUCTIONS
        # A clone is handed the tools of the original's workers.
        own = [t for t in self.tools if not (isinstance(t, FunctionTool) and _WORKER in t.tags)]
        self.tools = [*own, *(replace(worker.as_tool(), tags=[_WORKER]) for worker in workers)]
