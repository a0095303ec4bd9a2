import os
import subprocess
import sys

import pytest

MODEL_SETTINGS = ("OPENAI_", "AGENTS_", "OTEL_")


@pytest.fixture
def run_python(wire, tmp_path):
    """Runs a program with no model set and no download. Given a key, it reaches `wire`."""

    def run(*arguments, **variables):
        env = {k: v for k, v in os.environ.items() if not k.startswith(MODEL_SETTINGS)}
        env |= {"OPENAI_BASE_URL": wire.url, "HF_HUB_OFFLINE": "1", "PYTHONUTF8": "1", **variables}
        command = [sys.executable, "-W", "error", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=env, input="", capture_output=True, text=True, timeout=300
        )

    return run
