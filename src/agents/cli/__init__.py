"""The `agents` command. Nothing here is for programs to import."""

import signal

from agents.cli.app import app


def main() -> None:
    try:
        app(prog_name="agents")
    finally:
        # Python now waits for any sync tool that is still running. Ctrl-C ends that quietly.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
