"""Asks the user of an MCP client to approve a call, by elicitation."""

from __future__ import annotations

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext

from agents._core.unicode import encodable
from agents._core.util import Json
from agents.exceptions import ApprovalNotPendingError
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
        await job.decide(call.call_id, _approves(answer))


async def decide(job: Job, call_ids: Sequence[str], answers: Mapping[str, object]) -> None:
    for call_id in call_ids:
        await job.decide(call_id, _approves(answers.get(call_id)))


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

    async def ask(
        self, params: types.CallToolRequestParams, job: Job, calls: Sequence[ToolApprovalItem]
    ) -> types.InputRequiredResult:
        for ticket, oldest in list(self._paused.items()):
            if len(self._paused) < MAX_WAITING and time.monotonic() <= oldest.deadline:
                break
            if self._paused.pop(ticket, None):
                await oldest.job.cancel()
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

    async def take(self, params: types.CallToolRequestParams) -> tuple[Job, list[str]]:
        """The job and the ids of its waiting calls, if the ticket is live and for this request."""
        if paused := self._paused.pop(params.request_state or "", None):
            is_live = time.monotonic() <= paused.deadline
            if is_live and paused.asked == (params.name, params.arguments):
                return paused.job, paused.call_ids
            await paused.job.cancel()
        raise ApprovalNotPendingError("That ticket has expired, or has been used.")


def _question(call: ToolApprovalItem) -> str:
    return encodable(f"{call.agent.name} needs approval to call {call.name} with {call.arguments}")


def _approves(answer: object) -> bool:
    return (
        isinstance(answer, types.ElicitResult)
        and answer.action == "accept"
        and (answer.content or {}).get("approve") is True
    )
