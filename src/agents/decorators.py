"""All the decorators in one place. `tool` is a shorter name for `function_tool`."""

from agents.guardrail import input_guardrail, output_guardrail
from agents.tool import function_tool
from agents.tool_guardrails import tool_input_guardrail, tool_output_guardrail

__all__ = [
    "function_tool",
    "input_guardrail",
    "output_guardrail",
    "tool",
    "tool_input_guardrail",
    "tool_output_guardrail",
]

tool = function_tool
