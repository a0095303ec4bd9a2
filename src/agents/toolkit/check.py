"""One check, which can guard an agent's input or output, or a tool's."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents._core.arguments import as_taken
from agents.exceptions import UserError
from agents.guardrail import GuardrailFunctionOutput, InputGuardrail, OutputGuardrail
from agents.messages import Message, from_dict
from agents.run_context import RunContextWrapper
from agents.tool_guardrails import (
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)

__all__ = ["Check"]


@dataclass(frozen=True)
class Check:
    """Made by the functions of `agents.toolkit.guardrails`. Its methods make guardrails of it."""

    name: str
    _fault_in: Callable[[Sequence[Any], RunContextWrapper[Any]], Awaitable[str | None]] = field(
        repr=False
    )
    """Why these values are blocked, or None. There are several if an input has several messages."""

    async def fault(self, value: Any) -> str | None:
        """Why this value would be blocked, or None if it passes."""
        return await self._fault_in([value], RunContextWrapper(None))

    def on_input(self, *, run_in_parallel: bool = False) -> InputGuardrail[Any]:
        """Check the text of each of the user's messages, by default before any model sees it.

        Images and files are not checked. The reason for a block is in `output_info`.
        """

        async def check(context: RunContextWrapper[Any], _: Any, input: Any) -> Any:
            texts = _said_by_user(input)
            return _verdict(await self._fault_in(texts, context) if texts else None)

        return InputGuardrail(check, self.name, run_in_parallel)

    def on_output(self) -> OutputGuardrail[Any]:
        """Check the final output."""

        async def check(context: RunContextWrapper[Any], _: Any, output: Any) -> Any:
            return _verdict(await self._fault_in([output], context))

        return OutputGuardrail(check, self.name)

    def on_tool_input(self) -> ToolInputGuardrail[Any]:
        """Check a call's arguments, as a dict. The model is told why, and the run goes on."""

        async def check(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
            if isinstance(data, ToolOutputGuardrailData):
                raise UserError(f"To check a result, use {self.name}'s on_tool_output().")
            try:
                arguments = as_taken(data.context.tool_arguments or "{}", data.context._validate)
            except ValueError:
                fault: str | None = "The arguments are not valid JSON."
            else:
                fault = await self._fault_in([arguments], data.context)
            return _tool_verdict(fault, f"The call was blocked. {fault}")

        return ToolInputGuardrail(check, self.name)

    def on_tool_output(self) -> ToolOutputGuardrail[Any]:
        """Check a tool's result. The model is not told why, as the reason may quote the result."""

        async def check(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
            if not hasattr(data, "output"):
                raise UserError(f"To check a call's arguments, use {self.name}'s on_tool_input().")
            fault = await self._fault_in([data.output], data.context)
            return _tool_verdict(fault, "The tool ran, but a guardrail withheld its result.")

        return ToolOutputGuardrail(check, self.name)


def _said_by_user(input: Any) -> list[str]:
    if isinstance(input, str):
        return [input]
    items = map(from_dict, input)
    return [item.text for item in items if isinstance(item, Message) and item.role == "user"]


def _verdict(fault: str | None) -> GuardrailFunctionOutput:
    return GuardrailFunctionOutput(fault, tripwire_triggered=fault is not None)


def _tool_verdict(fault: str | None, message: str) -> ToolGuardrailFunctionOutput:
    if fault is None:
        return ToolGuardrailFunctionOutput.allow()
    return ToolGuardrailFunctionOutput.reject_content(message, fault)
