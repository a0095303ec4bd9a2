"""Handlers that give a run a final output where it would otherwise fail."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from typing_extensions import TypedDict

from agents.run_context import RunContextWrapper, TContext

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.exceptions import AgentsException
    from agents.items import ModelResponse, RunItem, TResponseInputItem

__all__ = [
    "RunErrorData",
    "RunErrorHandler",
    "RunErrorHandlerInput",
    "RunErrorHandlerResult",
    "RunErrorHandlers",
]


@dataclass
class RunErrorData:
    """The run so far."""

    input: str | list[TResponseInputItem]
    new_items: list[RunItem]
    history: list[TResponseInputItem]
    """The input and then the output."""

    output: list[TResponseInputItem]
    """`new_items` as input items."""

    raw_responses: list[ModelResponse]
    last_agent: Agent[Any]


@dataclass
class RunErrorHandlerInput(Generic[TContext]):
    """What a handler is given."""

    error: AgentsException
    context: RunContextWrapper[TContext]
    run_data: RunErrorData


@dataclass
class RunErrorHandlerResult:
    """A handler returns this, or just the output, or None to leave the error unhandled."""

    final_output: Any
    """It must fit the agent's output type, and pass its output guardrails."""

    include_in_history: bool = True
    """Add it to the history as the assistant's message."""


RunErrorHandler: TypeAlias = Callable[[RunErrorHandlerInput[TContext]], Any]


class RunErrorHandlers(TypedDict, Generic[TContext], total=False):
    """`Runner.run(error_handlers=)`: a sync or async handler for each kind of error."""

    max_turns: RunErrorHandler[TContext]
    model_refusal: RunErrorHandler[TContext]
    invalid_final_output: RunErrorHandler[TContext]
