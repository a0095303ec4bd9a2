"""The reading half of a `Conversation`. It needs the store, and no agents."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from agents._core.numbers import check_count
from agents._core.util import Json
from agents.conversation.events import Event, RunInfo, place_of
from agents.conversation.feedback import Feedback, Rating, find_feedback, save_feedback
from agents.conversation.reader import RunReader
from agents.engine.audit import HandoffRecord, handoff_records
from agents.engine.deferral import deferred_calls
from agents.engine.records import Input, Owned
from agents.engine.state import State
from agents.engine.waits import ready_wait
from agents.exceptions import UserError, WrongOwnerError
from agents.items import as_input_items
from agents.messages import Item
from agents.stored.log import StoredLog, reading
from agents.stored.pages import records_in, runs_before, total_usage
from agents.stored.records import VERSION, stored_forms
from agents.stored.summary import approvals_of, deadlines_of, inbox_is_due
from agents.stores.summary import exact_matches, unexpired

if TYPE_CHECKING:
    from agents.items import TResponseInputItem
    from agents.stores import ConversationInfo, DeferredCall, PendingApproval, Store
    from agents.stores.summary import Status
    from agents.usage import Usage

_POLL_SECONDS = 0.2
_PAGE = 500
MAX_METADATA_CHARS = 10_000


class ConversationView:
    def __init__(self, store: Store, id: str, owned: Owned | None) -> None:
        self.id = id
        self.store = store
        self._owned = owned
        self._log = StoredLog(store, id, partial(_check_state, id, owned))

    async def info(self) -> ConversationInfo | None:
        """Its line in the store's listing, with why it failed. None if it has not begun."""
        if info := await self.store.info(self.id):
            _check_owner(self.id, self._owned, info)
        return info

    async def status(self) -> Status:
        """`"idle"`, `"running"`, `"paused"`, `"with_human"`, `"failed"` or `"cancelled"`."""
        info = await self.info()
        return info.status if info else "idle"

    async def pending(self) -> list[PendingApproval]:
        """The calls that wait for a decision, and have not expired."""
        info, listed = await self.info(), await self.store.approvals(self.id)
        is_unlisted = info and (info.status == "paused" or "fork_of" in info.metadata)
        if listed or not is_unlisted or await self.store.deferred(self.id):
            return listed
        # They have expired, or are a fork's, or were stored by a program that did not list them.
        return unexpired(approvals_of(self.id, (await self._log.read()).state))

    async def deferred(self) -> list[DeferredCall]:
        """The calls that wait for a result or for the user's answer, and have not expired."""
        if (info := await self.info()) and "fork_of" in info.metadata:  # No store lists those.
            return unexpired(deferred_calls(self.id, (await self._log.read()).state))
        return await self.store.deferred(self.id)

    async def history(self, limit: int | None = None) -> list[TResponseInputItem]:
        """All that was said and done, whatever a window hides from the model. Nothing blocked.

        Args:
            limit: Only that of the last so many messages from the user.
        """
        if limit is None:
            state = (await self._log.read_whole()).state
            open_turn = state.turn.entries_without_answer() if state.turn else []
            return as_input_items(entry.item for entry in (*state.transcript, *open_turn))
        check_count("limit", limit)
        runs: list[list[Item]] = []
        async with aclosing(self._readers()) as readers:
            async for reader, is_latest in readers:
                runs.append([entry.item for entry in reader.entries(is_latest=is_latest)])
                limit -= bool(runs[-1]) and not reader.state.run.input.is_automatic
                if not limit:
                    break
        return as_input_items(item for run in reversed(runs) for item in run)

    async def transcript(
        self, limit: int | None = None, before: str | None = None, *, for_staff: bool = True
    ) -> list[Event]:
        """The messages, calls, results and handoffs that stand, the oldest first.

        Args:
            limit: Only the last so many.
            before: The id of the first entry of a page, to get the page before that.
            for_staff: If False, only what is for the user to see.
        """
        if limit is not None:
            check_count("limit", limit)
        found: list[Event] = []
        async with aclosing(self._readers(before)) as readers:
            async for reader, is_latest in readers:
                entries = reader.transcript(is_latest=is_latest)
                if before and before in (ids := [entry.id for entry in entries]):
                    del entries[ids.index(before) :]
                elif before:
                    entries = [e for e in entries if place_of(e.id or "") < place_of(before)]
                found += (e for e in reversed(entries) if for_staff or e.audience == "everyone")
                if limit and len(found) >= limit:
                    break
        return found[:limit][::-1]

    async def runs(self) -> AsyncGenerator[RunInfo, None]:
        """Each message and what came of it, the latest first. They are read as you ask."""
        async with aclosing(self._readers()) as readers:
            async for reader, is_latest in readers:
                yield await self._described(reader, is_latest)

    async def run(self, message_id: str | None = None) -> RunInfo | None:
        """The latest run, or the one for a message id."""
        cursor = None
        if message_id is not None:
            if (position := await self._position_of(message_id)) is None:
                return None
            cursor = f"{position}.0"
        async with aclosing(self._readers(cursor)) as readers:
            async for reader, is_latest in readers:
                return await self._described(reader, is_latest)
        return None

    async def events(
        self, after: str | None = None, *, follow: bool = True
    ) -> AsyncGenerator[Event, None]:
        """What has happened, and then what happens, in whichever process, until it is deleted.

        A message is an event once it has passed its guardrails, and comes whole.

        Args:
            after: The id of the last event that you have.
            follow: If False, stop at the end of what is stored.
        """
        had = (-1, 0) if after is None else place_of(after)
        position = await self._start_of_run(had[0]) if after else 0
        reader, last = None, list[str]()
        while True:
            texts = await self.store.read(self.id, position - len(last), position + _PAGE)
            if texts[: len(last)] != last and _times(texts[:1]) != _times(last):
                return
            if texts and not last:
                await self._check_owner()
            records = records_in(self.id, texts[len(last) :], position)
            for record in records:
                if reader is None or isinstance(record, Input):
                    reader = RunReader(self.id, position)
                told = len(reader.events)
                with reading(self.id):
                    reader.add(record)
                position += 1
                for event in reader.events[told:]:
                    if place_of(event.id or "") > had:
                        yield event
            last = texts[-1:]
            if len(records) < _PAGE and not follow:
                return
            await asyncio.sleep(_POLL_SECONDS if len(records) < _PAGE else 0)

    async def cursor(self) -> str | None:
        """For `events(after=)`, to get only what happens from now on."""
        info = await self.info()
        return f"{info.record_count - 1}.{10**9}" if info else None

    async def handoffs(self) -> list[HandoffRecord]:
        """Who handed to whom, why, and who approved."""
        return handoff_records((await self._log.read_whole()).state.handoffs)

    async def usage(self) -> Usage:
        """Requests, tokens and cost over the whole conversation."""
        await self._check_owner()
        return await total_usage(self.store, self.id)

    async def give_feedback(
        self,
        message: str | None = None,
        *,
        rating: Rating | None = None,
        comment: str = "",
        tags: Iterable[str] = (),
        by: str | None = None,
    ) -> None:
        """Say what you think of a message, in place of what you said before.

        Empty feedback removes yours.

        Args:
            message: The id of its event in the transcript. By default, the last answer.
        """
        async with aclosing(self._readers(message)) as readers:
            async for reader, is_latest in readers:
                said = [e for e in reader.transcript(is_latest=is_latest) if e.type == "message"]
                ids = [e.id for e in said if (e.id == message if message else e.author)]
                if ids and (info := await self.info()):
                    given = rating, comment, tags, by, reader.info(is_latest=False).trace_id
                    return await save_feedback(self.store, info, ids[-1] or "", *given)
                if message:
                    break
        raise UserError(f"Conversation {self.id!r} has no such message. See its transcript().")

    async def feedback(self) -> list[Feedback]:
        """All that has been said of its messages, the newest first."""
        await self._check_owner()
        return await find_feedback(self.store, conversation_id=self.id, limit=None)

    async def export(self) -> Json:
        """The whole log as plain data."""
        records = stored_forms((await self._log.read_whole()).records)
        kind = "handoff-agents/conversation"
        return {"format": kind, "version": VERSION, "id": self.id, "records": records}

    async def _check_owner(self) -> None:
        if self._owned:
            await self.info()

    def _open_for(self, owner: str | None, tenant: str | None, metadata: Json | None) -> None:
        """For a worker, which opens it by its id and is then told whose it should be."""
        had = self._owned or Owned(None)
        for ours, theirs in ((had.owner, owner), (had.tenant, tenant)):
            if ours and theirs and ours != theirs:
                raise WrongOwnerError(f"Conversation {self.id!r} is not this owner's or tenant's.")
        both = {**(metadata or {}), **had.metadata}
        self._owned = owned_by(had.owner or owner, had.tenant or tenant, both)
        self._log = StoredLog(self.store, self.id, partial(_check_state, self.id, self._owned))

    async def _next_deadline(self) -> datetime | None:
        """It may have passed. A run that has failed or been cancelled has none."""
        state = (await self._log.read()).state
        is_live = state.progress and not state.run.stopped
        return min(deadlines_of(state), default=None) if is_live else None

    async def _has_work_left(self) -> bool:
        """A stored message, or a call whose approval a later message's run has held back."""
        state = (await self._log.read()).state
        if inbox_is_due(state) or not (state.progress and (outcome := state.run.outcome)):
            return inbox_is_due(state)
        is_ready = ready_wait(state, may_have_effects=True)
        decided = (
            f.call.decision or f.call.given for f in state.open_calls() if not f.call.in_doubt
        )
        return bool(is_ready) and any(each and each.at <= outcome.at for each in decided)

    async def _described(self, reader: RunReader, is_latest: bool) -> RunInfo:
        begun = reader.state.run.input
        if is_latest and begun.has_waits:
            state = (await self._log.read()).state
            if state.run.input.run_id == begun.run_id:
                return reader.info(is_latest=True, whole=state)
        return reader.info(is_latest=is_latest)

    async def _position_of(self, message_id: str) -> int | None:
        log = await self._log.read()
        if message_id in log.message_ids or not log.start:
            return log.message_ids.get(message_id)
        return await self.store.find_message(self.id, message_id)

    async def _start_of_run(self, position: int) -> int:
        info = await self.info()
        stop = min(position + 1, info.record_count if info else 0)
        async with aclosing(runs_before(self.store, self.id, stop)) as runs:
            async for start, _ in runs:
                return start
        return 0

    async def _end_of_run(self, position: int, length: int) -> int:
        for start in range(position + 1, length, size := _PAGE // 10):
            page = records_in(self.id, await self.store.read(self.id, start, start + size), start)
            for end, record in enumerate(page, start):
                if isinstance(record, Input):
                    return min(end, length)
        return length

    async def _readers(
        self, cursor: str | None = None
    ) -> AsyncGenerator[tuple[RunReader, bool], None]:
        """Each run and whether it is the latest, going back from that of the cursor."""
        position = None if cursor is None else place_of(cursor)[0]
        length = info.record_count if (info := await self.info()) else 0
        stop = length if position is None else await self._end_of_run(position, length)
        async with aclosing(runs_before(self.store, self.id, stop)) as runs:
            async for start, records in runs:
                with reading(self.id):
                    reader = RunReader(self.id, start, records)
                yield reader, start + len(records) == length


def _times(texts: list[str]) -> list[float]:
    """A record keeps its time when it is redacted, so another time means another conversation."""
    return [json.loads(text).get("at") for text in texts]


def owned_by(owner: str | None, tenant: str | None, metadata: Json | None) -> Owned | None:
    if owner is None and tenant is None and not metadata:
        return None
    exact_matches(owner=owner, tenant=tenant)
    try:
        text = json.dumps({**(metadata or {})}, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise UserError(f"metadata is a dict of plain JSON data: {error}.") from error
    if len(text) > MAX_METADATA_CHARS:
        raise UserError(f"metadata may have {MAX_METADATA_CHARS:,} characters as JSON.")
    return Owned(owner, tenant, json.loads(text))


def _check_state(id: str, asked: Owned | None, state: State) -> None:
    if asked and state.progress:
        _check_owner(id, asked, state.owned or Owned(None))


def _check_owner(id: str, asked: Owned | None, stored: Owned | ConversationInfo) -> None:
    """The same name in another tenant is another person."""
    if not asked or (asked.owner is None and asked.tenant is None):
        return
    if asked.tenant != stored.tenant or asked.owner not in (None, stored.owner):
        unowned = " It was begun without an owner: see set_owner()." * (stored.owner is None)
        raise WrongOwnerError(f"Conversation {id!r} is not this owner's or tenant's.{unowned}")
