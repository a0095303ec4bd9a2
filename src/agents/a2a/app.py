"""The ASGI app."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, Unpack
from urllib.parse import quote

from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.types import AgentCard
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from google.protobuf.json_format import ParseDict, ParseError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agents._core.team import everyone_behind
from agents._core.util import logger
from agents.a2a.card import card_of
from agents.a2a.handler import Dispatcher
from agents.a2a.manager import TaskManager
from agents.agent import Agent
from agents.exceptions import UserError
from agents.serving.guard import NEEDS_TOKEN, Guarded
from agents.serving.service import Service, ServiceOptions, json_response


def create_app(
    agent: Agent[Any],
    *,
    approvals: Literal["ask_staff", "ask_caller"] = "ask_staff",
    card: Mapping[str, Any] | None = None,
    list_tools: bool = False,
    **options: Unpack[ServiceOptions],
) -> Guarded:
    """An ASGI app that serves `agent` over A2A. Give it to `serve`, or mount it.

    Args:
        approvals: Who decides on a call that needs approval. Your staff do it through the `store`.
            Choose `"ask_caller"` only if whoever may call may also approve.
        card: Fields that replace those of the generated card, such as `version` or `skills`.
        list_tools: Put the agent's tools on the card as skills. Anyone may read the card.
    """
    if approvals not in ("ask_staff", "ask_caller"):
        raise UserError(f'approvals is "ask_staff" or "ask_caller", not {approvals!r:.100}.')
    service = Service(agent, options, owners_decide=approvals == "ask_caller")
    if approvals == "ask_staff" and options.get("store") is None and _has_approvals(agent):
        logger.warning(
            "Nobody can approve the calls of %s. Give create_app a store= that your staff can "
            'reach, or approvals="ask_caller".',
            agent.name,
        )
    try:
        overrides = ParseDict(dict(card or {}), AgentCard())
    except ParseError as error:
        raise UserError(f"card= does not fit an A2A agent card: {error}") from error

    async def describe(request: Request) -> Response:
        path = quote(request.scope.get("root_path", "")) + "/"
        url = str(request.base_url.replace(path=path))
        made = card_of(agent, overrides, url, request.scope[NEEDS_TOKEN], list_tools=list_tools)
        return json_response(agent_card_to_dict(made))

    tasks = TaskManager(
        service, asks_caller=approvals == "ask_caller", queues="wait" not in options
    )
    methods = Route("/", Dispatcher(tasks).handle_requests, methods=["POST"])
    routes = [Route(AGENT_CARD_WELL_KNOWN_PATH, describe), methods]
    return service.app(routes, public_path=AGENT_CARD_WELL_KNOWN_PATH)


def _has_approvals(entry: Agent[Any]) -> bool:
    callables = (each for a in everyone_behind(entry) for each in (*a.tools, *a.handoffs))
    return any(getattr(each, "needs_approval", False) for each in callables)
