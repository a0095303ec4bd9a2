"""Our CPU beside that of other SDKs, in one run: `uv run benchmarks/overhead`.

The peers go in an environment of their own, since openai-agents also imports as `agents`. The
exit status is 1 if a target is missed. benchmarks/README.md has the method.
"""

from __future__ import annotations

import argparse
import random
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from chart import chart
from processes import HERE, environments, import_microseconds, scripted_server, worker

Figures = dict[str, dict[str, float]]

COMMON = ["first", "short", "long", "crowd", "stream"]
US, THEM = "handoff-agents", "openai-agents"
APIS = ["", ", Responses"]
OTHERS = ["pydantic-ai", "langgraph", "agno", "actants"]
# The most that we may spend, as a share of what openai-agents does.
TARGETS = {"first": 0.9, "short": 1 / 4, "long": 1 / 8, "crowd": 1 / 4, "stream": 1 / 3}
# How often each contender takes a turn at a workload, in one round.
TURNS = {"import": 5, "first": 5, "short": 10, "long": 3, "crowd": 1, "stream": 3, "peak MB": 1}
TURNS |= {"triage": 10, "huge": 1}


class Row(NamedTuple):
    name: str
    python: Path
    contender: str
    workloads: list[str]


def rows(ours: Path, peers: Path) -> list[Row]:
    common, added = [*COMMON, "peak MB"], ["short", "long", "triage"]
    return [
        Row(US, ours, "agents", [*common, "import", "triage", "huge"]),
        Row(US + APIS[1], ours, "agents-responses", [*common, "triage", "huge"]),
        Row(THEM, peers, "agents", [*common, "import", "triage"]),
        Row(THEM + APIS[1], peers, "agents-responses", [*common, "triage"]),
        *(Row(name, peers, name, common) for name in OTHERS),
        Row("client-floor", ours, "client-floor", [*common, "huge"]),
        Row("floor", ours, "floor", common),
        Row("with OpenTelemetry", ours, "traced", added),
        Row("with SQLiteStore", ours, "stored", added),
    ]


def one_round(entrants: list[Row], env: dict[str, str]) -> Iterator[tuple[str, str, float]]:
    """Contenders take short turns in a shuffled order, so a slow spell falls on all alike."""
    with ExitStack() as stack:
        workers = {
            r.name: stack.enter_context(worker(r.python, r.contender, env=env)) for r in entrants
        }

        def measure(row: Row, workload: str) -> float:
            if workload == "import":
                return import_microseconds(row.python, env)
            if workload == "first":
                with worker(row.python, row.contender, env=env) as fresh:
                    return fresh(workload)
            return workers[row.name](workload)

        for workload, turns in TURNS.items():
            taking_part = [row for row in entrants if workload in row.workloads]
            for _ in range(turns):
                for row in random.sample(taking_part, len(taking_part)):
                    yield row.name, workload, measure(row, workload)


def medians(entrants: list[Row], env: dict[str, str], rounds: int) -> Figures:
    samples: dict[str, dict[str, list[float]]] = {row.name: defaultdict(list) for row in entrants}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr)
        for name, workload, figure in one_round(entrants, env):
            samples[name][workload].append(figure)
    return {
        name: {workload: statistics.median(found) for workload, found in row.items()}
        for name, row in samples.items()
    }


def verdicts(figures: Figures) -> Iterator[tuple[str, float, float]]:
    """Each target's name, our figure, and the most that it may be."""
    for api in APIS:
        ours, theirs = figures[US + api], figures[THEM + api]
        for load, most in {**TARGETS, "peak MB": 1}.items():
            yield f"{load}{api} / {THEM}", ours[load] / theirs[load], most
        for load in COMMON:
            best = min(figures[name][load] for name in OTHERS)
            yield f"{load}{api} / best other SDK", ours[load] / best, 1
        yield f"huge{api} / client-floor", ours["huge"] / figures["client-floor"]["huge"], 1.5
    yield f"import / {THEM}", figures[US]["import"] / figures[THEM]["import"], 1 / 4
    yield "memory blocks kept for each run", figures[US]["growth"], 0.1


def table(figures: Figures) -> str:
    def cell(row: dict[str, float], column: str) -> str:
        in_milliseconds = column in ("first", "import")
        return f"{row[column] / (1000 if in_milliseconds else 1):,.0f}" if column in row else ""

    columns = ["import", *COMMON, "triage", "huge", "peak MB"]
    lines = [["", *columns], ["---", *["--:"] * len(columns)]]
    lines += [[name, *(cell(row, column) for column in columns)] for name, row in figures.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each has fresh processes")
    parser.add_argument("--python", default="3.12", help="actants needs 3.12 or later")
    parser.add_argument("--environments", type=Path, default=HERE / ".environments")
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    options = parser.parse_args()

    ours, peers = environments(options.environments, options.python)
    with scripted_server(ours) as env:
        figures = medians(rows(ours, peers), env, options.rounds)
        with worker(ours, "agents", env=env) as measure:
            figures[US]["growth"] = measure("growth")

    print(table(figures), end="\n\n")
    for name, figure, most in verdicts(figures):
        print(f"{name:40} {figure:6.3f}  at most {most:.3f}{'  MISSED' * (figure > most)}")
    if options.chart:
        drawn = (US, THEM, *OTHERS, "client-floor")
        options.chart.write_text(chart({name: figures[name] for name in drawn}))
    return any(figure > most for _, figure, most in verdicts(figures))


if __name__ == "__main__":
    sys.exit(main())
