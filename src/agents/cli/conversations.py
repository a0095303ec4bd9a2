"""`agents conversations`: what a store holds. None of it needs the team's code."""

from __future__ import annotations

import asyncio
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from agents._core.files import write_whole
from agents.cli import options, terminal
from agents.cli.calls import calls_in_doubt, show_doubt
from agents.cli.prompts import choose
from agents.cli.storage import WAIT_SECONDS, existing, open_store
from agents.cli.target import load_if_named
from agents.cli.trace import show_trace
from agents.cli.workspace import open_workspace
from agents.conversation import Conversation
from agents.exceptions import UserError
from agents.stores.base import MAX_SECONDS
from agents.stores.summary import ConversationInfo, Status

_COLOURS = {"idle": "", "paused": "yellow", "running": "cyan", "failed": "red", "cancelled": "dim"}


def list_conversations(
    status: Annotated[Status | None, typer.Option(help="Only those in this state.")] = None,
    in_doubt: Annotated[
        bool, options.flag("--in-doubt", help="Only those with a call that was cut off.")
    ] = False,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Text in the id or the title.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many.")] = 20,
    offset: Annotated[int, typer.Option(min=0, metavar="N", help="How many to skip.")] = 0,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """List conversations, the last written first."""

    async def show() -> None:
        async with open_store(store, must_exist=True) as opened:
            found = await opened.conversations(status, search, limit + 1, offset, in_doubt=in_doubt)
        page = found[:limit]
        if as_json:
            terminal.result_json([asdict(info) for info in page])
        elif page:
            rows = [
                [
                    (info.id, "bold"),
                    _standing(info),
                    (info.agent, ""),
                    (terminal.local_time(info.updated_at), "dim"),
                    (terminal.brief(info.title), ""),
                ]
                for info in page
            ]
            terminal.table(["ID", "STATUS", "AGENT", "UPDATED", "TITLE"], rows)
        else:
            terminal.note(("No conversations were found.", "dim"))
        if len(found) > limit:
            terminal.note((f"There are more: --offset {offset + limit}", "dim"))

    asyncio.run(show())


def _standing(info: ConversationInfo) -> tuple[str, str]:
    if info.in_doubt:
        return f"{info.status} (in doubt)", "bold yellow"
    why = "" if info.error_code in (None, info.status) else f" ({info.error_code})"
    return info.status + why, _COLOURS[info.status]


def show(
    id: options.ConversationId,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the last N turns.")
    ] = None,
    full: Annotated[bool, options.flag("--full", help="Cut no text short.")] = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Show a conversation as a tree of model calls, tools, guardrails and handoffs."""

    async def draw() -> None:
        async with open_store(store, must_exist=True) as opened:
            await existing(opened, id)
            await show_trace(opened, id, last=last, is_full=full)

    asyncio.run(draw())


def cancel(
    id: options.ConversationId,
    grace: Annotated[
        int,
        typer.Option(
            min=0, max=MAX_SECONDS, metavar="SECONDS", help="For a tool that has begun to finish."
        ),
    ] = 30,
    team: Annotated[
        str | None, typer.Option(metavar="TARGET", help="Needed only to roll back a transaction.")
    ] = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    context: options.Context = None,
    config: options.Config = None,
) -> None:
    """Stop a conversation's run, in whichever process, and withdraw the calls that wait."""
    setup = load_if_named(team, "--team", None, context, config)

    async def stop(chat: Conversation[Any]) -> None:
        was_stopped, doubted = await chat.cancel(grace=grace), await calls_in_doubt(chat)
        if as_json:
            outcome = {"cancelled": was_stopped, "in_doubt": bool(doubted)}
            terminal.result_json({"conversation_id": id, **outcome})
        terminal.note(f"Cancelled {id}." if was_stopped else f"{id} has no run to cancel.")
        for call in doubted:
            show_doubt(call)
        if doubted:
            terminal.note(("Settle it with --resolve on `agents run`, or in `agents chat`.", "dim"))

    async def open_and_stop() -> None:
        if setup:
            async with open_workspace(setup, store, must_exist=True) as workspace:
                await existing(workspace.store, id)
                return await stop(await workspace.conversation(id))
        async with open_store(store, must_exist=True) as opened:
            chat = await existing(opened, id)
            try:
                return await stop(chat)
            except UserError:  # The id and the grace have been checked.
                raise UserError(
                    "It has a transaction to roll back, which needs the agents. Add --team TARGET."
                ) from None

    asyncio.run(open_and_stop())


def export(
    id: options.ConversationId,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a new file that only you can read.")
    ] = None,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Print the whole log as JSON, with instructions and any blocked text."""
    if save and save.exists():
        raise UserError(f"{save} is there already. Name another file.")

    async def dump() -> None:
        async with open_store(store, must_exist=True) as opened:
            log = await (await existing(opened, id)).export()
        if save:
            write_whole(save, f"{json.dumps(log, indent=2)}\n".encode())
        else:
            terminal.result_json(log)

    asyncio.run(dump())


def delete(
    ids: Annotated[list[str], typer.Argument(metavar="ID", help="One or more.")],
    yes: Annotated[bool, options.flag("--yes", "-y", help="Do not ask first.")] = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Remove conversations for good."""
    if not (yes or sys.stdin.isatty()):
        raise UserError("Deleting cannot be undone, and there is nobody to ask. Add --yes.")
    if not yes and choose(f"Delete {terminal.safe(', '.join(ids))}?", "yes", "no") == "no":
        raise typer.Abort

    async def remove() -> None:
        async with open_store(store, must_exist=True) as opened:
            for id in ids:
                await existing(opened, id)
            for id in dict.fromkeys(ids):
                await opened.delete(id, WAIT_SECONDS)
                terminal.note(f"Deleted {id}.")

    asyncio.run(remove())
