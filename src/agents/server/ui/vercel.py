"""The Vercel AI SDK's UI message stream. All that follows a user's message is one message."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from starlette.requests import Request
from starlette.responses import Response

from agents._core.util import Json, json_bytes
from agents.conversation import Event
from agents.server.endpoint import Endpoint
from agents.server.sse import DONE, frame, streamed
from agents.server.ui.reply import Asked, content_of, replying
from agents.server.ui.turns import Content, Turn, Turns, Waits
from agents.serving.callers import IS_STAFF
from agents.serving.refusal import Refusal
from agents.serving.service import Decision, Service

_HEADERS = {"x-vercel-ai-ui-message-stream": "v1"}
_QUESTION = "question-"
"""Begins the call id of a question, which the client sees as a tool of its own to run."""


class VercelApproval(BaseModel):
    id: str
    approved: bool | None = Field(None, strict=True)
    reason: str | None = None


class VercelPart(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    type: str
    text: str = ""
    url: str = ""
    state: str | None = None
    tool_call_id: str = ""
    approval: VercelApproval | None = None
    output: Any = None


class VercelMessage(BaseModel):
    id: str
    role: Literal["user", "assistant", "system"]
    parts: list[VercelPart]


class VercelRequest(BaseModel):
    """What `DefaultChatTransport` sends. Other fields are ignored."""

    model_config = ConfigDict(alias_generator=to_camel)

    id: str
    messages: list[VercelMessage] = Field(min_length=1)
    trigger: str | None = None
    message_id: str | None = None

    def continued(self) -> VercelMessage | None:
        """The assistant's message that the client will add to, unless the user has written."""
        if self.messages[-1].role == "user":
            return None
        return next((m for m in self.messages if m.id == self.message_id), self.messages[-1])

    def asked(self) -> Asked:
        asked, said = Asked(), list(self.messages)
        if continued := self.continued():
            for part in continued.parts:
                given, id = part.approval, part.tool_call_id
                if part.state == "approval-responded" and given and given.approved is not None:
                    asked.decisions.append(Decision(given.id, given.approved, message=given.reason))
                elif part.state == "output-available" and id.startswith(_QUESTION):
                    asked.answers[id.removeprefix(_QUESTION)] = part.output
        else:
            last = said.pop()
            parts = [_as_input(part) for part in last.parts if part.type in ("text", "file")]
            asked.message_id, asked.message = last.id, content_of(parts)
            asked.replaces_reply = (
                self.trigger == "regenerate-message" or self.message_id == last.id
            )
        while said and said[-1].role != "user":
            asked.shown += [part.text for part in said.pop().parts if part.type == "text"]
        return asked


class VercelHistory(BaseModel):
    messages: list[dict[str, Any]]


