"""Runs a pattern's steps, each as a run nested in the pattern's one tool call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from pydantic_core import to_jsonable_python

from agents._core.schema import InvalidValue
from agents._core.sync import called
from agents._core.tool_output import CallResult
from agents._core.util import resolved
from agents.agent import Agent
from agents.capability import Capability, TurnContext, tools_brought_by
from agents.exceptions import UserError
from agents.items import FinishedCall, TResponseInputItem, as_input_items
from agents.messages import (
    Item,
    Message,
    ToolCall,
    ToolResult,
    arguments_value,
    from_input,
    is_from_user,
    note,
    text_of,
)
from agents.models.interface import ModelRequest
from agents.nesting.journal import Journal
from agents.nesting.nested_run import NestedRunOptions, run_nested
from agents.nesting.programs import OneCall
from agents.patterns.errors import PatternError, StepRejected, raise_again
from agents.patterns.values import as_json, as_text, return_type, typed
from agents.result import RunResultBase
from agents.run_config import as_run_config
from agents.tool import DecoratedTool, FunctionTool
from agents.tool_context import ToolContext

Step: TypeAlias = Agent[Any] | FunctionTool | Callable[[Any], Any]
"""An agent, a function of one value, or a tool with one parameter."""


def name_of(step: Step) -> str:
    if isinstance(step, Agent | FunctionTool):
        return step.name
    named = step.func if isinstance(step, partial) else step
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def output_type_of(step: Step) -> Any:
    """`Any` for a function that does not say."""
    if isinstance(step, Agent):
        return step.output_type or str
    if isinstance(step, DecoratedTool):
        return return_type(step.function)
    return Any if isinstance(step, FunctionTool) else return_type(step)


def check_step(step: object, owner: str) -> None:
    if isinstance(step, FunctionTool):
        if len(step.params_json_schema.get("properties", ())) != 1:
            raise UserError(f"{owner}: tool {step.name} is given one value. Give it one parameter.")
    elif not isinstance(step, Agent) and not callable(step):
        raise UserError(f"{owner}: a step is an agent, a function or a tool, not {step!r:.100}.")


class Watch(Capability[Any]):
    """Has `check` called before each model request and each call that a pattern makes."""

    def __init__(self, check: Callable[[], None]) -> None:
        self.check = check

    async def on_request(self, turn: TurnContext[Any], request: ModelRequest) -> ModelRequest:
        self.check()
        return request


class Steps:
    def __init__(self, call: ToolContext[Any], owner: str) -> None:
        self.journal = Journal(call)
        self._call, self._owner = call, owner
        # The run's guardrails are for its own input and output, and not for each step's.
        config = as_run_config(call.run_config)
        self._config = replace(config, input_guardrails=None, output_guardrails=None)
        items = _without_calls_to(call.tool_name, from_input(call.history))
        self.history = as_input_items(items)
        """The conversation so far."""

        said = (i.text for i in items[::-1] if isinstance(i, Message) and is_from_user(i))
        self.task = next(said, "")
        """The user's latest message."""

    @property
    def shared_tools(self) -> dict[str, FunctionTool]:
        """Those that the run's capabilities give to every agent."""
        brought = tools_brought_by(self._config.capabilities)
        return {tool.name: tool for tool in brought if isinstance(tool, FunctionTool)}

    async def start(self, key: str, step: Step) -> Any:
        """The step's output for the pattern's own input."""
        if isinstance(step, Agent):
            return (await self.run(key, step, self.history)).final_output
        return await self.output(key, step, self.task)

    async def ask(self, key: str, agent: Agent[Any], message: str) -> Any:
        """The agent's output for the conversation and one more message."""
        return (await self.run(key, agent, [*self.history, user(message)])).final_output

    async def output(self, key: str, step: Step, value: Any) -> Any:
        """The step's output for this value alone."""
        if isinstance(step, Agent):
            return (await self.run(key, step, as_text(value))).final_output
        returned = await self.apply(key, name_of(step), step, value)
        return typed(returned, output_type_of(step), f"What {name_of(step)} returned")

    async def run(
        self,
        key: str,
        agent: Agent[Any],
        input: str | list[TResponseInputItem],
        capabilities: Sequence[Capability[Any]] = (),
    ) -> RunResultBase:
        return await self._run(key, agent, input, [*self._config.capabilities, *capabilities])

    async def _run(
        self,
        key: str,
        agent: Agent[Any],
        input: str | list[TResponseInputItem],
        capabilities: Sequence[Capability[Any]],
        is_undoing: bool = False,
    ) -> RunResultBase:
        options = NestedRunOptions(
            run_config=replace(self._config, capabilities=capabilities),
            hooks=self.journal.hooks,
            max_turns=self.journal.max_turns,
        )
        return await run_nested(
            self._call, agent, input, key, options, inherits=False, is_undoing=is_undoing
        )

    async def apply(
        self, key: str, name: str, step: FunctionTool | Callable[[Any], Any], value: Any
    ) -> Any:
        """What a function or tool returns for the value, now or on an earlier entry."""
        if isinstance(step, FunctionTool):
            tool, arguments = step, dict.fromkeys(step.params_json_schema["properties"], value)
        else:
            tool, arguments = _as_tool(name, step, value), {}
        meets = CallsAndResults if isinstance(step, FunctionTool) else None
        tool = replace(tool, failure_error_function=raise_again, timeout_behavior="raise_exception")
        try:
            made = await self.call(key, tool, as_json(arguments), meets)
        except InvalidValue as error:
            raise PatternError(f"Step {name} cannot take the value given. {error}") from error
        if made.status in ("ok", "answered"):
            return made.output
        if made.status == "rejected":
            raise StepRejected(f"Step {name} was rejected. {made.output}")
        if made.status == "failed":
            raise PatternError(f"Step {name} failed, and is not run again: it is not idempotent.")
        raise PatternError(f"Step {name} gave no result. {made.output}")

    async def call(
        self, key: str, tool: FunctionTool, arguments: str, meets: type[ResultsOnly] | None = None
    ) -> FinishedCall:
        """Make one call, as a model would. It `meets` that part of the run's capabilities."""
        for watch in (each for each in self._config.capabilities if isinstance(each, Watch)):
            watch.check()
        parts = [*map(meets, self._config.capabilities)] if meets else []
        caller = self._caller(ToolCall("", tool.name, arguments), tool, parts)
        return self._call_in(key, await self.run(key, caller, tool.name), tool)

    async def undo(self, call_id: str, tool: FunctionTool, arguments: str) -> FinishedCall:
        """Make a call that neither the failure nor a spent budget may stop."""
        caller = self._caller(ToolCall(call_id, tool.name, arguments), tool, [])
        others = [each for each in self._config.capabilities if not isinstance(each, Watch)]
        result = await self._run(call_id, caller, tool.name, others, is_undoing=True)
        return self._call_in(call_id, result, tool)

    def _caller(
        self, call: ToolCall, tool: FunctionTool, capabilities: Sequence[Capability[Any]]
    ) -> Agent[Any]:
        return OneCall(self._owner, tools=[tool], capabilities=[*capabilities], call=call)

    def _call_in(self, key: str, result: RunResultBase, tool: FunctionTool) -> FinishedCall:
        made = result.calls[-1] if result.calls else None
        if not made or (made.status != "ok" and self.journal.was_stopped(key)):
            raise PatternError(f"A capability stopped step {tool.name}. {result.final_output}")
        return made


