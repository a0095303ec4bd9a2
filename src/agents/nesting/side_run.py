"""Runs an agent from inside a guardrail, on the terms of the run that is guarded."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from agents.agent import Agent
from agents.capability import Capability, TurnContext
from agents.engine.guardrails import charge, guarded_run
from agents.engine.request import as_side_request
from agents.engine.run import Run
from agents.engine.settings import side_model
from agents.models.interface import Model, ModelRequest
from agents.models.provider import default_provider
from agents.result import RunResult
from agents.run import Runner
from agents.run_config import RunConfig
from agents.run_context import RunContextWrapper


async def run_beside(
    agent: Agent[Any], input: str, context: Any, config: RunConfig | None, max_turns: int
) -> RunResult:
    """What it spends counts in the guarded run, if there is one."""
    own, guarded = RunContextWrapper(context), guarded_run()
    if guarded:
        config = _config_within(guarded, config or RunConfig(), agent.model)
    try:
        return await Runner.run(agent, input, context=own, max_turns=max_turns, run_config=config)
    finally:
        if guarded and own.usage.requests:
            await charge(guarded, own.usage)


def _config_within(guarded: Run, own: RunConfig, model: str | Model | None) -> RunConfig:
    """It goes where the run's text goes anyway, and is shown no more than its model is."""
    outer = guarded.config
    if own.model_provider is default_provider:
        own = replace(own, model_provider=outer.model_provider)
        if not (model or own.model):
            chosen, settings = side_model(guarded)
            own = replace(own, model=chosen, model_settings=settings.resolve(own.model_settings))
    shows_content = own.trace_include_sensitive_data
    return replace(
        own,
        capabilities=[*own.capabilities, _AsSideRequest(guarded)],
        tracing_disabled=own.tracing_disabled or outer.tracing_disabled,
        trace_include_sensitive_data=outer.trace_include_sensitive_data
        if shows_content is None
        else shows_content,
    )


class _AsSideRequest(Capability[Any]):
    def __init__(self, guarded: Run) -> None:
        self._guarded = guarded

    async def on_request(self, turn: TurnContext[Any], request: ModelRequest) -> ModelRequest:
        return await as_side_request(self._guarded, request)
