"""AG-UI. A thread is a conversation, and a snapshot puts right a client that has fallen behind."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import datetime
from typing import Any

from ag_ui import core as ag
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from agents._core.util import Json
from agents.conversation import Event
from agents.server.endpoint import Endpoint
from agents.server.sse import frame, streamed
from agents.server.ui.reply import Asked, Ending, Reply, content_of, replying
from agents.server.ui.turns import Content, Turn, Waits
from agents.serving.refusal import Refusal
from agents.serving.service import Decision, Service

_APPROVAL, _QUESTION = "approval-", "question-"
"""These begin the ids of interrupts."""


class Verdict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    approved: bool
    message: str | None = None
    arguments: dict[str, Any] | None = None


class AgUiEndpoints:
    def __init__(self, service: Service) -> None:
        self._service = service

    def all(self) -> list[Endpoint]:
        return [Endpoint("POST", "/ui/ag-ui", self.ag_ui, ag.RunAgentInput, streams=True)]

    async def ag_ui(self, request: Request, body: ag.RunAgentInput) -> Response:
        """Run the team for an AG-UI client, or bring one up to date."""
        frames = self._frames(request, body, _asked(body))
        return await streamed(request, frames, _error_frame, until="disconnect")

    async def _frames(
        self, request: Request, body: ag.RunAgentInput, asked: Asked
    ) -> AsyncIterator[bytes]:
        ids: Json = {"thread_id": body.thread_id, "run_id": body.run_id}
        async with replying(self._service, request, body.thread_id, asked) as reply:
            yield _framed([ag.RunStartedEvent(**ids, protocol_version=ag.PROTOCOL_VERSION)])
            writer = _Writer(reply.turn)
            if reply.missed or not reply.is_new:
                if reply.turn.message is None and reply.turn.status == "running" and asked.message:
                    reply.turn.message = asked.message  # Guardrails are still checking it.
                yield _framed(await _snapshots(reply, [each.id for each in body.messages]))
            async for event in reply.events():
                yield _framed(writer.events(event))
                if event.type == "restart":
                    yield _framed(await _snapshots(reply, []))
            ending = await reply.ending()
        if ending.error:
            raise ending.error
        result = {"status": ending.status, "agent": ending.agent}
        yield _framed([ag.RunFinishedEvent(**ids, outcome=_outcome(ending), result=result)])


class _Writer:
    def __init__(self, turn: Turn) -> None:
        self._turn, self._open = turn, ""
        self._said = sum(event.type == "message" for event in turn.events)

    def events(self, event: Event) -> Iterator[ag.BaseEvent]:
        data, id = event.data, event.data.get("call_id", "")
        match event.type:
            case "text":
                if not self._open:
                    self._open = _message_id(self._turn, "said", self._said)
                    yield ag.TextMessageStartEvent(
                        message_id=self._open, role="assistant", name=event.author
                    )
                yield ag.TextMessageContentEvent(message_id=self._open, delta=data["delta"])
            case "message" | "restart":
                if self._open:
                    yield ag.TextMessageEndEvent(message_id=self._open, metadata=_metadata(event))
                self._open, self._said = "", self._said + (event.type == "message")
            case "tool_call":
                parent = _message_id(self._turn, "call", id)
                yield ag.ToolCallStartEvent(
                    tool_call_id=id, tool_call_name=data["tool_name"], parent_message_id=parent
                )
                yield ag.ToolCallArgsEvent(tool_call_id=id, delta=data["arguments"])
                yield ag.ToolCallEndEvent(tool_call_id=id)
            case "tool_result":
                own = _message_id(self._turn, "result", id)
                yield ag.ToolCallResultEvent(
                    message_id=own, tool_call_id=id, content=data["output"]
                )
            case "handoff" | "progress" | "nested":
                yield ag.CustomEvent(name=event.type, value=data)


def _asked(body: ag.RunAgentInput) -> Asked:
    asked, said = Asked(), list(body.messages)
    if said and isinstance(last := said[-1], ag.UserMessage):
        parts = [ag.TextPart(text=last.content)] if isinstance(last.content, str) else last.content
        asked.message_id, asked.message = said.pop().id, content_of([*map(_as_input, parts)])
    while said and said[-1].role != "user":
        if isinstance(earlier := said.pop(), ag.AssistantMessage) and earlier.content:
            asked.shown.append(earlier.content)
    for entry in body.resume or ():
        kind, _, call_id = entry.interrupt_id.partition("-")
        if entry.status == "cancelled":
            asked.abandoned.append(call_id)
        elif f"{kind}-" == _APPROVAL:
            asked.decisions.append(Decision(call_id, **dict(_verdict(entry.payload))))
        else:
            asked.answers[call_id] = entry.payload
    return asked


def _verdict(payload: Any) -> Verdict:
    try:
        return Verdict.model_validate(payload)
    except ValidationError:
        problem = 'resume: Give {"approved": true or false}, and if you like message or arguments.'
        raise Refusal(400, "invalid_request", problem) from None


def _as_input(part: Any) -> Json:
    if isinstance(part, ag.TextPart):
        return {"type": "input_text", "text": part.text}
    if isinstance(part, ag.ImagePart) and isinstance(source := part.source, ag.DataSource):
        url = f"data:{source.mime_type};base64,{source.value}"
        return {"type": "input_image", "image_url": url}
    if isinstance(part, ag.ImagePart) and isinstance(part.source, ag.UrlSource):
        return {"type": "input_image", "image_url": part.source.value}
    return {"type": part.type}


async def _snapshots(reply: Reply, had: list[str]) -> list[ag.BaseEvent]:
    messages = [message for turn in await reply.history() for message in _messages(turn)]
    ids = dict.fromkeys(message.id for message in messages)
    kept = [id for id in had if id in ids]
    # A client keeps what it has in its place, so it must first drop all that to get a new order.
    emptied = [] if kept == list(ids)[: len(kept)] else [ag.MessagesSnapshotEvent(messages=[])]
    return [*emptied, ag.MessagesSnapshotEvent(messages=messages)]


def _messages(turn: Turn) -> Iterator[ag.Message]:
    if turn.message is not None:
        yield ag.UserMessage(id=turn.id, content=_user_content(turn.message))
    said = 0
    for event in turn.events:
        data, id = event.data, event.data.get("call_id", "")
        if event.type == "message":
            own, said = _message_id(turn, "said", said), said + 1
            yield ag.AssistantMessage(
                id=own, content=data["content"], name=event.author, metadata=_metadata(event)
            )
        elif event.type == "tool_call":
            function = ag.FunctionCall(name=data["tool_name"], arguments=data["arguments"])
            calls = [ag.ToolCall(id=id, function=function)]
            yield ag.AssistantMessage(id=_message_id(turn, "call", id), tool_calls=calls)
        elif event.type == "tool_result":
            own = _message_id(turn, "result", id)
            yield ag.ToolMessage(id=own, tool_call_id=id, content=data["output"])


def _user_content(content: Content) -> str | list[ag.ContentPart]:
    if isinstance(content, str):
        return content
    return [
        ag.ImagePart(source=ag.UrlSource(value=part["image_url"]))
        if part.get("image_url")
        else ag.TextPart(text=part.get("text", ""))
        for part in content
    ]


def _message_id(turn: Turn, kind: str, key: str | int) -> str:
    return f"{turn.id}-{kind}-{key}"


def _metadata(event: Event) -> Json | None:
    return {"role": "staff"} if event.data.get("role") == "staff" else None


def _outcome(ending: Ending) -> ag.RunFinishedOutcome:
    if ending.status == "cancelled":
        return ag.RunFinishedCancelledOutcome()
    if interrupts := [*_interrupts(ending.waits)]:
        return ag.RunFinishedInterruptOutcome(interrupts=interrupts)
    return ag.RunFinishedSuccessOutcome()


def _interrupts(waits: Waits) -> Iterator[ag.Interrupt]:
    for call in waits.approvals:
        yield ag.Interrupt(
            id=_APPROVAL + call.call_id,
            reason="tool_call",
            message=f"Approve {call.tool_name}?",
            tool_call_id=call.call_id,
            response_schema=Verdict.model_json_schema(),
            expires_at=_iso(call.expires_at),
            metadata={"toolName": call.tool_name, "arguments": call.arguments},
        )
    for asked in waits.questions:
        yield ag.Interrupt(
            id=_QUESTION + asked.call_id,
            reason="input_required",
            message=asked.question,
            response_schema=asked.answer_schema,
            expires_at=_iso(asked.expires_at),
        )


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


def _framed(events: Iterable[ag.BaseEvent]) -> bytes:
    return b"".join(frame(event.model_dump(by_alias=True)) for event in events)


def _error_frame(refusal: Refusal) -> bytes:
    return _framed([ag.RunErrorEvent(message=refusal.message, code=refusal.code)])
