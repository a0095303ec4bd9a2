"""Reads Chat Completions replies, and tells a streamed one as Responses events."""

from __future__ import annotations

from typing import Any, Literal

from agents._core.util import Json
from agents.exceptions import IncompleteReplyError
from agents.messages import Item, Message, Reasoning, ToolCall
from agents.model_settings import ToolChoice
from agents.models.chat_calls import CallDraft, add_fragment, attempted_call
from agents.models.events import Channel, EventWriter
from agents.models.interface import ModelReply
from agents.models.reading import ReplyReader, ReportedError, refused_attempt, usage_from
from agents.models.sse import DONE
from agents.usage import Usage

# Servers have their own words for why a reply ended. Any that is not here means it is whole.
_CUT_SHORT = {"length", "max_tokens", "max_output_tokens", "model_length"}
_FILTERED = {"content_filter", "safety", "recitation", "prohibited_content", "sensitive", "refusal"}
_FAILED = {"error", "abort", "insufficient_system_resource", "network_error"}

# Reasoning is echoed to the server that sent it, in the fields that it came in.
_REASONING_TEXTS = ("reasoning_content", "reasoning")
_REASONING_RECORDS = ("reasoning_details", "thinking_blocks", "extra_content")
_OPEN, _CLOSE = "<think>", "</think>"


class ChatReader(ReplyReader):
    def __init__(
        self, origin: str, thinks_in_tags: bool = False, tool_choice: ToolChoice = None
    ) -> None:
        self._tool_choice = tool_choice
        self._was_refused = False
        self._origin = origin
        self._tags = _ThinkTags() if thinks_in_tags else None
        self._head: Json | None = None
        self._usage: Json | None = None
        self._finish_reason = ""
        self._text: list[str] = []
        self._refusal: list[str] = []
        self._thoughts: list[str] = []
        self._thought_field: str | None = None
        self._records: Json = {}
        self._annotations: list[Json] = []
        self._logprobs: list[Json] = []
        self._calls: list[CallDraft] = []
        self._writer: EventWriter | None = None
        self._indexes: dict[object, int] = {}
        """Where each announced item is in the stream: "reasoning", "message", and each call."""
        self._pieces_told: dict[object, int] = {}

    @property
    def partial_text(self) -> str:
        return "".join(self._text)

    def whole(self, body: Json) -> ModelReply:
        self._take(body)
        if self._head is None:
            raise ValueError(f"it has no choices: {body!r:.200}")
        self._take_text("", at_end=True)
        return self._reply(list(self._items().values()))

    def feed(self, payload: Json) -> list[Json]:
        writer = self._writer = self._writer or EventWriter()
        if payload is DONE:
            self.ended = True
        else:
            self._take(payload)
        return writer.take()

    def finish(self) -> tuple[list[Json], ModelReply] | None:
        if not (self._writer and self._head is not None and (self._finish_reason or self.ended)):
            return None
        self._take_text("", at_end=True)
        items = self._items()
        reply = self._reply(list(items.values()))
        for key, item in items.items():
            index = self._indexes[key] if key in self._indexes else self._writer.open(item)
            if isinstance(item, ToolCall) and not self._pieces_told.get(key):
                self._writer.write(index, "function_call_arguments", item.arguments)
            self._writer.close(index, item)
        self._writer.finish(reply)
        return self._writer.take(), reply

    def _take(self, payload: Json) -> None:
        if payload.get("error") or payload.get("object") == "error":
            self._take_error(payload.get("error") or payload)
            return
        self._usage = payload.get("usage") or self._usage
        if "x_groq" in payload:
            self._usage = self._usage or (payload["x_groq"] or {}).get("usage")
        if not (choices := payload.get("choices")):
            return
        if self._head is None:
            self._head = payload
            if self._writer:
                self._writer.start(payload.get("id"), payload.get("model"))
        if not choices[0].get("index"):  # With `n` above 1, the first answer is the reply.
            self._take_choice(choices[0])

    def _take_error(self, error: Any) -> None:
        if (attempt := refused_attempt(error)) is None:
            raise ReportedError(error)
        message: Json = {"tool_calls": [attempted_call(attempt, self._tool_choice)]}
        if error["code"] == "json_validate_failed":
            message = {"content": "" if self._text else attempt}
        self._take({"choices": [{"message": message}]})
        self.ended = self._was_refused = True

    def _take_choice(self, choice: Json) -> None:
        if choice.get("error"):
            raise ReportedError(choice["error"])
        if (delta := choice.get("delta")) is not None:
            self._take_message(delta, whole=False)
        elif choice.get("message") is not None:
            self._take_message(choice["message"], whole=True)
            self._finish_reason = "stop"
        elif self._writer is None:
            raise ValueError(f"its choice has no message: {choice!r:.200}")
        if logprobs := choice.get("logprobs"):
            self._logprobs += logprobs.get("content") or ()
        if reason := choice.get("finish_reason"):
            self._finish_reason = str(reason).lower()

    def _take_message(self, message: Json, whole: bool) -> None:
        content = message.get("content")
        if len(message) == 1 and content and isinstance(content, str):  # Nearly every delta.
            self._take_text(content)
            return
        self._take_reasoning(message)
        for part in content if isinstance(content, list) else [content]:
            if isinstance(part, dict) and part.get("type") == "thinking":
                self._add(self._thoughts, "reasoning_summary_text", _text(part.get("thinking")))
            else:
                self._take_text(_text(part))
        self._add(self._refusal, "refusal", _text(message.get("refusal")))
        self._annotations += message.get("annotations") or ()
        legacy = [{"function": message["function_call"]}] if message.get("function_call") else []
        for fragment in message.get("tool_calls") or legacy:
            if whole:
                self._calls.append(call := CallDraft())
                call.add(fragment)
            else:
                call = add_fragment(self._calls, fragment)
            self._tell_call(call)

    def _take_text(self, piece: str, at_end: bool = False) -> None:
        if self._tags:
            thought, piece = self._tags.split(piece, at_end)
            self._add(self._thoughts, "reasoning_summary_text", thought)
            if piece:
                self._tags = None
        self._add(self._text, "output_text", piece)

    def _take_reasoning(self, message: Json) -> None:
        for name in _REASONING_TEXTS:  # Some servers send the same text in both.
            if message.get(name) and isinstance(message[name], str):
                self._thought_field = name
                self._add(self._thoughts, "reasoning_summary_text", message[name])
                break
        for name in _REASONING_RECORDS:
            if isinstance(records := message.get(name), list) and records:
                _extend_records(self._records.setdefault(name, []), records)
            elif records:
                self._records[name] = records

    def _add(self, pieces: list[str], channel: Channel, piece: str) -> None:
        if not piece:
            return
        pieces.append(piece)
        if writer := self._writer:
            key = "reasoning" if pieces is self._thoughts else "message"
            if key not in self._indexes:
                self._indexes[key] = writer.open(self._items()[key])
            writer.write(self._indexes[key], channel, piece)

    def _tell_call(self, call: CallDraft) -> None:
        if not (self._writer and call.name):
            return
        if call not in self._indexes:
            self._indexes[call] = self._writer.open(call.to_item(self._origin))
        if call.pieces == ["{}"]:  # Perhaps a placeholder. If not, `finish` tells it.
            return
        for piece in call.pieces[self._pieces_told.get(call, 0) :]:
            self._writer.write(self._indexes[call], "function_call_arguments", piece)
        self._pieces_told[call] = len(call.pieces)

    def _items(self) -> dict[object, Item]:
        items: dict[object, Item] = {}
        if self._thoughts or self._records:
            thoughts = "".join(self._thoughts)
            echoed = self._records | (
                {self._thought_field: thoughts} if self._thought_field else {}
            )
            items["reasoning"] = Reasoning(thoughts, origin=self._origin, extra=echoed)
        if self._text or self._refusal:
            items["message"] = Message("assistant", self._content(), origin=self._origin)
        # Some servers send a blank call with every plain answer.
        calls = [call for call in self._calls if call.name or call.arguments not in ("", "{}")]
        return items | {call: call.to_item(self._origin) for call in calls}

    def _content(self) -> str | list[Json]:
        if not (self._refusal or self._annotations or self._logprobs):
            return self.partial_text
        # Here a citation's fields are nested under its type, and in Responses they are not.
        notes = [
            {"type": n["type"], **n.get(n["type"], n)} for n in self._annotations if "type" in n
        ]
        text = {"type": "output_text", "text": self.partial_text, "annotations": notes}
        if self._logprobs:
            text["logprobs"] = self._logprobs
        refusal = {"type": "refusal", "refusal": "".join(self._refusal)}
        return [text] * bool(self._text) + [refusal] * bool(self._refusal)

    def _reply(self, items: list[Item]) -> ModelReply:
        reason = self._finish_reason
        if reason in _FAILED:
            message = f"The server gave up on the reply, with the finish reason {reason!r}."
            raise IncompleteReplyError(message, self.partial_text)
        finish: Literal["stop", "length", "filtered"]
        finish = "length" if reason in _CUT_SHORT else "filtered" if reason in _FILTERED else "stop"
        # No response_id: a completion's id is no use as a previous_response_id.
        model = (self._head or {}).get("model")
        # Like any other failed request, one that the server refused is not counted.
        usage = Usage() if self._was_refused and not self._usage else usage_from(self._usage)
        return ModelReply(items, usage, finish, model, raw_usage=self._usage)


