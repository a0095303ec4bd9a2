"""Checks the numbers that set limits."""

from agents.exceptions import UserError


def check_counts(**counts: int) -> None:
    for name, value in counts.items():
        if not isinstance(value, int) or value < 1:
            raise UserError(f"{name} is a whole number above 0, not {value!r}.")


def check_positive(**limits: float) -> None:
    for name, value in limits.items():
        if not isinstance(value, int | float) or not value > 0:
            raise UserError(f"{name} is a number above 0, not {value!r}.")
