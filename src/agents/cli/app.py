"""The list of commands, and the options that come before any of them."""

from __future__ import annotations

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from agents.cli import (
    approvals,
    checks,
    conversations,
    deferred,
    evals,
    feedback,
    options,
    servers,
    staff,
    starting,
    terminal,
    upkeep,
)
from agents.cli.chat import chat
from agents.cli.environment import load_env_file
from agents.cli.failures import explaining
from agents.cli.run import run

app = typer.Typer(
    help="Run, inspect, evaluate and serve teams of agents.\n\n"
    "A TARGET is file.py:agent, module:agent or a team file. To begin, try: agents demo",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"handoff-agents {version('handoff-agents')}")
        raise typer.Exit


@app.callback()
def _prepare(
    context: typer.Context,
    env_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read variables from here, not from .env.")
    ] = None,
    traceback: Annotated[
        bool, options.flag("--traceback", help="Show the whole traceback of an error.")
    ] = False,
    _version: Annotated[
        bool,
        options.flag("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    terminal.shows_tracebacks = traceback
    # This runs before the command's own options are read, so the file can set their variables.
    explaining(load_env_file)(env_file)


def _add(panel: str, name: str, function: Callable[..., None]) -> None:
    app.command(name, rich_help_panel=panel)(explaining(function))


def _add_group(panel: str, name: str, help: str, **functions: Callable[..., None]) -> None:
    group = typer.Typer(help=help, no_args_is_help=True)
    for command, function in functions.items():
        group.command(command.replace("_", "-"))(explaining(function))
    app.add_typer(group, name=name, rich_help_panel=panel)


app.command(
    rich_help_panel="Start",
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)(explaining(starting.demo))
_add("Start", "new", starting.new)
_add("Talk", "run", run)
_add("Talk", "chat", chat)
_add("Talk", "studio", servers.studio)
_add("Test", "check", checks.check)
_add("Test", "graph", checks.graph)
_add("Test", "check-model", checks.check_model)
_add_group(
    "Test",
    "eval",
    "Score a team on a file of cases, and compare reports.",
    suite=evals.suite,
    routing=evals.routing,
    compare=evals.compare,
)
_add("Operate", "serve", servers.serve)
_add("Operate", "worker", servers.worker)
_add_group(
    "Operate",
    "conversations",
    "List, show, cancel, export and delete stored conversations, and make tests of them.",
    list=conversations.list_conversations,
    show=conversations.show,
    messages=conversations.messages,
    feedback=feedback.list_feedback,
    save_case=feedback.save_case,
    set_owner=conversations.set_owner,
    cancel=conversations.cancel,
    export=conversations.export,
    delete=conversations.delete,
)
_add_group(
    "Operate",
    "approvals",
    "List, approve and reject the calls that wait.",
    list=approvals.list_approvals,
    approve=approvals.approve,
    reject=approvals.reject,
)
_add_group(
    "Operate",
    "deferred",
    "List the calls that wait for a result or an answer, and give it.",
    list=deferred.list_deferred,
    complete=deferred.complete,
    answer=deferred.answer,
)
_add_group(
    "Operate",
    "staff",
    "Take conversations over from the agents, write in them, and hand them back.",
    queue=staff.queue,
    take=staff.take,
    post=staff.post,
    hand_back=staff.hand_back,
    transfer=staff.transfer,
)
_add_group(
    "Operate",
    "store",
    "Erase an owner, prune old conversations, and change keys.",
    erase=upkeep.erase,
    prune=upkeep.prune,
    rotate=upkeep.rotate,
)
