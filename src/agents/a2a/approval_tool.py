"""The local call that stands for a remote one which needs approval."""

from __future__ import annotations

import asyncio
import json
from typing import Any
from weakref import WeakKeyDictionary

from agents._core.util import Json
from agents.a2a.briefing import APPROVAL_TOOL_NAME, EDIT_REFUSED, NOT_WAITING, is_edited
from agents.a2a.delivery import WaitingTask
from agents.a2a.remote_model import RemoteModel
from agents.serving.service import Decision
from agents.tool import FunctionTool
from agents.tool_context import ToolContext

# A task takes one message at a time, and the calls of one reply run together.
_LOCKS = WeakKeyDictionary[object, asyncio.Lock]()


async def _pass_on(context: ToolContext[Any], arguments: str) -> str:
    """Has the remote call made now, as a local one would be, so that its result here is true."""
    nest, model = context._nest, context.agent and context.agent.model
    assert nest and isinstance(model, RemoteModel)
    call, given = nest.call.asked, _check_request(arguments)
    asked = json.loads(call.arguments)
    if call.origin != model.name:
        return "Not run: the remote agent's url has changed since it asked."
    if given.get("tool", asked["tool"]) != asked["tool"]:
        return json.dumps({EDIT_REFUSED: "Only the arguments can be changed, and not the tool."})
    edit = json.dumps(given["arguments"]) if is_edited(call, given) else None
    async with _LOCKS.setdefault(nest.run, asyncio.Lock()), model.peer.connected() as connection:
        task = WaitingTask(connection, call.extra["context_id"], call.extra["task_id"])
        decision = Decision(call.extra["call_id"], approved=True, arguments=edit)
        was_waiting = await task.decide(decision, context.idempotency_key)
    if problem := task.refused_edits.get(decision.call_id):
        return json.dumps({EDIT_REFUSED: problem})
    if not was_waiting:
        return json.dumps({NOT_WAITING: "The call had expired, or been decided already."})
    return json.dumps({"approved": True, "arguments": given["arguments"]})


def _check_request(arguments: str) -> Json:
    given = json.loads(arguments)
    is_in_form = isinstance(given, dict) and given.keys() <= {"tool", "arguments", EDIT_REFUSED}
    if not is_in_form or not isinstance(given.get("arguments"), dict):
        raise ValueError('They have the form {"tool": "...", "arguments": {...}}.')
    return dict(given)


APPROVAL_TOOL = FunctionTool(
    APPROVAL_TOOL_NAME,
    "Stands for a call that a remote agent may make only once a person has approved it.",
    {
        "type": "object",
        "properties": {"tool": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["tool", "arguments"],
    },
    _pass_on,
    False,
    needs_approval=True,
    # If the server cannot be reached, the run stops with the call open, and `resume` tries again.
    failure_error_function=None,
    idempotent=True,
    _validate=_check_request,
)
"""Pauses the local run in the usual way. No language model is ever offered it."""
