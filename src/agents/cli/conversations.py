"""`agents conversations`: what a store holds. None of it needs the team's code."""

from __future__ import annotations

import asyncio
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from agents._core.files import write_whole
from agents.cli import options, terminal
from agents.cli.prompts import choose
from agents.cli.storage import WAIT_SECONDS, open_store, require, without_team
from agents.cli.trace import show_trace
from agents.exceptions import UserError
from agents.stores.summary import Status

_COLOURS = {"idle": "", "paused": "yellow", "running": "cyan"}


def list_conversations(
    status: Annotated[Status | None, typer.Option(help="Only those in this state.")] = None,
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
            found = await opened.conversations(status, search, limit + 1, offset)
        page = found[:limit]
        if as_json:
            terminal.result_json([asdict(info) for info in page])
        elif page:
            rows = [
                [
                    (info.id, "bold"),
                    (info.status, _COLOURS[info.status]),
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
            await require(opened, id)
            await show_trace(opened, id, last=last, is_full=full)

    asyncio.run(draw())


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
            log = await (await without_team(opened, id)).export()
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
                await require(opened, id)
            for id in dict.fromkeys(ids):
                await opened.delete(id, WAIT_SECONDS)
                terminal.note(f"Deleted {id}.")

    asyncio.run(remove())
