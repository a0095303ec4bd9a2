"""The official npm clients against two workers. `npm ci` in this folder turns these tests on."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.serving.hosting import server_process

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    if not (shutil.which("node") and (HERE / "node_modules").exists()):
        pytest.skip("needs Node and the clients: run npm ci in tests/clients, or .ci/run")
    worker = "-m", "tests.clients.team", (folder := tmp_path_factory.mktemp("workers"))
    with server_process(*worker) as (_, first), server_process(*worker) as (_, second):
        yield {"FIRST": first, "SECOND": second, "FOLDER": str(folder)}


@pytest.mark.slow
@pytest.mark.parametrize("script", ["vercel.mjs", "ag_ui.mjs"])
def test_an_official_client(workers, script):
    command = ["node", "--test-reporter=tap", HERE / script]
    done = subprocess.run(
        command, env=os.environ | workers, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "# fail 0" in done.stdout and "# pass 0" not in done.stdout


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (HERE / "package-lock.json").read_text()
