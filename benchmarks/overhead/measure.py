"""The CPU that one contender spends, in this process.

Usage: python measure.py CONTENDER, with OPENAI_BASE_URL at the scripted server. Each line of input
names a workload, and is answered with one figure.
"""

from __future__ import annotations

import asyncio
import gc
import resource
import sys
import time
from functools import cache
from typing import NamedTuple

import contenders

WORDS = 2000


class Workload(NamedTuple):
    model: str
    tool_calls: int
    units: int
    """Model calls in a run, or pieces in a stream."""

    runs_in_a_row: int = 1
    runs_at_once: int = 1
    warms_up: bool = True
    """Run once untimed, since connections close and caches cool while others are measured."""


WORKLOADS = {
    "first": Workload("tools-0", 0, 1, warms_up=False),
    "short": Workload("tools-2", 2, 3, runs_in_a_row=10),
    "long": Workload("tools-100", 100, 101, warms_up=False),
    "crowd": Workload("tools-2", 2, 3, runs_at_once=200),
    "stream": Workload(f"words-{WORDS}", 0, WORDS),
    "triage": Workload("tools-2", 1, 3, runs_in_a_row=10),
    "huge": Workload("tools-1000", 1000, 1001, warms_up=False),
}


@cache
def job_for(contender: str, name: str) -> contenders.Job:
    run, stream = contenders.BUILDERS[contender](WORKLOADS[name].model, name == "triage")
    return stream if name == "stream" else run


async def checked_batch(contender: str, name: str) -> None:
    load, job, calls = WORKLOADS[name], job_for(contender, name), contenders.tool_calls
    answers = await asyncio.gather(*(job() for _ in range(load.runs_at_once)))
    assert answers == ["word " * WORDS if name == "stream" else "done"] * load.runs_at_once
    assert contenders.tool_calls - calls == load.tool_calls * load.runs_at_once


async def cpu_microseconds(contender: str, name: str) -> float:
    """For each unit of the workload. `first` counts from the start of the process."""
    load = WORKLOADS[name]
    job_for(contender, name)
    if load.warms_up:
        await checked_batch(contender, name)
    started = 0 if name == "first" else time.process_time()
    for _ in range(load.runs_in_a_row):
        await checked_batch(contender, name)
    units = load.runs_in_a_row * load.runs_at_once * load.units
    return (time.process_time() - started) * 1e6 / units


async def blocks_kept_by_a_run(contender: str) -> float:
    """From how many more memory blocks are held after 10,000 runs than after the first 1,000."""
    run, held = job_for(contender, "triage"), []
    for runs in (1000, 9000):
        for _batch in range(runs // 20):
            await asyncio.gather(*(run() for _ in range(20)))
        gc.collect()
        held.append(sys.getallocatedblocks())
    return (held[1] - held[0]) / 9000


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


async def figure(contender: str, name: str) -> float:
    if name == "peak MB":
        return peak_megabytes()
    if name == "growth":
        return await blocks_kept_by_a_run(contender)
    return await cpu_microseconds(contender, name)


async def main(contender: str) -> None:
    async with contenders.cleanup:
        # In a thread, so that the loop can see to its connections meanwhile.
        while name := (await asyncio.to_thread(sys.stdin.readline)).strip():
            print(await figure(contender, name), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
