"""OpenAI's Chat Completions API, with the team as the model."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from itertools import takewhile
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from agents._core.util import Json
from agents.conversation import Conversation, HostedRun, RunInfo
from agents.exceptions import InputGuardrailTripwireTriggered
from agents.server.chat_input import ChatInput, Said
from agents.server.endpoint import Endpoint
from agents.server.shapes import InlineImage
from agents.server.sse import DONE, frame, streamed
from agents.serving.callers import IS_STAFF
from agents.serving.lifespan import detach
from agents.serving.refusal import refusal_for
from agents.serving.service import Service, json_response, new_id
from agents.serving.words import words_of

_CONVERSATION = "x-conversation-id"
_LOOK_BACK = 100
# OpenAI's clients repeat a request that fails, and that would run the tools again.
_ONCE = {"x-should-retry": "false"}


class ChatText(BaseModel):
    type: Literal["text"]
    text: str


class ChatImageUrl(BaseModel):
    url: InlineImage


class ChatImage(BaseModel):
    type: Literal["image_url"]
    image_url: ChatImageUrl


class ChatMessage(BaseModel):
    role: Literal["user", "assistant", "system", "developer"]
    content: list[Annotated[ChatText | ChatImage, Field(discriminator="type")]] | str | None = None

    def for_agents(self) -> str | list[Json]:
        """The content, as plain text unless a user sent an image."""
        if not isinstance(self.content, list):
            return self.content or ""
        if self.role != "user" or all(isinstance(part, ChatText) for part in self.content):
            return "\n".join(part.text for part in self.content if isinstance(part, ChatText))
        return [
            {"type": "input_text", "text": part.text}
            if isinstance(part, ChatText)
            else {"type": "input_image", "image_url": part.image_url.url}
            for part in self.content
        ]


class ChatStreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Other fields, such as `model`, `temperature` and `tools`, are ignored."""

    messages: list[ChatMessage]
    stream: bool | None = None
    stream_options: ChatStreamOptions | None = None
    n: Literal[1] | None = None
    drop_unanswered: bool | None = None

    def said(self) -> list[Said]:
        """Front ends add system messages of their own accord, so those are dropped, not refused."""
        return [(m.role, m.for_agents()) for m in self.messages if m.role in ("user", "assistant")]


class ChatCompletion(BaseModel):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[dict[str, Any]]
    usage: dict[str, int]


class ChatModels(BaseModel):
    object: Literal["list"] = "list"
    data: list[dict[str, Any]]


