"""The endpoints for conversations and approvals."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from agents._core.tool_output import CallResult
from agents.conversation import Conversation, HostedRun
from agents.server import shapes, views
from agents.server.endpoint import Endpoint, plain
from agents.server.sse import frame, streamed
from agents.serving.lifespan import detach
from agents.serving.refusal import Refusal
from agents.serving.service import Action, Decision, Service
from agents.stores import ConversationInfo

Reply = shapes.Turn | Response


class ConversationEndpoints:
    def __init__(self, service: Service) -> None:
        self._service, self._host = service, service.host

    def all(self) -> list[Endpoint]:
        one, call = "/conversations/{id}", "/conversations/{id}/approvals/{call_id}"
        return [
            Endpoint("GET", "/conversations", self.find, shapes.Listing, shapes.Conversations),
            Endpoint("GET", "/approvals", self.approvals, shapes.Page, shapes.Approvals),
            Endpoint("POST", f"{one}/messages", self.send, shapes.Send, shapes.Turn),
            Endpoint("GET", f"{one}/messages", self.history, shapes.HistoryPage, shapes.Transcript),
            Endpoint("POST", f"{one}/resume", self.resume, shapes.Resume, shapes.Turn),
            Endpoint("POST", f"{one}/cancel", self.cancel, shapes.Cancel, shapes.Cancelled),
            Endpoint("POST", f"{call}/approve", self.approve, shapes.Approve, shapes.Turn),
            Endpoint("POST", f"{call}/reject", self.reject, shapes.Reject, shapes.Turn),
            Endpoint("GET", one, self.status, None, shapes.Standing),
            Endpoint("DELETE", one, self.delete),
        ]

    async def find(self, request: Request, query: shapes.Listing) -> shapes.Conversations:
        """List conversations, the last written first."""
        await self._service.permit(request, "list")
        found = await self._service.store.conversations(**query.model_dump())
        return shapes.Conversations(conversations=[*map(shapes.Listed.model_validate, found)])

    async def approvals(self, request: Request, query: shapes.Page) -> shapes.Approvals:
        """List the calls that wait for a decision in any conversation, the oldest first."""
        await self._service.permit(request, "list")
        return shapes.Approvals(approvals=await self._service.store.approvals(**query.model_dump()))

    async def status(self, request: Request) -> shapes.Standing:
        """Say where a conversation stands."""
        chat, info = await self._existing(request, "read")
        return shapes.Standing(
            conversation_id=chat.id,
            status=info.status,
            error_code=info.error_code,
            in_doubt=info.in_doubt,
            agent=info.agent,
            approvals=await chat.pending(),
            usage=shapes.Spent.model_validate(await chat.usage()),
        )

    async def history(self, request: Request, query: shapes.HistoryPage) -> shapes.Transcript:
        """Give what was said and done, the oldest first."""
        chat, _ = await self._existing(request, "read")
        events = await chat.transcript(query.limit, query.before)
        before = events[0].id if len(events) == query.limit else None
        return shapes.Transcript(items=[*map(views.item, events)], before=before)

    async def delete(self, request: Request) -> Response:
        """Remove a conversation, if it exists."""
        id = await self._id(request, "delete")
        if await self._misses_a_conversation(id):
            problem = "Nothing was deleted. The path must end with the conversation's id."
            raise Refusal(404, "not_found", problem)
        await self._host.conversation(id).delete()
        return Response(status_code=204)

    async def send(self, request: Request, body: shapes.Send) -> Reply:
        """Send the user's message. The first one starts the conversation."""
        id = await self._id(request, "send")
        conversation = await self._service.for_running(request, id)
        content = body.model_dump()["message"]
        message: Any = content
        if not isinstance(content, str):
            message = [{"role": "user", "content": content}]
        options = body.model_dump(include={"stream", "message_id", "drop_unanswered"})

        async def start() -> HostedRun:
            return self._service.send(conversation, message, **options)

        return await _reply(request, body, start)

    async def resume(self, request: Request, body: shapes.Resume) -> Reply:
        """Carry on after a decision, an error or a crash. If all is done, give the last result."""
        chat, _ = await self._existing(request, "resolve" if body.resolve else "send")
        conversation = await self._service.for_running(request, chat.id)
        resolve = {
            call_id: how if isinstance(how, str) else CallResult(how.result)
            for call_id, how in body.resolve.items()
        }

        async def start() -> HostedRun:
            return self._host.resume(conversation, stream=body.stream, resolve=resolve or None)

        return await _reply(request, body, start)

    async def cancel(self, request: Request, body: shapes.Cancel) -> shapes.Cancelled:
        """Stop the run, in whichever process, and withdraw the calls that wait."""
        conversation = await self._service.for_running(request, await self._id(request, "send"))
        cancelling = detach(request.scope, conversation.cancel(grace=body.grace))
        return shapes.Cancelled(cancelled=await asyncio.shield(cancelling))

    async def approve(self, request: Request, body: shapes.Approve) -> Reply:
        """Let a call run, perhaps with other arguments."""
        return await self._decide(request, body, approved=True, arguments=body.arguments)

    async def reject(self, request: Request, body: shapes.Reject) -> Reply:
        """Refuse a call."""
        return await self._decide(request, body, approved=False, message=body.message)

    async def _decide(self, request: Request, body: shapes.Decide, **verdict: Any) -> Reply:
        _, info = await self._existing(request, "decide")
        id = info.id
        call_id = request.path_params["call_id"]
        decision = Decision(call_id, by=body.by, always=body.always, **verdict)
        if not body.resume:
            await self._service.decide(request, id, decision)
            return Response(status_code=204)
        # Once the decision is made, "busy" would be untrue: another call may just be running.
        conversation = await self._service.for_running(request, id, wait=True)

        async def start() -> HostedRun:
            await self._service.decide(request, id, decision)
            return self._host.resume(conversation, stream=body.stream, asked_at=info.record_count)

        return await _reply(request, body, start)

    async def _misses_a_conversation(self, id: str) -> bool:
        """An id may hold slashes, so a slip such as `7/` or `7/messages` is read as one."""
        exists = self._service.store.info
        if "/" not in id or await exists(id):
            return False
        steps = id.lstrip("/").split("/")
        for length in range(1, len(steps) + 1):
            if (meant := "/".join(steps[:length])) and await exists(meant):
                return True
        return False

    async def _id(self, request: Request, action: Action) -> str:
        id: str = request.path_params["id"]
        await self._service.permit(request, action, id)
        return id

    async def _existing(
        self, request: Request, action: Action
    ) -> tuple[Conversation[Any], ConversationInfo]:
        chat = self._host.conversation(await self._id(request, action))
        if (info := await chat.info()) is None:
            raise Refusal(404, "not_found", "There is no such conversation.")
        return chat, info


async def _reply(
    request: Request, body: shapes.Run, start: Callable[[], Awaitable[HostedRun]]
) -> Reply:
    async def whole() -> shapes.Turn:
        return await views.turn(await start())

    async def frames() -> AsyncIterator[bytes]:
        run = await start()
        async for event in run.updates():
            yield views.event_frame(event)
        yield frame(plain(await views.turn(run)), "done")

    if body.stream:
        return await streamed(request, frames(), "error")
    return await asyncio.shield(detach(request.scope, whole()))
