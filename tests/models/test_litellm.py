"""LiteLLM edits the environment, starts threads and leaves sockets open, so it is kept apart."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from agents.models.provider import default_provider
from tests.models.asking import ask


@pytest.mark.slow
def test_the_cases():
    cases = Path(__file__).with_name("litellm_cases.py")
    command = [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", "-Wignore", cases]
    env = {k: v for k, v in os.environ.items() if not k.startswith("LITELLM_")}
    env["LITELLM_MODE"] = "PRODUCTION"  # Or it would load a developer's .env.
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


async def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "litellm", None)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(ModuleNotFoundError, match=r"pip install .*\[litellm\]"):
        await ask(default_provider.get_model("litellm/hosted_vllm/m"))
