"""Reads replies in the Responses format, and mends what compatible servers leave out."""

from __future__ import annotations

from typing import Any, Literal

from agents._core.util import Json
from agents.exceptions import IncompleteReplyError
from agents.messages import Item, assistant_text, from_dict
from agents.models.events import INCOMPLETE_REASONS, replayed
from agents.models.interface import ModelReply
from agents.models.reading import ReplyReader, ReportedError, usage_from

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_ABOUT_CONTENT = ("response.output_text.", "response.refusal.", "response.content_part.")


class ResponsesReader(ReplyReader):
    def __init__(self, origin: str, max_tokens: int | None = None) -> None:
        self._origin = origin
        self._max_tokens = max_tokens
        self._text: list[str] = []
        self._done_items: list[tuple[int, Json]] = []
        self._events_seen = 0
        self._latest_index = -1
        self._reply: ModelReply | None = None

    @property
    def partial_text(self) -> str:
        return "".join(self._text)

    def whole(self, body: Json) -> ModelReply:
        if body.get("error") or body.get("status") == "failed":
            raise ReportedError(body.get("error") or "The response failed.")
        items = [self._item(data) for data in body["output"] or ()]
        if body.get("status") in ("cancelled", "queued", "in_progress"):
            message = f"The server sent a response that is {body['status']}, not completed."
            raise IncompleteReplyError(message, assistant_text(items))
        usage = usage_from(body.get("usage"))
        return ModelReply(
            items,
            usage,
            self._finish_reason(body, usage.output_tokens),
            model=body.get("model"),
            response_id=body.get("id"),
            raw_usage=body.get("usage"),
        )

    def feed(self, payload: Json) -> list[Json]:
        kind = payload.get("type")
        if kind == "response.output_text.delta":
            self._text.append(payload["delta"])
        elif kind == "error" or (kind is None and payload.get("error")):
            raise ReportedError(payload.get("error") or payload)
        elif kind is not None:
            self._note(kind, payload)
        elif "output" in payload:  # The server was asked for a stream and sent the whole reply.
            self._reply, self.ended = self.whole(payload), True
            return replayed(self._reply)
        else:
            return []
        if "sequence_number" not in payload:
            self._number(kind, payload)
        self._events_seen += 1
        return [payload]

    def finish(self) -> tuple[list[Json], ModelReply] | None:
        return ([], self._reply) if self._reply else None

    def _note(self, kind: str, event: Json) -> None:
        if kind == "response.output_item.added":
            self._latest_index += 1
        elif kind == "response.output_item.done":
            self._done_items.append((event.get("output_index") or 0, event["item"]))
        elif kind in _LAST_EVENTS:
            response = event["response"]
            response["output"] = self._output(response.get("output") or [])
            status = kind.removeprefix("response.")
            if status == "completed" and response.get("status") in ("incomplete", "failed"):
                status = response["status"]
            self._reply, self.ended = self.whole(response | {"status": status}), True

    def _output(self, listed: list[Json]) -> list[Json]:
        """Some servers leave the items, or their encrypted reasoning, out of the last event."""
        done = [item for _, item in sorted(self._done_items, key=lambda entry: entry[0])]
        sealed = {item.get("id"): item for item in done if item.get("encrypted_content")}
        if listed or done or not self._text:
            return [sealed.get(item.get("id") or "", item) for item in listed] or done
        part = {"type": "output_text", "text": self.partial_text, "annotations": []}
        return [{"type": "message", "role": "assistant", "content": [part]}]

    def _number(self, kind: str, event: Json) -> None:
        """Give an event the numbers that llama.cpp leaves out."""
        event["sequence_number"] = self._events_seen
        if "response" not in event:
            event.setdefault("output_index", max(self._latest_index, 0))
        if kind.startswith(_ABOUT_CONTENT):
            event.setdefault("content_index", 0)

    def _item(self, data: Json) -> Item:
        if data.get("type") == "message":
            data = data | {"role": "assistant"}
        return from_dict(data, self._origin)

    def _finish_reason(self, body: Json, tokens: int) -> Literal["stop", "length", "filtered"]:
        if body.get("status") == "incomplete":
            details: Any = body.get("incomplete_details") or {}
            filtered = details.get("reason") == INCOMPLETE_REASONS["filtered"]
            return "filtered" if filtered else "length"
        # llama.cpp has no `incomplete_details`, and calls a reply that it cut short completed.
        if "incomplete_details" not in body and self._max_tokens and tokens >= self._max_tokens:
            return "length"
        return "stop"
