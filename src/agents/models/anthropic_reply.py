"""Reads replies of Anthropic's API, and tells a streamed one as Responses events."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, field

from agents._core.util import Json
from agents.exceptions import IncompleteReplyError
from agents.messages import Item, Message, ProviderItem, Reasoning, ToolCall, arguments_text
from agents.models.events import Channel, EventWriter, replayed
from agents.models.interface import ModelReply
from agents.models.reading import ReplyReader, ReportedError, anthropic_usage

_CUT_SHORT = ("max_tokens", "model_context_window_exceeded")
_FAILED = ("schema_enforcement_failed", "pause_turn")
_CHANNELS: dict[str, Channel] = {
    "text": "output_text",
    "thinking": "reasoning_summary_text",
    "tool_use": "function_call_arguments",
}


@dataclass(slots=True)
class _Draft:
    """A content block, as far as it has arrived."""

    block: Json
    pieces: list[str] = field(default_factory=list)
    place: int | None = None
    """Its index among the events, once it has been announced."""


class AnthropicReader(ReplyReader):
    def __init__(self, origin: str, fingerprint: str) -> None:
        self._origin = origin
        self._fingerprint = fingerprint
        self._message: Json = {}
        self._drafts: list[_Draft] = []
        self._by_index: dict[object, _Draft] = {}
        self._writer = EventWriter()
        self._sent_whole: ModelReply | None = None

    @property
    def partial_text(self) -> str:
        texts = (draft for draft in self._drafts if draft.block["type"] == "text")
        return "".join(piece for draft in texts for piece in draft.pieces)

    def whole(self, body: Json) -> ModelReply:
        if body.get("error"):
            raise ReportedError(body["error"])
        self._message = body
        for block in body["content"]:
            self._draft_for(block).pieces.append(_text_in(block))
        return self._reply()

    def feed(self, payload: Json) -> list[Json]:
        if payload.get("error"):
            raise ReportedError(payload["error"])
        match payload.get("type"):
            case "content_block_delta":
                self._take_delta(self._by_index[payload["index"]], payload["delta"])
            case "content_block_start":
                block = payload["content_block"]
                draft = self._by_index[payload["index"]] = self._draft_for(block)
                if block["type"] != "text":  # An empty text is no message, so it has to wait.
                    self._announce(draft)
                self._add(draft, _text_in(block))
            case "message_start":
                self._message = payload["message"]
                self._writer.start(self._message.get("id"), self._message.get("model"))
            case "message_delta":
                counts = {k: v for k, v in (payload.get("usage") or {}).items() if v is not None}
                usage = (self._message.get("usage") or {}) | counts
                self._message |= payload["delta"] | {"usage": usage}
            case "message_stop":
                self.ended = True
            case "message":  # The server was asked for a stream and sent the whole reply.
                self._sent_whole, self.ended = self.whole(payload), True
                return replayed(self._sent_whole)
        return self._writer.take()

    def finish(self) -> tuple[list[Json], ModelReply] | None:
        if self._sent_whole:
            return [], self._sent_whole
        if not self._message.get("stop_reason"):
            return None
        reply = self._reply()
        for draft in self._drafts:
            if draft.place is not None:
                item = self._item(draft)
                if isinstance(item, ToolCall) and not draft.pieces:
                    self._writer.write(draft.place, "function_call_arguments", item.arguments)
                self._writer.close(draft.place, item)
        self._writer.finish(reply)
        return self._writer.take(), reply

    def _draft_for(self, block: Json) -> _Draft:
        # Citations cut one answer into many blocks, and only a reply's last message is its output.
        if not (self._drafts and block["type"] == self._drafts[-1].block["type"] == "text"):
            self._drafts.append(_Draft(dict(block)))
        return self._drafts[-1]

    def _take_delta(self, draft: _Draft, delta: Json) -> None:
        if signature := delta.get("signature"):
            draft.block["signature"] = (draft.block.get("signature") or "") + signature
        self._add(draft, _text_in(delta))

    def _add(self, draft: _Draft, piece: str) -> None:
        if piece:
            draft.pieces.append(piece)
            if channel := _CHANNELS.get(draft.block["type"]):
                self._writer.write(self._announce(draft), channel, piece)

    def _announce(self, draft: _Draft) -> int:
        if draft.place is None:
            draft.place = self._writer.open(self._item(draft))
        return draft.place

    def _item(self, draft: _Draft) -> Item:
        block, text, origin = draft.block, "".join(draft.pieces), self._origin
        match block["type"]:
            case "text":
                return Message("assistant", text, origin=origin)
            case "tool_use":
                arguments = arguments_text(text or block.get("input"))
                return ToolCall(block.get("id") or "", block["name"], arguments, origin=origin)
            case "thinking" | "redacted_thinking" as kind:
                block = {"type": kind} | block | ({"thinking": text} if kind == "thinking" else {})
                extra = {"block": block, "prefix": self._fingerprint}
                return Reasoning(text, origin=origin, extra=extra)
        with suppress(ValueError):
            block = block | {"input": json.loads(text)}
        return ProviderItem(block["type"], origin=origin, extra={"block": block})

    def _reply(self) -> ModelReply:
        message = self._message
        reason, raw_usage = message.get("stop_reason"), message.get("usage")
        if reason in _FAILED:
            problem = f"The server gave up on the reply, with the stop reason {reason!r}."
            raise IncompleteReplyError(problem, self.partial_text)
        items = [self._item(draft) for draft in self._drafts]
        items = [item for item in items if not isinstance(item, Message) or item.text]
        if reason == "refusal":  # Whatever came before it is not to be acted on.
            why = (message.get("stop_details") or {}).get("explanation") or "It gave no reason."
            items = [
                Message("assistant", [{"type": "refusal", "refusal": why}], origin=self._origin)
            ]
        return ModelReply(
            items,
            anthropic_usage(raw_usage),
            "length" if reason in _CUT_SHORT else "stop",
            message.get("model"),
            raw_usage=raw_usage,
        )


def _text_in(source: Json) -> str:
    text: str = source.get("text") or source.get("thinking") or source.get("partial_json") or ""
    return text
