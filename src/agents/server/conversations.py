"""The endpoints for conversations and approvals."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from typing import Any

from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from agents._core.tool_output import CallResult
from agents._core.util import Json
from agents.conversation import Conversation, HostedRun
from agents.exceptions import MessageQueuedError
from agents.server import shapes, views
from agents.server.endpoint import Endpoint, plain
from agents.server.feed import Cursors, Feed
from agents.server.sse import frame, streamed
from agents.serving.callers import IS_STAFF
from agents.serving.lifespan import detach, is_stopping
from agents.serving.live import live_conversations
from agents.serving.refusal import Refusal
from agents.serving.service import Action, Decision, Service, json_response, new_id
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
            Endpoint(
                "GET", f"{one}/events", self.events, shapes.EventPage, shapes.Events, streams=True
            ),
            Endpoint("POST", f"{one}/resume", self.resume, shapes.Resume, shapes.Turn),
            Endpoint("POST", f"{one}/cancel", self.cancel, shapes.Cancel, shapes.Cancelled),
            Endpoint("POST", f"{call}/approve", self.approve, shapes.Approve, shapes.Turn),
            Endpoint("POST", f"{call}/reject", self.reject, shapes.Reject, shapes.Turn),
            Endpoint(
                "POST", f"{one}/calls/{{call_id}}/result", self.give, shapes.Result, shapes.Turn
            ),
            Endpoint(
                "POST", f"{one}/calls/{{call_id}}/answer", self.answer, shapes.Answer, shapes.Turn
            ),
            Endpoint("GET", "/deferred", self.deferred, shapes.Page, shapes.Deferrals),
            Endpoint("GET", one, self.status, None, shapes.Standing),
            Endpoint("DELETE", one, self.delete),
        ]

    async def find(self, request: Request, query: shapes.Listing) -> shapes.Conversations:
        """List conversations, the last written first."""
        wanted = await self._kept_to_caller(request, query)
        if query.taken_by:
            await self._service.require_staff(request)
        store, is_staff = self._service.store, request.scope[IS_STAFF]
        if is_staff:
            found = await store.conversations(**wanted)
        else:  # The same name in a tenant is another person.
            found = await live_conversations(store, **wanted, without_tenant=not wanted["tenant"])
        return views.listed(found, is_staff=is_staff)

    async def approvals(self, request: Request, query: shapes.Page) -> shapes.Approvals:
        """List the calls that wait for a decision in any conversation, the oldest first."""
        wanted = await self._kept_to_caller(request, query)
        await self._service.require_staff(request)
        return shapes.Approvals(approvals=await self._service.store.approvals(**wanted))

    async def deferred(self, request: Request, query: shapes.Page) -> shapes.Deferrals:
        """List the calls that wait for a result or an answer, the oldest first."""
        wanted = await self._kept_to_caller(request, query)
        await self._service.require_staff(request)
        return shapes.Deferrals(deferred=await self._service.store.deferred(**wanted))

    async def status(self, request: Request) -> shapes.Standing:
        """Say where a conversation stands."""
        chat, info = await self._existing(request, "read")
        return await views.standing(chat, info, is_staff=request.scope[IS_STAFF])

    async def events(self, request: Request, query: shapes.EventPage) -> shapes.Events | Response:
        """Give what has happened since a cursor, in whichever process: a page, or a stream."""
        chat, _ = await self._existing(request, "read")
        is_staff = request.scope[IS_STAFF] and not query.as_user
        if "text/event-stream" not in request.headers.get("accept", ""):
            return await views.events(chat, query, is_staff=is_staff)
        frames = self._followed(request, chat, _last_event_id(request) or query.after, is_staff)
        return await streamed(request, frames, views.error_frame, until="shutdown")

    async def history(self, request: Request, query: shapes.HistoryPage) -> shapes.Transcript:
        """Give what was said and done, the oldest first."""
        chat, _ = await self._existing(request, "read")
        is_staff = request.scope[IS_STAFF] and not query.as_user
        events = await chat.transcript(query.limit, query.before, for_staff=is_staff)
        before = events[0].id if len(events) == query.limit else None
        return shapes.Transcript(items=[*map(views.item, events)], before=before)

    async def delete(self, request: Request) -> Response:
        """Remove a conversation, if it exists."""
        id = await self._id(request, "delete")
        if await self._misses_a_conversation(id):
            problem = "Nothing was deleted. The path must end with the conversation's id."
            raise Refusal(404, "not_found", problem)
        await (await self._service.conversation(request, id)).delete()
        return Response(status_code=204)

    async def send(self, request: Request, body: shapes.Send) -> Reply:
        """Send the user's message. The first one starts the conversation."""
        id = await self._id(request, "send")
        whose = body.model_dump(include={"owner", "tenant", "metadata"}, exclude_none=True)
        if whose:
            await self._service.require_staff(request)
        conversation = await self._service.for_running(request, id, **whose)
        content = body.model_dump()["message"]
        message: Any = content
        if not isinstance(content, str):
            message = [{"role": "user", "content": content}]
        options = body.model_dump(exclude={"message", "owner", "tenant", "metadata"})
        if body.stream:  # Its events are found in the log by this.
            options["message_id"] = body.message_id or new_id()

        async def start() -> HostedRun:
            return self._service.send(conversation, message, **options)

        return await _reply(request, body, conversation, start)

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

        return await _reply(request, body, conversation, start)

    async def cancel(self, request: Request, body: shapes.Cancel) -> shapes.Cancelled:
        """Stop the latest run, in whichever process. Calls of earlier messages go on waiting."""
        conversation = await self._service.for_running(request, await self._id(request, "send"))
        latest = None if body.withdraw_all else await conversation.run()
        # With nothing to spare, name no run, so that one which is only beginning is stopped too.
        run_id = latest.id if latest and (latest.parked or latest.has_waits) else None
        cancelling = detach(request.scope, conversation.cancel(grace=body.grace, run_id=run_id))
        return shapes.Cancelled(cancelled=await asyncio.shield(cancelling))

    async def approve(self, request: Request, body: shapes.Approve) -> Reply:
        """Let a call run, perhaps with other arguments."""
        return await self._decide(request, body, approved=True, arguments=body.arguments)

    async def reject(self, request: Request, body: shapes.Reject) -> Reply:
        """Refuse a call."""
        return await self._decide(request, body, approved=False, message=body.message)

    async def give(self, request: Request, body: shapes.Result) -> Reply:
        """Give the result of a call that is deferred, or in place of approving one."""

        async def give(chat: Conversation[Any], call_id: str) -> None:
            by = await self._service.name_for_record(request, body.by)
            await chat.complete(call_id, body.result, by=by)

        return await self._settle(request, "decide", body, give, resumes=body.resume)

    async def answer(self, request: Request, body: shapes.Answer) -> Reply:
        """Answer a tool's question to the user, and carry on."""

        async def answer(chat: Conversation[Any], call_id: str) -> None:
            by = await self._service.name_for_record(request, None)
            await chat.answer(call_id, body.answer, by=by)

        return await self._settle(request, "send", body, answer, resumes=True)

    async def _followed(
        self, request: Request, chat: Conversation[Any], after: str | None, is_staff: bool
    ) -> AsyncIterator[bytes]:
        async def is_serving() -> bool:
            return not is_stopping(request.scope)

        # Text has no ids, so what the client had of a message comes again from its start.
        yield frame({}, "restart")
        async with aclosing(Feed(self._host, chat, after).events(is_serving)) as events:
            async for event in events:
                if is_staff or event.audience == "everyone":
                    yield views.event_frame(event)

    async def _decide(self, request: Request, body: shapes.Decide, **verdict: Any) -> Reply:
        async def decide(chat: Conversation[Any], call_id: str) -> None:
            decision = Decision(call_id, by=body.by, always=body.always, **verdict)
            await self._service.decide(request, chat.id, decision)

        return await self._settle(request, "decide", body, decide, resumes=body.resume)

    async def _settle(
        self,
        request: Request,
        action: Action,
        body: shapes.Run,
        settle: Callable[[Conversation[Any], str], Awaitable[None]],
        *,
        resumes: bool,
    ) -> Reply:
        """Give a call what it waits for, and carry on."""
        chat, info = await self._existing(request, action)
        call_id = request.path_params["call_id"]
        if not resumes:
            await settle(chat, call_id)
            return Response(status_code=204)
        # Once that is done, "busy" would be untrue: another call may just be running.
        conversation = await self._service.for_running(request, chat.id, wait=True)

        async def start() -> HostedRun:
            await settle(chat, call_id)
            return self._host.resume(conversation, stream=body.stream, asked_at=info.record_count)

        return await _reply(request, body, conversation, start)

    async def _kept_to_caller(self, request: Request, query: shapes.Whose) -> Json:
        await self._service.permit(request, "list")
        whose = await self._service.within_reach(request, owner=query.owner, tenant=query.tenant)
        return query.model_dump() | whose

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
        chat = await self._service.conversation(request, await self._id(request, action))
        if (info := await chat.info()) is None:
            raise Refusal(404, "not_found", "There is no such conversation.")
        return chat, info


