"""A team with its store open, and the commands that would carry its conversations on."""

from __future__ import annotations

import shlex
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from agents.cli import terminal
from agents.cli.storage import IN_MEMORY, WAIT_SECONDS, open_store, store_words
from agents.cli.target import Setup
from agents.conversation import Conversation
from agents.stores import PendingApproval, Store


@dataclass(frozen=True)
class Workspace:
    """A team that is ready to talk, and its store."""

    setup: Setup
    store: Store
    location: str

    @property
    def keeps_anything(self) -> bool:
        return self.location != IN_MEMORY

    async def conversation(self, id: str | None) -> Conversation[Any]:
        setup = self.setup
        return Conversation(
            setup.agent,
            uuid.uuid4().hex[:12] if id is None else id,
            store=self.store,
            context=await setup.context(),
            run_config=setup.config,
            max_turns=setup.max_turns,
            wait=WAIT_SECONDS,
        )

    def command(self, name: str, id: str, *more: str) -> str:
        words = [*self.setup.words, *store_words(self.location), "-c", id, *more]
        return shlex.join(["agents", name, *words])

    def decision(self, verdict: str, call: PendingApproval) -> str:
        words = [call.conversation_id, call.call_id]
        options = [*store_words(self.location), "--resume", *self.setup.words]
        looks_like_option = any(word.startswith("-") for word in words)
        words = [*options, "--", *words] if looks_like_option else [*words, *options]
        return shlex.join(["agents", "approvals", verdict, *words])

    def advise(self, sentence: str, *commands: str) -> None:
        if self.keeps_anything:
            terminal.note((sentence, "dim"), *(f"\n  {command}" for command in commands))


@asynccontextmanager
async def open_workspace(
    setup: Setup, location: str, *, must_exist: bool = False
) -> AsyncIterator[Workspace]:
    async with open_store(location, must_exist=must_exist) as store:
        await store.conversations(limit=0)  # A bad store fails now, not at the first message.
        async with setup.connected():
            yield Workspace(setup, store, location)
