"""Any model that LiteLLM can reach."""

from agents.models.litellm_model import LitellmModel

__all__ = ["LitellmModel"]
