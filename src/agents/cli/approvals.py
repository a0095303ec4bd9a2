"""`agents approvals`: decide from any process, with or without the team's code."""

from __future__ import annotations

import asyncio
import getpass
import shlex
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import typer

from agents.cli import options, terminal
from agents.cli.calls import approval_json, fields_of
from agents.cli.storage import existing, open_store, store_words
from agents.cli.target import Setup, json_object, load_if_named
from agents.cli.unattended import show_run
from agents.cli.workspace import open_workspace
from agents.conversation import Conversation
from agents.run_config import DEFAULT_MAX_TURNS

CallId = Annotated[str, typer.Argument(metavar="CALL", help="The call's id.")]
By = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Who decided, for the record. By default, your login."),
]
Always = Annotated[
    bool, options.flag("--always", help="The same for its later calls in this conversation.")
]
Resume = Annotated[
    str | None, typer.Option(metavar="TARGET", help="Then carry on, with this team.")
]


def user_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return None


def list_approvals(
    as_json: options.AsJson = False, store: options.StoreLocation = options.DEFAULT_STORE
) -> None:
    """List the calls that wait, the oldest first, with all their arguments."""

    async def show() -> None:
        async with open_store(store, must_exist=True) as opened:
            waiting = await opened.approvals()
        if as_json:
            terminal.result_json([approval_json(call) for call in waiting])
            return
        for call in waiting:
            when = f"  asked {terminal.local_time(call.requested_at)}"
            when += f", expires {terminal.local_time(call.expires_at)}" if call.expires_at else ""
            lines: list[list[terminal.Part]] = [
                [(shlex.join([call.conversation_id, call.call_id]), "bold"), (when, "dim")],
                [f"  {call.agent} calls ", (call.tool_name, "cyan")],
            ]
            for name, value in fields_of(call.arguments):
                lines.append([(f"    {name}: ", "dim"), value])
            for line in lines:
                terminal.out.print(terminal.styled(*line))
        advice = "To decide: agents approvals approve ID CALL, or reject."
        terminal.note((advice if waiting else "No call is waiting.", "dim"))

    asyncio.run(show())


def approve(
    id: options.ConversationId,
    call: CallId,
    arguments: Annotated[
        str | None, typer.Option(metavar="JSON", help="Run it with these, not the model's.")
    ] = None,
    by: By = None,
    always: Always = False,
    resume: Resume = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Let a call run: in the run under way, or when its conversation is next resumed."""
    edited = None if arguments is None else json_object(arguments, "--arguments")

    async def decide(chat: Conversation[Any]) -> str:
        await chat.approve(call, by=by or user_name(), arguments=edited, always=always)
        return f"Approved {call}."

    setup = load_if_named(resume, "--resume", model, context, config, max_turns)
    asyncio.run(_apply(decide, id, store, setup, as_json))


def reject(
    id: options.ConversationId,
    call: CallId,
    message: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What the model is told.")
    ] = None,
    by: By = None,
    always: Always = False,
    resume: Resume = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    model: options.Model = None,
    context: options.Context = None,
    config: options.Config = None,
    max_turns: options.MaxTurns = DEFAULT_MAX_TURNS,
) -> None:
    """Refuse a call."""

    async def decide(chat: Conversation[Any]) -> str:
        await chat.reject(call, by=by or user_name(), message=message, always=always)
        return f"Rejected {call}."

    setup = load_if_named(resume, "--resume", model, context, config, max_turns)
    asyncio.run(_apply(decide, id, store, setup, as_json))


async def _apply(
    decide: Callable[[Conversation[Any]], Awaitable[str]],
    id: str,
    location: str,
    setup: Setup | None,
    as_json: bool,
) -> None:
    if setup:
        async with open_workspace(setup, location, must_exist=True) as workspace:
            await existing(workspace.store, id)
            chat = await workspace.conversation(id)
            await chat.active_agent()  # The wrong team fails here, before anything is decided.
            terminal.note(await decide(chat))
            await show_run(workspace, chat, chat.resume_streamed(), as_json, is_quiet=False)
        return
    async with open_store(location, must_exist=True) as store:
        chat = await existing(store, id)
        done = await decide(chat)
        if as_json:
            waiting = [approval_json(call) for call in await chat.pending()]
            status = await chat.status()
            terminal.result_json({"conversation_id": id, "status": status, "approvals": waiting})
        info, run = await chat.info(), await chat.run()
        if (info and info.has_writer) or not (run and (run.approved or run.rejected)):
            terminal.note(done, (" The run that was under way has taken it up.", "dim"))
            return
    resuming = shlex.join(["agents", "run", "TARGET", *store_words(location), "-c", id, "--resume"])
    terminal.note(done, (" It takes effect when the conversation is resumed:\n  ", "dim"), resuming)
