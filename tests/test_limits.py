"""Each figure in docs/limits.md is the one that the code holds."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parent.parent / "docs" / "limits.md").read_text()
ROWS = re.findall(r"^\|.*?\| ([\d,]+) ?(\w*).*<!-- ([\w.:]+)(?:\((\w+)\))? -->", PAGE, re.M)
UNITS = {"million": 10**6, "MB": 10**6, "MiB": 2**20, "hour": 3600}


def test_no_comment_is_passed_over():
    assert len(ROWS) == len(re.findall(r"^\|.*<!--", PAGE, re.M)) > 0


@pytest.mark.parametrize(("number", "unit", "name", "parameter"), ROWS)
def test_a_stated_limit_is_the_codes(number, unit, name, parameter):
    held = pkgutil.resolve_name(f"agents.{name}")
    if parameter:
        held = inspect.signature(held).parameters[parameter].default
    assert held == int(number.replace(",", "")) * UNITS.get(unit, 1)
