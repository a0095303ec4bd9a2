"""A conversation's stored events, joined with what its runs in this process say as they go."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from agents._core.util import cancel_and_wait
from agents.conversation import Conversation, Event, Host, HostedRun
from agents.stores import ConversationInfo

_POLL_SECONDS = 0.2
ITEMS = ("message", "tool_call", "tool_result", "handoff")


class Feed:
    """Gives each stored event once, and between them the text of the message being written.

    The stored `message` replaces that text. If none is to come, a `restart` discards it.
    """

    def __init__(self, host: Host, chat: Conversation[Any], after: str | None) -> None:
        self._host, self._chat, self._after = host, chat, after
        self._since = datetime.now(UTC)
        self._info: ConversationInfo | None = None
        self._listeners: dict[HostedRun, asyncio.Task[None] | None] = {}
        self._changed, self._is_behind = asyncio.Event(), True
        self._reports: list[Event] = []
        """Progress and nested events that have yet to be given."""

        self._draft, self._author = "", ""
        self._given, self._given_author = "", ""
        self._stored: list[str] = []
        """The latest messages in the log. A run's text can reach us after its record has."""

        self._is_running = True

    def include(self, run: HostedRun) -> None:
        """Listen to this run, even if it has ended by the time that `events` is read."""
        if not self._host.fleet:  # A fleet's runs only repeat the log.
            self._listeners.setdefault(run, None)

    async def events(self, goes_on: Callable[[], Awaitable[bool]]) -> AsyncGenerator[Event, None]:
        """It ends when the conversation is deleted, or has been read since `goes_on` said no."""
        clock, due = asyncio.get_running_loop().time, 0.0
        try:
            while True:
                self._listen()
                self._changed.clear()
                if self._is_behind or clock() >= due:
                    self._is_behind, is_last = False, not await goes_on()
                    had, self._info = self._info, await self._chat.info()
                    if had and not (self._info and self._info.created_at == had.created_at):
                        return
                    if self._info and not (had and had.record_count == self._info.record_count):
                        async for event in self._read():
                            yield event
                    if is_last:
                        for event in self._discard():
                            yield event
                        return
                    due = clock() + _POLL_SECONDS
                if self._is_behind:
                    continue
                reports, self._reports = self._reports, []
                for event in [*reports, *self._new_text()]:
                    yield event
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(due):
                        await self._changed.wait()
        finally:
            await cancel_and_wait(*filter(None, self._listeners.values()))

    def _listen(self) -> None:
        for run in self._host.runs(self._chat.id):
            self.include(run)
        for run, task in list(self._listeners.items()):
            if task is None:
                self._listeners[run] = asyncio.create_task(self._hear(run))
            elif task.done():
                del self._listeners[run]

    async def _hear(self, run: HostedRun) -> None:
        has_text = False
        async for update in run.updates():
            if update.type == "text":
                self._draft = (self._draft if has_text else "") + update.data["delta"]
                self._author, has_text = update.author or "", True
            elif update.type in ("progress", "nested"):
                self._reports += [update] if update.at >= self._since else []
            else:
                self._draft, has_text, self._is_behind = "", False, True
            self._changed.set()
        self._draft, self._is_behind = "" if has_text else self._draft, True
        self._changed.set()

    async def _read(self) -> AsyncGenerator[Event, None]:
        for event in await _stored(self._chat, self._after):
            self._after, before = event.id, list[Event]()
            if _is_said(event):
                self._given, self._stored = "", [*self._stored[-3:], event.data["content"]]
            elif event.type == "tool_result":
                before = [e for e in self._reports if e.data["call_id"] == event.data["call_id"]]
                self._reports = [e for e in self._reports if e not in before]
            elif event.type == "run":
                before, self._stored, self._is_running = [*self._discard()], [], True
            elif event.type == "status":
                self._is_running = event.data["status"] == "running"
                before = [] if self._is_running else [*self._discard()]
            for each in (*before, event):
                yield each

    def _new_text(self) -> Iterator[Event]:
        draft, now = self._draft, datetime.now(UTC)
        tails = ("".join(self._stored[start:]) for start in range(len(self._stored)))
        if not draft or not self._is_running or any(tail.startswith(draft) for tail in tails):
            return
        if not draft.startswith(self._given):
            yield from self._discard()
        if self._author != self._given_author:
            self._given_author = self._author
            yield Event("agent", {"agent": self._author}, self._author, now)
        if delta := draft[len(self._given) :]:
            self._given = draft
            yield Event("text", {"delta": delta}, self._author, now)

    def _discard(self) -> Iterator[Event]:
        if self._given:
            self._given = ""
            yield Event("restart", {}, self._given_author, datetime.now(UTC))


class Cursors:
    """Gives a run's updates the ids that they have in the log."""

    def __init__(self, chat: Conversation[Any], after: str | None) -> None:
        self._chat, self._after, self._read_to = chat, after, after
        self._unmatched: list[Event] = []

    async def updates(self, run: HostedRun) -> AsyncGenerator[Event, None]:
        held, is_first = None, True
        async for update in run.updates():
            if held:
                yield await self._placed(held)
            if is_first:
                update = replace(update, id=await self._start_of(run.message_id))
            held, is_first = None, False
            placed = await self._placed(update) if update.type in ITEMS else update
            if placed.type == "message" and not placed.id:
                held = placed  # An answer is in the log only once it has been accepted.
            else:
                yield placed
        if held:
            yield await self._placed(held)

    async def _start_of(self, message_id: str | None) -> str | None:
        """Other runs may have had their turn before a message's own."""
        if message_id is None:
            return self._after
        found = await self._find(lambda e: e.type == "run" and e.data["message_id"] == message_id)
        return found or self._after

    async def _placed(self, update: Event) -> Event:
        id = await self._find(lambda e: e.type == update.type and _key(e) == _key(update))
        return replace(update, id=id)

    async def _find(self, is_it: Callable[[Event], bool]) -> str | None:
        if not any(map(is_it, self._unmatched)) and (
            new := await _stored(self._chat, self._read_to)
        ):
            self._unmatched, self._read_to = [*self._unmatched, *new], new[-1].id
        for number, event in enumerate(self._unmatched):
            if is_it(event):
                del self._unmatched[: number + 1]
                return event.id
        return None


async def _stored(chat: Conversation[Any], after: str | None) -> list[Event]:
    return [event async for event in chat.events(after, follow=False)]


def _is_said(event: Event) -> bool:
    return event.type == "message" and event.data["role"] == "assistant"


def _key(event: Event) -> object:
    return event.data.get("call_id") or event.data
