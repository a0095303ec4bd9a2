import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

MEASURE = Path(__file__).parents[2] / "benchmarks" / "overhead" / "measure.py"


@pytest.mark.parametrize(
    ("contender", "workloads"),
    [
        ("agents", ["stream", "peak MB"]),
        ("traced", ["triage"]),
        ("stored", ["first"]),
        ("client-floor", ["first"]),
    ],
)
def test_the_benchmark_still_runs_and_its_own_checks_pass(wire, contender, workloads):
    command = [sys.executable, MEASURE, contender]
    printed = subprocess.check_output(command, input="\n".join(workloads), text=True)
    assert [float(line) > 0 for line in printed.splitlines()] == [True] * len(workloads)


def test_the_profile_finds_our_code_and_the_clients():
    command = [sys.executable, MEASURE.with_name("where.py"), "short", "--seconds", "1"]
    assert {"agents", "openai"} <= set(subprocess.check_output(command, text=True).split())
