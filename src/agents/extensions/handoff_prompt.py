"""A few sentences that tell a model how handoffs work."""

from agents.handoffs import RECOMMENDED_PROMPT_PREFIX

__all__ = ["RECOMMENDED_PROMPT_PREFIX", "prompt_with_handoff_instructions"]


def prompt_with_handoff_instructions(prompt: str) -> str:
    """`prompt`, after the recommended prefix."""
    return f"{RECOMMENDED_PROMPT_PREFIX}\n{prompt}"
