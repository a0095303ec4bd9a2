"""The context of one tool call."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agents.items import as_openai_item
from agents.messages import ToolCall
from agents.run_context import RunContextWrapper, TContext

if TYPE_CHECKING:
    from openai.types.responses import ResponseFunctionToolCall

    from agents.agent import Agent
    from agents.engine.run import Run
    from agents.run_config import RunConfig

__all__ = ["ToolContext"]


@dataclass(eq=False, kw_only=True)
class ToolContext(RunContextWrapper[TContext]):
    """The run's context, and what is known of the call in hand."""

    tool_name: str
    tool_call_id: str
    tool_arguments: str
    """The arguments as JSON text."""

    idempotency_key: str = ""
    """The same on every attempt at this call, in any process, and on no other call."""

    agent: Agent[Any] | None = None
    """The agent that made the call."""

    run_config: RunConfig | None = None
    _run: Run | None = field(default=None, repr=False)

    @property
    def tool_call(self) -> ResponseFunctionToolCall:
        """The call as an `openai.types` object."""
        call: ResponseFunctionToolCall = as_openai_item(
            ToolCall(self.tool_call_id, self.tool_name, self.tool_arguments)
        )
        return call