def _last_event_id(request: Request) -> str | None:
    try:
        after = request.headers.get("last-event-id") or None
        return shapes.EventPage.model_validate({"after": after}).after
    except ValidationError:
        raise Refusal(400, "invalid_request", "Last-Event-ID: Give an event's id.") from None


async def _reply(
    request: Request,
    body: shapes.Run,
    chat: Conversation[Any],
    start: Callable[[], Awaitable[HostedRun]],
) -> Reply:
    is_staff = request.scope[IS_STAFF]

    async def whole() -> shapes.Turn:
        return await views.turn(await start(), chat, is_staff=is_staff)

    async def frames() -> AsyncIterator[bytes]:
        cursors = Cursors(chat, await chat.cursor())
        run = await start()
        async for event in cursors.updates(run):
            if is_staff or event.audience == "everyone":
                yield views.event_frame(event)
        yield frame(plain(await views.turn(run, chat, is_staff=is_staff)), "done")

    try:
        if body.stream:
            return await streamed(request, frames(), views.error_frame)
        return await asyncio.shield(detach(request.scope, whole()))
    except Refusal as refusal:
        if refusal.code != MessageQueuedError.code:
            raise
        queued = refusal.body["error"]["message_id"]
    except MessageQueuedError as error:
        queued = error.message_id
    return json_response(plain(shapes.Queued(conversation_id=chat.id, message_id=queued)), 202)
