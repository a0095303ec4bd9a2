"""What the commands that act for a person share: who acts, and carrying on afterwards."""

from __future__ import annotations

import getpass
import shlex
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import typer

from agents.cli import terminal
from agents.cli.calls import waits_json
from agents.cli.storage import store_words
from agents.cli.target import Setup
from agents.cli.unattended import show_run
from agents.cli.workspace import open_existing, open_workspace
from agents.conversation import Conversation

CallId = Annotated[str, typer.Argument(metavar="CALL", help="The call's id.")]
By = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Who you are, for the record. By default, your login."),
]
Resume = Annotated[
    str | None, typer.Option(metavar="TARGET", help="Then carry on, with this team.")
]


def user_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return None


async def settle(
    act: Callable[[Conversation[Any]], Awaitable[str]],
    id: str,
    location: str,
    setup: Setup | None,
    as_json: bool,
) -> None:
    """Give a call what it waits for. With a team, carry on."""
    if setup:
        async with open_workspace(setup, location, must_exist=True) as workspace:
            chat = await workspace.existing(id)
            await chat.active_agent()  # The wrong team fails here, before anything is decided.
            terminal.note(await act(chat))
            await show_run(workspace, chat, chat.resume_streamed(), as_json, is_quiet=False)
        return
    async with open_existing(id, location) as chat:
        done, info = await act(chat), await chat.info()
        if as_json:
            status = await chat.status()
            terminal.result_json({"conversation_id": id, "status": status} | await waits_json(chat))
    if info and info.has_writer:
        terminal.note(done, (" The run that was under way has taken it up.", "dim"))
    elif info and info.status == "idle":
        terminal.note(done)
    else:
        words = ["agents", "run", "TARGET", *store_words(location), "-c", id, "--resume"]
        advice = " It takes effect when the conversation is resumed:\n  "
        terminal.note(done, (advice, "dim"), shlex.join(words))
