"""Checks the numbers that set limits."""

from agents.exceptions import UserError


def positive(**limits: float) -> None:
    for name, value in limits.items():
        if not isinstance(value, int | float) or not value > 0:
            raise UserError(f"{name} is a number above 0, not {value!r}.")
