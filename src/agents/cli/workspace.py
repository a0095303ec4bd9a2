"""A team with its store open, and the commands that would carry its conversations on."""

from __future__ import annotations

import shlex
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from agents.cli import terminal
from agents.cli.storage import IN_MEMORY, WAIT_SECONDS, existing, open_store, store_words
from agents.cli.target import Setup, json_object
from agents.conversation import Conversation
from agents.stores import DeferredCall, PendingApproval, Store


@dataclass(frozen=True)
class Whose:
    """What `--owner`, `--tenant` and `--metadata` say."""

    owner: str | None = None
    tenant: str | None = None
    metadata: str | None = None

    @property
    def words(self) -> list[str]:
        given = {"owner": self.owner, "tenant": self.tenant}
        return [f"--{name}={value}" for name, value in given.items() if value]


ANYONES = Whose()


@dataclass(frozen=True)
class Workspace:
    """A team that is ready to talk, and its store."""

    setup: Setup
    store: Store
    location: str
    whose: Whose

    @property
    def keeps_anything(self) -> bool:
        return self.location != IN_MEMORY

    async def conversation(self, id: str | None, **options: Any) -> Conversation[Any]:
        setup, whose = self.setup, self.whose
        return Conversation(
            setup.agent,
            uuid.uuid4().hex[:12] if id is None else id,
            store=self.store,
            owner=whose.owner,
            tenant=whose.tenant,
            metadata=None if whose.metadata is None else json_object(whose.metadata, "--metadata"),
            context=await setup.context(),
            run_config=setup.config,
            max_turns=setup.max_turns,
            wait=WAIT_SECONDS,
            **options,
        )

    async def existing(self, id: str) -> Conversation[Any]:
        await existing(self.store, id)
        return await self.conversation(id)

    def command(self, name: str, id: str, *more: str) -> str:
        words = [*self.setup.words, *store_words(self.location), *self.whose.words, "-c", id, *more]
        return shlex.join(["agents", name, *words])

    def decision(self, verb: str, call: PendingApproval | DeferredCall, *more: str) -> str:
        group = "approvals" if isinstance(call, PendingApproval) else "deferred"
        words = [call.conversation_id, call.call_id, *more]
        options = [*store_words(self.location), "--resume", *self.setup.words]
        looks_like_option = any(word.startswith("-") for word in words)
        words = [*options, "--", *words] if looks_like_option else [*words, *options]
        return shlex.join(["agents", group, verb, *words])

    def advise(self, sentence: str, *commands: str) -> None:
        if self.keeps_anything:
            terminal.note((sentence, "dim"), *(f"\n  {command}" for command in commands))


@asynccontextmanager
async def open_workspace(
    setup: Setup, location: str, whose: Whose = ANYONES, **how: bool
) -> AsyncIterator[Workspace]:
    """The keywords are those of `open_store`."""
    async with open_store(location, **how) as store:
        await store.conversations(limit=0)  # A bad store fails now, not at the first message.
        async with setup.connected():
            yield Workspace(setup, store, location, whose)


@asynccontextmanager
async def open_existing(
    id: str, location: str, setup: Setup | None = None
) -> AsyncIterator[Conversation[Any]]:
    """A stored conversation, with its agents if the command was given them."""
    if setup:
        async with open_workspace(setup, location, must_exist=True) as workspace:
            yield await workspace.existing(id)
    else:
        async with open_store(location, must_exist=True) as store:
            yield await existing(store, id)
