"""A run in the background, here or on a fleet, and what it says as it goes."""

from __future__ import annotations

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Container, Coroutine
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import Any, TypeAlias

from agents._core.tool_output import to_plain
from agents._core.util import Json, cancel_and_wait
from agents.agent_output import output_schema_of
from agents.conversation.door import Conversation
from agents.conversation.events import Event, RunInfo, event_of, run_info
from agents.engine.roster import Roster
from agents.engine.run import Hosting, Run
from agents.engine.run_items import as_entry
from agents.engine.state import State
from agents.exceptions import HostClosedError, StoreError, UserError
from agents.result import RunResultBase, RunResultStreaming, result_of
from agents.stream_events import (
    AgentUpdatedStreamEvent,
    NestedStreamEvent,
    RawResponsesStreamEvent,
    ReplyRestartedStreamEvent,
    RunItemStreamEvent,
    StreamEvent,
    ToolProgressStreamEvent,
)

_RELAYED = ("message", "tool_call", "tool_result", "handoff")


Work: TypeAlias = Callable[["HostedRun"], Coroutine[Any, Any, RunInfo]]


class Fleet(ABC):
    """Workers in other processes that run the agents, on the store that the host reads."""

    @abstractmethod
    async def send(self, conversation_id: str, message: Any, options: Json) -> str:
        """Have a worker call `send`. Give the id of the run, or raise its error."""

    @abstractmethod
    async def resume(self, conversation_id: str, options: Json) -> str:
        """Likewise for `resume`."""

    async def set_timer(self, conversation_id: str) -> None:  # noqa: B027 - not all have timers
        """A deadline has been made outside any run, as by a transfer to a `Human`."""


class HostedRun:
    """A run that goes on whether or not anyone listens."""

    def __init__(
        self,
        chat: Conversation[Any],
        work: Work,
        run: Run | None = None,
        message: Any = None,
        message_id: str | None = None,
    ) -> None:
        self.conversation_id, self._run = chat.id, run
        self.message, self.message_id = message, message_id
        """What was sent. Both are None if it resumes."""

        self.is_withdrawn = False
        self.output: Any = None
        """The final output as plain data, once there is one."""

        self.task = asyncio.create_task(work(self))
        self.task.add_done_callback(lambda _: self._changed.set())
        self._updates: list[Event] = []
        self._words: list[str] = []
        self._changed = asyncio.Event()

    @property
    def text(self) -> str:
        """As much as there is of the message that is being written."""
        return "".join(self._words)

    def withdraw(self) -> bool:
        """Cancel it before it begins. False if it has begun or a fleet has it: use `cancel`."""
        if self._run and not (self._run.has_begun or self.task.done()):
            self.is_withdrawn = self._run.is_cancelled = True
        return self.is_withdrawn

    async def result(self) -> RunInfo:
        """Wait until it ends or pauses, or raise its error. To stop waiting does not stop it."""
        await asyncio.wait([self.task])
        if self.task.cancelled():
            raise HostClosedError("The host stopped before the run had ended.")
        return self.task.result()

    async def updates(self) -> AsyncGenerator[Event, None]:
        """All that a streamed run has said and goes on to say. Then ask for its `result`."""
        told = 0
        while told < len(self._updates) or not self.task.done():
            if told == len(self._updates):
                self._changed.clear()
                await self._changed.wait()
            else:
                told += 1
                yield self._updates[told - 1]

    def _tell(self, event: Event | None) -> None:
        if event is None:
            return
        if event.type == "text":
            self._words.append(event.data["delta"])
        else:
            self._words.clear()
        self._updates.append(event)
        self._changed.set()


async def run_here(
    run: Run, work: Callable[[], Awaitable[None]], stream: bool, hosted_run: HostedRun
) -> RunInfo:
    ending: list[RunInfo] = []
    run.hosting = run.hosting or Hosting()

    async def work_and_look() -> None:
        await work()
        # At once, as the state belongs to the conversation, and its next run moves it on.
        now = datetime.now(UTC)
        ending.append(
            run_info(hosted_run.conversation_id, run.state, now, is_latest=not run.is_overtaken)
        )

    result: RunResultBase
    if stream:
        result = RunResultStreaming(run, work_and_look)
        async for event in result.stream_events():
            hosted_run._tell(_update_for(event, run))
    else:
        result = await result_of(run, work_and_look)
    hosted_run.output = to_plain(result.final_output)
    return ending[0]


