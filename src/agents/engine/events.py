"""Turns what happens in a streamed run into events, and queues them for the reader."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agents.engine import records as r
from agents.engine.capabilities import edits_output
from agents.engine.records.fields import Entry
from agents.engine.run_items import as_run_item
from agents.messages import Message, ToolCall
from agents.models.events import replayed
from agents.models.interface import ModelReply, Restart
from agents.stream_events import (
    AgentUpdatedStreamEvent,
    ItemEventName,
    NestedStreamEvent,
    RawResponsesStreamEvent,
    ReplyRestartedStreamEvent,
    RunItemStreamEvent,
    StreamEvent,
    ToolProgressStreamEvent,
)

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.engine.nest import Nest
    from agents.engine.run import Run
    from agents.engine.turn import Turn

_NAMES: dict[str, ItemEventName] = {
    "message_output_item": "message_output_created",
    "reasoning_item": "reasoning_item_created",
    "tool_call_item": "tool_called",
    "tool_call_output_item": "tool_output",
    "handoff_call_item": "handoff_requested",
    "handoff_output_item": "handoff_occured",
    "mcp_list_tools_item": "mcp_list_tools",
    "mcp_approval_request_item": "mcp_approval_requested",
    "mcp_approval_response_item": "mcp_approval_response",
}


class Events:
    def __init__(self, run: Run, *, has_reader: bool = True) -> None:
        """Those of a nested run are passed on to the run around it, with a reader or without."""
        self._has_reader, self._loop = has_reader, asyncio.get_running_loop()
        self.ready: deque[StreamEvent] = deque()
        self.changed = asyncio.Event()
        self._run, self._thread = run, threading.get_ident()
        self._held: list[StreamEvent] = []
        """What may turn out to be the output, until the output guardrails have passed it."""

        self._holds_words = False
        self._was_holding = False
        """What was held has been dropped, and a masked answer is streamed in its place."""

    def announce(self, agent: Agent[Any]) -> None:
        self._put(AgentUpdatedStreamEvent(agent))

    def report(self, progress: ToolProgressStreamEvent) -> None:
        """From any thread. A sync tool's reports reach the loop before its result does."""
        if threading.get_ident() == self._thread:
            self._emit(progress)
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._emit, progress)

    def begin_reply(self) -> None:
        self._held.clear()  # It was not taken as the output, and so will never be checked.
        self._holds_words = _checks_output(self._run)

    def relay(self, part: Any) -> None:
        """Pass on a piece of the model's stream."""
        if not isinstance(part, Restart):
            self._put(RawResponsesStreamEvent(part), self._holds_words)
        elif self._holds_words:
            self._held.clear()
        else:
            self._put(ReplyRestartedStreamEvent(part.error))

    def restate(self, parts: Iterable[Any], *, is_new: bool) -> None:
        """Give a reply as it is to be recorded, unless the reader has had it as it came."""
        if is_new or self._holds_words:
            self._held.clear()
            for part in parts:
                self.relay(part)

    def publish(self, records: Sequence[r.Record], turn: Turn | None) -> None:
        for record in records:
            match record:
                case r.ModelReplied() if turn and not _states_output(turn):
                    self._release()
                case r.Redacted():
                    self._was_holding = bool(self._held)
                    self._held.clear()
                case r.Answered(text, replaces_reply=True) if self._was_holding or (
                    self._holds_words and self._held and self._run.capabilities
                ):
                    self._was_holding = self._holds_words = False
                    self.restate(replayed(ModelReply([Message("assistant", text)])), is_new=True)
                case r.Answered(replaces_reply=True) | r.HandedOff(mode="transfer" | "returning"):
                    # There was no such output, and what tools returned is now only their result.
                    self._held[:] = [
                        e for e in self._held if getattr(e, "name", "") == "tool_output"
                    ]
                    self._release()
                case r.Answered() | r.HandedOff() | r.Continued(note=None):
                    self._release()
            for entry in self._entries(record, turn):
                item = as_run_item(entry, self._run.roster)
                if name := _NAMES.get(item.type):
                    self._put(RunItemStreamEvent(name, item), self._is_held(record, entry, turn))

    def _is_held(self, record: r.Record, entry: Entry, turn: Turn | None) -> bool:
        call_id = getattr(entry.item, "call_id", None)
        if not turn or not (call := turn.calls.get(call_id or "")):
            return self._holds_words
        if isinstance(record, r.HandedOff) or not self._run.config.hold_streamed_text:
            return False
        if call.role == "tool":
            return isinstance(record, r.CallFinished) and turn.holds(call)
        return call.id in turn.reply.held

    def _entries(self, record: r.Record, turn: Turn | None) -> Iterator[Entry]:
        match record:
            case r.ModelReplied() | r.Dequeued() | r.Directed() | r.Reissued() if turn:
                yield from (e for e in map(turn.entry, turn.reply.items) if not _is_output(turn, e))
            case r.CallFinished(call_id) if turn and _has_result_to_show(turn, call_id):
                yield turn.result(turn.calls[call_id])
            case r.HandedOff() if turn:
                yield turn.handoff_result(record)
            case r.Answered(message=str()) if not self._has_announced(record):
                yield self._run.state.transcript[-1]

    def _has_announced(self, answer: r.Answered) -> bool:
        """As the reply's own message, of which the history keeps something else."""
        return answer.message != answer.text and not _checks_output(self._run)

    def _release(self) -> None:
        self._holds_words = False
        for event in self._held:
            self._emit(event)
        self._held.clear()

    def _put(self, event: StreamEvent, is_held: bool = False) -> None:
        if is_held:
            self._held.append(event)
        else:
            self._emit(event)

    def _emit(self, event: StreamEvent) -> None:
        if self._has_reader:
            self.ready.append(event)
            self.changed.set()
        if (
            (nest := self._run.nest)
            and nest.run.events
            and (passed := self._passed_on(event, nest))
        ):
            nest.run.events._emit(passed)

    def _passed_on(self, event: StreamEvent, nest: Nest) -> StreamEvent | None:
        """Words that may become an output stay inside, if that has checks still to pass."""
        if isinstance(event, ToolProgressStreamEvent):
            return event
        if not isinstance(event, NestedStreamEvent):
            if self._run.agent.turns_taken_by == "code" and self._run.has_messages:
                return None  # Its members speak for it.
            event = NestedStreamEvent(event, self._run.principal, (), "")
        is_wordless = isinstance(event.event, AgentUpdatedStreamEvent) or (
            isinstance(event.event, RunItemStreamEvent)
            and event.event.name in ("tool_called", "handoff_occured")
        )
        if not is_wordless and (nest.is_screened or _checks_output(nest.run)):
            return None
        is_pattern = nest.run.agent.turns_taken_by == "code" and nest.run.has_messages
        name = nest.run.agent.name if is_pattern else nest.call.name
        return replace(event, source=(name, *event.source), call_id=nest.call.id)


def _checks_output(run: Run) -> bool:
    return (run.is_guarded or edits_output(run)) and run.config.hold_streamed_text


def _has_result_to_show(turn: Turn, call_id: str) -> bool:
    return call_id in turn.calls and turn.calls[call_id].role != "output"


def _states_output(turn: Turn) -> bool:
    """Whether the reply itself has the output in it: in its words, or in a call's arguments."""
    held = (turn.calls[call_id] for call_id in turn.reply.held)
    return not turn.calls or any(call.role != "tool" for call in held)


def _is_output(turn: Turn, entry: Entry) -> bool:
    """A `final_output` call is announced as a message, once it has passed the guardrails."""
    return isinstance(entry.item, ToolCall) and turn.calls[entry.item.call_id].role == "output"
