"""Agents whose model is fixed code. Their calls get the log, approvals and guardrails."""

from __future__ import annotations

import json
from typing import Any, ClassVar

from agents.agent import Agent
from agents.agent_output import output_schema_of
from agents.handoffs import way_back_among
from agents.messages import Message, ToolCall, ToolResult, text_of
from agents.models.interface import ModelReply, ModelRequest, NativeModel
from agents.patterns.errors import PatternError
from agents.patterns.values import as_json, as_output
from agents.run_context import TContext


class Program(Agent[TContext]):
    _keeps_own_model: ClassVar[bool] = True
    _is_program: ClassVar[bool] = True


class OneCall(NativeModel):
    """Makes the call, and ends the run whatever came of it."""

    LAST_WORDS = "Done."

    def __init__(self, call: ToolCall) -> None:
        self._call = call

    async def reply(self, request: ModelRequest) -> ModelReply:
        is_made = any(isinstance(item, ToolResult) for item in request.history)
        return ModelReply([Message("assistant", self.LAST_WORDS) if is_made else self._call])


class Conductor(NativeModel):
    """Calls a pattern's tool, then gives the output in its result, or hands that back."""

    def __init__(self, tool_name: str) -> None:
        self._tool_name = tool_name

    async def reply(self, request: ModelRequest) -> ModelReply:
        last = [item for exchange in request.history.exchanges[-1:] for item in exchange.items]
        route = way_back_among(request.handoffs)
        way_back = route.tool_name if route else None
        match last:
            case [*_, ToolCall(name=name), ToolResult(output=result)] if name == self._tool_name:
                output = _output_in(text_of(result))
            case [*_, ToolCall(name=name), ToolResult(output=result)] if name == way_back:
                raise PatternError(f"The output could not be handed back. {text_of(result)}")
            case _:
                return ModelReply([ToolCall("", self._tool_name, "{}")])
        is_text = isinstance(output, str)
        if way_back:
            arguments = as_json({"result": output} if is_text else output)
            return ModelReply([ToolCall("", way_back, arguments)])
        return ModelReply([Message("assistant", output if is_text else as_json(output))])


def as_result(output: Any, kind: Any) -> dict[str, Any]:
    """What a pattern's tool returns."""
    text = as_output(output, kind)
    return {"output": json.loads(text) if output_schema_of(kind) else text}


def holds_output(result: str) -> bool:
    """Whether a pattern's call has this result because it finished."""
    return result.startswith('{"output":')


def _output_in(result: str) -> Any:
    try:
        return json.loads(result)["output"]
    except (ValueError, LookupError, TypeError):
        raise PatternError(f"The pattern gave no output. {result:.200}") from None
