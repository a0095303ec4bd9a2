"""Checks on what goes into a run and what comes out of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, overload

from agents._core.names import callable_name
from agents._core.util import MaybeAwaitable, resolved
from agents.exceptions import UserError
from agents.run_context import RunContextWrapper, TContext

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.items import TResponseInputItem

__all__ = [
    "GuardrailFunctionOutput",
    "InputGuardrail",
    "InputGuardrailResult",
    "OutputGuardrail",
    "OutputGuardrailResult",
    "input_guardrail",
    "output_guardrail",
]


@dataclass
class GuardrailFunctionOutput:
    """A guardrail's verdict."""

    output_info: Any
    """Whatever the guardrail wants to report."""

    tripwire_triggered: bool
    """True ends the run with a tripwire exception."""

    masks: Mapping[str, str] = field(default_factory=dict, kw_only=True, repr=False)
    """Pieces of the text, each with what is to take its place, as in `{"4111…": "[card]"}`."""

    def __post_init__(self) -> None:
        if not isinstance(self.masks, Mapping) or not all(
            found and isinstance(found, str) and isinstance(stand_in, str)
            for found, stand_in in self.masks.items()
        ):
            raise UserError("masks= is a dict from pieces of the text to what takes their place.")


GuardrailFunction: TypeAlias = Callable[
    [RunContextWrapper[TContext], "Agent[Any]", Any], MaybeAwaitable[GuardrailFunctionOutput]
]


@dataclass
class _Guardrail(Generic[TContext]):
    guardrail_function: GuardrailFunction[TContext]
    """Takes the context, the agent and what is to be checked."""

    name: str | None = None

    def get_name(self) -> str:
        """The name in traces and errors: the function's, unless one was given."""
        return self.name or callable_name(self.guardrail_function)

    async def _verdict(
        self, context: RunContextWrapper[TContext], agent: Agent[Any], subject: Any
    ) -> GuardrailFunctionOutput:
        verdict = await resolved(self.guardrail_function(context, agent, subject))
        if not hasattr(verdict, "tripwire_triggered"):
            raise UserError(
                f"Guardrail {self.get_name()} returned {verdict!r:.100}. "
                "Return GuardrailFunctionOutput(output_info=..., tripwire_triggered=...)."
            )
        return verdict


@dataclass
class InputGuardrail(_Guardrail[TContext]):
    """Checks the input, before any model sees it."""

    run_in_parallel: bool = False
    """Send the input to the model meanwhile. Tools, handoffs and streamed text still wait.

    So does a request with effects of its own: hosted tools, a history that the provider holds, or a
    remote agent.
    """

    async def run(
        self,
        agent: Agent[Any],
        input: str | list[TResponseInputItem],
        context: RunContextWrapper[TContext],
    ) -> InputGuardrailResult:
        """Apply the check."""
        verdict = await self._verdict(context, agent, input)
        if self.run_in_parallel and getattr(verdict, "masks", None):
            raise UserError(
                f"Guardrail {self.get_name()} masks text, which a model may have seen by then. "
                "Take run_in_parallel=True off it."
            )
        return InputGuardrailResult(self, verdict)


@dataclass
class OutputGuardrail(_Guardrail[TContext]):
    """Checks the final output of the agent that it belongs to."""

    async def run(
        self, context: RunContextWrapper[TContext], agent: Agent[Any], agent_output: Any
    ) -> OutputGuardrailResult:
        """Apply the check."""
        verdict = await self._verdict(context, agent, agent_output)
        return OutputGuardrailResult(self, agent_output, agent, verdict)


@dataclass
class InputGuardrailResult:
    """An input guardrail and its verdict."""

    guardrail: InputGuardrail[Any]
    output: GuardrailFunctionOutput


@dataclass
class OutputGuardrailResult:
    """An output guardrail, what it checked, and its verdict."""

    guardrail: OutputGuardrail[Any]
    agent_output: Any
    agent: Agent[Any]
    output: GuardrailFunctionOutput


@overload
def input_guardrail(
    func: GuardrailFunction[TContext], *, name: str | None = None, run_in_parallel: bool = False
) -> InputGuardrail[TContext]: ...
@overload
def input_guardrail(
    *, name: str | None = None, run_in_parallel: bool = False
) -> Callable[[GuardrailFunction[TContext]], InputGuardrail[TContext]]: ...
def input_guardrail(
    func: GuardrailFunction[Any] | None = None,
    *,
    name: str | None = None,
    run_in_parallel: bool = False,
) -> Any:
    """Make an input guardrail of a sync or async function `(context, agent, input)`."""
    build = partial(InputGuardrail, name=name, run_in_parallel=run_in_parallel)
    return build if func is None else build(func)


@overload
def output_guardrail(
    func: GuardrailFunction[TContext], *, name: str | None = None
) -> OutputGuardrail[TContext]: ...
@overload
def output_guardrail(
    *, name: str | None = None
) -> Callable[[GuardrailFunction[TContext]], OutputGuardrail[TContext]]: ...
def output_guardrail(func: GuardrailFunction[Any] | None = None, *, name: str | None = None) -> Any:
    """Make an output guardrail of a sync or async function `(context, agent, output)`."""
    build = partial(OutputGuardrail, name=name)
    return build if func is None else build(func)
