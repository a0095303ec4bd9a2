"""Turns what happens in a streamed run into events, and queues them for the reader."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agents.engine import records as r
from agents.engine.roster import reachable
from agents.engine.run_items import as_run_item
from agents.messages import ToolCall
from agents.models.interface import Restart
from agents.stream_events import (
    AgentUpdatedStreamEvent,
    ItemEventName,
    RawResponsesStreamEvent,
    ReplyRestartedStreamEvent,
    RunItemStreamEvent,
    StreamEvent,
)

if TYPE_CHECKING:
    from agents.agent import Agent
    from agents.engine.run import Run
    from agents.engine.turn import Turn
    from agents.run_config import RunConfig

_NAMES: dict[str, ItemEventName] = {
    "message_output_item": "message_output_created",
    "reasoning_item": "reasoning_item_created",
    "tool_call_item": "tool_called",
    "tool_call_output_item": "tool_output",
    "handoff_call_item": "handoff_requested",
    "handoff_output_item": "handoff_occured",
}


class Events:
    def __init__(self, run: Run) -> None:
        self.ready: deque[StreamEvent] = deque()
        self.changed = asyncio.Event()
        self._run = run
        self._held: list[StreamEvent] | None = [] if run.config.hold_streamed_text else None

    def announce(self, agent: Agent[Any]) -> None:
        self._put(AgentUpdatedStreamEvent(agent))

    def drop_held(self) -> None:
        """Words that turn out not to be the output will never be checked."""
        if self._held:
            self._held.clear()

    def relay(self, part: Any) -> None:
        """Pass on a piece of the model's stream."""
        if isinstance(part, Restart):
            self._put_words(ReplyRestartedStreamEvent(part.error))
        else:
            self._put_words(RawResponsesStreamEvent(part))

    def publish(self, records: Sequence[r.Record], turn: Turn | None) -> None:
        for record in records:
            if isinstance(record, r.Answered) and record.replaces_reply:
                self.drop_held()
            for entry in self._entries(record, turn):
                item = as_run_item(entry, self._run.roster)
                if name := _NAMES.get(item.type):
                    is_words = name in ("message_output_created", "reasoning_item_created")
                    (self._put_words if is_words else self._put)(RunItemStreamEvent(name, item))
            if isinstance(record, r.Answered) and self._held:
                self.ready += self._held
                self._held.clear()
                self.changed.set()

    def _entries(self, record: r.Record, turn: Turn | None) -> Iterator[r.Entry]:
        match record:
            case r.ModelReplied() | r.Dequeued() if turn:
                yield from (e for e in map(turn.entry, turn.reply.items) if not _is_output(turn, e))
            case r.CallFinished(call_id) if turn and turn.calls[call_id].role != "output":
                yield turn.result(turn.calls[call_id])
            case r.HandedOff() if turn:
                yield turn.handoff_result(record)
            case r.Answered(message=str()):
                yield self._run.state.transcript[-1]

    def _put_words(self, event: StreamEvent) -> None:
        if self._held is None:
            self._put(event)
        else:
            self._held.append(event)

    def _put(self, event: StreamEvent) -> None:
        self.ready.append(event)
        self.changed.set()


def holding_what_may_be_blocked(config: RunConfig, *entries: Agent[Any]) -> RunConfig:
    """For a server or a terminal, where text that has been shown cannot be called back."""
    is_checked = config.output_guardrails or any(a.output_guardrails for a in reachable(*entries))
    return replace(config, hold_streamed_text=True) if is_checked else config


def _is_output(turn: Turn, entry: r.Entry) -> bool:
    """A `final_output` call is announced as a message, once it has passed the guardrails."""
    return isinstance(entry.item, ToolCall) and turn.calls[entry.item.call_id].role == "output"
