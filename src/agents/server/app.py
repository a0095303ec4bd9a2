"""The ASGI app."""

from __future__ import annotations

from functools import cache
from typing import Any, Unpack
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agents.agent import Agent
from agents.server.chat import ChatEndpoints
from agents.server.conversations import ConversationEndpoints
from agents.server.endpoint import Endpoint, openapi
from agents.server.feedback import FeedbackEndpoints
from agents.server.shapes import Health
from agents.server.staff import StaffEndpoints
from agents.server.ui.ag_ui import AgUiEndpoints
from agents.server.ui.vercel import VercelEndpoints
from agents.serving import Guarded
from agents.serving.service import Service, ServiceOptions, json_response


def create_app(agent: Agent[Any], **options: Unpack[ServiceOptions]) -> Guarded:
    """An ASGI app for conversations that start at `agent`. Give it to `serve`, or mount it."""
    service = Service(agent, options)

    async def health(request: Request) -> Health:
        """Check that the server is up and that its store can be written to. Needs no token."""
        await service.store.check()
        return Health()

    endpoints = [
        Endpoint("GET", "/health", health, None, Health),
        *StaffEndpoints(service).all(),
        *FeedbackEndpoints(service).all(),
        *ConversationEndpoints(service).all(),
        *ChatEndpoints(service).all(),
        *VercelEndpoints(service).all(),
        *AgUiEndpoints(service).all(),
    ]
    document = cache(lambda: openapi(agent.name, endpoints))

    async def describe(request: Request) -> Response:
        root = quote(request.scope.get("root_path") or "/")
        return json_response(document() | {"servers": [{"url": root}]})

    routes = [Route("/openapi.json", describe), *(each.route() for each in endpoints)]
    return service.app(routes, public_path="/health")
