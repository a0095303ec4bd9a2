"""What a front end's request does, and what comes of it, whatever its protocol.

Of the history that a client sends, only a new last message reaches the agents. The rest is read
to find what that client has yet to be shown.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request

from agents._core.failure import public_message_for
from agents._core.util import Json
from agents.conversation import Conversation, Event, HostedRun
from agents.exceptions import (
    MessageIdReusedError,
    RunCancelledError,
    UnresolvedToolCallError,
    UserError,
)
from agents.server import shapes
from agents.server.feed import Feed
from agents.server.ui.turns import LOGGED, Content, Turn, Turns, Waits
from agents.serving.callers import IS_STAFF
from agents.serving.lifespan import detach
from agents.serving.refusal import Refusal, refusal_for
from agents.serving.service import Decision, Service

_LOOK_BACK = 100
_PARTS: TypeAdapter[list[shapes.Text | shapes.Image]] = TypeAdapter(shapes.Parts)


@dataclass
class Asked:
    """With nothing set, it asks only to be shown the latest turn."""

    message_id: str | None = None
    message: Content = ""
    replaces_reply: bool = False
    """If the log has a message with this id, answer this one in its place."""

    decisions: list[Decision] = field(default_factory=list)
    answers: dict[str, Any] = field(default_factory=dict)
    abandoned: list[str] = field(default_factory=list)
    """The ids of calls for which the caller will give no decision or answer."""

    shown: list[str] = field(default_factory=list)
    """The texts that the client has of the last reply."""

    def for_agents(self) -> Any:
        content = self.message
        return content if isinstance(content, str) else [{"role": "user", "content": content}]


@dataclass(frozen=True)
class Ending:
    status: str
    """`idle`, `paused`, `with_human`, `cancelled` or `failed`."""

    agent: str | None
    waits: Waits
    error: Refusal | None = None


def content_of(parts: list[Json]) -> Content:
    """Check a user's message, given as `input_text` and `input_image` parts."""
    parts = [part for part in parts if part["type"] != "input_text" or part["text"].strip()]
    try:
        _PARTS.validate_python(parts)
    except ValidationError:
        problem = "messages: The user's message must have text, or images as data: URLs, only."
        raise Refusal(400, "invalid_request", problem) from None
    if all(part["type"] == "input_text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return parts


@asynccontextmanager
async def replying(
    service: Service, request: Request, id: str, asked: Asked
) -> AsyncIterator[Reply]:
    """Do what was asked, and wait until its turn is in the log."""
    await service.permit(request, "read", id)
    if asked.message_id is not None or asked.answers or asked.abandoned:
        await service.permit(request, "send", id)
    if asked.decisions:
        await service.permit(request, "decide", id)
    reply = Reply(service, request, await service.conversation(request, id), asked)
    # A decision must not be left without its run because the caller has gone.
    await asyncio.shield(detach(request.scope, reply._start()))
    async with aclosing(reply._coming):
        await reply._begin()
        yield reply


class Reply:
    turn: Turn
    """As far as `events` has been read."""

    missed: list[Event]
    """Messages that came while this client was not listening."""

    def __init__(
        self, service: Service, request: Request, chat: Conversation[Any], asked: Asked
    ) -> None:
        self._service, self._request, self._chat, self._asked = service, request, chat, asked
        self._is_staff: bool = request.scope[IS_STAFF]
        self._turns = Turns(is_staff=self._is_staff)
        self._run: HostedRun | None = None
        self.is_new = False
        """It is the reply to a new message, or takes the place of the last reply."""

    async def events(self) -> AsyncGenerator[Event, None]:
        """The rest of the turn. Each message comes after `text` events that add up to it."""
        draft = ""
        async for event in self._coming:
            is_latest = self._turns.all[-1] is self.turn
            if is_latest and event.type == "message" and event.data["role"] != "user":
                for each in _completing(event, draft):
                    yield each
            is_shown = self._turns.add(event)
            if self._turns.all[-1] is not self.turn:
                break
            if is_shown:
                yield event
            if event.type in ("text", "restart", "message"):
                draft = draft + event.data["delta"] if event.type == "text" else ""

    async def ending(self) -> Ending:
        """Ask once `events` has ended."""
        error, turn = await self._error(), self.turn
        info = await self._chat.info() if turn is self._turns.all[-1] else None
        code = turn.error_code if turn.status in ("failed", "blocked") else None
        if info and info.in_doubt and turn.status == "running":
            code = UnresolvedToolCallError.code
        if code and not error:
            error = Refusal(500, code, public_message_for(code))
        waits = (await self.waits()).in_turn(turn)
        if error and error.code != RunCancelledError.code:
            return Ending("failed", turn.agent, waits, error)
        if info and info.status == "with_human":
            return Ending(info.status, turn.agent, waits)
        if error or turn.status == "cancelled":
            return Ending("cancelled", turn.agent, waits)
        return Ending("paused" if info and info.status == "paused" else "idle", turn.agent, waits)

    async def waits(self) -> Waits:
        return await Waits.of(self._chat, is_staff=self._is_staff)

    async def history(self) -> list[Turn]:
        """Every turn, with this one as far as `events` has been read."""
        turns = self._turns
        if not self._has_history:
            await (turns := Turns(is_staff=self._is_staff)).read(self._chat)
        return [self.turn if turn.id == self.turn.id else turn for turn in turns.all]

    async def _start(self) -> None:
        asked, chat, id = self._asked, self._chat, self._asked.message_id
        # First, or a run for the same message could begin unseen between the two readings.
        known, cursor = None, await chat.cursor()
        if id is not None and not id.startswith(LOGGED):
            self._service.check_name(id)
            known = await chat.run(id)
            self.is_new = known is None
        if self.is_new and any(decision.approved for decision in asked.decisions):
            raise Refusal(400, "invalid_request", "Send the approval first, and then the message.")
        if not (self.is_new or await chat.info()):
            raise Refusal(404, "not_found", "There is no such conversation.")
        self._has_history = not self.is_new
        after = await self._turns.read(chat) if self._has_history else cursor
        feed = Feed(self._service.host, chat, after)
        if asked.decisions or asked.answers or asked.abandoned:
            await self._settle()
        if self.is_new:
            running, message = await self._running(), asked.for_agents()
            self._keep(self._service.send(running, message, stream=True, message_id=id))
        elif not self._run and id and (turn := self._turns.named(id)):
            await self._repeat(turn, is_masked=bool(known and known.is_redacted))
        elif not (self._run or known) and id:
            raise Refusal(400, "invalid_request", f"A new message's id cannot begin with {LOGGED}.")
        if self._run:
            feed.include(self._run)
        self._coming = feed.events(self._goes_on)

    async def _repeat(self, turn: Turn, *, is_masked: bool) -> None:
        """A message has come that the log has already."""
        asked, host = self._asked, self._service.host
        is_latest = turn is self._turns.all[-1]
        are_texts = isinstance(asked.message, str) and isinstance(turn.message, str)
        is_edited = are_texts and not is_masked and asked.message != turn.message
        if is_latest and turn.status == "failed" and not is_edited:
            self._keep(host.resume(await self._running(), stream=True))
        elif asked.replaces_reply:
            if host.fleet or not is_latest:
                raise _cannot_regenerate()
            self.is_new = True
            self._keep(host.regenerate(await self._running(), asked.for_agents(), stream=True))
        elif is_edited:
            raise MessageIdReusedError("That id is another message's.")

    async def _settle(self) -> None:
        """What the log has already is passed over, so that a request can be repeated."""
        asked, chat, service, request = self._asked, self._chat, self._service, self._request
        waits, info, running = await self.waits(), await chat.info(), await self._running()
        made = {(e.data["call_id"], e.data["approved"]) for e in self._turns.events("decision")}
        closed = {e.data["call_id"] for e in self._turns.events("question")} - waits.call_ids
        decisions = [each for each in asked.decisions if (each.call_id, each.approved) not in made]
        if refused := [call for call in waits.approvals if call.call_id in asked.abandoned]:
            await service.permit(request, "decide", chat.id)
            decisions += [Decision(call.call_id, approved=False) for call in refused]
        has_settled, by = False, await service.name_for_record(request, None)
        try:
            for decision in decisions:
                await service.decide(request, chat.id, decision)
                has_settled = True
            for call_id in [id for id in asked.answers if id not in closed]:
                await running.answer(call_id, asked.answers[call_id], by=by)
                has_settled = True
        finally:
            if has_settled and info and not self.is_new:
                self._keep(service.host.resume(running, stream=True, asked_at=info.record_count))
        if not (has_settled or self.is_new):
            await _give_up(running, waits.call_ids & {*asked.abandoned})

    async def _running(self) -> Conversation[Any]:
        # These protocols cannot say "queued", so the stream waits for the turn.
        return await self._service.for_running(self._request, self._chat.id, wait=True)

    def _keep(self, run: HostedRun) -> None:
        """The server waits for it at shutdown, even if the caller has gone."""
        self._run = run
        self._outcome = detach(self._request.scope, self._error_of(run))

    async def _error_of(self, run: HostedRun) -> Refusal | None:
        try:
            await run.result()
        except Exception as error:
            is_regenerating = self.is_new and self._has_history
            if is_regenerating and isinstance(error, UserError) and not error.run_data:
                return _cannot_regenerate()
            return refusal_for(error, for_staff=self._is_staff)
        return None

    async def _error(self) -> Refusal | None:
        return await asyncio.shield(self._outcome) if self._run else None

    async def _goes_on(self) -> bool:
        if self._run:
            return not self._run.task.done()
        if self._service.host.runs(self._chat.id):
            return True
        info = await self._chat.info()
        return bool(info and (info.has_writer or (info.status == "running" and not info.in_doubt)))

    async def _begin(self) -> None:
        id = self._asked.message_id or ""
        if self.is_new:
            earlier = await self._await_message(id)
        self.turn = self._turns.named(id) or self._turns.all[-1]
        if not self.is_new:
            # A repeated message is owed what its first request was: the rest of the turn before.
            turns = self._turns.all
            earlier = turns[max(turns.index(self.turn) - 1, 0)].events if id else self.turn.events
        shown = Counter(self._asked.shown)
        self.missed = []
        for event in (each for each in earlier if each.type == "message"):
            shown[event.data["content"]] -= 1
            self.missed += [event] if shown[event.data["content"]] < 0 else []

    async def _await_message(self, id: str) -> list[Event]:
        """Read on until it has been accepted, and give what came since the message before it."""
        async for event in self._coming:
            self._turns.add(event)
            if event.data.get("role") == "user" and self._turns.all[-1].id == id:
                before = await self._chat.transcript(_LOOK_BACK, event.id, for_staff=False)
                asks = [n for n, each in enumerate(before) if each.data.get("role") == "user"]
                return before[asks[-1] + 1 :] if asks else before
        if error := await self._error():
            raise error
        return []


async def _give_up(chat: Conversation[Any], call_ids: set[str]) -> None:
    """Stop the run that waits for these. The calls of other messages go on waiting."""
    if not (call_ids and (latest := await chat.run())):
        return
    own = call_ids & {call.call_id for call in latest.deferred}
    for call_id in call_ids - own:
        await chat.withdraw(call_id)
    if own:
        await chat.cancel(run_id=latest.id)


def _cannot_regenerate() -> Refusal:
    problem = "That message cannot be answered again or edited. Send a new one."
    return Refusal(409, "cannot_regenerate", problem)


def _completing(message: Event, draft: str) -> Iterator[Event]:
    text: str = message.data["content"]
    if not text.startswith(draft):
        yield replace(message, type="restart", data={}, id=None)
        draft = ""
    if rest := text[len(draft) :]:
        yield replace(message, type="text", data={"delta": rest}, id=None)
