"""The model of an agent that names none, and the settings that suit OpenAI's newer models."""

from __future__ import annotations

import os
from functools import lru_cache

from agents._core.util import logger
from agents.model_settings import ModelSettings
from agents.models.endpoint import OpenAIDefaults, defaults
from agents.models.profiles import profile_for
from agents.models.servers import OPENAI, SERVERS

__all__ = [
    "get_default_model",
    "get_default_model_settings",
    "gpt_5_reasoning_settings_required",
    "is_gpt_5_default",
]

# In order of preference. Perplexity is left out, since its key is usually for a search tool.
_MODELS_BY_PREFIX = {
    "anthropic": "claude-sonnet-5-5",
    "gemini": "gemini-3.8-flash",
    "mistral": "mistral-small-latest",
    "xai": "grok-4.5",
    "groq": "openai/gpt-oss-120b",
    "cerebras": "gpt-oss-120b",
    "together": "openai/gpt-oss-120b",
    "fireworks": "accounts/fireworks/models/gpt-oss-120b",
    "deepseek": "deepseek-v4-flash",
    "openrouter": "openai/gpt-5.6-luna",
}
# Each shows that the data is meant for some other place. So does a blank one, which is what a
# secret that failed to load looks like.
_OTHER_PLANS = (
    OPENAI.key_variable,
    OPENAI.url_variable,
    "OPENAI_API_BASE",
    "OPENAI_ORG_ID",
    "OPENAI_PROJECT_ID",
    SERVERS["azure"].key_variable,
    *(server.url_variable for server in SERVERS.values() if server.is_local or server.needs_url),
)


def get_default_model() -> str:
    """The name in `AGENTS_MODEL`, else in `OPENAI_DEFAULT_MODEL`, else gpt-5.6-luna.

    Keys play no part, since the caller may use the name with a client or gateway of its own.
    """
    return _named_model() or "gpt-5.6-luna"


def model_from_keys() -> str | None:
    """A model of the first provider that has a key, unless anything points somewhere else."""
    if any(name in os.environ for name in _OTHER_PLANS):
        return None
    if _named_model() or defaults != OpenAIDefaults():
        return None
    for prefix, name in _MODELS_BY_PREFIX.items():
        if (server := SERVERS[prefix]).key():
            place = f" at {server.url_variable}" if server.address() != server.base_url else ""
            _announce_once(f"{prefix}/{name}{place}", server.key_variable)
            return f"{prefix}/{name}"
    return None


def _named_model() -> str:
    return (
        os.environ.get("AGENTS_MODEL", "").strip()
        or os.environ.get("OPENAI_DEFAULT_MODEL", "").strip()
    )


@lru_cache(maxsize=1)
def _announce_once(model: str, key_variable: str) -> None:
    logger.warning(
        "Using %s, since no model is named and %s is set. Set AGENTS_MODEL to choose.",
        model,
        key_variable,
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
