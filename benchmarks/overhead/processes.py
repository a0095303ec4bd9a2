"""The environments and processes that a comparison needs."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
PEERS = ["openai-agents[sqlalchemy]==0.30.*", "pydantic-ai-slim[openai]", "agno", "actants"]
PEERS += ["langchain", "langchain-openai", "langgraph-checkpoint-sqlite", "aiohttp"]
PEERS += ["langgraph-checkpoint-postgres", "psycopg[binary]"]

_TIMED_IMPORT = """
from time import process_time
started = process_time()
from agents import Agent, Runner, function_tool
print((process_time() - started) * 1e6)
"""


def environments(folder: Path, python: str) -> tuple[Path, Path]:
    """Ours and the peers', on one version of Python, each as a user would install it."""
    ours = ["--reinstall-package", "handoff-agents", f"{ROOT}[postgres]", "opentelemetry-sdk"]
    for name, wanted in {"ours": ours, "peers": PEERS}.items():
        uv = ["--quiet", "--no-config", "--python"]
        subprocess.run(["uv", "venv", "--allow-existing", *uv, python, folder / name], check=True)
        install = ["uv", "pip", "install", "--compile-bytecode", *uv, str(folder / name), *wanted]
        subprocess.run(install, check=True)
    return folder / "ours/bin/python", folder / "peers/bin/python"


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


@contextmanager
def worker(
    python: Path, *arguments: str, env: dict[str, str], program: Path = HERE / "measure.py"
) -> Iterator[Callable[[str], float]]:
    """A contender's process, as a function from a workload to its figure."""
    command, pipe = [python, program, *arguments], subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as process:

        def measure(workload: str) -> float:
            assert process.stdin
            assert process.stdout
            print(workload, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise SystemExit(f"{arguments[0]} failed on {workload}. Its error is above.")
            return float(answer)

        yield measure


def import_microseconds(python: Path, env: dict[str, str]) -> float:
    """In a bare interpreter, so that asyncio and the rest of the standard library count too."""
    return float(subprocess.check_output([python, "-c", _TIMED_IMPORT], env=env))
