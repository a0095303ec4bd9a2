"""The store that `--store` names."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from agents.cli.options import DEFAULT_STORE, STORE_VARIABLE
from agents.conversation import Conversation
from agents.exceptions import UserError
from agents.stores import MemoryStore, PostgresStore, SQLiteStore, Store
from agents.stores.keys import Keys

IN_MEMORY = ":memory:"
KEYS_VARIABLE = "AGENTS_STORE_KEYS"
_URL_LEFT_OUT = "URL"
WAIT_SECONDS = 15
"""For another writer: long enough for a dead one's claim to lapse."""


def open_store(location: str, *, must_exist: bool = False, migrate: bool = True) -> Store:
    if not location.strip():
        raise UserError("The store's name is empty. If it comes from a variable, set that.")
    if location == IN_MEMORY:
        return MemoryStore()
    if location == _URL_LEFT_OUT:
        raise UserError(f"Put the store's own URL in place of {_URL_LEFT_OUT}.")
    scheme, is_url, _ = location.partition("://")
    if is_url:
        if scheme not in ("postgresql", "postgres"):
            raise UserError(f"--store is a file's path or a postgresql:// URL, not {scheme}://.")
        return PostgresStore(location, keys=store_keys(), migrate=migrate)
    path = Path(location).expanduser()
    if must_exist and not path.exists():
        raise UserError(
            f"There is no store at {path}. `agents run` and `agents chat` make one. "
            f"Name another with --store or {STORE_VARIABLE}."
        )
    return SQLiteStore(path, keys=store_keys(), migrate=migrate)


def store_keys() -> list[str] | None:
    """There is no option for them, since others can list a command line."""
    if (given := os.environ.get(KEYS_VARIABLE)) is None:
        return None
    keys = given.replace(",", " ").split()
    try:
        Keys(keys)  # An empty one is refused too: a secret that went missing must not mean plain.
    except UserError:
        raise UserError(
            f"{KEYS_VARIABLE} holds keys with commas between them, and the newest first. "
            "Make each with `openssl rand -base64 32`. To encrypt nothing, leave it unset."
        ) from None
    return keys


def store_words(location: str) -> list[str]:
    """The option that finds this store again. A URL may hold a password, so it is not repeated."""
    if location == (os.environ.get(STORE_VARIABLE) or DEFAULT_STORE):
        return []
    return ["--store", _URL_LEFT_OUT if "://" in location else location]


async def existing(store: Store, id: str) -> Conversation[Any]:
    """A stored conversation, to read, decide on or cancel without the code of its agents."""
    if await store.info(id) is None:
        raise UserError(
            f"There is no conversation {id!r} in {store!r}. `agents conversations list` shows them."
        )
    return Conversation(None, id, store=store, wait=WAIT_SECONDS)
