"""Runs one tool as the only call of an agent, which gives it the log, approvals and guardrails."""

from __future__ import annotations

from typing import Any, ClassVar

from agents.agent import Agent
from agents.capability import Capability, TurnContext
from agents.messages import Message, ToolCall, ToolResult
from agents.models.interface import ModelReply, ModelRequest, NativeModel
from agents.tool_context import ToolContext
from agents.tool_output import CallResult


class Program(Agent[Any]):
    """An agent whose model is fixed code."""

    _keeps_own_model: ClassVar[bool] = True
    _is_program: ClassVar[bool] = True


class OneCall(NativeModel):
    def __init__(self, call: ToolCall) -> None:
        self._call = call

    async def reply(self, request: ModelRequest) -> ModelReply:
        is_made = any(isinstance(item, ToolResult) for item in request.history)
        return ModelReply([Message("assistant", "Done.") if is_made else self._call])


class CallsOnly(Capability[Any]):
    """The part of a capability that applies where there is a tool and no model."""

    def __init__(self, whole: Capability[Any]) -> None:
        self._whole = whole

    async def on_call(self, turn: TurnContext[Any], call: ToolCall) -> ToolCall | CallResult:
        return await self._whole.on_call(turn, call)

    async def on_result(self, context: ToolContext[Any], result: Any) -> Any:
        return await self._whole.on_result(context, result)
