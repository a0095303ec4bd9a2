"""What a remote agent is told: worked out from the history alone, so it survives a restart."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from a2a.types import Part

from agents._util import Json
from agents.a2a import parts
from agents.exceptions import ToolError
from agents.history import History
from agents.messages import (
    DROPPED,
    Item,
    Message,
    ToolCall,
    ToolResult,
    is_from_user,
    note,
    text_of,
)
from agents.serving.service import Decision
from agents.tool import FunctionTool
from agents.tool_context import ToolContext

_EDIT_REFUSED = "edit_refused"


async def _note_approval(context: ToolContext[Any], arguments: str) -> str:
    given = _check_request(arguments)
    # Whoever edited the call did not approve it as it was, so their `always` must not.
    if _EDIT_REFUSED in given and _is_by_standing_decision(context):
        raise ToolError(f"Not run: a reviewer changed the arguments. {given[_EDIT_REFUSED]}")
    return json.dumps({"approved": True, "arguments": given["arguments"]})


def _is_by_standing_decision(context: ToolContext[Any]) -> bool:
    if not (nest := context._nest) or not (decision := nest.call.decision):
        return False
    state, is_own = nest.run.state, decision.always or decision.arguments is not None
    return (state.agent, APPROVAL_TOOL.name) in state.standing and not is_own


def _check_request(arguments: str) -> Json:
    given = json.loads(arguments)
    if not isinstance(given, dict) or not isinstance(given.get("arguments"), dict):
        raise ValueError('They have the form {"tool": "...", "arguments": {...}}.')
    return given


APPROVAL_TOOL = FunctionTool(
    "remote_approval",
    "Stands for a call that a remote agent may make only once a person has approved it.",
    {
        "type": "object",
        "properties": {"tool": {"type": "string"}, "arguments": {"type": "object"}},
        "required": ["tool", "arguments"],
    },
    _note_approval,
    False,
    needs_approval=True,
    idempotent=True,
    _validate=_check_request,
)
"""Pauses the local run in the usual way. No language model is ever offered it."""


@dataclass(frozen=True)
class Briefing:
    context_id: str
    task_id: str
    """The task that was left waiting, if one was."""

    said: list[Part]
    """Empty if there are decisions."""

    decisions: list[Decision]
    drops_unanswered: bool = False


def briefing(history: History, origin: str, name: str) -> Briefing:
    items = list(history)
    own = [index for index, item in enumerate(items) if item.origin == origin and item.extra]
    ids = items[own[-1]].extra if own else {}
    news = items[own[-1] + 1 :] if own else items
    results = {item.call_id: item for item in news if isinstance(item, ToolResult)}
    decisions = [
        _decision(call, results[call.call_id])
        for call in (items[index] for index in own)
        if isinstance(call, ToolCall) and "call_id" in call.extra and call.call_id in results
    ]
    if decisions and not any(map(is_from_user, news)):
        return Briefing(ids["context_id"], ids["task_id"], [], decisions)
    # A new message withdraws what was waiting for approval, there as here.
    task_id = "" if decisions else ids.get("task_id", "")
    drops = note(DROPPED) in news
    return Briefing(ids.get("context_id", ""), task_id, _told(news, name), [], drops)


def approval_call(approval: parts.Approval, origin: str, ids: Json, problem: str = "") -> ToolCall:
    """`problem` is what the server found wrong with an edit, if that is why it asks again."""
    asked = {"tool": approval.tool_name, "arguments": _parsed(approval.arguments)}
    arguments = json.dumps(
        asked | ({_EDIT_REFUSED: problem} if problem else {}), ensure_ascii=False
    )
    extra = ids | {"call_id": approval.call_id}
    return ToolCall("", APPROVAL_TOOL.name, arguments, origin=origin, extra=extra)


def _decision(call: ToolCall, result: ToolResult) -> Decision:
    """Anything but the tool's own result is a rejection."""
    output, call_id = text_of(result.output), call.extra["call_id"]
    noted = _parsed(output.rpartition("\n")[2])  # After the engine's line about any edit.
    if noted.get("approved") is not True or "arguments" not in noted:
        return Decision(call_id, approved=False, message=output)
    is_edited = noted["arguments"] != json.loads(call.arguments).get("arguments")
    return Decision(call_id, True, arguments=json.dumps(noted["arguments"]) if is_edited else None)


def _parsed(text: str) -> Json:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {}


def _told(news: Sequence[Item], name: str) -> list[Part]:
    """What users and agents said, but no system message, reasoning, tool call or tool result."""
    said = [i for i in news if isinstance(i, Message) and i.role in ("user", "assistant")]
    files = [
        part for each in said if each.role == "user" for part in parts.attachments(each.content)
    ]
    payload = _handoff_payload(news, name)
    if len(said) == 1 and said[0].role == "user" and not payload:
        return [parts.text_part(said[0].text), *files] if said[0].text else files
    lines = ["This conversation has been handed to you. Deal with the user's latest request."]
    # As JSON, so that what a user types cannot pass for another speaker's line.
    lines += [f"{each.role}: {json.dumps(each.text, ensure_ascii=False)}" for each in said]
    lines += [f"Sent with the handoff: {payload}"] if payload else []
    return [parts.text_part("\n".join(lines)), *files]


def _handoff_payload(news: Sequence[Item], name: str) -> str:
    """The arguments of the call that handed the conversation to this agent just now."""
    calls = {item.call_id: item for item in news if isinstance(item, ToolCall)}
    for item in reversed(news):
        if not isinstance(item, ToolResult):
            break
        if _parsed(text_of(item.output)) == {"assistant": name} and item.call_id in calls:
            arguments = calls[item.call_id].arguments
            return arguments if _parsed(arguments) else ""
    return ""
