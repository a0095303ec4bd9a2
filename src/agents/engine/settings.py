"""Works out which model an agent uses in a run, and the settings that it may be sent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agents._core.team import everyone_behind
from agents.exceptions import UserError
from agents.model_settings import ModelSettings, has_extras
from agents.models.adapter import as_native
from agents.models.interface import Model, ModelProvider, ModelTracing, NativeModel
from agents.models.provider import settings_for

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.engine.run import Run
    from agents.run_config import RunConfig


def chosen_model(config: RunConfig, agent: Agent[Any]) -> str | Model | None:
    return (None if agent.turns_taken_by != "model" else config.model) or agent.model


def provider_inside(run: Run, chosen: str | Model | None) -> ModelProvider | None:
    """For the names inside a wrapper. What the provider made itself must not ask it again."""
    return None if isinstance(chosen, str | None) else run.config.model_provider


def side_model(run: Run) -> tuple[str | Model | None, ModelSettings]:
    """The language model that writes the run's summaries and verdicts, and its settings."""
    members = (each for each in everyone_behind(run.principal) if each.turns_taken_by == "model")
    agent = next(members, None)
    model = run.config.model or (agent.model if agent else None)
    if not writes_text(model):
        raise UserError(
            f"Agent {run.agent.name} has no language model to write a summary or a verdict. Give "
            "its model a fallback, or name a model in brief(), RollingSummary or judge()."
        )
    own = settings_of(run, agent) if agent else ModelSettings()
    # Those that say how to reach the provider and what it may keep, and not how to answer.
    names = ("store", "timeout", "retry", "extra_headers", "extra_query", "extra_body")
    return model, ModelSettings(**{name: getattr(own, name) for name in names})


def writes_text(model: str | Model | None) -> bool:
    return bool(getattr(model, "writes_text", True))


def settings_of(run: Run, agent: Agent[Any]) -> ModelSettings:
    """The agent's settings under the run's. Extras go only to the server that they are for."""
    config = run.config
    own, shared = agent.model_settings, config.model_settings
    if config.model and agent.model and has_extras(own):
        own = _written_for(run, agent, own, config, agent.model)
    if shared and has_extras(shared):
        first = run
        while first.outer and first.outer.config.model_settings is shared:
            first = first.outer
        team = (each for each in everyone_behind(first.entry) if each.turns_taken_by == "model")
        owner = chosen_model(first.config, next(team, agent))
        shared = _written_for(run, agent, shared, first.config, owner)
    return own.resolve(shared)


def _written_for(
    run: Run,
    agent: Agent[Any],
    settings: ModelSettings,
    config: RunConfig,
    owner: str | Model | None,
) -> ModelSettings:
    used, provider = chosen_model(run.config, agent), run.config.model_provider
    if used == owner and provider is config.model_provider:
        return settings
    return settings_for(_model(run.config, used), settings, _model(config, owner), provider)


def _model(config: RunConfig, chosen: str | Model | None) -> NativeModel:
    model = config.model_provider.get_model(chosen) if isinstance(chosen, str | None) else chosen
    return as_native(model, ModelTracing.DISABLED)
