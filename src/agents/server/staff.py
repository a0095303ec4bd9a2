"""The endpoints for staff who take conversations over, and for an owner's data."""

from __future__ import annotations

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from agents.conversation import Conversation
from agents.server import shapes
from agents.server.endpoint import Endpoint
from agents.serving.refusal import Refusal
from agents.serving.service import Service


class StaffEndpoints:
    def __init__(self, service: Service) -> None:
        self._service = service

    def all(self) -> list[Endpoint]:
        one = "/conversations/{id}"
        return [
            Endpoint("GET", "/queue", self.queue, shapes.Queue, shapes.Conversations),
            Endpoint("POST", f"{one}/take", self.take, shapes.Take),
            Endpoint("POST", f"{one}/posts", self.post, shapes.Post),
            Endpoint("POST", f"{one}/hand-back", self.hand_back, shapes.HandBack),
            Endpoint("POST", f"{one}/transfer", self.transfer, shapes.Transfer),
            Endpoint("DELETE", "/owners/{owner}", self.erase),
        ]

    async def queue(self, request: Request, query: shapes.Queue) -> shapes.Conversations:
        """List the conversations that wait for a person, the oldest first."""
        tenant = await self._tenant(request)
        found = await self._service.store.queue(**query.model_dump(), tenant=tenant)
        return shapes.Conversations(conversations=[shapes.listed(i, is_staff=True) for i in found])

    async def take(self, request: Request, body: shapes.Take) -> Response:
        """Have a conversation to yourself, until you hand it back."""
        chat, by = await self._opened(request, body)
        await chat.take(by, force=body.force)
        return Response(status_code=204)

    async def post(self, request: Request, body: shapes.Post) -> Response:
        """Write to the user, which takes the conversation, or leave a note for other staff."""
        chat, by = await self._opened(request, body)
        await chat.post(body.text, by=by, private=body.private)
        return Response(status_code=204)

    async def hand_back(self, request: Request, body: shapes.HandBack) -> Response:
        """Give the conversation back to the agents."""
        chat, by = await self._opened(request, body)
        await chat.hand_back(note=body.note, to=body.to and self._known(body.to), by=by)
        return Response(status_code=204)

    async def transfer(self, request: Request, body: shapes.Transfer) -> Response:
        """Hand the conversation to an agent or a queue, by its name."""
        chat, by = await self._opened(request, body)
        await chat.transfer(self._known(body.to), by=by)
        return Response(status_code=204)

    async def erase(self, request: Request) -> Response:
        """Remove every conversation of an owner."""
        owner, tenant = request.path_params["owner"], await self._tenant(request)
        await self._service.permit(request, "delete")
        self._service.check_name(owner)
        await self._service.store.erase(owner=owner, tenant=tenant, wait=60)
        return Response(status_code=204)

    async def _tenant(self, request: Request) -> str | None:
        await self._service.permit(request, "list")
        await self._service.require_staff(request)
        caller = await self._service.caller(request)
        return caller.tenant if caller else None

    async def _opened(
        self, request: Request, body: shapes.ByStaff
    ) -> tuple[Conversation[Any], str]:
        await self._service.permit(request, "decide", id := request.path_params["id"])
        chat = await self._service.for_running(request, id)
        if await chat.info() is None:
            raise Refusal(404, "not_found", "There is no such conversation.")
        if not (by := await self._service.name_for_record(request, body.by)):
            raise Refusal(400, "invalid_request", "by: Say who you are.")
        return chat, by

    def _known(self, name: str) -> str:
        if name not in self._service.host.agent_names():
            raise Refusal(400, "invalid_request", "to: No agent has that name.")
        return name
