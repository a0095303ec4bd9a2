"""`agents new` and `agents demo`."""

from __future__ import annotations

import json
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from agents._core.files import create_empty
from agents._core.install import UNKNOWN, install_command, requirement
from agents.cli import references, terminal
from agents.cli.exit_codes import FAILED
from agents.exceptions import UserError

_TEMPLATE = Path(__file__).with_name("template")
_EXTRAS = "encryption,postgres,server"


def new(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="It is made if need be.")],
) -> None:
    """Make a project: a team, its server, its tests and its evaluations."""
    name = re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower()).strip("-") or "team"
    files = {
        folder / source.stem.replace("dot_", "."): source.read_text(encoding="utf-8")
        for source in sorted(_TEMPLATE.glob("*.template"))
    }
    if taken := [path.name for path in files if path.exists() or path.is_symlink()]:
        raise UserError(f"{folder} already has {', '.join(taken)}. Name another folder.")
    needed = requirement(_EXTRAS)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        create_empty(folder / ".env.example")  # A copy of it, for keys, takes its mode.
        for path, text in files.items():
            filled = text.replace("$NAME", name).replace("$REQUIREMENT", json.dumps(needed))
            path.write_text(filled, encoding="utf-8")
            terminal.result(str(path))
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}.") from None
    if UNKNOWN in needed:
        terminal.note(f"In pyproject.toml, put your clone's folder in place of /{UNKNOWN}.")
    terminal.note(
        ("\nNext:", "dim"),
        f"\n  cd {shlex.quote(str(folder))}",
        f"\n  {install_command(_EXTRAS)} pytest",
        "\n  pytest",
        ("                 # needs no key", "dim"),
        "\n  cp .env.example .env",
        ("   # and choose a model in it", "dim"),
        "\n  agents chat team.py",
    )


def demo(context: typer.Context) -> None:
    """Try the support desk. It needs no key."""
    # A wheel has the example here, and an editable install leaves it in the repository.
    here = Path(__file__).parent
    folder = here / "support_desk"
    if not folder.is_dir():
        folder = here.parents[2] / "examples" / "support_desk"
    desk = references.script(folder / "__main__.py")
    data = Path(typer.get_app_dir("handoff-agents")) / "demo"
    try:
        with redirect_stdout(terminal.ResultFile()):
            desk.cli(context.args, ("agents", "demo"), data)
    except SystemExit as exit:
        if not isinstance(exit.code, str):
            raise
        terminal.note(exit.code)
        raise typer.Exit(FAILED) from None
