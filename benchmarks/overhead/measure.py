"""The CPU that one contender spends, in this process. Prints one JSON object.

Usage: python measure.py CONTENDER WORKLOAD..., with OPENAI_BASE_URL at the scripted server.
"""

from __future__ import annotations

import asyncio
import gc
import json
import resource
import statistics
import sys
import time
from typing import NamedTuple

import contenders

WORDS = 2000


class Workload(NamedTuple):
    model: str
    tool_calls: int
    runs_at_once: int
    rounds: int
    units: int
    """Model calls in a run, or pieces in a stream."""


WORKLOADS = {
    "first": Workload("tools-0", 0, 1, 1, 1),
    "short": Workload("tools-2", 2, 1, 40, 3),
    "long": Workload("tools-100", 100, 1, 3, 101),
    "crowd": Workload("tools-2", 2, 200, 3, 3),
    "stream": Workload(f"words-{WORDS}", 0, 1, 5, WORDS),
    "triage": Workload("tools-2", 1, 1, 40, 3),
    "huge": Workload("tools-1000", 1000, 1, 1, 1001),
}


async def cpu_microseconds(contender: str, name: str) -> float:
    """The median for each unit. Every answer and every tool call is checked."""
    load = WORKLOADS[name]
    run, stream = contenders.BUILDERS[contender](load.model, name == "triage")
    job, expected = (stream, "word " * WORDS) if name == "stream" else (run, "done")
    if name != "huge":
        assert await job() == expected
    if name == "first":
        return time.process_time() * 1e6
    costs = []
    for _ in range(load.rounds):
        calls, started = contenders.tool_calls, time.process_time()
        answers = await asyncio.gather(*(job() for _ in range(load.runs_at_once)))
        costs.append((time.process_time() - started) * 1e6 / load.runs_at_once / load.units)
        assert answers == [expected] * load.runs_at_once
        assert contenders.tool_calls - calls == load.tool_calls * load.runs_at_once
    return statistics.median(costs)


async def growth_in_blocks(contender: str) -> float:
    """How many more memory blocks are held after 10,000 runs than after the first 1,000."""
    run, _ = contenders.BUILDERS[contender]("tools-2", True)
    held = []
    for runs in (1000, 9000):
        for _batch in range(runs // 20):
            await asyncio.gather(*(run() for _ in range(20)))
        gc.collect()
        held.append(sys.getallocatedblocks())
    return held[1] - held[0]


def import_microseconds() -> float:
    started = time.process_time()
    from agents import Agent, Runner, function_tool  # noqa: F401

    return (time.process_time() - started) * 1e6


async def main(contender: str, names: list[str]) -> None:
    figures = {}
    async with contenders.cleanup:
        for name in names:
            if name == "import":
                figures[name] = import_microseconds()
            elif name == "growth":
                figures[name] = await growth_in_blocks(contender)
            else:
                figures[name] = await cpu_microseconds(contender, name)
    if "crowd" in names:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        figures["peak MB"] = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps(figures))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2:]))