class ResultsOnly(Capability[Any]):
    """The part of a capability that applies to a call which it has already seen."""

    def __init__(self, whole: Capability[Any]) -> None:
        self._whole = whole

    async def on_result(self, context: ToolContext[Any], result: Any) -> Any:
        return await resolved(self._whole.on_result(context, result))


class CallsAndResults(ResultsOnly):
    """The part that applies where there is a tool and no model."""

    async def on_call(self, turn: TurnContext[Any], call: ToolCall) -> ToolCall | CallResult:
        return await resolved(self._whole.on_call(turn, call))


def user(text: str) -> TResponseInputItem:
    return {"role": "user", "content": text}


def _without_calls_to(name: str, items: Sequence[Item]) -> list[Item]:
    own = {item.call_id for item in items if isinstance(item, ToolCall) and item.name == name}
    kept: list[Item] = []
    for item in items:
        if not (isinstance(item, ToolCall | ToolResult) and item.call_id in own):
            kept.append(item)
        elif isinstance(item, ToolResult) and not isinstance(
            arguments_value(told := text_of(item.output)), dict
        ):
            # It says what an unfinished attempt did, which members would otherwise do again.
            kept.append(note(f"The work on that request was not finished. {told}"))
    return kept


def _as_tool(name: str, function: Callable[[Any], Any], value: Any) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        returned = await called(function, deepcopy(value))  # The original may be in the log.
        try:
            return to_jsonable_python(returned)
        except ValueError as error:
            raise UserError(f"Step {name} must return what JSON can hold. {error}") from error

    return FunctionTool(name, "", {}, invoke)
