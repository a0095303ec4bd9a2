"""`agents staff`: take a conversation over from the agents, and give it back."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Annotated, Any

import typer

from agents.cli import options, terminal
from agents.cli.deciding import By, user_name
from agents.cli.storage import open_store
from agents.cli.target import Setup, load, load_if_named
from agents.cli.workspace import open_existing
from agents.conversation import Conversation
from agents.exceptions import NotWithHumanError, UserError


def queue(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A Human's name. If left out, all of them.")
    ] = None,
    tenant: options.OfTenant = None,
    limit: options.Limit = 20,
    offset: options.Offset = 0,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """List the conversations that wait for a person, the oldest first."""

    async def show() -> None:
        async with open_store(store, must_exist=True) as opened:
            found = await opened.queue(name, tenant=tenant, limit=limit + 1, offset=offset)
        rows = [
            [
                (info.id, "bold"),
                (info.queue or "", ""),
                (info.owner or "", ""),
                (terminal.local_time(info.queued_at or info.updated_at), "dim"),
                (terminal.brief(info.reason or info.title), ""),
            ]
            for info in found[:limit]
        ]
        if as_json:
            terminal.result_json([asdict(info) for info in found[:limit]])
        elif rows:
            terminal.table(["ID", "QUEUE", "OWNER", "SINCE", "REASON"], rows)
        else:
            terminal.note(("Nobody is waiting.", "dim"))
        if len(found) > limit:
            terminal.note((f"There are more: --offset {offset + limit}", "dim"))

    asyncio.run(show())


def take(
    id: options.ConversationId,
    force: Annotated[bool, options.flag("--force", help="Take it from whoever has it.")] = False,
    by: By = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Have a conversation to yourself until you hand it back. A run under way is cancelled."""
    _act(lambda chat: chat.take(_name(by), force=force), f"You have {id}.", id, store, as_json)


def post(
    id: options.ConversationId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What you say.")],
    private: Annotated[
        bool, options.flag("--private", help="A note for staff. No user or model sees it.")
    ] = False,
    by: By = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Write to the user, which takes the conversation, or leave a note."""
    done = "Noted." if private else f"Posted. You have {id} until you hand it back."
    _act(lambda chat: chat.post(text, by=_name(by), private=private), done, id, store, as_json)


def hand_back(
    id: options.ConversationId,
    note: Annotated[
        str, typer.Option(metavar="TEXT", help="For the model. The user does not see it.")
    ] = "",
    to: Annotated[
        str | None, typer.Option(metavar="AGENT", help="In place of the one that had it.")
    ] = None,
    team: Annotated[str | None, typer.Option(metavar="TARGET", help="Needed for --to.")] = None,
    by: By = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    context: options.Context = None,
    config: options.Config = None,
) -> None:
    """Give a conversation back to the agents, who speak at its next message or resume."""
    if to is not None and team is None:
        raise UserError("--to needs the agents. Add --team TARGET.")

    async def give(chat: Conversation[Any]) -> None:
        await chat.hand_back(note=note, to=to, by=_name(by))

    setup = load_if_named(team, "--team", None, context, config)
    _act(give, f"Handed back {id}.", id, store, as_json, setup)


def transfer(
    id: options.ConversationId,
    to: Annotated[str, typer.Argument(metavar="AGENT", help="The name of an agent or a Human.")],
    team: Annotated[str, typer.Option(metavar="TARGET", help="The team that has that agent.")],
    by: By = None,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
    context: options.Context = None,
    config: options.Config = None,
) -> None:
    """Hand a conversation to an agent or a queue. No model is asked."""

    async def move(chat: Conversation[Any]) -> None:
        try:  # This way first, as it leaves alone one that someone else has taken.
            await chat.hand_back(to=to, by=_name(by))
        except NotWithHumanError:
            await chat.transfer(to, by=_name(by))

    _act(move, f"{id} is with {to}.", id, store, as_json, load(team, None, context, config))


def _name(given: str | None) -> str:
    if not (name := given or user_name()):
        raise UserError("Your login has no name. Say who you are, with --by NAME.")
    return name


def _act(
    act: Callable[[Conversation[Any]], Awaitable[None]],
    done: str,
    id: str,
    location: str,
    as_json: bool,
    setup: Setup | None = None,
) -> None:
    async def open_and_act() -> None:
        async with open_existing(id, location, setup) as chat:
            await act(chat)
            if as_json and (info := await chat.info()):
                terminal.result_json(asdict(info))
        terminal.note(done)

    asyncio.run(open_and_act())
