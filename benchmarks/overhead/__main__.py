"""Our CPU beside that of other SDKs, in one run: `uv run benchmarks/overhead`.

The peers go in an environment of their own, since openai-agents also imports as `agents`. The
exit status is 1 if a target is missed. docs/performance.md has the method.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chart import chart

Figures = dict[str, dict[str, float]]

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
PEERS = ["openai-agents==0.28.*", "pydantic-ai-slim[openai]", "langchain", "langchain-openai"]
PEERS += ["agno", "actants"]
COMMON = ["first", "short", "long", "crowd", "stream"]
US, THEM = "handoff-agents", "openai-agents"
OTHERS = ["pydantic-ai", "langgraph", "agno", "actants"]
# The most that we may spend, as a share of what openai-agents does.
TARGETS = {"first": 0.9, "short": 1 / 4, "long": 1 / 8, "crowd": 1 / 4, "stream": 1 / 3}


def environments(folder: Path, python: str) -> tuple[Path, Path]:
    """Ours and the peers', on one version of Python. Later runs reuse them."""
    packages = {"ours": ["--editable", str(ROOT), "opentelemetry-sdk"], "peers": PEERS}
    for name, wanted in packages.items():
        uv = ["--quiet", "--no-config", "--python"]
        subprocess.run(["uv", "venv", "--allow-existing", *uv, python, folder / name], check=True)
        install = ["uv", "pip", "install", "--compile-bytecode", *uv, str(folder / name), *wanted]
        subprocess.run(install, check=True)
    return folder / "ours/bin/python", folder / "peers/bin/python"


def schedule(ours: Path, peers: Path) -> list[tuple[str, Path, str, list[str]]]:
    """Each process of a round: its row in the table, its Python, its contender and workloads."""
    processes = []
    for name, python in ((US, ours), (THEM, peers)):
        processes += [(name, python, "agents", [*COMMON, "triage"])]
        processes += [(name, python, "agents", ["import"])]
        processes += [(f"{name}, Responses", python, "agents-responses", [*COMMON, "triage"])]
    processes += [(name, peers, name, COMMON) for name in OTHERS]
    processes += [(name, ours, name, COMMON) for name in ("client-floor", "floor")]
    processes += [(US, ours, "agents", ["first", "huge"])]
    processes += [("client-floor", ours, "client-floor", ["first", "huge"])]
    processes += [("with OpenTelemetry", ours, "traced", ["short", "long", "triage"])]
    return [*processes, ("with SQLiteStore", ours, "stored", ["short", "long", "triage"])]


@contextmanager
def scripted_server(python: Path) -> Iterator[dict[str, str]]:
    """The environment in which every contender talks to it, and to nothing else."""
    command = [python, ROOT / "tests/support/server.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            quiet = {"AGNO_TELEMETRY": "false", "PYDANTIC_AI_NO_BANNER": "1"}
            quiet["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
            yield {"PATH": os.defpath, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none", **quiet}
        finally:
            server.kill()


def measure(
    python: Path, contender: str, workloads: list[str], env: dict[str, str]
) -> dict[str, float]:
    command = [python, HERE / "measure.py", contender, *workloads]
    printed = subprocess.check_output(command, env=env, text=True)
    return dict(json.loads(printed.splitlines()[-1]))


def verdicts(best: Figures) -> Iterator[tuple[str, float, float]]:
    """Each target's name, our figure, and the most that it may be."""
    for api in ("", ", Responses"):
        for load, most in TARGETS.items():
            yield f"{load}{api} / {THEM}", best[US + api][load] / best[THEM + api][load], most
    yield f"import / {THEM}", best[US]["import"] / best[THEM]["import"], 1 / 4
    yield f"peak memory / {THEM}", best[US]["peak MB"] / best[THEM]["peak MB"], 1
    yield "huge / client-floor", best[US]["huge"] / best["client-floor"]["huge"], 1.5
    for load in COMMON:
        yield f"{load} / best other SDK", best[US][load] / min(best[n][load] for n in OTHERS), 1
    yield "memory blocks kept for each run", best[US]["growth"] / 9000, 0.1


def table(best: Figures) -> str:
    def cell(row: dict[str, float], column: str) -> str:
        in_milliseconds = column in ("first", "import")
        return f"{row[column] / (1000 if in_milliseconds else 1):,.0f}" if column in row else ""

    columns = ["import", *COMMON, "triage", "huge", "peak MB"]
    rows = [["", *columns], ["---", *["--:"] * len(columns)]]
    rows += [[name, *(cell(row, column) for column in columns)] for name, row in best.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the best of them counts")
    parser.add_argument("--python", default="3.12", help="actants needs 3.12 or later")
    parser.add_argument("--environments", type=Path, default=HERE / ".environments")
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    options = parser.parse_args()

    ours, peers = environments(options.environments, options.python)
    best: Figures = defaultdict(dict)
    with scripted_server(ours) as env:
        for round in range(options.rounds):
            for name, *process in schedule(ours, peers):
                print(f"round {round + 1}: {name}", file=sys.stderr)
                for load, figure in measure(*process, env).items():
                    best[name][load] = min(figure, best[name].get(load, figure))
        best[US] |= measure(ours, "agents", ["growth"], env)

    print(table(best), end="\n\n")
    for name, figure, most in verdicts(best):
        print(f"{name:40} {figure:6.3f}  at most {most:.3f}{'  MISSED' * (figure > most)}")
    if options.chart:
        drawn = (US, THEM, *OTHERS, "client-floor")
        options.chart.write_text(chart({name: best[name] for name in drawn}))
    return any(figure > most for _, figure, most in verdicts(best))


if __name__ == "__main__":
    sys.exit(main())
