"""Each setting goes on taking the numbers that it was released with."""

import math

import pytest

from agents import UserError
from agents.mcp import MCPServerStdio
from agents.stores import SQLiteStore
from agents.toolkit import WebReader
from agents.wrappers import Limit

VALUES = [-1, 0, 0.5, True, 2, 2.0, 100_000, math.inf, math.nan, "2"]


def server(**settings):
    return MCPServerStdio({"command": "x"}, **settings)


@pytest.mark.parametrize(
    ("make", "taken"),
    [
        (lambda n: Limit(concurrent=n), [2, 100_000]),
        (lambda n: Limit(requests=1, per=n), [0.5, True, 2, 2.0, 100_000]),
        (lambda n: server(max_list_pages=n), [True, 2, 2.0, 100_000]),
        (lambda n: server(max_retry_attempts=n), [-1, 0, True, 2, 2.0, 100_000]),
        (lambda n: server(retry_backoff_seconds_max=n), [0, 0.5, True, 2, 2.0, 100_000]),
        (lambda n: SQLiteStore("unused.db", lease=n), [0.5, True, 2, 2.0]),
        (lambda n: WebReader(timeout=n), [0.5, True, 2, 2.0, 100_000, math.inf]),
        (lambda n: WebReader().as_tool(max_chars=n), [True, 2, 100_000]),
    ],
)
def test_what_a_setting_takes(make, taken, tmp_path, monkeypatch):
    def is_taken(value):
        try:
            make(value)
        except UserError:
            return False
        return True

    monkeypatch.chdir(tmp_path)
    assert list(filter(is_taken, VALUES)) == taken
