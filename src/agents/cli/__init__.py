"""The `agents` command. Nothing here is for programs to import."""

import os
import signal
import threading

from agents.cli.exit_codes import INTERRUPTED

_STILL_RUNNING = b"A sync tool is still running, and may yet take effect. Ctrl-C again ends it.\n"


def main() -> None:
    try:
        from agents.cli.app import app  # Here, since it is slow enough to be interrupted.

        app(prog_name="agents")
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
    except SystemExit as exit:
        # On its way out Python waits for threads, which cannot be cancelled.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if exit.code == INTERRUPTED:
            explanation = threading.Timer(1, _explain_waiting)
            explanation.daemon = True
            explanation.start()
        raise


def _explain_waiting() -> None:
    if any(thread.name.startswith("agents-tool") for thread in threading.enumerate()):
        os.write(2, _STILL_RUNNING)
