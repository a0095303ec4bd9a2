"""The endpoints for staff who take conversations over, and for an owner's data."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from agents.conversation import Conversation
from agents.exceptions import NotWithHumanError
from agents.server import shapes, views
from agents.server.endpoint import Endpoint
from agents.serving.refusal import Refusal
from agents.serving.service import Service

_ERASE_SECONDS = 60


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
            Endpoint("POST", f"{one}/owner", self.set_owner, shapes.Owning),
            Endpoint("DELETE", "/owners/{owner}", self.erase, shapes.InTenant, shapes.Removed),
            Endpoint("POST", "/prune", self.prune, shapes.Prune, shapes.Removed),
        ]

    async def queue(self, request: Request, query: shapes.Queue) -> shapes.Conversations:
        """List the conversations that wait for a person, the oldest first."""
        tenant = await self._tenant(request, query.tenant)
        found = await self._service.store.queue(
            query.name, tenant=tenant, limit=query.limit, offset=query.offset
        )
        return views.listed(found, is_staff=True)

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
        try:  # This way first, as it leaves alone one that someone else has taken.
            await chat.hand_back(to=self._known(body.to), by=by)
        except NotWithHumanError:
            await chat.transfer(body.to, by=by)
        return Response(status_code=204)

    async def set_owner(self, request: Request, body: shapes.Owning) -> Response:
        """Give an owner to a conversation that was begun without one."""
        chat = await self._existing(request)
        tenant = (await self._service.within_reach(request, tenant=body.tenant))["tenant"]
        await chat.set_owner(body.owner, tenant=tenant, metadata=body.metadata)
        return Response(status_code=204)

    async def erase(self, request: Request, query: shapes.InTenant) -> shapes.Removed:
        """Remove every conversation of an owner. With no tenant, only those that have none."""
        owner, tenant = request.path_params["owner"], await self._tenant(request, query.tenant)
        await self._service.permit(request, "delete")
        self._service.check_name(owner)
        erased = await self._service.store.erase(owner=owner, tenant=tenant, wait=_ERASE_SECONDS)
        return shapes.Removed(removed=erased)

    async def prune(self, request: Request, body: shapes.Prune) -> shapes.Removed:
        """Remove every tenant's old conversations, except those in which something waits."""
        if await self._tenant(request, None):
            raise Refusal(403, "forbidden", "Only staff who have no tenant may do that.")
        await self._service.permit(request, "delete")
        age = timedelta(days=body.older_than_days)
        return shapes.Removed(removed=await self._service.store.prune(older_than=age))

    async def _tenant(self, request: Request, asked: str | None) -> str | None:
        await self._service.permit(request, "list")
        await self._service.require_staff(request)
        tenant: str | None = (await self._service.within_reach(request, tenant=asked))["tenant"]
        return tenant

    async def _existing(self, request: Request) -> Conversation[Any]:
        await self._service.permit(request, "decide", id := request.path_params["id"])
        chat = await self._service.for_running(request, id)
        if await chat.info() is None:
            raise Refusal(404, "not_found", "There is no such conversation.")
        return chat

    async def _opened(
        self, request: Request, body: shapes.ByStaff
    ) -> tuple[Conversation[Any], str]:
        chat = await self._existing(request)
        if not (by := await self._service.name_for_record(request, body.by)):
            raise Refusal(400, "invalid_request", "by: Say who you are.")
        return chat, by

    def _known(self, name: str) -> str:
        if name not in self._service.host.agent_names():
            raise Refusal(400, "invalid_request", "to: No agent has that name.")
        return name
