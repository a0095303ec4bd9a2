"""Filters and prompts for handoffs, and more under the OpenAI Agents SDK's import paths."""
