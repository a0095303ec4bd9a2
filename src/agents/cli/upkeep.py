"""`agents store`: erase an owner, prune by age, and change keys."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Annotated

import typer

from agents.cli import options, terminal
from agents.cli.prompts import confirm_deleting
from agents.cli.storage import KEYS_VARIABLE, WAIT_SECONDS, open_store, store_keys
from agents.exceptions import UserError
from agents.stores import PostgresStore, SQLiteStore, Store


def erase(
    owner: Annotated[str, typer.Argument(metavar="OWNER", help="Whose conversations.")],
    tenant: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Their tenant. Without it, only those that have none."),
    ] = None,
    yes: options.Yes = False,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Remove all of an owner's conversations for good."""
    confirm_deleting(f"all of {owner}'s conversations" + (f" in {tenant}" if tenant else ""), yes)

    async def remove(opened: Store) -> int:
        count = await opened.erase(owner=owner, tenant=tenant, wait=WAIT_SECONDS)
        if tenant is None and await opened.conversations(owner=owner, limit=1):
            kept = f"A tenant also has an owner called {owner}. To erase that one, add --tenant."
            terminal.note((kept, "yellow"))
        return count

    asyncio.run(_remove(remove, store, as_json))


def prune(
    older_than: Annotated[
        int, typer.Option(min=0, max=36_500, metavar="DAYS", help="Since it was last written.")
    ],
    yes: options.Yes = False,
    as_json: options.AsJson = False,
    store: options.StoreLocation = options.DEFAULT_STORE,
) -> None:
    """Remove old conversations for good, except those in which something waits."""
    confirm_deleting(f"the conversations last written over {older_than} days ago", yes)
    age = timedelta(days=older_than)
    asyncio.run(_remove(lambda opened: opened.prune(older_than=age), store, as_json))


def rotate(store: options.StoreLocation = options.DEFAULT_STORE) -> None:
    """Encrypt all that the store holds with the first key in AGENTS_STORE_KEYS."""
    if not store_keys():
        raise UserError(f"Set {KEYS_VARIABLE} to the keys, with the one to encrypt with first.")

    async def encrypt() -> None:
        async with open_store(store, must_exist=True) as opened:
            if not isinstance(opened, SQLiteStore | PostgresStore):
                raise UserError("A store in memory keeps nothing to encrypt.")
            await opened.rotate()
        terminal.note("All of it is under the first key. Only older backups need the others.")

    asyncio.run(encrypt())


async def _remove(remove: Callable[[Store], Awaitable[int]], location: str, as_json: bool) -> None:
    async with open_store(location, must_exist=True) as store:
        count = await remove(store)
    if as_json:
        terminal.result_json({"removed": count})
    terminal.note(f"Removed {count:,} conversation{'s' * (count != 1)}.")
