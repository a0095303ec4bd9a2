"""Tries a model on what agents need of it."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from time import perf_counter

from pydantic import BaseModel

from agents import Agent, ModelSettings, RunConfig, Runner, UserError, function_tool
from agents.models.failures import normalized
from agents.models.interface import Model

__all__ = ["Check", "check_model"]

_MAX_TURNS = 4


@dataclass(frozen=True, slots=True)
class Check:
    """How a model did at one thing."""

    name: str
    problem: str | None
    """None if it passed."""

    seconds: float

    def __str__(self) -> str:
        verdict = "FAIL" if self.problem else "ok"
        return f"{verdict:<5}{self.name:<13}{self.seconds:5.1f} s  {self.problem or ''}".rstrip()


async def check_model(model: str | Model, *, timeout: float = 60) -> AsyncIterator[Check]:
    """Each check as it ends. Nothing follows a first one that finds the model out of reach."""
    settings = ModelSettings(timeout=timeout)
    config = RunConfig(model=model, model_settings=settings, tracing_disabled=True)
    for name, attempt in _CHECKS.items():
        start, is_hopeless = perf_counter(), False
        try:
            problem = await attempt(config)
        except Exception as error:
            problem = f"{type(error).__name__}: {' '.join(str(error).split()):.400}"
            is_hopeless = attempt is _text and _is_out_of_reach(error)
        yield Check(name, problem, perf_counter() - start)
        if is_hopeless:
            return


def _is_out_of_reach(error: Exception) -> bool:
    refused = normalized(error).status_code in (401, 402, 403, 404)
    return refused or isinstance(error, UserError | ImportError)


async def _text(config: RunConfig) -> str | None:
    result = await Runner.run(Agent("greeter"), "Say hello, in one word.", run_config=config)
    if not result.final_output.strip():
        return "The reply was empty."
    return None if result.context_wrapper.usage.total_tokens else "No tokens were counted."


async def _streaming(config: RunConfig) -> str | None:
    result = Runner.run_streamed(Agent("greeter"), "Say hello, in one word.", run_config=config)
    shown = ""
    async for event in result.stream_events():
        if event.type == "raw_response_event":
            shown += event.text
    if not shown.strip():
        return "No text was streamed."
    if not shown.endswith(result.final_output):
        return "The streamed text is not the reply."
    return None if result.context_wrapper.usage.total_tokens else "No tokens were counted."


async def _tool_call(config: RunConfig) -> str | None:
    cities = []

    @function_tool
    async def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        cities.append(city)
        return "Sunny, 21 C"

    agent = Agent("forecaster", instructions="Use your tool, then answer.", tools=[get_weather])
    result = await Runner.run(agent, _QUESTION, run_config=config, max_turns=_MAX_TURNS)
    if not cities:
        return "The tool was not called. If the model has no tool calling, try TextToolsModel."
    return None if result.final_output.strip() else "The reply to the tool's result was empty."


async def _handoff(config: RunConfig) -> str | None:
    forecaster = Agent(
        "forecaster",
        handoff_description="Answers questions about the weather.",
        instructions="Say that it is sunny.",
    )
    desk = Agent("desk", instructions="Hand over every question at once.", handoffs=[forecaster])
    result = await Runner.run(desk, _QUESTION, run_config=config, max_turns=_MAX_TURNS)
    if result.last_agent is not forecaster:
        return "The model answered, and did not hand off."
    return None if result.final_output.strip() else "The reply after the handoff was empty."


class Capital(BaseModel):
    city: str
    country: str


async def _typed_output(config: RunConfig) -> str | None:
    """A run that ends without an error has a valid output."""
    agent = Agent("geographer", output_type=Capital)
    await Runner.run(agent, "Name the capital of France.", run_config=config, max_turns=_MAX_TURNS)
    return None


_QUESTION = "What is the weather in Paris?"
_CHECKS: dict[str, Callable[[RunConfig], Awaitable[str | None]]] = {
    "text": _text,
    "streaming": _streaming,
    "tool call": _tool_call,
    "handoff": _handoff,
    "typed output": _typed_output,
}
