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

    A caller never sees staff's notes, and sees a tool in a task's `history` only if it is
    `visible_to_user`. A task that runs in another process is streamed a message at a time, and a
    quiet stream gets a status update every 3 seconds. Cancelling withdraws only that task's calls.

    A task that waits to be resumed is `input-required`, and `{"decisions": []}` carries it on. With
    `"metadata": {"calls_only": true}`, approved calls are made and no model is asked. An approval's
    `scope` is the same for all of one agent's calls to one tool. An answer that names no question
    goes to the first, and text is read as JSON if the schema does not take it as it is.

    A task that waits for staff cannot be cancelled. Their messages have their name as `staff` in
    the metadata, and are its answer once they hand back or the caller writes again. If they hand
    back with nothing written, it gets the agent's answer. If they step in uninvited, a running task
    is cancelled, and what they write joins the latest task's `history`.

    A `submitted` task is not kept if it is turned away, or is cancelled behind an unfinished one.
    On a fleet, cancelling it waits for a worker to begin it.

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
