"""`agents conversations`: what a store holds. None of it needs the team's code."""

from __future__ import annotations

import asyncio
import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from agents._core.files import write_whole
from agents.cli import options, terminal
from agents.cli.calls import calls_in_doubt, show_doubt
from agents.cli.prompts import confirm_deleting
from agents.cli.storage import WAIT_SECONDS, existing, open_store
from agents.cli.target import load_if_named
from agents.cli.trace import show_trace
from agents.cli.transcript import line_for
from agents.cli.workspace import open_existing
from agents.conversation import Conversation
from agents.exceptions import UserError
from agents.stores.base import MAX_SECONDS
from agents.stores.summary import ConversationInfo, Status

_COLOURS = {
    "idle": "",
    "paused": "yellow",
    "running": "cyan",
    "failed": "red",
    "cancelled": "dim",
    "with_human": "magenta",
}


def list_conversations(
    status: Annotated[Status | None, typer.Option(help="Only those in this state.")] = None,
    in_doubt: Annotated[
        bool, options.flag("--in-doubt", help="Only those with a call that was cut off.")
    ] = False,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Text in the id or the title.")
    ] = None,
    owner: options.OfOwner = None,
    tenant: options.OfTenant = None,
    agent: options.OfAgent = None,
    taken_by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only those that this person has taken.")
    ] = None,
    limit: options.Limit = 20,
    offset: options.Offset = 0,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """List conversations, the last written first."""

    async def show() -> None:
        async with open_store(store, must_exist=True) as opened:
            found = await opened.conversations(
                status,
                search,
                limit + 1,
                offset,
                in_doubt=in_doubt,
                owner=owner,
                tenant=tenant,
                agent=agent,
                taken_by=taken_by,
            )
        page = found[:limit]
        if as_json:
            terminal.result_json([asdict(info) for info in page])
        elif page:
            whose = [name for name in ("owner", "tenant") if any(getattr(i, name) for i in page)]
            rows = [
                [
                    (info.id, "bold"),
                    _standing(info),
                    (info.agent, ""),
                    *((getattr(info, name) or "", "") for name in whose),
                    (terminal.local_time(info.updated_at), "dim"),
                    (terminal.brief(info.title), ""),
                ]
                for info in page
            ]
            terminal.table(
                ["ID", "STATUS", "AGENT", *map(str.upper, whose), "UPDATED", "TITLE"], rows
            )
        else:
            terminal.note(("No conversations were found.", "dim"))
        if len(found) > limit:
            terminal.note((f"There are more: --offset {offset + limit}", "dim"))

    asyncio.run(show())


def _standing(info: ConversationInfo) -> tuple[str, str]:
    if info.in_doubt:
        return f"{info.status} (in doubt)", "bold yellow"
    why = "" if info.error_code in (None, info.status) else f" ({info.error_code})"
    why = f" ({info.taken_by})" if info.taken_by else why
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


def messages(
    id: options.ConversationId,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the last N entries.")
    ] = None,
    as_user: Annotated[bool, options.flag("--as-user", help="Only what the user may see.")] = False,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Show who said what, with staff's messages and notes."""

    async def read() -> None:
        async with open_existing(id, store) as chat:
            events, info = await chat.transcript(last, for_staff=not as_user), await chat.info()
        if as_json:
            terminal.result_json([asdict(event) for event in events])
            return
        for event in events:
            terminal.out.print(terminal.styled(*line_for(event)))
        if info and info.status == "with_human" and info.reason and not as_user:
            terminal.note(("Why it is with a person: ", "yellow"), info.reason)

    asyncio.run(read())


def set_owner(
    id: options.ConversationId,
    owner: Annotated[str, typer.Argument(metavar="OWNER", help="Whose it is to be.")],
    tenant: options.Tenant = None,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Give an owner to a conversation that was begun without one."""

    async def give() -> None:
        async with open_existing(id, store) as chat:
            await chat.set_owner(owner, tenant=tenant)
        terminal.note(f"{id} is {owner}'s.")

    asyncio.run(give())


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
        async with open_existing(id, store, setup) as chat:
            try:
                await stop(chat)
            except UserError:  # The id and the grace have been checked.
                if setup:
                    raise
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
    """Print the whole log as JSON, with instructions, tool calls and notes."""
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
    yes: options.Yes = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Remove conversations for good."""
    confirm_deleting(", ".join(ids), yes)

    async def remove() -> None:
        async with open_store(store, must_exist=True) as opened:
            for id in ids:
                await existing(opened, id)
            for id in dict.fromkeys(ids):
                await opened.delete(id, WAIT_SECONDS)
                terminal.note(f"Deleted {id}.")

    asyncio.run(remove())
