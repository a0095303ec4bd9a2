"""The benchmarks of a stored message and of `agents serve`, in short."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parents[2] / "benchmarks"


def rows_of(program, *arguments):
    done = subprocess.run(
        [sys.executable, FOLDER / program, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.replace(",", "").split("|")[1:-1] for line in done.stdout.splitlines()[2:]]
    return {name.strip(): [float(x) for x in cells if x.strip()] for name, *cells in rows}


@pytest.mark.parametrize("where", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_each_length_is_measured_warm_and_unseen(where):
    store = ["--postgres", os.environ["TEST_POSTGRES_URL"]] if where == "postgres" else []
    short = ["--alone", "--rounds=1", "--prefill-above=30", "--messages", "30", "40"]
    rows = rows_of("stored.py", *short, *store)
    *warm, size = rows["handoff-agents"]
    assert [spent > 0 for spent in warm + rows["handoff-agents unseen"]] == [True] * 4
    assert size > 100


def test_a_missed_target_is_named(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    from benchmarks.stored import THEM, UNSEEN, US, misses

    cpu = {US: {20: 5}, UNSEEN: {20: 6}, THEM: {20: 10}}
    assert not list(misses(cpu, {US: 1_500}))
    slow, large = misses(cpu | {UNSEEN: {20: 7}}, {US: 1_501})
    assert "unseen, at 20: 0.70" in slow and "1,501 bytes" in large


def test_every_served_message_is_answered_and_timed():
    rows = rows_of("serve.py", "--conversations=20", "--rate=100")
    assert list(rows) == ["20 at once", "100 a second"]
    assert all(0 < median <= worst for *_, median, worst in rows.values())
