"""The model of an agent that names none, and the settings that suit OpenAI's newer models."""

from __future__ import annotations

import os

from agents.model_settings import ModelSettings
from agents.models.profiles import profile_for

__all__ = [
    "get_default_model",
    "get_default_model_settings",
    "gpt_5_reasoning_settings_required",
    "is_gpt_5_default",
]


def get_default_model() -> str:
    """The name in `AGENTS_MODEL`, else in `OPENAI_DEFAULT_MODEL`, else gpt-5.6-luna."""
    return (
        os.environ.get("AGENTS_MODEL", "").strip()
        or os.environ.get("OPENAI_DEFAULT_MODEL", "").strip()
        or "gpt-5.6-luna"
    )


def gpt_5_reasoning_settings_required(model_name: str) -> bool:
    """Whether this is one of the GPT-5 models that reason."""
    return model_name.startswith("gpt-5") and not model_name.endswith("-chat-latest")


def is_gpt_5_default() -> bool:
    """Whether the default model is one of the GPT-5 models that reason."""
    return gpt_5_reasoning_settings_required(get_default_model())


def get_default_model_settings(model: str | None = None) -> ModelSettings:
    """Brief answers and little thinking for GPT-5 and later, and nothing for any other model."""
    name = model or get_default_model()
    if "/" in name:  # Another provider's, or a gateway's.
        return ModelSettings()
    profile = profile_for("openai", name)
    reasoning = {"effort": profile.usual_effort} if profile.usual_effort else None
    return ModelSettings(reasoning=reasoning, verbosity=profile.usual_verbosity)
