"""Agents whose turns are taken by fixed code. Their calls get the log, approvals and guardrails."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

from agents.agent import Agent
from agents.items import FinishedCall
from agents.messages import Item, Message, ToolCall
from agents.run_context import TContext


class Program(Agent[TContext]):
    turns_taken_by: ClassVar[Literal["model", "code", "remote"]] = "code"


@dataclass(eq=False, repr=False)
class OneCall(Program[Any]):
    """Makes one call to one of its tools, and ends the run whatever came of it."""

    _: KW_ONLY
    call: ToolCall
    on_behalf_of: Agent[Any] | None = None
    """The call is checked, watched and cut short as that agent's, and there is no message."""

    def _principal(self) -> Agent[Any]:
        return self.on_behalf_of or self

    def _next_move(self, last: FinishedCall | None, way_back: str | None) -> Item:
        return Message("assistant", "Done.") if last else self.call
