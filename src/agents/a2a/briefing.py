"""What a remote agent is told: worked out from the history alone, so it survives a restart."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from a2a.types import Part

from agents._core.names import REMOTE_APPROVAL
from agents._core.util import Json
from agents.a2a import parts
from agents.history import History
from agents.messages import (
    Item,
    Message,
    ToolCall,
    ToolResult,
    is_from_user,
    is_withdrawal_note,
    text_of,
)
from agents.serving.service import Decision, new_id

APPROVAL_TOOL_NAME = REMOTE_APPROVAL
EDIT_REFUSED, NOT_WAITING = "edit_refused", "not_waiting"
"""Keys of that tool's result, when the approval had no effect."""

QUESTION_TOOL_NAME, ANSWER = "remote_question", "answer"

SCOPE = "approval_scope"
"""A key of a call's `extra`. A decision for `always` covers the calls that have the same value."""


@dataclass(frozen=True)
class Briefing:
    context_id: str
    task_id: str
    """The task that was left waiting, if one was."""

    said: list[Part]
    drops_unanswered: bool = False
    carries_on: bool = False
    """Nothing is said: the calls that the task waited for have been dealt with here."""

    decisions: list[Decision] = field(default_factory=list)
    """Those that have yet to be passed on."""

    refused_edits: dict[str, str] = field(default_factory=dict)
    """By the server's call id, what was wrong."""

    answers: list[parts.Answer] = field(default_factory=list)
    tasks: dict[str, str] = field(default_factory=dict)
    """By the server's call id, the task of each call that was last known to wait there."""

    last_read: tuple[str, int] = ("", 0)
    """The task of the last reply, and how many of its messages from staff that passed on."""


def briefing(history: History, origin: str, name: str) -> Briefing:
    items = list(history)
    own = [index for index, item in enumerate(items) if item.origin == origin and item.extra]
    ids = items[own[-1]].extra if own else {}
    news = items[own[-1] + 1 :] if own else items
    results = {item.call_id: item for item in news if isinstance(item, ToolResult)}
    decided = [
        (call, text_of(results[call.call_id].output))
        for call in (items[index] for index in own)
        if isinstance(call, ToolCall) and "call_id" in call.extra and call.call_id in results
    ]
    task_id, heard = ids.get("last_read", ("", 0))
    told = Briefing(
        ids.get("context_id", ""),
        ids.get("task_id", ""),
        [],
        tasks={c.extra["call_id"]: c.extra["task_id"] for c, _ in decided if c.extra["call_id"]},
        last_read=(task_id, heard),
    )
    if decided and not any(map(is_from_user, news)):
        return _carrying_on(told, decided)
    # The calls have been withdrawn here, and are made again if they still wait there.
    return replace(
        told,
        task_id="" if decided else told.task_id,
        said=_told(news, name),
        drops_unanswered=any(map(is_withdrawal_note, news)),
    )


def question_call(asked: parts.Question, origin: str, ids: Json, problem: str = "") -> ToolCall:
    """A question that came in words alone has no call id."""
    fields = {"question": f"{problem}\n{asked.question}".strip()}
    arguments = json.dumps(fields | {"answer_schema": asked.answer_schema}, ensure_ascii=False)
    extra = ids | {"call_id": asked.call_id}
    return ToolCall("", QUESTION_TOOL_NAME, arguments, origin=origin, extra=extra)


def approval_call(approval: parts.Approval, origin: str, ids: Json, problem: str = "") -> ToolCall:
    """`problem` is what the server found wrong with an edit, if that is why it asks again."""
    asked = {"tool": approval.tool_name, "arguments": _parsed(approval.arguments)}
    arguments = json.dumps(asked | ({EDIT_REFUSED: problem} if problem else {}), ensure_ascii=False)
    # No `always` covers a call that a reviewer meant to change, or whose tool is not told apart.
    alike = approval.scope if approval.scope and not problem else new_id()
    extra = ids | {"call_id": approval.call_id, SCOPE: f"{origin} {approval.tool_name} {alike}"}
    return ToolCall("", APPROVAL_TOOL_NAME, arguments, origin=origin, extra=extra)


def is_edited(call: ToolCall, given: Json) -> bool:
    """As text, since to Python `true` is `1`."""
    asked = json.loads(call.arguments).get("arguments")
    return json.dumps(given["arguments"], sort_keys=True) != json.dumps(asked, sort_keys=True)


def _carrying_on(told: Briefing, decided: list[tuple[ToolCall, str]]) -> Briefing:
    """Anything but the approval tool's own result is a rejection."""
    for call, output in decided:
        call_id = call.extra["call_id"]
        noted = _parsed(output.rpartition("\n")[2])  # After the engine's line about any edit.
        if call.name == QUESTION_TOOL_NAME:
            if ANSWER in noted and not call_id:
                return replace(told, said=[parts.text_part(str(noted[ANSWER]))])
            if ANSWER in noted:
                told.answers.append(parts.Answer(call_id=call_id, answer=noted[ANSWER]))
        elif EDIT_REFUSED in noted:
            told.refused_edits[call_id] = str(noted[EDIT_REFUSED])
        elif noted.get("approved") is True and "arguments" in noted:
            if SCOPE not in call.extra:  # Stored by a version whose tool only noted an approval.
                edit = json.dumps(noted["arguments"]) if is_edited(call, noted) else None
                told.decisions.append(Decision(call_id, True, arguments=edit))
        elif NOT_WAITING not in noted:
            told.decisions.append(Decision(call_id, approved=False, message=output))
    return replace(told, carries_on=True)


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
