"""Tells from an error's traceback what ended a run, so that runs need keep no note of it."""

from __future__ import annotations

from traceback import walk_tb
from types import CodeType
from typing import TYPE_CHECKING, Literal, TypeAlias

from agents.engine.invocation import outcome_of
from agents.engine.model_call import call_model
from agents.exceptions import IncompleteReplyError, ModelRefusalError
from agents.guardrail import InputGuardrail, OutputGuardrail

if TYPE_CHECKING:
    from agents.result import RunResultStreaming

FailureStage: TypeAlias = Literal["model", "input_guardrail", "output_guardrail"]

_STAGES: dict[CodeType, FailureStage | None] = {
    call_model.__code__: "model",
    InputGuardrail.run.__code__: "input_guardrail",
    OutputGuardrail.run.__code__: "output_guardrail",
    outcome_of.__code__: None,
}


def stage_of(result: RunResultStreaming) -> FailureStage | None:
    """The outermost frame counts, since a guardrail or a tool may call a model of its own."""
    if (error := result.run_loop_exception) is None:
        return None
    for frame, _ in walk_tb(error.__traceback__):
        if frame.f_code in _STAGES:
            return _STAGES[frame.f_code]
    verdict = getattr(error, "guardrail_result", None)
    if any(verdict is each for each in result.input_guardrail_results):
        return "input_guardrail"
    if any(verdict is each for each in result.output_guardrail_results):
        return "output_guardrail"
    return "model" if isinstance(error, IncompleteReplyError | ModelRefusalError) else None
