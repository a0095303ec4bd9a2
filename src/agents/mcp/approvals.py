"""Asks the user of an MCP client for approvals and answers, by elicitation."""

from __future__ import annotations

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext

from agents._core.util import Json
from agents.exceptions import ApprovalNotPendingError
from agents.mcp.forms import Form
from agents.mcp.job import Job

MAX_WAITING = 1000
MAX_WAIT_SECONDS = 3600


def can_ask(request: ServerRequestContext[Any]) -> bool:
    declared = request.session.client_capabilities
    modes = declared.elicitation if declared else None
    return modes is not None and (modes.form is not None or modes.url is None)


async def ask_now(request: ServerRequestContext[Any], job: Job, forms: Sequence[Form]) -> None:
    """Before protocol 2026-07-28, a server asks while the call stays open."""
    for form in forms:
        reply = await request.session.elicit_form(form.message, form.schema, request.request_id)
        await job.take(form, reply)


@dataclass(frozen=True)
class _Paused:
    job: Job
    asked: tuple[str, Json | None]
    forms: Sequence[Form]
    deadline: float


class WaitingRoom:
    """From protocol 2026-07-28, a server replies with its questions, and is called again.

    The job stays here and the client holds only a ticket, good once, so the client can neither
    change what it approves nor have it run twice.
    """

    def __init__(self) -> None:
        self._paused: dict[str, _Paused] = {}

    async def ask(
        self, params: types.CallToolRequestParams, job: Job, forms: Sequence[Form]
    ) -> types.InputRequiredResult:
        for ticket, oldest in list(self._paused.items()):
            if len(self._paused) < MAX_WAITING and time.monotonic() <= oldest.deadline:
                break
            if self._paused.pop(ticket, None):
                await oldest.job.cancel()
        ticket, deadline = secrets.token_urlsafe(), time.monotonic() + MAX_WAIT_SECONDS
        self._paused[ticket] = _Paused(job, (params.name, params.arguments), forms, deadline)
        questions: types.InputRequests = {
            form.call_id: types.ElicitRequest(
                params=types.ElicitRequestFormParams(
                    message=form.message, requested_schema=form.schema
                )
            )
            for form in forms
        }
        return types.InputRequiredResult(input_requests=questions, request_state=ticket)

    async def take(self, params: types.CallToolRequestParams) -> tuple[Job, Sequence[Form]]:
        """The job and what was asked, if the ticket is live and for this request."""
        if paused := self._paused.pop(params.request_state or "", None):
            is_live = time.monotonic() <= paused.deadline
            if is_live and paused.asked == (params.name, params.arguments):
                return paused.job, paused.forms
            await paused.job.cancel()
        raise ApprovalNotPendingError("That ticket has expired, or has been used.")
