"""Where our CPU goes in a workload, by sampling: `uv run benchmarks/overhead/where.py short`."""

from __future__ import annotations

import argparse
import asyncio
import os
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from types import FrameType

import contenders
from measure import WORKLOADS, checked_batch
from processes import scripted_server

PACKAGES = {"agents", "openai", "httpx2", "aiohttp", "asyncio", "pydantic"}


def owner(frame: FrameType | None) -> tuple[str, str]:
    """The innermost package and function. What they call, such as `json`, counts as theirs."""
    while frame:
        if (package := frame.f_globals.get("__name__", "").partition(".")[0]) in PACKAGES:
            return package, frame.f_code.co_qualname
        frame = frame.f_back
    return "other", ""


async def sampled(contender: str, workload: str, seconds: float) -> Counter[tuple[str, str]]:
    samples: Counter[tuple[str, str]] = Counter()
    async with contenders.cleanup:
        await checked_batch(contender, workload)
        signal.signal(signal.SIGPROF, lambda _, frame: samples.update([owner(frame)]))
        signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
        end = time.process_time() + seconds
        while time.process_time() < end:
            await checked_batch(contender, workload)
        signal.setitimer(signal.ITIMER_PROF, 0)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--contender", default="agents", choices=contenders.BUILDERS)
    parser.add_argument("--seconds", type=float, default=30, help="of CPU")
    options = parser.parse_args()

    with scripted_server(Path(sys.executable)) as env:
        os.environ.update(env)
        samples = asyncio.run(sampled(options.contender, options.workload, options.seconds))
    by_package = Counter(package for package, _ in samples.elements())
    ours = Counter(function for package, function in samples.elements() if package == "agents")
    for name, count in (*by_package.most_common(), *ours.most_common(10)):
        print(f"{count / samples.total():6.1%}  {name}")


if __name__ == "__main__":
    main()
