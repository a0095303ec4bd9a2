import os
import select
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agents.cli.app import app

DESK = Path(__file__).with_name("desk.py")
COMMAND = [sys.executable, "-m", "agents"]
PATIENCE = 120


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """A folder that holds desk.py. What a command imports or sets is undone afterwards."""
    variables = dict(os.environ)
    for name in variables:
        if name.startswith(("AGENTS_", "OPENAI_", "TEMPORAL_", "FORCE_COLOR", "TTY_", "NO_COLOR")):
            del os.environ[name]
    os.environ |= {"COLUMNS": "100", "TERM": "xterm"}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "desk.py").write_text(DESK.read_text())
    yield tmp_path
    monkeypatch.undo()
    os.environ.clear()
    os.environ |= variables
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__file__") if module else ""):
            del sys.modules[name]


@pytest.fixture
def write(project):
    def write(name, text):
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    return write


@pytest.fixture
def agents():
    """Runs the command in this process, and checks its exit code."""

    def invoke(*words, input=None, code=0, terminal=False):
        env = {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "0"} if terminal else {}
        result = CliRunner().invoke(app, words, input=input, env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert "Traceback" not in result.output or "--traceback" in words
        return result

    return invoke


@pytest.fixture
def start():
    """Starts the command as a process, which does not outlive the test."""
    with ExitStack() as stack:

        def start(*words, **streams):
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            process = stack.enter_context(
                subprocess.Popen([*COMMAND, *words], text=True, **pipes | streams)
            )
            stack.callback(process.kill)
            return process

        yield start


class Terminal:
    def __init__(self, keyboard, process):
        self._keyboard, self.process, self._unread = keyboard, process, b""

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def until(self, text):
        """What was shown, up to and including this text."""
        deadline = time.monotonic() + PATIENCE
        while text.encode() not in self._unread:
            assert time.monotonic() < deadline, self._unread
            if select.select([self._keyboard], [], [], 0.1)[0]:
                self._unread += os.read(self._keyboard, 65536)
            else:
                assert self.process.poll() is None, self._unread
        shown, _, self._unread = self._unread.partition(text.encode())
        return shown.decode() + text


@pytest.fixture
def in_terminal(start):
    pty = pytest.importorskip("pty")
    keyboard, screen = pty.openpty()

    def in_terminal(*words):
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], screen)
        return Terminal(keyboard, start(*words, **streams))

    yield in_terminal
    os.close(keyboard)
    os.close(screen)
