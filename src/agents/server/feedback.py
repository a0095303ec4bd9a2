"""The endpoints for what customers and staff think of a message."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response

from agents.conversation import find_feedback
from agents.exceptions import UserError
from agents.server import shapes
from agents.server.endpoint import Endpoint
from agents.serving.refusal import Refusal
from agents.serving.service import Service


class FeedbackEndpoints:
    def __init__(self, service: Service) -> None:
        self._service = service

    def all(self) -> list[Endpoint]:
        return [
            Endpoint("POST", "/conversations/{id}/feedback", self.give_feedback, shapes.Review),
            Endpoint("GET", "/feedback", self.find_feedback, shapes.ReviewListing, shapes.Reviews),
        ]

    async def give_feedback(self, request: Request, body: shapes.Review) -> Response:
        """Say what you think of a message, in place of what you said before."""
        await self._service.permit(request, "send", id := request.path_params["id"])
        chat = await self._service.conversation(request, id)
        by = await self._service.name_for_record(request, body.by)
        try:
            await chat.give_feedback(
                body.message, rating=body.rating, comment=body.comment, tags=body.tags, by=by
            )
        except UserError as error:  # The body's shape has ruled out its other complaints.
            if error.code != UserError.code:
                raise
            raise Refusal(404, "not_found", "There is no such message.") from None
        return Response(status_code=204)

    async def find_feedback(self, request: Request, query: shapes.ReviewListing) -> shapes.Reviews:
        """Search the feedback on all conversations, the newest first."""
        await self._service.permit(request, "list")
        await self._service.require_staff(request)
        tenant = (await self._service.within_reach(request, tenant=query.tenant))["tenant"]
        wanted = query.model_dump() | {"tenant": tenant}
        return shapes.Reviews(feedback=await find_feedback(self._service.store, **wanted))
