"""The examples that listen end with a sentence, and no traceback."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
SERVERS = [["a2a/server.py"], ["http_service/server.py"], ["mcp/library.py", "--port"]]


@pytest.fixture(params=SERVERS, ids=lambda words: words[0])
def server(request):
    """The arguments that start it, up to its port."""
    return [EXAMPLES / request.param[0], *request.param[1:]]


def test_a_port_in_use(server, run_python):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run_python(*server, str(taken.getsockname()[1]))
    assert done.returncode == 1 and done.stderr.startswith("Cannot listen"), done.stderr


def test_ctrl_c(server, tmp_path):
    command = [sys.executable, *server, "0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline().startswith("Serving on")
            process.send_signal(signal.SIGINT)
            assert (process.stderr.read(), process.wait()) == ("", 0)
        finally:
            process.kill()
