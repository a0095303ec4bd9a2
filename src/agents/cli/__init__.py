"""The `agents` command. Nothing here is for programs to import."""

from agents.cli.exit_codes import INTERRUPTED


def main() -> None:
    try:
        from agents.cli.app import app  # Here, since it is slow enough to be interrupted.

        app(prog_name="agents")
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
