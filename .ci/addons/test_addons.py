"""Add-ons for the OpenAI Agents SDK work, and Pyright accepts the README. Start with `./run`."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.doc_runner import blocks_of
from tests.support.wire import Wire

HERE = Path(__file__).parent
PROGRAMS = [
    "braintrust",
    "chatkit",
    "dbos",
    "guardrails",
    "instrumented_client",
    "langsmith",
    "logfire_alone",
    "logfire_instrumented",
    "mlflow",
    "openinference",
    "openllmetry",
]
NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",  # Or it asks PyPI for its latest version.
}
URLS = ("OPENAI_BASE_URL", "LANGSMITH_ENDPOINT", "BRAINTRUST_API_URL", "BRAINTRUST_APP_URL")


def run(folder, *arguments, **variables):
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **NO_TELEMETRY, **variables}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_add_on_works(name, tmp_path):
    keys = {"OPENAI_API_KEY": "none", "LANGSMITH_API_KEY": "none", "LANGSMITH_TRACING": "true"}
    with Wire() as wire:
        done = run(tmp_path, HERE / "programs.py", name, **keys, **dict.fromkeys(URLS, wire.url))
    assert done.returncode == 0, done.stderr[-5000:]


def test_pyright_accepts_the_programs_of_the_readme(tmp_path):
    blocks = blocks_of(HERE.parents[1] / "README.md")
    assert blocks
    # The blocks of a page are one program, which may await at its top level.
    program = textwrap.indent("\n".join(block.source for block in blocks), "    ")
    (tmp_path / "readme.py").write_text(f"async def readme():\n{program}")
    (tmp_path / "routes.py").write_text("from agents import Agent, handoff\nhandoff(Agent('a'))")
    (tmp_path / "wrong.py").write_text("from agents import Agent\nAgent(name=7)")
    done = run(tmp_path, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable)
    found = json.loads(done.stdout)["generalDiagnostics"]
    assert {Path(each["file"]).name for each in found} == {"wrong.py"}, found