class VercelEndpoints:
    def __init__(self, service: Service) -> None:
        self._service = service

    def all(self) -> list[Endpoint]:
        return [
            Endpoint("POST", "/ui/vercel", self.vercel_send, VercelRequest, streams=True),
            Endpoint("GET", "/ui/vercel/{id}/stream", self.vercel_reconnect, streams=True),
            Endpoint("GET", "/ui/vercel/{id}/messages", self.vercel_history, None, VercelHistory),
        ]

    async def vercel_send(self, request: Request, body: VercelRequest) -> Response:
        """Take a message, an answer or a decision from the Vercel AI SDK's `useChat`."""
        has_history = len(body.messages) > 1
        frames = self._frames(request, body.id, body.asked(), body.continued(), has_history)
        return await streamed(request, frames, _error_frame, _HEADERS, until="disconnect")

    async def vercel_reconnect(self, request: Request) -> Response:
        """Give the latest reply from its start. It replaces what the client has of it."""
        await self._service.permit(request, "read", id := request.path_params["id"])
        if not await (await self._service.conversation(request, id)).info():
            return Response(status_code=204)
        frames = self._frames(request, id, Asked(), None, False)
        return await streamed(request, frames, _error_frame, _HEADERS, until="disconnect")

    async def vercel_history(self, request: Request) -> VercelHistory:
        """Give the conversation as `useChat` takes it. It is empty if it has not begun."""
        await self._service.permit(request, "read", id := request.path_params["id"])
        chat, is_staff = await self._service.conversation(request, id), request.scope[IS_STAFF]
        await (turns := Turns(is_staff=is_staff)).read(chat)
        waits = await Waits.of(chat, is_staff=is_staff)
        return VercelHistory(messages=[m for turn in turns.all for m in _messages(turn, waits)])

    async def _frames(
        self,
        request: Request,
        id: str,
        asked: Asked,
        continued: VercelMessage | None,
        has_history: bool,
    ) -> AsyncIterator[bytes]:
        async with replying(self._service, request, id, asked) as reply:
            writer = _Writer(continued.parts if continued else [])
            so_far = [*writer.stored(reply.missed if has_history else [], set())]
            if not (continued or reply.is_new):
                so_far += writer.stored(reply.turn.events, (await reply.waits()).call_ids)
            named = {} if continued else {"messageId": _reply_id(reply.turn)}
            # Without a new step, `sendAutomaticallyWhen` would send the same answers again.
            step = [{"type": "start-step"}] if continued else []
            yield _framed([{"type": "start", **named}, *step, *so_far])
            async for event in reply.events():
                yield _framed(writer.chunks(event))
            ending = await reply.ending()
        yield _framed(writer.waiting(ending.waits))
        metadata = {"status": ending.status, "agent": ending.agent}
        yield frame({"type": "message-metadata", "messageMetadata": metadata})
        if ending.error:
            raise ending.error
        if ending.status == "cancelled":
            yield frame({"type": "abort", "reason": "cancelled"}) + DONE
        else:
            reason = "tool-calls" if ending.waits.call_ids else "stop"
            yield frame({"type": "finish", "finishReason": reason}) + DONE


class _Writer:
    def __init__(self, parts: Iterable[VercelPart] = ()) -> None:
        self._calls = {part.tool_call_id for part in parts}
        """Those that the client has. It fails on a result for any other."""

        self._denied = {
            p.tool_call_id for p in parts if p.approval and p.approval.approved is False
        }
        self._text_id: str | None = None
        self._texts = 0

    def stored(self, events: Iterable[Event], waiting: set[str]) -> Iterator[Json]:
        for event in events:
            if event.type == "message":
                yield from self._text(event.data["content"])
            elif event.type == "question" and (id := event.data["call_id"]) not in waiting:
                yield from self._call(_QUESTION + id, "ask_user", _question(**event.data))
                yield _output(_QUESTION + id, None)
            yield from self.chunks(event)

    def chunks(self, event: Event) -> Iterator[Json]:
        data, id = event.data, event.data.get("call_id", "")
        match event.type:
            case "text":
                yield from self._text(data["delta"])
            case "restart" if self._text_id:
                self._text_id = None
                yield {"type": "reset-step"}
            case "message" if self._text_id:
                who = {"agents": {"author": event.author, "role": data["role"]}}
                yield {"type": "text-end", "id": self._text_id, "providerMetadata": who}
                self._text_id = None
            case "tool_call":
                yield from self._call(id, data["tool_name"], _parsed(data["arguments"]))
            case "decision" if id in self._calls and not data["approved"]:
                self._denied.add(id)
                yield {"type": "tool-output-denied", "toolCallId": id}
            case "tool_result" if id in self._calls and id not in self._denied:
                yield _output(id, data["output"])
            case "handoff":
                yield {"type": "data-handoff", "data": data}
            case "progress" | "nested":
                yield {"type": f"data-{event.type}", "data": data, "transient": True}

    def waiting(self, waits: Waits) -> Iterator[Json]:
        for call in waits.approvals:
            id = call.call_id
            if id not in self._calls:  # An agent inside a tool has made it.
                yield from self._call(id, call.tool_name, _parsed(call.arguments))
            yield {"type": "tool-approval-request", "approvalId": id, "toolCallId": id}
        for asked in waits.questions:
            if (id := _QUESTION + asked.call_id) not in self._calls:
                question = _question(asked.question, asked.answer_schema)
                yield from self._call(id, "ask_user", question, is_ours=False)

    def _text(self, delta: str) -> Iterator[Json]:
        if self._text_id is None:
            self._texts += 1
            self._text_id = str(self._texts)
            yield {"type": "start-step"}  # So that `reset-step` takes back only this text.
            yield {"type": "text-start", "id": self._text_id}
        yield {"type": "text-delta", "id": self._text_id, "delta": delta}

    def _call(self, id: str, name: str, input: Any, *, is_ours: bool = True) -> Iterator[Json]:
        self._calls.add(id)
        chunk = {"type": "tool-input-available", "toolCallId": id, "toolName": name}
        yield chunk | {"input": input, "providerExecuted": is_ours}


