"""The endpoints for conversations and approvals."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from agents._util import Json
from agents.conversation import Conversation, TurnOptions
from agents._resolution import Resolution
from agents.engine.state import State
from agents.exceptions import UserError
from agents.server import shapes, views
from agents.server.endpoint import Endpoint, plain
from agents.server.sse import frame, streamed
from agents.serving.detached import detach
from agents.serving.refusal import Refusal
from agents.serving.service import Action, Decision, Service
from agents.tool_output import CallResult

Reply = shapes.Turn | Response


class ConversationEndpoints:
    def __init__(self, service: Service) -> None:
        self._service = service

    def all(self) -> list[Endpoint]:
        one, call = "/conversations/{id}", "/conversations/{id}/approvals/{call_id}"
        return [
            Endpoint("GET", "/conversations", self.find, shapes.Listing, shapes.Conversations),
            Endpoint("GET", "/approvals", self.approvals, None, shapes.Approvals),
            Endpoint("POST", f"{one}/messages", self.send, shapes.Send, shapes.Turn),
            Endpoint("GET", f"{one}/messages", self.history, None, shapes.Transcript),
            Endpoint("POST", f"{one}/resume", self.resume, shapes.Resume, shapes.Turn),
            Endpoint("POST", f"{call}/approve", self.approve, shapes.Approve, shapes.Turn),
            Endpoint("POST", f"{call}/reject", self.reject, shapes.Reject, shapes.Turn),
            Endpoint("GET", one, self.status, None, shapes.Standing),
            Endpoint("DELETE", one, self.delete),
        ]

    async def find(self, request: Request, query: shapes.Listing) -> shapes.Conversations:
        """List conversations, the last written first."""
        await self._service.permit(request, "list")
        found = await self._service.store.conversations(**query.model_dump())
        return shapes.Conversations(conversations=found)

    async def approvals(self, request: Request) -> shapes.Approvals:
        """List the calls that wait for a decision in any conversation, the oldest first."""
        await self._service.permit(request, "list")
        return shapes.Approvals(approvals=await self._service.store.approvals())

    async def status(self, request: Request) -> shapes.Standing:
        """Say where a conversation stands."""
        return views.standing(*await self._existing(request, "read"))

    async def history(self, request: Request) -> shapes.Transcript:
        """Give all that was said and done."""
        _, state = await self._existing(request, "read")
        return views.transcript(state)

    async def delete(self, request: Request) -> Response:
        """Remove a conversation, if it exists."""
        id = await self._id(request, "delete")
        if await self._misses_a_conversation(id):
            problem = "Nothing was deleted. The path must end with the conversation's id."
            raise Refusal(404, "not_found", problem)
        await self._service.conversation(id).delete()
        return Response(status_code=204)

    async def send(self, request: Request, body: shapes.Send) -> Reply:
        """Send the user's message. The first one starts the conversation."""
        id = await self._id(request, "send")
        conversation = await self._service.for_running(request, id)
        content = body.model_dump()["message"]
        message: Any = content
        if not isinstance(content, str):
            message = [{"role": "user", "content": content}]
        start = conversation.send_streamed if body.stream else conversation.send
        options = self._service.sending(conversation, message, body.message_id)
        keywords: Json = {"message_id": body.message_id, "drop_unanswered": body.drop_unanswered}
        return await _run(request, body, options, partial(start, message, **keywords))

    async def resume(self, request: Request, body: shapes.Resume) -> Reply:
        """Carry on after a decision, an error or a crash. If all is done, give the last result."""
        id, _ = await self._existing(request, "resolve" if body.resolve else "send")
        conversation = await self._service.for_running(request, id)
        start = conversation.resume_streamed if body.stream else conversation.resume
        return await _run(request, body, _resolving(conversation, body), start)

    async def approve(self, request: Request, body: shapes.Approve) -> Reply:
        """Let a call run, perhaps with other arguments."""
        return await self._decide(request, body, approved=True, arguments=body.arguments)

    async def reject(self, request: Request, body: shapes.Reject) -> Reply:
        """Refuse a call."""
        return await self._decide(request, body, approved=False, message=body.message)

    async def _decide(self, request: Request, body: shapes.Decide, **verdict: Any) -> Reply:
        id, _ = await self._existing(request, "decide")
        call_id = request.path_params["call_id"]
        decision = Decision(call_id, by=body.by, always=body.always, **verdict)
        if not body.resume:
            await self._service.decide(request, id, decision)
            return Response(status_code=204)
        conversation = await self._service.for_running(request, id)

        @asynccontextmanager
        async def decided() -> AsyncIterator[TurnOptions[Any]]:
            await self._service.decide(request, id, decision)
            yield {}

        start = conversation.resume_streamed if body.stream else conversation.resume
        return await _run(request, body, decided(), start)

    async def _misses_a_conversation(self, id: str) -> bool:
        """An id may hold slashes, so a slip such as `7/` or `7/messages` is read as one."""
        read = self._service.store.read
        if "/" not in id or await read(id):
            return False
        steps = id.lstrip("/").split("/")
        for length in range(1, len(steps) + 1):
            if (meant := "/".join(steps[:length])) and await read(meant):
                return True
        return False

    async def _id(self, request: Request, action: Action) -> str:
        id: str = request.path_params["id"]
        await self._service.permit(request, action, id)
        return id

    async def _existing(self, request: Request, action: Action) -> tuple[str, State]:
        id = await self._id(request, action)
        state = (await self._service.log(id)).state
        if not state.progress:
            raise Refusal(404, "not_found", "There is no such conversation.")
        return id, state


@asynccontextmanager
async def _resolving(
    conversation: Conversation[Any], body: shapes.Resume
) -> AsyncIterator[TurnOptions[Any]]:
    resolve: dict[str, Resolution] = {
        call_id: how if isinstance(how, str) else CallResult(how.result)
        for call_id, how in body.resolve.items()
    }
    try:
        yield {"resolve": resolve} if resolve else {}
    except UserError as error:
        if resolve and error.run_data is None:
            doubted = {call.call_id for call in await conversation.unresolved()}
            if resolve.keys() - doubted:
                problem = "Only a call that is in doubt can be resolved."
                raise Refusal(409, "not_in_doubt", problem) from None
        raise


async def _run(
    request: Request,
    body: shapes.Run,
    prepared: AbstractAsyncContextManager[TurnOptions[Any]],
    start: Callable[..., Any],
) -> Reply:
    """Run the agents apart from the request. `start` is a streaming method if the body asks."""
    id = request.path_params["id"]

    async def whole() -> shapes.Turn:
        async with prepared as options:
            return views.turn(id, await start(**options))

    async def frames() -> AsyncIterator[bytes]:
        async with prepared as options:
            result = start(**options)
            async for event in result.stream_events():
                if shown := views.event_frame(event, result):
                    yield shown
        yield frame(plain(views.turn(id, result)), "done")

    if body.stream:
        return await streamed(request, frames(), "error")
    return await asyncio.shield(detach(request.scope, whole()))
