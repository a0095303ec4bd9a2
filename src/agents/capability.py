"""Capabilities: middleware that can change a run, where hooks only watch it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from agents.run_context import RunContextWrapper, TContext

if TYPE_CHECKING:
    from agents._core.tool_output import CallResult
    from agents.agent import Agent
    from agents.items import FinishedCall
    from agents.messages import Message, ToolCall, ToolResult
    from agents.models.interface import ModelReply, ModelRequest
    from agents.tool import Tool
    from agents.tool_context import ToolContext

__all__ = ["Capability", "StopRun", "TurnContext"]


@dataclass(eq=False, kw_only=True)
class TurnContext(RunContextWrapper[TContext]):
    """The run's context, and how far it has got. That is read from the log, so survives a pause."""

    agent: Agent[Any]
    turn: int
    """How many replies the run has had before this one."""

    calls: Sequence[FinishedCall]
    """The run's finished tool calls."""


class StopRun(Exception):
    """Raise this in a capability to end the run. The output guardrails still check the output."""

    def __init__(self, final_output: Any) -> None:
        super().__init__(final_output)
        self.final_output = final_output


class Capability(Generic[TContext]):
    """Subclass it and override what you need: `Agent(capabilities=)` or `RunConfig(capabilities=)`.

    One object may serve many runs at once, so keep no state of a run in it.
    """

    tools: Sequence[Tool] = ()
    """Offered beside the agent's own."""

    async def on_start(self, turn: TurnContext[TContext]) -> None:
        """Before the first turn in a run of any agent that has this capability."""

    async def on_request(self, turn: TurnContext[TContext], request: ModelRequest) -> ModelRequest:
        """The request to send. Change it with `dataclasses.replace`."""
        return request

    async def on_reply(self, turn: TurnContext[TContext], reply: ModelReply) -> ModelReply:
        """The reply to record. With this overridden, a stream shows only what it returns."""
        return reply

    async def on_call(self, turn: TurnContext[TContext], call: ToolCall) -> ToolCall | CallResult:
        """The tool call to record, approve and run, or a result to give without running it.

        Handoffs do not come here.
        """
        return call

    async def on_result(self, context: ToolContext[TContext], result: Any) -> Any:
        """What a tool that succeeded is taken to have returned. Its guardrails come after."""
        return result

    async def on_history(
        self, turn: TurnContext[TContext], item: Message | ToolResult
    ) -> Message | ToolResult | None:
        """What the history keeps of an agent's message or a tool's result. None leaves it out.

        The session keeps the same. The final output and `result.calls` stay whole.
        """
        return item

    async def on_end(self, turn: TurnContext[TContext], output: Any) -> Any:
        """The run's final output. The output guardrails come after."""
        return output


def tools_brought_by(capabilities: Sequence[Capability[Any]]) -> list[Tool]:
    """Enabled or not."""
    return [tool for capability in capabilities for tool in capability.tools]
