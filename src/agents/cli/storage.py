"""The store that `--store` names."""

from __future__ import annotations

import os
from pathlib import Path

from agents.agent import Agent
from agents.cli.options import DEFAULT_STORE, STORE_VARIABLE
from agents.conversation import Conversation
from agents.exceptions import UserError
from agents.stores import MemoryStore, PostgresStore, SQLiteStore, Store

IN_MEMORY = ":memory:"
_URL_LEFT_OUT = "URL"
WAIT_SECONDS = 15
"""For another writer: long enough for a dead one's claim to lapse."""


def open_store(location: str, *, must_exist: bool = False) -> Store:
    if location == IN_MEMORY:
        return MemoryStore()
    if location == _URL_LEFT_OUT:
        raise UserError(f"Put the store's own URL in place of {_URL_LEFT_OUT}.")
    scheme, is_url, _ = location.partition("://")
    if is_url:
        if scheme not in ("postgresql", "postgres"):
            raise UserError(f"--store is a file's path or a postgresql:// URL, not {scheme}://.")
        return PostgresStore(location)
    path = Path(location).expanduser()
    if must_exist and not path.exists():
        raise UserError(
            f"There is no store at {path}. `agents run` and `agents chat` make one. "
            f"Name another with --store or {STORE_VARIABLE}."
        )
    return SQLiteStore(path)


def store_words(location: str) -> list[str]:
    """The option that finds this store again. A URL may hold a password, so it is not repeated."""
    if location == (os.environ.get(STORE_VARIABLE) or DEFAULT_STORE):
        return []
    return ["--store", _URL_LEFT_OUT if "://" in location else location]


async def require(store: Store, id: str) -> None:
    if not await store.read(id):
        raise UserError(
            f"There is no conversation {id!r} in {store!r}. `agents conversations list` shows them."
        )


async def without_team(store: Store, id: str) -> Conversation[None]:
    """A stored conversation, to read or decide on without the code of its agents."""
    await require(store, id)
    waiting = await Conversation[None](Agent("reader"), id, store=store).pending()
    stand_ins = {call.agent: Agent[None](call.agent) for call in waiting}
    return Conversation(Agent("reader"), id, store=store, aliases=stand_ins, wait=WAIT_SECONDS)
