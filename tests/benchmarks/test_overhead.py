import json
import subprocess
import sys
from pathlib import Path

import pytest

MEASURE = Path(__file__).parents[2] / "benchmarks" / "overhead" / "measure.py"


@pytest.mark.parametrize(
    ("contender", "workloads"),
    [
        ("agents", ["import", "stream"]),
        ("traced", ["triage"]),
        ("stored", ["first"]),
        ("client-floor", ["first"]),
    ],
)
def test_the_benchmark_still_runs_and_its_own_checks_pass(wire, contender, workloads):
    printed = subprocess.check_output([sys.executable, MEASURE, contender, *workloads], text=True)
    assert list(json.loads(printed)) == workloads
