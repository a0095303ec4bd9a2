"""Starts the `agents` command. It is outside that package, which another one may have replaced."""

import importlib.util
import os

_MEND = """\
To mend it, with CLONE as the path to your clone of handoff-agents:

    pip uninstall --yes openai-agents handoff-agents
    pip install CLONE CLONE/packaging/openai-agents

The second is an empty openai-agents, which stops add-ons from bringing the real one back."""


def main() -> None:
    if problem := _damage():
        raise SystemExit(f"{problem}\n{_MEND}")
    from agents.cli import main as run_command

    run_command()


def _damage() -> str | None:
    spec = importlib.util.find_spec("agents")
    if spec is None or spec.origin is None:
        return "Files of handoff-agents are missing, as they are after openai-agents is removed."
    # Every release of openai-agents has this file, and handoff-agents does not.
    if os.path.exists(os.path.join(os.path.dirname(spec.origin), "version.py")):
        return "openai-agents is installed beside handoff-agents, and both import as `agents`."
    return None
