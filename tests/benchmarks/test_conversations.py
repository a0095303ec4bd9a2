"""The conversations benchmark in short."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.parametrize("where", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_a_crowd_comes_through_intact(where):
    size = 100 if where == "postgres" else 10
    arguments = [f"--concurrent={size}"]
    if where == "postgres":
        arguments += ["--postgres", os.environ["TEST_POSTGRES_URL"]]
    program = FOLDER / "conversations.py"
    done = subprocess.run([sys.executable, program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"intact: {size}\nlost: 0\nmixed: 0\n" in done.stdout


def test_a_lost_or_stray_message_is_noticed(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    from benchmarks.conversations import expected, verdict

    def history(id):
        return [
            item
            for said, answer in expected(id)
            for item in (
                {"role": "user", "content": said},
                {"role": "assistant", "content": [{"text": answer}]},
            )
        ]

    assert verdict("a", history("a")) == "intact"
    assert verdict("a", history("a")[:-1]) == "lost"
    assert verdict("a", history("a")[:-1] + history("b")[-1:]) == "mixed"
