"""Tells any model's reply as the events of a Responses API stream."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from agents._core.openai_types import in_output_form
from agents._core.util import Json
from agents.messages import Item, Message, Reasoning, ToolCall, refusal_in, to_dict

if TYPE_CHECKING:
    from agents.models.interface import ModelReply

Channel: TypeAlias = Literal[
    "output_text", "refusal", "reasoning_summary_text", "function_call_arguments"
]
"""What a delta adds to, named as in `response.output_text.delta`."""

INCOMPLETE_REASONS = {"length": "max_output_tokens", "filtered": "content_filter"}


@dataclass(slots=True)
class _OpenItem:
    place: Json
    deltas: dict[Channel, Json] = field(default_factory=dict)
    """For each channel written to, the fields that all its delta events share."""


class EventWriter:
    """`start`, then for each item `open`, `write` and `close`, then `finish`."""

    def __init__(self) -> None:
        self._events: list[Json] = []
        self._taken = 0
        self._items: list[_OpenItem] = []
        self._response: Json = {}

    def take(self) -> list[Json]:
        """The events written since the last call."""
        events, self._events = self._events, []
        for number, event in enumerate(events, self._taken):
            event["sequence_number"] = number
        self._taken += len(events)
        return events

    def start(self, response_id: str | None, model: str | None) -> None:
        self._response = {
            "id": response_id,
            "object": "response",
            "created_at": time.time(),
            "model": model,
            "status": "in_progress",
            "output": [],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }
        self._emit("created", response=self._response)

    def open(self, item: Item) -> int:
        """Announce an item, without its text or arguments. Returns its index."""
        index = len(self._items)
        item_id = item.id or f"item_{os.urandom(12).hex()}"  # ChatKit stores messages by it.
        self._items.append(_OpenItem({"output_index": index, "item_id": item_id}))
        announced = in_output_form(to_dict(item)) | {"id": item_id, "status": "in_progress"}
        for name in announced.keys() & {"content", "summary", "arguments"}:
            announced[name] = "" if name == "arguments" else []
        self._emit("output_item.added", output_index=index, item=announced)
        return index

    def write(self, index: int, channel: Channel, delta: str) -> None:
        item = self._items[index]
        shared = item.deltas.get(channel) or self._add_part(item, channel)
        self._events.append({**shared, "delta": delta})

    def close(self, index: int, item: Item) -> None:
        opened, texts = self._items[index], _texts(item)
        for channel, shared in opened.deltas.items():
            place = {name: value for name, value in shared.items() if name != "type"}
            text = texts.get(channel, "")
            if isinstance(item, ToolCall):
                self._emit(f"{channel}.done", **place, name=item.name, arguments=text)
                continue
            self._emit(f"{channel}.done", **place, **{_text_field(channel): text})
            place.pop("logprobs", None)
            self._emit(f"{_part_event(channel)}.done", **place, part=_part(channel, text))
        done = in_output_form(to_dict(item)) | {"id": opened.place["item_id"]}
        self._emit("output_item.done", output_index=index, item=done)

    def finish(self, reply: ModelReply) -> None:
        usage = asdict(reply.usage)
        del usage["requests"], usage["request_usage_entries"]
        reason = INCOMPLETE_REASONS.get(reply.finish)
        response: Json = self._response | {
            "status": "incomplete" if reason else "completed",
            "incomplete_details": {"reason": reason} if reason else None,
            "output": [in_output_form(to_dict(item)) for item in reply.items],
            "usage": usage,
        }
        self._emit(response["status"], response=response)

    def _add_part(self, item: _OpenItem, channel: Channel) -> Json:
        place = dict(item.place)
        if channel != "function_call_arguments":
            index_name = "summary_index" if channel == "reasoning_summary_text" else "content_index"
            place[index_name] = len(item.deltas)
            self._emit(f"{_part_event(channel)}.added", **place, part=_part(channel, ""))
        if channel == "output_text":
            place["logprobs"] = []
        item.deltas[channel] = {"type": f"response.{channel}.delta", **place}
        return item.deltas[channel]

    def _emit(self, kind: str, **fields: Any) -> None:
        self._events.append({"type": f"response.{kind}", **fields})


def replayed(
    reply: ModelReply, pieces: Callable[[str], Iterable[str]] = lambda text: [text]
) -> list[Json]:
    """The events that would have led to a whole reply, its texts cut into `pieces`."""
    writer = EventWriter()
    writer.start(reply.response_id, reply.model)
    for item in reply.items:
        index = writer.open(item)
        for channel, text in _texts(item).items():
            for piece in pieces(text) if text else ():
                writer.write(index, channel, piece)
        writer.close(index, item)
    writer.finish(reply)
    return writer.take()


def _texts(item: Item) -> dict[Channel, str]:
    match item:
        case Message(content=content):
            return {"output_text": item.text, "refusal": refusal_in(content)}
        case Reasoning(text):
            return {"reasoning_summary_text": text}
        case ToolCall():
            return {"function_call_arguments": item.arguments}
    return {}


def _part(channel: Channel, text: str) -> Json:
    if channel == "output_text":
        return {"type": channel, "text": text, "annotations": []}
    kind = "refusal" if channel == "refusal" else "summary_text"
    return {"type": kind, _text_field(channel): text}


def _text_field(channel: Channel) -> str:
    return "refusal" if channel == "refusal" else "text"


def _part_event(channel: Channel) -> str:
    return "reasoning_summary_part" if channel == "reasoning_summary_text" else "content_part"
