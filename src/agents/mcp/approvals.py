"""Asks the user of an MCP client to approve a call, by elicitation."""

from __future__ import annotations

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext

from agents._unicode import encodable
from agents._util import Json
from agents.items import ToolApprovalItem
from agents.mcp.job import Job

MAX_WAITING = 1000
MAX_WAIT_SECONDS = 3600

# A client that accepts every form unread, or fills in the defaults, approves nothing.
_FORM: Json = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve", "default": False}},
    "required": ["approve"],
}


def can_ask(request: ServerRequestContext[Any]) -> bool:
    declared = request.session.client_capabilities
    modes = declared.elicitation if declared else None
    return modes is not None and (modes.form is not None or modes.url is None)


async def ask_now(
    request: ServerRequestContext[Any], job: Job, calls: Sequence[ToolApprovalItem]
) -> None:
    """Before protocol 2026-07-28, a server asks while the call stays open."""
    for call in calls:
        answer = await request.session.elicit_form(_question(call), _FORM, request.request_id)
        job.decide(call.call_id, _approves(answer))


@dataclass(frozen=True)
class _Paused:
    job: Job
    asked: tuple[str, Json | None]
    call_ids: list[str]
    deadline: float


class WaitingRoom:
    """From protocol 2026-07-28, a server replies with its questions, and is called again.

    The job stays here and the client holds only a ticket, good once, so the client can neither
    change what it approves nor have it run twice.
    """

    def __init__(self) -> None:
        self._paused: dict[str, _Paused] = {}

    def ask(
        self, params: types.CallToolRequestParams, job: Job, calls: Sequence[ToolApprovalItem]
    ) -> types.InputRequiredResult:
        if len(self._paused) >= MAX_WAITING:
            del self._paused[next(iter(self._paused))]
        ticket, deadline = secrets.token_urlsafe(), time.monotonic() + MAX_WAIT_SECONDS
        call_ids = [call.call_id for call in calls]
        self._paused[ticket] = _Paused(job, (params.name, params.arguments), call_ids, deadline)
        questions: types.InputRequests = {
            call.call_id: types.ElicitRequest(
                params=types.ElicitRequestFormParams(
                    message=_question(call), requested_schema=_FORM
                )
            )
            for call in calls
        }
        return types.InputRequiredResult(input_requests=questions, request_state=ticket)

    def answered(self, params: types.CallToolRequestParams) -> Job | None:
        """The job, with its calls decided. None unless the ticket is live and for this request."""
        paused = self._paused.pop(params.request_state or "", None)
        if not paused or paused.deadline < time.monotonic():
            return None
        if paused.asked != (params.name, params.arguments):
            return None
        answers: Mapping[str, object] = params.input_responses or {}
        for call_id in paused.call_ids:
            paused.job.decide(call_id, _approves(answers.get(call_id)))
        return paused.job


def _question(call: ToolApprovalItem) -> str:
    return encodable(f"{call.agent.name} needs approval to call {call.name} with {call.arguments}")


def _approves(answer: object) -> bool:
    return (
        isinstance(answer, types.ElicitResult)
        and answer.action == "accept"
        and (answer.content or {}).get("approve") is True
    )