def _update_for(event: StreamEvent, run: Run) -> Event | None:
    if not isinstance(event, NestedStreamEvent):
        return _as_event(event, run.state.agent, run.roster, run.state.run.visible)
    if not (inner := _as_event(event.event, event.agent.name, Roster(event.agent), ())):
        return None
    data: Json = {"source": list(event.source), "call_id": event.call_id}
    data |= {"event": {"type": inner.type, **inner.data}}
    return Event("nested", data, inner.author, inner.at, audience="staff")


def _as_event(
    event: StreamEvent, agent: str, roster: Roster, visible: Container[str]
) -> Event | None:
    now = datetime.now(UTC)
    match event:
        case RawResponsesStreamEvent(text=text) if text:
            return Event("text", {"delta": text}, agent, now)
        case AgentUpdatedStreamEvent(new_agent):
            return Event("agent", {"agent": new_agent.name}, new_agent.name, now)
        case ReplyRestartedStreamEvent():
            return Event("restart", {}, agent, now)
        case ToolProgressStreamEvent(call_id, _, message, fraction):
            said = {"call_id": call_id, "message": message, "fraction": fraction}
            return Event("progress", said, agent, now)
        case RunItemStreamEvent(_, item):
            return event_of(as_entry(item, roster), now, visible)
    return None


async def run_on_fleet(
    chat: Conversation[Any],
    call: Callable[[], Coroutine[Any, Any, str]],
    message_id: str | None,
    stream: bool,
    hosted_run: HostedRun,
) -> RunInfo:
    await chat._check_owner()  # Workers know only its id.
    cursor = await chat.cursor() if stream else None
    is_ours, agent = message_id is None, None

    async def relay(*, follow: bool) -> None:
        """A worker's words come by way of the store, and so a message at a time."""
        nonlocal cursor, is_ours, agent
        async with aclosing(chat.events(cursor, follow=follow)) as events:
            async for event in events:
                cursor = event.id
                if event.type == "run":
                    is_ours = event.data["message_id"] == message_id
                elif (
                    is_ours
                    and event.author
                    and event.type in _RELAYED
                    and event.data.get("role") != "staff"
                ):
                    if event.author != agent:
                        agent = event.author
                        hosted_run._tell(Event("agent", {"agent": agent}, agent, event.at))
                    if event.type == "message":
                        hosted_run._tell(
                            Event("text", {"delta": event.data["content"]}, agent, event.at)
                        )
                    hosted_run._tell(event)

    relaying = [asyncio.create_task(relay(follow=True))] if stream else []
    try:
        run_id = await call()
    finally:
        await cancel_and_wait(*relaying)
        if stream:
            with suppress(StoreError):
                await relay(follow=False)
    async with aclosing(chat._readers()) as readers:  # The next run may have begun by now.
        async for reader, is_latest in readers:
            if reader.state.run.input.run_id == run_id:
                info = await chat._described(reader, is_latest)
                hosted_run.output = await _stored_output(chat, reader.state, info)
                return info
    raise UserError("The fleet's workers use another store. Give this host the same one.")


async def _stored_output(chat: Conversation[Any], state: State, info: RunInfo) -> Any:
    """As `run_here` would give it: an output type has defaults and aliases of its own."""
    if info.answer is None or not info.is_json:
        return info.answer
    schema, roster = None, chat._team()
    if state.run.answers[-1].form == "typed":
        roster.follow((await chat._log.read()).state.arrivals.values())
        with suppress(UserError):  # Only the workers have that agent.
            schema = output_schema_of(roster.agent(info.agent).output_type)
    return to_plain(schema.validate_json(info.answer)) if schema else json.loads(info.answer)
