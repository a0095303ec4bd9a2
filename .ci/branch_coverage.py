"""Fail if the last `pytest --cov` took under 95% of the engine's branches.

Coverage's own `fail_under` counts lines too, which flatters the figure.
"""

import json
import subprocess
import sys

report = subprocess.check_output([sys.executable, "-m", "coverage", "json", "-q", "-o", "-"])
totals = json.loads(report)["totals"]
share = totals["covered_branches"] / totals["num_branches"]
print(f"The tests took {share:.1%} of the engine's branches. At least 95% are required.")
sys.exit(share < 0.95)
