"""Checks on a tool's arguments and on its result."""

from __future__ import annotations

import json
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, NotRequired, TypeAlias, TypeVar, overload

from typing_extensions import TypedDict

from agents._core.arguments import as_taken
from agents._core.names import callable_name
from agents._core.util import MaybeAwaitable, resolved
from agents.exceptions import UserError
from agents.run_context import TContext

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.tool_context import ToolContext

__all__ = [
    "ToolGuardrailFunctionOutput",
    "ToolInputGuardrail",
    "ToolInputGuardrailData",
    "ToolInputGuardrailResult",
    "ToolOutputGuardrail",
    "ToolOutputGuardrailData",
    "ToolOutputGuardrailResult",
    "tool_input_guardrail",
    "tool_output_guardrail",
]


class Behavior(TypedDict):
    type: Literal["allow", "reject_content", "raise_exception"]
    message: NotRequired[str]


@dataclass
class ToolGuardrailFunctionOutput:
    """A tool guardrail's verdict. Make one with `allow`, `reject_content` or `raise_exception`."""

    output_info: Any
    behavior: Behavior = field(default_factory=lambda: Behavior(type="allow"))

    @classmethod
    def allow(cls, output_info: Any = None) -> ToolGuardrailFunctionOutput:
        """Carry on."""
        return cls(output_info)

    @classmethod
    def reject_content(cls, message: str, output_info: Any = None) -> ToolGuardrailFunctionOutput:
        """Give the model `message` in place of the tool's result, and carry on."""
        return cls(output_info, {"type": "reject_content", "message": message})

    @classmethod
    def raise_exception(cls, output_info: Any = None) -> ToolGuardrailFunctionOutput:
        """End the run with a tripwire exception."""
        return cls(output_info, {"type": "raise_exception"})


@dataclass
class ToolInputGuardrailData:
    """A call that is about to run. `context.tool_arguments` has what the tool will get."""

    context: ToolContext[Any]
    agent: Agent[Any]


@dataclass
class ToolOutputGuardrailData(ToolInputGuardrailData):
    """A call that has run, and what it returned."""

    output: Any


Data = TypeVar("Data", bound=ToolInputGuardrailData)
GuardrailFunction: TypeAlias = Callable[[Data], MaybeAwaitable[ToolGuardrailFunctionOutput]]


@dataclass
class _ToolGuardrail(Generic[Data]):
    guardrail_function: GuardrailFunction[Data]
    name: str | None = None

    def get_name(self) -> str:
        """The name in traces and errors: the function's, unless one was given."""
        return self.name or callable_name(self.guardrail_function)

    async def run(self, data: Data) -> ToolGuardrailFunctionOutput:
        """Apply the check."""
        verdict = await resolved(self.guardrail_function(_as_the_tool_sees(data)))
        if not isinstance(verdict, ToolGuardrailFunctionOutput):
            raise UserError(
                f"Guardrail {self.get_name()} returned {verdict!r:.100}. Return "
                "ToolGuardrailFunctionOutput.allow(), .reject_content(...) or .raise_exception()."
            )
        return verdict


def _as_the_tool_sees(data: Data) -> Data:
    """A check of the model's own text would miss what `"false"`, null or `"[1]"` turns into."""
    context = data.context
    if not (validate := getattr(context, "_validate", None)):
        return data
    text = context.tool_arguments or "{}"
    try:
        taken = json.dumps(as_taken(text, validate), ensure_ascii=False)
        is_same = taken == json.dumps(json.loads(text), ensure_ascii=False)
    except (ValueError, RecursionError):
        return data
    seen = copy(context)
    seen.tool_arguments, seen._validate = text if is_same else taken, None
    return replace(data, context=seen)


class ToolInputGuardrail(_ToolGuardrail[ToolInputGuardrailData], Generic[TContext]):
    """Checks a call just before it runs, after any approval."""


class ToolOutputGuardrail(_ToolGuardrail[ToolOutputGuardrailData], Generic[TContext]):
    """Checks a call's result before it is recorded or shown to the model.

    A result that it blocks is kept only for the tool's `undo`.
    """


@dataclass
class ToolInputGuardrailResult:
    """A tool input guardrail and its verdict."""

    guardrail: ToolInputGuardrail[Any]
    output: ToolGuardrailFunctionOutput


@dataclass
class ToolOutputGuardrailResult:
    """A tool output guardrail and its verdict."""

    guardrail: ToolOutputGuardrail[Any]
    output: ToolGuardrailFunctionOutput


@overload
def tool_input_guardrail(
    func: GuardrailFunction[ToolInputGuardrailData], *, name: str | None = None
) -> ToolInputGuardrail[Any]: ...
@overload
def tool_input_guardrail(
    *, name: str | None = None
) -> Callable[[GuardrailFunction[ToolInputGuardrailData]], ToolInputGuardrail[Any]]: ...
def tool_input_guardrail(
    func: GuardrailFunction[Any] | None = None, *, name: str | None = None
) -> Any:
    """Make a guardrail of a sync or async function of `ToolInputGuardrailData`."""
    build = partial(ToolInputGuardrail, name=name)
    return build if func is None else build(func)


@overload
def tool_output_guardrail(
    func: GuardrailFunction[ToolOutputGuardrailData], *, name: str | None = None
) -> ToolOutputGuardrail[Any]: ...
@overload
def tool_output_guardrail(
    *, name: str | None = None
) -> Callable[[GuardrailFunction[ToolOutputGuardrailData]], ToolOutputGuardrail[Any]]: ...
def tool_output_guardrail(
    func: GuardrailFunction[Any] | None = None, *, name: str | None = None
) -> Any:
    """Make a guardrail of a sync or async function of `ToolOutputGuardrailData`."""
    build = partial(ToolOutputGuardrail, name=name)
    return build if func is None else build(func)