class _ThinkTags:
    """Takes the thinking off the front of a reply, however the text is cut up."""

    def __init__(self) -> None:
        self._held = ""
        self._place: Literal["before", "inside", "after"] = "before"

    def split(self, piece: str, at_end: bool) -> tuple[str, str]:
        """The thinking and the answer that are now certain. All that follows an answer is one."""
        text, self._held = self._held + piece, ""
        if self._place == "before":
            start = text.lstrip()
            if not start.startswith(_OPEN):
                if at_end or not _OPEN.startswith(start):
                    return "", text
                self._held = text
                return "", ""
            self._place, text = "inside", start.removeprefix(_OPEN)
        if self._place == "after":
            return "", text.lstrip()
        thought, closed, answer = text.partition(_CLOSE)
        if closed:
            self._place = "after"
        elif not at_end:
            thought, self._held = text[: -len(_CLOSE)], text[-len(_CLOSE) :]
        return thought, answer.lstrip()


def _text(value: Any) -> str:
    """Text may come as a string, a part, or a list of parts."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("text"))
    return "" if value is None else str(value)


def _extend_records(records: list[Json], pieces: list[Json]) -> None:
    """A streamed record's text comes in pieces, and its signature is valid only for the whole."""
    for piece in pieces:
        last = records[-1] if records else {}
        same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        text = next((name for name in ("text", "summary", "thinking") if name in last), None)
        if text and same and not last.get("signature"):
            joined = (last[text] or "") + (piece.get(text) or "")
            last |= {name: value for name, value in piece.items() if value} | {text: joined}
        else:
            records.append(dict(piece))
