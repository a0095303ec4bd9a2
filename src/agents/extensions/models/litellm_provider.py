"""A provider that gives every name to LiteLLM."""

from agents.models.litellm_model import LitellmProvider

__all__ = ["LitellmProvider"]
