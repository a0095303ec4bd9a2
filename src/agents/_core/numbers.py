"""Checks the numbers that set limits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import UnionType
from typing import Any

from agents.exceptions import UserError


def check_count(
    name: str,
    value: Any,
    *,
    least: int = 1,
    most: float = math.inf,
    also: type | UnionType | tuple[()] = (),
) -> None:
    """A count is exactly an `int`, or else an instance of `also`, as a bool is of `int`."""
    is_right_type = type(value) is int or isinstance(value, also)
    if not (is_right_type and value % 1 == 0 and least <= value <= most):
        end = f"to {most:,}" if most < math.inf else "up"
        raise UserError(f"{name} is a whole number from {least} {end}, not {value!r:.100}.")


def check_positive(name: str, value: object) -> None:
    """Infinity will do, for no limit."""
    if not (isinstance(value, int | float) and value > 0):
        raise UserError(f"{name} is a number above 0, not {value!r:.100}.")


def check_seconds(
    name: str, value: object, *, may_be_zero: bool = False, most: float = math.inf
) -> None:
    is_in_range = isinstance(value, int | float) and 0 <= value < math.inf and value <= most
    if not (is_in_range and (value or may_be_zero)):
        start = "from 0 up" if may_be_zero else "above 0"
        end = f" and at most {most:,}" if most < math.inf else ""
        raise UserError(f"{name} is a number of seconds {start}{end}, not {value!r:.100}.")


def quantile_of(values: Sequence[float], quantile: float) -> float:
    """The least of the values that this share of them do not exceed."""
    if not 0 <= quantile <= 1:
        raise ValueError(f"A quantile is from 0 to 1, such as 0.95, not {quantile!r}.")
    return sorted(values)[max(math.ceil(quantile * len(values)) - 1, 0)]
