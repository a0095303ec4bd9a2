"""Runs and steps inside a tool call or a guardrail. Patterns and the toolkit stand on these."""
