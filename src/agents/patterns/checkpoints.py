"""Capabilities that make a model stop and think, by having it call a tool."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from agents._core.team import is_named
from agents._core.tool_output import CallResult
from agents.capability import Capability, TurnContext
from agents.exceptions import UserError
from agents.items import FinishedCall
from agents.messages import ToolCall
from agents.models.interface import ModelRequest
from agents.tool import FunctionTool, function_tool


class _Checkpoint(Capability[Any]):
    """While it is due, the model must call its tool, and no other tool runs."""

    def __init__(self, tool: FunctionTool) -> None:
        self._name, self.tools = tool.name, [tool]

    def _is_due(self, calls: list[FinishedCall]) -> bool:
        raise NotImplementedError

    def _holds(self, turn: TurnContext[Any]) -> bool:
        own = [call for call in turn.calls if is_named(call.agent, turn.agent.name)]
        return turn.agent.turns_taken_by == "model" and self._is_due(own)

    async def on_request(self, turn: TurnContext[Any], request: ModelRequest) -> ModelRequest:
        # The tools and instructions stay as they are, so that the provider's prompt cache holds.
        if not self._holds(turn):
            return request
        return replace(request, settings=replace(request.settings, tool_choice=self._name))

    async def on_call(self, turn: TurnContext[Any], call: ToolCall) -> ToolCall | CallResult:
        if call.name in _OWN_TOOLS or not self._holds(turn):
            return call
        return CallResult(f"Not run: call {self._name} first.")


class PlanFirst(_Checkpoint):
    """Has the agent write a plan before it uses any tool, once in each run.

    It sets `tool_choice` to `make_plan`. A model that ignores that can still answer or hand off.
    """

    def __init__(self) -> None:
        super().__init__(replace(function_tool(make_plan, idempotent=True), _is_inert=True))

    def _is_due(self, calls: list[FinishedCall]) -> bool:
        return not any(call.name == self._name and call.status == "ok" for call in calls)


class ProgressReview(_Checkpoint):
    """Has the agent take stock after each `every` tool calls.

    It does so by calling `review_progress`, and until then no other tool runs.
    """

    def __init__(self, every: int = 5) -> None:
        if type(every) is not int or every < 1:
            raise UserError(f"every is a number of tool calls from 1 up, not {every!r}.")
        super().__init__(replace(function_tool(review_progress, idempotent=True), _is_inert=True))
        self.every = every

    def _is_due(self, calls: list[FinishedCall]) -> bool:
        since = 0
        for call in calls:
            if call.name == self._name and call.status == "ok":
                since = 0
            elif call.name not in _OWN_TOOLS and call.status != "answered":
                since += 1
        return since >= self.every


async def make_plan(steps: list[str]) -> str:
    """Write down the steps that you will take, before you take any."""
    return "Noted. Carry out the plan, and depart from it if you learn better."


async def review_progress(done: str, remaining: str, next_step: str) -> str:
    """Take stock of the request. If your approach is not working, choose another as next step."""
    return "Noted. Go on, or answer if nothing remains."


_OWN_TOOLS = (make_plan.__name__, review_progress.__name__)
