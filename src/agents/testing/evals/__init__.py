"""Runs cases through an agent, scores them and reports."""