def _messages(turn: Turn, waits: Waits) -> Iterator[Json]:
    if turn.message is not None:
        yield {"id": turn.id, "role": "user", "parts": _user_parts(turn.message)}
    writer = _Writer()
    chunks = [*writer.stored(turn.events, waits.call_ids), *writer.waiting(waits.in_turn(turn))]
    if parts := _parts(chunks):
        yield {"id": _reply_id(turn), "role": "assistant", "parts": parts}


def _parts(chunks: list[Json]) -> list[Json]:
    """What the client makes of the chunks of stored events."""
    parts: list[Json] = []
    calls: dict[str, Json] = {}
    for chunk in chunks:
        id = chunk.get("toolCallId", "")
        match chunk["type"]:
            case "start-step":
                parts.append({"type": "step-start"})
            case "text-delta":
                parts.append({"type": "text", "text": chunk["delta"], "state": "done"})
            case "text-end":
                parts[-1]["providerMetadata"] = chunk["providerMetadata"]
            case "data-handoff":
                parts.append(chunk)
            case "tool-input-available":
                calls[id] = {key: chunk[key] for key in ("toolCallId", "input", "providerExecuted")}
                calls[id] |= {"type": f"tool-{chunk['toolName']}", "state": "input-available"}
                parts.append(calls[id])
            case "tool-approval-request":
                calls[id] |= {"state": "approval-requested", "approval": {"id": id}}
            case "tool-output-denied":
                calls[id] |= {"state": "output-denied", "approval": {"id": id, "approved": False}}
            case "tool-output-available":
                calls[id] |= {"state": "output-available", "output": chunk["output"]}
    return parts


def _user_parts(content: Content) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    texts = [{"type": "text", "text": part["text"]} for part in content if "text" in part]
    urls = filter(None, (part.get("image_url") for part in content))
    return [*({"type": "file", "mediaType": "image/*", "url": url} for url in urls), *texts]


def _as_input(part: VercelPart) -> Json:
    if part.type == "text":
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": part.url}


def _reply_id(turn: Turn) -> str:
    return f"reply-{turn.id}"


def _question(question: str | None, answer_schema: Json | None, **_: Any) -> Json:
    return {"question": question, "answerSchema": answer_schema}


def _output(id: str, output: Any) -> Json:
    return {"type": "tool-output-available", "toolCallId": id, "output": output}


def _parsed(arguments: str) -> Any:
    """A model may write anything there, and NaN or 1e999 could not be sent on."""
    try:
        json.dumps(parsed := json.loads(arguments), allow_nan=False)
    except (ValueError, RecursionError):
        return arguments
    return parsed


def _framed(chunks: Iterable[Json]) -> bytes:
    return b"".join(map(frame, chunks))


def _error_frame(refusal: Refusal) -> bytes:
    """The text is the body that an early error has, so that a client reads both the same way."""
    return frame({"type": "error", "errorText": json_bytes(refusal.body).decode()}) + DONE