class ChatEndpoints:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._started = int(time.time())

    def all(self) -> list[Endpoint]:
        return [
            Endpoint("GET", "/v1/models", self.models, None, ChatModels),
            Endpoint("POST", "/v1/chat/completions", self.chat, ChatRequest, ChatCompletion, _ONCE),
        ]

    async def models(self, request: Request) -> ChatModels:
        """List the team as the one model."""
        await self._service.caller(request)
        model = {"id": self._service.agent.name, "object": "model", "created": self._started}
        return ChatModels(data=[model | {"owned_by": "handoff-agents"}])

    async def chat(self, request: Request, body: ChatRequest) -> Response:
        """Answer as OpenAI's Chat Completions API does.

        An unknown X-Conversation-Id starts a conversation from all the messages. If guardrails
        block those, they are tried once more without earlier user messages that have no reply.
        A LocalTriage reads only the last, so it needs a fallback for a follow-up. A stream also
        has what agents said on the way, and the start of any reply that was retried.
        """
        service, named = self._service, request.headers.get(_CONVERSATION)
        id = f"chat-{new_id()}" if named is None else unquote(named)
        await service.permit(request, "send", id)
        message_id = request.headers.get("idempotency-key") if named else None
        given = ChatInput.of(body.said(), message_id)
        conversation = await service.for_running(request, id)
        head = {"id": f"chatcmpl-{new_id()}", "created": int(time.time())}
        head["model"] = service.agent.name
        headers, is_staff = {_CONVERSATION: quote(id)}, request.scope[IS_STAFF]
        posted = await _staffs_messages(conversation, message_id) if named else []

        async def first_try() -> ChatInput:
            return await given.new_to(conversation) if named else given

        def start(input: ChatInput) -> HostedRun:
            options = {
                "message_id": input.message_id,
                "drop_unanswered": bool(body.drop_unanswered),
            }
            return service.send(conversation, input.message, stream=bool(body.stream), **options)

        async def whole() -> RunInfo:
            input = await first_try()
            while True:
                try:
                    return await start(input).result()
                except InputGuardrailTripwireTriggered as block:
                    input = input.after(block)

        async def frames() -> AsyncIterator[bytes]:
            chunks, input = _Chunks(head, posted), await first_try()
            while True:
                try:
                    async for words in words_of(run := start(input)):
                        yield chunks.saying(*words)
                    break
                except InputGuardrailTripwireTriggered as block:
                    input = input.after(block)
            result = await run.result()
            if result.status == "paused" or not chunks.has_begun:
                yield chunks.saying(_text(result, is_staff), True)
            yield chunks.of({}, "stop")
            if body.stream_options and body.stream_options.include_usage:
                yield frame(chunks.head | {"choices": [], "usage": _usage(result)})
            yield DONE

        try:
            if body.stream:
                return await streamed(request, frames(), lambda e: frame(e.body), headers)
            result = await asyncio.shield(detach(request.scope, whole()))
        except Exception as error:
            # Tools may have run. With the id, the caller can resume and need not start again.
            refusal = refusal_for(error, for_staff=is_staff)
            return json_response(refusal.body, refusal.status, headers | _ONCE)
        said = {"role": "assistant", "content": "\n\n".join([*posted, _text(result, is_staff)])}
        choice = {"index": 0, "message": said, "finish_reason": "stop"}
        reply = {"object": "chat.completion", "choices": [choice], "usage": _usage(result)}
        return json_response(head | reply, headers=headers)


class _Chunks:
    def __init__(self, head: Json, posted: list[str]) -> None:
        self.head = head | {"object": "chat.completion.chunk"}
        self.has_begun = False
        self._posted = posted
        """Held for the first chunk, so that an early error still gets a status of its own."""

    def saying(self, text: str, begins_message: bool) -> bytes:
        if not self.has_begun:
            self.has_begun = True
            return self.of({"role": "assistant", "content": "\n\n".join([*self._posted, text])})
        return self.of({"content": f"\n\n{text}" if begins_message else text})

    def of(self, delta: Json, finish: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return frame(self.head | {"choices": [choice]})


async def _staffs_messages(chat: Conversation[Any], message_id: str | None) -> list[str]:
    """Those since the user last wrote. A front end can be shown them only in a reply."""
    said = [e for e in await chat.transcript(_LOOK_BACK, for_staff=False) if e.type == "message"]
    if message_id and (first := await chat.run(message_id)):  # A repeat gets what the first did.
        asks = [n for n, event in enumerate(said) if event.data["role"] == "user"]
        if not first.is_latest:
            return []
        said = said[: asks[-1]] if asks and first.status != "blocked" else said
    unseen = takewhile(lambda event: event.data["role"] != "user", reversed(said))
    return [f"{e.author}: {e.data['content']}" for e in unseen if e.data["role"] == "staff"][::-1]


def _text(result: RunInfo, is_staff: bool) -> str:
    if names := dict.fromkeys(call.tool_name for call in result.approvals):
        what = f": {', '.join(names)}" if is_staff else " it"
        return f"This is waiting for someone to approve{what}."
    if questions := [call.question for call in result.deferred if call.question]:
        return "\n\n".join(questions)
    if result.deferred or result.status == "with_human":
        return (
            result.answer or f"This is waiting for {'a result' if result.deferred else 'a person'}."
        )
    return result.answer or ""


def _usage(result: RunInfo) -> Json:
    usage = result.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
    }
